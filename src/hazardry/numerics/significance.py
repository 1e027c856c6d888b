"""Intervals and tests for estimates that are about normal."""

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Floats


def wald(estimate: Floats, se: Floats, level: float) -> dict[str, Floats]:
    """The arrays lower, upper, z, and the two-sided p against 0."""
    margin = ndtri((1 + level) / 2) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / se
    return {"lower": estimate - margin, "upper": estimate + margin, "z": z, "p": 2 * ndtr(-np.abs(z))}
