"""What a block of tied events contributes: its integral I, and the law of the jump U that killed it.

U has density exp(-A u) prod(1 - exp(-c u)) / (1 - exp(-u)) / I. Each block takes the cheapest route that is
exact to rounding:

- One member: I is a difference of digammas.
- A block that is small beside its risk set: with B = A + (sum(c) - 1) / 2, the integrand is
  prod(c) u^(L-1) exp(-B u) times an even function of u that is close to 1. Four terms of that function's
  series, against the moments of Gamma(L, B), give I. Most ties in a large cohort go this way.
- Any other: the trapezoid rule.

Throughout, `outliving` is A, and `log_alpha` is the log of the prior's share of it, read only when A has
underflowed (then nobody survives the block, and A is that share).
"""

import math

import numpy as np

from ....arrays import Floats, kernel
from .gamma import TINY, digamma_difference, trigamma, trigamma_difference
from .quadrature import condense, elasticity, expand, lay_nodes

Series = tuple[float, float, float, float]

# ln(sinh(y/2) / (y/2)) in powers of y^2.
_LOG_SINH = (1 / 24, -1 / 2880, 1 / 181440, -1 / 9676800)
# Successive terms of the series shrink by at least this ratio, so the first one left out is below 1e-15.
_SERIES_RATIO = 1e-3


@kernel
def gamma_rate(outliving: float, c: Floats) -> float:
    """B, where the block's jump is near enough to Gamma(L, B) for the series; otherwise 0."""
    total, squares = 0.0, 1.0
    for value in c:
        total += value
        squares += value * value
    rate = outliving + (total - 1.0) / 2.0
    near = rate > 0.0 and squares * (len(c) + 10.0) ** 2 < 24.0 * _SERIES_RATIO * rate * rate
    return rate if near else 0.0


@kernel
def _series(rate: float, c: Floats) -> Series:
    """The coefficients of (B u)^2, ..., (B u)^8 in the even function."""
    unit = 1.0 / (rate * rate)
    p1, p2, p3, p4 = -unit, -(unit**2), -(unit**3), -(unit**4)
    for value in c:
        y = value * value * unit
        p1, p2, p3, p4 = p1 + y, p2 + y * y, p3 + y * y * y, p4 + y * y * y * y
    g1, g2, g3, g4 = _LOG_SINH[0] * p1, _LOG_SINH[1] * p2, _LOG_SINH[2] * p3, _LOG_SINH[3] * p4
    e2 = g2 + g1 * g1 / 2.0
    e3 = g3 + (2.0 * g2 * g1 + g1 * e2) / 3.0
    return g1, e2, e3, g4 + (3.0 * g3 * g1 + 2.0 * g2 * e2 + g1 * e3) / 4.0


@kernel
def _correction(series: Series, shape: float, shrink: float) -> float:
    """The mean of the even function, less one, when (B u)^2 is `shrink` times a squared Gamma(shape)."""
    total = 0.0
    for k in range(3, -1, -1):
        total = (total + series[k]) * (shape + 2 * k) * (shape + 2 * k + 1) * shrink
    return total


@kernel
def _series_terms(rate: float, c: Floats, gain: Floats) -> tuple[float, float]:
    size, series = float(len(c)), _series(rate, c)
    excess = _correction(series, size, 1.0)
    scale = 1.0 / (1.0 + excess)
    mean = size * (1.0 + _correction(series, size + 1.0, 1.0)) * scale
    # phi(y) = 1 - y/2 + y^2/12 - y^4/720 + y^6/30240, and the next term is below rounding.
    rising = size * (size + 1.0) * scale
    second = rising * (1.0 + _correction(series, size + 2.0, 1.0)) / 12.0
    rising *= (size + 2.0) * (size + 3.0)
    fourth = rising * (1.0 + _correction(series, size + 4.0, 1.0)) / 720.0
    rising *= (size + 4.0) * (size + 5.0)
    sixth = rising * (1.0 + _correction(series, size + 6.0, 1.0)) / 30240.0
    log_product, lost = 0.0, 0.0
    for i in range(len(c)):
        y = c[i] / rate
        gain[i] = 1.0 - y * mean / 2.0 + y * y * (second - y * y * (fourth - y * y * sixth))
        term = math.log(y) - lost
        total = log_product + term
        lost, log_product = (total - log_product) - term, total
    return log_product + math.lgamma(size) + math.log1p(excess), mean / rate


