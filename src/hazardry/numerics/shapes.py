"""Smooth shapes along one axis, tabulated at knots and ordered from plain to rough."""

import numpy as np
import scipy  # its parts load on first use, and prediction needs none

from ..arrays import Floats, Ints, kernel

_THIRD_DERIVATIVE = 0.02  # its weight in the penalty: enough that the plainest curve is nearly a parabola
_SKEWED = 1.7  # the ratio of the two tails' lengths past which an axis is warped


def quantiles(values: Floats, mass: Floats, shares: Floats) -> Floats:
    """Quantiles of increasing values. They are interpolated, so that rounding cannot make them jump."""
    return np.asarray(np.interp(shares * mass.sum(), np.cumsum(mass) - mass / 2, values))


def standardised(columns: Floats, mass: Floats) -> Floats:
    """Centre and scale along the first axis, for masses that sum to 1. A constant becomes zero."""
    centred = columns - mass @ columns
    spread = np.sqrt(mass @ centred**2)
    return centred / np.where(spread > 1e-12 * np.abs(columns).max(axis=0), spread, np.inf)


def warped(knots: Floats, mass: Floats) -> Floats | None:
    """A shifted logarithm that makes a skewed axis about symmetric, or None if it already is."""
    low, middle, high = quantiles(knots, mass, np.array([0.05, 0.5, 0.95]))
    short, long = sorted((middle - low, high - middle))
    if len(knots) < 4 or long <= _SKEWED * short:
        return None
    sign = 1.0 if high - middle > middle - low else -1.0
    distance = sign * (knots - middle)
    pole = max(short * long / (long - short), 0.002 * long - distance.min())
    return np.asarray(sign * np.log(distance + pole))


def smooth_shapes(position: Floats, mass: Floats, count: int) -> Floats:
    """Up to `count` centred functions of increasing positions, the first a line, orthonormal under `mass`.

    They are the cubic splines that also diagonalise a roughness penalty (a Demmler-Reinsch basis), so the
    data and the prior both treat their coefficients as nearly independent.
    """
    unit = (position - position[0]) / (position[-1] - position[0])
    line = standardised(unit[:, None], mass)
    if len(unit) < 3 or count < 2:
        return line
    shares = np.linspace(0, 1, count + 2)
    inner = (shares + quantiles(unit, mass, shares))[1:-1] / 2
    splines = scipy.interpolate.BSpline(np.r_[[0.0] * 4, inner, [1.0] * 4], np.eye(len(inner) + 4), 3)
    probes = np.linspace(0, 1, 101)
    second, third = splines(probes, 2), splines(probes, 3)
    penalty = (second.T @ second + _THIRD_DERIVATIVE * third.T @ third) / len(probes)
    basis = splines(unit)
    gram = basis.T @ (basis * mass[:, None])
    fit, vectors = scipy.linalg.eigh(gram, gram + 1e-4 * penalty)
    shapes = basis @ vectors[:, ::-1][:, 2 : min(count + 1, np.count_nonzero(fit > 1e-9))]
    shapes = standardised(shapes, mass)
    return np.hstack([line, shapes * np.where(shapes[-1] < 0, -1.0, 1.0)])


def locate(knots: Floats, values: Floats) -> Floats:
    """Each value's fractional position among the knots, held at the ends; len(knots) where it is missing."""
    return _locate(knots, np.array(values))


@kernel
def _locate(knots: Floats, values: Floats) -> Floats:
    """A binary search that takes all the values a step at a time, so that no step waits for a branch."""
    last = len(knots) - 1
    below, span = np.zeros(len(values), np.uint64), last
    while span > 1:
        half = np.uint64(span // 2)
        for i in range(len(values)):
            below[i] += half * np.uint64(knots[below[i] + half] <= values[i])
        span -= span // 2
    for i in range(len(values)):
        k, value = np.int64(below[i]), values[i]
        share = (value - knots[k]) / (knots[k + 1] - knots[k]) if last else 0.0
        values[i] = last + 1 if np.isnan(value) else k + min(max(share, 0.0), 1.0)
    return values


@kernel
def look_up(table: Floats, positions: Floats) -> Floats:
    """Interpolate the table's rows at `locate`'s positions. The result has shape (columns, positions)."""
    values, last = np.empty((table.shape[1], len(positions))), len(table) - 1
    rows, shares = np.empty(len(positions), np.uint32), np.empty(len(positions))
    for i in range(len(positions)):
        position = min(positions[i], last) if positions[i] > 0 else 0.0  # an index that overflowed is NaN
        rows[i] = np.int32(position)
        shares[i] = positions[i] - np.int32(position)
    lines = np.empty((len(table), 2))
    for k in range(table.shape[1]):
        for row in range(len(table)):
            lines[row, 0], lines[row, 1] = table[row, k], table[min(row + 1, last), k] - table[row, k]
        for i in range(len(positions)):
            values[k, i] = lines[rows[i], 0] + shares[i] * lines[rows[i], 1]
    return values


def nearest(positions: Floats) -> Ints:
    return (positions + 0.5).astype(np.int64)
