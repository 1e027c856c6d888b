"""Proportional hazards, by partial likelihood."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from ...data.audit import counted
from ...data.chunks import MappedPartitions, as_categories, as_partitions
from ...errors import check_choice, listing
from ...fitting.workspace import Workspace
from ...model.records import storable
from .cox_trained import TrainedCox
from .design_matrix import chi_squared
from .estimator import check_width, with_baseline_cells
from .fits import CoxFit
from .proportional import ProportionalEstimator
from .regressors import Regressors
from .strata import StratifiedCoxFit, strata_names, strata_positions

_LISTED_REFERENCES = 30
_LEAST_P = 1e-16  # further out, the normal approximation means nothing


def covariate_tests(fit: CoxFit) -> pd.DataFrame:
    assert fit.inference is not None
    covariance, lines = np.zeros((len(fit.coef), len(fit.coef))), []
    covariance[np.ix_(fit.inference.estimated, fit.inference.estimated)] = fit.inference.covariance
    for name, columns in fit.terms.by_covariate():
        variance = covariance[np.ix_(columns, columns)]
        lines.append({"covariate": name, **chi_squared(fit.coef[columns], variance, variance.diagonal())})
    return pd.DataFrame(lines, columns=["covariate", "statistic", "df", "p"])


@storable("CoxHazard")
class CoxHazard(ProportionalEstimator[CoxFit]):
    """The hazard alpha_0(t) exp(x'b), with b by Cox's partial likelihood.

    Parameters
    ----------
    ties : "efron" or "breslow"
        The rule for events at one time. Times that differ only by rounding are one time.
    baseline : "smooth" or "step"
        A smooth hazard, or a cumulative hazard that jumps at each event time, as R's does.
    missing : "indicator", "drop" or "error"
    draws : int
        How many replicates of the coefficients and baseline to keep, for intervals.
    strata : a name, a list of names, or None
        Columns of `X` that get no coefficient. Each combination of their values has its own baseline.

    Attributes
    ----------
    coef_, se_, coef_names_, covariance_, log_likelihood_
        Coefficients are log hazard ratios. `coefficient_table()` gives them as a frame.
    """

    description = "covariates multiply one baseline hazard (proportional hazards)"

    def __init__(
        self,
        ties: str = "efron",
        baseline: str = "smooth",
        missing: str = "indicator",
        draws: int = 0,
        strata: str | Sequence[str] | None = None,
    ) -> None:
        self.ties = ties
        self.baseline = baseline
        self.missing = missing
        self.draws = draws
        self.strata = strata

    def fit(self, X: object, y: object = None) -> Self:
        """Fit to covariates `X`, which hold any strata too, and an outcome from `events`."""
        if names := strata_names(self.strata):  # numbers there are labels, never to be averaged or clipped
            X, y = MappedPartitions(as_partitions(X, y), partial(as_categories, names=names)), None
        return super().fit(X, y)

    def _train(self, workspace: Workspace) -> TrainedCox:
        check_choice("ties", self.ties, ("efron", "breslow"))
        check_choice("baseline", self.baseline, ("smooth", "step"))
        terms = Regressors.of(
            workspace.encoding, strata_positions(strata_names(self.strata), workspace.source)
        )
        check_width(workspace, "CoxHazard", terms.design)
        workspace, edges = with_baseline_cells(workspace) if self.baseline == "smooth" else (workspace, None)
        return TrainedCox(self._train, workspace, terms, self.ties == "efron", edges)

    def covariate_table(self) -> pd.DataFrame:
        """Wald's test of each covariate as a whole, given the others: covariate, statistic, df and p.

        A category's levels are tested together, so the reference does not matter. It is robust if `se_` is.
        """
        return covariate_tests(self._state)

    def _describe(self) -> list[str]:
        errors = "robust" if self._model.facts.dependent else "model-based"
        audit = self._model.audit
        return [
            f"Fitted to {counted(audit.subjects, 'subject')} and {counted(audit.events, 'event')}.",
            f"The baseline is {'smooth' if self.baseline == 'smooth' else 'a step function'}, ties follow "
            f"{self.ties.title()}'s rule, and standard errors are {errors}.",
            *self._strata(),
            *self._references(),
            *super()._describe(),
        ]

    def _strata(self) -> list[str]:
        if not isinstance(fit := self._state, StratifiedCoxFit):
            return []
        names = ", ".join(fit.terms.encoding.names[j] for j in fit.terms.strata)
        return [f"Stratified by {names}, with {counted(len(fit.keys), 'baseline')}."]

    def _references(self) -> list[str]:
        named, model = [], self._model
        for j, code in self._state.terms.design.references.items():
            each = model.encoding.covariates[j]
            assert each.levels is not None and each.level_events is not None
            events = counted(round(each.level_events[code] / model.facts.weight_scale, 6), "event")
            named.append(f"{each.name}={each.levels[code]} ({events})")
        return [f"Reference levels: {listing(named, _LISTED_REFERENCES)}."] * bool(named)

    def _effect(self, row: "pd.Series[float]") -> str:
        p = f"< {_LEAST_P:g}" if row.p < _LEAST_P else f"= {row.p:.2g}"
        return f"{super()._effect(row)}, p {p}"
