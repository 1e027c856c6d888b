"""A hazard that trees have corrected."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...model.fit import CellFit
from ...storage import storable
from . import kernels as trees
from .binning import Binning


@storable("boosted-fit")
@dataclass(frozen=True)
class BoostedFit(CellFit):
    """A first fit times the geometric mean of some runs of trees."""

    start: CellFit
    binning: Binning
    splits: Ints  # (runs, trees, nodes, 2)
    values: Floats  # (runs, trees, leaves), on the log scale
    optimism: float

    @property
    def edges(self) -> Floats:  # type: ignore[override]
        return self.start.edges

    def rates(self, x: Floats) -> Floats:
        rates = self.start.rates(x)
        factors = np.exp(self.values / len(self.values)).reshape(-1, trees.NODES + 1)
        trees.multiply(rates, self.binning.bins(x), self.splits.reshape(-1, trees.NODES, 2), factors)
        return rates

    def effective_parameters(self) -> float:
        return self.start.effective_parameters() + self.optimism
