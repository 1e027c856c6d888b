"""The functions of one covariate from which terms are built."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from ...arrays import Bools, Floats, Ints, sum_by
from ...data.block import Block
from ...data.encoding import Covariate
from ...data.wild import GROUP_ROWS
from ...numerics.cells import cell_of
from ...numerics.shapes import locate, nearest, quantiles, smooth_shapes, standardised, warped
from .kinds import TermKind
from .terms import INDEX, Factor

SHAPES = 8  # that are screened, and that interactions use
_MANY_ROWS = 4000  # past which a main effect can use twice the shapes, on finer knots
_KNOTS = 96, 224  # enough that the table's straight pieces do not show in the roughest shape
_EVEN_KNOTS = 24  # added to the quantiles, for thin tails
MANY_LEVELS = 40  # past which a category's contrasts would crowd out all other terms
_FEW_LEVELS = 12  # up to which each can have a course in time of its own
_FLAG_JUMP = 4.0  # twice that of a flag that half the rows have
_INDEX_EVEN_MASS = 0.01
# A gap wider than all the narrower ones together, if those are several, parts a group from the rest. It is
# drawn in to this share of their width, so that curves keep their detail where the values are.
_BULK_GAPS, _MOST_GAPS, _DRAWN_IN = 4, 4, 0.2
# A level stands apart with this gain in log-likelihood over the log of their number (one chance in a
# hundred), and a log ratio of this many times the others' typical one.
_APART_GAIN, _APART_RATIO, _MOST_APART = 3.0, 3.0, 8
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
    apart: tuple[int, ...] = ()  # the levels that have a term of their own

    @cached_property
    def groups(self) -> list["Axis"]:
        """An axis for each group that `shapes` cannot tell from the rest, so that it too can interact."""
        flags = (factor.table for kind, factor in self.plain if kind in (TermKind.MISSING, TermKind.APART))
        return [Axis(self.column, self.knots, self.mass, table, np.ones(1), (), False) for table in flags]

    @cached_property
    def indicators(self) -> list[Factor]:
        """One for each level of a small category or a flag."""
        levels = np.flatnonzero(self.mass[:-1])
        if not self.plain or not 2 <= len(levels) <= (2 if self.ordered else _FEW_LEVELS):
            return []
        tables = np.eye(len(self.mass))[levels, :, None]
        return [Factor(self.column, self.knots, table) for table in tables]

    @classmethod
    def of(cls, column: int, covariate: Covariate, values: Floats, mass: Floats, events: Floats) -> "Axis":
        """`events` holds each row's observed and expected ones, at all times and then between the spikes."""
        if covariate.level_rows is not None:
            return cls._categorical(column, covariate.level_rows, values, mass, events)
        knots, position = _knots(values, mass)
        if len(knots) == 1:  # a rare flag can be absent from a sample, and still matter in the whole data
            knots = position = np.unique([covariate.low, covariate.high])
        return cls._numeric(column, knots, position, values, mass)

    @classmethod
    def of_index(cls, values: Floats, mass: Floats) -> "Axis":
        knots = values.min() + _INDEX_KNOTS * max(np.ptp(values), 1.0)
        # Some mass lies everywhere, or shapes would be unbounded between the few values that flags give.
        everywhere = np.full(len(knots), _INDEX_EVEN_MASS / len(knots))
        return cls._numeric(INDEX, knots, knots, np.r_[values, knots], np.r_[mass, everywhere])

    @classmethod
    def _numeric(
        cls, column: int, knots: Floats, position: Floats, values: Floats, row_masses: Floats
    ) -> "Axis":
        mass = _knot_mass(knots, values, row_masses)
        known = (mass[:-1] + 1e-9) / (mass[:-1] + 1e-9).sum()
        tables, shapes = [], np.zeros((len(knots), 0))
        if len(knots) > 1:
            count = SHAPES if len(values) < _MANY_ROWS else 2 * SHAPES
            gaps = np.flatnonzero(np.diff(position) < np.diff(knots) / 2)
            bent = warped(position, known)
            shapes = _tempered(smooth_shapes(position if bent is None else bent, known, count))
            tables.append((TermKind.LINEAR, _with_missing(shapes[:, :1])))
            if bent is not None or len(gaps):
                tables.append((TermKind.LINEAR, _with_missing(standardised(knots[:, None], known))))
            for gap in gaps:
                beyond = (np.arange(len(knots)) > gap) - known[gap + 1 :].sum()
                if min(np.sum(values <= knots[gap]), np.sum(values > knots[gap])) >= GROUP_ROWS:
                    tables.append((TermKind.APART, _with_missing(beyond[:, None])))
        if np.isnan(values).any():
            tables.append((TermKind.MISSING, 2 * ((np.arange(len(mass)) == len(knots)) - mass[-1])[:, None]))
        plain = tuple((kind, Factor(column, knots, table)) for kind, table in tables)
        roughness = np.arange(1.0, shapes.shape[1] + 1, dtype=np.float64)
        return cls(column, knots, mass, _with_missing(shapes), roughness, plain, True)

    @classmethod
    def _categorical(
        cls, column: int, level_rows: Floats, values: Floats, row_masses: Floats, events: Floats
    ) -> "Axis":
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
        place = nearest(locate(knots, values))
        apart = np.union1d(
            *(_outlying_levels(sum_by(place, *each, groups=levels + 1)) for each in events)
        ).tolist()
        for level in apart:
            table = (np.arange(levels + 1) == level) - mass[level]
            plain.append((TermKind.APART, Factor(column, knots, table[:, None])))
        shapes = np.ascontiguousarray(indicators[:, :SHAPES])
        return cls(column, knots, mass, shapes, np.ones(shapes.shape[1]), tuple(plain), False, tuple(apart))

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


