"""Predicted against observed, in groups of like predictions."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..model.process import ask
from .empirical import count_table, survival_table
from .risk_sets import after
from .scores import held_out


def calibration(
    estimator: Any,
    X: Any,
    y: Any,
    times: Any = None,
    *,
    groups: int = 5,
    level: float | None = 0.95,
    given: Any = None,
) -> Any:
    """The mean predicted risk by each time beside Kaplan-Meier's, in groups from low risk to high.

    For recurrent events they are the expected count and the mean count. A subject whose covariates change
    moves between groups. `times` defaults to the median event time. `given` defaults to the time by which a
    quarter have entered, since a group's first few entrants say little.

    Returns
    -------
    A frame of given, time, group (from 1), subjects, predicted and observed; with a level, lower and upper
    for observed. Observed is NaN where nobody in the group was followed that long.
    """
    estimator, block = held_out(estimator, X, y)
    model = estimator.model_
    if not isinstance(groups, int | np.integer) or groups < 1:
        raise InputError(f"groups must be a whole number of 1 or more, not {groups!r}.")
    if given is None:
        given = max(np.quantile(block.start[block.opens], 0.25, method="inverted_cdf"), model.facts.origin)
    block = after(block, given)
    if times is None:
        ends = block.stop[block.event] if block.event.any() else block.stop
        times = min(np.quantile(ends, 0.5, method="inverted_cdf"), model.facts.end)
    counts = model.facts.recurrent
    question = ask(model, 1, model.kind.accrued, times, given=given)
    # A subject's weight is shared among its rows, by their lengths.
    length = block.stop - block.start
    share = block.weight * length / block.by_subject(length)[block.subject]
    lines = []
    for time, predicted in zip(question.times, model.answer(question, block.x)[:, :, 0].T, strict=True):
        predicted = predicted.round(12)
        cuts = np.quantile(predicted, np.arange(1, groups) / groups, weights=share, method="inverted_cdf")
        member = np.searchsorted(cuts, predicted)
        for number, group in enumerate(np.unique(member), start=1):
            rows = member == group
            part = block.take(rows)
            seen = (count_table if counts else survival_table)(part, time, level).iloc[0]
            values = seen.filter(["estimate", "lower", "upper"]).rename({"estimate": "observed"})
            if not counts:
                values = 1 - values.rename({"lower": "upper", "upper": "lower"})
            line = {"given": question.given[0], "time": time, "group": number}
            line["subjects"] = part.weight @ part.opens
            lines.append(line | {"predicted": np.average(predicted[rows], weights=share[rows]), **values})
    limits = [] if level is None else ["lower", "upper"]
    return pd.DataFrame(
        lines, columns=["given", "time", "group", "subjects", "predicted", "observed", *limits]
    )
