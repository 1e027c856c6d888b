"""Which columns of a table play which part in a fit."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data.columns import Column, refuse_rows
from ..data.outcome import between, event_flags, events, transitions
from ..errors import InputError, with_options
from .dates import Calendar, common_order, text_tally
from .kinds import Labels, Tally
from .names import as_names, folded

_DATES = ("start_date", "end_date", "entry_date")
_MOST_CODES = 50  # More values than this in an event column are wrong in any case.


@dataclass(frozen=True)
class Codes:
    """What a part of the data says about codings that only the whole can settle."""

    event_values: frozenset[str]
    dates: dict[str, Tally]

    def __add__(self, other: "Codes") -> "Codes":
        values = sorted(self.event_values | other.event_values)[:_MOST_CODES]
        return Codes(frozenset(values), {name: self.dates[name] + other.dates[name] for name in self.dates})


@dataclass(frozen=True)
class OutcomeColumns:
    """The name of the column in each role. A role goes to the outcome's argument of the same name."""

    time: str | None = None
    event: str | None = None
    lower: str | None = None
    upper: str | None = None
    start: str | None = None
    id: str | None = None
    weight: str | None = None
    cluster: str | None = None
    from_state: str | None = None
    to_state: str | None = None
    start_date: str | None = None
    end_date: str | None = None
    entry_date: str | None = None

    @property
    def by_role(self) -> dict[str, str]:
        return {role: name for role in COLUMN_ROLES if (name := getattr(self, role))}


COLUMN_ROLES = tuple(role.name for role in fields(OutcomeColumns))


@dataclass(frozen=True)
class Roles(OutcomeColumns):
    """The outcome's columns, the settings that go with them, and the covariates. See `hazardry.scan`."""

    covariates: Sequence[str] = ()
    event_value: object = None
    censored: object = None
    weight_kind: str | None = None
    as_of: object = None
    unit: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "covariates", as_names(self.covariates))
        if self.lower or self.upper:
            if not (self.lower and self.upper) or self.time or self.to_state or self._dated:
                raise InputError(
                    *with_options(
                        "Bounds need both {lower} and {upper}, in place of {time}. "
                        "They do not go with dates or states."
                    )
                )
        elif self._dated:
            if not (self.start_date and self.end_date) or self.time or self.start:
                raise InputError(
                    *with_options(
                        "Dates need {start_date} and {end_date}, in place of {time} and {start}. "
                        "Late entry is {entry_date}."
                    )
                )
            _ = self._calendar
        elif not self.time or not (self.event or self.to_state):
            raise InputError(
                *with_options(
                    "Name the outcome's columns: {time} and {event}, for bounds {lower} and {upper}, "
                    "or for dates {start_date} and {end_date}."
                )
            )
        if self.to_state and (self.event or self.event_value is not None):
            raise InputError(*with_options("{to_state} takes the place of {event} and its value."))
        if self.weight_kind and not self.weight:
            raise InputError(*with_options("{weight_kind} needs {weight} too."))
        if self.from_state and not self.to_state:
            raise InputError(*with_options("{from_state} needs {to_state} too."))
        if not (self.event or self.to_state) and (self.event_value, self.censored) != (None, None):
            raise InputError(*with_options("Event and censoring values need their column: {event}."))
        for name in filter(
            None, (self.time, self.lower, self.upper, self.event, self.to_state, self.end_date)
        ):
            if folded(name) in map(folded, self.covariates):
                raise InputError(f"Column '{name}' is part of the outcome, so it cannot be a covariate too.")

    @property
    def columns(self) -> list[str]:
        """Every column that has a part."""
        return list(dict.fromkeys([*self.by_role.values(), *self.covariates]))

    @property
    def labels(self) -> Labels:
        """The columns that hold identifiers."""
        return {name: () for name in (self.id, self.cluster) if name}

    def outcome(self, frame: pd.DataFrame) -> NDArray[np.void]:
        """The outcome `y` of a frame's rows."""
        given = {role: frame[name] for role, name in self.by_role.items()}
        role = "to_state" if self.to_state else "event"
        kind: Callable[..., NDArray[np.void]] = (
            between if self.lower else transitions if self.to_state else events
        )
        taken = inspect.signature(kind).parameters
        build = partial(
            kind, **{name: value for name, value in (vars(self) | given).items() if name in taken}
        )
        if self.lower:
            return build(**self._marked_bounds(frame)) if self.event else build()
        if self._dated:
            dates = {key.removesuffix("_date"): Column.of(given[key], key) for key in _DATES if key in given}
            ending = Column.of(given[role], role) if role in given else None
            return self._calendar.outcome(build, dates, role, ending)
        if given["time"].dtype.kind == "M":
            raise InputError(
                f"Column '{self.time}' holds dates, not durations. ",
                *with_options("Name the dates instead: {start_date} and {end_date}, ", end_date=self.time),
                *with_options("with the last day observed, {as_of}, and {unit}."),
            )
        return build(stop=given["time"])

    def _marked_bounds(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        """The bounds as `between` takes them, where a column says which rows are events."""
        lower, upper, marks = (
            Column.of(frame[name], str(name)) for name in (self.lower, self.upper, self.event)
        )
        low, high, event = (
            lower.numbers(),
            upper.numbers(),
            event_flags(marks, self.event_value, self.censored),
        )
        refuse_rows(
            event & ~np.isfinite(high),
            f"Column '{self.event}' marks an event, but column '{self.upper}' has no time",
            "Fill in the time by which it had happened, or mark the row as censored.",
        )
        refuse_rows(
            ~event & np.isfinite(low) & np.isfinite(high) & (low != high),
            f"Column '{self.event}' marks no event, but columns '{self.lower}' and '{self.upper}' differ",
            "Give a censored row one time, the last without the event: in either column, or in both.",
        )
        return {
            "lower": pd.Series(np.where(event | np.isfinite(low), low, high), frame.index, name=self.lower),
            "upper": pd.Series(np.where(event, high, np.nan), frame.index, name=self.upper),
        }

    @property
    def unsettled(self) -> list[str]:
        """The columns whose coding one part of the data could judge otherwise than the whole."""
        half_named = (self.event_value is None) != (self.censored is None)
        dates = [name for role in _DATES if (name := getattr(self, role)) and not self.date_order]
        return [self.event, *dates] if self.event and half_named else dates

    def codes(self, frame: pd.DataFrame) -> Codes:
        """Summarise a frame of the `unsettled` columns."""
        columns = {name: Column.of(frame[name], name) for name in self.unsettled}
        values: list[str] = []
        if self.event in columns:
            codes, labels = columns.pop(self.event).coded()
            values = sorted(labels[code] for code in pd.unique(codes) if code >= 0)
        return Codes(frozenset(values[:_MOST_CODES]), {name: text_tally(c) for name, c in columns.items()})

    def settled(self, codes: Codes) -> "Roles":
        """These roles with every coding spelled out, so that all parts of the data read alike."""
        roles = replace(self, date_order=common_order(codes.dates, self.date_order))
        if not codes.event_values:
            return roles
        values = pd.Series(sorted(codes.event_values), name=self.event)
        y = events(np.zeros(len(values)), values, event_value=self.event_value, censored=self.censored)
        return replace(roles, event_value=list(values[y["event"]]), censored=list(values[~y["event"]]))

    @property
    def _dated(self) -> bool:
        return any(getattr(self, role) is not None for role in (*_DATES, "as_of", "unit"))

    @cached_property
    def _calendar(self) -> Calendar:
        return Calendar(self.as_of, self.unit, self.date_order)
