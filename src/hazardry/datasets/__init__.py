"""A real data set to try things on, and simulated ones whose hazard is known."""

from .simulated import gamma_hazard, gamma_lifetimes, weibull_hazard, weibull_lifetimes
from .trial import VETERAN_CREDIT, veteran, veteran_path

__all__ = [
    "VETERAN_CREDIT",
    "gamma_hazard",
    "gamma_lifetimes",
    "veteran",
    "veteran_path",
    "weibull_hazard",
    "weibull_lifetimes",
]
