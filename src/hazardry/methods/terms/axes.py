"""The functions of one covariate from which terms are built."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, sum_by
from ...data.block import Block
from ...data.encoding import Covariate
from ...numerics.shapes import locate, quantiles, smooth_shapes, standardised, warped
from .kinds import TermKind
from .terms import Factor

SHAPES = 8  # that are screened, and that interactions use
_MANY_ROWS = 4000  # past which a main effect can use twice the shapes, on finer knots
_KNOTS = 96, 224  # enough that the table's straight pieces do not show in the roughest shape
_EVEN_KNOTS = 24  # added to the quantiles, for thin tails
MANY_LEVELS = 40  # past which a category's contrasts would crowd out all other terms
_FLAG_JUMP = 4.0  # twice that of a flag that half the rows have
_INDEX_KNOTS = np.linspace(-0.05, 1.05, 111)  # the index moves as its direction is fitted, so it gets room


def row_mass(block: Block) -> Floats:
    """How much each row says about the hazard: half by its events, half by its time at risk."""
    events, exposure = block.weight * block.event, block.weight * (block.stop - block.start)
    return np.asarray(events / (2 * max(events.sum(), 1e-300)) + exposure / (2 * exposure.sum()))


@dataclass(frozen=True, eq=False)
class Axis:
    """One covariate's factors. `shapes` are for curves and interactions, and `plain` for its main effect."""

    column: int
    knots: Floats
    mass: Floats  # at each knot, then where missing
    shapes: Floats  # a table of functions, from plain to rough
    roughness: Floats  # of each shape
    plain: tuple[tuple[TermKind, Factor], ...]  # by the kind of term each makes
    ordered: bool

    @classmethod
    def of(cls, column: int, covariate: Covariate | None, values: Floats, mass: Floats) -> "Axis":
        """`covariate` is None for the single index."""
        present = ~np.isnan(values)
        if covariate is not None and covariate.level_rows is not None:
            return cls._categorical(column, covariate.level_rows, values, mass)
        knots = _knots(values[present], mass[present])
        if covariate is None:
            knots = knots[0] + _INDEX_KNOTS * max(np.ptp(knots), 1.0)
        elif len(knots) == 1:  # a rare flag can be absent from a sample, and still matter in the whole data
            knots = np.unique([covariate.low, covariate.high])
        return cls._numeric(column, knots, values, mass)

    @classmethod
    def _numeric(cls, column: int, knots: Floats, values: Floats, row_masses: Floats) -> "Axis":
        mass = _knot_mass(knots, values, row_masses)
        known = (mass[:-1] + 1e-9) / (mass[:-1] + 1e-9).sum()
        tables, shapes = [], np.zeros((len(knots), 0))
        if len(knots) > 1:
            count = SHAPES if len(values) < _MANY_ROWS else 2 * SHAPES
            position = warped(knots, known)
            shapes = _tempered(smooth_shapes(knots if position is None else position, known, count))
            tables.append((TermKind.LINEAR, _with_missing(shapes[:, :1])))
            if position is not None:
                tables.append((TermKind.LINEAR, _with_missing(standardised(knots[:, None], known))))
        if np.isnan(values).any():
            tables.append((TermKind.MISSING, 2 * ((np.arange(len(mass)) == len(knots)) - mass[-1])[:, None]))
        plain = tuple((kind, Factor(column, knots, table)) for kind, table in tables)
        roughness = np.arange(1.0, shapes.shape[1] + 1, dtype=np.float64)
        return cls(column, knots, mass, _with_missing(shapes), roughness, plain, True)

    @classmethod
    def _categorical(cls, column: int, level_rows: Floats, values: Floats, row_masses: Floats) -> "Axis":
        levels = len(level_rows) - 1
        knots = np.arange(levels, dtype=np.float64)
        mass = _knot_mass(knots, values, row_masses)
        mass = np.where(mass > 0, mass, level_rows / level_rows.sum())  # for levels that the sample missed
        mass /= mass.sum()
        seen = np.argsort(-mass.round(9), kind="stable")[: np.count_nonzero(mass)]
        # Centred indicators: a level that was never seen gets the average of the others.
        indicators = (np.arange(levels + 1)[:, None] == seen[:MANY_LEVELS]) - mass[seen[:MANY_LEVELS]]
        indicators[mass == 0] = 0.0
        # Turned into uncorrelated contrasts, which leaves their prior as it is and lets each be judged alone.
        contrasts = indicators @ np.linalg.eigh((indicators.T * mass) @ indicators)[1][:, :0:-1]
        contrasts *= np.where(contrasts[seen[0]] < 0, -1.0, 1.0)
        indicators = _tempered(standardised(contrasts, mass), flag=True) if len(seen) == 2 else contrasts
        kind = TermKind.LINEAR if len(seen) == 2 else TermKind.LEVELS
        plain = [(kind, Factor(column, knots, indicators))] * (len(seen) > 1)
        if len(seen) > MANY_LEVELS:
            plain = [(TermKind.MANY_LEVELS, Factor(column, knots, np.zeros((levels + 1, 0))))]
        shapes = np.ascontiguousarray(indicators[:, :SHAPES])
        return cls(column, knots, mass, shapes, np.ones(shapes.shape[1]), tuple(plain), False)

    @cached_property
    def _parts(self) -> dict[tuple[int, int], Factor]:
        return {}

    def part(self, first: int, last: int) -> Factor:
        """The shapes from `first` up to `last`, as one factor that every term using them shares."""
        if (first, last) not in self._parts:
            table = np.ascontiguousarray(self.shapes[:, first:last])
            self._parts[first, last] = Factor(self.column, self.knots, table)
        return self._parts[first, last]


def _tempered(table: Floats, flag: bool = False) -> Floats:
    """Standardising a rare flag would make its prior allow huge effects, so a flag's jump is bounded."""
    return table * min(1.0, _FLAG_JUMP / np.ptp(table)) if flag or len(table) == 2 else table


def _with_missing(table: Floats) -> Floats:
    return np.vstack([table, np.zeros(table.shape[1])])


def _knots(values: Floats, mass: Floats) -> Floats:
    distinct, position = np.unique(values, return_inverse=True)
    if not len(distinct):
        return np.zeros(1)
    (low, high), mass = distinct[[0, -1]], sum_by(position, mass)[0]
    count = _KNOTS[len(values) >= _MANY_ROWS]
    if len(distinct) <= count:
        return distinct
    even = np.linspace(low, high, _EVEN_KNOTS)
    knots = np.sort(np.r_[quantiles(distinct, mass + 1e-12, np.arange(1, count) / count), even])
    return np.asarray(knots[np.diff(knots, prepend=-np.inf) > 1e-9 * (high - low)])


def _knot_mass(knots: Floats, values: Floats, mass: Floats) -> Floats:
    position = locate(knots, values)
    below = position.astype(np.int64)
    share = position - below
    lower, upper = sum_by(below, mass * (1 - share), mass * share, groups=len(knots) + 1)
    return np.asarray((lower + np.r_[0.0, upper[:-1]]) / mass.sum())
