"""A hazard in time cells that trees may correct."""

from dataclasses import dataclass, field

import numpy as np

from ...arrays import Floats, Ints
from ...model.fit import Fit, SharingCellFit
from ...model.records import expect, increasing, positions, storable
from ...model.shared_rows import SharedRows
from .binning import Binning
from .kernels import DEEPEST, NO_CUT, TIME, multiply


@storable("trees")
@dataclass(frozen=True)
class TreesFit(SharingCellFit):
    """A level in each cell, times a first fit if there is one, times the geometric mean of runs of trees."""

    edges: Floats
    levels: Floats
    start: Fit | None = None
    binning: Binning = field(default_factory=Binning)
    splits: Ints = field(default_factory=lambda: np.zeros((1, 0, 1, 2), np.int64))  # runs, trees, nodes
    values: Floats = field(default_factory=lambda: np.zeros((1, 0, 2)))  # log factors at the leaves

    def rates_on(self, rows: SharedRows) -> Floats:
        # A few forests serve all the draws in turn.
        forest = self.binning, self.levels.tobytes(), self.splits.tobytes(), self.values.tobytes()
        rates = rows.part(forest, lambda _: self._grown(rows))
        return rates.copy() if self.start is None else rates * self.start.mean_on(rows, self.edges)

    def _grown(self, rows: SharedRows) -> Floats:
        rates, nodes = np.tile(self.levels, (len(rows.x), 1)), self.splits.shape[2]
        if self.values.size:
            factors = np.exp(self.values / len(self.values)).reshape(-1, nodes + 1)
            multiply(
                rates, rows.part(self.binning, self.binning.bins), self.splits.reshape(-1, nodes, 2), factors
            )
        return rates

    def check(self, covariates: int) -> None:
        runs, trees, leaves = self.values.shape
        expect(increasing(self.edges), self.levels.shape == (len(self.edges) - 1,), runs)
        expect(self.splits.shape == (runs, trees, leaves - 1, 2), leaves in 2 ** np.arange(1, DEEPEST + 1))
        expect(
            positions(self.splits[..., 0], len(self.binning.columns), TIME),
            positions(self.splits[..., 1], NO_CUT + 1),
        )
