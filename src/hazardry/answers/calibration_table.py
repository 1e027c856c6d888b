"""Predicted against observed, in groups of like predictions."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import InputError
from ..model.process import Fitted, ask
from .held_out import held_out
from .observed import observed_table
from .risk_sets import after, as_recorded
from .serving import serving
from .turnbull import Turnbull


@serving
def calibration(
    estimator: Fitted,
    X: object,
    y: object,
    times: ArrayLike | None = None,
    *,
    groups: int = 5,
    level: float | None = 0.95,
    given: float | None = None,
    initial: object = None,
) -> pd.DataFrame:
    """The mean predicted risk by each time beside Kaplan-Meier's, in groups from low risk to high.

    With an outcome from `between`, Turnbull's estimate takes Kaplan-Meier's place.

    For recurrent events they are the expected count and the mean count. A subject whose covariates change
    moves between groups. `times` defaults to the median event time. `given` defaults to the time by which a
    quarter have entered, since a group's first few entrants say little.

    For a multi-state model they are each state's cumulative incidence and Aalen-Johansen's, both from the
    state `initial`. If `given` is left to its default and is late, that is the commonest state at entry.

    Returns
    -------
    A frame of given, time, (state,) group (from 1), subjects, predicted and observed; with a level, lower and
    upper for observed. Observed is NaN where nobody in the group was followed that long.
    """
    process, block = held_out(estimator, X, y)
    what, facts = process.kind.accrued, process.facts
    process.kind.require(what, "predicted risk to calibrate")
    if not isinstance(groups, int | np.integer) or groups < 1:
        raise InputError(f"groups must be a whole number of 1 or more, not {groups!r}.")
    if given is None:
        given = max(float(np.quantile(block.start[block.opens], 0.25, method="inverted_cdf")), facts.origin)
        if initial is None and block.from_state is not None and given > facts.origin:
            initial = process.states[np.bincount(block.from_state[block.opens]).argmax()]
    block = after(as_recorded(block, facts), given)
    if times is None and block.lower is not None:
        times = Turnbull(block).landmarks([0.5], given, facts.end)
    elif times is None:
        ends = block.stop[block.event] if block.event.any() else block.stop
        times = min(float(np.quantile(ends, 0.5, method="inverted_cdf")), facts.end)
    question = ask(process, 1, what, times, given=given, initial=initial)
    answers = process.answer(question, block.x).round(12)  # so that rounding cannot part equal rows
    # A subject's weight is shared among its rows, by their lengths.
    length = block.stop - block.start
    later = block.stop > given  # rows with intervals are all kept, for the observed curve
    share = block.weight * later * length / block.by_subject(length)[block.subject]
    lines = []
    for at, k in np.ndindex(answers.shape[1:]):
        time, predicted = question.times[at], answers[:, at, k]
        cuts = np.quantile(predicted, np.arange(1, groups) / groups, weights=share, method="inverted_cdf")
        member = np.searchsorted(cuts, predicted)
        for number, group in enumerate(np.unique(member[later]), start=1):
            rows = member == group
            table = observed_table(process, block.take(rows), what, time, level, question.initial, given)
            seen, part = table.to_dict("records")[k], block.take(rows & later)
            line = {"given": question.given[0], "group": number, "subjects": part.weight @ part.opens}
            line |= {
                "predicted": np.average(predicted[rows], weights=share[rows]),
                "observed": seen["estimate"],
            }
            lines.append(line | seen)
    limits = [] if level is None else ["lower", "upper"]
    columns = ["given", "time", *question.lines, "group", "subjects", "predicted", "observed", *limits]
    return pd.DataFrame(lines, columns=columns)
