"""Model-free curves: Kaplan-Meier, Turnbull, Nelson-Aalen and numbers at risk.

They share their arguments. `y` comes from `events`. `times` defaults to the start, every event time and the
last follow-up. `by` is a column of groups, which adds a group column. `given` starts the curve at that time.
`level` is 0.95, and None leaves out se, lower and upper. Standard errors are summed by subject or cluster
exactly when there are clusters, sampling weights or recurrent events. Past the last follow-up, estimates
are NaN.

For an outcome from `between`, all come from Turnbull's estimate. Where the data leave open when it falls, it
falls in a straight line, and the limits allow for any other way. A row is at risk up to its lower bound.
"""

from collections.abc import Callable
from functools import partial
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ..arrays import Floats
from ..data.block import Block
from ..data.outcome import outcome_fields
from ..errors import InputError, check_level
from ..model.arguments import checked_times
from ..numerics.risk_sets import RiskSets
from ..numerics.ties import rounding
from .risk_sets import after, by_group, count_at_risk, dependent, open_weight, recurs, risk_sets, units_of
from .turnbull import Turnbull

FLOAT_ERROR = 1e-12  # relative: what long sums and products may lose, and no sampling error is as small
OPPOSITE_ENDS = {
    "estimate": "estimate",
    "lower": "upper",
    "upper": "lower",
}  # for what falls as survival rises


class Observing(TypedDict, total=False):
    by: object
    level: float | None
    given: float | None


def at_risk(y: object, times: ArrayLike, *, by: object = None) -> pd.DataFrame:
    """The (weighted) number at risk at each time: a frame of time and at_risk."""
    at = checked_times(times)
    return by_group(y, by, lambda block: pd.DataFrame({"time": at, "at_risk": count_at_risk(block, at)}))


def kaplan_meier(y: object, times: ArrayLike | None = None, **options: Unpack[Observing]) -> pd.DataFrame:
    """Survival: a frame of time, at_risk, estimate, se (Greenwood's), and log-log limits lower and upper.

    For an outcome from `between` it is Turnbull's estimate.
    """
    return observe(partial(survival_table, given=options.get("given")), y, times, **options)


def nelson_aalen(y: object, times: ArrayLike | None = None, **options: Unpack[Observing]) -> pd.DataFrame:
    """The cumulative hazard, or the mean count of recurrent events, in a frame like Kaplan-Meier's."""
    return observe(partial(count_table, given=options.get("given")), y, times, **options)


def kaplan_meier_mean(y: object, times: ArrayLike, **options: Unpack[Observing]) -> pd.DataFrame:
    """The restricted mean: the area under Kaplan-Meier from the earliest entry, or `given`, to each time."""
    return observe(partial(_mean_table, given=options.get("given")), y, times, **options)


def observe(
    table: Callable[[Block, ArrayLike | None, float | None], pd.DataFrame],
    y: object,
    times: ArrayLike | None,
    states: tuple[str, ...] = (),
    *,
    by: object = None,
    level: float | None = 0.95,
    given: float | None = None,
) -> pd.DataFrame:
    """One of the tables for each group. Competing risks may be pooled, but not moves from several states."""
    if not states:
        check_one_origin(y)
    return by_group(y, by, lambda block: table(after(block, given), times, level), states)


def check_one_origin(y: object) -> None:
    if len(set(outcome_fields(y).get("from_state", ()))) > 1:
        raise InputError(
            "This outcome has moves from several states, which one curve would mix. hz.aalen_johansen gives "
            "the chance of being in each."
        )


def survival_table(
    block: Block, times: ArrayLike | None, level: float | None, given: float | None = None
) -> pd.DataFrame:
    """Of rows that are `after` the time `given`."""
    if block.lower is not None:
        return _turnbull_table(block, times, level, given)
    sets = risk_sets(block)
    at = curve_times(block, sets, times)
    survival, hazard, gain = _product_limit(block, sets)
    passed = sets.passed(at)
    estimate = survival[passed]
    se = np.where(estimate > 0, estimate * _spread(block, sets, hazard, gain, level)[passed], np.nan)
    return curve_table(block, at, estimate, se, level, greatest=1.0, settled=survival[-1] == 0)


def count_table(
    block: Block, times: ArrayLike | None, level: float | None, given: float | None = None
) -> pd.DataFrame:
    if block.lower is not None:
        table = _turnbull_table(block, times, level, given)
        with np.errstate(divide="ignore"):
            hazards = {a: 0.0 - np.log(table[b]) for a, b in OPPOSITE_ENDS.items() if b in table}
        return table.assign(**hazards, **({"se": table["se"] / table["estimate"]} if "se" in table else {}))
    sets = risk_sets(block)
    at, gain = curve_times(block, sets, times), 1 / sets.spans.at_risk(block.weight[None])[0]
    hazard, passed = sets.deaths * gain, sets.passed(at)
    se = _spread(block, sets, hazard, gain, level)[passed]
    return curve_table(block, at, np.r_[0.0, np.cumsum(hazard)][passed], se, level, greatest=np.inf)


