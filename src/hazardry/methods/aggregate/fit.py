"""A convex combination of fits."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...model.fit import Fit, SharingFit
from ...model.records import expect, storable
from ...model.shared_rows import SharedRows


@dataclass(frozen=True)
class Share:
    """What became of one member."""

    name: str
    description: str
    weight: float
    failure: str | None = None


@storable("mixture")
@dataclass(frozen=True)
class AggregateFit(SharingFit):
    fits: tuple[Fit, ...]  # of the members with weight
    weights: Floats
    shares: tuple[Share, ...] = ()  # of all the members

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        if len(self.fits) == 1 and self.weights[0] == 1:  # as in every draw
            return self.fits[0].read(rows, times, cumulative)
        total = self.weights[0] * self.fits[0].read(rows, times, cumulative)
        for weight, fit in zip(self.weights[1:], self.fits[1:], strict=True):
            total += weight * fit.read(rows, times, cumulative)
        return np.asarray(total)

    def jump_times(self) -> Floats:
        return np.unique(np.concatenate([fit.jump_times() for fit in self.fits]))

    def check(self, covariates: int) -> None:
        expect(self.fits, self.weights.shape == (len(self.fits),))
