"""Poisson regression trees in (time, covariates), grown on rows that are never split into intervals.

A node is a set of rows and a range of time cells. A tree is complete and stored by level: node k has the
children 2k + 1 and 2k + 2. `splits[k]` is (feature, cut), and bins up to the cut go left. A node that is not
split has `NO_CUT`, and so its value is that of its leftmost leaf.
"""

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints, vector_kernel

Bins = NDArray[np.uint16]

DEEPEST = 9
TIME = -1  # the feature of a split in time
NO_CUT = 1 << 20
_SHALLOW = 3  # levels that every tree has: enough for a box in time and two covariates
_MARGIN = 5.0  # over the chi-squared that the best of a node's cuts has by chance, for a split to be clear
_RIDGE = 4.0  # expected events that hold a leaf near no change


@vector_kernel
def grow(
    bins: Bins,
    size: int,
    expected: Floats,
    cell: Ints,
    events: Floats,
    rows: Ints,
    features: Ints,
    jitter: Floats,
    rate: float,
    design_effect: float,
) -> tuple[Ints, Floats, bool]:
    """One tree's splits, its leaves' changes in log hazard, and whether any split was clear.

    A split makes the share `rate` of its change. A clear one makes nearly all, and lets the tree go deeper.

    `expected` is (rows, cells), `events` lie in `cell`, and there are at most `size` bins. Runs of `jitter`
    are added to the gains: a clear jump is cut exactly, while on a slope trees cut in different places.
    """
    cells, nodes = expected.shape[1], 2**DEEPEST - 1
    splits, values = np.full((nodes, 2), TIME, np.int64), np.zeros(2 * nodes + 1)
    members = np.empty((DEEPEST, 2, len(rows)), np.int64)  # of the latest left and right node of each level
    members[0, 0], splits[:, 1] = rows, NO_CUT
    sums = np.empty((len(features) + 1, max(size, cells), 2))
    pending, depth, used = [(0, 0, 0, len(rows), 0, cells)], 1, 0
    chance, clear = design_effect * (2 * np.log(len(features) * size + cells) + _MARGIN), False
    while pending:
        node, level, side, count, low, high = pending.pop()
        own = members[level, side, :count]
        _add_up(bins, expected, cell, events, own, features, low, high, sums)
        used = (used + sums.size // 2) % (len(jitter) - sums.size // 2)
        gain, f, cut, whole, left, right = _best_cut(sums, jitter[used:])
        if gain < (-1e9 if level < _SHALLOW else chance):
            continue
        share, clear = max(rate, 1 - (chance / max(gain, chance)) ** 2), clear or gain > chance
        if node == 0:
            values[0] = share * whole
        left, right = values[node] + share * (left - whole), values[node] + share * (right - whole)
        feature, child, depth = features[f - 1] if f else TIME, 2 * node + 1, max(depth, level + 1)
        splits[node, 0], splits[node, 1], values[child], values[child + 1] = feature, cut, left, right
        if level + 1 < DEEPEST and (level + 1 < _SHALLOW or gain > chance):
            lefts = rights = 0
            for i in own:
                above = cell[i] > cut if feature == TIME else bins[i, feature] > cut
                members[level + 1, 0, lefts], members[level + 1, 1, rights] = i, i
                lefts, rights = lefts + (feature == TIME or not above), rights + above
            pending.append((child + 1, level + 1, 1, rights, cut + 1 if feature == TIME else low, high))
            pending.append((child, level + 1, 0, lefts, low, cut + 1 if feature == TIME else high))
    inner = 2**depth - 1
    for node in range(inner):
        if splits[node, 1] == NO_CUT:
            values[2 * node + 1] = values[2 * node + 2] = values[node]
    return splits[:inner].copy(), values[inner : 2 * inner + 1].copy(), clear


@vector_kernel
def _add_up(
    bins: Bins,
    expected: Floats,
    cell: Ints,
    events: Floats,
    rows: Ints,
    features: Ints,
    low: int,
    high: int,
    sums: Floats,
) -> None:
    """A node's observed and expected events by time cell, and then by each feature's bin."""
    sums.fill(0.0)
    in_time = np.zeros(high - low)
    for i in rows:
        part, mass = expected[i, low:high], 0.0
        for c in range(len(part)):
            in_time[c] += part[c]
            mass += part[c]
        count = events[i] if low <= cell[i] < high else 0.0
        sums[0, cell[i], 0] += count
        for f in range(len(features)):
            place = bins[i, features[f]]
            sums[f + 1, place, 0] += count
            sums[f + 1, place, 1] += mass
    for c in range(low, high):
        sums[0, c, 1] = in_time[c - low]


@vector_kernel
def _best_cut(sums: Floats, jitter: Floats) -> tuple[float, int, int, float, float, float]:
    """Its gain, its line of `sums`, its last left bin, and the log ratios of the node and its sides."""
    total, whole, size = sums[0, :, 0].sum(), sums[0, :, 1].sum(), sums.shape[1]
    ratio = (total + _RIDGE) / (whole + _RIDGE)
    whole *= ratio
    best, found = -np.inf, (-np.inf, 0, 0, 0.0, 0.0)
    for f in range(len(sums)):
        count = mass = 0.0
        for b in range(size - 1):
            count, mass = count + sums[f, b, 0], mass + ratio * sums[f, b, 1]
            if sums[f, b, 1] < 1e-9 or min(mass, whole - mass) < _RIDGE:
                continue
            gain = (count - mass) ** 2 / (mass + _RIDGE)
            gain += (total - count - whole + mass) ** 2 / (whole - mass + _RIDGE)
            if gain + jitter[f * size + b] > best:
                best, found = gain + jitter[f * size + b], (gain, f, b, count, mass)
    gain, f, b, count, mass = found
    left, right = (count + _RIDGE) / (mass + _RIDGE), (total - count + _RIDGE) / (whole - mass + _RIDGE)
    return (
        gain - (total - whole) ** 2 / (whole + _RIDGE),
        f,
        b,
        np.log(ratio),
        np.log(ratio * left),
        np.log(ratio * right),
    )


@vector_kernel
def multiply(rates: Floats, bins: Bins, splits: Ints, factors: Floats) -> None:
    """Multiply (rows, cells) by trees, with splits (trees, nodes, 2) and factors (trees, leaves)."""
    cells, nodes = rates.shape[1], splits.shape[1]
    pending = np.empty((nodes + 1, 3), np.int64)
    for i in range(len(rates)):
        steady = 1.0  # the product of the trees that treat all of this row's cells alike
        for tree in range(len(splits)):
            node, low, high, waiting = 0, 0, cells, 0
            while True:
                while node < nodes:
                    feature, cut = splits[tree, node, 0], splits[tree, node, 1]
                    if feature != TIME:
                        node = 2 * node + 1 + (bins[i, feature] > cut)
                        continue
                    if cut + 1 < high:
                        pending[waiting, 0], pending[waiting, 1] = 2 * node + 2, cut + 1
                        pending[waiting, 2], waiting, high = high, waiting + 1, cut + 1
                    node = 2 * node + 1
                factor = factors[tree, node - nodes]
                if high - low == cells:
                    steady *= factor
                else:
                    part = rates[i, low:high]
                    for c in range(len(part)):
                        part[c] *= factor
                if waiting == 0:
                    break
                waiting -= 1
                node, low, high = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        for c in range(cells):
            rates[i, c] *= steady
