"""Many ridge systems at once, by Cholesky's factors: a quarter of the work of inverting each."""

import numpy as np

from ..arrays import Floats, vector_kernel

_AT_ONCE = 4  # earlier rows taken from a later one in each sweep over it


def solve_ridge(information: Floats, linear: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """With A = information + diag(1 / variances): A^-1 linear, and the diagonal of A^-1.

    `information` is positive semi-definite. Leading axes are separate problems, and broadcast.
    """
    size = information.shape[-1]
    shape = (*np.broadcast_shapes(information.shape[:-2], linear.shape[:-1], variances.shape[:-1]), size)
    count = int(np.prod(shape[:-1]))
    matrices = np.array(information, order="C").reshape(int(np.prod(information.shape[:-2])), size, size)
    linear, variances = (np.array(np.broadcast_to(v, shape), order="C") for v in (linear, variances))
    _solve_in_place(matrices, linear.reshape(count, size), variances.reshape(count, size))
    return linear, variances


@vector_kernel
def _solve_in_place(matrices: Floats, linear: Floats, variances: Floats) -> None:
    """Scaled by the prior, a system is U'U with no pivot below 1. `lower` is the inverse of U'."""
    size = linear.shape[1]
    upper, lower = np.zeros((size + _AT_ONCE, size)), np.zeros((size + _AT_ONCE, size))
    multiples = np.zeros(size + _AT_ONCE)
    for p in range(len(linear)):
        matrix, scale = matrices[p % len(matrices)], np.sqrt(variances[p])
        target, mean, spread = scale * linear[p], np.zeros(size), np.zeros(size)
        upper[:], lower[:], multiples[:] = 0.0, 0.0, 0.0
        for j in range(size):
            row, inverse, own = upper[j, j:], lower[j, : j + 1], matrix[j, j:]
            scales = scale[j:]
            for i in range(len(row)):
                row[i] = own[i] * scales[i] * scales[0]
            for i in range(j):
                multiples[i], inverse[i] = upper[i, j], 0.0
            first, stop = np.uint64(j), np.uint64(size)
            for k in range(0, j, _AT_ONCE):
                _subtract(upper, j, k, multiples, first, stop)
                _subtract(lower, j, k, multiples, np.uint64(0), np.uint64(min(k + _AT_ONCE, j)))
            pivot = 1 + (0.0 if row[0] < 0 else row[0])  # rounding can take it below 1
            inverse[j], factor, solved = 1.0, 1 / np.sqrt(pivot), 0.0
            for i in range(len(row)):
                row[i] *= factor
            for i in range(j + 1):
                inverse[i] *= factor
                solved += inverse[i] * target[i]
            for i in range(j + 1):
                mean[i] += inverse[i] * solved
                spread[i] += inverse[i] ** 2
        for i in range(size):
            linear[p, i], variances[p, i] = scale[i] * mean[i], variances[p, i] * spread[i]


@vector_kernel
def _subtract(table: Floats, j: int, k: int, multiples: Floats, first: np.uint64, stop: np.uint64) -> None:
    """From these columns of row j, take multiples of the four rows from k."""
    a, b, c, d = multiples[k], multiples[k + 1], multiples[k + 2], multiples[k + 3]
    for i in range(first, stop):
        table[j, i] -= a * table[k, i] + b * table[k + 1, i] + c * table[k + 2, i] + d * table[k + 3, i]
