"""Differences of log-gamma, digamma and trigamma that keep their precision.

Subtracting two library values fails when the step is small beside the argument: psi(1e9 + 0.001) - psi(1e9)
is off by 0.2%. Each function here moves its argument up to 10 by the recurrence, then differences
Stirling's series term by term.
"""

import math

import numpy as np

from ....arrays import Floats, kernel

# Below this, a prior mass is known by its logarithm alone. It is negligible beside any allowed constraint.
TINY = 1e-100

_STIRLING_FROM = 10.0  # From here, the first term that the series below leave out is under 1e-16.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_DIGAMMA_TERMS = tuple(b / (2 * r) for r, b in enumerate(_BERNOULLI, 1))
_LOG_GAMMA_TERMS = tuple(b / (2 * r * (2 * r - 1)) for r, b in enumerate(_BERNOULLI, 1))[::-1]


@kernel
def log_one_minus_exp(y: float) -> float:
    """ln(1 - exp(-y)), for y >= 0."""
    return math.log(-math.expm1(-y)) if y < math.log(2.0) else math.log1p(-math.exp(-y))


@kernel
def softplus(y: float) -> float:
    """ln(1 + exp(y))."""
    return max(y, 0.0) + math.log1p(math.exp(-abs(y)))


@kernel
def digamma_difference(a: float, c: float) -> float:
    """D(a, c) = psi(a + c) - psi(a), for a > 0 and c >= 0."""
    total = 0.0
    while a < _STIRLING_FROM:
        total += c / (a * (a + c))
        a += 1.0
    # `fall` is 1 - (a / (a + c))^p for p = 2, 4, ..., built without a subtraction of near equals.
    step = c / (a + c)
    double_step = step * (2.0 - step)
    fall, power, inverse_square = 0.0, 1.0, 1.0 / (a * a)
    for term in _DIGAMMA_TERMS:
        fall += (1.0 - fall) * double_step
        power *= inverse_square
        total += term * fall * power
    return total + math.log1p(c / a) + step / (2.0 * a)


@kernel
def trigamma_difference(a: float, c: float) -> float:
    """D1(a, c) = psi1(a) - psi1(a + c), for a > 0 and c >= 0."""
    total = 0.0
    while a < _STIRLING_FROM:
        step = c / (a + c)
        total += step * (2.0 - step) / (a * a)
        a += 1.0
    step = c / (a + c)
    double_step = step * (2.0 - step)
    fall, power, inverse_square = step, 1.0 / a, 1.0 / (a * a)
    total += step * power + 0.5 * double_step * inverse_square
    for term in _BERNOULLI:
        fall += (1.0 - fall) * double_step
        power *= inverse_square
        total += term * fall * power
    return total


@kernel
def trigamma(a: float) -> float:
    """psi1(a), for a > 0."""
    return trigamma_difference(a, 1e300)


@kernel
def scaled_digamma_difference(a: float, c: float) -> float:
    """a D(a, c), which stays finite as a underflows to zero."""
    return c / (a + c) + a * digamma_difference(a + 1.0, c) if c > 0.0 else 0.0


@kernel
def scaled_digamma_table(a: Floats, c: Floats) -> Floats:
    """a D(a, c), with shape (len(c), len(a))."""
    table = np.zeros((len(c), len(a)))
    for i in range(len(c)):
        for j in range(len(a)):
            table[i, j] = scaled_digamma_difference(a[j], c[i])
    return table


@kernel
def _stirling_remainder(z: float) -> float:
    inverse = 1.0 / z
    total = 0.0
    for term in _LOG_GAMMA_TERMS:
        total = total * inverse * inverse + term
    return total * inverse


@kernel
def log_gamma_cross(a: float, x: float, y: float, log_a: float, log_x: float) -> float:
    """W(a, x, y) = lnGamma(a + x + y) - lnGamma(a + x) - lnGamma(a + y) + lnGamma(a).

    This is -ln E[V^y] for V ~ Beta(a, x). The logarithms of a and x are read only where a has underflowed.
    """
    if y == 0.0 or log_x == -math.inf:
        return 0.0
    total = 0.0
    if a < TINY:
        total = softplus(log_x - log_a + math.log(y / (x + y)))
        a += 1.0
    excess = 0.0  # The recurrence's product less one, so that one logarithm serves all its steps.
    while a < _STIRLING_FROM:
        excess += (1.0 + excess) * (x * y / (a * (a + x + y)))
        if excess > 1e100:
            total += math.log(excess)
            excess = 0.0
        a += 1.0
    if excess > 0.0:
        total += math.log1p(excess)
    total += x * math.log1p(y / (a + x)) + y * math.log1p(x / (a + y))
    total -= (a - 0.5) * math.log1p(x * y / (a * (a + x + y)))
    far = _stirling_remainder(a + x + y) - _stirling_remainder(a + x)
    near = _stirling_remainder(a + y) - _stirling_remainder(a)
    return max(total + (far - near), 0.0)
