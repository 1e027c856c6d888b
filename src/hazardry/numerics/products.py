"""Sums over rows of products of features: the inner loop of Newton steps, and of a projection.

BLAS would form each weighted copy of the features in memory, and both halves of a symmetric result.
"""

import numpy as np

from ..arrays import Floats, Ints, vector_kernel

_TILE = 504  # rows at a time, which stay in the cache: a power of 2 would crowd them into a few of its sets
SIDE = 4  # of the square of sums that is held in registers


@vector_kernel
def weighted_products(
    features: Floats, chosen: Ints, group: Ints, weights: Floats, pair: Ints, channels: Floats, lines: Floats
) -> tuple[Floats, Floats]:
    """Two sums over rows, for `features` of shape (features, rows).

    The first is of chosen feature a times chosen feature b times weights[pair[group[a], group[b]]], for
    groups in increasing order. The second is of each feature times each column of `channels`, and then
    each of the `lines`.
    """
    count, size, width = len(features), len(chosen), channels.shape[1] + len(lines)
    square, cross = np.zeros((size, size)), np.zeros((count, width))
    left, right = np.zeros((max(size, count) + SIDE, _TILE)), np.zeros((max(size, width) + SIDE, _TILE))
    for start in range(0, len(channels), _TILE):
        rows = min(_TILE, len(channels) - start)
        part = channels[start : start + rows]
        for c in range(channels.shape[1]):
            for i in range(rows):
                right[c, i] = part[i, c]
        for k in range(len(lines)):
            _copy(lines[k, start : start + rows], right[channels.shape[1] + k])
        for a in range(count):
            _copy(features[a, start : start + rows], left[a])
        add_products(left, right, rows, 0, count, False, cross)
        for a in range(size):
            _copy(features[chosen[a], start : start + rows], left[a])
        first = 0
        while first < size:
            last = first
            for b in range(first, size):
                last += group[b] == group[first]
                weight = weights[pair[group[first], group[b]], start : start + rows]
                for i in range(rows):
                    right[b, i] = left[b, i] * weight[i]
            add_products(left, right, rows, first, last, True, square)
            first = last
    for a in range(size):
        for b in range(a):
            square[a, b] = square[b, a]
    return square, cross


@vector_kernel
def _copy(values: Floats, into: Floats) -> None:
    for i in range(len(values)):
        into[i] = values[i]


@vector_kernel
def add_products(
    left: Floats, right: Floats, rows: int, first: int, last: int, upper: bool, sums: Floats
) -> None:
    """Add left[a] . right[b] to sums[a, b], for a from `first` to `last`. `upper` skips most b below a.

    It reads up to `SIDE` lines past the last that it needs, so both tables must have those to spare.
    """
    for a in range(first, last, SIDE):
        for b in range(a if upper else 0, sums.shape[1], SIDE):
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
            for i in range(rows):
                p0, p1, p2, p3 = left[a, i], left[a + 1, i], left[a + 2, i], left[a + 3, i]
                q0, q1, q2, q3 = right[b, i], right[b + 1, i], right[b + 2, i], right[b + 3, i]
                s00, s01, s02, s03 = s00 + p0 * q0, s01 + p0 * q1, s02 + p0 * q2, s03 + p0 * q3
                s10, s11, s12, s13 = s10 + p1 * q0, s11 + p1 * q1, s12 + p1 * q2, s13 + p1 * q3
                s20, s21, s22, s23 = s20 + p2 * q0, s21 + p2 * q1, s22 + p2 * q2, s23 + p2 * q3
                s30, s31, s32, s33 = s30 + p3 * q0, s31 + p3 * q1, s32 + p3 * q2, s33 + p3 * q3
            found = s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33
            for j in range(min(SIDE, last - a)):
                for k in range(min(SIDE, sums.shape[1] - b)):
                    sums[a + j, b + k] += found[SIDE * j + k]
