"""Who is at risk at each event time: what partial likelihoods and model-free curves are summed over."""

import numpy as np

from ..arrays import Bools, Floats, Ints, sum_by
from .searching import search_sorted, unique_integers
from .spans import Spans
from .ties import distinct, reached


class RiskSets:
    """Row i is at risk at `times[entry[i]:exit[i]]`, and its event, if any, is at the last of them.

    In a tie, events come before censoring, and censoring before entry. With a `stratum` for each row,
    `times` has each stratum's event times in turn, and a row is at risk only at those of its own.
    """

    def __init__(
        self,
        start: Floats,
        stop: Floats,
        event: Bools,
        weight: Floats,
        origin: float,
        stratum: Ints | None = None,
    ) -> None:
        self.weight, self.observed, self.origin = weight, weight * event, origin
        self.events = np.flatnonzero(event)
        times = np.sort(stop[self.events])
        self.times = times[distinct(times, origin)]
        self.exit, self.entry = self.passed(stop), np.zeros(len(stop), dtype=np.int64)
        late = np.flatnonzero(start > origin)
        self.entry[late] = np.minimum(self.passed(start[late]), self.exit[late] - event[late])
        if stratum is not None:
            offset = np.unique(stratum, return_inverse=True)[1] * (stride := len(self.times) + 1)
            keys = unique_integers((offset + self.exit)[self.events])
            self.entry = search_sorted(keys, offset + self.entry, side="right")
            self.exit = search_sorted(keys, offset + self.exit, side="right")
            self.times = self.times[keys % stride - 1]
        self.spans = Spans(self.entry, self.exit, len(self.times))
        self.position = self.exit[self.events] - 1  # of each event among the times
        self.deaths: Floats = self.by_time(weight[None, self.events])[0]

    def passed(self, times: Floats) -> Ints:
        """How many event times come no later than each time. It has no meaning with strata."""
        return reached(self.times, times, self.origin)

    def by_time(self, values: Floats) -> Floats:
        """From shape (lines, events) to (lines, times), by summing."""
        return sum_by(self.position, *values, groups=len(self.times)).reshape(len(values), len(self.times))
