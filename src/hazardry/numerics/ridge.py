"""A ridge system by Cholesky's factors: a quarter of the work of inverting it, and less if most is shrunk."""

import numpy as np

from ..arrays import Floats, vector_kernel

_AT_ONCE = 4  # earlier rows taken from a later one in each sweep over it


@vector_kernel
def solve_ridge(
    information: Floats, linear: Floats, variances: Floats, faint: float
) -> tuple[Floats, Floats]:
    """With A = information + diag(1 / variances): A^-1 linear, and the diagonal of A^-1.

    `information` is positive semi-definite. Coefficients whose information times variance is under `faint`
    hardly move, so each is solved for as if the others of them were absent.

    Scaled by the prior, the system of the rest is U'U with no pivot below 1. `lower` is the inverse of U'.
    """
    size = len(linear)
    order, count = np.empty(size, np.int64), 0
    for i in range(size):
        is_faint = information[i, i] * variances[i] < faint
        order[size - 1 - (i - count) if is_faint else count] = i
        count += not is_faint
    scale, target, left = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        scale[i] = np.sqrt(variances[order[i]])
        target[i], left[i] = scale[i] * linear[order[i]], scale[i] ** 2 * information[order[i], order[i]]
    upper, lower = np.zeros((count + _AT_ONCE, size)), np.zeros((count + _AT_ONCE, count))
    multiples = np.zeros(count + _AT_ONCE)
    for j in range(count):
        own = information[order[j]]
        for i in range(j, size):
            upper[j, i] = own[np.uint64(order[i])] * scale[i] * scale[j]
        for i in range(j):
            multiples[i] = upper[i, j]
        for k in range(0, j, _AT_ONCE):
            _subtract(upper, j, k, multiples, np.uint64(j), np.uint64(size))
            _subtract(lower, j, k, multiples, np.uint64(0), np.uint64(min(k + _AT_ONCE, j)))
        factor = 1 / np.sqrt(1 + (0.0 if upper[j, j] < 0 else upper[j, j]))  # rounding can take it below 0
        lower[j, j], solved = 1.0, factor * target[j]
        row, rest, unexplained = upper[j, j + 1 :], target[j + 1 :], left[j + 1 :]
        for i in range(len(row)):
            row[i] *= factor
            rest[i] -= row[i] * solved
            unexplained[i] -= row[i] ** 2
        for i in range(j + 1):
            lower[j, i] *= factor
        target[j] = solved
    mean, spread = np.zeros(size), np.zeros(size)
    for i in range(count, size):
        spread[i] = 1 / (1 + max(left[i], 0.0))
        mean[i] = target[i] * spread[i]
    for j in range(count):
        solved = target[j]
        for i in range(np.uint64(count), np.uint64(size)):
            solved -= upper[j, i] * mean[i]
        for i in range(j + 1):
            mean[i] += lower[j, i] * solved
            spread[i] += lower[j, i] ** 2
    for i in range(size):
        target[order[i]], left[order[i]] = scale[i] * mean[i], variances[order[i]] * spread[i]
    return target, left


@vector_kernel
def _subtract(table: Floats, j: int, k: int, multiples: Floats, first: np.uint64, stop: np.uint64) -> None:
    """From these columns of row j, take multiples of the four rows from k."""
    a, b, c, d = multiples[k], multiples[k + 1], multiples[k + 2], multiples[k + 3]
    for i in range(first, stop):
        table[j, i] -= a * table[k, i] + b * table[k + 1, i] + c * table[k + 2, i] + d * table[k + 3, i]
