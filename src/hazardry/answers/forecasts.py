"""How many of the rows at risk today have the event by each horizon."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from .. import limits
from ..arrays import Floats, Ints
from ..data.columns import Column, ColumnLike, refuse_rows, restating
from ..data.outcome import outcome_fields
from ..errors import InputError, Option, check_choice, check_level, listing, warn
from ..model.arguments import checked_times
from ..model.grounds import check_fixed, check_strata, check_values
from ..model.intervals import replicates_of
from ..model.process import Process, ask, process_of
from ..model.question import Lines, Question
from ..model.tables import tidy_table
from ..parallel import single_threaded_blas
from .active import latest_active, sign_of_histories
from .serving import unwrapped, with_values
from .totals import limits_of_total, sample_by_size

_DRAWN_ROWS = 2000, 200  # over all groups, and at least in each: enough to see how a draw moves a total
_DRAWN_ROWS_OF_STATES = 128, 48  # each takes a product integral, in every draw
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
        Each row is then one subject at risk. Or it is the rows' outcome, as for `fit`: then each subject that
        is still at risk counts once, from the end of its last row, with that row's weight and state.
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
    if level is not None:
        replicates_of(process)
    horizons = checked_times(horizon)
    if not len(horizons) or (np.diff(horizons) <= 0).any():
        raise InputError(Option("horizon"), " must be one length of time, or several that increase.")
    if not held:
        check_fixed(process, exempt=scenario or ())
    cases = (_of_outcome if getattr(getattr(given, "dtype", None), "names", None) else _of_rows)(
        process, X, given
    )
    rows, total = cases.rows, cases.total
    if not len(rows):
        raise InputError("X has no rows that are at risk, so there is nothing to forecast.")
    limits.check_prediction(rows=len(rows), horizons=len(horizons), states=max(len(process.states), 1))
    own = (
        X
        if X is None or len(rows) == total
        else _safe_indexing(pd.DataFrame(X) if isinstance(X, Mapping) else X, rows)
    )
    with restating(rows):
        frames = _periods(own, scenario or {}, len(horizons))
        periods = [process.encoding.encode(transform(each) if transform else each) for each in frames]
        periods = [np.empty((len(rows), 0))] if X is None else periods
        for x in periods:
            check_strata(process, check_values(process, x, extrapolate), extrapolate)
        values = row_values_lost(None, _taken(X, value, "value", cases), len(rows))
        group, groups = row_groups(None, _taken(X, by, "by", cases), len(rows))
        initial = _taken(X, initial, "initial", cases) if np.ndim(initial) else initial
        book = Book.of(
            process, what, periods, cases.ages, horizons, cases.state if initial is None else initial
        )
    table = book.totals(process, level, cases.weight, values, group, extrapolate)
    return tidy_table(table, {} if by is None else {"group": groups}, {"horizon": horizons}, book.lines)


@dataclass(frozen=True)
class _Cases:
    """The user's rows that count."""

    rows: Ints
    total: int  # of rows given
    ages: Floats
    weight: Floats
    state: Any = None


def _of_rows(process: Process, X: Any, given: Any) -> _Cases:
    ages = named_column(X, given, "given").numbers()
    # A model without covariates has as many rows as there are ages.
    count = len(ages) if X is None else _row_count(X)
    if sign := sign_of_histories(process, X, ages, count):
        raise InputError(
            f"{sign}, and each would be counted. Give their outcome as given, as in "
            "hz.events(stop, event, start, id), to count each active subject once. If every row is "
            "another active subject, give hz.events(ages, np.zeros(len(ages)))."
        )
    return _Cases(np.arange(count), count, ages, np.ones(count))


def _of_outcome(process: Process, X: Any, y: Any) -> _Cases:
    fields = outcome_fields(y)
    count = len(fields["time"])
    if X is not None and _row_count(X) != count:
        raise InputError(f"The outcome has {count:,} rows, and X has {_row_count(X):,}.")
    rows = latest_active(process, fields)
    weight = fields["weight"][rows] if "weight" in fields else np.ones(len(rows))
    state = (
        np.where(fields["event"], fields["to_state"], fields["from_state"])[rows]
        if "to_state" in fields
        else None
    )
    return _Cases(rows, count, fields["time"][rows], weight, state if process.states else None)


def _row_count(X: Any) -> int:
    return len(pd.DataFrame(X)) if isinstance(X, Mapping) else int(np.shape(X)[0])


def _taken(X: Any, data: Any, role: str, cases: _Cases) -> Any:
    if data is None:
        return None
    column = named_column(X, data, role, cases.total)
    return pd.Series(column.values, name=column.name).iloc[cases.rows]


@dataclass(frozen=True)
class Book:
    """The rows at risk today."""

    periods: Sequence[Floats]  # their covariates: for all time, or up to each horizon
    questions: Sequence[Question]  # one for each present state
    state: Ints  # each row's question

    @classmethod
    def of(
        cls,
        process: Process,
        what: str,
        periods: Sequence[Floats],
        ages: Floats,
        horizons: Floats,
        initial: Any,
    ) -> "Book":
        rows = len(periods[0])
        state, states = (
            row_groups(None, initial, rows) if np.ndim(initial) else (np.zeros(rows, int), [initial])
        )
        questions = [
            ask(process, rows, what, None, given=ages, horizon=horizons, initial=each, extrapolate=True)
            for each in states
        ]
        return cls(periods, questions, state)

    @property
    def lines(self) -> Lines:
        return self.questions[0].lines

    def totals(
        self,
        process: Process,
        level: float | None,
        weight: Floats,
        values: Floats,
        group: Ints,
        extrapolate: bool,
    ) -> dict[str, Floats]:
        """The columns of a forecast, each with shape (groups, horizons, lines).

        A row stands for `weight` subjects, each with its own luck. A sampling weight is one subject's size.
        """
        if process.facts.fractional_weights:
            weight, values = np.ones(len(weight)), weight * values
        what, amounts = self.questions[0].what, weight * values
        with single_threaded_blas():
            means = self.means(process, np.arange(len(group)))
            if not extrapolate:
                _check_reach(process, self.questions[0], means[:, -1].sum(axis=1) * amounts)
            members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
            table = {"estimate": np.array([np.tensordot(amounts[own], means[own], 1) for own in members])}
            if level is not None:
                draws = _drawn_totals(self, replicates_of(process), means, amounts, members)
                table["lower"], table["upper"] = ends = np.empty((2, *table["estimate"].shape))
                for g, k, line in np.ndindex(table["estimate"].shape):
                    ends[:, g, k, line] = limits_of_total(
                        means[members[g], k, line],
                        values[members[g]],
                        draws[:, g, k, line],
                        check_level(level),
                        recurrent=what == "expected_count",
                        counts=weight[members[g]],
                    )
        table["new"] = np.diff(table["estimate"], axis=1, prepend=0.0)
        if what == "state":  # rows are in some state already
            table["new"][:, 0] -= [
                np.bincount(self.present(process)[own], amounts[own], len(process.states)) for own in members
            ]
        return table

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
    book: Book, replicates: Sequence[Process], means: Floats, values: Floats, members: Sequence[Ints]
) -> Floats:
    """Shape (draws, groups, horizons, lines): each draw moves a total as it moves that of a sample."""
    most, fewest = _DRAWN_ROWS_OF_STATES if replicates[0].states else _DRAWN_ROWS
    count, fitted = max(most // len(members), fewest), means.sum(axis=(1, 2))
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
