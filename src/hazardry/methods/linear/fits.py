"""The states of a Cox model: a relative risk times a step baseline, or times a smooth one."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...model.fit import CellFit, Fit
from ...numerics.cells import curve_through_cells
from ...numerics.spans import reached, rounding
from ...storage import storable
from .estimator import Inference
from .partial_likelihood import LOG_RISK_LIMIT
from .regressors import Regressors

_STRETCHES = 256


@dataclass(frozen=True)
class CoxFit(Fit):
    terms: Regressors
    coef: Floats
    inference: Inference | None

    def risk(self, x: Floats) -> Floats:
        """Each row's hazard over the baseline's, with shape (rows, 1)."""
        predictor = self.terms.matrix(x).times(self.coef)
        return np.exp(np.clip(predictor, -LOG_RISK_LIMIT, LOG_RISK_LIMIT))[:, None]

    def effective_parameters(self) -> float:
        return self.inference.parameters if self.inference else 0.0


@storable("cox-smooth-fit")
@dataclass(frozen=True)
class SmoothCoxFit(CoxFit, CellFit):
    edges: Floats
    baseline: Floats  # the mean hazard in each cell

    def rates(self, x: Floats) -> Floats:
        return self.risk(x) * self.baseline

    # All rows share one curve, so it is drawn once.
    def hazard(self, x: Floats, times: Floats) -> Floats:
        return self.risk(x) * curve_through_cells(self.baseline[None], self.edges, times, cumulative=False)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return self.risk(x) * curve_through_cells(self.baseline[None], self.edges, times, cumulative=True)


@storable("cox-step-fit")
@dataclass(frozen=True)
class StepCoxFit(CoxFit):
    """Replicates share `knots` and `totals`, and differ in their factors alone, so they take little room."""

    knots: Floats  # the origin, then the event times
    totals: Floats  # the baseline cumulative hazard at each
    factors: Floats  # on the jumps of each stretch of event times

    def jump_times(self) -> Floats:
        return self.knots[1:]

    def hazard(self, x: Floats, times: Floats) -> Floats:
        """Each jump spread over the time since the one before. After the last, it is 0."""
        after = np.searchsorted(self.knots, times - rounding(times, self.knots[0])).clip(1)
        k = np.minimum(after, len(self.knots) - 1)
        jumps = (self._baseline(k) - self._baseline(k - 1)) * (k == after)
        np.divide(jumps, self.knots[k] - self.knots[k - 1], out=jumps, where=k > 0)
        return np.asarray(self.risk(x) * jumps)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return self.risk(x) * self._baseline(reached(self.knots[1:], times, self.knots[0]))

    def _baseline(self, knots: Ints) -> Floats:
        bounds = stretches(len(self.knots) - 1)
        return np.interp(
            self.totals[knots],
            self.totals[bounds],
            np.r_[0.0, np.cumsum(np.diff(self.totals[bounds]) * self.factors)],
        )


def stretches(jumps: int) -> Ints:
    """The knots that bound runs of jumps: single jumps if there are few, and shorter runs at both ends."""
    if jumps <= _STRETCHES:
        return np.arange(jumps + 1)
    return np.unique(np.rint(jumps * np.sin(np.linspace(0, np.pi / 2, _STRETCHES + 1)) ** 2).astype(np.int64))
