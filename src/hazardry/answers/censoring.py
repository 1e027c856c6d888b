"""Spells of follow-up, and the weights by which those still followed stand in for those who were lost."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, Ints, sum_by
from ..data.block import Block
from ..model.process import Process
from ..numerics.searching import search_sorted
from ..numerics.spans import Spans
from ..numerics.ties import rounding
from .empirical import FLOAT_ERROR
from .risk_sets import open_weight, risk_sets

_LEAST_FOLLOWED = 1e-6  # the chance of being followed to a time, below which a subject says nothing of it


def spells_of(process: Process, block: Block) -> tuple[Bools, Block]:
    """Which rows open an unbroken stretch of a subject's follow-up, and one row for each such spell.

    A spell has the covariates of its first row. With states, its event is to reach a final one.
    """
    before = np.roll(block.stop, 1)
    opens = block.opens | (block.start > before + rounding(before, block.start.min()))
    closes, event = np.roll(opens, -1), block.event
    if block.to_state is not None:
        event = event & ~np.isin(block.to_state, [each.ends[0] for each in process.intensities if each.ends])
    return opens, replace(block.take(opens), stop=block.stop[closes], event=event[closes])


def ended_by(spells: Block, times: Floats) -> Bools:
    """Shape (spells, times): whether the event has happened."""
    return spells.event[:, None] & (spells.stop[:, None] <= times + rounding(times, spells.start.min()))


class Censoring:
    """Kaplan-Meier's estimate of the chance of being followed, from each spell's entry.

    In a tie, events come first. So a spell censored at the very time asked about is known to have outlasted
    it, and a study that closes on one day can be scored on that day.
    """

    def __init__(self, spells: Block) -> None:
        self.spells, self.sets = spells, risk_sets(replace(spells, event=~spells.event))
        sets = self.sets
        self.exit = np.where(spells.event, np.maximum(self._before(spells.stop), sets.entry), sets.exit)
        self.followed = open_weight(sets.entry, self.exit, spells.weight, len(sets.times))
        self.lost = sets.deaths / self.followed
        self.logs = np.r_[0.0, np.cumsum(np.log(np.maximum(1 - self.lost, FLOAT_ERROR)))]

    def informs(self, times: Floats) -> Bools:
        """Shape (spells, times): whether the spell had begun, and could have been followed that long."""
        return (self.spells.start[:, None] < times) & (self._chance(self._before(times)) > _LEAST_FOLLOWED)

    def inverse_chances(self, times: Floats) -> Floats:
        """Shape (spells, times): one over the chance that the outcome by then is known, or 0 if it is not."""
        outlasts = self.spells.stop[:, None] >= times - rounding(times, self.sets.origin)
        known = (outlasts | self.spells.event[:, None]) & self.informs(times)
        return np.asarray(known / np.maximum(self._chance(self._steps(times)), _LEAST_FOLLOWED))

    def influence(self, slopes: Floats, time: float) -> Floats:
        """How each spell moves a statistic through these estimates, as a derivative in its log weight.

        `slopes` are the statistic's derivatives in the logs of `inverse_chances`, for spells of one entry.
        """
        sets, count = self.sets, len(self.lost)
        at_step = sum_by(self._steps(np.array([time]))[:, 0], slopes, groups=count + 1)[0]
        later, left = np.cumsum(at_step[::-1])[::-1][1:], self.followed - sets.deaths
        gain = np.divide(later, left, out=np.zeros(count), where=left > FLOAT_ERROR * self.followed)
        expected = Spans(sets.entry, self.exit, count).along((gain * self.lost)[None])[0]
        return np.asarray(sets.observed * np.r_[0.0, gain][sets.exit] - sets.weight * expected)

    def _before(self, times: Floats) -> Ints:
        """How many censoring times come strictly before each time."""
        return search_sorted(self.sets.times, times - rounding(times, self.sets.origin))

    def _steps(self, times: Floats) -> Ints:
        """Shape (spells, times): the censoring times to get past, for the outcome by then to be known."""
        return np.minimum(self.exit[:, None], self._before(times))

    def _chance(self, steps: Ints) -> Floats:
        return np.asarray(np.exp(np.minimum(self.logs[steps] - self.logs[self.sets.entry, None], 0.0)))
