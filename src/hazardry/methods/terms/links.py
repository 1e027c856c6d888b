"""How a linear predictor, with one value for each row and channel, makes a hazard."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, vector_kernel
from ...data.block import Block
from ...fitting.likelihood import Derivatives, cell_derivatives
from .lifetimes import LifetimeLink

# How far above zero the additive link passes the origin, in crude rates: low enough to be additive wherever
# there are events, and high enough that Newton's steps do not stall in the bend.
_SOFTNESS = 0.08


@dataclass(frozen=True)
class CellLink:
    """The channels are the time cells. Terms multiply the hazard, or with `additive`, add to it.

    As for every link, both methods may write over the predictor.
    """

    edges: Floats
    crude_rate: float
    additive: bool
    scales: Floats | None = None  # by cell: an atom's hazard is a multiple of the crude rate to begin with
    spanning: bool = False  # whether an event's interval can span several cells

    @property
    def channels(self) -> int:
        return len(self.edges) - 1

    def rates(self, predictor: Floats) -> Floats:
        """The mean hazard in each cell, with shape (rows, cells)."""
        rates = relative_rates(predictor, self.additive)
        rates *= self.crude_rate if self.scales is None else self.crude_rate * self.scales
        return rates

    def derivatives(self, predictor: Floats, block: Block) -> Derivatives:
        rates = relative_rates(predictor, self.additive)
        scaled = rates * self.scales if self.scales is not None else rates.copy() if self.additive else rates
        found = cell_derivatives(scaled, self.edges, block, self.crude_rate, self.spanning)
        if self.additive:
            _through_additive_link(rates, found.score, found.information)
            return found._replace(slopes=rates)
        return found


Link = CellLink | LifetimeLink


@vector_kernel
def relative_rates(predictor: Floats, additive: bool) -> Floats:
    """The hazard over the crude rate, in place: exp(predictor), or 1 + predictor kept positive."""
    flat = predictor.reshape(-1)
    if additive:
        for i in range(len(flat)):
            flat[i] = 0.5 * (flat[i] + 1 + np.sqrt((flat[i] + 1) ** 2 + 4 * _SOFTNESS**2))
        return predictor
    for i in range(len(flat)):
        # exp(x) as exp(x / 512) ** 512, to 1e-11. Unlike the library's exp, this compiles to vector code.
        y = min(max(flat[i], -30.0), 20.0) / 512
        e = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y / 5040))))))
        for _ in range(9):
            e *= e
        flat[i] = e
    return predictor


@vector_kernel
def _through_additive_link(rates: Floats, score: Floats, information: Floats) -> None:
    """From the log rates to the predictor, in place. The rates become the slopes of their logs."""
    for i in range(rates.shape[0]):
        for c in range(rates.shape[1]):
            slope = rates[i, c] / (rates[i, c] ** 2 + _SOFTNESS**2)
            score[i, c], rates[i, c] = score[i, c] * slope, slope
            information[i, c] *= slope * slope
