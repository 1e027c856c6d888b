"""Times that bunch around scheduled visits: they say when an event was found, not when it happened."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..data.block import Block
from ..data.facts import Facts

_BINS, _PADDING = 1024, 8  # of the periodogram: up to 128 visits, with their period to an eighth of a cycle
_BUNCHED = 0.85  # the mean cosine of the phase: that of times within a sixth of a period of their visit
_FEWEST_EVENTS, _FEWEST_VISITS = 30, 3  # fewer could bunch by chance
_MOST_AT_ONE = 0.7  # a single peak is in phase with every long period
_MOST_AT_START = (
    0.25  # early failures are in phase with any renewals, but no visit finds so many at the outset
)
_LEAST_STEPS = 8  # in a period: otherwise the recording step itself is the period
_LEAST_TIMES = 3  # distinct ones at each visit, on average: one time alone is a spike, or a recording step


def find_visits(block: Block, facts: Facts, censoring_too: bool = True) -> tuple[float, Floats] | None:
    """The period of the schedule and the visits that took place, if events and censoring both keep to one.

    Events alone also bunch where they really happen then, as with renewals that have some days of grace.
    """
    if facts.recurrent or facts.intervals or block.event.sum() < _FEWEST_EVENTS:
        return None
    span, weight = facts.end - facts.origin, block.weight[block.event]
    times = block.stop[block.event] - facts.origin
    counts = np.bincount(np.minimum(times / span * _BINS, _BINS - 1).astype(np.int64), weight, _BINS)
    power = np.abs(np.fft.rfft(counts, _BINS * _PADDING)[: _BINS * _PADDING // _LEAST_STEPS]) / weight.sum()
    peaks = np.flatnonzero((power[1:-1] > _BUNCHED) & (power[1:-1] >= np.maximum(power[:-2], power[2:]))) + 1
    if not len(peaks) or (period := span * _PADDING / peaks[0]) < _LEAST_STEPS * facts.recording.step:
        return None
    first = np.angle(weight @ np.exp(2j * np.pi * times / period)) / (2 * np.pi) * period
    cycles = (block.stop - facts.origin - first) / period
    visit = np.rint(cycles).astype(np.int64).clip(0)
    found = np.bincount(visit[block.event], weight)
    visits = np.count_nonzero(found)
    censored = block.closes & ~block.leaves & (block.stop < facts.end)
    kept_to = block.weight[censored] @ (np.cos(2 * np.pi * cycles[censored]) - 0.5) >= 0
    tied = np.unique(times, return_inverse=True)[1]
    spread = 1 / np.sum((np.bincount(tied, weight) / weight.sum()) ** 2) * np.sum((found / weight.sum()) ** 2)
    if (
        (censoring_too and not kept_to)
        or visits < _FEWEST_VISITS
        or found.max() > _MOST_AT_ONE * weight.sum()
        or spread < _LEAST_TIMES
        or weight @ (times < period / 4) > _MOST_AT_START * weight.sum()
    ):
        return None
    held = np.unique(visit[block.closes & (np.abs(cycles - visit) < 0.25)])
    return float(period), facts.origin + first + period * held


def between_visits(period: float, visits: Floats, block: Block) -> Block:
    """The rows with each exit known only to have come after the visit before."""
    before = np.r_[0.0, visits][np.searchsorted(visits, block.stop - period / 4)]
    return replace(block, lower=np.maximum(before, block.start))
