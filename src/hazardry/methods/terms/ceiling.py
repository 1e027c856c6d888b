"""How high a fitted hazard may go. Products of effects can run away where next to no event was seen."""

from functools import partial, reduce

import numpy as np

from ...arrays import Bools, Floats, Ints, vector_kernel
from ...data.block import PIECE_ROWS, Block
from ...data.source import Source
from .structure import FactorValues
from .sums import Point

# The hazard may be this multiple of its value at the event of this rank. One or two early events in odd
# subjects can draw a fit far up, so they do not decide.
_HEADROOM, _RANK = 1.7, 3
_ATOM_HEADROOM = 2.0  # over the highest at any event there


def ceiling_of(point: Point, source: Source, atoms: Ints) -> Floats:
    """By cell. All have the same, but for the `atoms`."""
    is_atom = np.isin(np.arange(len(point.link.edges) - 1), atoms)
    by_cell, highest = reduce(_higher, source.map(partial(_event_rates, point, is_atom)))
    usual = _HEADROOM * max(highest[highest > 0].min(initial=highest[-1]), 1 / source.facts.exposure)
    return np.maximum(usual, _ATOM_HEADROOM * by_cell * is_atom)


def _higher(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return np.maximum(first[0], second[0]), np.sort(np.r_[first[1], second[1]])[-_RANK:]


def _event_rates(point: Point, is_atom: Bools, block: Block) -> tuple[Floats, Floats]:
    """Of the hazards at which events can have happened: each cell's highest, and the top few off atoms."""
    found, events, lower = (
        (np.zeros(len(is_atom)), np.zeros(_RANK)),
        np.flatnonzero(block.event),
        block.survived_to,
    )
    for first in range(0, len(events), PIECE_ROWS):
        rows = events[first : first + PIECE_ROWS]
        rates = point.link.rates(point.structure.predictor(point.coefficients, FactorValues(block.x[rows])))
        by_cell, by_row = _highest(rates, point.link.edges, is_atom, lower[rows], block.stop[rows])
        counts = np.clip(block.weight[rows] + 0.5, 1, _RANK).astype(np.int64)
        found = _higher(found, (by_cell, np.repeat(by_row, counts)))
    return found


@vector_kernel
def _highest(
    rates: Floats, edges: Floats, is_atom: Bools, lower: Floats, stop: Floats
) -> tuple[Floats, Floats]:
    left, right, by_cell, by_row = edges[:-1], edges[1:], np.zeros(len(is_atom)), np.zeros(len(stop))
    for i in range(len(stop)):
        for c in range(len(is_atom)):
            if (left[c] < stop[i]) & (right[c] >= lower[i]):
                by_cell[c] = max(by_cell[c], rates[i, c])
                by_row[i] = max(by_row[i], 0.0 if is_atom[c] else rates[i, c])
    return by_cell, by_row
