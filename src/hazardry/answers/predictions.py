"""Predictions as tidy tables: for each row, along a covariate path, and as quantiles."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..data.columns import Column
from ..errors import InputError
from ..model.arguments import as_times, for_rows, given_times
from ..model.intervals import estimates, tidy_table
from ..model.single import Model
from .quantities import Question, check_single_event, model_of, quantile_times


def predict(
    estimator: Any,
    X: Any,
    times: Any,
    what: str | None = None,
    *,
    level: float | None = None,
    simultaneous: bool = False,
    given: Any = None,
    extrapolate: bool = False,
) -> Any:
    """One quantity for each row of `X` at each time.

    Parameters
    ----------
    what : "survival", "risk" (1 - survival), "hazard", "cumulative_hazard", "restricted_mean" (the expected
        time without the event, up to each time) or "expected_count". The default is survival, or the
        expected count if events recur.
    level : such as 0.95, for intervals. The estimator must have been fitted with `draws`.
    simultaneous : whether each row's limits hold at all the times at once.
    given : a time already reached, or one for each row. Everything but the hazard counts from there.
    extrapolate : whether to hold the last well-supported hazard past the last follow-up.

    Returns
    -------
    A frame with the columns row (the position in `X`), time and estimate; with a level, lower and upper.
    """
    model = model_of(estimator)
    x = model.encoding.encode(X)
    return _predictions(
        model, x, Question.of(model, len(x), what, times, given, extrapolate), level, simultaneous
    )


def _predictions(model: Model, x: Floats, question: Question, level: float | None, simultaneous: bool) -> Any:
    values = estimates(
        lambda each, rows: question.take(rows)(each, x[rows]),
        model,
        (len(x), len(question.times)),
        (0.0, question.greatest),
        level,
        simultaneous,
    )
    return tidy_table(values, row=np.arange(len(x)), time=question.times)


def predict_path(
    estimator: Any,
    X: Any,
    times: Any,
    what: str | None = None,
    *,
    start: Any,
    level: float | None = None,
    simultaneous: bool = False,
    given: Any = None,
    extrapolate: bool = False,
) -> Any:
    """As `predict`, for one subject whose covariates change: row k of `X` holds after `start[k]`.

    Each row holds until the next starts, and the last for ever. Results count from the first start, or from
    `given`. The frame has no row column.
    """
    model = model_of(estimator)
    x, starts = model.encoding.encode(X), as_times(start, "start")
    if len(starts) != len(x) or not len(x):
        raise InputError(f"start must give one time for each of the {len(x):,} rows of the path.")
    if not (np.isfinite(starts).all() and starts[0] >= 0 and (np.diff(starts) > 0).all()):
        raise InputError("start must increase from row to row: give one subject's rows, in time order.")
    path = _PathModel(model.fit, model.encoding, model.facts, model.audit, model.draws, path=x, starts=starts)
    given = given_times(given, 1, max(starts[0], model.facts.origin))
    question = Question.of(path, 1, what, times, given, extrapolate)
    return _predictions(path, x[:1], question, level, simultaneous).drop(columns="row")


@dataclass(frozen=True, kw_only=True)
class _PathModel(Model):
    """A model for which the one row asked about follows a path."""

    path: Floats
    starts: Floats

    def hazard(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        return np.where(times < self.starts[0], 0.0, self._current(super().hazard, times))

    def cumulative(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        changes = self.starts[1:]
        offsets = np.zeros(len(self.path))  # keep the total continuous where the row changes
        if len(changes):
            whole = Model(self.fit, self.encoding, self.facts, self.audit)
            at = np.maximum(changes, self.facts.origin)
            before, after = (whole.cumulative_at(rows, at, True) for rows in (self.path[:-1], self.path[1:]))
            offsets[1:] = np.cumsum(before - after)
        return np.asarray(self._current(super().cumulative, times) + offsets[np.searchsorted(changes, times)])

    def _current(self, evaluate: Any, times: Floats) -> Floats:
        """Evaluate each time on the row that holds then. The question has already checked the range."""
        row, result = np.searchsorted(self.starts[1:], times), np.empty((1, len(times)))
        for k in np.unique(row):
            result[:, row == k] = evaluate(self.path[k : k + 1], times[row == k], True)
        return result


def quantiles(
    estimator: Any,
    X: Any,
    shares: Any = 0.5,
    *,
    level: float | None = None,
    given: Any = None,
    extrapolate: bool = False,
) -> Any:
    """The time by which each share of subjects like each row has had the event; 0.5 gives the median.

    The frame has the columns row, share, estimate (lower, upper) and reached. A time that is not reached
    within follow-up is infinite. Times are on the model's own scale, also with `given`.
    """
    model = model_of(estimator)
    check_single_event(model, "quantile of the time to the event")
    x, wanted = model.encoding.encode(X), Column.of(np.atleast_1d(shares), "shares").numbers()
    if not ((wanted > 0) & (wanted < 1)).all():
        raise InputError("shares must lie between 0 and 1, such as 0.5 for the median.")
    start = model.checked_times(given_times(given, len(x), model.facts.origin), extrapolate)
    values = estimates(
        lambda each, rows: quantile_times(each, x[rows], wanted, for_rows(start, rows), extrapolate),
        model,
        (len(x), len(wanted)),
        (start[:, None], np.inf),
        level,
        simultaneous=False,
    )
    if not (extrapolate or model.fit.open_ended):  # stretched limits may pass the last follow-up
        values = {name: np.where(v > model.facts.end, np.inf, v) for name, v in values.items()}
    table = tidy_table(values, row=np.arange(len(x)), share=wanted)
    return table.assign(reached=np.isfinite(table["estimate"]))
