"""The outcome: when each row was at risk, and how it ended."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints
from ..errors import InputError, Option, Part, check_choice, listing, warn, with_options
from .columns import Column, ColumnLike, label, refuse_rows

Fields = Mapping[str, NDArray[Any]]

INITIAL_STATE = "event-free"
WEIGHT_KINDS = ("frequency", "sampling")
_FLAG_SPELLINGS = (("0", "1"), ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))
_CENSORING_NAME = re.compile(r"(?i)cnsr|(?<!un)(?<!li)(?<!not)(?<!not.)cens(or|ur|[^a-z]|$)")
_DROP = (
    " To leave out a file's rows with no outcome, pass ",
    Option("drop_missing_outcome", True, "hz.scan's drop_missing_outcome=True"),
    ".",
)
_NAME_EVENT = ("the event's value with ", Option("event_value"))
_NAME_ALL = (
    *with_options("the event's value with {event_value} and every censoring value with {censored}"),
    ", or fit competing risks with ",
    Option("to_state", python="hz.MultiState"),
)
_USE_BOUNDS = (
    " If an event is only known to lie between two times, or before one, give its bounds: ",
    Option("lower", python="hz.between"),
    ".",
)
# By judgement: a share and a number of exact events at the last time that are likelier to be survivors.
_SUSPECT_SHARE, _SUSPECT_COUNT = 0.1, 5
_OPTIONAL = ("id", "weight", "cluster")  # columns that any kind of outcome may have
_FIELDS = ("event", "time", "lower", "start", *_OPTIONAL, "sampling", "from_state", "to_state")


class IndexedOutcome(np.ndarray[Any, np.dtype[np.void]]):
    """An outcome built from pandas columns. It remembers their index until it is sliced or reordered."""

    index: pd.Index | None = None


def events(
    stop: ColumnLike,
    event: ColumnLike,
    start: ColumnLike | None = None,
    id: ColumnLike | None = None,
    weight: ColumnLike | None = None,
    cluster: ColumnLike | None = None,
    event_value: object = None,
    censored: object = None,
    weight_kind: str | None = None,
) -> NDArray[np.void]:
    """Build the outcome `y`: each row is at risk on (start, stop], with or without an event at stop.

    Parameters
    ----------
    stop, start : columns of times in any one unit; timedeltas count as days. `start` defaults to 0.
    event : column coded 0/1, true/false or yes/no; any other coding needs `event_value`.
    id : column naming each row's subject, for time-varying covariates and recurrent events.
    weight : column of case weights.
    cluster : column naming groups of dependent subjects, for splits and uncertainty.
    event_value : the value of `event` (or a list of them) that marks the event.
    censored : the value or values that mark censoring. With three or more values, name every one.
    weight_kind : "frequency" if a weight counts identical subjects, or "sampling" if each row is one
        subject, weighted as in a survey. Without it, fractions are sampling weights, and whole numbers are
        frequencies if the rows can be a table of counts and are refused if not.

    Returns
    -------
    A structured array with the fields ``event`` and ``time``, then those of ``start``, ``id``,
    ``weight`` and ``cluster`` that were given, and ``sampling`` if `weight_kind` was.
    """
    given = aligned_columns(
        {"stop": stop, "event": event}, start=start, id=id, weight=weight, cluster=cluster
    )
    return _assemble(given, weight_kind, event=event_flags(given["event"], event_value, censored))


def between(
    lower: ColumnLike,
    upper: ColumnLike,
    start: ColumnLike | None = None,
    id: ColumnLike | None = None,
    weight: ColumnLike | None = None,
    cluster: ColumnLike | None = None,
    weight_kind: str | None = None,
) -> NDArray[np.void]:
    """Build the outcome `y` for events that are only known to lie in (lower, upper].

    Parameters
    ----------
    lower : column of the last times known to be free of the event. Missing means the row's start.
    upper : column of the first times by which it had happened. Missing or infinite means that it was not
        seen: the row is censored at `lower`. Equal bounds are an exact event.
    start, id, weight, cluster, weight_kind : as for `events`.

    Returns
    -------
    The fields of `events`, and ``lower``. An event's ``time`` is its upper bound. A censored row's is
    its ``lower``.
    """
    given = aligned_columns(
        {"lower": lower, "upper": upper}, start=start, id=id, weight=weight, cluster=cluster
    )
    first, last = given["lower"], given.pop("upper")
    low, high = first.without_unknowns().numbers(), last.without_unknowns().numbers()
    unknown, seen = np.isnan(low) | (low == -np.inf), high < np.inf
    refuse_rows(
        unknown & ~seen,
        f"Neither column '{first.name}' nor column '{last.name}' has a time",
        "Give a censored row its last time without the event as the lower bound, or remove those rows.",
    )
    entry = _checked_amounts(given["start"], "time") if "start" in given else 0.0
    given["lower"] = replace(first, values=np.where(unknown, entry, low))
    low = _checked_amounts(given["lower"], "time")
    given["stop"] = replace(last, values=np.where(seen, high, low))
    y = _assemble(given, weight_kind, event=seen)
    _warn_of_survivors(y)
    return y


def _warn_of_survivors(y: NDArray[np.void]) -> None:
    """Tables of inspections often give those who outlasted the last one equal bounds."""
    exact = y["lower"] == y["time"]
    if exact.all() or not y["event"].all():
        return
    weight, end = y["weight"] if "weight" in (y.dtype.names or ()) else np.ones(len(y)), y["time"].max()
    if weight @ (exact & (y["time"] == end)) >= max(_SUSPECT_SHARE * weight.sum(), _SUSPECT_COUNT):
        warn(
            f"No row is censored, and many subjects have equal bounds at the last time, {end:.10g}, so they "
            "count as events at exactly that time. If they had no event, leave their upper bound empty, or "
            "say which rows are events with ",
            Option("event", python="upper.where(event)"),
            ".",
        )


def transitions(
    stop: ColumnLike,
    to_state: ColumnLike,
    censored: object,
    from_state: ColumnLike | None = None,
    start: ColumnLike | None = None,
    id: ColumnLike | None = None,
    weight: ColumnLike | None = None,
    cluster: ColumnLike | None = None,
    weight_kind: str | None = None,
) -> NDArray[np.void]:
    """Build the outcome for `MultiState`: each row is a stay in `from_state` that ends in `to_state`.

    `censored` is the value or values of `to_state` that mark no transition, or [] if there is none; a row
    that ends in its own state is no transition either. Leave out `from_state` for competing risks:
    everyone then starts in the state "event-free". The other arguments are those of `events`.
    """
    given = aligned_columns(
        {"stop": stop, "to_state": to_state},
        from_state=from_state,
        start=start,
        id=id,
        weight=weight,
        cluster=cluster,
    )
    codes, states = _complete_codes(given["to_state"], *_DROP)
    if censored is None:
        raise InputError(
            f"Say which value of '{given['to_state'].name}' marks censoring, with ",
            Option("censored"),
            f". Its values are {listing(states, 12)}.",
        )
    check_censoring_labels(given["to_state"].name, list(states), censored)
    is_censored = among(states, censored)[codes]
    target = states[codes]
    origin = (
        np.full(len(codes), INITIAL_STATE, dtype=object)
        if from_state is None
        else _as_text(given["from_state"])
    )
    moved = ~is_censored & (origin != target)
    return _assemble(
        given, weight_kind, event=moved, from_state=origin, to_state=np.where(moved, target, origin)
    )


def check_censoring_labels(name: str, values: Sequence[str], censored: object) -> None:
    """A misspelled label would turn the censored rows into a cause, and so would an export's NA."""
    if "NA" in values and not among(["NA"], censored).any():
        raise InputError(
            f"{_describe(name, values)}. Say what NA means: ",
            *with_options("list it in {censored}, or read it as missing with {na_values}.", na_values="NA"),
        )
    for named in as_items(censored):
        if len(values) and not among(values, named).any():
            raise InputError(
                f"{_describe(name, values)}, and none is the censoring value {named!r}. Correct ",
                Option("censored"),
                ", or if no value marks censoring pass ",
                *(Option("censored", [], "censored=[]"), "."),
            )


