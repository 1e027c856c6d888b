"""Past the last follow-up: the held hazard, and in draws a trend that may go on."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Floats, Ints
from ..data.facts import Facts
from ..numerics.cells import cell_of
from ..numerics.ties import reached
from .fit import Fit
from .time_grid import in_atoms, outside_atoms

_HELD_EVENTS = 10  # the fewest behind the hazard that a step fit holds: its error is then about a third
_TREND_PERIODS = np.array([0.2, 0.6, 1.0])  # shares of the supported time: long enough to hold many events
# Draws keep from none of their trend to half as much again, since smoothing flattens the last of it. A fifth
# keep none, so that an interval always takes in the held hazard's own.
_TREND_KEPT = -0.375, 1.5
_GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples spread any number of draws evenly
_STEEPEST, _WIDEST_LOG_GROWTH = 15.0, 100.0  # the power of time, and a bound that keeps results finite


@dataclass(frozen=True)
class Tail:
    """For each row, the hazard `rate` * (time / supported end) ** `power`. Both have shape (rows, 1)."""

    facts: Facts
    rate: Floats
    power: Floats | None

    @classmethod
    def of(
        cls, fit: Fit, x: Floats, facts: Facts, atoms: Floats, first: float, draw: int | Ints | None
    ) -> "Tail":
        """`first` is when a fair number have entered. `draw` is the number of one that follows a trend."""
        held = _held(fit, x, facts, atoms)
        if draw is None:
            return cls(facts, held, None)
        edges = first + (facts.supported_end - first) * _TREND_PERIODS
        rates = np.maximum(hazard_between_spikes(fit, x, atoms, edges), 1e-300)
        power = np.diff(np.log(rates)) / np.diff(np.log(edges[1:] + edges[:-1]))
        kept = np.maximum(np.interp(draw * _GOLDEN % 1, (0, 1), _TREND_KEPT), 0.0)[..., None, None]
        return cls(facts, held, np.clip(power * kept, -_STEEPEST, _STEEPEST))

    def hazard(self, times: Floats) -> Floats:
        if self.power is None:
            return self.rate
        growth = self.power * np.log(times / self.facts.supported_end)
        return np.asarray(self.rate * np.exp(np.minimum(growth, _WIDEST_LOG_GROWTH)))

    def cumulative(self, times: Floats) -> Floats:
        """From the last follow-up."""
        end = self.facts.end
        if self.power is None:
            return self.rate * (times - end)
        logs = np.log(times / end)
        growth = scipy.special.exprel(np.minimum((self.power + 1) * logs, _WIDEST_LOG_GROWTH))
        return np.asarray(self.hazard(np.array([end])) * end * logs * growth)


def _held(fit: Fit, x: Floats, facts: Facts, atoms: Floats) -> Floats:
    """The last well-supported hazard outside a spike.

    One jump is mere noise, so a step fit gives its mean over the last quarter of the supported time, or over
    longer if that holds few events.
    """
    jumps = fit.jump_times()
    if not len(jumps):
        return fit.hazard(x, outside_atoms(np.array([facts.supported_end]), atoms))
    end = max(facts.supported_end, jumps[0])
    count = int(np.ceil(_HELD_EVENTS * len(jumps) / max(facts.events, 1)))
    earlier = jumps[jumps <= end][:-count]
    earlier = earlier[: int(reached(earlier, np.array(end - (end - facts.origin) / 4), facts.origin))]
    return hazard_between_spikes(fit, x, atoms, np.array([earlier.max(initial=facts.origin), end]))


def hazard_between_spikes(fit: Fit, x: Floats, atoms: Floats, edges: Floats) -> Floats:
    """The mean from each edge to the next, without the spikes."""
    if not len(atoms):
        return fit.mean_hazard(x, edges)
    cuts = np.union1d(edges, np.clip(atoms, edges[0], edges[-1]))
    middles = (cuts[1:] + cuts[:-1]) / 2
    counted = (cell_of(edges, middles)[:, None] == np.arange(len(edges) - 1)) & ~in_atoms(middles, atoms)[
        :, None
    ]
    mass = np.maximum(np.diff(fit.cumulative(x, cuts)), 0.0) @ counted
    return np.asarray(mass / np.maximum(np.diff(cuts) @ counted, 1e-300))
