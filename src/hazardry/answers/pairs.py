"""Weighted counts of the pairs that predictions put in the right order, in n log n steps."""

import numpy as np

from ..arrays import Bools, Floats, Ints, kernel
from .empirical import FLOAT_ERROR


def ranks(risk: Floats) -> Ints:
    """From 1. Rounding can differ between equal rows, and must not break their tie."""
    distinct, place = np.unique(risk, return_inverse=True)
    return np.cumsum(np.diff(distinct, prepend=-np.inf) > FLOAT_ERROR / 10 * distinct, dtype=np.int64)[place]


def pair_totals(rank: Ints, key: Ints, early: Floats, late: Floats) -> tuple[Floats, Floats]:
    """Of the pairs with key[i] < key[j], which weigh early[i] * late[j] and agree if i has the higher rank.

    Each row's totals as the i of a pair, and as the j. Both have two lines: the pairs that agree, and all.
    """
    return (
        early * _later(rank, key, late),
        late * _later(rank.max() + 1 - rank, -key, early),
    )


def _later(rank: Ints, key: Ints, weight: Floats) -> Floats:
    """For each row, the weight of those with a greater key: the part that it outranks, and all."""
    count = len(rank)
    order = np.argsort(np.r_[-2 * key, 1 - 2 * key])  # in a tie, rows ask before any is added
    rows, asks = order % count, order < count
    result = np.empty((2, count))
    result[:, rows[asks]] = outranked(rank[rows], weight[rows], asks)[:, asks]
    return result


@kernel
def outranked(rank: Ints, weight: Floats, asks: Bools) -> Floats:
    """Add weights at ranks (from 1) to a Fenwick tree, in order. An entry that asks adds nothing.

    Shape (2, entries): for each that asks, the weight below its rank plus half of that at it, and all held.
    """
    tree, tied = np.zeros(len(rank) + 1), np.zeros(len(rank) + 1)
    result, held = np.zeros((2, len(rank))), 0.0
    for i in range(len(rank)):
        k = rank[i]
        if asks[i]:
            below = -tied[k] / 2
            while k > 0:
                below += tree[k]
                k -= k & -k
            result[0, i], result[1, i] = below, held
        else:
            held += weight[i]
            tied[k] += weight[i]
            while k < len(tree):
                tree[k] += weight[i]
                k += k & -k
    return result
