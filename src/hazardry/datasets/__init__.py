"""A real data set to try things on, and simulated ones whose hazard is known."""

from .books import churn, fleet, loans
from .simulated import gamma_hazard, gamma_lifetimes, weibull_hazard, weibull_lifetimes
from .trial import VETERAN_CREDIT, veteran, veteran_path

__all__ = [
    "VETERAN_CREDIT",
    "churn",
    "fleet",
    "gamma_hazard",
    "gamma_lifetimes",
    "loans",
    "veteran",
    "veteran_path",
    "weibull_hazard",
    "weibull_lifetimes",
]
