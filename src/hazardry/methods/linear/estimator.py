"""What the models with one coefficient a column share: their attributes, their table and their notes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ... import limits
from ...arrays import Bools, Floats, Ints
from ...data.audit import counted
from ...data.block import Block
from ...data.facts import Facts
from ...data.source import Source
from ...errors import InputError, check_level, listing, warn
from ...fitting.estimator import Estimator
from ...fitting.grid import time_edges
from ...model.fit import Fit
from ...storage import storable
from .regressors import Regressors

_State = TypeVar("_State", bound=Fit)
BASELINE_PARAMETERS = 3.0  # typical of a smooth baseline
_SUMMARISED_EFFECTS = 10
_SAMPLED_VALUES = 1_000_000
_ALWAYS_ALLOWED = 10  # columns, however few the events: a tiny data set still gets a fit, with a warning


@storable("linear-inference")
@dataclass(frozen=True)
class Inference:
    """What a fit knows beyond its predictions, on the scale of its `Regressors`."""

    estimated: Ints  # the columns that have a coefficient
    covariance: Floats  # of those columns alone
    collinear: Bools
    separated: Bools
    parameters: float  # the effective number
    log_likelihood: float | None = None  # of a Cox model
    level: float | None = None  # of a Lasso


class _LinearFit(Protocol):
    terms: Regressors
    coef: Floats
    inference: Inference


class LinearEstimator(Estimator[_State]):
    """Its fits have `terms`, `coef` on the scale of those, and, unless they are replicates, `inference`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        super().fit(X, y)
        for caution in self._cautions():
            warn(caution)
        return self

    @property
    def _linear(self) -> _LinearFit:
        return cast(_LinearFit, self._state)

    @property
    def coef_names_(self) -> tuple[str, ...]:
        """What each coefficient belongs to: `age`, `age missing`, or `arm=b` against the level left out."""
        return self._linear.terms.design.names

    @property
    def coef_(self) -> Floats:
        """The effect of one unit of each column. It is 0 for a column that was left out."""
        return self._linear.coef / self._linear.terms.scale

    @property
    def se_(self) -> Floats:
        """Standard errors: robust exactly with clusters, fractional weights or an id with several events."""
        inference, variance = self._linear.inference, np.zeros(len(self.coef_names_))
        variance[inference.estimated] = np.maximum(inference.covariance.diagonal(), 0.0)
        return np.sqrt(variance) / self._linear.terms.scale

    @property
    def covariance_(self) -> Floats:
        """The covariance matrix of `coef_`, whose diagonal is the square of `se_`."""
        inference, scale = self._linear.inference, self._linear.terms.scale
        used, result = inference.estimated, np.zeros((len(scale), len(scale)))
        result[np.ix_(used, used)] = inference.covariance / np.outer(scale[used], scale[used])
        return result

    def coefficient_table(self, level: float = 0.95) -> Any:
        """A pandas frame with a row a coefficient: term, coef, se, lower, upper, z and p (Wald's)."""
        coef, se = self.coef_, np.where(self.se_ > 0, self.se_, np.nan)
        margin, z = ndtri((1 + check_level(level)) / 2) * se, coef / se
        columns = {"term": self.coef_names_, "coef": coef, "se": se, "lower": coef - margin}
        return pd.DataFrame(columns | {"upper": coef + margin, "z": z, "p": 2 * ndtr(-np.abs(z))})

    def _cautions(self) -> list[str]:
        terms, inference = self._linear.terms, self._linear.inference
        cautions = {
            "Left out, with the coefficient 0, for adding nothing to earlier columns and time": compress(
                self.coef_names_, inference.collinear
            ),
            "The likelihood has no finite maximum, so a weak prior sets the size of the effect of": compress(
                self.coef_names_, inference.separated
            ),
            "Wild values are held at the edge of the other values; check them in": compress(
                terms.encoding.names, terms.wild
            ),
        }
        return [f"{text}: {named}." for text, names in cautions.items() if (named := listing(names))]

    def _describe(self) -> list[str]:
        """The clearest effects, in the order of the columns, and then the cautions."""
        table = self.coefficient_table().dropna()
        clearest = table.loc[table.z.abs().nlargest(_SUMMARISED_EFFECTS).index.sort_values()]
        return [*(f"{row.term}: {self._effect(row)}." for row in clearest.itertuples()), *self._cautions()]

    def _effect(self, row: Any) -> str:
        """A row of the coefficient table, in words."""
        raise NotImplementedError


def check_width(source: Source, model: str) -> None:
    """Refuse more columns than a model without selection can estimate. Shrunk levels need no events."""
    design, events = source.encoding.design, source.facts.events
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


def baseline_edges(source: Source) -> Floats:
    """The time cells of a smooth baseline. On large data, sampling for them would cost more than the fit."""
    small = source.facts.rows * max(len(source.encoding.covariates), 10) <= _SAMPLED_VALUES
    return time_edges(source) if small else source.facts.scoring_edges()


def independent_units(block: Block, facts: Facts) -> tuple[Ints, Floats]:
    """Each row's subject or cluster, and how many identical ones each of those stands for.

    A lone cluster says nothing about how clusters vary, so its subjects take its place.
    """
    if block.cluster is not None and (units := block.units).any():
        return units, np.ones(units.max() + 1)
    return block.subject, np.ones(len(block.first)) if facts.fractional_weights else block.weight[block.first]


def resampled(source: Source, count: int, rows: int = 20_000) -> tuple[Block, Iterator[Floats]]:
    """Rows that stand for the data, and `count` sets of bootstrap factors for their weights.

    Sampled subjects vary as much as all those they stand for. Sampled parts of clusters would not.
    """
    sample = source.sample(None if source.facts.clustered and source.in_memory else rows)
    return sample.block, sample.multipliers(count)
