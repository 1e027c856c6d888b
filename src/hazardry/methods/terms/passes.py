"""Passes over the data that add up functions of a surface's residuals."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from ...arrays import Floats
from ...data.block import PIECE_ROWS, Block
from ...data.source import Source, add_totals
from ...fitting.units import Units
from ...fitting.workspace import Subsample
from ...numerics.cells import cell_of
from .kinds import Role
from .structure import FactorValues
from .sums import Point, Residuals

_Sums = TypeVar("_Sums", bound=tuple[Any, ...])


@dataclass(frozen=True)
class Passes:
    source: Source
    pieces: Sequence[tuple[Block, FactorValues]] = ()  # of a sample, whose factors are kept between passes

    def total(self, point: Point, function: Callable[[Residuals], _Sums]) -> _Sums:
        def over(pieces: Iterable[tuple[Block, FactorValues]]) -> _Sums:
            with np.errstate(over="ignore", invalid="ignore"):  # a step too far shows as a bad likelihood
                return reduce(add_totals, (function(Residuals(point, piece, rows)) for piece, rows in pieces))

        if self.pieces:
            return over(self.pieces)
        return self.source.total(lambda block: over((p, FactorValues(p.x)) for p in block.pieces(PIECE_ROWS)))

    def highest_event_rate(self, point: Point) -> float:
        """The largest fitted hazard at any event."""
        return max(self.source.map(partial(_highest_event_rate, point)))


def _highest_event_rate(point: Point, block: Block) -> float:
    highest, events = 0.0, np.flatnonzero(block.event)
    for first in range(0, len(events), PIECE_ROWS):
        rows = events[first : first + PIECE_ROWS]
        rates = point.link.rates(point.structure.predictor(point.coefficients, FactorValues(block.x[rows])))
        highest = max(highest, rates[np.arange(len(rows)), cell_of(point.link.edges, block.stop[rows])].max())
    return float(highest)


def residuals_of(point: Point, block: Block) -> Residuals:
    return Residuals(point, block, FactorValues(block.x))


def design_effects(point: Point, sample: Subsample) -> Floats | float:
    """By what factor the likelihood overstates the information in each coefficient, as rows are dependent."""
    if not sample.facts.dependent:
        return 1.0
    residuals, factors = residuals_of(point, sample.block), np.ones(len(point.coefficients))
    variance = (Units.of(sample.block).roots(residuals.row_scores()) ** 2).sum(axis=1)
    information = np.diagonal(residuals.sums().dense)
    for term, span in point.structure.parts():
        if term.traits.role is not Role.LEVELS:
            factors[span] = max((variance[span].sum() + 1) / (abs(information[span].sum()) + 1), 1.0)
    return factors
