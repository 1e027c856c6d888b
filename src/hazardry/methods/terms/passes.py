"""Passes over the data that add up functions of a surface's residuals."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from ...arrays import Floats
from ...data.block import PIECE_ROWS, Block
from ...data.source import Source, add_totals
from ...fitting.units import score_variance, squares
from ...parallel import thread_map
from .kinds import Role
from .structure import FactorValues
from .sums import NewtonSums, Point, Residuals

_Sums = TypeVar("_Sums", bound=tuple[Any, ...])


@dataclass(frozen=True)
class Passes:
    source: Source
    pieces: Sequence[tuple[Block, FactorValues]] = ()  # of a sample, whose factors are kept between passes
    thinning: float = 1.0  # the design effect of a sample

    def total(self, point: Point, function: Callable[[Residuals], _Sums]) -> _Sums:
        def of_piece(piece: tuple[Block, FactorValues]) -> _Sums:
            return function(Residuals(point, *piece))

        def over(pieces: Iterable[tuple[Block, FactorValues]]) -> _Sums:
            with np.errstate(over="ignore", invalid="ignore"):  # a step too far shows as a bad likelihood
                return reduce(add_totals, thread_map(of_piece, pieces))

        if self.pieces:
            return over(self.pieces)
        return self.source.total(lambda block: over((p, FactorValues(p.x)) for p in block.pieces(PIECE_ROWS)))


def residuals_of(point: Point, block: Block) -> Residuals:
    return Residuals(point, block, FactorValues(block.x))


def design_effects(point: Point, source: Source, sums: NewtonSums | None = None) -> Floats:
    """By what factor the likelihood overstates the information in each coefficient, as rows are dependent.

    `sums` are the source's at this point, if they are known.
    """
    factors = np.ones(len(point.coefficients))
    if not source.facts.dependent:
        return factors
    (variance,) = score_variance(source, lambda block: residuals_of(point, block).row_scores(), squares)
    information = np.diagonal((sums or Passes(source).total(point, Residuals.sums))[2])
    for term, span in point.structure.parts():
        if term.traits.role is not Role.LEVELS:
            factors[span] = max((variance[span].sum() + 1) / (abs(information[span].sum()) + 1), 1.0)
    return factors
