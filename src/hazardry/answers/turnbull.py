"""Turnbull's estimate: the survival curve under which events known only to intervals are likeliest."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..data.block import Block
from ..fitting.units import Units
from ..numerics.searching import search_sorted, unique_integers
from ..numerics.ties import merged, reached, rounding
from .interval_likelihood import IntervalLikelihood, event_scores, kept_spans
from .risk_sets import dependent, open_weight, units_of

_EXACT_WORK, _FEWEST_EXACT = 10_000_000, 100  # rows by standard errors: a second or two


class Turnbull:
    """The cumulative hazard rises by `jumps` somewhere in each innermost interval (`left`, `right`].

    The data do not say where. An exact time is an interval with equal ends. A jump is infinite if nobody is
    known to have come through its interval.
    """

    def __init__(self, block: Block) -> None:
        self._block, self._origin = block, float(block.start.min())
        self.left, self.right, (entry, first, last) = _innermost(block)
        count, weight = len(self.left), block.weight
        survivors = open_weight(entry, first, weight, count)
        fatal = (survivors == 0) & (open_weight(first, last, weight, count) > 0)
        # An event whose interval holds an infinite jump is certain, and says nothing of the other jumps.
        certain = kept_spans(first, last, fatal)
        self._telling = rows = block.event & (certain.first == certain.last)
        self._fitted = open_weight(first[rows], last[rows], weight[rows], count) > 0
        self._survived = kept_spans(entry, first, self._fitted)
        events = kept_spans(first[rows], last[rows], self._fitted)
        self._likelihood = IntervalLikelihood(events, weight[rows], survivors[self._fitted])
        self.jumps = np.where(fatal, np.inf, 0.0)
        self.jumps[self._fitted] = self._likelihood.maximum()

    def landmarks(self, shares: list[float], first: float, last: float) -> Floats:
        """The right ends by which these shares of the fall between two times are over, or else `last`."""
        times = self.right[(self.jumps > 0) & (self.right > first) & (self.right <= last)]
        if not len(times):
            return np.array([last])
        risk = 1 - self.survival(times, first)
        return np.asarray(times[np.searchsorted(risk, risk[-1] * np.array(shares))])

    def determined(self, times: Floats) -> Bools:
        """Whether each time lies outside the intervals in which the curve falls."""
        over, begun = self._passed(times)
        return np.asarray((begun == over) | (np.r_[self.jumps, 0.0][over] == 0))

    def ends(self, given: float) -> Floats:
        """The times after `given` at which the curve starts or stops falling."""
        ends = np.union1d(self.left[self.jumps > 0], self.right[self.jumps > 0])
        return np.asarray(ends[ends > given])

    def _passed(self, times: Floats) -> tuple[Ints, Ints]:
        """How many intervals are over at each time, and how many have begun."""
        slack = rounding(np.maximum(times, self._origin), self._origin)
        over = np.searchsorted(self.right, times + slack, side="right")
        return over, np.maximum(np.searchsorted(self.left, times - slack), over)

    def survival(self, times: Floats, given: float) -> Floats:
        """From `given`. Within an innermost interval it falls in a straight line."""
        over, begun = self._passed(at := np.r_[given, np.maximum(times, given)])
        inside, rest = np.flatnonzero(begun > over), np.ones(len(at))
        cell = over[inside]
        share = (at[inside] - self.left[cell]) / (self.right - self.left)[cell]
        rest[inside] += share * np.expm1(-self.jumps[cell])
        return np.asarray(self._through(over[0])[over[1:]] * rest[1:] / rest[0])

    def area(self, times: Floats, given: float) -> Floats:
        """Under `survival`, from `given` to each time."""
        knots = np.union1d(self.ends(given), np.r_[given, np.maximum(times, given)])
        parts = np.diff(knots) * self.survival((knots[1:] + knots[:-1]) / 2, given)
        return np.asarray(np.r_[0.0, np.cumsum(parts)][np.searchsorted(knots, times)])

    def extreme(self, times: Floats, given: float, highest: bool) -> tuple[Floats, Floats]:
        """The lowest or highest survival from `given` that is as likely, and its standard error."""
        first, last = self._counted(times, given, highest)
        survival = self._through(first)[last]
        cells, position = np.arange(len(self.jumps)), np.r_[0, np.cumsum(self.jumps > 0)][last]
        steps, example = np.unique(position, return_index=True)
        # Each takes a pass over the rows. Many steps mean exact times, whose variance grows smoothly, though
        # fastest at the ends.
        if len(steps) > (most := max(_EXACT_WORK // len(self._block), _FEWEST_EXACT)):
            picks = np.unique(np.rint((len(steps) - 1) * np.sin(np.linspace(0, np.pi / 2, most)) ** 2))
            steps, example = steps[picks.astype(np.int64)], example[picks.astype(np.int64)]
        variances = [self._variance(1.0 * ((cells >= first) & (cells < end))) for end in last[example]]
        se = survival * np.sqrt(np.interp(position, steps, variances))
        return survival, np.where(survival > 0, se, np.nan)

    def extreme_area(self, times: Floats, given: float, highest: bool) -> tuple[Floats, Floats]:
        """As `extreme`, for the area under survival from `given` to each time."""
        first = self._counted(times, given, highest)[0]
        survival, falls = self._through(first), self.right if highest else self.left
        areas, variances = np.empty((2, len(times)))
        for k, time in enumerate(np.maximum(times, given)):
            parts = survival * np.diff(np.clip(np.r_[given, falls, time], given, time))
            remaining = np.cumsum(parts[::-1])[::-1]  # the area that each jump scales
            areas[k] = remaining[0]
            variances[k] = self._variance(remaining[1:] * (np.arange(len(falls)) >= first))
        return areas, np.sqrt(variances)

    def resistance(self, times: Floats) -> Floats:
        """What the log-likelihood would lose, for each unit of a new jump at each time, in subjects.

        It is the number known to have outlasted the time, less what the events that it could explain gain.
        """
        block, weight = self._block, self._block.weight.copy()
        weight *= block.subject_copies.sum() / weight[block.first].sum()
        gains = weight[self._telling] * self._information[1][0]
        at, position = np.unique(times, return_inverse=True)
        start, lower, stop = (
            reached(at, ends, self._origin) for ends in (block.start, block.survived_to, block.stop)
        )
        explained = open_weight(lower[self._telling], stop[self._telling], gains, len(at))
        return np.asarray(np.maximum(open_weight(start, lower, weight, len(at)) - explained, 0.0)[position])

    def _counted(self, times: Floats, given: float, highest: bool) -> tuple[int, Ints]:
        """The intervals that surely lie between `given` and each time, or else those that may."""
        over, begun = self._passed(np.r_[given, times])
        first, last = (begun[0], over[1:]) if highest else (over[0], begun[1:])
        return int(first), np.where(times > given, np.maximum(last, first), first)

    def _through(self, first: int) -> Floats:
        """Survival from the interval `first`, after 0, 1, 2, ... intervals."""
        return np.append(np.ones(first + 1), np.exp(-np.cumsum(self.jumps[first:])))

    def _variance(self, slopes: Floats) -> float:
        """Of a function with these derivatives in the jumps. For exact times it is Greenwood's."""
        solve, scores, units = self._information
        change = solve(slopes[self._fitted])
        if units is None:
            return max(float(slopes[self._fitted] @ change), 0.0)
        influence = -self._survived.along(change[None])
        influence[:, self._telling] += scores * self._likelihood.events.along(change[None])
        return float((units.roots(influence * self._block.weight) ** 2).sum())

    @cached_property
    def _information(self) -> tuple[Callable[[Floats], Floats], Floats, Units | None]:
        jumps, units = self.jumps[self._fitted], units_of(self._block) if dependent(self._block) else None
        return self._likelihood.solver(jumps), event_scores(self._likelihood.events.along(jumps[None])), units


def _innermost(block: Block) -> tuple[Floats, Floats, Ints]:
    """The intervals' ends, and how many come before each row's start, its lower bound and its stop.

    Only an interval from a lower bound to the very next upper bound or entry can hold a jump: anywhere else
    the likelihood gains by moving it.
    """
    knots, times = merged(np.r_[block.start, block.survived_to, block.stop], float(block.start.min()))
    # Within one time come the lower bounds of exact events, then upper bounds and entries, then the rest.
    start, lower, stop = 3 * search_sorted(knots, times).reshape(3, -1) + 1
    lower = np.where(block.event & (lower == stop), lower - 1, lower + 1)
    start, stop = np.minimum(start, lower), np.where(block.event, stop, lower)
    marks = unique_integers(np.r_[start, lower, stop])
    opens = np.flatnonzero((marks[:-1] % 3 != 1) & (marks[1:] % 3 == 1))
    left, right = marks[opens], marks[opens + 1]
    return (
        knots[left // 3],
        knots[right // 3],
        search_sorted(right, np.array([start, lower, stop]), side="right"),
    )
