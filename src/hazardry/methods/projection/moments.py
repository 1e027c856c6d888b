"""Exposure and events, condensed to weights on a grid that integrate piecewise polynomials exactly.

Products of basis functions are polynomials in each cell of the grid, so their sums over the data follow from
the data's polynomial moments in each cell. One set of moments serves every model that the grid refines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from ...arrays import Bools, Floats, Ints, vector_kernel
from ...numerics.products import SIDE, add_products
from .piecewise import (
    EDGE_SLACK,
    Piecewise,
    antiderivative,
    cell_integrals,
    common_edges,
    nodes,
    values_to_coefficients,
)

_BATCH = 152  # rows whose polynomial values stay in the cache together


@dataclass(frozen=True)
class MomentGrid:
    """Cells on each axis, time first, and how many moments are kept in each."""

    edges: tuple[Floats, ...]
    terms: tuple[int, ...]

    @classmethod
    def refining(cls, spaces: Sequence[Sequence[Piecewise]]) -> "MomentGrid":
        """The grid for products of any two functions from the spaces listed for each axis."""
        terms = [2 * max(space.terms for space in axis) - 1 for axis in spaces]
        terms[0] += 1  # integrating over time raises the degree
        return cls(tuple(common_edges([space.edges for space in axis]) for axis in spaces), tuple(terms))

    @cached_property
    def cells(self) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.edges)

    @cached_property
    def nodes(self) -> tuple[Floats, ...]:
        return tuple(map(nodes, self.edges, self.terms))

    @property
    def size(self) -> int:
        return prod(self.cells) * prod(self.terms)

    def moments(self, start: Floats, points: Floats, event: Bools, weight: Floats) -> tuple[Floats, Floats]:
        """The moments of stops less those of starts, and the moments of events. Both add up over rows.

        `points` has shape (axes, rows): the stop, then the covariates.
        """
        censored, events = self._point_moments(points, event, weight)
        net = censored + events
        if len(late := np.flatnonzero(start > 0)):
            entries = np.take(points, late, axis=1)
            entries[0] = start[late]
            net -= self._point_moments(entries, np.zeros(len(late), dtype=bool), weight[late])[0]
        return net, events

    def exposure_weights(self, net: Floats) -> Floats:
        """Node weights for integrals over time at risk, from the first result of `moments`."""
        terms, by_cell = self.terms[0], self._by_axis(net).reshape(self.cells[0], self.terms[0], -1)
        exposure = np.zeros_like(by_cell)
        exposure[:, :-1] = antiderivative(terms - 1).T @ by_cell
        passing = np.cumsum(by_cell[:0:-1, 0], axis=0)[::-1]  # rows that go on to a later cell
        exposure[:-1, :-1] += cell_integrals(terms - 1)[:, None] * passing[:, None, :]
        return self._at_nodes(exposure * np.diff(self.edges[0])[:, None, None])

    def event_weights(self, events: Floats) -> Floats:
        """Node weights for sums over events, from the second result of `moments`."""
        return self._at_nodes(self._by_axis(events))

    def _point_moments(self, points: Floats, event: Bools, weight: Floats) -> Floats:
        edges = np.zeros((len(self.edges), max(self.cells) + 1))
        for row, axis in zip(edges, self.edges, strict=True):
            row[: len(axis)] = axis
        cells, terms = np.array(self.cells), np.array(self.terms)
        moments = np.zeros((2 * prod(self.cells), self.terms[0], prod(self.terms[1:])))
        # One kind of array, whatever the caller holds, so that the kernel is compiled once.
        event, weight = np.require(event, bool, ["C", "W"]), np.require(weight, float, ["C", "W"])
        _add_moments(points, event, weight, edges, cells, terms, moments)
        return moments.reshape(2, *self.cells, *self.terms)

    def _by_axis(self, moments: Floats) -> Floats:
        axes = len(self.cells)
        return moments.transpose([k + shift for k in range(axes) for shift in (0, axes)])

    def _at_nodes(self, moments: Floats) -> Floats:
        before = 1
        for cells, terms in zip(self.cells, self.terms, strict=True):
            moments = values_to_coefficients(terms).T @ moments.reshape(before * cells, terms, -1)
            before *= cells * terms
        return moments.reshape([len(axis) for axis in self.nodes])


@dataclass(frozen=True)
class Pairs:
    """Products of two sets of functions at one axis's nodes, leaving out pairs that never overlap."""

    values: Floats  # (nodes, pairs); the last pair is zero
    position: Ints  # (left functions, right functions): the column of `values`

    @classmethod
    def of(cls, left: Floats, right: Floats) -> "Pairs":
        """From values of shape (nodes, functions)."""
        overlap = np.abs(left).T @ np.abs(right) > 0
        first, second = np.nonzero(np.triu(overlap) if left is right else overlap)
        position = np.full(overlap.shape, len(first))
        position[first, second] = np.arange(len(first))
        if left is right:
            position[second, first] = np.arange(len(first))
        values = np.zeros((len(left), len(first) + 1))
        values[:, :-1] = left[:, first] * right[:, second]
        return cls(values, position)


