"""The time cells on which smooth and boosted hazards are fitted."""

import numpy as np

from ..arrays import Floats, sum_by
from ..data.block import Block
from ..data.facts import Facts
from ..data.source import Source
from ..numerics.shapes import quantiles

_MOST_STEPS = 130
SAMPLE_ROWS = 20_000  # structure and knots are found on this many rows; coefficients then use all of them


def time_edges(source: Source, fineness: float = 1.0) -> Floats:
    """Cell edges halfway between even spacing and the events' quantiles, more of them with more events."""
    sample = source.sampled(SAMPLE_ROWS)
    return sample.remember(("edges", fineness), lambda: _edges(sample.facts, sample.sample().block, fineness))


def _edges(facts: Facts, block: Block, fineness: float) -> Floats:
    cells = int(fineness * np.clip(6.1 * facts.events**0.23, 8, 72))
    recorded = facts.recording.edges(np.linspace(facts.origin, facts.end, 1025))
    if len(recorded) <= max(1.5 * cells, min(facts.events / 15, _MOST_STEPS)):
        return recorded  # few enough recording steps for each to be a cell
    times, position = np.unique(block.stop[block.event], return_inverse=True)
    # The events' distribution, mixed with a uniform one so that long quiet stretches get cells too.
    knots = np.r_[facts.origin, times, facts.end]
    mass = np.r_[1e-9, sum_by(position, block.weight[block.event])[0], 1e-9]
    shares = np.linspace(0, 1, 4 * cells + 1)
    probes = np.unique(np.r_[facts.origin, quantiles(knots, mass, shares), facts.end])
    ranks = np.interp(probes, knots, np.cumsum(mass) - mass / 2) / mass.sum()
    blend = (ranks + (probes - facts.origin) / (facts.end - facts.origin)) / 2
    inner = np.interp(np.arange(1, cells) / cells, blend, probes)
    # Hazards often change fastest at the very start, so the first cell is halved, and halved again.
    early = facts.origin + (inner[0] - facts.origin) * np.array([0.125, 0.25, 0.5])
    return facts.recording.edges(np.r_[facts.origin, early, inner, facts.end])
