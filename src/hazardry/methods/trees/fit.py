"""A hazard in time cells that trees may correct."""

from dataclasses import dataclass, field

import numpy as np

from ...arrays import Floats, Ints
from ...model.fit import CellFit, Fit
from ...model.records import expect, increasing, positions, storable
from .binning import Binning
from .kernels import NO_CUT, NODES, TIME, multiply


@storable("trees")
@dataclass(frozen=True)
class TreesFit(CellFit):
    """A level in each cell, times a first fit if there is one, times the geometric mean of runs of trees."""

    edges: Floats
    levels: Floats
    start: Fit | None = None
    binning: Binning = field(default_factory=Binning)
    splits: Ints = field(default_factory=lambda: np.zeros((1, 0, NODES, 2), np.int64))  # runs, trees, nodes
    values: Floats = field(default_factory=lambda: np.zeros((1, 0, NODES + 1)))  # log factors at the leaves

    def rates(self, x: Floats) -> Floats:
        rates = (
            np.ones((len(x), 1)) if self.start is None else self.start.mean_hazard(x, self.edges)
        ) * self.levels
        if self.values.size:
            factors = np.exp(self.values / len(self.values)).reshape(-1, NODES + 1)
            multiply(rates, self.binning.bins(x), self.splits.reshape(-1, NODES, 2), factors)
        return rates

    def check(self, covariates: int) -> None:
        runs, trees = self.values.shape[:2]
        expect(increasing(self.edges), self.levels.shape == (len(self.edges) - 1,), runs)
        expect(self.splits.shape == (runs, trees, NODES, 2), self.values.shape == (runs, trees, NODES + 1))
        expect(
            positions(self.splits[..., 0], len(self.binning.columns), TIME),
            positions(self.splits[..., 1], NO_CUT + 1),
        )
