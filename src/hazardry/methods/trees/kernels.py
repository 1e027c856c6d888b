"""Poisson regression trees in (time, covariates), grown on rows that are never split into intervals.

A node is a set of rows and a range of time cells. A tree is complete and stored by level: node k has the
children 2k + 1 and 2k + 2. `splits[k]` is (feature, cut), and bins up to the cut go left.
"""

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints, vector_kernel

Bins = NDArray[np.uint8]

DEPTH = 3  # enough for a box in time and two covariates
NODES = 2**DEPTH - 1  # that split; there is one more leaf
BINS = 64  # places a cut to within 2% of the rows
TIME = -1  # the feature of a split in time
NO_CUT = 1 << 20
_RIDGE = 4.0  # expected events that hold a leaf near no change


@vector_kernel
def grow(
    bins: Bins, expected: Floats, cell: Ints, events: Floats, rows: Ints, features: Ints, jitter: Floats
) -> tuple[Ints, Floats]:
    """One tree's splits, and its leaves' changes in log hazard.

    `expected` is (rows, cells) and `events` lie in `cell`. `jitter` is added to the gain of each
    (node, feature + 1, cut): a clear jump is cut exactly, while on a slope trees cut in different places.
    """
    cells = expected.shape[1]
    splits, values = np.zeros((NODES, 2), np.int64), np.zeros(NODES + 1)
    members, sizes = np.empty((NODES, len(rows)), np.int64), np.zeros(NODES, np.int64)
    spans = np.zeros((NODES, 2), np.int64)
    for r in range(len(rows)):
        members[0, r] = rows[r]
    sizes[0], spans[0, 1] = len(rows), cells
    for node in range(NODES):
        low, high = spans[node, 0], spans[node, 1]
        observed = np.zeros((len(features) + 1, max(BINS, cells)))
        predicted = np.zeros((len(features) + 1, max(BINS, cells)))
        in_time = predicted[0, low:high]
        for r in range(sizes[node]):
            i = members[node, r]
            part, mass = expected[i, low:high], 0.0
            for c in range(len(part)):
                in_time[c] += part[c]
                mass += part[c]
            count = events[i] if low <= cell[i] < high else 0.0
            observed[0, cell[i]] += count
            for f in range(len(features)):
                observed[f + 1, bins[i, features[f]]] += count
                predicted[f + 1, bins[i, features[f]]] += mass
        total, whole = observed[0].sum(), predicted[0].sum()
        best, feature, cut = -np.inf, TIME, NO_CUT
        left = right = np.log((total + _RIDGE) / (whole + _RIDGE))
        for f in range(len(features) + 1):
            count = mass = 0.0
            for b in range(observed.shape[1] - 1):
                count, mass = count + observed[f, b], mass + predicted[f, b]
                if predicted[f, b] < 1e-9 or min(mass, whole - mass) < _RIDGE:
                    continue
                gain = (count - mass) ** 2 / (mass + _RIDGE) - (total - whole) ** 2 / (whole + _RIDGE)
                gain += (total - count - whole + mass) ** 2 / (whole - mass + _RIDGE)
                if gain + jitter[node, f, b] > best:
                    best, feature, cut = gain + jitter[node, f, b], features[f - 1] if f else TIME, b
                    left = np.log((count + _RIDGE) / (mass + _RIDGE))
                    right = np.log((total - count + _RIDGE) / (whole - mass + _RIDGE))
        splits[node, 0], splits[node, 1] = feature, cut
        child = 2 * node + 1
        if child >= NODES:
            values[child - NODES], values[child + 1 - NODES] = left, right
            continue
        middle = min(cut + 1, high)
        spans[child, 0], spans[child, 1] = low, middle if feature == TIME else high
        spans[child + 1, 0], spans[child + 1, 1] = middle if feature == TIME else low, high
        for r in range(sizes[node]):
            i = members[node, r]
            for side in range(2):
                members[child + side, sizes[child + side]] = i
                sizes[child + side] += cell[i] >= spans[child + side, 0] and (
                    feature == TIME or (bins[i, feature] > cut) == side
                )
    return splits, values


@vector_kernel
def multiply(rates: Floats, bins: Bins, splits: Ints, factors: Floats) -> None:
    """Multiply (rows, cells) by trees, with splits (trees, NODES, 2) and factors (trees, leaves)."""
    cells = rates.shape[1]
    changes = np.empty(cells + 1)  # the ratio of each cell's factor to the previous cell's
    pending = np.empty((DEPTH + 1, 3), np.int64)
    for i in range(len(rates)):
        for c in range(cells + 1):
            changes[c] = 1.0
        for tree in range(len(splits)):
            node, low, high, waiting = 0, 0, cells, 0
            while True:
                while node < NODES:
                    feature, cut = splits[tree, node, 0], splits[tree, node, 1]
                    if feature != TIME:
                        node = 2 * node + 1 + (bins[i, feature] > cut)
                        continue
                    if cut + 1 < high:
                        pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = (
                            2 * node + 2,
                            cut + 1,
                            high,
                        )
                        waiting, high = waiting + 1, cut + 1
                    node = 2 * node + 1
                changes[low] *= factors[tree, node - NODES]
                changes[high] /= factors[tree, node - NODES]
                if waiting == 0:
                    break
                waiting -= 1
                node, low, high = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        factor = 1.0
        for c in range(cells):
            factor *= changes[c]
            rates[i, c] *= factor
