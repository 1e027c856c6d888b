"""One pass over the data, and from it G, u and V for any tensor model that its grid refines."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce

import numpy as np

from ... import limits
from ...arrays import Floats
from ...data.block import Block
from ...data.facts import Facts
from ...data.source import Source
from ...errors import InputError
from .axes import BasisAxis, Scale
from .contrast import minimiser
from .fit import Dimensions, ProjectionFit
from .moments import MomentGrid, Pairs, contract, gram
from .piecewise import Piecewise


@dataclass(frozen=True)
class TensorPlan:
    """What is fixed before the data are read. Time runs from 0 to 1 over the fitted range."""

    axes: Sequence[BasisAxis]
    scales: tuple[Scale, ...]
    origin: float
    span: float
    offered: Sequence[Sequence[int]]  # for each axis, the dimensions that the sums must serve
    _values: dict[tuple[int, int], Floats] = field(default_factory=dict, init=False)
    _pairs: dict[tuple[int, int], Pairs] = field(default_factory=dict, init=False)

    @classmethod
    def serving(
        cls, models: Sequence[Dimensions], axes: Sequence[BasisAxis], scales: tuple[Scale, ...], facts: Facts
    ) -> "TensorPlan":
        offered = [sorted(set(axis)) for axis in zip(*models, strict=True)]
        return cls(axes, scales, facts.origin, facts.end - facts.origin, offered)

    @cached_property
    def grid(self) -> MomentGrid:
        grid = MomentGrid.refining(
            [list(map(a.space, d)) for a, d in zip(self.axes, self.offered, strict=True)]
        )
        if grid.size > limits.PROJECTION_MOMENTS:
            raise InputError(
                f"This model needs {grid.size:,} sums, past the limit of {limits.PROJECTION_MOMENTS:,}. "
                "Choose smaller dimensions, fewer covariates or another basis."
            )
        return grid

    def spaces(self, model: Dimensions) -> tuple[Piecewise, ...]:
        return tuple(axis.space(dimension) for axis, dimension in zip(self.axes, model, strict=True))

    def values(self, axis: int, dimension: int) -> Floats:
        """A space's functions at the grid's nodes, with shape (nodes, dimension)."""
        if (axis, dimension) not in self._values:
            self._values[axis, dimension] = self.axes[axis].space(dimension)(self.grid.nodes[axis])
        return self._values[axis, dimension]

    def pairs(self, axis: int, dimension: int) -> Pairs:
        if (axis, dimension) not in self._pairs:
            values = self.values(axis, dimension)
            self._pairs[axis, dimension] = Pairs.of(values, values)
        return self._pairs[axis, dimension]

    def constant(self, model: Dimensions) -> Floats:
        """The coefficients of the function 1, or of the nearest that the model has."""
        values = [self.values(axis, dimension) for axis, dimension in enumerate(model)]
        return reduce(np.kron, [np.linalg.solve(v.T @ v, v.sum(axis=0)) for v in values])

    def fit(self, model: Dimensions, coefficients: Floats) -> ProjectionFit:
        coefficients = coefficients.reshape(model[0], -1)
        return ProjectionFit(self.origin, self.span, self.scales, self.spaces(model), coefficients)


@dataclass(frozen=True)
class TensorSums:
    """The data as weights at the grid's nodes. Its matrices are totals, not yet divided by the subjects."""

    layout: TensorPlan
    exposure: Floats
    events: Floats

    @classmethod
    def of(cls, source: Source, layout: TensorPlan) -> "TensorSums":
        grid = layout.grid
        net, events = source.total(partial(_moments, grid, layout.scales, layout.origin, layout.span))
        return cls(layout, grid.exposure_weights(net), grid.event_weights(events))

    def __add__(self, other: "TensorSums") -> "TensorSums":
        return replace(self, exposure=self.exposure + other.exposure, events=self.events + other.events)

    def gram(self, model: Dimensions) -> Floats:
        """G: the integral of b b' over the time at risk."""
        return gram(self.exposure, [self.layout.pairs(*axis) for axis in enumerate(model)])

    def event_sums(self, model: Dimensions) -> Floats:
        """u: the sum of b over events."""
        return contract(self.events, [self.layout.values(*axis) for axis in enumerate(model)]).ravel()

    def event_products(self, left: Dimensions, right: Dimensions) -> Floats:
        """V: the sum over events of b for one model times b' for another."""
        values = self.layout.values
        pairs = [Pairs.of(values(k, left[k]), values(k, right[k])) for k in range(len(left))]
        return gram(self.events, pairs)

    def solve(self, model: Dimensions, event_sums: Floats) -> Floats:
        """Coefficients for one u, or for one in each row. Where nobody was at risk, the crude rate."""
        crude_rate = self.events.sum() / (self.exposure.sum() or 1.0)
        return minimiser(self.gram(model), event_sums, crude_rate * self.layout.constant(model))

    def fit(self, model: Dimensions) -> ProjectionFit:
        return self.layout.fit(model, self.solve(model, self.event_sums(model)))


def _moments(
    grid: MomentGrid, scales: tuple[Scale, ...], origin: float, span: float, block: Block
) -> tuple[Floats, Floats]:
    points = np.array([(block.stop - origin) / span, *(scale(block.x) for scale in scales)])
    return grid.moments((block.start - origin) / span, points, block.event, block.weight)
