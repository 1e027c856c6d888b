"""The fit that statements about effects come from, and limits and p-values from its draws."""

from typing import TypeVar, cast

import numpy as np
from scipy.special import stdtr, stdtrit

from ..arrays import Bools, Floats
from ..errors import check_level
from ..model.intervals import Bounds, interval
from ..model.process import Process

_Process = TypeVar("_Process", bound=Process)


def for_effects(process: _Process, moved: Bools | None = None) -> _Process:
    """With each hazard's unshrunk fit, if it has one, in place of the fit that predicts.

    Limits at single times need `moved`, which marks the covariates that are compared.
    """
    models = [
        each.model.for_effects(None if moved is None else moved[each.columns]) for each in process.intensities
    ]
    return cast(_Process, process.with_models(models))


def limits_and_p(
    process: Process,
    estimate: Floats,
    draws: Floats,
    bounds: Bounds,
    level: float,
    simultaneous: bool = False,
) -> dict[str, Floats]:
    """The arrays lower, upper, and p against no effect: a ratio of 1 if `bounds` end at infinity from 0.

    `estimate` has shape (rows, times, ...), and `draws` has one more axis before those. The draws of unshrunk
    fits have just the right spread, so they give Student's limits; any others give percentiles.
    """
    kept = [each.model.unshrunk for each in process.intensities]
    freedom, tail = min(each.freedom if each else np.inf for each in kept), (1 - check_level(level)) / 2
    is_ratio, critical = np.all(np.equal(bounds[0], 0)) and np.isinf(bounds[1]).all(), -stdtrit(freedom, tail)
    free, restore = (np.log, np.exp) if is_ratio else (np.asarray, np.asarray)
    with np.errstate(all="ignore"):
        centre = free(estimate)
        if any(kept):
            offsets = np.nan_to_num(free(draws) - centre, posinf=1e9, neginf=-1e9)
            se, reach = np.sqrt((offsets**2).mean(axis=0)), critical
            if simultaneous:
                needed = np.quantile(np.nan_to_num(np.abs(offsets) / se).max(axis=2, keepdims=True), level, 0)
                widened = needed * critical / -stdtrit(np.inf, tail)
                reach = np.clip(widened, critical, -stdtrit(freedom, tail / estimate.shape[1]))
            lower, upper = (np.clip(restore(centre + side * reach * se), *bounds) for side in (-1, 1))
        else:
            lower, upper = interval(estimate, draws, bounds, level)
            se = np.abs(free(np.where(centre > 0, lower, upper)) - centre) / critical  # so that p suits them
            if simultaneous:
                lower, upper = interval(estimate, draws, bounds, level, simultaneous)
        p = np.where(centre == 0, 1.0, 2 * stdtr(freedom, -np.abs(centre) / se))
    return {"lower": lower, "upper": upper, "p": p}
