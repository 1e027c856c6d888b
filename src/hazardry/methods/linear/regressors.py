"""The columns of a linear model: centred, scaled to a range of 1, and guarded against wild values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...arrays import Bools, Floats, Ints, sum_by
from ...data.block import Block
from ...data.encoding import RARE_EVENTS, Covariate, Design, Encoding
from ...data.source import Source
from ...storage import storable
from .design_matrix import DesignMatrix, scaled_columns

WILD_GAP = 100  # a value is wild if its distance from the rest is this many times their range
_MOST_WILD = 200  # at each end of a column
_FURTHEST = 1e12  # ranges beyond the data that a new value may lie, so that nothing overflows
RARE_VARIANCE = 0.25  # of a rare level's log hazard ratio, before the data are seen


@storable("linear-terms")
@dataclass(frozen=True)
class Regressors:
    """The columns of `encoding.design`. Arrays have one entry a covariate."""

    encoding: Encoding
    low: Floats  # the range of the values that are not wild
    high: Floats
    centre: Floats

    @classmethod
    def of(cls, source: Source) -> "Regressors":
        return source.remember(cls, lambda: cls._measure(source))

    @classmethod
    def _measure(cls, source: Source) -> "Regressors":
        encoding = source.encoding
        low, high = np.array([(c.low, c.high) for c in encoding.covariates]).reshape(-1, 2).T.copy()
        tame = _tame_ranges(source, low, high)
        low[list(tame)], high[list(tame)] = np.reshape(list(tame.values()), (-1, 2)).T
        centre = encoding.typical.copy()
        if tame:
            centre[list(tame)] = _clipped_means(source, list(tame), low, high)
        return cls(encoding, low, high, centre)

    @property
    def design(self) -> Design:
        return self.encoding.design

    def __len__(self) -> int:
        return len(self.design.names)

    @cached_property
    def scale(self) -> Floats:
        """Each column's unit: a coefficient here is the user's coefficient times this."""
        return np.where(self.design.numeric, (self.high - self.low)[self.design.covariate], 1.0)

    @cached_property
    def wild(self) -> Bools:
        """Whether each covariate had wild values, and so is held within the range of the others."""
        ranges = zip(self.encoding.covariates, self.low, self.high, strict=True)
        return np.array([(c.low, c.high) != (low, high) for c, low, high in ranges], dtype=bool)

    def matrix(self, x: Floats, rows: Ints | None = None) -> DesignMatrix:
        """The columns for these rows of coded covariates; for all by default."""
        design, rows = self.design, np.arange(len(x)) if rows is None else rows
        used = design.covariate[design.numeric]
        numbers = scaled_columns(x, rows, used, self._settings)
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
    def _settings(self) -> Floats:
        width = self.high - self.low
        reach = np.where(self.wild, 0.0, _FURTHEST * width)
        settings = np.c_[self.low - reach, self.high + reach, self.centre, width]
        return np.ascontiguousarray(settings[self.design.covariate[self.design.numeric]])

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

    def rare_penalty(self, source: Source) -> Floats:
        """The precision of a normal prior that pulls rare levels' log hazard ratios to their average."""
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
    return float(np.clip((excess + 2 * RARE_VARIANCE) / (trust @ expected**2 + 2), 0.04, 1.0))


def _tame_ranges(source: Source, low: Floats, high: Floats) -> dict[int, tuple[float, float]]:
    """For each covariate with wild values, the range of its other values."""
    numeric = np.array([c.levels is None for c in source.encoding.covariates], dtype=bool)
    if source.facts.rows < 10 or not numeric.any():
        return {}
    # A wild value squeezes nearly all the rest into a sliver of the range, which a few rows will show.
    stride = max(source.facts.rows // 200, 1)
    probe = np.sort(np.concatenate(list(source.map(lambda block: block.x[::stride].copy()))), axis=0)
    present, every = np.count_nonzero(~np.isnan(probe), axis=0), np.arange(len(low))
    spread = probe[3 * present // 4, every] - probe[present // 4, every]
    suspects = np.flatnonzero(numeric & ~(spread * WILD_GAP > high - low) & (high > low))
    most = int(np.clip(source.facts.rows // 50, 2, _MOST_WILD))
    tails = np.empty((0, len(suspects)))
    for part in source.map(lambda block: _tails(block.x[:, suspects], most + 1)) if len(suspects) else ():
        tails = _tails(np.vstack([tails, part]), most + 1)
    ranges = {int(j): _tame_range(v[~np.isnan(v)], most) for j, v in zip(suspects, tails.T, strict=True)}
    return {j: ends for j, ends in ranges.items() if ends and ends != (low[j], high[j])}


def _tails(values: Floats, count: int) -> Floats:
    """The `count` least and greatest values of each column, in order, with NaN last."""
    values = np.sort(values, axis=0)
    if len(values) <= 2 * count:
        return values
    top = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - count, count)
    return np.vstack([values[:count], np.take_along_axis(values, top + np.arange(count)[:, None], axis=0)])


def _tame_range(values: Floats, most: int) -> tuple[float, float] | None:
    """Grow the range of all but the `most` outer sorted values at each end, until only wild ones are left."""
    if len(values) < 2 * most + 2 or values[most] == values[-most - 1]:
        return None
    low, high = values[most], values[-most - 1]
    while True:
        reach = WILD_GAP * (high - low)
        near = values[(values >= low - reach) & (values <= high + reach)]
        if (near[0], near[-1]) == (low, high):
            return float(low), float(high)
        low, high = near[0], near[-1]


def _clipped_means(source: Source, covariates: list[int], low: Floats, high: Floats) -> Floats:
    def sums(block: Block) -> tuple[Floats, Floats]:
        values = np.clip(block.x[:, covariates], low[covariates], high[covariates])
        return block.weight @ np.nan_to_num(values), block.weight @ ~np.isnan(values)

    total, weight = source.total(sums)
    return total / weight