@kernel
def _quadrature_terms(outliving: float, c: Floats, gain: Floats) -> tuple[float, float]:
    points, weights, place = condense(c)
    u, drop, peak, step = lay_nodes(outliving, points, weights)
    total, mean, gains = 0.0, 0.0, np.zeros(len(points))
    for node in range(len(u)):
        height = math.exp(drop[node])
        total += height
        mean += height * u[node]
        for k in range(len(points)):
            gains[k] += height * elasticity(points[k] * u[node])
    for k in range(len(points)):
        gains[k] /= total
    expand(gains, c, place, gain)
    return peak + math.log(step * total), mean / total


@kernel
def block_terms(outliving: float, log_alpha: float, c: Floats, gain: Floats) -> tuple[float, float]:
    """ln I and A E[U] for one block. Fills `gain` with d ln I / d ln c = E[phi(c U)] for each member."""
    if outliving < TINY:
        for i in range(len(c)):
            gain[i] = 0.0
        return -log_alpha, 1.0
    if len(c) == 1:
        integral = digamma_difference(outliving, c[0])
        gain[0] = c[0] * trigamma(outliving + c[0]) / integral
        return math.log(integral), outliving * trigamma_difference(outliving, c[0]) / integral
    rate = gamma_rate(outliving, c)
    log_integral, mean = _series_terms(rate, c, gain) if rate else _quadrature_terms(outliving, c, gain)
    return log_integral, outliving * mean


@kernel
def _tilted_log_sum(u: Floats, drop: Floats, tilt: float) -> tuple[float, bool]:
    """ln sum(exp(drop - tilt u)), and whether these nodes still resolve and cover that integrand."""
    top = 0
    for node in range(len(u)):
        if drop[node] - tilt * u[node] > drop[top] - tilt * u[top]:
            top = node
    peak, total = drop[top] - tilt * u[top], 0.0
    for node in range(len(u)):
        total += math.exp(drop[node] - tilt * u[node] - peak)
    return peak + math.log(total), drop[top] > -2.0 and drop[0] - tilt * u[0] < peak - 35.0


@kernel
def _add_quadrature_hazards(
    outliving: float, log_alpha: float, c: Floats, new_c: Floats, out: Floats
) -> None:
    points, weights, _ = condense(c)
    laid_at = new_c[0] if outliving < TINY else 0.0
    u, drop, peak, step = lay_nodes(outliving + laid_at, points, weights)
    # ln I(A) less the scale of the current nodes, so that the large peak cancels before it is rounded.
    whole = -log_alpha - peak - math.log(step) if outliving < TINY else _tilted_log_sum(u, drop, 0.0)[0]
    for k in range(len(new_c)):
        tilted, covered = _tilted_log_sum(u, drop, new_c[k] - laid_at)
        if not covered:
            old_peak, old_step, laid_at = peak, step, new_c[k]
            u, drop, peak, step = lay_nodes(outliving + laid_at, points, weights)
            whole += (old_peak - peak) + math.log(old_step / step)
            tilted = _tilted_log_sum(u, drop, 0.0)[0]
        out[k] += max(whole - tilted, 0.0)


@kernel
def add_jump_hazards(outliving: float, log_alpha: float, c: Floats, new_c: Floats, out: Floats) -> None:
    """Add -ln E[exp(-new_c U)] = ln I(A) - ln I(A + new_c) to `out`. `new_c` ascends."""
    rate = gamma_rate(outliving, c)
    if rate:
        size, series = float(len(c)), _series(rate, c)
        excess = _correction(series, size, 1.0)
        for k in range(len(new_c)):
            tilted = _correction(series, size, (rate / (rate + new_c[k])) ** 2)
            out[k] += size * math.log1p(new_c[k] / rate) + math.log1p((excess - tilted) / (1.0 + tilted))
    elif len(c) == 1:
        whole = -log_alpha if outliving < TINY else math.log(digamma_difference(outliving, c[0]))
        for k in range(len(new_c)):
            out[k] += max(whole - math.log(digamma_difference(outliving + new_c[k], c[0])), 0.0)
    else:
        _add_quadrature_hazards(outliving, log_alpha, c, new_c, out)
