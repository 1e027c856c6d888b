"""A convex combination of fits."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...model.fit import Fit
from ...model.records import expect, storable


@dataclass(frozen=True)
class Share:
    """What became of one member."""

    name: str
    description: str
    weight: float
    failure: str | None = None


@storable("mixture")
@dataclass(frozen=True)
class AggregateFit(Fit):
    fits: tuple[Fit, ...]  # of the members with weight
    weights: Floats
    shares: tuple[Share, ...] = ()  # of all the members

    def hazard(self, x: Floats, times: Floats) -> Floats:
        return np.tensordot(self.weights, [fit.hazard(x, times) for fit in self.fits], 1)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return np.tensordot(self.weights, [fit.cumulative(x, times) for fit in self.fits], 1)

    def at_own_times(self, x: Floats, times: Floats, cumulative: bool) -> Floats:
        return np.tensordot(self.weights, [fit.at_own_times(x, times, cumulative) for fit in self.fits], 1)

    def jump_times(self) -> Floats:
        return np.unique(np.concatenate([fit.jump_times() for fit in self.fits]))

    def check(self, covariates: int) -> None:
        expect(self.fits, self.weights.shape == (len(self.fits),))
