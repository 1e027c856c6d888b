"""Contrasts that follow from a model's coefficients alone, and so need no draws."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import check_level
from ..model.intervals import check_band
from ..model.process import Process
from ..model.question import RATES, Question
from ..model.tables import tidy_table
from ..numerics.significance import ratio_limits

_PROPORTIONAL = (*RATES, "expected_count")  # the baseline cancels from their ratios


def constant_ratio(
    process: Process, question: Question, x: Floats, sides: Sequence[Mapping[int, float]]
) -> pd.DataFrame | None:
    """The ratio between two settings with Wald's limits and p, if it is the same at all times and rows."""
    if question.what not in _PROPORTIONAL or (len(x) > 1 and sides[0].keys() != sides[1].keys()):
        return None
    rows = np.tile(x[0], (2, 1))
    for row, side in zip(rows, sides, strict=True):
        row[list(side)] = list(side.values())
    found = [each.model.fit.log_ratio(*rows[:, each.columns]) for each in process.intensities]
    if None in found:
        return None
    check_band(question.level, question.simultaneous)
    estimate, se = np.array(found).T
    with np.errstate(over="ignore"):
        values = {"estimate": np.exp(estimate)}
    if question.level is not None:
        values |= ratio_limits(estimate, se, check_level(question.level))
    over_time = {name: np.tile(line, (len(question.times), 1)) for name, line in values.items()}
    return tidy_table(over_time, question.axis, question.lines)