def check_event_name(name: str) -> None:
    """In a column named like this, 1 is censoring by some conventions and the event by others."""
    if _CENSORING_NAME.search(name):
        raise InputError(
            f"Column '{name}' is named like a censoring flag, so it is unclear which value marks the event. "
            "Name it: ",
            Option("event_value", 0),
            " if 1 means censored, as in CDISC files, or ",
            Option("event_value", 1),
            " if 1 is the event. For true/false or yes/no, name that value.",
        )


def outcome_fields(y: object) -> Fields:
    """The checked columns of an outcome from `events`, `between`, `transitions` or scikit-survival."""
    names = getattr(getattr(y, "dtype", None), "names", None) or ()
    rows = np.asarray(y if names else [])
    if len(names) == 2 and rows.dtype[0].kind == "b" and rows.ndim == 1:
        fields = {field: rows[name] for field, name in zip(("event", "time"), names, strict=True)}
    elif {"event", "time"} <= set(names) <= set(_FIELDS) and rows.dtype["event"].kind == "b":
        fields = {name: rows[name] for name in names}
    else:
        raise InputError("y must be the outcome that hz.events(stop, event, ...) builds.")
    if "sampling" in fields and fields["sampling"].any() != fields["sampling"].all():
        raise InputError("y joins frequencies and sampling weights. Build it with one weight_kind.")
    times = aligned_columns({"stop": fields["time"]}, start=fields.get("start"), lower=fields.get("lower"))
    return fields | _checked_times(times)


