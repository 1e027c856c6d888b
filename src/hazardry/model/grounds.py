"""Whether the data give grounds for an answer: what is refused, and what is marked."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.support import refuse_implausible
from ..errors import InputError, Option, listing
from ..numerics.ties import rounding
from .arguments import refuse_passed
from .process import Process
from .question import RATES, Question

BEYOND = "beyond_follow_up"


def check_values(process: Process, x: Floats, extrapolate: bool) -> Floats:
    """The coded rows, unless one has a value implausibly far from those that were seen."""
    if process.support and not extrapolate:
        refuse_implausible(process.encoding, process.plausible, process.encoding.seen(x))
    return x


def check_strata(process: Process, x: Floats, extrapolate: bool) -> Floats:
    """The coded rows, unless one lies in a stratum that has no baseline of its own."""
    if not extrapolate:
        process.refuse_unseen(process.encoding.seen(x))
    return x


def check_start(process: Process) -> None:
    """Refuse to count from the origin across a time when next to nobody was at risk."""
    if process.support and (time := process.support.sound_from) is not None:
        raise InputError(
            f"Next to nobody was at risk for much of the time from the first entry, at "
            f"{process.facts.origin:.10g}, to {time:.10g}, so the data cannot tell who gets through it. "
            "Ask about those who have reached a later time, with ",
            Option("given", int(time) if time == int(time) else time),
            ".",
        )


def check_question(process: Process, question: Question, x: Floats, needs_baseline: bool = True) -> None:
    """For what a user asks. Scores, checks and plots take the rows and times that they find."""
    check_values(process, x, question.extrapolate)
    if needs_baseline:
        check_strata(process, x, question.extrapolate)
    if question.from_origin and question.what not in RATES:
        check_start(process)
    if not question.partial:
        refuse_passed(question.times, question.passed.all(axis=0))
    if (question.ahead or not question.from_origin) and question.what != "hazard" and not question.held:
        check_fixed(process)


def check_fixed(process: Process, exempt: Collection[object] = ()) -> None:
    """Refuse to look ahead with today's values frozen, if they went on changing in the fit."""
    if names := [repr(c.name) for c in process.encoding.covariates if c.changes and c.name not in exempt]:
        raise InputError(
            f"In the fit, {listing(names)} changed during follow-up, and this would freeze today's values. "
            "Give their future course to predict_path (the command path) or as a forecast's scenario, fit "
            "a Landmark (the command landmark) to predict from the latest values, or say that they stay "
            "as they are with ",
            Option("held", True),
            ".",
        )


def followed_until(process: Process, x: Floats) -> Floats | None:
    """When the follow-up of each row's own category ends. None for a model in which none ends early."""
    return _followed_until(process, dict(enumerate(process.encoding.seen(x).T)), len(x))


def settings_followed_until(process: Process, *settings: Mapping[int, float]) -> Floats | None:
    """As `followed_until`, in one time for all the categories that these coded settings name."""
    columns = {j: np.array([each[j] for each in settings if j in each]) for s in settings for j in s}
    last = _followed_until(process, columns, len(settings))
    return None if last is None else last.min(keepdims=True)


def _followed_until(process: Process, columns: Mapping[int, Floats], rows: int) -> Floats | None:
    support, covariates = process.support, process.encoding.covariates
    if support is None or not support.ends_early(process.encoding, process.facts):
        return None
    last = np.full(rows, process.facts.end)
    for j, values in columns.items():
        if support.windows[j].is_category(covariates[j]):
            last = np.fmin(last, support.windows[j].at(covariates[j], values)[1])
    return last


def marked(table: pd.DataFrame, last: Floats | None) -> pd.DataFrame:
    """With a last column that says which times lie past `last`: one time, or one for each row or line."""
    if last is not None and "time" in table:
        ends = last[table["row"].to_numpy()] if "row" in table else last
        table[BEYOND] = table["time"].to_numpy() > ends + rounding(ends, 0.0)
    return table
