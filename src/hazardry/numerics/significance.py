"""Intervals and tests for estimates that are about normal."""

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Floats, Ints


def wald(estimate: Floats, se: Floats, level: float) -> dict[str, Floats]:
    """The arrays lower, upper, z, and the two-sided p against 0."""
    margin = ndtri((1 + level) / 2) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / se
    return {"lower": estimate - margin, "upper": estimate + margin, "z": z, "p": 2 * ndtr(-np.abs(z))}


def ratio_limits(log_ratio: Floats, se: Floats, level: float) -> dict[str, Floats]:
    """The arrays lower and upper of the ratio, and p against 1."""
    test = wald(log_ratio, se, level)
    with np.errstate(over="ignore"):
        return {"lower": np.exp(test["lower"]), "upper": np.exp(test["upper"]), "p": test["p"]}


def smallest_of(p: Floats, tests: Floats | Ints | int) -> Floats:
    """The p-value of the smallest among so many independent ones (Sidak's). Correlation makes it cautious."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(-np.expm1(tests * np.log1p(-p)))


def either(usual: float, other: float, share: float) -> float:
    """One p-value from two independent ones, of which the first has this share of the error rate.

    One that is NaN is left out.
    """
    if np.isnan(usual + other):
        return float(np.fmin(usual, other))
    both = min(usual / share, other / (1 - share))
    first, second = min(share * both, 1.0), min((1 - share) * both, 1.0)
    return first + second - first * second
