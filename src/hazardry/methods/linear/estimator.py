"""What the models with one coefficient a column share: their attributes, their table and their notes."""

from dataclasses import replace
from itertools import compress
from typing import TypeVar

import numpy as np
import pandas as pd

from ... import limits
from ...arrays import Floats
from ...data.audit import counted
from ...data.block import Block
from ...data.encoding import Design
from ...errors import InputError, check_level, listing
from ...fitting.estimator import Estimator
from ...fitting.grid import time_edges
from ...fitting.workspace import Workspace
from ...numerics.significance import wald
from .fits import Inference, LinearFit

_State = TypeVar("_State", bound=LinearFit, covariant=True)
BASELINE_PARAMETERS = 3.0  # typical of a smooth baseline
_COLLINEAR = "Left out, with the coefficient 0, for adding nothing to earlier columns and time"
_SEPARATED = "The likelihood has no finite maximum, so a weak prior sets the size of the effect of"
_SUMMARISED_EFFECTS = 10
_ALWAYS_ALLOWED = 10  # columns, however few the events: a tiny data set still gets a fit, with a warning


class LinearEstimator(Estimator[_State]):
    @property
    def _inference(self) -> Inference:
        assert self._state.inference is not None
        return self._state.inference

    @property
    def coef_names_(self) -> tuple[str, ...]:
        """What each coefficient belongs to: `age`, `age missing`, or `arm=b` against the level left out."""
        return self._state.terms.design.names

    @property
    def coef_(self) -> Floats:
        """The effect of one unit of each column. It is 0 for a column that was left out."""
        return self._state.coef / self._state.terms.scale

    @property
    def se_(self) -> Floats:
        """Standard errors: robust exactly with clusters, fractional weights or an id with several events."""
        inference, variance = self._inference, np.zeros(len(self.coef_names_))
        variance[inference.estimated] = np.maximum(inference.covariance.diagonal(), 0.0)
        return np.sqrt(variance) / self._state.terms.scale

    @property
    def covariance_(self) -> Floats:
        """The covariance matrix of `coef_`, whose diagonal is the square of `se_`."""
        inference, scale = self._inference, self._state.terms.scale
        used, result = inference.estimated, np.zeros((len(scale), len(scale)))
        result[np.ix_(used, used)] = inference.covariance / np.outer(scale[used], scale[used])
        return result

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """A pandas frame with a row a coefficient: term, coef, se, lower, upper, z and p (Wald's)."""
        coef, se = self.coef_, np.where(self.se_ > 0, self.se_, np.nan)
        columns = {"term": self.coef_names_, "coef": coef, "se": se}
        return pd.DataFrame(columns | wald(coef, se, check_level(level)))

    def _cautions(self) -> list[str]:
        inference = self._inference
        cautions = {_COLLINEAR: inference.collinear, _SEPARATED: inference.separated}
        named = ((text, listing(compress(self.coef_names_, which))) for text, which in cautions.items())
        return [*(f"{text}: {names}." for text, names in named if names), *super()._cautions()]

    def _describe(self) -> list[str]:
        """The clearest effects, in the order of the columns."""
        table = self.coefficient_table().dropna()
        clearest = table.loc[table.z.abs().nlargest(_SUMMARISED_EFFECTS).index.sort_values()]
        return [f"{row['term']}: {self._effect(row)}." for _, row in clearest.iterrows()]

    def _effect(self, row: "pd.Series[float]") -> str:
        """A row of the coefficient table, in words."""
        raise NotImplementedError


def check_width(source: Workspace, model: str, design: Design | None = None) -> None:
    """Refuse more columns than a model without selection can estimate. Shrunk levels need no events."""
    design, events = design or source.encoding.design, source.facts.events
    free = np.count_nonzero(~design.rare)
    if len(design.names) > limits.LINEAR_COLUMNS:
        problem = f"{len(design.names):,} columns are past its limit of {limits.LINEAR_COLUMNS:,}"
    elif free > _ALWAYS_ALLOWED and free >= events:
        problem = f"{free:,} columns are too many for {counted(events, 'event')}"
    else:
        return
    raise InputError(
        f"{model} gives every column a coefficient, and {problem}. Use AdditiveHazard() or Hazard(), which "
        "choose among the covariates, or give fewer."
    )


def with_baseline_cells(workspace: Workspace) -> tuple[Workspace, Floats]:
    """The data with their atoms found, and the edges of the time cells of a smooth baseline."""
    if workspace.source.examined:
        return workspace, workspace.edges
    if not workspace.source.in_memory:
        return (data := workspace.with_atoms(workspace.sample.block)), data.edges
    rows = workspace.rows  # a sample would cost more than the fit
    data = workspace.holding(rows).with_atoms(replace(rows, x=rows.x[:, :0]))
    return data, time_edges(data.facts, data.rows)


def rows_to_reweight(workspace: Workspace) -> Block:
    """Rows that stand for the data. Sampled subjects vary as all those do; parts of clusters would not."""
    whole = workspace.facts.clustered and workspace.source.in_memory
    return workspace.rows if whole else workspace.sample.block.scaled(workspace.growth)
