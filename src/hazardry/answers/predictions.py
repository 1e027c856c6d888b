"""Predictions as tidy tables: for each row, along a covariate path, and as quantiles."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats
from ..data.columns import Column
from ..data.scarce import borrowing_rows
from ..errors import InputError, listing
from ..model.arguments import as_times, given_times
from ..model.grounds import check_question, followed_until, marked
from ..model.intervals import estimates
from ..model.path import along
from ..model.process import Asking, Fitted, Process, ask, process_of
from ..model.question import STATE_TABLES, Question
from ..model.tables import row_table, row_values, tidy_table
from .serving import serving

_FARTHEST = 1e4  # fitted ranges past the last follow-up within which a quantile is sought: beyond any use


@serving
def predict(
    estimator: Fitted,
    X: object,
    times: ArrayLike | None = None,
    what: str | None = None,
    **options: Unpack[Asking],
) -> pd.DataFrame:
    """One quantity for each row of `X` at each time.

    Parameters
    ----------
    what : "survival", "risk" (1 - survival), "hazard", "cumulative_hazard", "restricted_mean" (the expected
        time without the event, up to each time) or "expected_count". The default is survival, or the
        expected count if events recur. For a `MultiState` it is "state", the chance of being in each state;
        there "risk" is the cumulative incidence, and "restricted_mean" the time spent in the state.
    level : such as 0.95, for intervals. The estimator must have been fitted with `draws`.
    simultaneous : whether each curve's limits hold at all the times at once.
    given : a time already reached, or one for each row. Everything but the hazard counts from there.
        A time before it is an error, or has missing values if only some of the rows are past it.
    horizon : in place of `times`, lengths of time counted from each row's own `given`.
    discount : for "restricted_mean", a continuous rate per unit of time, counted from `given`.
    held : says that covariates which changed during follow-up in the fit stay as they are from `given` on.
    unseen : "error", or "average" to give an unseen level of a category the mean hazard of the known ones.
    initial : a multi-state model's state at the start, or at `given`. By default subjects start as they did
        in the data.
    extrapolate : whether to hold the last well-supported hazard past the last follow-up, and to take
        values of a covariate that are implausibly far from those seen.

    Returns
    -------
    A frame with the columns row (the position in `X`), time and estimate; with a level, lower and upper.
    With `horizon`, that column comes before time.
    A multi-state model adds state, and for the hazard of each transition from_state too. If the follow-up
    of some category ends clearly early, beyond_follow_up marks the times past that of the row's own.
    """
    process = process_of(estimator)
    x = process.encoding.encode(X)
    question = ask(process, len(x), what, times, **options)
    check_question(process, question, x)
    values = _row_values(process, question, x, borrowing_rows(process.encoding, X, len(x)))
    return marked(row_table(values, question), followed_until(process, x))


def _row_values(process: Process, question: Question, x: Floats, unknown: Bools) -> dict[str, Floats]:
    return _unbounded(row_values(process, question, x), unknown, 0.0, question.greatest)


def _unbounded(
    values: dict[str, Floats], rows: Bools, least: Floats | float, greatest: Floats | float
) -> dict[str, Floats]:
    """With limits that rule nothing out, for these rows."""
    if "lower" in values and rows.any():
        for end, bound in (("lower", least), ("upper", greatest)):
            values[end] = np.where(rows[:, None, None] & ~np.isnan(values[end]), bound, values[end])
    return values


def column_name(what: str) -> str:
    """What a quantity's column is called, where it is not called estimate."""
    return "probability" if what in STATE_TABLES else what


