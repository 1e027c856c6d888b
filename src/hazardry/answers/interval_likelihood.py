"""The likelihood of events known only to intervals, maximised over all laws.

The unknowns are the cumulative hazard's jumps in some cells. In these, unlike in Turnbull's masses, the
log-likelihood is concave under late entry too:

    sum over events of weight * log(1 - exp(-D)) - survivors @ jumps,

where D adds up the jumps within an event's interval.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression
from scipy.sparse.linalg import LinearOperator, cg, splu

from ..arrays import Bools, Floats, Ints, sum_by
from ..errors import warn
from ..numerics.spans import Spans

_TOLERANCE = 1e-9  # on each jump's score, as a share of its survivors
_MOST_ROUNDS, _MOST_HALVINGS = 500, 30  # far more than any data tried have needed
_MOST_FILL = 2_000_000  # entries that factors may have, roughly: with more, conjugate gradients take over
_STEP_ITERATIONS = 50  # of conjugate gradients: a rough Newton step still climbs
_RIDGE = 1e-12  # relative: where the data leave a direction free, its variance is vast but finite
_SUM_ERROR = 1e-14  # relative: a fall in the log-likelihood that is only rounding


def kept_spans(first: Ints, last: Ints, kept: Bools) -> Spans:
    """Spans of cells, renumbered among the cells that are kept."""
    before = np.r_[0, np.cumsum(kept)]
    return Spans(before[first], before[last], int(before[-1]))


def event_scores(mass: Floats) -> Floats:
    """The derivative of log(1 - exp(-D))."""
    return np.asarray(np.exp(-mass) / -np.expm1(-mass))


@dataclass(frozen=True)
class IntervalLikelihood:
    events: Spans  # the cells within each event's interval. Every cell is within some.
    weight: Floats
    survivors: Floats  # the weight known to have come through each cell: never 0

    def maximum(self) -> Floats:
        """The jumps. Each round takes three steps, since each is slow where another is fast.

        Scaling by the score, as EM does, moves the jumps of exact events. The convex minorant finds which
        jumps are 0, and Newton's method settles the rest. By concavity, the scores tell when to stop.
        """
        shared = self._by_cell(self.weight / (self.events.last - self.events.first))
        jumps = np.log1p(shared / self.survivors)
        for _ in range(_MOST_ROUNDS):
            excess = self._gains(jumps) / self.survivors - 1
            if np.where(jumps > 0, np.abs(excess), excess).max(initial=0.0) < _TOLERANCE:
                return jumps
            jumps = self._climb(jumps, np.log1p(np.expm1(jumps) * (1 + excess)) - jumps)
            jumps = self._climb(jumps, self._minorant_step(jumps))
            jumps = self._climb(jumps, self._newton_step(jumps))
        warn("Turnbull's estimate has not fully converged, so its last digits may be off.")
        return jumps

    def solver(self, jumps: Floats, iterations: int | None = None) -> Callable[[Floats], Floats]:
        """Multiplies by the inverse information of the positive jumps, and leaves the others at 0."""
        free, curvature = jumps > 0, self._curvatures(jumps)
        spans = kept_spans(self.events.first, self.events.last, free)
        count, diagonal = spans.count, spans.at_risk(curvature[None])[0]
        factored = 0 < min(count**2, (spans.last - spans.first).sum()) <= _MOST_FILL
        if factored:
            # In the cumulative hazards, an event links only the two ends of its interval.
            first, last = np.r_[spans.first, :count], np.r_[spans.last, 1 : count + 1]
            links = sparse.coo_array((np.r_[curvature, _RIDGE * diagonal], (first, last)), (count + 1,) * 2)
            links = links.tocsc() + links.T.tocsc()
            factors = splu((sparse.diags(links.sum(axis=0)) - links).tocsc()[1:, 1:])

        def times_information(values: Floats) -> Floats:
            return np.asarray(spans.at_risk(curvature * spans.along(values[None]))[0])

        def solve(values: Floats) -> Floats:
            result = np.zeros(len(jumps))
            if factored:
                result[free] = np.diff(factors.solve(-np.diff(values[free], append=0.0)), prepend=0.0)
            elif count:
                information = LinearOperator((count, count), times_information, dtype=float)
                scaling = sparse.diags(1 / diagonal)
                result[free] = cg(information, values[free], rtol=1e-6, maxiter=iterations, M=scaling)[0]
            return result

        return solve

    def _newton_step(self, jumps: Floats) -> Floats:
        return self.solver(jumps, _STEP_ITERATIONS)(self._gains(jumps) - self.survivors)

    def _minorant_step(self, jumps: Floats) -> Floats:
        """Newton's step in the cumulative hazards, each taken alone, with the result made to increase."""
        score = -np.diff(self._gains(jumps) - self.survivors, append=0.0)
        ends = np.r_[self.events.first, self.events.last]
        diagonal = sum_by(ends, np.tile(self._curvatures(jumps), 2))[0, 1:]
        diagonal = np.maximum(diagonal, _TOLERANCE * self.survivors)
        levels = isotonic_regression(np.cumsum(jumps) + score / diagonal, weights=diagonal).x
        return np.asarray(np.diff(np.maximum(levels, 0.0), prepend=0.0) - jumps)

    def _climb(self, jumps: Floats, step: Floats) -> Floats:
        least = self._value(jumps) * (1 + _SUM_ERROR)
        for halvings in range(_MOST_HALVINGS):
            if self._value(moved := np.maximum(jumps + step / 2**halvings, 0.0)) >= least:
                return np.asarray(moved)
        return jumps

    def _value(self, jumps: Floats) -> float:
        with np.errstate(divide="ignore"):
            events = self.weight * np.log(-np.expm1(-self._masses(jumps)))
        return float(events.sum() - (self.survivors * jumps).sum())

    def _gains(self, jumps: Floats) -> Floats:
        """The events' part of each jump's score."""
        return self._by_cell(self.weight * event_scores(self._masses(jumps)))

    def _curvatures(self, jumps: Floats) -> Floats:
        scores = event_scores(self._masses(jumps))
        return np.asarray(self.weight * scores * (1 + scores))

    def _masses(self, jumps: Floats) -> Floats:
        return np.asarray(self.events.along(jumps[None])[0])

    def _by_cell(self, values: Floats) -> Floats:
        return np.asarray(self.events.at_risk(values[None])[0])
