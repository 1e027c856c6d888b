"""Lifetime laws: log time has a location and a scale that depend on the covariates."""

from dataclasses import dataclass

import numpy as np
import scipy

from ...arrays import Bools, Floats, vector_kernel
from ...data.block import Block
from ...fitting.likelihood import Derivatives, interval_derivatives

DISTRIBUTIONS = ("lognormal", "loglogistic", "weibull")
_FARTHEST = 40.0  # standardised log times past this would overflow, and have no survivors in any law
_WIDEST_LOCATION = 1000.0  # in spreads of log time: past any data, and short of losing a hazard to rounding
_EARLIEST = 1e-12  # of the range: the hazard at time 0, which may have no limit, is read here
_SURE_END = 50.0  # a cumulative hazard in one cell that leaves nobody
_WIDEST_LOG_SCALE = 5.0  # 150 times narrower or wider than all the log times together


@dataclass(frozen=True)
class LifetimeLink:
    """The channels are the location, the log scale, and their sum.

    The third adds nothing to the hazard: it carries the Hessian's cross term, so that the information is
    diagonal as it is for time cells.
    """

    edges: Floats
    distribution: str
    centre: float  # of log time, at a predictor of zero
    spread: float

    channels = 3
    LOCATION = np.array([1.0, 0.0, 1.0])
    SCALE = np.array([0.0, 1.0, 1.0])

    def rates(self, predictor: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            z = _outer(self._position(self.edges), predictor[:, 0].copy(), self._sharpness(predictor))
        return _cell_means(standard_cumulative(self.distribution, z), z, np.diff(self.edges))

    def cumulative(self, predictor: Floats, times: Floats) -> Floats:
        """The law's own, from time 0, with shape (rows, times)."""
        z = self._standardised(predictor, times)
        # A Weibull's goes on along its tangent where it would overflow, so that it never stops growing.
        growth = 1 + np.maximum(z - _FARTHEST, 0.0) if self.distribution == "weibull" else 1.0
        return np.asarray(standard_cumulative(self.distribution, z) * growth)

    def hazard(self, predictor: Floats, times: Floats) -> Floats:
        times = np.maximum(times, _EARLIEST * self.edges[-1])
        rates = -standard_terms(self.distribution, self._standardised(predictor, times), np.False_)[1]
        return np.asarray(rates * self._sharpness(predictor)[:, None] / (self.spread * times))

    def _standardised(self, predictor: Floats, times: Floats) -> Floats:
        location = np.clip(predictor[:, :1], -_WIDEST_LOCATION, _WIDEST_LOCATION)
        with np.errstate(divide="ignore"):
            return np.asarray((self._position(times) - location) * self._sharpness(predictor)[:, None])

    def derivatives(self, predictor: Floats, block: Block) -> Derivatives:
        location, sharpness, lower = predictor[:, 0], self._sharpness(predictor), block.survived_to

        def log_survival(times: Floats, rows: Bools) -> Floats:
            result, rows = np.zeros((6, len(block))), rows & (times > 0)
            result[:, rows] = self._terms(times[rows], np.False_, location[rows], sharpness[rows])
            return result

        wide = lower < block.stop
        terms = self._terms(block.stop, block.event & ~wide, location, sharpness)
        if wide.any():
            before = log_survival(lower, wide)[:, wide]
            terms[:, wide] = before + _interval_terms(before - terms[:, wide])
        if block.start.any():
            terms -= log_survival(block.start, block.start > 0)
        value, by_location, by_scale, location2, cross, scale2 = terms * block.weight
        score = np.column_stack([by_location, by_scale, np.zeros(len(block))])
        return Derivatives(value.sum(), score, np.column_stack([location2 - cross, scale2 - cross, cross]))

    def _terms(self, times: Floats, event: Bools | np.bool_, location: Floats, sharpness: Floats) -> Floats:
        """The log density or log survival, its two derivatives, and minus its three second ones."""
        z = (self._position(times) - location) * sharpness
        value, slope, curvature = standard_terms(self.distribution, z, event)
        cross = curvature * z - slope
        value = value + event * np.log(sharpness / self.spread)
        first = -slope * sharpness, -slope * z - event
        return np.array([value, *first, curvature * sharpness**2, cross * sharpness, cross * z])

    def _position(self, times: Floats) -> Floats:
        return (np.log(times) - self.centre) / self.spread

    @staticmethod
    def _sharpness(predictor: Floats) -> Floats:
        return np.exp(-np.clip(predictor[:, 1], -_WIDEST_LOG_SCALE, _WIDEST_LOG_SCALE))


@vector_kernel
def _outer(positions: Floats, locations: Floats, sharpness: Floats) -> Floats:
    z = np.empty((len(locations), len(positions)))
    for i in range(len(locations)):
        location, scale = locations[i], sharpness[i]
        for c in range(len(positions)):
            z[i, c] = (positions[c] - location) * scale
    return z


@vector_kernel
def _cell_means(totals: Floats, z: Floats, widths: Floats) -> Floats:
    rates, inverse = np.empty((len(z), len(widths))), 1 / widths
    for i in range(len(z)):
        for c in range(len(widths)):
            # Far past a row's lifetime the increments lose their meaning, but must still end its survival.
            increment = min(max(totals[i, c + 1] - totals[i, c], 0.0), _SURE_END)
            rates[i, c] = (increment if z[i, c + 1] < _FARTHEST else _SURE_END) * inverse[c]
    return rates


def _interval_terms(mass: Floats) -> Floats:
    """The chain rule, from the six `_terms` of an interval's cumulative hazard to those of an event in it."""
    value, slope, curvature = interval_derivatives(np.maximum(mass[0], 1e-100))
    terms = mass * slope
    terms[0] = value
    terms[3:] += curvature * mass[[1, 1, 2]] * mass[[1, 2, 2]]
    return terms


def standard_cumulative(distribution: str, z: Floats) -> Floats:
    """The cumulative hazard of the standardised log time."""
    if distribution == "lognormal":
        return np.asarray(-scipy.special.log_ndtr(-z))
    if distribution == "loglogistic":
        return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))
    held = np.minimum(z, _FARTHEST)
    return np.exp(held, out=held)


def standard_terms(distribution: str, z: Floats, event: Bools | np.bool_) -> tuple[Floats, Floats, Floats]:
    """The log density (for an event) or log survival of z, its derivative, and minus its second one."""
    total = standard_cumulative(distribution, z)
    if distribution == "lognormal":
        log_density = -0.5 * z**2 - 0.5 * np.log(2 * np.pi)
        rate = np.exp(log_density + total)
        value = np.where(event, log_density, -total)
        return value, -np.where(event, z, rate), np.where(event, 1.0, rate * (rate - z))
    if distribution == "loglogistic":
        rate, times = scipy.special.expit(z), 1.0 + event
        return event * z - times * total, event - times * rate, times * rate * (1 - rate)
    return event * np.minimum(z, _FARTHEST) - total, event - total, total
