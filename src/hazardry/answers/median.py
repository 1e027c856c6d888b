"""The median of a Kaplan-Meier curve, with Brookmeyer and Crowley's interval."""

from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..data.block import Block
from ..errors import InputError
from .empirical import Observing, observe, survival_table

_HALF = 0.5
_LEVEL_WITH = 1.5e-8  # a curve this near to a half lies on it, as in R


def kaplan_meier_median(y: object, **options: Unpack[Observing]) -> pd.DataFrame:
    """When Kaplan-Meier falls to a half: a frame of subjects, events, estimate, lower and upper.

    The limits are when the curve's log-log limits do. What never falls so far is infinite, and what stays at
    exactly a half gives the middle of that stretch. `by`, `level` and `given` are as in `kaplan_meier`.
    """
    return observe(_median_table, y, None, **options)


def _median_table(block: Block, times: ArrayLike | None, level: float | None) -> pd.DataFrame:
    if block.lower is not None:
        raise InputError(
            "These events are only known to lie between bounds, which leaves the median open. Read it from "
            "hz.kaplan_meier, or fit a model and use hz.quantiles."
        )
    curve = survival_table(block, times, level)
    if level is not None:  # a curve at 0 has no variance, but its lower limit has surely fallen too
        curve["lower"] = curve["lower"].fillna(0.0)
    counts = {"subjects": block.weight @ block.opens, "events": block.weight @ block.event}
    at, ends = curve["time"].to_numpy(), curve.filter(["estimate", "lower", "upper"])
    return pd.DataFrame([counts | {name: _halfway(at, ends[name].to_numpy()) for name in ends}])


def _halfway(times: Floats, survival: Floats) -> float:
    reached, passed = (times[survival <= _HALF + margin] for margin in (_LEVEL_WITH, -_LEVEL_WITH))
    if not len(reached):
        return np.inf
    return float(reached[0] + (passed[0] if len(passed) else times[-1])) / 2
