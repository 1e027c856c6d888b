"""Fitted linear models: a relative risk times a smooth or step baseline, or an effect added to one."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...model.fit import CellFit, Fit
from ...model.records import expect, increasing, positions, storable
from ...numerics.cells import curve_through_cells
from ...numerics.ties import reached, rounding
from .partial_likelihood import LOG_RISK_LIMIT
from .regressors import Regressors

_STRETCHES = 256  # runs of jumps that a draw scales alike: finer than any plot shows


@dataclass(frozen=True)
class Inference:
    """What a fit knows beyond its predictions, on the scale of its `Regressors`."""

    estimated: Ints  # the columns that have a coefficient
    covariance: Floats  # of those columns alone
    collinear: Bools
    separated: Bools
    log_likelihood: float | None = None  # of a Cox model
    level: float | None = None  # of a Lasso


@dataclass(frozen=True)
class LinearFit(Fit):
    terms: Regressors
    coef: Floats  # on the scale of the terms
    inference: Inference | None  # draws and fold fits have none

    def check(self, covariates: int) -> None:
        expect(self.coef.shape == (len(self.terms),))
        if found := self.inference:
            expect(found.collinear.shape == found.separated.shape == self.coef.shape)
            expect(
                positions(found.estimated, len(self.coef)),
                found.covariance.shape == found.estimated.shape * 2,
            )


@dataclass(frozen=True)
class LinearCellFit(LinearFit, CellFit):
    edges: Floats
    baseline: Floats  # the mean hazard in each cell, at the covariates' centre

    def check(self, covariates: int) -> None:
        super().check(covariates)
        expect(increasing(self.edges), self.baseline.shape == (len(self.edges) - 1,))


class CoxFit(LinearFit):
    def risk(self, x: Floats) -> Floats:
        """Each row's hazard over the baseline's, with shape (rows, 1)."""
        predictor = self.terms.matrix(x).times(self.coef)
        return np.exp(np.clip(predictor, -LOG_RISK_LIMIT, LOG_RISK_LIMIT))[:, None]

    def log_ratio(self, first: Floats, second: Floats) -> tuple[float, float] | None:
        if self.inference is None:
            return None
        change = self.terms.matrix(np.array([first, second])).products(np.array([[1.0, -1.0]]))[0]
        # A column that was left out has no known effect, so neither has a change in it.
        if change[self.inference.collinear].any():
            return float(change @ self.coef), np.nan
        used = change[self.inference.estimated]
        return float(change @ self.coef), float(np.sqrt(max(used @ self.inference.covariance @ used, 0.0)))


@storable("proportional")
class SmoothCoxFit(LinearCellFit, CoxFit):
    def rates(self, x: Floats) -> Floats:
        return self.risk(x) * self.baseline

    # All rows share one curve, so it is drawn once.
    def hazard(self, x: Floats, times: Floats) -> Floats:
        return self.risk(x) * curve_through_cells(self.baseline[None], self.edges, times, cumulative=False)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return self.risk(x) * curve_through_cells(self.baseline[None], self.edges, times, cumulative=True)

    def at_own_times(self, x: Floats, times: Floats, cumulative: bool) -> Floats:
        curve = curve_through_cells(self.baseline[None], self.edges, times.ravel(), cumulative)
        return self.risk(x) * curve.reshape(times.shape)


@storable("steps")
@dataclass(frozen=True)
class StepCoxFit(CoxFit):
    """Replicates share `knots` and `totals`, and differ in their factors alone, so they take little room."""

    knots: Floats  # the origin, then the event times
    totals: Floats  # the baseline cumulative hazard at each
    factors: Floats  # on the jumps of each stretch of event times

    def check(self, covariates: int) -> None:
        super().check(covariates)
        expect(increasing(self.knots, 1), self.totals.shape == self.knots.shape)
        expect(self.factors.shape == (len(stretches(len(self.knots) - 1)) - 1,))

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

    def at_own_times(self, x: Floats, times: Floats, cumulative: bool) -> Floats:
        return self.cumulative(x, times) if cumulative else self.hazard(x, times)  # both broadcast

    def _baseline(self, knots: Ints) -> Floats:
        bounds = stretches(len(self.knots) - 1)
        return np.interp(
            self.totals[knots],
            self.totals[bounds],
            np.r_[0.0, np.cumsum(np.diff(self.totals[bounds]) * self.factors)],
        )


@storable("additive")
class AdditiveFit(LinearCellFit):
    """Its baseline may be negative."""

    def rates(self, x: Floats) -> Floats:
        return np.maximum(self.baseline + self.terms.matrix(x).times(self.coef)[:, None], 0.0)


def stretches(jumps: int) -> Ints:
    """The knots that bound runs of jumps: single jumps if there are few, and shorter runs at both ends."""
    if jumps <= _STRETCHES:
        return np.arange(jumps + 1)
    return np.unique(np.rint(jumps * np.sin(np.linspace(0, np.pi / 2, _STRETCHES + 1)) ** 2).astype(np.int64))
