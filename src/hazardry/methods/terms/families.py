"""How a linear predictor, with one value for each row and channel, makes a hazard."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats
from ...data.block import Block
from ...storage import storable
from .likelihoods import cell_derivatives, relative_rates, standard_cumulative, standard_terms


@dataclass(frozen=True)
class Derivatives:
    log_likelihood: float
    score: Floats  # (rows, channels)
    information: Floats  # (rows, channels): minus the Hessian, which is diagonal in the channels


class Family(ABC):
    """Both methods may write over the predictor."""

    edges: Floats

    @abstractmethod
    def rates(self, predictor: Floats) -> Floats:
        """The mean hazard in each cell, with shape (rows, cells)."""

    @abstractmethod
    def derivatives(self, predictor: Floats, block: Block) -> Derivatives: ...


@storable("cell-family")
@dataclass(frozen=True)
class CellFamily(Family):
    """The channels are the time cells. Terms multiply the hazard, or with `linear`, add to it."""

    edges: Floats
    crude_rate: float
    linear: bool

    def rates(self, predictor: Floats) -> Floats:
        rates = relative_rates(predictor, self.linear)
        rates *= self.crude_rate
        return rates

    def derivatives(self, predictor: Floats, block: Block) -> Derivatives:
        edges, start, stop = (self.crude_rate * times for times in (self.edges, block.start, block.stop))
        rates = relative_rates(predictor, self.linear)
        return Derivatives(
            *cell_derivatives(rates, self.linear, edges, start, stop, block.event, block.weight)
        )


@storable("accelerated-family")
@dataclass(frozen=True)
class AcceleratedFamily(Family):
    """Log time has a location and a scale that depend on the covariates.

    The channels are the location, the log scale, and their sum. The third adds nothing to the hazard: it
    carries the Hessian's cross term, so that the information is diagonal as it is for time cells.
    """

    edges: Floats
    distribution: str
    centre: float  # of log time, at a predictor of zero
    spread: float

    LOCATION = np.array([1.0, 0.0, 1.0])
    SCALE = np.array([0.0, 1.0, 1.0])

    def rates(self, predictor: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            z = (self._position(self.edges) - predictor[:, :1]) * self._sharpness(predictor)[:, None]
        increments = np.diff(standard_cumulative(self.distribution, z), axis=1)
        # Far past a row's lifetime the increments lose their meaning, but must still end its survival.
        return np.where(z[:, 1:] < 40, np.clip(increments, 0.0, 50.0), 50.0) / np.diff(self.edges)

    def derivatives(self, predictor: Floats, block: Block) -> Derivatives:
        sharpness = self._sharpness(predictor)
        terms = self._terms(block.stop, block.event, predictor[:, 0], sharpness)
        late = np.flatnonzero(block.start > 0)
        if len(late):
            survived = np.zeros(len(late), dtype=bool)
            terms[:, late] -= self._terms(block.start[late], survived, predictor[late, 0], sharpness[late])
        value, location, scale, location2, cross, scale2 = terms * block.weight
        score = np.column_stack([location, scale, np.zeros(len(block))])
        return Derivatives(value.sum(), score, np.column_stack([location2 - cross, scale2 - cross, cross]))

    def _terms(self, times: Floats, event: Bools, location: Floats, sharpness: Floats) -> Floats:
        z = (self._position(times) - location) * sharpness
        value, slope, curvature = standard_terms(self.distribution, z, event)
        cross = curvature * z - slope
        value = value + event * np.log(sharpness / self.spread)
        return np.array(
            [
                value,
                -slope * sharpness,
                -slope * z - event,
                curvature * sharpness**2,
                cross * sharpness,
                cross * z,
            ]
        )

    def _position(self, times: Floats) -> Floats:
        return (np.log(times) - self.centre) / self.spread

    @staticmethod
    def _sharpness(predictor: Floats) -> Floats:
        return np.exp(-np.clip(predictor[:, 1], -5.0, 5.0))