def _mean_table(
    block: Block, times: ArrayLike | None, level: float | None, given: float | None
) -> pd.DataFrame:
    if block.lower is not None:
        return _turnbull_table(block, times, level, given, area=True)
    sets = risk_sets(block)
    at = curve_times(block, sets, times)
    survival, hazard, gain = _product_limit(block, sets)
    edges = np.r_[block.start.min() if given is None else checked_times(given), sets.times]
    areas = np.r_[0.0, np.cumsum(survival[:-1] * np.diff(edges))]
    passed = sets.passed(at)
    estimate = areas[passed] + survival[passed] * np.maximum(at - edges[passed], 0.0)
    variance, units = np.empty(len(at)), units_of(block) if dependent(block) else None
    for k, area in enumerate(estimate):
        remaining = np.maximum(area - areas[1:], 0.0)  # the area that an event at each time would scale
        if units:
            variance[k] = units.running_variance(sets, hazard, gain * remaining)[-1]
        else:
            variance[k] = (hazard * gain) @ remaining**2
    span = np.maximum(at - edges[0], 0.0)
    return curve_table(block, at, estimate, np.sqrt(variance), level, span, settled=survival[-1] == 0)


def _turnbull_table(
    block: Block, times: ArrayLike | None, level: float | None, given: float | None, area: bool = False
) -> pd.DataFrame:
    """Survival, or the area under it. The limits are the outer ones of the two extreme curves."""
    _refuse_recurrent(block)
    curve, first = Turnbull(block), float(block.start.min() if given is None else checked_times(given)[0])
    at = np.union1d(curve.ends(first), [first, block.stop.max()]) if times is None else checked_times(times)
    table = partial(
        curve_table,
        block,
        at,
        greatest=np.maximum(at - first, 0.0) if area else 1.0,
        settled=curve.survival(block.stop.max(keepdims=True), first)[0] == 0,
    )
    estimate = (curve.area if area else curve.survival)(at, first)
    result = table(estimate, np.zeros(len(at)), level)
    result["at_risk"] *= at >= first
    if level is None:
        return result
    extreme = curve.extreme_area if area else curve.extreme
    low, high = (table(*extreme(at, first, highest), level) for highest in (False, True))
    lower = low["lower"].mask((low["estimate"] == 0) & (estimate > 0), 0.0)
    if not area and (unseen := (low["estimate"] == 1) & (at > first)).any():
        # Before the first fall there is no variance, though perhaps nobody had been inspected yet.
        fallen = curve.landmarks([0.0], first, block.stop.max())
        limit = curve_table(block, fallen, *curve.extreme(fallen, first, False), level, 1.0)["lower"][0]
        least = limit if limit < 1 else 0.0  # it is 1 if the curve never falls, and NaN if it falls to 0
        with np.errstate(divide="ignore"):
            lower[unseen] = np.maximum(((1 - level) / 2) ** (1 / curve.resistance(at[unseen])), least)
    return result.assign(se=np.fmax(low["se"], high["se"]), lower=lower, upper=high["upper"])


def _refuse_recurrent(block: Block) -> None:
    if recurs(block):
        raise InputError(
            "These events recur, so there is no survival curve. nelson_aalen gives the mean count."
        )


def _product_limit(block: Block, sets: RiskSets) -> tuple[Floats, Floats, Floats]:
    """Survival after 0, 1, 2, ... event times; and at each, the hazard and one over those who are left."""
    _refuse_recurrent(block)
    left = open_weight(sets.entry, sets.exit - block.event, block.weight, len(sets.times))
    hazard, gain = (
        sets.deaths / (sets.deaths + left),
        np.divide(1, left, out=np.zeros(len(left)), where=left > 0),
    )
    return np.r_[1.0, np.cumprod(1 - hazard)], hazard, gain


def _spread(block: Block, sets: RiskSets, hazard: Floats, gain: Floats, level: float | None) -> Floats:
    """The standard error after 0, 1, 2, ... event times. That by unit is slow, and unused without a level."""
    if level is not None and dependent(block):
        return np.sqrt(units_of(block).running_variance(sets, hazard, gain))
    return np.asarray(np.sqrt(np.r_[0.0, np.cumsum(hazard * gain)]))


def curve_times(block: Block, sets: RiskSets, times: ArrayLike | None) -> Floats:
    if times is not None:
        return checked_times(times)
    return np.union1d(sets.times, [block.start.min(), block.stop.max()])


def curve_table(
    block: Block,
    at: Floats,
    estimate: Floats,
    se: Floats,
    level: float | None,
    greatest: float | Floats,
    settled: bool = False,
) -> pd.DataFrame:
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
        certain = se <= FLOAT_ERROR * estimate
        columns |= {
            "se": se,
            "lower": np.where(certain, estimate, lower),
            "upper": np.where(certain, estimate, upper),
        }
    known = settled | (at <= block.stop.max() + rounding(block.stop.max(), block.start.min()))
    columns = {name: np.where(known, values, np.nan) for name, values in columns.items()}
    return pd.DataFrame({"time": at, "at_risk": count_at_risk(block, at), **columns})
