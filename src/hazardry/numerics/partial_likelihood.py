"""Cox's partial likelihood and its derivatives, for weighted (start, stop] rows.

At an event time, S is the risk summed over the rows at risk, and E the same over the d rows with an event.
Efron's rule gives these d events the denominators S - f E for f = 0, 1/d, ..., (d - 1)/d, and each the mean
of their weights. Breslow's rule has f = 0 throughout.
"""

from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from .design_matrix import DesignMatrix
from .spans import Spans, distinct_times, reached

LOG_RISK_LIMIT = 250.0  # the square of a risk within it is still a finite number


class RiskSets:
    """Who is at risk at each distinct event time. The rows must be in order of `stop`."""

    def __init__(
        self, start: Floats, stop: Floats, event: Bools, weight: Floats, origin: float, efron: bool
    ) -> None:
        self.weight, self.observed = weight, weight * event
        self.events = np.flatnonzero(event)
        self.times = distinct_times(stop[self.events], origin)
        last = reached(self.times, stop, origin)
        first = np.minimum(reached(self.times, start, origin), last - event)
        self.spans = Spans(first, last, len(self.times))
        self.position = last[self.events] - 1  # of each event among the times
        sizes = np.bincount(self.position, minlength=len(self.times))
        self._heads = np.cumsum(sizes) - sizes
        self.deaths = self.by_time(weight[self.events])
        self.mean_weight = (self.deaths / sizes)[self.position]
        self.shares: Floats | None = None  # f for each event, unless all are 0
        if efron and len(self.times) < len(self.events):
            self.shares = (np.arange(len(self.events)) - self._heads[self.position]) / sizes[self.position]

    def by_time(self, values: Floats) -> Floats:
        """Sum the last axis, which runs over events, at each event time."""
        return values if len(self.times) == len(self.events) else np.add.reduceat(values, self._heads, -1)


class PartialLikelihood:
    """The likelihood at one linear predictor. Columns `z` of covariates have shape (columns, rows)."""

    def __init__(self, sets: RiskSets, x: DesignMatrix, predictor: Floats) -> None:
        self.sets, self.x = sets, x
        self.risk = sets.weight * np.exp(predictor)
        self._denominators = sets.spans.at_risk(self.risk[None])[0, sets.position]
        if sets.shares is not None:
            self._denominators -= sets.shares * sets.by_time(self.risk[sets.events])[sets.position]
        # An event's own risk is in its denominator, whatever rounding may say.
        np.maximum(self._denominators, 1e-12 * self.risk[sets.events], out=self._denominators)
        self.value = float(sets.observed @ predictor - sets.mean_weight @ np.log(self._denominators))
        self._steps = self._moments(1)

    @property
    def jumps(self) -> Floats:
        """The baseline cumulative hazard's jump at each event time."""
        return self._steps[0]

    @cached_property
    def expected(self) -> Floats:
        """Each row's expected events, times its weight."""
        return self._spread(*(step[None] for step in self._steps))[0]

    def gradient(self) -> Floats:
        return np.asarray(self.x.products((self.sets.observed - self.expected)[None])[0])

    def information(self) -> Floats:
        """Minus the second derivative, with shape (columns, columns)."""
        expected, moments = self.expected, self._moments(2)
        return self.x.in_batches(lambda z: self.x.products(expected * z - self._averaged(z, moments)))

    def score_residuals(self, z: Floats) -> Floats:
        """Each row's share of the gradient for these columns: the derivative by the log of its weight."""
        sets = self.sets
        means = self._steps[0] * sets.spans.at_risk(self.risk * z)
        if sets.shares is not None:
            means -= self._steps[1] * sets.by_time((self.risk * z)[:, sets.events])
        result = (sets.observed - self.expected) * z + self._averaged(z, self._moments(2))
        result[:, sets.events] -= sets.weight[sets.events] * (means / sets.deaths)[:, sets.position]
        return result

    def score_change(self, changes: Floats) -> Floats:
        """From shape (lines, rows) to (lines, columns): the score residuals summed with these factors.

        It is the transpose of `score_residuals`, and so needs no table of rows by columns.
        """
        sets = self.sets
        growth = sets.by_time((sets.observed * changes)[:, sets.events]) / sets.deaths
        result = (sets.observed - self.expected) * changes + self._averaged(changes, self._moments(2))
        return self.x.products(result - self._spread(*(step * growth for step in self._steps)))

    def _moments(self, power: int) -> list[Floats]:
        """At each time, the events' sums of weight f^m / denominator^power, for m from 0 to `power`."""
        sets = self.sets
        terms = sets.mean_weight / self._denominators**power
        if sets.shares is None:
            return [sets.by_time(terms)]
        return [sets.by_time(terms * sets.shares**m) for m in range(power + 1)]

    def _averaged(self, z: Floats, moments: list[Floats]) -> Floats:
        """Each row's expected events, each multiplied by the risk-weighted mean of `z` at its time."""
        sets, weighted = self.sets, self.risk * z
        at_risk = sets.spans.at_risk(weighted)
        if sets.shares is None:
            return self._spread(np.multiply(at_risk, moments[0], out=at_risk))
        tied = sets.by_time(weighted[:, sets.events])
        return self._spread(*(moments[m] * at_risk - moments[m + 1] * tied for m in (0, 1)))

    def _spread(self, amounts: Floats, spared: Floats | None = None) -> Floats:
        """Each row's risk, times the amounts at its times less what is `spared` at its own event."""
        result = self.sets.spans.along(amounts)
        if spared is not None:
            result[:, self.sets.events] -= spared[:, self.sets.position]
        return np.multiply(result, self.risk, out=result)
