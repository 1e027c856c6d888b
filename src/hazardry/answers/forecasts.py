"""How many of the rows at risk today have the event by each horizon."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import limits
from ..arrays import Floats, Ints
from ..data.columns import Column, ColumnLike, refuse_rows
from ..errors import InputError, Option, check_choice, check_level, listing, warn
from ..model.arguments import checked_times
from ..model.grounds import check_fixed, check_strata, check_values
from ..model.intervals import replicates_of
from ..model.process import Process, ask, process_of
from ..model.question import Question
from ..model.tables import tidy_table
from ..parallel import single_threaded_blas
from .serving import unwrapped, with_values
from .totals import limits_of_total, sample_by_size

_DRAWN_ROWS = 2000, 200  # over all groups, and at least in each: enough to see how a draw moves a total
_NOTED_SHARE, _REFUSED_SHARE = 0.1, 0.5  # of the forecast that lies past follow-up


def forecast(
    model: Any,
    X: Any,
    given: ColumnLike | str,
    horizon: ArrayLike,
    value: ColumnLike | str | None = None,
    by: ColumnLike | str | None = None,
    level: float | None = 0.95,
    *,
    scenario: Mapping[str, Any] | None = None,
    initial: Any = None,
    what: str | None = None,
    held: bool = False,
    unseen: str = "error",
    extrapolate: bool = False,
) -> pd.DataFrame:
    """The events among the rows of `X` by each horizon, with a prediction interval.

    Parameters
    ----------
    given : the time that each row has reached. Like `value` and `by`, it may be the name of a column of `X`.
    horizon : lengths of time from now.
    value : what each row's event costs. The forecast is then of the total lost.
    by : a group for each row, for one forecast each.
    level : of the interval, which allows for the model's uncertainty and for chance. It needs `draws`.
    scenario : values of covariates that are set from outside. Each is one value, a function of the rows, or a
        list with one of those for each horizon, which holds from the horizon before.
    initial : a multi-state model's present state: one, or one for each row.
    what : for a multi-state model, "risk" counts the rows that enter each state, and "state" those in it.
    held, unseen : as for `predict`.
    extrapolate : the oldest rows always outrun follow-up, so they get the last well-supported hazard. This
        allows over half of the forecast to rest on that, and takes values far from those seen.

    Returns
    -------
    A frame of horizon, estimate, lower, upper and new, which is the estimate's rise since the horizon before.
    `by` adds group, and a multi-state model adds state.
    """
    estimator, transform = unwrapped(model, unseen)
    process = process_of(estimator)
    what = what or process.kind.accrued
    check_choice("what", what, (process.kind.accrued, *["state"] * bool(process.states)))
    replicates = () if level is None else replicates_of(process)
    horizons = checked_times(horizon)
    if not len(horizons) or (np.diff(horizons) <= 0).any():
        raise InputError(Option("horizon"), " must be one length of time, or several that increase.")
    ages = named_column(X, given, "given").numbers()
    frames = _periods(X, scenario or {}, len(horizons))
    periods = [process.encoding.encode(transform(each) if transform else each) for each in frames]
    if X is None:  # a model without covariates has as many rows as there are ages
        periods = [np.empty((len(ages), 0))]
    rows = len(periods[0])
    if not rows:
        raise InputError("X has no rows, so there is nothing to forecast.")
    limits.check_prediction(rows=rows, horizons=len(horizons), states=max(len(process.states), 1))
    for x in periods:
        check_strata(process, check_values(process, x, extrapolate), extrapolate)
    if not held:
        check_fixed(process, exempt=scenario or ())
    values, (group, groups) = row_values_lost(X, value, rows), row_groups(X, by, rows)
    state, states = row_groups(X, initial, rows) if np.ndim(initial) else (np.zeros(rows, int), [initial])
    questions = [
        ask(process, rows, what, None, given=ages, horizon=horizons, initial=each, extrapolate=True)
        for each in states
    ]
    book = _Book(periods, questions, state)
    with single_threaded_blas():
        means = book.means(process, np.arange(rows))
        if not extrapolate:
            _check_reach(process, questions[0], means[:, -1].sum(axis=1) * values)
        members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
        table = {"estimate": np.array([np.tensordot(values[own], means[own], 1) for own in members])}
        if level is not None:
            draws = _drawn_totals(book, replicates, means, values, members)
            table["lower"], table["upper"] = ends = np.empty((2, *table["estimate"].shape))
            for g, k, line in np.ndindex(table["estimate"].shape):
                ends[:, g, k, line] = limits_of_total(
                    means[members[g], k, line],
                    values[members[g]],
                    draws[:, g, k, line],
                    check_level(level),
                    recurrent=what == "expected_count",
                )
    table["new"] = np.diff(table["estimate"], axis=1, prepend=0.0)
    if what == "state":  # rows are in some state already
        table["new"][:, 0] -= [
            np.bincount(book.present(process)[own], values[own], len(process.states)) for own in members
        ]
    return tidy_table(
        table, {} if by is None else {"group": groups}, {"horizon": horizons}, questions[0].lines
    )


@dataclass(frozen=True)
class _Book:
    """The rows at risk today."""

    periods: Sequence[Floats]  # their covariates: for all time, or up to each horizon
    questions: Sequence[Question]  # one for each present state
    state: Ints  # each row's question

    def means(self, process: Process, rows: Ints) -> Floats:
        """Each row's chance or expected count, with shape (rows, horizons, lines)."""
        result = np.empty((len(rows), len(self.questions[0].times), self.questions[0].width))
        for k in np.unique(self.state[rows]):
            own = self.state[rows] == k
            question, x = self.questions[k].take(rows[own]), [each[rows[own]] for each in self.periods]
            means = process.answer(question, x[0]) if len(x) == 1 else process.answer_in_turn(question, x)
            if question.what == "risk" and question.initial is not None:  # being there already is no event
                means[:, :, np.array(question.lines["state"]) == process.states[question.initial]] = 0.0
            result[own] = means
        return result

    def present(self, process: Process) -> Ints:
        states = [
            process.starting_state("state", None, True) if q.initial is None else q.initial
            for q in self.questions
        ]
        return np.array(states)[self.state]


