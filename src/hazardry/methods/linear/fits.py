"""Fitted linear models: a relative risk times a smooth or step baseline, or an effect added to one."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...model.fit import Fit, SharingCellFit, SharingFit
from ...model.records import expect, increasing, positions, storable
from ...model.shared_rows import SharedRows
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

    def predictor(self, rows: SharedRows) -> Floats:
        """Shape (rows, 1)."""
        return rows.part(self.terms, self.terms.matrix).times(self.coef)[:, None]


@dataclass(frozen=True)
class LinearCellFit(LinearFit, SharingCellFit):
    edges: Floats
    baseline: Floats  # the mean hazard in each cell, at the covariates' centre

    def check(self, covariates: int) -> None:
        super().check(covariates)
        expect(increasing(self.edges), self.baseline.shape == (len(self.edges) - 1,))


class CoxFit(LinearFit, SharingFit):
    def risk(self, x: Floats) -> Floats:
        return self.risk_on(SharedRows(x))

    def risk_on(self, rows: SharedRows) -> Floats:
        """Each row's hazard over the baseline's, with shape (rows, 1)."""
        return np.exp(np.clip(self.predictor(rows), -LOG_RISK_LIMIT, LOG_RISK_LIMIT))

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
    def rates_on(self, rows: SharedRows) -> Floats:
        return self.risk_on(rows) * self.baseline

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        """All rows share one curve, so it is drawn once."""
        curve = curve_through_cells(self.baseline[None], self.edges, times.ravel(), cumulative)
        return self.risk_on(rows) * curve.reshape(times.shape)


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

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        if cumulative:
            return self.risk_on(rows) * self._baseline(reached(self.knots[1:], times, self.knots[0]))
        return self.risk_on(rows) * self._slopes(times)

    def _slopes(self, times: Floats) -> Floats:
        """Each jump spread over the time since the one before. After the last, it is 0."""
        after = np.searchsorted(self.knots, times - rounding(times, self.knots[0])).clip(1)
        k = np.minimum(after, len(self.knots) - 1)
        jumps = (self._baseline(k) - self._baseline(k - 1)) * (k == after)
        np.divide(jumps, self.knots[k] - self.knots[k - 1], out=jumps, where=k > 0)
        return np.asarray(jumps)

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

    def rates_on(self, rows: SharedRows) -> Floats:
        return np.maximum(self.baseline + self.predictor(rows), 0.0)


def stretches(jumps: int) -> Ints:
    """The knots that bound runs of jumps: single jumps if there are few, and shorter runs at both ends."""
    if jumps <= _STRETCHES:
        return np.arange(jumps + 1)
    return np.unique(np.rint(jumps * np.sin(np.linspace(0, np.pi / 2, _STRETCHES + 1)) ** 2).astype(np.int64))
