"""Log-likelihoods of rows at risk on (start, stop], with their derivatives in a linear predictor."""

import numpy as np
from scipy.special import expit, log_ndtr

from ...arrays import Bools, Floats, vector_kernel

_SOFTNESS = 0.08  # how far above zero the linear link passes the origin, in crude rates
DISTRIBUTIONS = ("lognormal", "loglogistic", "weibull")


@vector_kernel
def relative_rates(predictor: Floats, linear: bool) -> Floats:
    """The hazard over the crude rate, in place: exp(predictor), or 1 + predictor kept positive."""
    flat = predictor.reshape(-1)
    if linear:
        for i in range(len(flat)):
            flat[i] = 0.5 * (flat[i] + 1 + np.sqrt((flat[i] + 1) ** 2 + 4 * _SOFTNESS**2))
        return predictor
    for i in range(len(flat)):
        # exp(x) as exp(x / 512) ** 512, to 1e-11. Unlike the library's exp, this compiles to vector code.
        y = min(max(flat[i], -30.0), 20.0) / 512
        e = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y / 5040))))))
        for _ in range(9):
            e *= e
        flat[i] = e
    return predictor


@vector_kernel
def cell_derivatives(
    rates: Floats, linear: bool, edges: Floats, start: Floats, stop: Floats, event: Bools, weight: Floats
) -> tuple[float, Floats, Floats]:
    """The log-likelihood of `relative_rates`, with time in units of one over the crude rate.

    Also returns the score and the Fisher information in each row's and cell's predictor; the second is
    written over `rates`.
    """
    total = 0.0
    score = np.empty_like(rates)
    lower, upper = edges[:-1], edges[1:]
    for i in range(len(stop)):
        last = 0
        for c in range(len(upper) - 1):
            last += upper[c] < stop[i]
        at_stop, expected = rates[i, last], 0.0
        for c in range(len(upper)):
            rate = rates[i, c]
            mass = weight[i] * rate * max(min(stop[i], upper[c]) - max(start[i], lower[c]), 0.0)
            slope = rate / (rate * rate + _SOFTNESS**2) if linear else 1.0  # of the log rate
            expected += mass
            score[i, c] = -mass * slope
            rates[i, c] = mass * slope * slope
        total -= expected
        if event[i]:
            total += weight[i] * np.log(at_stop)
            score[i, last] += weight[i] * (at_stop / (at_stop**2 + _SOFTNESS**2) if linear else 1.0)
    return total, score, rates


def standard_cumulative(distribution: str, z: Floats) -> Floats:
    """The cumulative hazard of the standardised log time."""
    if distribution == "lognormal":
        return np.asarray(-log_ndtr(-z))
    if distribution == "loglogistic":
        return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))
    return np.exp(np.minimum(z, 40.0))


def standard_terms(distribution: str, z: Floats, event: Bools) -> tuple[Floats, Floats, Floats]:
    """The log density (for an event) or log survival of z, its derivative, and minus its second one."""
    total = standard_cumulative(distribution, z)
    if distribution == "lognormal":
        log_density = -0.5 * z**2 - 0.5 * np.log(2 * np.pi)
        rate = np.exp(log_density + total)
        value = np.where(event, log_density, -total)
        return value, -np.where(event, z, rate), np.where(event, 1.0, rate * (rate - z))
    if distribution == "loglogistic":
        rate, times = expit(z), 1.0 + event
        return event * z - times * total, event - times * rate, times * rate * (1 - rate)
    return event * np.minimum(z, 40.0) - total, event - total, total
