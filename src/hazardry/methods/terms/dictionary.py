"""All the terms that a surface may use, made on demand from the axes of a sample."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints
from ...data.block import PIECE_ROWS
from ...fitting.atoms import atom_cells
from ...fitting.baseline import TimeShapes, rough_totals, starting_rates
from ...fitting.likelihood import at_midpoints
from ...fitting.workspace import Subsample
from ...numerics.cells import CellSpans, cell_of
from .axes import Axis, row_mass
from .kinds import TermKind
from .lifetimes import LifetimeLink
from .structure import FactorValues
from .terms import Factor, Term

_OWN_EFFECTS, _OWN_PAIRS = 12, 2  # the largest atoms get effects of their own; all share others
_LEFT_OUT = 1e4  # a roughness at which no prior lets a coefficient move
PAIR_SHAPES = 3  # of each covariate in an interaction: nine coefficients are all that most data can carry


@dataclass(frozen=True)
class TermPattern:
    """A kind of term for any covariate or pair: which of their shapes, and which functions of time."""

    kind: TermKind
    shapes: tuple[int, int]  # from this roughness to that one, inclusive
    times: tuple[int, ...]  # positions in `Clock.functions`


@dataclass(frozen=True)
class Clock:
    """A link's functions of time (of its channels, in general) and the terms that use them."""

    functions: tuple[Floats, ...]  # the first is that of an effect that does not change
    baseline: tuple[Term, ...]
    singles: tuple[TermPattern, ...]
    pairs: tuple[TermPattern, ...]
    cells: bool  # whether the channels are cells of time, which a step can cut
    atoms: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the cells that are spikes
    crude_rate: float = 1.0  # outside them
    scales: Floats | None = None  # each cell's multiple of that to begin with, if there are any

    @cached_property
    def matrix(self) -> Floats:
        return np.column_stack(self.functions)

    @cached_property
    def ripple(self) -> Term:
        cells = len(self.functions[0])
        return Term(TermKind.RIPPLE, (), tuple(np.eye(cells)), np.ones(cells))

    @classmethod
    def for_cells(cls, sample: Subsample, edges: Floats) -> "Clock":
        totals, atoms = rough_totals(edges, sample.block, sample.facts), atom_cells(edges, sample.facts.atoms)
        events, shapes = totals.events, TimeShapes.of(edges, totals.events, atoms)
        constant, smooth = np.ones(len(events)), tuple(np.ascontiguousarray(shapes.smooth.T))
        baseline = [_baseline(TermKind.INTERCEPT, constant)]
        singles = [TermPattern(TermKind.CURVE, (2, 16), (0,))]
        if len(events) - len(atoms) > 1:
            baseline += [_baseline(TermKind.LOG_TIME, shapes.log), _baseline(TermKind.TIME, shapes.line)]
            baseline += [_baseline(TermKind.SMOOTH_TIME, *smooth)]
            rough = tuple(range(3, 3 + len(smooth)))
            singles += [TermPattern(TermKind.TREND, (1, 1), (k,)) for k in (1, 2)]
            singles += [TermPattern(TermKind.CURVED_TREND, (1, 4), (k,)) for k in (1, 2)]
            singles += [
                TermPattern(TermKind.DRIFT, (1, 1), rough[:6]),
                TermPattern(TermKind.SURFACE, (1, 4), rough[:4]),
            ]
            singles += [TermPattern(TermKind.FINE_SURFACE, (1, 7), rough[:8])]
        pairs = [*_STEADY_PAIRS, TermPattern(TermKind.PRODUCT_TREND, (1, 1), (2,))]
        functions, (crude_rate, scales) = (
            [constant, shapes.log, shapes.line, *smooth[:8]],
            starting_rates(totals, atoms),
        )
        if len(atoms):
            each = np.eye(len(events))[atoms[np.argsort(-events[atoms].round(6), kind="stable")]]
            baseline.append(Term(TermKind.ATOM, (), tuple(each), np.ones(len(atoms))))
            # An effect may hold only between the spikes, only at them, or only at one.
            when = [1 - each.sum(axis=0), each.sum(axis=0), *each[: _OWN_EFFECTS * (len(atoms) > 1)]]
            for k, function in enumerate(when):
                singles.append(TermPattern(TermKind.ATOM_EFFECT, (1, 1), (len(functions),)))
                singles.append(TermPattern(TermKind.ATOM_CURVE, (1, 5), (len(functions),)))
                pairs += [TermPattern(TermKind.ATOM_PRODUCT, (1, 1), (len(functions),))] * (
                    0 < k < 2 + _OWN_PAIRS
                )
                functions.append(function)
        patterns = tuple(singles), tuple(pairs)
        return cls(
            tuple(functions),
            tuple(baseline),
            *patterns,
            True,
            atoms,
            crude_rate,
            scales if len(atoms) else None,
        )

    @classmethod
    def for_location_and_scale(cls) -> "Clock":
        location, scale = LifetimeLink.LOCATION, LifetimeLink.SCALE
        baseline = _baseline(TermKind.INTERCEPT, location), _baseline(TermKind.INTERCEPT, scale)
        singles = (
            TermPattern(TermKind.CURVE, (2, 16), (0,)),
            TermPattern(TermKind.TREND, (1, 1), (1,)),
            TermPattern(TermKind.CURVED_TREND, (1, 4), (1,)),
        )
        return cls((location, scale), baseline, singles, _STEADY_PAIRS, False)


