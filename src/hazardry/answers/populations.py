"""Averages over a population, and contrasts between two covariate settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.encoding import Encoding
from ..errors import InputError, check_choice, listing
from ..model.arguments import row_shares
from ..model.intervals import estimates, tidy_table
from ..model.single import Model
from ..model.time_grid import batches
from .quantities import Question, model_of


def standardise(
    estimator: Any,
    X: Any,
    times: Any,
    what: str | None = None,
    *,
    setting: Any = None,
    weight: Any = None,
    level: float | None = None,
    simultaneous: bool = False,
    given: Any = None,
    extrapolate: bool = False,
) -> Any:
    """The mean of `predict` over the rows of `X`, as a frame of time and estimate (lower, upper).

    `setting`, such as ``{"treated": 1}``, gives every row those values first. `weight` weights the rows.
    Intervals treat the population as fixed.
    """
    model = model_of(estimator)
    population = _Population.of(model.encoding.encode(X), weight)
    question = Question.of(model, len(population.x), what, times, given, extrapolate)
    fixed = {} if setting is None else _coded_setting(model.encoding, setting)
    bounds = (0.0, population.greatest(question))
    return _curve(lambda m: population.mean(m, question, fixed), model, question, bounds, level, simultaneous)


def contrast(
    estimator: Any,
    setting: Any,
    reference: Any,
    times: Any,
    what: str = "hazard",
    measure: str = "ratio",
    *,
    X: Any = None,
    weight: Any = None,
    level: float | None = None,
    simultaneous: bool = False,
    given: Any = None,
    extrapolate: bool = False,
) -> Any:
    """The "ratio" or "difference" of a quantity between two settings; by default, the hazard ratio.

    A setting is a dict of some covariates, such as ``{"karno": 70}``, or one whole row. The other covariates
    are typical (means and commonest levels), or with `X` both sides are standardised over its rows. Rows
    keep their weight at all times, so proportional hazards give a constant ratio. A ratio of 0 to 0 is NaN.
    The frame has the columns time and estimate (lower, upper).
    """
    model = model_of(estimator)
    check_choice("measure", measure, ("ratio", "difference"))
    x = model.encoding.typical[None, :] if X is None else model.encoding.encode(X)
    population = _Population.of(x, weight)
    question = Question.of(model, len(x), what, times, given, extrapolate)
    sides = [_coded_setting(model.encoding, side) for side in (setting, reference)]

    def evaluate(each: Model) -> Floats:
        first, second = (population.mean(each, question, side) for side in sides)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return first / second if measure == "ratio" else first - second

    greatest = population.greatest(question)
    bounds = (0.0, np.inf) if measure == "ratio" else (-greatest, greatest)
    return _curve(evaluate, model, question, bounds, level, simultaneous)


def _curve(
    evaluate: Callable[[Model], Floats],
    model: Model,
    question: Question,
    bounds: tuple[Any, Any],
    level: float | None,
    simultaneous: bool,
) -> Any:
    shape = (1, len(question.times))
    values = estimates(lambda each, _: evaluate(each)[None, :], model, shape, bounds, level, simultaneous)
    return tidy_table(values, time=question.times)


@dataclass(frozen=True)
class _Population:
    x: Floats
    shares: Floats

    @classmethod
    def of(cls, x: Floats, weight: Any) -> "_Population":
        return cls(x, row_shares(len(x), weight))

    def greatest(self, question: Question) -> Any:
        return np.max(np.atleast_2d(question.greatest), axis=0)

    def mean(self, model: Model, question: Question, fixed: dict[int, float]) -> Floats:
        total = np.zeros(len(question.times))
        for rows in batches(len(self.x), len(total) + self.x.shape[1]):
            x = self.x[rows].copy()
            x[:, list(fixed)] = list(fixed.values())
            total += self.shares[rows] @ question.take(rows)(model, x)
        return np.asarray(np.minimum(total, self.greatest(question)))


def _coded_setting(encoding: Encoding, setting: Any) -> dict[int, float]:
    """The coded value that a setting gives each of its covariates, by position."""
    if isinstance(setting, pd.Series) and not set(encoding.names) <= set(setting.index):
        setting = setting.to_dict()
    if not isinstance(setting, Mapping):
        flat = isinstance(setting, list | tuple | np.ndarray) and np.ndim(setting) == 1
        row = encoding.encode([setting] if flat else setting)
        if len(row) != 1:
            raise InputError(f"A setting is one row, or a dict of some covariates, not {len(row):,} rows.")
        return dict(enumerate(row[0]))
    if unknown := [repr(name) for name in setting if name not in encoding.names]:
        raise InputError(
            f"The model does not use {listing(unknown)}, so it cannot be set. "
            f"Its covariates are: {listing(encoding.names, 30) or 'none'}."
        )
    if several := [repr(name) for name, value in setting.items() if np.ndim(value)]:
        raise InputError(f"A setting gives each covariate one value, but {listing(several)} has several.")
    frame = encoding.decode(encoding.typical[None, :])
    for name, value in setting.items():
        frame[name] = [value]
    row = encoding.encode(frame)
    return {j: row[0, j] for j, name in enumerate(encoding.names) if name in setting}
