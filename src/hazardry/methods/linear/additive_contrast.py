"""The least-squares contrast of alpha_0(t) + x'b, as sums over blocks.

With the baseline free in each time cell, and m the mean of x over those at risk there, the contrast is
b'Ab - 2u'b, where A is the integral of (x - m)(x - m)' over the time at risk and u the sum of x - m over the
events. Cells cut at every distinct time give Lin and Ying's estimator exactly.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from ...arrays import Floats, Ints, sum_by
from ...data.block import Block
from ...data.facts import Facts
from ...data.source import Source
from ...numerics.cells import CellSpans
from .estimator import independent_units
from .regressors import Regressors

_Result = TypeVar("_Result")
_HELD_VALUES = 30_000_000  # a design up to this size is built once, not on every pass


class DesignBlock:
    """One block, ready to be summed."""

    def __init__(self, block: Block, terms: Regressors, edges: Floats) -> None:
        self.block, self.x = block, terms.matrix(block.x)
        self.spans, self.cells = CellSpans(edges, block.start, block.stop), len(edges) - 1
        self.observed, self.exposure = block.weight * block.event, block.weight * (block.stop - block.start)

    def by_cell(self, z: Floats) -> Floats:
        """From shape (lines, rows) to (lines, 2, cells): sums over the events, and over the time at risk."""
        events = np.flatnonzero(self.block.event)
        at_events = sum_by(self.spans.cell[events], *z[:, events] * self.observed[events], groups=self.cells)
        at_risk = self.spans.at_risk(z * self.block.weight)
        return np.stack([at_events.reshape(at_risk.shape), at_risk], axis=1)

    def residuals(self, units: Ints, columns: Ints, means: Floats, baseline: Floats, coef: Floats) -> Floats:
        """Each unit's share of u - A coef for these columns, which have these `means`: (columns, units)."""
        block, spans, effect = self.block, self.spans, self.x.times(coef)
        expected = spans.along(baseline[None])[0] + effect * (block.stop - block.start)
        result = np.empty((len(columns), units.max() + 1))
        for batch in self.x.batches(np.arange(len(columns))):
            z, m = self.x.columns(columns[batch]), means[batch]
            drift = z * expected - spans.along(m * baseline) - effect * spans.along(m)
            result[batch] = _summed(units, self.observed * (z - m[:, spans.cell]) - block.weight * drift)
        return result


