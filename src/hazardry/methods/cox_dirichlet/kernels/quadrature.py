"""The trapezoid rule for a tie block's integral, at a cost that barely grows with the block.

For members with constraints c, and a mass A that outlives them,

    I = integral over u > 0 of exp(-A u) prod(1 - exp(-c u)) / (1 - exp(-u)).

The rule runs in v = ln u, where the log integrand f is smooth and has one mode. A block enters f only through
a sum over its members of a smooth function of ln c, so `condense` can swap crowds of members for a few
weighted points. The other functions take such points and weights.
"""

import math

import numpy as np

from ....arrays import Floats, Ints, kernel
from .gamma import log_one_minus_exp

# Nodes reach this far below the mode of f. Rounding needs 36; the rest lets a tilted integrand reuse them.
_DEPTH = 42.0
_FIRST_NODES = 18  # On each side: at half a standard deviation apart, a normal curve falls by 40 over these.

# The summand is analytic within pi/2 of the real ln c axis, so 16 points on a width of 0.5 err by 1e-17.
_BIN_WIDTH = 0.5
_POINTS = 16
_ANGLES = np.pi * (np.arange(_POINTS) + 0.5) / _POINTS
_CHEBYSHEV = 0.5 + 0.5 * np.cos(_ANGLES)
_BARYCENTRIC = (-1.0) ** np.arange(_POINTS) * np.sin(_ANGLES)


@kernel
def _lagrange_basis(c: float, basis: Floats) -> None:
    """Fill `basis` with the weights that interpolate at c from the Chebyshev points of its bin."""
    position = math.log(c) / _BIN_WIDTH
    position -= math.floor(position)
    for k in range(_POINTS):
        # The offset matters only on a point itself, which then takes all the weight.
        basis[k] = _BARYCENTRIC[k] / (position - _CHEBYSHEV[k] + 1e-200)
    total = 0.0
    for k in range(_POINTS):
        total += basis[k]
    scale = 1.0 / total
    for k in range(_POINTS):
        basis[k] *= scale


@kernel
def condense(c: Floats) -> tuple[Floats, Floats, Ints]:
    """Points and weights whose weighted sums of smooth functions equal plain sums over `c`.

    Also returns each member's place: the index of its own point, or -1 - (the index of its bin's first point)
    where the bin was crowded enough to be interpolated. Weights can be negative.
    """
    place = np.empty(len(c), np.int64)
    lowest, highest = 1 << 30, -(1 << 30)
    for i in range(len(c)):
        place[i] = math.floor(math.log(c[i]) / _BIN_WIDTH)
        lowest, highest = min(lowest, place[i]), max(highest, place[i])
    count = np.zeros(highest - lowest + 1, np.int64)
    for i in range(len(c)):
        count[place[i] - lowest] += 1
    first, size = np.zeros(len(count), np.int64), 0
    for b in range(len(count)):
        first[b] = size
        size += min(count[b], _POINTS)

    points, weights, lost, basis = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(_POINTS)
    for b in range(len(count)):
        if count[b] > _POINTS:
            for k in range(_POINTS):
                points[first[b] + k] = math.exp((lowest + b + _CHEBYSHEV[k]) * _BIN_WIDTH)
    for i in range(len(c)):
        b = place[i] - lowest
        at = first[b]
        if count[b] <= _POINTS:
            points[at], weights[at], place[i] = c[i], 1.0, at
            first[b] += 1
            continue
        place[i] = -1 - at
        _lagrange_basis(c[i], basis)
        for k in range(_POINTS):  # Kahan's sum: plain addition of 100,000 equal terms drifts.
            term = basis[k] - lost[at + k]
            total = weights[at + k] + term
            lost[at + k] = (total - weights[at + k]) - term
            weights[at + k] = total
    return points, weights, place


@kernel
def expand(values: Floats, c: Floats, place: Ints, out: Floats) -> None:
    """Carry a smooth function's `values` at the condensed points back to the members, into `out`."""
    basis = np.zeros(_POINTS)
    for i in range(len(c)):
        if place[i] >= 0:
            out[i] = values[place[i]]
            continue
        _lagrange_basis(c[i], basis)
        total = 0.0
        for k in range(_POINTS):
            total += basis[k] * values[k - 1 - place[i]]
        out[i] = total


@kernel
def elasticity(y: float) -> float:
    """phi(y) = y / (exp(y) - 1): the derivative of ln(1 - exp(-y)) in ln y."""
    return y / math.expm1(y) if y < 700.0 else 0.0


@kernel
def log_integrand(v: float, outliving: float, points: Floats, weights: Floats) -> float:
    """f(v), where `outliving` is A."""
    u = math.exp(v)
    total = 0.0
    for k in range(len(points)):
        total += weights[k] * log_one_minus_exp(points[k] * u)
    return total + (v - log_one_minus_exp(u)) - outliving * u


@kernel
def _mode_and_step(outliving: float, points: Floats, weights: Floats) -> tuple[float, float]:
    size, total = 0.0, 0.0
    for k in range(len(points)):
        size += weights[k]
        total += weights[k] * points[k]
    low = math.log(size / (outliving + total / 2.0)) - 1e-6
    high = math.log((size + 1.0) / outliving) + 1e-6
    v, move, sharpness = (low + high) / 2.0, high - low, 1.0
    while abs(move) > 1e-8:
        u = math.exp(v)
        phi = elasticity(u)
        slope, sharpness = 1.0 - phi - outliving * u, 1.0 - phi * (phi + u)
        for k in range(len(points)):
            y = points[k] * u
            phi = elasticity(y)
            slope += weights[k] * phi
            sharpness += weights[k] * phi * (phi + y)
        low, high = (v, high) if slope > 0.0 else (low, v)
        # f'' = slope - sharpness. f is not always concave, so Newton's step must stay in the bracket.
        newton = slope / (sharpness - slope)
        trusted = low <= v + newton <= high and abs(newton) < abs(move) / 2.0
        move = newton if trusted else (low + high) / 2.0 - v
        v += move
    # The second limit resolves the sharp left edge of a large block that few outlive.
    return v, min(0.5 / math.sqrt(max(sharpness, 1.0)), 0.3 / (1.0 + math.log(size)), 0.25)


@kernel
def lay_nodes(outliving: float, points: Floats, weights: Floats) -> tuple[Floats, Floats, float, float]:
    """The rule for one block: nodes u (ascending), f - peak at each, the peak of f, and the step in ln u.

    The mode is a node.
    """
    mode, step = _mode_and_step(outliving, points, weights)
    peak = log_integrand(mode, outliving, points, weights)
    left, right = _FIRST_NODES, _FIRST_NODES
    while log_integrand(mode - left * step, outliving, points, weights) > peak - _DEPTH:
        left += left // 4
    while log_integrand(mode + right * step, outliving, points, weights) > peak - _DEPTH:
        right += right // 4
    u, drop = np.zeros(left + right + 1), np.zeros(left + right + 1)
    for k in range(len(u)):
        v = mode + (k - left) * step
        u[k] = math.exp(v)
        drop[k] = log_integrand(v, outliving, points, weights) - peak
    return u, drop, peak, step
