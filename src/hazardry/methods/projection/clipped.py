"""The exact integral of a piecewise polynomial's positive part."""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from ...arrays import Floats, Ints, kernel
from .piecewise import Piecewise, locate

_ROOT_TOLERANCE = 1e-9  # the integral's error is of the order of its square
_ROOT_STEPS = 60  # twice what bisection alone would need


def positive_integral(space: Piecewise, coefficients: Floats, points: Floats) -> Floats:
    """Integrate max(f, 0) from the first edge to each of the increasing `points`.

    Each row of `coefficients` combines the functions of `space` into one f. The shape is (rows, points).
    """
    cells, local = locate(space.edges, points)
    powers = _to_powers(space.terms) @ space.coefficients[: cells.max(initial=0) + 1]
    by_row = (coefficients @ powers.reshape(-1, len(space)).T).reshape(len(coefficients), *powers.shape[:2])
    return _integrate(by_row, np.diff(space.edges) / 2, cells, np.minimum(local, 1.0))


@cache
def _to_powers(terms: int) -> Floats:
    columns = [chebyshev.cheb2poly(unit) for unit in np.eye(terms)]
    return np.column_stack([np.pad(column, (0, terms - len(column))) for column in columns])


@kernel
def _integrate(powers: Floats, half_widths: Floats, cells: Ints, local: Floats) -> Floats:
    """`powers` is (rows, cells, terms), in increasing powers of the place in the cell, from -1 to 1."""
    rows, count, terms = powers.shape
    result = np.empty((rows, len(cells)))
    table = np.zeros((terms + 1, terms + 1))  # row 0 is the integral, row 1 f, and then its derivatives
    cuts = np.empty(terms + 1)
    for i in range(rows):
        total, k = 0.0, 0
        for c in range(count):
            for j in range(terms):
                table[0, j + 1], table[1, j] = powers[i, c, j] / (j + 1), powers[i, c, j]
            left = -1.0
            for piece in range(_sign_changes(table, cuts) + 1):
                right = cuts[piece]
                scale = half_widths[c] if _value(table, 1, (left + right) / 2) > 0 else 0.0
                base = _value(table, 0, left)
                while k < len(cells) and cells[k] == c and local[k] <= right:
                    result[i, k] = total + scale * max(_value(table, 0, local[k]) - base, 0.0)
                    k += 1
                total += scale * max(_value(table, 0, right) - base, 0.0)
                left = right
    return result


@kernel
def _value(table: Floats, row: int, z: float) -> float:
    value = 0.0
    for j in range(len(table) - 1 - row, -1, -1):
        value = value * z + table[row, j]
    return value


@kernel
def _sign_changes(table: Floats, cuts: Floats) -> int:
    """Put in `cuts` the places in (-1, 1) where row 1 changes sign, then 1, and return their number.

    A polynomial is monotone between the sign changes of its derivative, so they bracket its own. The search
    starts from the first derivative whose constant term outweighs the others, as that has none.
    """
    top = 1
    while True:
        others = 0.0
        for j in range(1, len(table) - top):
            others += abs(table[top, j])
        if not others > abs(table[top, 0]):
            break
        for j in range(1, len(table) - top):
            table[top + 1, j - 1] = j * table[top, j]
        top += 1
    found, cuts[0] = 0, 1.0
    for row in range(top - 1, 0, -1):
        brackets, found = found + 1, 0
        left, at_left = -1.0, _value(table, row, -1.0)
        for bracket in range(brackets):
            right = cuts[bracket]
            at_right = _value(table, row, right)
            if (at_left > 0) != (at_right > 0):
                low, high, z = left, right, (left + right) / 2
                for _ in range(_ROOT_STEPS):  # Newton's method, kept within the bracket
                    value = _value(table, row, z)
                    low, high = (z, high) if (value > 0) == (at_left > 0) else (low, z)
                    last, z = z, z - value / _value(table, row + 1, z)
                    if not low <= z <= high:
                        z = (low + high) / 2
                    if abs(z - last) < _ROOT_TOLERANCE:
                        break
                cuts[found] = z
                found += 1
            left, at_left = right, at_right
        cuts[found] = 1.0
    return found
