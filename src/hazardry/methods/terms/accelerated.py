"""Accelerated failure times: covariates stretch or shrink the time to the event."""

import numpy as np

from ...data.source import Source
from ...errors import check_choice
from ...fitting.grid import time_edges
from ...storage import storable
from .dictionary import Clock, Dictionary
from .estimator import SurfaceEstimator
from .families import AcceleratedFamily
from .likelihoods import DISTRIBUTIONS
from .search import Search
from .start import open_covariates


@storable("AcceleratedHazard")
class AcceleratedHazard(SurfaceEstimator):
    """Log time from a fixed family, whose location and scale are sums of smooth effects.

    Parameters
    ----------
    distribution : "lognormal", "loglogistic" or "weibull".
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    def __init__(self, distribution: str = "lognormal", missing: str = "indicator", draws: int = 0) -> None:
        self.distribution = distribution
        self.missing = missing
        self.draws = draws

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"effects that speed up or slow down a {self.distribution} lifetime"

    def _begin(self, sample: Source) -> Search:
        search = accelerated_search(sample, self.distribution)
        open_covariates(search)
        return search


def accelerated_search(sample: Source, distribution: str) -> Search:
    """A search for location and scale, holding only their fitted intercepts."""
    check_choice("distribution", distribution, DISTRIBUTIONS)
    block, facts = sample.sample().block, sample.facts
    logs, weight = np.log(block.stop[block.event]), block.weight[block.event]
    spread = np.sqrt(np.average((logs - np.average(logs, weights=weight)) ** 2, weights=weight) + 0.01)
    centre = np.log(facts.origin + 1 / facts.crude_rate)
    family = AcceleratedFamily(time_edges(sample, fineness=1.5), distribution, centre, float(spread))
    search = Search(sample, family, Dictionary(sample, Clock.for_location_and_scale()))
    search.settle(6, tolerance=5.0)
    return search