def _drawn_totals(
    book: _Book, replicates: Sequence[Process], means: Floats, values: Floats, members: Sequence[Ints]
) -> Floats:
    """Shape (draws, groups, horizons, lines): each draw moves a total as it moves that of a sample."""
    count, fitted = max(_DRAWN_ROWS[0] // len(members), _DRAWN_ROWS[1]), means.sum(axis=(1, 2))
    samples = [sample_by_size(values[own] * (fitted[own] + fitted[own].mean()), count) for own in members]
    rows = np.concatenate([own[taken] for own, (taken, _) in zip(members, samples, strict=True)])
    weights = (np.concatenate([weight for _, weight in samples]) * values[rows])[:, None, None]
    starts = np.cumsum([0, *(len(taken) for taken, _ in samples[:-1])])
    sampled = np.add.reduceat(weights * means[rows], starts)
    whole = np.array([np.tensordot(values[own], means[own], 1) for own in members])
    scale = np.divide(whole, sampled, out=np.ones_like(whole), where=sampled > 0)
    return np.array(
        [np.add.reduceat(weights * book.means(each, rows), starts) * scale for each in replicates]
    )


def _check_reach(process: Process, question: Question, amounts: Floats) -> None:
    furthest = question.times[-1]
    if not (furthest and amounts.any()):
        return
    past = np.clip((question.given + furthest - process.reach(question.given)) / furthest, 0, 1)
    share = float((amounts * past).sum() / amounts.sum())
    text = f"About {share:.0%} of the forecast at horizon {furthest:.10g} lies past the last follow-up"
    if share > _REFUSED_SHARE:
        remedy = Option("extrapolate", True), " to hold the last well-supported hazard."
        raise InputError(f"{text}. Look less far ahead, or use ", *remedy)
    if share > _NOTED_SHARE:
        warn(f"{text}, where the last well-supported hazard is held and no spike is foreseen.")


def _periods(X: Any, scenario: Mapping[str, Any], count: int) -> list[Any]:
    if not scenario:
        return [X]
    courses = {name: list(course) for name, course in scenario.items() if pd.api.types.is_list_like(course)}
    if wrong := [repr(name) for name, course in courses.items() if len(course) != count]:
        raise InputError(
            f"The scenario for {listing(wrong)} needs one value, or one for each of the {count} horizons."
        )
    return [
        with_values(X, {**scenario, **{name: course[k] for name, course in courses.items()}})
        for k in range(count if courses else 1)
    ]


def named_column(X: Any, data: Any, role: str, rows: int | None = None) -> Column:
    """A column that was given as it is, or by its name in `X`."""
    if isinstance(data, str):
        if data not in getattr(X, "columns", ()):
            raise InputError(Option(role), f" names the column {data!r}, which X does not have.")
        data = X[data]
    column = Column.of(data if np.ndim(data) else [data] * (rows or 1), role)
    if rows is not None and len(column) != rows:
        raise InputError(Option(role), f" has {len(column):,} values, and there are {rows:,} rows.")
    if isinstance(X, pd.DataFrame) and column.index is not None and not column.index.equals(X.index):
        raise InputError(f"X and '{column.name}' have different pandas indexes. Take them from one frame.")
    return column


def row_values_lost(X: Any, value: object, rows: int) -> Floats:
    if value is None:
        return np.ones(rows)
    column = named_column(X, value, "value", rows)
    values = column.numbers()
    bad = ~(np.isfinite(values) & (values >= 0))
    refuse_rows(bad, f"Column '{column.name}' has no number of 0 or more", "Correct or remove those rows.")
    return values


def row_groups(X: Any, by: object, rows: int) -> tuple[Ints, list[Any]]:
    """Each row's group, and the groups in order."""
    if by is None:
        return np.zeros(rows, dtype=np.int64), [None]
    column = named_column(X, by, "by", rows)
    refuse_rows(column.coded()[0] < 0, f"Column '{column.name}' is missing", "Fill in or remove those rows.")
    codes, groups = pd.factorize(column.values, sort=True)
    if len(groups) > limits.FORECAST_GROUPS:
        raise InputError(
            f"Column '{column.name}' has {len(groups):,} groups, past the limit of "
            f"{limits.FORECAST_GROUPS:,}. For single rows, use predict."
        )
    return codes, list(groups)
