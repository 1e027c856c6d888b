"""What the models whose coefficients are log hazard ratios share."""

from typing import TypeVar

import numpy as np
import pandas as pd

from .estimator import LinearEstimator
from .fits import LinearFit

_State = TypeVar("_State", bound=LinearFit, covariant=True)


class ProportionalEstimator(LinearEstimator[_State]):
    streams = False  # risk sets need all rows at once

    @property
    def log_likelihood_(self) -> float | None:
        """At `coef_`: the log partial likelihood of CoxHazard, or the log marginal one of CoxDirichlet."""
        return self._inference.log_likelihood

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """A pandas frame with a row a coefficient: term, coef, se, lower, upper, z and p (Wald's).

        Then come hazard_ratio, ratio_lower and ratio_upper: the exponentials of coef, lower and upper.
        """
        table = super().coefficient_table(level)
        with np.errstate(over="ignore"):
            ratios = np.exp(table[["coef", "lower", "upper"]].to_numpy())
        table[["hazard_ratio", "ratio_lower", "ratio_upper"]] = ratios
        return table

    def _effect(self, row: "pd.Series[float]") -> str:
        interval = f"95% interval {row.ratio_lower:.4g} to {row.ratio_upper:.4g}"
        return f"hazard ratio {row.hazard_ratio:.4g} ({interval})"
