"""Growing trees one after another."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...data.block import Block
from ...model.fit import CellFit
from ...numerics.cells import cell_of, time_at_risk
from . import kernels as trees

_MOST_FEATURES = 24  # tried by one tree


class Run:
    """One sequence of trees, grown on some rows and scored on the others."""

    def __init__(self, block: Block, bins: trees.Bins, start: CellFit, training: Bools, seed: int) -> None:
        edges = start.edges
        exposure = time_at_risk(edges, block.start, block.stop)
        self._expected = start.rates(block.x) * exposure * block.weight[:, None]
        self._bins, self._cell, self._events = bins, cell_of(edges, block.stop), block.weight * block.event
        self._training, self._subject = training, block.subject
        self._event_rows = np.flatnonzero(self._events * self._expected[np.arange(len(block)), self._cell])
        self._rng = np.random.default_rng(seed)
        self.grown: list[tuple[Ints, Floats]] = []

    def extend(self, rate: float) -> None:
        rng, count = self._rng, self._bins.shape[1]
        rows = np.flatnonzero(self._training & (rng.random(self._subject[-1] + 1) < 0.6)[self._subject])
        features = rng.permutation(count)[: min(max(count // 2, 4), _MOST_FEATURES)]
        cuts = max(trees.BINS, self._expected.shape[1])
        luck = rng.standard_exponential((trees.NODES, len(features) + 1, cuts))
        splits, values = trees.grow(
            self._bins, self._expected, self._cell, self._events, rows, features, luck
        )
        self.grown.append((splits, rate * values))
        trees.multiply(self._expected, self._bins, splits[None], np.exp(rate * values)[None])

    def scores(self) -> Floats:
        """The log-likelihood of the held-out rows and of the training rows, up to constants."""
        values, events = -self._expected.sum(axis=1), self._event_rows
        values[events] += self._events[events] * np.log(self._expected[events, self._cell[events]])
        return np.array([values[~self._training].sum(), values[self._training].sum()])


def stacked(runs: Sequence[Run], count: int) -> tuple[Ints, Floats]:
    """The splits and values of the first trees of each run."""
    splits = np.array([[tree[0] for tree in run.grown[:count]] for run in runs], dtype=np.int64)
    values = np.array([[tree[1] for tree in run.grown[:count]] for run in runs])
    return splits.reshape(len(runs), count, trees.NODES, 2), values.reshape(len(runs), count, trees.NODES + 1)