def aligned_columns(required: dict[str, object], **optional: object) -> dict[str, Column]:
    """The columns that were given, by role, once they are known to describe the same rows."""
    columns = {
        role: Column.of(data, role) for role, data in (required | optional).items() if data is not None
    }
    if required.keys() - columns.keys():
        raise InputError("The outcome needs a column of stop times, and one that says how each row ended.")
    if len({len(column) for column in columns.values()}) > 1:
        lengths = listing((f"'{column.name}' has {len(column):,}" for column in columns.values()), 8)
        raise InputError(f"The outcome's columns differ in length: {lengths}. Take them from one table.")
    indexed = [(column.name, column.index) for column in columns.values() if column.index is not None]
    for (name, index), (other_name, other) in pairwise(indexed):
        if not index.equals(other):
            raise InputError(
                f"'{name}' and '{other_name}' have different pandas indexes, so their rows may "
                "not match. Take them from one frame, or align them first."
            )
    return columns


def _assemble(given: dict[str, Column], weight_kind: str | None, **coded: NDArray[Any]) -> NDArray[np.void]:
    fields = coded | _checked_times(given)
    if weight_kind is not None:
        check_choice("weight_kind", weight_kind, WEIGHT_KINDS)
        if "weight" not in given:
            raise InputError(*with_options("{weight_kind} says what weights mean, so it needs {weight} too."))
        fields["sampling"] = np.full(len(given["stop"]), weight_kind == "sampling")
    for role in filter(given.__contains__, _OPTIONAL):
        fields[role] = (
            _checked_amounts(given[role], role) if role == "weight" else _checked_labels(given[role])
        )
    y = np.empty(len(given["stop"]), [(name, fields[name].dtype) for name in _FIELDS if name in fields])
    for name, values in fields.items():
        y[name] = values
    index = next((column.index for column in given.values() if column.index is not None), None)
    if index is None:
        return y
    indexed = y.view(IndexedOutcome)
    indexed.index = index
    return indexed


def _checked_times(given: dict[str, Column]) -> dict[str, NDArray[Any]]:
    times = {"time": _checked_amounts(given["stop"], "time", *_DROP, *_USE_BOUNDS)}
    times |= {role: _checked_amounts(given[role], "time") for role in ("start", "lower") if role in given}
    for early, late, rule in (
        ("start", "lower", "A row is free of the event at its start, so no lower bound comes before that"),
        ("start", "stop", "A row cannot stop before it starts"),
        ("lower", "stop", "An upper bound cannot come before its lower bound"),
    ):
        if early in given and late in given:
            refuse_rows(
                times.get(late, times["time"]) < times[early],
                f"Column '{given[late].name}' is earlier than column '{given[early].name}'",
                f"{rule}: correct or remove those rows.",
            )
    return times


