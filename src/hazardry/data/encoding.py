"""The coding of covariates, frozen at fit time and applied to every later table."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..errors import InputError, Option, check_choice, listing, warn
from .columns import label, parse_levels, refuse_rows
from .conventions import Conventions
from .table import Table, as_table
from .tidy import incomplete_rows

RARE_EVENTS = 5  # a level with fewer events cannot stand on its own
UNSEEN = -1.0  # the code of a level that the model never saw
UNSEEN_RULES = ("error", "average")


@dataclass(frozen=True)
class Covariate:
    """One column of a block's `x`: a number in its own unit, or a position in `levels`."""

    name: str
    column: int  # its position in the user's table
    low: float
    high: float
    typical: float  # the mean, or the code of the commonest level
    missing: int  # rows without it
    levels: tuple[str, ...] | None = None
    level_rows: Floats | None = None  # weighted rows at each level, then where it is missing
    level_events: Floats | None = None  # likewise for events
    wild: tuple[float, float] | None = None  # the extremes seen, if wild ones lay beyond `low` or `high`
    changes: bool = False  # whether it differs between the rows of some subject
    pooled: tuple[int, ...] = ()  # the levels that so few subjects hold that they are coded as `pool`
    pool: int = 0

    def check(self, covariates: int) -> None:
        if self.pooled and not all(0 <= k < len(self.levels or ()) for k in (*self.pooled, self.pool)):
            raise ValueError("a pooled level is not among the levels")


@dataclass(frozen=True)
class Encoding:
    covariates: tuple[Covariate, ...]  # those in use: constant and duplicate columns are left out
    columns: tuple[str, ...]  # every column of the user's table
    named: bool
    missing: str
    conventions: Conventions = field(default_factory=Conventions)  # of the files that were fitted

    takes_unseen: ClassVar[bool] = False

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(covariate.name for covariate in self.covariates)

    @property
    def required(self) -> tuple[str, ...] | None:
        """The columns to pick by name from a frame, or None if they go by position."""
        return self.names if self.named else None

    def encode(self, X: Any) -> Floats:
        """New covariates as a block's `x`. None stands for one row, if the model has no covariates."""
        if X is None and self.covariates:
            raise InputError(f"The model needs the covariates {listing(self.names, 12)}, but X is None.")
        self.conventions.refuse_rescaled(X, self.names)
        x = self.recode(as_table(X, only=self.required))
        if incomplete_rows(Table(x, self.names), refuse=self.missing != "indicator").any():
            gaps = np.isnan(x).sum(axis=0)
            if novel := [
                c.name for c, gap in zip(self.covariates, gaps, strict=True) if gap and not c.missing
            ]:
                warn(f"{listing(novel)} had no missing values in the fit, so a typical value stands in.")
        return x

    def recode(self, table: Table) -> Floats:
        """A table's values in this coding, without a copy where nothing changes."""
        positions = self._positions(table)
        in_place = positions == list(range(table.values.shape[1]))
        if not table.levels and not self.categories:
            return table.values if in_place else table.values[:, positions]
        x = np.asfortranarray(table.values[:, positions])
        for k, (covariate, j) in enumerate(zip(self.covariates, positions, strict=True)):
            if covariate.levels is not None:
                x[:, k] = _level_codes(
                    covariate.name, covariate.levels, x[:, k], table.levels.get(j), self.takes_unseen
                )
                if covariate.pooled:
                    x[np.isin(x[:, k], covariate.pooled), k] = covariate.pool
            elif j in table.levels:
                x[:, k] = parse_levels(covariate.name, _codes(x[:, k]), table.levels[j])
        return x

    def decode(self, x: Floats) -> Any:
        """Coded rows as a pandas frame that `encode` takes back. Ignored columns hold zeros."""
        columns: dict[Any, Any] = dict.fromkeys(() if self.named else self.columns, np.zeros(len(x)))
        for covariate, values in zip(self.covariates, x.T, strict=True):
            columns[covariate.name] = (
                values
                if covariate.levels is None
                else pd.Categorical.from_codes(_codes(values), pd.Index(covariate.levels))
            )
        return pd.DataFrame(columns, index=pd.RangeIndex(len(x)))

    @cached_property
    def typical(self) -> Floats:
        """One coded row: means, and commonest levels."""
        return np.array([covariate.typical for covariate in self.covariates])

    def held(self, x: Floats) -> Floats:
        """Coded rows with each covariate that had wild values held within the range of its others."""
        return np.clip(x, *self.limits) if np.isfinite(self.limits).any() else x

    @cached_property
    def limits(self) -> Floats:
        """Shape (2, covariates), and infinite for a covariate without wild values."""
        ends = [(c.low, c.high) if c.wild else (-np.inf, np.inf) for c in self.covariates]
        return np.reshape(ends, (-1, 2)).T

    @cached_property
    def design(self) -> "Design":
        return Design(self.covariates)

    @cached_property
    def categories(self) -> list[int]:
        """The positions of the covariates that have levels."""
        return [j for j, covariate in enumerate(self.covariates) if covariate.levels is not None]

    def with_unseen(self, rule: str) -> "Encoding":
        """This coding, or for "average" one that codes an unseen level as `UNSEEN`."""
        check_choice("unseen", rule, UNSEEN_RULES)
        return self if rule == "error" else _OpenEncoding(*(getattr(self, f.name) for f in fields(self)))

    def seen(self, x: Floats) -> Floats:
        """Coded rows with the commonest level in place of an unseen one."""
        if not self.takes_unseen:
            return x
        return np.where((x == UNSEEN) & np.isin(np.arange(x.shape[1]), self.categories), self.typical, x)

    def _positions(self, table: Table) -> list[int]:
        if not self.covariates:
            return []
        if self.named and table.named:
            where = {name: j for j, name in enumerate(table.names)}
            if absent := [name for name in self.names if name not in where]:
                raise InputError(f"The model needs the covariate {listing(absent)}. Add or rename it.")
            return [where[name] for name in self.names]
        if table.values.shape[1] != len(self.columns):
            raise InputError(
                f"The model was fitted on {len(self.columns)} columns ({listing(self.columns, 12)}), but X "
                f"has {table.values.shape[1]}. Give the same columns, as an array of rows by columns."
            )
        return [covariate.column for covariate in self.covariates]


