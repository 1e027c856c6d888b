"""The columns of a linear model: centred, and scaled to a range of 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...arrays import Floats, Ints, sum_by
from ...data.block import Block
from ...data.encoding import RARE_EVENTS, Covariate, Design, Encoding
from ...data.source import Source
from ...model.records import expect, positions
from .design_matrix import DesignMatrix, scaled_columns

_FURTHEST = 1e12  # ranges beyond the data that a new value may lie, so that nothing overflows
# Of a rare level's log hazard ratio before the data are seen, so that most lie within a factor of e. What the
# other levels show moves it, within these bounds.
RARE_VARIANCE, _LEVEL_VARIANCES = 0.25, (0.04, 1.0)


@dataclass(frozen=True, eq=False)
class Regressors:
    """The columns of `encoding.design`, less those of the strata."""

    encoding: Encoding
    settings: Floats  # a line a covariate: the least and greatest value allowed, the centre, and the unit
    strata: tuple[int, ...] = ()  # the positions of the categories that have baselines in place of columns

    @classmethod
    def of(cls, encoding: Encoding, strata: tuple[int, ...] = ()) -> "Regressors":
        low, high = np.reshape([(c.low, c.high) for c in encoding.covariates], (-1, 2)).T
        ends = np.clip([low - _FURTHEST * (high - low), high + _FURTHEST * (high - low)], *encoding.limits)
        return cls(encoding, np.c_[ends.T, encoding.typical, high - low], strata)

    @cached_property
    def design(self) -> Design:
        return Design(self.encoding.covariates, self.strata) if self.strata else self.encoding.design

    def stratum(self, x: Floats) -> Ints:
        """A key for each row's levels of the strata. A missing value is a level, if the fit saw one."""
        keys = np.zeros(len(x), dtype=np.int64)
        for j in self.strata:
            covariate = self.encoding.covariates[j]
            absent = len(covariate.levels or ())
            codes = np.nan_to_num(x[:, j], nan=absent if covariate.missing else covariate.typical)
            keys = keys * (absent + 1) + codes.astype(np.int64)
        return keys

    def __len__(self) -> int:
        return len(self.design.names)

    @cached_property
    def scale(self) -> Floats:
        """Each column's unit: a coefficient here is the user's coefficient times this."""
        return np.where(self.design.numeric, self.settings[self.design.covariate, 3], 1.0)

    def by_covariate(self) -> list[tuple[str, Ints]]:
        """Each covariate's name and columns, without those of levels that no row had."""
        design, groups = self.design, []
        for j in np.unique(design.covariate):
            covariate, columns = self.encoding.covariates[j], np.flatnonzero(design.covariate == j)
            if covariate.level_rows is not None:
                columns = columns[covariate.level_rows[design.code[columns].astype(np.int64)] > 0]
            groups.append((covariate.name, columns))
        return groups

    def matrix(self, x: Floats, rows: Ints | None = None) -> DesignMatrix:
        """The columns for these rows of coded covariates; for all by default."""
        design, rows = self.design, np.arange(len(x)) if rows is None else rows
        used = design.covariate[design.numeric]
        expect(x.shape[1] == len(self.settings))  # the compiled loop would read past the row
        numbers = scaled_columns(x, rows, used, self.settings[used])
        if design.numeric.all():
            return DesignMatrix(design.numeric, numbers, sparse.csr_array((0, len(rows))))
        marked = np.empty((len(rows), len(self._lookups)), dtype=np.int64)
        for k, (j, lookup) in enumerate(self._lookups.items()):
            codes = x[rows, j] if self.encoding.covariates[j].levels else 0 * x[rows, j]
            marked[:, k] = lookup[np.where(np.isnan(codes), -1, codes).astype(np.int64)]
        present = marked >= 0
        indicators = sparse.csc_array(
            (np.ones(present.sum()), marked[present], np.r_[0, present.sum(axis=1).cumsum()]),
            shape=(len(self) - len(used), len(rows)),
        )
        return DesignMatrix(design.numeric, numbers, indicators)

    @cached_property
    def _lookups(self) -> dict[int, Ints]:
        """For each covariate with indicators: the one that each code sets, or -1. Missing comes last."""
        design, lookups = self.design, {}
        owners, codes = design.covariate[~design.numeric], design.code[~design.numeric].astype(np.int64)
        for j in np.unique(owners):
            covariate = self.encoding.covariates[j]
            lookup = lookups[int(j)] = np.full(len(covariate.levels or "0") + 1, -1)
            lookup[codes[owners == j]] = np.flatnonzero(owners == j)
            if covariate.levels and not covariate.missing:
                lookup[-1] = lookup[int(covariate.typical)]
        return lookups

    def check(self, covariates: int) -> None:
        expect(self.settings.shape == (covariates, 4), len(self.encoding.covariates) == covariates)
        expect(positions(self.strata, covariates))

    def rare_penalty(self, source: Source, sparing: bool = False) -> Floats:
        """The precision of a normal prior that pulls rare levels' log hazard ratios to their average.

        If `sparing`, it leaves alone the levels seen in a category where each of them has an event.
        """
        design = self.design
        penalty = np.zeros((len(self), len(self)))
        for j in np.unique(design.covariate[design.rare]):
            covariate = self.encoding.covariates[j]
            columns = np.flatnonzero((design.covariate == j) & ~design.numeric)
            if covariate.level_rows is None or covariate.level_events is None:
                penalty[columns, columns] = 1 / RARE_VARIANCE
                continue
            codes = design.code[columns].astype(np.int64)
            average = covariate.level_rows[codes] / covariate.level_rows.sum()
            rare = covariate.level_events < RARE_EVENTS
            rare[-1] &= covariate.missing > 0
            seen = covariate.level_rows[:-1] > 0
            if sparing and covariate.level_events[:-1][seen].all():
                rare[:-1] = ~seen
            # The sum, over rare levels, of the square of (the level's coefficient - average' coef).
            cross = np.outer(rare[codes], average)
            squares = np.diag(rare[codes] * 1.0) - cross - cross.T + rare.sum() * np.outer(average, average)
            penalty[np.ix_(columns, columns)] = squares / _level_variance(source, j, covariate)
        return penalty


def _level_variance(source: Source, j: int, covariate: Covariate) -> float:
    """How much levels' log rates vary, from how far their events stray beyond Poisson noise."""
    levels = len(covariate.levels or ())

    def sums(block: Block) -> tuple[Floats]:
        codes = np.nan_to_num(block.x[:, j], nan=levels).astype(np.int64)
        exposure = block.weight * (block.stop - block.start)
        return (sum_by(codes, block.weight * block.event, exposure, groups=levels + 1),)

    events, exposure = source.total(sums)[0]
    expected = exposure * source.facts.crude_rate
    trust = (expected + 1 / RARE_VARIANCE) ** -2.0
    excess = trust @ ((events - expected) ** 2 - expected)
    return float(np.clip((excess + 2 * RARE_VARIANCE) / (trust @ expected**2 + 2), *_LEVEL_VARIANCES))
