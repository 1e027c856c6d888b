"""Accelerated failure times: covariates stretch or shrink the time to the event."""

import numpy as np

from ...errors import check_choice
from ...fitting.grid import time_edges
from ...fitting.workspace import Subsample
from ...model.records import storable
from .dictionary import Clock
from .estimator import TermEstimator
from .lifetimes import DISTRIBUTIONS, LifetimeLink
from .search import Search
from .start import open_covariates

_FINENESS = 1.5  # its cells cost nothing to fit, so there can be more of them
_LEAST_VARIANCE = 0.01  # of the log times, for data whose events all tie
_FIRST_FIT = 5.0  # the gain in log-likelihood at which the intercepts are near enough to add covariates


@storable("AcceleratedHazard")
class AcceleratedHazard(TermEstimator):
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

    def _begin(self, sample: Subsample) -> Search:
        search = accelerated_search(sample, self.distribution)
        open_covariates(search)
        return search


def accelerated_search(sample: Subsample, distribution: str) -> Search:
    """A search for location and scale, holding only their fitted intercepts."""
    check_choice("distribution", distribution, DISTRIBUTIONS)
    block, facts = sample.block, sample.facts
    logs, weight = np.log(block.stop[block.event]), block.weight[block.event]
    spread = np.sqrt(
        np.average((logs - np.average(logs, weights=weight)) ** 2, weights=weight) + _LEAST_VARIANCE
    )
    centre = np.log(facts.origin + 1 / facts.crude_rate)
    link = LifetimeLink(time_edges(facts, block, _FINENESS), distribution, centre, float(spread))
    search = Search(sample, link, Clock.for_location_and_scale())
    search.settle(6, tolerance=_FIRST_FIT)
    return search
