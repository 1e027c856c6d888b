"""All the terms that a surface may use, made on demand from the axes of a sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...data.source import Source
from ...fitting.baseline import TimeShapes
from ...numerics.cells import events_and_exposure
from .axes import Axis, Factor, row_mass
from .families import AcceleratedFamily
from .terms import Term


@dataclass(frozen=True)
class TermPattern:
    """A kind of term for any covariate or pair: which of their shapes, and which functions of time."""

    kind: str
    shapes: tuple[int, int]  # from this roughness to that one, inclusive
    times: tuple[int, ...]  # positions in `Clock.functions`


@dataclass(frozen=True)
class Clock:
    """A family's functions of time (of its channels, in general) and the terms that use them."""

    functions: tuple[Floats, ...]  # the first is that of an effect that does not change
    baseline: tuple[Term, ...]
    singles: tuple[TermPattern, ...]
    pairs: tuple[TermPattern, ...]
    cells: bool  # whether the channels are cells of time, which a step can cut

    @cached_property
    def matrix(self) -> Floats:
        return np.column_stack(self.functions)

    @cached_property
    def ripple(self) -> Term:
        cells = len(self.functions[0])
        return Term("ripple", (), tuple(np.eye(cells)), np.ones(cells))

    @classmethod
    def for_cells(cls, source: Source, edges: Floats) -> "Clock":
        block = source.sample().block
        events = events_and_exposure(
            edges, block.start, block.stop, block.event.astype(np.float64), block.weight
        )[0]
        shapes = TimeShapes.of(edges, events)
        constant, smooth = np.ones(len(events)), tuple(np.ascontiguousarray(shapes.smooth.T))
        baseline = [_baseline("intercept", constant)]
        singles = [TermPattern("curve", (2, 16), (0,))]
        if len(events) > 1:
            baseline += [_baseline("log time", shapes.log), _baseline("time", shapes.line)]
            baseline += [_baseline("smooth time", *smooth)]
            rough = tuple(range(3, 3 + len(smooth)))
            singles += [TermPattern("trend", (1, 1), (k,)) for k in (1, 2)]
            singles += [TermPattern("curved trend", (1, 4), (k,)) for k in (1, 2)]
            singles += [TermPattern("drift", (1, 1), rough[:6]), TermPattern("surface", (1, 4), rough[:4])]
            singles += [TermPattern("fine surface", (1, 7), rough[:8])]
        pairs = (*_STEADY_PAIRS, TermPattern("product trend", (1, 1), (2,)))
        return cls(
            (constant, shapes.log, shapes.line, *smooth[:8]), tuple(baseline), tuple(singles), pairs, True
        )

    @classmethod
    def for_location_and_scale(cls) -> "Clock":
        location, scale = AcceleratedFamily.LOCATION, AcceleratedFamily.SCALE
        baseline = _baseline("intercept", location), _baseline("intercept", scale)
        singles = (
            TermPattern("curve", (2, 16), (0,)),
            TermPattern("trend", (1, 1), (1,)),
            TermPattern("curved trend", (1, 4), (1,)),
        )
        return cls((location, scale), baseline, singles, _STEADY_PAIRS, False)


_STEADY_PAIRS = TermPattern("product", (1, 1), (0,)), TermPattern("pair", (1, 3), (0,))


def _baseline(kind: str, *times: Floats) -> Term:
    return Term(kind, (), times, np.arange(1.0, len(times) + 1, dtype=np.float64))


class Dictionary:
    """Terms on the covariates of a source that is held in memory. Equal requests give the same term."""

    def __init__(self, source: Source, clock: Clock) -> None:
        self.clock = clock
        self._source, self._terms = source, dict[object, Term | None]()

    def axis(self, column: int) -> Axis:
        source, block = self._source, self._source.sample().block
        mass, covariate = source.remember("mass", lambda: row_mass(block)), source.encoding.covariates[column]
        return source.remember(("axis", column), lambda: Axis.of(column, covariate, block.x[:, column], mass))

    def plain(self, axis: Axis) -> list[Term]:
        """The covariate's simplest effects."""
        terms = [self._plain(kind, factor) for kind, factor in axis.plain]
        return [term for term in terms if term is not None]

    def _plain(self, kind: str, factor: Factor) -> Term | None:
        roughness = np.ones(factor.width or len(factor.table))
        return self._terms.setdefault(factor, Term(kind, (factor,), self.clock.functions[:1], roughness))

    def term(self, pattern: TermPattern, *axes: Axis) -> Term | None:
        """The pattern on these axes, or None where they have too few shapes for it."""
        axes = tuple(sorted(axes, key=lambda axis: axis.column))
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


PAIR_SHAPES = 3


def shape_roughness(pattern: TermPattern, roughness: Floats, factors: int) -> Floats:
    """Each shape's roughness within the pattern, or infinity where the pattern leaves it out."""
    low, high = pattern.shapes
    used = (roughness >= low) & (roughness <= high)
    if factors > 1:
        used &= np.arange(roughness.shape[-1]) < PAIR_SHAPES
    return np.where(used, roughness / low, np.inf)