def contract(weights: Floats, factors: Sequence[Floats]) -> Floats:
    """Sum the last axes of `weights` against one matrix each. The new axes come first, in the same order."""
    for factor in reversed(factors):
        summed = factor.T @ weights.reshape(-1, len(factor)).T
        weights = summed.reshape(factor.shape[1], *weights.shape[:-1])
    return weights


def unpack(packed: Floats, pairs: Sequence[Pairs]) -> Floats:
    """The matrix of a tensor basis, from sums with one axis for each set of pairs."""
    position = np.zeros((1, 1), dtype=np.int64)
    for axis, size in zip(pairs[:0:-1], np.cumprod((1, *packed.shape[:1:-1])), strict=False):
        position = _kronecker_sum(axis.position * size, position)
    return np.take(packed, _kronecker_sum(pairs[0].position * packed[0].size, position))


def gram(weights: Floats, pairs: Sequence[Pairs]) -> Floats:
    """The weighted sum of b b' over the nodes, for b the tensor basis with time varying slowest."""
    return unpack(contract(weights, [axis.values for axis in pairs]), pairs)


def _kronecker_sum(outer: Ints, inner: Ints) -> Ints:
    return (outer[:, None, :, None] + inner[None, :, None, :]).reshape(len(outer) * len(inner), -1)


@vector_kernel
def _add_moments(
    points: Floats, event: Bools, weight: Floats, edges: Floats, cells: Ints, terms: Ints, moments: Floats
) -> None:
    """Add to moments[event and cells, time term, covariate terms] the weighted Chebyshev products.

    Rows are sorted into their cells first, so that each cell's sum is a matrix product.
    """
    axes, rows = points.shape
    bucket = np.zeros(rows, dtype=np.int32)
    for i in range(rows):
        bucket[i] = event[i]
    for axis in range(axes):
        for i in range(rows):
            bucket[i] *= cells[axis]
        for c in range(1, cells[axis]):
            edge = edges[axis, c] + EDGE_SLACK
            for i in range(rows):
                bucket[i] += points[axis, i] > edge
    ends = np.zeros(len(moments) + 1, dtype=np.int64)
    for i in range(rows):
        ends[bucket[i] + 1] += 1
    for b in range(len(moments)):
        ends[b + 1] += ends[b]
    order = np.empty(rows, dtype=np.uint32)
    for i in range(rows):
        order[ends[bucket[i]]] = i
        ends[bucket[i]] += 1

    width = moments.shape[2]
    twice = np.empty(_BATCH)
    in_time, in_x = np.zeros((terms[0] + SIDE, _BATCH)), np.zeros((width + SIDE, _BATCH))
    first = 0
    for b in range(len(moments)):
        while first < ends[b]:
            size = min(_BATCH, ends[b] - first)
            chosen = order[first : first + size]
            for i in range(size):
                in_time[0, i], in_x[0, i] = weight[chosen[i]], 1.0
            rest, filled = b, 1
            for axis in range(axes - 1, -1, -1):
                rest, c = rest // cells[axis], rest % cells[axis]
                low, scale = edges[axis, c], 4 / (edges[axis, c + 1] - edges[axis, c])
                for i in range(size):
                    twice[i] = (points[axis, chosen[i]] - low) * scale - 2
                # The recurrence is linear, so it carries along the products with the axes already done.
                table, step = (in_x, filled) if axis else (in_time, 1)
                for k in range(step, step * terms[axis]):
                    new, last = table[k], table[k - step]
                    if k < 2 * step:
                        for i in range(size):
                            new[i] = 0.5 * twice[i] * last[i]
                    else:
                        older = table[k - 2 * step]
                        for i in range(size):
                            new[i] = twice[i] * last[i] - older[i]
                filled *= terms[axis]
            add_products(in_time, in_x, size, 0, terms[0], False, moments[b])
            first += size