class Contrast:
    """The sums that take one pass, by column and by cell, and methods for those that take another."""

    def __init__(self, data: Source | Block, terms: Regressors, edges: Floats) -> None:
        if isinstance(data, Source) and data.in_memory and data.facts.rows * len(terms) <= _HELD_VALUES:
            data = data.rows()
        self.terms, self.edges = terms, edges
        self.data = DesignBlock(data, terms, edges) if isinstance(data, Block) else data
        totals, cells, event_squares, self.squares = self._total(_first_sums)
        self.events, self.exposure = totals
        self._at_events, self.at_risk = cells[:, 0], cells[:, 1]
        self._followed = self.exposure > 1e-15 * self.exposure.max()
        self.means = self._per_time(self.at_risk)
        self.score = self._at_events.sum(axis=1) - self.means @ self.events
        diagonal = self.squares - (self.means * self.at_risk).sum(axis=1)
        self.diagonal = np.where(diagonal > 1e-10 * self.squares, diagonal, 0.0)
        #: The sum of (x - m)^2 over the events.
        self.variation = event_squares + ((self.means * self.events - 2 * self._at_events) * self.means).sum(
            1
        )

    def lines(self, columns: Ints) -> Floats:
        """These lines of A, with shape (len(columns), all columns)."""
        (crossed,) = self._total(partial(_crossed, columns=columns))
        return np.asarray(crossed - self.means[columns] @ self.at_risk.T)

    def score_covariance(self, columns: Ints, coef: Floats, facts: Facts) -> Floats:
        """The covariance of u for these columns: over events, or over subjects or clusters if in doubt."""
        if facts.dependent:
            return self._over_units(columns, coef, facts, _outer_products)
        return self.event_covariance(columns)

    def event_covariance(self, columns: Ints) -> Floats:
        """The sum of (x - m)(x - m)' over the events, for these columns."""
        (crossed,) = self._total(partial(_crossed_at_events, columns=columns))
        means = self.means[columns]
        mixed = (self._at_events[columns] - means * self.events / 2) @ means.T
        return np.asarray(crossed - mixed - mixed.T)

    def unit_variation(self, facts: Facts) -> Floats:
        """Each column's variance of u over subjects or clusters, if no covariate had an effect."""
        return self._over_units(np.arange(len(self.terms)), np.zeros(len(self.terms)), facts, _squares)

    def baseline(self, coef: Floats) -> Floats:
        """The rate in each cell that minimises the contrast, given `coef`."""
        return self._per_time(self.events) - coef @ self.means

    def _per_time(self, sums: Floats) -> Floats:
        return sums / np.where(self._followed, self.exposure, np.inf)

    def _over_units(
        self, columns: Ints, coef: Floats, facts: Facts, product: Callable[[Floats], Floats]
    ) -> Floats:
        model = (columns, self.means[columns], self.baseline(coef), coef)
        if not facts.clustered:
            return np.asarray(self._total(partial(_by_subject, model=model, facts=facts, product=product))[0])
        # A cluster may lie in several blocks, so its sums are joined before they are squared.
        keys, sums = zip(*self._map(partial(_by_cluster, model=model)), strict=True)
        clusters, position = np.unique(np.concatenate(keys), return_inverse=True)
        if len(clusters) == 1:
            return self._over_units(columns, coef, replace(facts, clustered=False), product)
        return product(_summed(position, np.hstack(sums)))

    def _map(self, function: Callable[[DesignBlock], _Result]) -> Iterator[_Result]:
        if isinstance(self.data, DesignBlock):
            return iter([function(self.data)])
        terms, edges = self.terms, self.edges
        return self.data.map(lambda block: function(DesignBlock(block, terms, edges)))

    def _total(self, function: Callable[[DesignBlock], tuple[Any, ...]]) -> tuple[Any, ...]:
        return reduce(lambda a, b: tuple(map(np.add, a, b)), self._map(function))


def _first_sums(piece: DesignBlock) -> tuple[Floats, ...]:
    x, totals = piece.x, piece.by_cell(np.ones((1, len(piece.block))))[0]
    return totals, x.in_batches(piece.by_cell), x.squares(piece.observed), x.squares(piece.exposure)


def _crossed(piece: DesignBlock, columns: Ints) -> tuple[Floats]:
    return (piece.x.in_batches(lambda z: piece.x.products(z * piece.exposure), columns),)


def _crossed_at_events(piece: DesignBlock, columns: Ints) -> tuple[Floats]:
    x = piece.x.select(columns)
    return (x.in_batches(lambda z: x.products(z * piece.observed)),)


def _by_subject(
    piece: DesignBlock, model: Any, facts: Facts, product: Callable[[Floats], Floats]
) -> tuple[Floats]:
    units, copies = independent_units(replace(piece.block, cluster=None), facts)
    return (product(piece.residuals(units, *model) / np.sqrt(copies)),)


def _by_cluster(piece: DesignBlock, model: Any) -> tuple[Any, Floats]:
    keys, units = np.unique(np.asarray(piece.block.cluster), return_inverse=True)
    return keys, piece.residuals(units, *model)


def _summed(groups: Ints, values: Floats) -> Floats:
    return sum_by(groups, *values).reshape(len(values), groups.max() + 1)


def _outer_products(sums: Floats) -> Floats:
    return sums @ sums.T


def _squares(sums: Floats) -> Floats:
    return np.asarray((sums**2).sum(axis=1))
