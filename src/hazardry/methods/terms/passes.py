"""Passes over the data that add up functions of a surface's residuals."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...data.sample import Sample
from ...data.source import Source, add_totals
from ...numerics.cells import cell_of
from .sums import Point, Residuals
from .terms import FactorValues, Structure

_PIECE_ROWS = 4096  # a piece's rows by cells stay in the processor's cache


class Passes:
    """With `keep`, the source is a sample in memory, and its evaluated factors are kept between passes."""

    def __init__(self, source: Source, keep: bool) -> None:
        self.source, self._pieces = source, None
        if keep:
            pieces = source.sample().block.pieces
            self._pieces = source.remember(
                "pieces", lambda: [(p, FactorValues(p.x)) for p in pieces(_PIECE_ROWS)]
            )

    @property
    def keeps(self) -> bool:
        return self._pieces is not None

    def total(self, point: Point, function: Callable[[Residuals], tuple[Any, ...]]) -> tuple[Any, ...]:
        def over(pieces: Iterable[tuple[Block, FactorValues]]) -> tuple[Any, ...]:
            with np.errstate(over="ignore", invalid="ignore"):  # a step too far shows as a bad likelihood
                return reduce(add_totals, (function(Residuals(point, piece, rows)) for piece, rows in pieces))

        if self._pieces is not None:
            return over(self._pieces)
        return self.source.total(
            lambda block: over((p, FactorValues(p.x)) for p in block.pieces(_PIECE_ROWS))
        )

    def highest_event_rate(self, point: Point) -> float:
        """The largest fitted hazard at any event."""
        return max(self.source.map(partial(_highest_event_rate, point)))


def _highest_event_rate(point: Point, block: Block) -> float:
    highest, events = 0.0, np.flatnonzero(block.event)
    for first in range(0, len(events), _PIECE_ROWS):
        rows = events[first : first + _PIECE_ROWS]
        rates = point.family.rates(point.structure.predictor(point.coefficients, FactorValues(block.x[rows])))
        highest = max(
            highest, rates[np.arange(len(rows)), cell_of(point.family.edges, block.stop[rows])].max()
        )
    return float(highest)


def unit_scores(point: Point, sample: Sample) -> Floats:
    """One row for each subject or cluster, whose outer products add up to the gradient's covariance."""
    block = sample.block
    scores = block.by_subject(Residuals(point, block, FactorValues(block.x)).row_scores().T)
    if block.cluster is None:
        return np.asarray(scores / np.sqrt(sample.copies[block.first])[:, None])
    units = block.units[block.first]
    totals = np.zeros((units.max() + 1, scores.shape[1]))
    np.add.at(totals, units, scores)
    return totals


def overstatement(point: Point, source: Source) -> Floats | float:
    """By what factor the likelihood overstates the information in each coefficient, as rows are dependent."""
    if not source.facts.dependent:
        return 1.0
    sample, structure = source.sample(), point.structure
    block = sample.block
    scores, rows = unit_scores(point, sample), Residuals(point, block, FactorValues(block.x))
    variance, information = (scores**2).sum(axis=0), np.diagonal(rows.sums().dense)
    return _by_term(structure, variance, information)


def _by_term(structure: Structure, variance: Floats, information: Floats) -> Floats:
    factors = np.ones(structure.ends[3])
    for span in structure.spans:
        if span.stop <= len(variance):
            factors[span] = max((variance[span].sum() + 1) / (abs(information[span].sum()) + 1), 1.0)
    return factors
