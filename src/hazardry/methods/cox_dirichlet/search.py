"""Maximising the Cox-Dirichlet marginal likelihood, over the coefficients and on request over the prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, stats

from ...arrays import Bools, Floats, Ints
from ...errors import InputError, warn
from ..linear.design_matrix import DesignMatrix, independent_columns
from .fits import LOG_C_LIMIT, constraints
from .posterior import GriddedPrior, GriddedSample, Likelihood
from .prior import Base, Prior

Objective = Callable[[Floats], tuple[float, Floats]]

_SHAPES = (0.05, 50.0)
_ROUNDS = 8
_CLIMB = {"gtol": 1e-5, "ftol": 0.0, "maxiter": 100}
_DIFFERENCE = 1e-5  # in standard errors
# Without ties the likelihood rises with the mass for ever. These faint walls give it a maximum.
_MASS_WALL = 1e-12


def weibull_prior(mass: float, shape: float, scale: float, origin: float) -> Prior:
    """All of `mass` lies past the origin, so that late entry does not thin the prior."""
    base = Base(stats.weibull_min(shape, scale=scale))
    return Prior(mass, base, float(base.log_tail(np.array([origin]))[0]))


def fit_weibull(start: Floats, stop: Floats, event: Bools) -> tuple[float, float]:
    """The shape and scale by maximum likelihood, with censoring and late entry but no covariates."""
    unit = stop.max()
    logs = np.log(np.append(stop, start[start > 0]) / unit)
    signs = np.where(np.arange(len(logs)) < len(stop), 1.0, -1.0)
    mean_event_log = logs[: len(stop)][event].mean()

    def profile_slope(shape: float) -> float:
        powers = signs * np.exp(shape * logs)
        return float(1 / shape + mean_event_log - powers @ logs / powers.sum())

    low, high = _SHAPES
    if profile_slope(low) <= 0 or profile_slope(high) >= 0:
        shape = low if profile_slope(low) <= 0 else high
    else:
        shape = optimize.brentq(profile_slope, low, high)
    return shape, float(unit * (signs @ np.exp(shape * logs) / event.sum()) ** (1 / shape))


@dataclass(frozen=True)
class Regression:
    """A sample with its columns, sorted alike. `penalty` is the precision of a prior on the coefficients."""

    sample: GriddedSample
    x: DesignMatrix
    centre: Floats
    penalty: Floats

    def log_c(self, coef: Floats) -> Floats:
        return self.x.times(coef) - float(self.centre @ coef)

    def evaluate(self, prior: GriddedPrior, coef: Floats) -> tuple[Likelihood, float, Floats]:
        """The likelihood, and its penalised value and gradient."""
        log_c, pull = self.log_c(coef), self.penalty @ coef
        found = self.sample.likelihood(prior, constraints(log_c))
        score = found.by_log_c * (np.abs(log_c) < LOG_C_LIMIT)
        gradient = self.x.products(score[None])[0] - score.sum() * self.centre
        return found, found.value - float(pull @ coef) / 2, gradient - pull

    def first_basis(self) -> tuple[Floats, Ints]:
        """Directions roughly one standard error long, and the columns that add something to earlier ones."""
        event = self.sample.event
        weight = np.full(len(event), event.mean())
        sums = self.x.products(weight[None])[0]
        crossed = self.x.in_batches(lambda columns: self.x.products(columns * weight))
        gram = crossed - np.outer(sums, sums) / weight.sum() + self.penalty
        kept = independent_columns(gram, crossed.diagonal())
        basis = np.zeros((len(gram), len(kept)))
        basis[kept] = np.linalg.inv(np.linalg.cholesky(gram[np.ix_(kept, kept)])).T
        return basis, kept

    def separated(self, coef: Floats) -> Bools:
        """The columns that, alone or together, order the events perfectly. The prior then sets their size."""
        sample, free = self.sample, (self.penalty.diagonal() == 0) & (coef != 0)
        outliving = np.searchsorted(sample.stop, sample.event_cells, side="right")

        def orders_events(risk: Floats) -> bool:
            highest = np.append(np.maximum.accumulate(risk[::-1])[::-1], -np.inf)
            lowest = np.minimum.reduceat(risk[sample.event], sample.bounds[sample.event_cells])
            return bool((lowest >= highest[outliving]).all())

        alone = np.zeros(len(coef), dtype=bool)
        for j in np.flatnonzero(free):
            alone[j] = orders_events(coef[j] * self.x.columns(np.array([j]))[0])
        return free if not alone.any() and orders_events(self.x.times(coef * free)) else alone

    def maximise(self, prior: GriddedPrior, basis: Floats) -> tuple[Floats, Floats]:
        """The coefficients, and their covariance."""
        return _maximise(lambda coef: self.evaluate(prior, coef)[1:], np.zeros(len(basis)), basis)

    def maximise_with_prior(self, start: Floats, basis: Floats) -> tuple[Floats, Floats, Prior]:
        """Empirical Bayes. `start` holds a first mass, Weibull shape and Weibull scale."""
        size, events = len(basis), len(self.sample.event_times)
        basis = linalg.block_diag(basis, np.diag([1.0, events**-0.5, events**-0.5 / start[1]]))
        found, covariance = _maximise(self.with_prior, np.append(np.zeros(size), np.log(start)), basis)
        mass, shape, scale = np.exp(found[size:]).tolist()
        return found[:size], covariance[:size, :size], weibull_prior(mass, shape, scale, self.sample.edges[0])

    def with_prior(self, parameters: Floats) -> tuple[float, Floats]:
        """The objective in the coefficients, then the logs of the mass, the Weibull shape and its scale."""
        sample, (mass, shape, scale) = self.sample, np.exp(parameters[-3:])
        try:
            prior = sample.evaluate_possible(weibull_prior(mass, shape, scale, sample.edges[0]))
        except InputError:  # a trial step went past what float64 holds
            return -np.inf, np.zeros(len(parameters))
        found, value, gradient = self.evaluate(prior, parameters[:-3])
        # The density at an event is h0 alpha, so each event time adds 1 to the slope in its ln alpha.
        slope, at_events = found.by_log_alpha(), sample.event_cells + 1
        slope[at_events] += 1
        log_h = shape * np.log(np.maximum(sample.edges, 1e-300 * scale) / scale)
        h = np.exp(log_h) * (sample.edges > 0)
        by_mass = slope.sum() - _MASS_WALL * (mass - 1 / mass)
        by_shape = np.sum(1 + log_h[at_events]) - slope @ (log_h * h - log_h[0] * h[0])
        by_scale = shape * (slope @ (h - h[0]) - len(at_events))
        return value - _MASS_WALL * (mass + 1 / mass), np.append(gradient, [by_mass, by_shape, by_scale])


def _maximise(objective: Objective, point: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """The maximum over `point + basis @ step`, and the inverse of minus the Hessian there.

    Each round climbs by BFGS, differences the gradient, and rescales the basis to true standard errors. One
    round is enough unless the first basis was far off, as it is with very strong effects.
    """
    size = basis.shape[1]
    if not size:
        return point, basis @ basis.T

    def descent(step: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):  # A trial step can go far astray.
            value, gradient = objective(point + basis @ step)
        if not np.isfinite(value + gradient.sum()):
            return np.inf, np.zeros(size)
        return -value, -gradient @ basis

    for _ in range(_ROUNDS):
        found = optimize.minimize(descent, np.zeros(size), jac=True, method="L-BFGS-B", options=_CLIMB)
        point = point + basis @ found.x
        slope = descent(np.zeros(size))[1]
        hessian = np.array([descent(step)[1] - slope for step in _DIFFERENCE * np.eye(size)]) / _DIFFERENCE
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        axes = axes / np.sqrt(np.maximum(np.abs(curvature), 1e-6))
        basis, newton = basis @ axes, -slope @ axes
        near = newton @ newton < 1 and curvature[0] > 1e-3 and curvature[-1] < 1e3
        if near and np.isfinite(descent(newton)[0]):
            # The gradient stays precise where the value does not, so Newton's step finishes the climb.
            point = point + basis @ newton
            if newton @ newton < 1e-6:
                return point, basis @ basis.T
    warn("CoxDirichlet did not converge, so its coefficients are in doubt. Try fewer covariates.")
    return point, basis @ basis.T
