"""Additive hazards by least squares: Lin and Ying's estimator, and a Lasso for many covariates."""

import pandas as pd

from ...data.audit import counted
from ...errors import check_choice
from ...fitting.workspace import Workspace
from ...model.records import storable
from .additive_trained import TrainedAdditive
from .estimator import (
    LinearEstimator,
    check_width,
)
from .fits import AdditiveFit


@storable("AdditiveHazard")
class AdditiveHazard(LinearEstimator[AdditiveFit]):
    """The hazard alpha_0(t) + x'b, held at zero where that is negative, by the least-squares contrast.

    Parameters
    ----------
    penalty : "lasso" or None
        The Lasso picks covariates, even among thousands, at a level chosen from the data, and those picked
        are refitted, nearly unshrunk. None gives Lin and Ying's estimator, which needs all rows in memory.
    missing : "indicator", "drop" or "error"
    draws : int
        How many replicates to keep, for intervals. With the Lasso, each picks its own covariates.

    Attributes
    ----------
    coef_, se_, coef_names_, covariance_, level_
        Coefficients are events per unit of time. Those not picked are 0, as are their standard errors;
        the others' standard errors take the choice as given. `coefficient_table()` gives them as a frame.
    """

    description = "covariates add to one baseline hazard (additive hazards)"

    def __init__(self, penalty: str | None = "lasso", missing: str = "indicator", draws: int = 0) -> None:
        self.penalty = penalty
        self.missing = missing
        self.draws = draws

    @property
    def level_(self) -> float | None:
        """The Lasso's chosen level, in standard errors of a covariate's score."""
        return self._inference.level

    def _train(self, workspace: Workspace) -> TrainedAdditive:
        check_choice("penalty", self.penalty, ("lasso", None))
        if self.penalty is None:
            check_width(workspace, "AdditiveHazard(penalty=None)")
        return TrainedAdditive(self._train, workspace, lasso=self.penalty is not None)

    def _effect(self, row: "pd.Series[float]") -> str:
        return f"adds {row.coef:.4g} to the hazard (95% interval {row.lower:.4g} to {row.upper:.4g})"

    def _describe(self) -> list[str]:
        kept, columns = len(self._inference.estimated), counted(len(self.coef_names_), "column")
        chosen = f"The Lasso kept {kept:,} of {columns}; intervals take that choice as given."
        return [chosen if self.penalty else f"Lin and Ying's fit to {columns}.", *super()._describe()]
