"""The time cells on which smooth and boosted hazards are fitted."""

import numpy as np

from ..arrays import Floats, sum_by
from ..data.block import Block
from ..data.facts import Facts
from ..numerics.shapes import quantiles

# Cells grow a little faster than events^(1/5), the rate for a twice differentiable curve: 30 at 1,000 events.
_CELLS, _GROWTH, _FEWEST, _MOST = 6.1, 0.23, 8, 72
# Each recording step is a cell if that takes at most half as many again, or leaves 15 events in each of up
# to 130: ten years of months.
_STEP_SLACK, _STEP_EVENTS, _MOST_STEPS = 1.5, 15, 130
_EARLY = np.array([0.125, 0.25, 0.5])  # hazards often change fastest at first, so the first cell is halved


def time_edges(facts: Facts, block: Block, fineness: float = 1.0) -> Floats:
    """Cell edges halfway between even spacing and the events' quantiles, more of them with more events."""
    cells = int(fineness * np.clip(_CELLS * facts.events**_GROWTH, _FEWEST, _MOST))
    recorded = facts.recording.edges(np.linspace(facts.origin, facts.end, 1025))
    if len(recorded) <= max(_STEP_SLACK * cells, min(facts.events / _STEP_EVENTS, _MOST_STEPS)):
        return recorded
    times, position = np.unique(block.stop[block.event], return_inverse=True)
    # The events' distribution, mixed with a uniform one so that long quiet stretches get cells too.
    knots = np.r_[facts.origin, times, facts.end]
    mass = np.r_[1e-9, sum_by(position, block.weight[block.event])[0], 1e-9]
    shares = np.linspace(0, 1, 4 * cells + 1)
    probes = np.unique(np.r_[facts.origin, quantiles(knots, mass, shares), facts.end])
    ranks = np.interp(probes, knots, np.cumsum(mass) - mass / 2) / mass.sum()
    blend = (ranks + (probes - facts.origin) / (facts.end - facts.origin)) / 2
    inner = np.interp(np.arange(1, cells) / cells, blend, probes)
    early = facts.origin + (inner[0] - facts.origin) * _EARLY
    return facts.recording.edges(np.r_[facts.origin, early, inner, facts.end])
