"""How finely times were recorded: exactly, in whole steps, or only at a few visits."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, sum_by
from ..numerics.ties import distinct, rounding

_TOLERANCE = 1e-6  # of a step: months typed as fractions of a year to eight digits still count as whole
_HEAVY_TIES = 4  # rows per distinct time, on average: more than exact times would give by chance
# Rows, or else events, at three in four of the times. Spikes among a few lone events are no schedule.
_FEWEST_AT_VISITS = 2, 3
_MOST_VISITS = 100  # more uneven times than this are no schedule, but repeated rows or rounding
_MOST_DIVISOR = 32  # of the smallest gap, to find the step: one month is then enough to find days
_MOST_STEPS = 1e7  # with more, rounding errors could pass for a common step
_FILLED = 0.75  # the share of rows one step after another time, past which times are steps and not visits


@dataclass(frozen=True)
class Recording:
    """An event recorded at a time happened after the previous time that could have been recorded."""

    step: float  # the finest difference between recorded times
    anchor: float | None = None  # set if every time is anchor + a whole number of steps
    visits: Floats | None = None  # set if times take a few, unevenly spaced values

    @property
    def grouped(self) -> bool:
        return self.anchor is not None or self.visits is not None

    def snap(self, times: Floats) -> Floats:
        """The nearest times that could have been recorded."""
        if self.visits is not None:
            middles = (self.visits[1:] + self.visits[:-1]) / 2
            return self.visits[np.searchsorted(middles, times - rounding(times, 0.0))]
        if self.anchor is not None:
            return self.anchor + self.step * np.floor((times - self.anchor) / self.step + 0.5 + _TOLERANCE)
        return times

    def previous(self, times: Floats) -> Floats:
        """The last time before each that could have been recorded; the time itself if not grouped."""
        if self.visits is not None:
            before: Floats = np.append(0.0, self.visits)
            return before[np.searchsorted(self.visits, times - rounding(times, self.visits[0]))]
        if self.anchor is not None:
            steps: Floats = np.ceil((times - self.anchor) / self.step - _TOLERANCE) - 1
            return self.anchor + self.step * steps
        return times

    def lower_bounds(self, start: Floats, stop: Floats) -> Floats:
        """After when each row's event must have happened: the start of its last step, within the row."""
        return np.maximum(self.previous(stop), start)

    def edges(self, wanted: Floats) -> Floats:
        """Increasing cell edges near those wanted, with the same ends, that split no recording step."""
        slack = rounding(wanted[-1], wanted[0])
        inner = np.unique(self.snap(wanted[1:-1]))
        inner = inner[(inner > wanted[0] + slack) & (inner < wanted[-1] - slack)]
        inner = inner[np.diff(inner, prepend=-np.inf) > slack]
        # A hair late, so that rounding never moves an event on an edge into the next cell.
        return np.concatenate([wanted[:1], inner + rounding(inner, inner), wanted[-1:]])


def find_recording(times: Floats, counts: Floats, events: Floats, complete: bool) -> Recording:
    """Judge from the distinct stop times, with the rows and events at each.

    `complete` says whether these are all the times, or only the earliest.
    """
    fresh = distinct(times, times[0])
    times, (counts, events) = times[fresh], sum_by(np.cumsum(fresh) - 1, counts, events)
    if len(times) == 1:
        return Recording(float(times[0]) or 1.0, float(times[0]))
    step = _common_step(times)
    finest = step or float(np.diff(times).min())
    if complete:
        for ties, fewest in zip((counts, events), _FEWEST_AT_VISITS, strict=True):
            visits, (low, typical) = times[ties > 0], np.quantile(ties[ties > 0], [0.25, 0.5], method="lower")
            ties = np.minimum(ties[ties > 0], _HEAVY_TIES * typical)  # so that a spike cannot decide
            heavy = ties.mean() >= _HEAVY_TIES and low >= fewest
            if heavy and len(visits) <= _MOST_VISITS and not _fills_steps(visits, ties, step):
                return Recording(finest, visits=visits)
            if heavy:
                break
    return Recording(finest, float(times[0]) if step else None)


def _common_step(times: Floats) -> float | None:
    """The largest step of which all differences are multiples, if it is near the smallest difference."""
    offsets = times - times[0]
    smallest = np.diff(times).min()
    for divisor in range(1, _MOST_DIVISOR + 1):
        multiples = offsets * (divisor / smallest)
        if multiples[-1] > _MOST_STEPS:
            break
        if np.abs(multiples - np.rint(multiples)).max() < _TOLERANCE / 10:
            return float(offsets[-1] / np.rint(multiples[-1]))
    return None


def _fills_steps(visits: Floats, ties: Floats, step: float | None) -> bool:
    """Whether most rows sit one step after another recorded time, as they do with whole months."""
    if step is None or len(visits) < 2:
        return False
    adjacent = np.diff(visits) < 1.5 * step
    return bool(ties[1:][adjacent].sum() >= _FILLED * ties[1:].sum())
