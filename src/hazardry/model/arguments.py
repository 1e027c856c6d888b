"""The times and weights that questions take, checked."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats
from ..data.columns import Column
from ..errors import InputError, Option
from ..numerics.ties import rounding


def as_times(times: ArrayLike, name: str = "times") -> Floats:
    """One time or several, as numbers; timedeltas count as days."""
    return Column.of(times if np.ndim(times) else [times], name).numbers()


def checked_times(times: ArrayLike) -> Floats:
    at = as_times(times)
    if not (np.isfinite(at) & (at >= 0)).all():
        raise InputError("Times must be finite and not negative.")
    return at


def given_times(given: ArrayLike | None, rows: int, origin: float) -> Floats:
    """`given` as one time, or one for each row. It defaults to the origin."""
    times = as_times(origin if given is None else given, "given")
    check_given(times, rows, origin)
    return times


def check_given(given: Floats, rows: int, origin: float) -> None:
    if len(given) not in (1, rows):
        raise InputError(f"given must be one time, or one for each of the {rows:,} rows.")
    if not (np.isfinite(given) & (given >= origin)).all():
        raise InputError(f"given must be a finite time, no earlier than the start at {origin:.10g}.")


def before(times: Floats, given: Floats) -> Bools:
    """Shape (given, times): whether each time has passed."""
    return np.asarray(times < (given - rounding(given, 0.0))[:, None])


def refuse_passed(times: Floats, passed: Bools | np.bool_) -> None:
    if passed.any():
        raise InputError(
            f"Time {times[passed][0]:.10g} is earlier than ",
            Option("given"),
            ", the time already reached. Times are on the model's own scale. To count from given, use ",
            Option("horizon"),
            " in their place.",
        )


def row_shares(rows: int, weight: ArrayLike | None) -> Floats:
    """Each row's share of a population."""
    if not rows:
        raise InputError("X has no rows, so there is no population to average over.")
    weights = np.ones(rows) if weight is None else Column.of(weight, "weight").numbers()
    if len(weights) != rows or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError(f"weight must give a number of 0 or more for each of {rows:,} rows, not all 0.")
    return np.asarray(weights / weights.sum())
