"""Fits that estimate the mean hazard in each cell of a time grid."""

from abc import abstractmethod

import numpy as np

from ..arrays import Floats
from ..numerics.cells import curve_through_cells
from .fit import Fit


class CellFit(Fit):
    edges: Floats

    @abstractmethod
    def rates(self, x: Floats) -> Floats:
        """Shape (rows, cells)."""

    def mean_hazard(self, x: Floats, edges: Floats) -> Floats:
        return self.rates(x) if np.array_equal(edges, self.edges) else super().mean_hazard(x, edges)

    def hazard(self, x: Floats, times: Floats) -> Floats:
        return curve_through_cells(self.rates(x), self.edges, times, cumulative=False)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return curve_through_cells(self.rates(x), self.edges, times, cumulative=True)
