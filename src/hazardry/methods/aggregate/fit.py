"""A convex combination of fits."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...model.fit import CellFit, Fit
from ...storage import storable


@storable("aggregate-share")
@dataclass(frozen=True)
class Share:
    """What became of one member."""

    name: str
    description: str
    weight: float
    failure: str | None = None


@storable("aggregate-fit")
@dataclass(frozen=True)
class AggregateFit(Fit):
    fits: tuple[Fit, ...]  # of the members with weight
    weights: Floats
    bounds: Floats  # (2, covariates): values beyond these are held at them
    shares: tuple[Share, ...] = ()  # of all the members
    notes: tuple[str, ...] = ()

    def hazard(self, x: Floats, times: Floats) -> Floats:
        x = np.clip(x, *self.bounds)
        return np.tensordot(self.weights, [fit.hazard(x, times) for fit in self.fits], 1)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        x = np.clip(x, *self.bounds)
        return np.tensordot(self.weights, [fit.cumulative(x, times) for fit in self.fits], 1)

    def jump_times(self) -> Floats:
        return np.unique(np.concatenate([fit.jump_times() for fit in self.fits]))

    def effective_parameters(self) -> float:
        return float(self.weights @ [fit.effective_parameters() for fit in self.fits])


@storable("regrouped-fit")
@dataclass(frozen=True)
class RegroupedFit(CellFit):
    """A fit seen through its increments between recorded times, so that it has no spikes between them."""

    fit: Fit
    edges: Floats
    factors: Floats  # by cell: they bring its expected events near to those observed

    def rates(self, x: Floats) -> Floats:
        return self.fit.mean_hazard(x, self.edges) * self.factors

    def effective_parameters(self) -> float:
        return self.fit.effective_parameters()
