"""The least-squares contrast of alpha_0(t) + x'b, as sums over blocks.

With the baseline free in each time cell, and m the mean of x over those at risk there, the contrast is
b'Ab - 2u'b, where A is the integral of (x - m)(x - m)' over the time at risk and u the sum of x - m over the
events. Cells cut at every distinct time give Lin and Ying's estimator exactly.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...arrays import Floats, Ints, sum_by
from ...data.block import Block
from ...data.source import Source
from ...fitting.units import RowScores, score_variance, squares
from ...numerics.cells import CellSpans
from .regressors import Regressors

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

    def residuals(self, columns: Ints, means: Floats, baseline: Floats, coef: Floats) -> Floats:
        """Each row's share of u - A coef for these columns, which have these `means`: (columns, rows)."""
        block, spans, effect = self.block, self.spans, self.x.times(coef)
        expected = spans.along(baseline[None])[0] + effect * (block.stop - block.start)
        result = np.empty((len(columns), len(block)))
        for batch in self.x.batches(np.arange(len(columns))):
            z, m = self.x.columns(columns[batch]), means[batch]
            drift = z * expected - spans.along(m * baseline) - effect * spans.along(m)
            result[batch] = self.observed * (z - m[:, spans.cell]) - block.weight * drift
        return result


class Contrast:
    """The sums that take one pass, by column and by cell, and methods for those that take another."""

    def __init__(self, source: Source, terms: Regressors, edges: Floats, whole: bool = False) -> None:
        self.source, self.terms, self.edges = source, terms, edges
        whole = whole or (source.in_memory and source.facts.rows * len(terms) <= _HELD_VALUES)
        self.held = DesignBlock(source.rows(), terms, edges) if whole else None
        totals, cells, event_squares, self.squares = self._total(_first_sums)
        self.events, self.exposure = totals
        self._at_events, self.at_risk = cells[:, 0], cells[:, 1]
        self._followed = self.exposure > 1e-15 * self.exposure.max()
        self.means = self._per_time(self.at_risk)
        self.score = self._at_events.sum(axis=1) - self.means @ self.events
        diagonal = self.squares - (self.means * self.at_risk).sum(axis=1)
        self.diagonal = np.where(diagonal > 1e-10 * self.squares, diagonal, 0.0)
        centring = (self.means * self.events - 2 * self._at_events) * self.means
        self.variation = event_squares + centring.sum(axis=1)  # the sum of (x - m)^2 over the events

    def lines(self, columns: Ints) -> Floats:
        """These lines of A, with shape (len(columns), all columns)."""
        (crossed,) = self._total(partial(_crossed, columns=columns))
        return np.asarray(crossed - self.means[columns] @ self.at_risk.T)

    def score_covariance(self, columns: Ints, coef: Floats) -> Floats:
        """The covariance of u for these columns: over events, or over subjects or clusters if in doubt."""
        if self.source.facts.dependent:
            return score_variance(self.source, self.row_scores(columns, coef))[0]
        return self.event_covariance(columns)

    def event_covariance(self, columns: Ints) -> Floats:
        """The sum of (x - m)(x - m)' over the events, for these columns."""
        (crossed,) = self._total(partial(_crossed_at_events, columns=columns))
        means = self.means[columns]
        mixed = (self._at_events[columns] - means * self.events / 2) @ means.T
        return np.asarray(crossed - mixed - mixed.T)

    def unit_variation(self) -> Floats:
        """Each column's variance of u over subjects or clusters, if no covariate had an effect."""
        scores = self.row_scores(np.arange(len(self.terms)), np.zeros(len(self.terms)))
        return score_variance(self.source, scores, squares)[0]

    def row_scores(self, columns: Ints, coef: Floats) -> RowScores:
        terms, edges, model = (
            self.terms,
            self.edges,
            (columns, self.means[columns], self.baseline(coef), coef),
        )
        return lambda block: DesignBlock(block, terms, edges).residuals(*model)

    def baseline(self, coef: Floats) -> Floats:
        """The rate in each cell that minimises the contrast, given `coef`."""
        return self._per_time(self.events) - coef @ self.means

    def _per_time(self, sums: Floats) -> Floats:
        return sums / np.where(self._followed, self.exposure, np.inf)

    def _total(self, function: Callable[[DesignBlock], tuple[Floats, ...]]) -> tuple[Floats, ...]:
        if self.held:
            return function(self.held)
        terms, edges = self.terms, self.edges
        return self.source.total(lambda block: function(DesignBlock(block, terms, edges)))


def _first_sums(piece: DesignBlock) -> tuple[Floats, ...]:
    x, totals = piece.x, piece.by_cell(np.ones((1, len(piece.block))))[0]
    return totals, x.in_batches(piece.by_cell), x.squares(piece.observed), x.squares(piece.exposure)


def _crossed(piece: DesignBlock, columns: Ints) -> tuple[Floats]:
    return (piece.x.in_batches(lambda z: piece.x.products(z * piece.exposure), columns),)


def _crossed_at_events(piece: DesignBlock, columns: Ints) -> tuple[Floats]:
    x = piece.x.select(columns)
    return (x.in_batches(lambda z: x.products(z * piece.observed)),)
