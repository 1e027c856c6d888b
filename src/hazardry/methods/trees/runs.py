"""Growing trees one after another."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...data.block import Block
from ...fitting.likelihood import RowHazards, drawn_times, time_before_event
from ...model.fit import CellFit
from ...numerics.cells import cell_of, time_at_risk
from .kernels import NO_CUT, TIME, Bins, grow, multiply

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
        self._rng, self._size = np.random.default_rng(seed), int(bins.max(initial=0)) + 1
        self._jitter = self._rng.standard_exponential(3 * (_MOST_FEATURES + 1) * max(self._size, len(edges)))
        self.clear = True  # while every tree has had a clear split, the next sees all the data
        self.grown: list[tuple[Ints, Floats]] = []

    def _infer(self, rate: Floats) -> None:
        if self._width.any():
            self._inferred = time_before_event(rate, self._width)
            self._expected[self._last] = rate * (self._known + self._inferred) * self._block.weight

    def extend(self, rate: float, design_effect: float) -> None:
        rng, count, subject = self._rng, self._bins.shape[1], self._block.subject
        share, wanted = (1.0, count) if self.clear else (_SUBJECT_SHARE, count // 2)
        rows = np.flatnonzero(self._training & (rng.random(subject[-1] + 1) < share)[subject])
        features = rng.permutation(count)[: np.clip(wanted, _FEWEST_FEATURES, _MOST_FEATURES)]
        jitter = self._jitter[rng.integers(len(self._jitter) // 3) :]
        splits, values, clear = grow(
            self._bins,
            self._size,
            self._expected,
            self._cell,
            self._events,
            rows,
            features,
            jitter,
            rate,
            design_effect,
        )
        self.clear &= clear
        self.grown.append((splits, values))
        multiply(self._expected, self._bins, splits[None], np.exp(values)[None])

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

    def extend(self, rate: float, design_effect: float) -> None:
        super().extend(rate, design_effect)
        splits, values = self.grown[-1]
        multiply(self._rates, self._bins, splits[None], np.exp(values)[None])

    def scores(self) -> Floats:
        self._place_events()
        return self._totals(RowHazards.of(self._rates, self._edges, self._block))


def stacked(runs: Sequence[Run], count: int) -> tuple[Ints, Floats]:
    """The splits and values of the first trees of each run, all made as deep as the deepest."""
    leaves = max((len(values) for run in runs for _, values in run.grown[:count]), default=2)
    splits, values = (
        np.tile([TIME, NO_CUT], (len(runs), count, leaves - 1, 1)),
        np.empty((len(runs), count, leaves)),
    )
    for r, run in enumerate(runs):
        for k, (cuts, changes) in enumerate(run.grown[:count]):
            splits[r, k, : len(cuts)], values[r, k] = cuts, changes.repeat(leaves // len(changes))
    return splits, values
