"""The times and weights that questions take, checked."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..data.columns import Column
from ..errors import InputError
from .single import check_given


def as_times(times: Any, name: str = "times") -> Floats:
    """One time or several, as numbers; timedeltas count as days."""
    return Column.of(times if np.ndim(times) else [times], name).numbers()


def given_times(given: Any, rows: int, origin: float) -> Floats:
    """`given` as one time, or one for each row. It defaults to the origin."""
    times = as_times(origin if given is None else given, "given")
    check_given(times, rows, origin)
    return times


def for_rows(given: Floats, rows: Any) -> Floats:
    return given if len(given) == 1 else np.asarray(given[rows])


def row_shares(rows: int, weight: Any) -> Floats:
    """Each row's share of a population."""
    if not rows:
        raise InputError("X has no rows, so there is no population to average over.")
    weights = np.ones(rows) if weight is None else Column.of(weight, "weight").numbers()
    if len(weights) != rows or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError(f"weight must give a number of 0 or more for each of {rows:,} rows, not all 0.")
    return np.asarray(weights / weights.sum())
