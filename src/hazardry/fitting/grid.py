"""The time cells on which smooth and boosted hazards are fitted."""

import numpy as np

from ..arrays import Floats, sum_by
from ..data.block import Block
from ..data.facts import Facts
from ..numerics.shapes import quantiles
from .atoms import with_atom_edges

# Cells grow a little faster than events^(1/5), the rate for a twice differentiable curve: 30 at 1,000 events.
_CELLS, _GROWTH, _FEWEST, _MOST = 6.1, 0.23, 8, 72
# Each recording step is a cell if that takes at most half as many again, or leaves 15 events in each of up
# to 130: ten years of months.
_STEP_SLACK, _STEP_EVENTS, _MOST_STEPS = 1.5, 15, 130
_EARLY = np.array([0.125, 0.25, 0.5])  # hazards often change fastest at first, so the first cell is halved
# And again by its events, while they crowd its start as early failures do, down to a cell with this many.
_EARLIEST_EVENTS, _MOST_HALVINGS = 6, 8
_WITHIN = np.array([0.125, 0.375, 0.625, 0.875])  # where in its interval an event is counted


def time_edges(facts: Facts, block: Block, fineness: float = 1.0) -> Floats:
    """Cell edges halfway between even spacing and the events' quantiles, and around each atom."""
    return with_atom_edges(_ordinary_edges(facts, block, fineness), facts.atoms)


def _ordinary_edges(facts: Facts, block: Block, fineness: float) -> Floats:
    recording, origin = facts.recording, facts.origin
    times, weight = _event_times(facts, block)
    cells = int(fineness * np.clip(_CELLS * weight.sum() ** _GROWTH, _FEWEST, _MOST))
    steps = (
        np.linspace(origin, facts.end, 1025)
        if recording.visits is None
        else np.r_[origin, recording.visits, facts.end]
    )
    recorded = recording.edges(steps)
    if len(recorded) <= max(_STEP_SLACK * cells, min(facts.events / _STEP_EVENTS, _MOST_STEPS)):
        return recorded
    times, position = np.unique(times, return_inverse=True)
    # The events' distribution, mixed with a uniform one so that long quiet stretches get cells too.
    knots, mass = np.r_[origin, times, facts.end], np.r_[1e-9, sum_by(position, weight)[0], 1e-9]
    probes = np.unique(np.r_[origin, quantiles(knots, mass, np.linspace(0, 1, 4 * cells + 1)), facts.end])
    ranks = np.interp(probes, knots, np.cumsum(mass) - mass / 2) / mass.sum()
    inner = np.interp(
        np.arange(1, cells) / cells, (ranks + (probes - origin) / (facts.end - origin)) / 2, probes
    )
    early = origin + (inner[0] - origin) * _EARLY
    halves = mass[knots <= early[0]].sum() / 2.0 ** np.arange(_MOST_HALVINGS, 0, -1)
    earliest = quantiles(knots, mass, halves[halves >= _EARLIEST_EVENTS] / mass.sum())
    return recording.edges(np.r_[origin, earliest, early, inner, facts.end])


def _event_times(facts: Facts, block: Block) -> tuple[Floats, Floats]:
    """The times and weights of the events outside the atoms."""
    rows = block.event & (np.searchsorted(facts.atoms.ravel(), block.stop) % 2 == 0)
    stop, weight = block.stop[rows], block.weight[rows]
    if not facts.intervals:
        return stop, weight
    spread = stop[:, None] - np.outer(stop - block.survived_to[rows], _WITHIN)
    return spread.ravel(), np.repeat(weight / len(_WITHIN), len(_WITHIN))
