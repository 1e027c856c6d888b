"""Growing trees one after another."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...data.block import Block
from ...fitting.likelihood import RowHazards, drawn_times, time_before_event
from ...model.fit import CellFit
from ...numerics.cells import cell_of, time_at_risk
from .kernels import BINS, NODES, Bins, grow, multiply

# Each tree sees a random part of the data, as in stochastic boosting: it is quicker, and errs less.
_SUBJECT_SHARE = 0.6
_FEWEST_FEATURES, _MOST_FEATURES = 4, 24  # half of them, within these


class Run:
    """One sequence of trees, grown on some rows and scored on the others.

    Trees compare observed with expected events. An event in an interval is expected over the part of the
    interval that probably passed before it, which is worked out again whenever the run is scored.
    """

    def __init__(self, block: Block, bins: Bins, start: CellFit, training: Bools, seed: int) -> None:
        edges, lower, every = start.edges, block.survived_to, np.arange(len(block))
        exposure, rates = time_at_risk(edges, block.start, lower), start.rates(block.x)
        self._block, self._bins, self._training = block, bins, training
        self._cell, self._events = cell_of(edges, block.stop), block.weight * block.event
        self._last, self._width = (every, self._cell), block.stop - lower
        self._known, self._inferred = exposure[self._last], np.zeros(len(block))  # time in the last cell
        self._expected = rates * exposure * block.weight[:, None]
        self._infer(rates[self._last])
        self._rng = np.random.default_rng(seed)
        self.grown: list[tuple[Ints, Floats]] = []

    def _infer(self, rate: Floats) -> None:
        if self._width.any():
            self._inferred = time_before_event(rate, self._width)
            self._expected[self._last] = rate * (self._known + self._inferred) * self._block.weight

    def extend(self, rate: float) -> None:
        rng, count, subject = self._rng, self._bins.shape[1], self._block.subject
        rows = np.flatnonzero(self._training & (rng.random(subject[-1] + 1) < _SUBJECT_SHARE)[subject])
        features = rng.permutation(count)[: np.clip(count // 2, _FEWEST_FEATURES, _MOST_FEATURES)]
        jitter = rng.standard_exponential((NODES, len(features) + 1, max(BINS, self._expected.shape[1])))
        splits, values = grow(self._bins, self._expected, self._cell, self._events, rows, features, jitter)
        self.grown.append((splits, rate * values))
        multiply(self._expected, self._bins, splits[None], np.exp(rate * values)[None])

    def scores(self) -> Floats:
        """The log-likelihood of the held-out rows and of the training rows."""
        weight = self._block.weight
        rate = (
            self._expected[self._last] / np.maximum(weight * (self._known + self._inferred), 1e-300) + 1e-300
        )
        found = RowHazards(self._expected.sum(axis=1) / weight - rate * self._inferred, rate)
        self._infer(rate)
        return self._totals(found)

    def _totals(self, found: RowHazards) -> Floats:
        values = self._block.weight * found.log_likelihood(self._block)
        return np.array([values[~self._training].sum(), values[self._training].sum()])


class IntervalRun(Run):
    """For intervals that span several cells. Whenever it is scored, each event's cell is drawn anew."""

    def __init__(self, block: Block, bins: Bins, start: CellFit, training: Bools, seed: int) -> None:
        super().__init__(block, bins, start, training, seed)
        self._edges, self._rates = start.edges, start.rates(block.x) + 1e-300
        self._place_events()

    def _place_events(self) -> None:
        block = drawn_times(self._rates, self._edges, self._block, self._rng)
        self._cell = cell_of(self._edges, block.stop)
        self._expected = (
            self._rates * time_at_risk(self._edges, block.start, block.stop) * block.weight[:, None]
        )

    def extend(self, rate: float) -> None:
        super().extend(rate)
        splits, values = self.grown[-1]
        multiply(self._rates, self._bins, splits[None], np.exp(values)[None])

    def scores(self) -> Floats:
        self._place_events()
        return self._totals(RowHazards.of(self._rates, self._edges, self._block))


def stacked(runs: Sequence[Run], count: int) -> tuple[Ints, Floats]:
    """The splits and values of the first trees of each run."""
    splits = np.array([[tree[0] for tree in run.grown[:count]] for run in runs], dtype=np.int64)
    values = np.array([[tree[1] for tree in run.grown[:count]] for run in runs])
    return splits.reshape(len(runs), count, NODES, 2), values.reshape(len(runs), count, NODES + 1)