def side_by_side(process: Process, X: object, questions: Sequence[tuple[str, Question]]) -> pd.DataFrame:
    """Several quantities at the same times, each in a column of the name given, and then their limits."""
    x, first = process.encoding.encode(X), questions[0][1]
    if len(dict(questions)) < len(questions) or any(each.lines != first.lines for _, each in questions):
        names = listing(each.what for _, each in questions)
        raise InputError(f"Ask for one of {names} at a time: their tables differ in shape.")
    for _, question in questions:
        check_question(process, question, x)
    unknown = borrowing_rows(process.encoding, X, len(x))
    found = {name: _row_values(process, question, x, unknown) for name, question in questions}
    columns = {name: values.pop("estimate") for name, values in found.items()}
    for name, limits in found.items():
        columns |= {end if name == "probability" else f"{name}_{end}": v for end, v in limits.items()}
    table = row_table(columns, first)
    return marked(table, followed_until(process, x))


@serving
def predict_path(
    estimator: Fitted,
    X: object,
    times: ArrayLike | None = None,
    what: str | None = None,
    *,
    start: ArrayLike,
    **options: Unpack[Asking],
) -> pd.DataFrame:
    """As `predict`, for one subject whose covariates change: row k of `X` holds after `start[k]`.

    Each row holds until the next starts, and the last for ever. Results count from the first start, or from
    `given`. The frame has no row column.
    """
    process = process_of(estimator)
    x, starts = process.encoding.encode(X), as_times(start, "start")
    if len(starts) != len(x) or not len(x):
        raise InputError(f"start must give one time for each of the {len(x):,} rows of the path.")
    if not (np.isfinite(starts).all() and starts[0] >= 0 and (np.diff(starts) > 0).all()):
        raise InputError("start must increase from row to row: give one subject's rows, in time order.")
    if starts[0] > process.facts.origin:
        options["given"] = given_times(options.get("given"), 1, starts[0])
    options["held"] = True  # the path says how they change
    question = ask(process, 1, what, times, **options)
    check_question(process, question, x)
    unknown = np.array([borrowing_rows(process.encoding, X, len(x)).any()])
    table = row_table(_row_values(along(process, x, starts), question, x[:1], unknown), question).drop(
        columns="row"
    )
    if (last := followed_until(process, x)) is None:
        return table
    # Once the path has outlasted the follow-up of a category that it is in, all later results rest on that.
    outlasted = (last < np.r_[starts[1:], np.inf]) & (np.r_[starts[1:], np.inf] > question.given[0])
    return marked(table, np.maximum(last, starts)[outlasted].min(keepdims=True))


@serving
def quantiles(
    estimator: Fitted, X: object, shares: ArrayLike = 0.5, **options: Unpack[Asking]
) -> pd.DataFrame:
    """The time by which each share of subjects like each row has had the event; 0.5 gives the median.

    The frame has the columns row, share, estimate (lower, upper) and reached. A time that is not reached
    within follow-up is infinite. Times are on the model's own scale, also with `given`. For a multi-state
    model the event is entering each state. The options are those of `predict`, with bands over the shares.
    """
    process = process_of(estimator)
    process.kind.require("risk", "quantile of the time to the event")
    x, wanted = process.encoding.encode(X), Column.of(np.atleast_1d(shares), "shares").numbers()
    if not ((wanted > 0) & (wanted < 1)).all():
        raise InputError("shares must lie between 0 and 1, such as 0.5 for the median.")
    facts, question = process.facts, ask(process, len(x), "risk", [], **options)
    check_question(process, question, x)
    beyond = question.extrapolate or bool(np.isinf(process.reach(question.given)).all())
    until = facts.end + _FARTHEST * (facts.end - facts.origin) * beyond
    values = estimates(
        lambda each, rows: each.quantile_times(question.take(rows), x[rows], wanted, until),
        process,
        (len(x), len(wanted), question.width),
        (question.given[:, None, None], np.inf),
        question.level,
        question.simultaneous,
    )
    values = _unbounded(
        values, borrowing_rows(process.encoding, X, len(x)), question.given[:, None, None], np.inf
    )
    if not beyond:  # stretched limits may pass the last follow-up
        values = {name: np.where(v > facts.end, np.inf, v) for name, v in values.items()}
    table = tidy_table(values, {"row": np.arange(len(x))}, {"share": wanted}, question.lines)
    return table.assign(reached=np.isfinite(table["estimate"]))
