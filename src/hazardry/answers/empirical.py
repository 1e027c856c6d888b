"""Model-free curves: Kaplan-Meier, Nelson-Aalen and numbers at risk.

They share their arguments. `y` comes from `events`. `times` defaults to the start, every event time and the
last follow-up. `by` is a column of groups, which adds a group column. `given` starts the curve at that time.
`level=None` leaves out se, lower and upper. Standard errors are summed by subject or cluster exactly when
there are clusters, fractional weights or recurrent events. Past the last follow-up, estimates are NaN.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..arrays import Floats
from ..data.block import Block
from ..errors import InputError, check_level
from .risk_sets import RiskSets, after, by_group, checked_times, count_at_risk, recurs


def at_risk(y: Any, times: Any, *, by: Any = None) -> Any:
    """The (weighted) number at risk at each time: a frame of time and at_risk."""
    at = checked_times(times)
    return by_group(y, by, lambda block: pd.DataFrame({"time": at, "at_risk": count_at_risk(block, at)}))


def kaplan_meier(
    y: Any, times: Any = None, *, by: Any = None, level: float | None = 0.95, given: Any = None
) -> Any:
    """Survival: a frame of time, at_risk, estimate, se (Greenwood's), and log-log limits lower and upper."""
    return by_group(y, by, lambda block: survival_table(after(block, given), times, level))


def nelson_aalen(
    y: Any, times: Any = None, *, by: Any = None, level: float | None = 0.95, given: Any = None
) -> Any:
    """The cumulative hazard, or the mean count of recurrent events, in a frame like Kaplan-Meier's."""
    return by_group(y, by, lambda block: count_table(after(block, given), times, level))


def kaplan_meier_mean(
    y: Any, times: Any, *, by: Any = None, level: float | None = 0.95, given: Any = None
) -> Any:
    """The restricted mean: the area under Kaplan-Meier from the earliest entry, or `given`, to each time."""
    at = checked_times(times)
    return by_group(y, by, lambda block: _mean_table(after(block, given), at, level, given))


def survival_table(block: Block, times: Any, level: float | None) -> Any:
    sets = RiskSets.of(block)
    at = curve_times(sets, times)
    survival, hazard, gain = _product_limit(sets)
    passed = sets.passed(at)
    estimate = survival[passed]
    se = np.where(estimate > 0, estimate * np.sqrt(_variance(sets, hazard, gain)[passed]), np.nan)
    return curve_table(block, at, estimate, se, level, greatest=1.0, settled=survival[-1] == 0)


def count_table(block: Block, times: Any, level: float | None) -> Any:
    sets = RiskSets.of(block)
    at, gain = curve_times(sets, times), 1 / sets.at_risk()
    hazard, passed = sets.events() * gain, sets.passed(at)
    se = np.sqrt(_variance(sets, hazard, gain)[passed])
    return curve_table(block, at, np.r_[0.0, np.cumsum(hazard)][passed], se, level, greatest=np.inf)


def _mean_table(block: Block, at: Floats, level: float | None, given: Any) -> Any:
    sets = RiskSets.of(block)
    survival, hazard, gain = _product_limit(sets)
    edges = np.r_[block.start.min() if given is None else checked_times(given), sets.times]
    areas = np.r_[0.0, np.cumsum(survival[:-1] * np.diff(edges))]
    passed = sets.passed(at)
    estimate = areas[passed] + survival[passed] * np.maximum(at - edges[passed], 0.0)
    variance = np.empty(len(at))
    for k, area in enumerate(estimate):
        remaining = np.maximum(area - areas[1:], 0.0)  # the area that an event at each time would scale
        if sets.dependent:
            variance[k] = sets.residual_variance(hazard, gain * remaining)[-1]
        else:
            variance[k] = (hazard * gain) @ remaining**2
    span = np.maximum(at - edges[0], 0.0)
    return curve_table(block, at, estimate, np.sqrt(variance), level, span, settled=survival[-1] == 0)


def _product_limit(sets: RiskSets) -> tuple[Floats, Floats, Floats]:
    """Survival after 0, 1, 2, ... event times; and at each, the hazard and one over those who are left."""
    if recurs(sets.block):
        raise InputError(
            "These events recur, so there is no survival curve. nelson_aalen gives the mean count."
        )
    risk = sets.at_risk()
    hazard = sets.events() / risk
    hazard[hazard > 1 - 1e-9] = 1.0
    gain = np.divide(1, risk * (1 - hazard), out=np.zeros(len(risk)), where=hazard < 1)
    return np.r_[1.0, np.cumprod(1 - hazard)], hazard, gain


def _variance(sets: RiskSets, hazard: Floats, gain: Floats) -> Floats:
    return sets.residual_variance(hazard, gain) if sets.dependent else np.r_[0.0, np.cumsum(hazard * gain)]


def curve_times(sets: RiskSets, times: Any) -> Floats:
    if times is not None:
        return checked_times(times)
    return np.union1d(sets.times, [sets.block.start.min(), sets.block.stop.max()])


def curve_table(
    block: Block,
    at: Floats,
    estimate: Floats,
    se: Floats,
    level: float | None,
    greatest: Any,
    settled: bool = False,
) -> Any:
    """`greatest` is the largest possible value. A `settled` curve is known past the last follow-up."""
    columns = {"estimate": estimate}
    if level is not None:
        reach = ndtri((1 + check_level(level)) / 2) * se
        with np.errstate(all="ignore"):
            if np.isinf(greatest).all():
                factor = np.exp(reach / estimate)
                lower, upper = estimate / factor, estimate * factor
            else:
                share = estimate / greatest
                power = np.exp(reach / (estimate * np.abs(np.log(share))))
                lower, upper = greatest * share**power, greatest * share ** (1 / power)
        certain = se <= 1e-12 * estimate
        columns |= {
            "se": se,
            "lower": np.where(certain, estimate, lower),
            "upper": np.where(certain, estimate, upper),
        }
    known = settled | (at <= block.stop.max() * (1 + 1e-12))
    columns = {name: np.where(known, values, np.nan) for name, values in columns.items()}
    return pd.DataFrame({"time": at, "at_risk": count_at_risk(block, at), **columns})