_STEADY_PAIRS = TermPattern(TermKind.PRODUCT, (1, 1), (0,)), TermPattern(TermKind.PAIR, (1, 3), (0,))


def _baseline(kind: TermKind, *times: Floats) -> Term:
    return Term(kind, (), times, np.arange(1.0, len(times) + 1, dtype=np.float64))


class SharedAxes:
    """What every search on one sample evaluates alike."""

    def __init__(self, sample: Subsample) -> None:
        self._block, self._covariates, self._axes = (
            sample.block,
            sample.encoding.covariates,
            dict[int, Axis](),
        )
        self.mass, self.clock = row_mass(sample.block), Clock.for_cells(sample, sample.edges)
        block, rates = sample.block, rough_totals(sample.edges, sample.block, sample.facts).life_table()
        # Events observed, and expected if no covariate mattered. Spikes could drown an effect between them.
        spans, counted = (
            CellSpans(sample.edges, block.start, at_midpoints(block).stop),
            np.ones((2, len(rates))),
        )
        counted[1, self.clock.atoms] = 0.0
        observed = block.event * counted[:, cell_of(sample.edges, block.stop)]
        self._events = block.weight * np.stack([observed, spans.along(rates * counted)], axis=1)
        self.pieces = [(piece, FactorValues(piece.x)) for piece in sample.block.pieces(PIECE_ROWS)]

    def axis(self, column: int) -> Axis:
        if column not in self._axes:
            axis = Axis.of(
                column, self._covariates[column], self._block.x[:, column], self.mass, self._events
            )
            self._axes.setdefault(column, axis)  # threads that race all get the first
        return self._axes[column]


class Dictionary:
    """Terms on a clock's functions of time. Equal requests give the same term."""

    def __init__(self, clock: Clock, order: Ints) -> None:
        self.clock, self._rank = clock, np.argsort(order)
        self._plain: dict[Factor, Term] = {}
        self._terms: dict[tuple[TermPattern, tuple[Axis, ...]], Term | None] = {}

    def plain(self, axis: Axis) -> list[Term]:
        """The covariate's simplest effects."""
        terms = []
        for kind, factor in axis.plain:
            roughness = np.ones(factor.width or len(factor.table))
            if kind is TermKind.MANY_LEVELS:  # or a level apart would be fitted twice over
                roughness[list(axis.apart)] = _LEFT_OUT
            terms.append(
                self._plain.setdefault(factor, Term(kind, (factor,), self.clock.functions[:1], roughness))
            )
        return terms

    def own_curve(self, level: Factor, cost: float) -> Term:
        """One level times all the baseline's smooth shapes, between the spikes."""
        if level not in self._plain:
            smooth = next(term for term in self.clock.baseline if term.kind is TermKind.SMOOTH_TIME)
            times = np.array(smooth.times)
            times[:, self.clock.atoms] = 0.0
            self._plain[level] = Term(TermKind.OWN_CURVE, (level,), tuple(times), smooth.roughness, cost)
        return self._plain[level]

    def term(self, pattern: TermPattern, *axes: Axis) -> Term | None:
        """The pattern on these axes, or None where they have too few shapes for it."""
        axes = tuple(sorted(axes, key=lambda axis: self._rank[axis.column]))
        if (pattern, axes) not in self._terms:
            self._terms[pattern, axes] = self._make(pattern, axes)
        return self._terms[pattern, axes]

    def _make(self, pattern: TermPattern, axes: tuple[Axis, ...]) -> Term | None:
        factors, roughness = [], np.ones(1)
        for axis in axes:
            used = np.flatnonzero(shape_roughness(pattern, axis.roughness, len(axes)) < np.inf)
            if not len(used):
                return None
            factors.append(axis.part(used[0], used[-1] + 1))
            roughness = np.outer(roughness, axis.roughness[used] / pattern.shapes[0]).ravel()
        roughness = np.outer(roughness, 1.0 + np.arange(len(pattern.times))).ravel()
        return Term(
            pattern.kind, tuple(factors), tuple(self.clock.functions[k] for k in pattern.times), roughness
        )


def shape_roughness(pattern: TermPattern, roughness: Floats, factors: int) -> Floats:
    """Each shape's roughness within the pattern, or infinity where the pattern leaves it out."""
    low, high = pattern.shapes
    used = (roughness >= low) & (roughness <= high)
    if factors > 1:
        used &= np.arange(roughness.shape[-1]) < PAIR_SHAPES
    return np.where(used, roughness / low, np.inf)