def _checked_amounts(column: Column, noun: str, *if_unknown: Part) -> Floats:
    values = column.numbers()
    if len(values) and not (values.min() >= 0 and values.max() < np.inf):
        remedy = f"Every row needs a finite {noun} of 0 or more: correct or remove those rows."
        for bad, fault in ((np.isnan(values), "missing"), (np.isinf(values), "infinite")):
            refuse_rows(bad, f"Column '{column.name}' has a {noun} that is {fault}", remedy, *if_unknown)
        refuse_rows(values < 0, f"Column '{column.name}' has a negative {noun}", remedy)
    return values


def _checked_labels(column: Column) -> NDArray[Any]:
    values = np.asarray(column.values)
    if values.dtype.kind in "biu" or (values.dtype.kind == "f" and not np.isnan(values).any()):
        return values
    return _as_text(column)


def _as_text(column: Column) -> NDArray[np.object_]:
    codes, labels = _complete_codes(column)
    return labels[codes]


def _complete_codes(column: Column, *remedy: Part) -> tuple[Ints, NDArray[np.object_]]:
    codes, labels = column.coded()
    refuse_rows(codes < 0, f"Column '{column.name}' is missing", "Fill in or remove those rows.", *remedy)
    return codes, np.array(labels, dtype=object)


def event_flags(column: Column, event_value: object, censored: object) -> Bools:
    """Which rows the column marks as events."""
    named = event_value is not None or censored is not None
    # CDISC's flag is a number, so booleans of that name come from a comparison: frame.CNSR == 0.
    if not named and not (column.name.upper() == "CNSR" and column.values.dtype.kind == "b"):
        check_event_name(column.name)
    if not named and isinstance(values := column.values, np.ndarray) and values.dtype.kind in "biuf":
        flags: Bools = values == 1
        if np.count_nonzero(flags) == np.count_nonzero(values):
            return flags
    codes, labels = _complete_codes(column, *_DROP)
    present = np.bincount(codes, minlength=len(labels)) > 0
    meaning = partial(_named_events, event_value, censored) if named else _conventional_events
    is_event = np.zeros(len(labels), dtype=bool)
    is_event[present] = meaning(column.name, labels[present])
    return is_event[codes]


def _conventional_events(name: str, values: NDArray[np.object_]) -> Bools:
    for no, yes in _FLAG_SPELLINGS:
        if among(values, [no, yes]).all():
            return among(values, yes)
    remedy = _NAME_ALL if len(set(map(_folded, values))) > 2 else _NAME_EVENT
    raise InputError(
        f"{_describe(name, values)}, so it is unclear which marks the event. Name ", *remedy, "."
    )


def _named_events(event_value: object, censored: object, name: str, values: NDArray[np.object_]) -> Bools:
    is_event, is_censored = among(values, event_value), among(values, censored)
    if (is_event & is_censored).any():
        raise InputError(
            f"{listing(values[is_event & is_censored])} cannot mark both an event and censoring."
        )
    unnamed = ~is_event & ~is_censored
    one_left = len(set(map(_folded, values[unnamed]))) == 1
    two_values = len(set(map(_folded, values))) <= 2
    if not unnamed.any() or (censored is None and is_event.any() and one_left):
        return is_event
    if event_value is None and is_censored.any() and two_values:
        return unnamed
    absent = event_value is not None and not is_event.any()
    raise InputError(
        _describe(name, values),
        f", and none is the event's value {event_value!r}. " if absent else ". ",
        f"Say what {listing(values[unnamed], 12)} means: name ",
        *_NAME_ALL,
        ".",
    )


def _describe(name: str, values: Iterable[str]) -> str:
    return f"Column '{name}' has the values {listing(sorted(values), 12)}"


def among(values: Iterable[str], named: object) -> Bools:
    """Which labels are the value, or one of the values, that a user named."""
    wanted = set(map(_folded, as_items(named)))
    return np.array([_folded(value) in wanted for value in values], dtype=bool)


def as_items(named: object) -> list[object]:
    """One value, several or None, as a list."""
    if isinstance(named, Iterable) and pd.api.types.is_list_like(named):
        return list(named)
    return [] if named is None else [named]


def _folded(value: object) -> str:
    """A label without letter case or a trailing ".0", which files add and drop at will."""
    return label(value).casefold().removesuffix(".0")
