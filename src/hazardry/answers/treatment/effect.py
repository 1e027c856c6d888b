"""`treatment_effect`, and its table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from ... import limits
from ...arrays import Floats
from ...errors import InputError, Option, check_choice, check_level
from ...fitting.units import Units, freedom_of
from ...model.arguments import checked_times
from ...model.tables import tidy_table
from ...parallel import single_threaded_blas
from .arms import Arms
from .hazard_ratio import fitted, log_hazard_ratios
from .propensity import arm_chances
from .robust import check_curves, subject_values

_CURVES = ("survival", "risk", "restricted_mean", "state")


def treatment_effect(
    X: object,
    y: object,
    treatment: object,
    times: ArrayLike | None,
    what: str = "survival",
    measure: str = "difference",
    reference: object = None,
    by: object = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Each arm against the reference, had the same subjects been given either, adjusted for all of `X`.

    It is causal if `X` holds all that decided both treatment and outcome, and nothing that the treatment
    changed. Arms that do not overlap are refused.

    Parameters
    ----------
    treatment, by : the name of a column of `X`, or a column. `by` gives the effect within each subgroup.
    what : "survival", "risk" or "restricted_mean", which are doubly robust. With competing risks, the risk is
        each cause's cumulative incidence, and the restricted mean is the time spent in each state. Or
        "hazard_ratio", which is constant unless the data show that it changes; with `times=None`, it is the
        average over follow-up.
    measure : "difference", "ratio", or "value" for each arm's own curve.
    reference : an arm. By default, the first: in sorted order, or that of a categorical type.

    Returns
    -------
    A frame of arm, time, estimate, se, lower, upper and p. The se of a ratio is that of its log. With `by`,
    there are also group, and p_interaction against one effect in all groups. With states, there is state.
    """
    if (what, measure) == ("hazard", "ratio"):
        what = "hazard_ratio"
    check_choice("what", what, (*_CURVES, "hazard_ratio"))
    check_choice("measure", measure, ("difference", "ratio", "value"))
    check_level(level)
    if times is None and what != "hazard_ratio":
        raise InputError(
            f"The {what.replace('_', ' ')} is compared at some times. Give ", Option("times"), "."
        )
    if what == "hazard_ratio" and measure == "value":
        raise InputError(
            "A hazard ratio compares two arms, so neither has a value. Leave out ", Option("measure"), "."
        )
    at = None if times is None else checked_times(times)
    if at is not None and not len(at):
        raise InputError(Option("times"), " is empty. Give at least one.")
    with single_threaded_blas():
        arms = Arms.of(X, y, treatment, by, reference)
        arms.check_sizes()
        if what == "hazard_ratio":
            return _hazard_ratios(arms, at, level)
        assert at is not None
        return _curves(arms, at, what, measure, level)


def _hazard_ratios(arms: Arms, times: Floats | None, level: float) -> pd.DataFrame:
    if (arms.arm == arms.arm[arms.block.first][arms.block.subject]).all():  # or no arm is given at the start
        arm_chances(arms)
    process = fitted(arms)
    found = log_hazard_ratios(arms, process, times)
    errors = (found[..., 1:] - found[..., :1]) / np.sqrt(found.shape[-1] - 1)
    at = {"time": np.full(1, np.nan) if times is None else times}
    return _table(arms, found[..., 0], errors, "ratio", level, at, process.lines("hazard"))


def _curves(arms: Arms, times: Floats, what: str, measure: str, level: float) -> pd.DataFrame:
    block, states = arms.block, arms.census.states if arms.census else ("", "")
    if what == "state" and not arms.census:
        raise InputError(
            "These events are of one kind, so there are no states. Ask for ", Option("what", "risk"), "."
        )
    check_curves(arms, times)
    limits.check_prediction(
        rows=len(block) * len(arms.groups), times=len(times) * len(states) * len(arms.treatment.labels)
    )
    area = what == "restricted_mean"
    shown = {"survival": slice(1), "risk": slice(1, None)}.get(what, slice(None) if arms.census else slice(1))
    values = subject_values(arms, arm_chances(arms), times, area)[:, :, shown]
    weights = np.array([block.weight * members / (block.weight @ members) for members in arms.groups])
    means = np.einsum("gi,atsi->gats", weights, values)
    scores = (values - means[..., None]) * weights[:, None, None, None]
    errors = Units.of(block).roots(scores.reshape(-1, len(block))).reshape(*means.shape, -1)
    errors *= np.sqrt(1 + 2 / freedom_of(arms.evidence))
    greatest = np.maximum(times - arms.source.facts.origin, 0.0)[:, None] if area else 1.0
    means, lines = np.clip(means, 0.0, greatest), {"state": states[shown]} if arms.census else {}
    if measure == "ratio":
        with np.errstate(divide="ignore", invalid="ignore"):
            means, errors = np.log(means), errors / means[..., None]
    if measure != "value":
        with np.errstate(invalid="ignore"):
            means, errors = (each - each[:, [arms.reference]] for each in (means, errors))
    return _table(arms, means, errors, measure, level, {"time": times}, lines, greatest)


def _table(
    arms: Arms,
    estimate: Floats,
    errors: Floats,
    measure: str,
    level: float,
    times: Mapping[str, Floats],
    lines: Mapping[str, Sequence[str]],
    greatest: Floats | float = np.inf,
) -> pd.DataFrame:
    """`estimate` has shape (groups, arms, times, lines). Products of `errors` add up to its covariances."""
    kept = [k for k in range(estimate.shape[1]) if measure == "value" or k != arms.reference]
    estimate, errors, freedom = estimate[:, kept], errors[:, kept], freedom_of(arms.evidence)
    with np.errstate(all="ignore"):
        se = np.sqrt((errors**2).sum(axis=-1))
        margin = stdtrit(freedom, (1 + level) / 2) * se
        values = {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin}
        for name in ("estimate", "lower", "upper"):
            least = -greatest if measure == "difference" else 0.0
            values[name] = (
                np.exp(values[name]) if measure == "ratio" else np.clip(values[name], least, greatest)
            )
        if measure != "value":
            values["p"] = np.where(estimate == 0, 1.0, 2 * stdtr(freedom, -np.abs(estimate) / se))
            if arms.by:
                values["p_interaction"] = np.broadcast_to(_p_of_equality(estimate, errors, freedom), se.shape)
    groups = {"group": pd.Series(arms.by.labels)} if arms.by else {}
    return tidy_table(values, groups, {"arm": pd.Series(arms.treatment.labels)[kept]}, times, lines)


def _p_of_equality(estimate: Floats, errors: Floats, freedom: float) -> Floats:
    """Wald's test that the estimates agree along the first axis."""
    gaps, parts = np.moveaxis(estimate[1:] - estimate[0], 0, -1), np.moveaxis(errors[1:] - errors[0], 0, -2)
    covariance, count = parts @ np.swapaxes(parts, -1, -2), len(estimate) - 1
    inverse = np.linalg.pinv(np.nan_to_num(covariance, posinf=0.0, neginf=0.0), hermitian=True)
    statistic = np.einsum("...i,...ij,...j", gaps, inverse, gaps)
    if np.isinf(freedom):
        return np.asarray(chdtrc(count, statistic))
    left = max(freedom - count + 1, 1.0)  # Hotelling's
    return np.asarray(fdtrc(count, left, statistic * left / freedom / count))
