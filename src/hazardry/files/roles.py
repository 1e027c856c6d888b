"""Which columns of a table play which part in a fit."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Bools
from ..data.audit import counted, figure
from ..data.columns import Column, refuse_rows
from ..data.outcome import (
    among,
    between,
    check_censoring_labels,
    check_event_name,
    event_flags,
    events,
    transitions,
)
from ..errors import InputError, warn, with_options
from .dates import Calendar, common_order, text_tally
from .kinds import Tally
from .names import as_names, folded
from .options import Reading
from .pieces import Batch

_DATES = ("start_date", "end_date", "entry_date")
_MOST_CODES = 50  # More values than this in an event column are wrong in any case.


@dataclass(frozen=True)
class Codes:
    """What a part of the data says about codings that only the whole can settle."""

    event_values: frozenset[str]
    dates: dict[str, Tally]
    dropped: int  # rows with no outcome
    dropped_weight: float

    def __add__(self, other: "Codes") -> "Codes":
        values = sorted(self.event_values | other.event_values)[:_MOST_CODES]
        dates = {name: self.dates[name] + other.dates[name] for name in self.dates}
        return Codes(
            frozenset(values), dates, self.dropped + other.dropped, self.dropped_weight + other.dropped_weight
        )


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
    categorical: Sequence[str] = ()
    drop_missing_outcome: bool = False
    event_value: object = None
    censored: object = None
    weight_kind: str | None = None
    as_of: object = None
    unit: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        spelled = {folded(name): name for name in (*as_names(self.categorical), *as_names(self.covariates))}
        coded = as_names(spelled[folded(name)] for name in as_names(self.categorical))
        object.__setattr__(self, "categorical", coded)
        object.__setattr__(self, "covariates", as_names([*as_names(self.covariates), *coded]))
        if self.event and (self.event_value, self.censored) == (None, None):
            check_event_name(self.event)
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

    def reading(self, reading: Reading) -> Reading:
        """`reading`, with what the roles say about their columns."""
        labels = {name: () for name in (self.id, self.cluster) if name}
        return replace(reading, labels={**labels, **reading.labels}, categorical=self.categorical)

    def usable(self, batch: Batch) -> Batch:
        """Without the rows that have no outcome, if those are to be left out."""
        if not self.drop_missing_outcome:
            return batch
        kept = ~self._without_outcome(batch.frame)
        return Batch(batch.frame[kept].reset_index(drop=True), batch.places[kept])

    def _without_outcome(self, frame: pd.DataFrame) -> Bools:
        def blank(name: str | None) -> Bools:
            if name is None:
                return np.zeros(len(frame), dtype=bool)
            numeric = pd.api.types.is_numeric_dtype(frame[name])
            return frame[name].isna().to_numpy() if numeric else Column.of(frame[name], name).coded()[0] < 0

        ending = blank(self.event or self.to_state)
        if self._dated:  # A row with neither an end date nor an ending is still active.
            return blank(self.start_date) | (ending & ~blank(self.end_date))
        return (
            ending
            | blank(self.start)
            | (blank(self.lower) & blank(self.upper) if self.lower else blank(self.time))
        )

    def outcome(self, frame: pd.DataFrame) -> NDArray[np.void]:
        """The outcome `y` of a frame's rows."""
        given: dict[str, Any] = {role: frame[name] for role, name in self.by_role.items()}
        role = "to_state" if self.to_state else "event"
        kind: Callable[..., NDArray[np.void]] = (
            between if self.lower else transitions if self.to_state else events
        )
        if self.to_state and self.censored is not None:  # A part of the data may have no censored row.
            labels = np.array(Column.of(given[role], role).coded()[1], dtype=object)
            given["censored"] = list(labels[among(labels, self.censored)])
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
        low, high = (Column.of(frame[name], "bound").numbers() for name in (self.lower, self.upper))
        event = event_flags(Column.of(frame[self.event], "event"), self.event_value, self.censored)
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
        """The columns that must be seen whole before any part of the data can be read."""
        return (
            list(dict.fromkeys(self.by_role.values()))
            if self.drop_missing_outcome
            else [*self._endings, *self._dates]
        )

    @property
    def _endings(self) -> list[str]:
        half_named = (self.event_value is None) != (self.censored is None)
        return [name] if half_named and (name := self.event or self.to_state) else []

    @property
    def _dates(self) -> list[str]:
        return [name for role in _DATES if (name := getattr(self, role)) and not self.date_order]

    def codes(self, frame: pd.DataFrame) -> Codes:
        """Summarise a frame of the `unsettled` columns."""
        values: list[str] = []
        for name in self._endings:
            codes, labels = Column.of(frame[name], name).coded()
            values = sorted(labels[code] for code in pd.unique(codes) if code >= 0)
        dates = {name: text_tally(Column.of(frame[name], name)) for name in self._dates}
        lost = frame[self._without_outcome(frame)] if self.drop_missing_outcome else frame[:0]
        weight = pd.to_numeric(lost[self.weight], errors="coerce").sum() if self.weight and len(lost) else 0
        return Codes(frozenset(values[:_MOST_CODES]), dates, len(lost), float(weight))

    def settled(self, codes: Codes, usual_order: str | None) -> "Roles":
        """These roles with every coding spelled out, so that all parts of the data read alike."""
        if codes.dropped:
            weight = f", with a weight of {figure(codes.dropped_weight)} in all" * bool(self.weight)
            warn(f"Left out {counted(codes.dropped, 'row')} with no outcome{weight}.")
        roles = replace(self, date_order=common_order(codes.dates, self.date_order, usual_order))
        if not codes.event_values:
            return roles
        values = pd.Series(sorted(codes.event_values), name=self.event or self.to_state)
        if self.to_state:
            check_censoring_labels(self.to_state, list(values), self.censored)
            return roles
        y = events(np.zeros(len(values)), values, event_value=self.event_value, censored=self.censored)
        return replace(roles, event_value=list(values[y["event"]]), censored=list(values[~y["event"]]))

    @property
    def _dated(self) -> bool:
        return any(getattr(self, role) is not None for role in (*_DATES, "as_of", "unit"))

    @cached_property
    def _calendar(self) -> Calendar:
        return Calendar(self.as_of, self.unit, self.date_order)