class _OpenEncoding(Encoding):
    takes_unseen = True


class Design:
    """The columns of a linear model: numbers, missingness indicators, and levels against the first seen.

    Attributes, one entry a column: `names`; `covariate`, its position in `x`; `code`, the level that it marks
    (-1 for missing, NaN for a number); and `rare`, whether it marks
    a level with too few events to be estimated without shrinking. `references` has the code of the level that
    each category leaves out, by the category's position. Covariates at the positions `without` get no column.
    """

    def __init__(self, covariates: tuple[Covariate, ...], without: tuple[int, ...] = ()) -> None:
        columns: list[tuple[str, int, float, bool]] = []  # the third entry is the code matched, or NaN
        self.references: dict[int, int] = {}
        for j, covariate in enumerate(covariates):
            if j in without:
                continue
            name, levels = covariate.name, covariate.levels
            if levels is None or covariate.level_rows is None or covariate.level_events is None:
                columns += [(name, j, np.nan, False)] * (covariate.high > covariate.low)
                columns += [(f"{name} missing", j, -1, covariate.missing < RARE_EVENTS)] * (
                    covariate.missing > 0
                )
                continue
            rare = covariate.level_events < RARE_EVENTS
            reference = np.argmax(covariate.level_rows[:-1] > 0 if rare[:-1].all() else ~rare[:-1])
            self.references[j] = int(reference)
            columns += [(f"{name}={v}", j, k, rare[k]) for k, v in enumerate(levels) if k != reference]
            columns += [(f"{name} missing", j, -1, rare[-1])] * (covariate.missing > 0)
        self.names = tuple(column[0] for column in columns)
        self.covariate = np.array([column[1] for column in columns], dtype=np.int64)
        self.rare: Bools = np.array([column[3] for column in columns], dtype=bool)
        self.code = np.array([column[2] for column in columns], dtype=np.float64)
        self.numeric: Bools = np.isnan(self.code)
        # What stands in for a missing value: -1 matches a category's own indicator.
        self._fill = np.array([-1 if c.levels is not None and c.missing else c.typical for c in covariates])
        self._plain = len(columns) == len(covariates) and bool(self.numeric.all())

    def matrix(self, x: Floats) -> Floats:
        """Shape (rows, columns). It may be `x` itself, so do not write to it."""
        absent = np.isnan(x)
        filled = np.where(absent, self._fill, x) if absent.any() else x
        if self._plain:
            return filled
        matrix = filled[:, self.covariate]
        matrix[:, ~self.numeric] = matrix[:, ~self.numeric] == self.code[~self.numeric]
        indicators = self.code == -1
        matrix[:, indicators] = absent[:, self.covariate[indicators]]
        return matrix


def _codes(values: Floats) -> Any:
    return np.nan_to_num(values, nan=-1).astype(np.int64)


def _level_codes(
    name: str, known: tuple[str, ...], values: Floats, levels: tuple[str, ...] | None, takes_unseen: bool
) -> Floats:
    if levels is None:  # numbers given for a covariate whose levels look like numbers
        codes, distinct = pd.factorize(values)
        levels = tuple(label(value) for value in distinct)
    else:
        codes = _codes(values)
    if levels == known:
        return np.where(codes < 0, np.nan, codes)
    recoded = np.append(pd.Index(known).get_indexer(pd.Index(levels)), np.nan)[codes]
    unseen = recoded < 0
    if unseen.any() and not takes_unseen:
        refuse_rows(
            unseen,
            f"Covariate '{name}' has the level {listing(repr(levels[k]) for k in pd.unique(codes[unseen]))}, "
            "which the model never saw,",
            f"The known levels are {listing(known, 30)}. Use one of them, or fit again with the new level. ",
            "To predict for it as an average level, use ",
            Option("unseen", "average"),
            ".",
        )
    return np.asarray(recoded, dtype=np.float64)
