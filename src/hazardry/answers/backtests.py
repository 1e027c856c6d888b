"""A forecast as it would have been made at an earlier date, beside what happened."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from ..arrays import Bools, Floats, Ints
from ..data.columns import ColumnLike, restating
from ..data.histories import History, as_outcome, censored_at
from ..data.outcome import outcome_fields
from ..errors import InputError, Option
from ..files.dates import Calendar
from ..numerics.ties import rounding
from .forecasts import forecast, named_column, row_groups, row_values_lost


def backtest(
    estimator: Any,
    X: Any,
    y: object,
    began: ColumnLike | str,
    as_of: object,
    horizon: ArrayLike,
    value: ColumnLike | None = None,
    by: ColumnLike | str | None = None,
    level: float | None = 0.95,
    *,
    unit: str | None = None,
    date_order: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Refit a copy of `estimator` to what was known at `as_of`, and forecast for the rows then at risk.

    `began` is when each row's time was 0. It and `as_of` are dates if there is a `unit`, and otherwise
    numbers on a common calendar. The other arguments are those of `forecast`. Its table gains observed, and
    lost: the subjects whose follow-up ended before the horizon, so that observed may fall short.
    With weights in `y`, all of these are weighted totals.
    """
    if options.get("what") == "state":
        raise InputError("A backtest counts the rows that enter each state. Leave out ", Option("what"), ".")
    history = History.of(outcome_fields(y))
    fields, subject, rows = history.fields, history.subject, len(np.asarray(y))
    if "lower" in fields:
        raise InputError("A backtest counts events by date, so it needs their times, and takes no bounds.")
    column = named_column(X, began, "began", rows)
    if unit:
        now = Calendar(as_of, unit, date_order).ages({"start": column}, date.today().year)["start"][
            history.rows
        ]
    elif isinstance(as_of, int | float | np.number):
        now = (float(as_of) - column.numbers())[history.rows]
    else:
        raise InputError("Dates need the unit of the times in y: for example ", Option("unit", "days"), ".")
    if np.isnan(now).any():
        raise InputError(f"Column '{column.name}' has missing values. Fill in or remove those rows.")
    slack = rounding(np.abs(now), 0.0)
    known = (history.start < now) | (history.stop <= now)
    active = np.flatnonzero((history.start <= now + slack) & (now + slack < history.stop))
    if not (known.any() and len(active)):
        raise InputError(
            "At that date nobody had been followed yet, or nobody was at risk. Check ", Option("as_of"), "."
        )

    def take(chosen: Bools | Ints) -> Any:
        return None if X is None else _safe_indexing(X, history.rows[chosen])

    with restating(history.rows[known]):
        model = clone(estimator).fit(take(known), as_outcome(censored_at(fields, now))[known])
    weight = fields["weight"][active] if "weight" in fields else np.ones(len(active))
    values = row_values_lost(X, value, rows)[history.rows][active]
    codes, names = row_groups(X, by, rows)
    groups = np.array(names)[codes[history.rows][active]]
    if "from_state" in fields:
        options["initial"] = fields["from_state"][active]
    with restating(history.rows[active]):
        table = forecast(
            model,
            take(active),
            as_outcome({"time": now[active], "event": np.zeros(len(active), bool), "weight": weight}),
            horizon,
            values,
            None if by is None else groups,
            level,
            **options,
        )

    def per_case(amounts: Bools) -> Floats:
        return np.asarray(np.bincount(subject, amounts)[subject[active]], dtype=np.float64)

    closes = np.r_[subject[1:] != subject[:-1], True]
    observed, lost = [], []
    for line in table.to_dict("records"):
        own, until = groups == line.get("group", groups), now + line["horizon"]
        counts = (
            fields["event"] & (history.stop > now + slack) & (history.stop <= until + rounding(until, 0.0))
        )
        if "state" in line:
            entered = per_case(counts & (fields["to_state"] == line["state"])) > 0
            happened = 1.0 * (entered & (options["initial"] != line["state"]))
        else:
            happened = per_case(counts)
        observed.append((values * weight)[own] @ happened[own])
        left = closes & ~fields["event"] & (history.stop < until - rounding(until, 0.0))
        lost.append(round(per_case(left)[own] @ weight[own]))
    return table.assign(observed=observed, lost=lost)
