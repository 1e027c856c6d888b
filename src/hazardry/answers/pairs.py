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
    return _later(rank, key, early, late), _later(rank.max() + 1 - rank, -key, late, early)


def _later(rank: Ints, key: Ints, own: Floats, weight: Floats) -> Floats:
    """Each row's `own` weight times that of those with a greater key: the part that it outranks, and all."""
    result, asking, added = np.zeros((2, len(rank))), np.flatnonzero(own), np.flatnonzero(weight)
    if len(asking) and len(added):
        # In a tie, rows ask before any is added. Sorted by rank too, they go through the tree in order.
        rows = np.r_[asking, added]
        turn = np.r_[-2 * key[asking], 1 - 2 * key[added]]
        order = np.argsort((turn - turn.min()) * (rank.max() + 1) + rank[rows])
        rows, asks = rows[order], order < len(asking)
        result[:, rows[asks]] = outranked(rank[rows], weight[rows], asks)[:, asks] * own[rows[asks]]
    return result


@kernel
def outranked(rank: Ints, weight: Floats, asks: Bools) -> Floats:
    """Add weights at ranks (from 1) to a Fenwick tree, in order. An entry that asks adds nothing.

    Shape (2, entries): for each that asks, the weight below its rank plus half of that at it, and all held.
    """
    tree, tied = np.zeros(rank.max() + 1), np.zeros(rank.max() + 1)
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
