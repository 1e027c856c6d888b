"""Averages over a population, and contrasts between two covariate settings."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Unpack, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats
from ..data.encoding import Encoding
from ..data.scarce import refuse_pooled
from ..errors import InputError, check_choice, listing
from ..model.arguments import row_shares
from ..model.grounds import check_question, check_values, marked, settings_followed_until
from ..model.landmark import LandmarkModel
from ..model.process import Asking, Fitted, Process, ask, process_of
from ..model.question import Question
from ..model.tables import curve, population_mean, standardised
from .constant_ratio import constant_ratio
from .effect_limits import for_effects, limits_and_p
from .serving import serving


@serving
def standardise(
    estimator: Fitted,
    X: object,
    times: ArrayLike | None = None,
    what: str | None = None,
    *,
    setting: object = None,
    weight: ArrayLike | None = None,
    **options: Unpack[Asking],
) -> pd.DataFrame:
    """The mean of `predict` over the rows of `X`, as a frame of time and estimate (lower, upper).

    `setting`, such as ``{"treated": 1}``, gives every row those values first. `weight` weights the rows.
    Intervals treat the population as fixed.
    """
    process = process_of(estimator)
    x = process.encoding.encode(X)
    shares, question = row_shares(len(x), weight), ask(process, len(x), what, times, **options)
    fixed = {} if setting is None else coded_setting(process.encoding, setting)
    _check(process, question, x, fixed)
    table = standardised(process, question, x, shares, fixed)
    return marked(table, None if setting is None else settings_followed_until(process, fixed))


@serving
def contrast(
    estimator: Fitted,
    setting: object,
    reference: object,
    times: ArrayLike | None = None,
    what: str = "hazard",
    measure: str = "ratio",
    *,
    X: object = None,
    weight: ArrayLike | None = None,
    **options: Unpack[Asking],
) -> pd.DataFrame:
    """The "ratio" or "difference" of a quantity between two settings; by default, the hazard ratio.

    A setting is a dict of some covariates, such as ``{"karno": 70}``, or one whole row. The other covariates
    are typical (means and commonest levels), or with `X` both sides are standardised over its rows. Rows
    keep their weight at all times, so proportional hazards give a constant ratio. A ratio of 0 to 0 is NaN.
    The frame has the columns time and estimate (lower, upper, p). The options are those of `predict`.
    It comes from a fit that does not shrink effects, so it can be larger than two predictions would make it.
    The hazard ratio of a `CoxHazard` is that of its table, and needs no draws.
    """
    process = process_of(estimator)
    check_choice("measure", measure, ("ratio", "difference"))
    x = process.encoding.typical[None, :] if X is None else process.encoding.encode(X)
    shares, question = row_shares(len(x), weight), ask(process, len(x), what, times, **options)
    sides = [coded_setting(process.encoding, side) for side in (setting, reference)]
    moved = np.array([sides[0].get(j) != sides[1].get(j) for j in range(x.shape[1])], dtype=bool)
    process, hazards = _unshrunk(process, moved)
    table = constant_ratio(process, question, x, sides) if measure == "ratio" and hazards is process else None
    for side in sides:
        _check(process, question, x, side, needs_baseline=table is None)

    def evaluate(each: Process) -> Floats:
        first, second = (population_mean(each, question, x, shares, side) for side in sides)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return first / second if measure == "ratio" else first - second

    if table is None:
        greatest = question.greatest.max(axis=0)
        bounds = (0.0, np.inf) if measure == "ratio" else (-greatest, greatest)
        table = curve(evaluate, process, question, bounds, partial(limits_and_p, hazards))
    return marked(table, settings_followed_until(process, *sides))


def _unshrunk(process: Process, moved: Bools) -> tuple[Process, Process]:
    """The process that effects come from, and that which holds its hazards. They differ for a landmark."""
    if not isinstance(process, LandmarkModel):
        return (process := for_effects(process, moved)), process
    moved = np.r_[moved, False]
    inner, near = (each and for_effects(cast(Process, each), moved) for each in (process.inner, process.near))
    process = replace(process, inner=inner, near=near)
    return process, process.ahead


def _check(
    process: Process, question: Question, x: Floats, fixed: Mapping[int, float], needs_baseline: bool = True
) -> None:
    """The setting on its own, and then the rows' other values."""
    is_set, row = np.isin(np.arange(x.shape[1]), list(fixed)), process.encoding.typical.copy()
    row[list(fixed)] = list(fixed.values())
    check_values(process, row[None, :], question.extrapolate)
    check_question(process, question, np.where(is_set, row, x) if fixed else x, needs_baseline)


def coded_setting(encoding: Encoding, setting: object) -> dict[int, float]:
    """The coded value that a setting gives each of its covariates, by position."""
    if isinstance(setting, pd.Series) and not set(encoding.names) <= set(setting.index):
        setting = setting.to_dict()
    if not isinstance(setting, Mapping):
        flat = isinstance(setting, list | tuple | np.ndarray) and np.ndim(setting) == 1
        row = encoding.encode([setting] if flat else setting)
        if len(row) != 1:
            raise InputError(f"A setting is one row, or a dict of some covariates, not {len(row):,} rows.")
        refuse_pooled(encoding, [setting] if flat else setting)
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
    refuse_pooled(encoding, frame)
    return {j: row[0, j] for j, name in enumerate(encoding.names) if name in setting}