def _drawn_in(distinct: Floats) -> tuple[Floats, Bools]:
    """The positions of increasing values once each far gap is drawn in, and which gaps those are."""
    gaps = np.diff(distinct)
    ordered, first = np.sort(gaps), max(_BULK_GAPS, len(gaps) - _MOST_GAPS)
    wider = (ordered > (np.cumsum(ordered) - ordered) * (1 + 1e-6))[first:]
    if not wider.any():
        return distinct, gaps < 0
    is_far = gaps >= ordered[first + wider.argmax()]
    return np.r_[0.0, np.cumsum(np.where(is_far, _DRAWN_IN * gaps[~is_far].sum(), gaps))], is_far


def _knots(values: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The knots, and their positions once any far gap is drawn in."""
    present = ~np.isnan(values)
    distinct, place = np.unique(values[present], return_inverse=True)
    if len(distinct) < 2:
        return np.zeros(1), np.zeros(1)
    position, is_far = _drawn_in(distinct)
    count = _KNOTS[len(values) >= _MANY_ROWS]
    if len(distinct) <= count:
        return distinct, position
    wanted = quantiles(position, sum_by(place, mass[present])[0] + 1e-12, np.arange(1, count) / count)
    wanted, sides = (
        np.r_[wanted, np.linspace(position[0], position[-1], _EVEN_KNOTS)],
        position[np.r_[is_far, False] | np.r_[False, is_far]],
    )
    in_gap = is_far[cell_of(position, wanted)]
    wanted = np.sort(np.r_[wanted[~in_gap], sides])
    wanted = wanted[np.diff(wanted, prepend=-np.inf) > 1e-9 * np.ptp(position)]
    return np.interp(wanted, position, distinct), wanted


def _outlying_levels(events: Floats) -> Ints:
    """The levels too far from the others to share their prior, from their observed and expected events."""
    observed, expected = events[0], events[1] * events[0].sum() / max(events[1].sum(), 1e-300)
    ratio = np.log((observed + 0.5) / (expected + 0.5))
    gain = xlogy(observed, observed / np.maximum(expected, 1e-300)) - (observed - expected)
    if (seen := np.count_nonzero(expected)) <= 2:
        return np.zeros(0, np.int64)
    apart = (gain > np.log(seen) + _APART_GAIN) & (
        np.abs(ratio) > _APART_RATIO * np.median(np.abs(ratio[expected > 0]))
    )
    return np.argsort(-(gain * apart).round(6), kind="stable")[: min(apart.sum(), _MOST_APART)]


def _knot_mass(knots: Floats, values: Floats, mass: Floats) -> Floats:
    position = locate(knots, values)
    below = position.astype(np.int64)
    share = position - below
    lower, upper = sum_by(below, mass * (1 - share), mass * share, groups=len(knots) + 1)
    return np.asarray((lower + np.r_[0.0, upper[:-1]]) / mass.sum())
