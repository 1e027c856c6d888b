"""Follow-up from calendar dates: a start, an end that is blank while active, and the last day observed."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Bools, Floats
from ..data.columns import Column, ColumnLike, label, refuse_rows
from ..data.outcome import aligned_columns, events
from ..errors import InputError, Option, check_choice, listing, with_options
from . import spelling
from .kinds import Tally, date_order, tally
from .options import Reading
from .spelling import Dates, Zone, in_utc

_DAY = np.timedelta64(86_400, "s")
SECONDS_IN = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3_600,
    "days": 86_400,
    "weeks": 7 * 86_400,
    "months": 2_629_800,  # A twelfth of a year,
    "years": 31_557_600,  # which has 365.25 days.
}
_YEARS_AHEAD = 30  # By judgement: how far past the as-of date an end with a two-digit year may lie.


def durations(
    start: ColumnLike,
    end: ColumnLike,
    as_of: object = None,
    unit: str | None = None,
    *,
    entry: ColumnLike | None = None,
    event: ColumnLike | None = None,
    date_order: str | None = None,
    **outcome: Any,
) -> NDArray[np.void]:
    """Build the outcome `y` from dates. Its field ``time`` is the duration, and ``event`` the flag.

    Parameters
    ----------
    start : column of dates, or of text that spells them
        Time zero for each row.
    end : column of dates
        The date of the event. A row whose end is blank, or later than `as_of`, is censored at `as_of`.
    as_of : date, or text such as "2023-12-31"
        The last day observed. Required, since the data cannot tell how long the active rows have lasted.
    unit : {"seconds", "minutes", "hours", "days", "weeks", "months", "years"}
        Required. A year is 365.25 days, and a month is a twelfth of that.
    entry : column of dates, optional
        When observation began, if later than `start` (delayed entry). Blank means at `start`.
    event : column, optional
        Whether an end date marks the event or only the last contact, coded as for `events`.
    date_order : {"dmy", "mdy"}, optional
        Whether the text 01/02/2024 has the day or the month first, if no other date settles it.
    **outcome
        `id`, `weight`, `weight_kind`, `cluster`, `event_value` and `censored`, as for `events`.
    """
    calendar = Calendar(as_of, unit, date_order)
    given = aligned_columns({"start": start, "end": end}, entry=entry, event=event)
    ending = given.pop("event", None)
    return calendar.outcome(partial(events, **outcome), given, "event", ending)


class Calendar:
    """The settings that turn dates into durations."""

    def __init__(
        self, as_of: object, unit: str | None, date_order: str | None, usual: str | None = None
    ) -> None:
        """`usual` is the order of day and month where neither `date_order` nor the dates settle it."""
        if as_of is None:
            raise InputError(
                "Dates need the last day observed, which says how long the rows with no end date have "
                "lasted: for example ",
                Option("as_of", "2023-12-31"),
                ".",
            )
        if unit is None:
            raise InputError("Dates need a unit for the durations: for example ", Option("unit", "days"), ".")
        plural = str(unit).lower().removesuffix("s") + "s"
        check_choice("unit", plural, SECONDS_IN)
        column = Column("as_of", np.array([as_of], dtype=object))
        order = common_order({"as_of": text_tally(column)}, Reading(date_order=date_order).date_order)
        try:
            (last,) = _dates(column, order, date.today().year + _YEARS_AHEAD, None)
        except InputError:
            last = np.datetime64("NaT", "us")
        if np.isnat(last):
            raise InputError(f"{as_of!r} is not a date. Write it like ", Option("as_of", "2023-12-31"), ".")
        self.unit, self.date_order = np.timedelta64(SECONDS_IN[plural], "s"), date_order
        self._own_zone, self._usual = _zone(column, text_tally(column)), usual
        self._day = _wall_clock(last, self._own_zone)

    def outcome(
        self,
        build: Callable[..., NDArray[np.void]],
        dates: Mapping[str, Column],
        role: str,
        ending: Column | None,
    ) -> NDArray[np.void]:
        """Call `events` or `transitions` with `ending` as its argument `role`, and with times from dates.

        `dates` has the columns "start", "end" and, optionally, "entry".
        """
        end, (entry, times, blank, ended) = dates["end"], self._follow_up(dates)
        stop = times if end.index is None else pd.Series(times, end.index)
        if ending is None:
            return build(stop=stop, start=entry, event=ended)
        # An active row may leave its ending blank too. Any value can stand in, since it is censored below.
        values = pd.Series(np.asarray(ending.values), name=ending.name, index=end.index)
        absent = ending.coded()[0] < 0
        stand_in = values[~absent].iloc[0] if not absent.all() else 0
        y = build(stop=stop, start=entry, **{role: values.mask(absent & ~ended, stand_in)})
        refuse_rows(
            y["event"] & blank & ~absent,
            f"Column '{ending.name}' marks an event, but column '{end.name}' has no date",
            "Fill in the date of the event, or mark the row as censored.",
        )
        y["event"] &= ended
        if role == "to_state":
            y["to_state"] = np.where(y["event"], y["to_state"], y["from_state"])
        return y

    def dates(
        self, columns: Mapping[str, Column], last_year: int | None = None
    ) -> tuple[dict[str, Dates], Zone]:
        """The columns in UTC by role, and their zone. Only the role "end" may lie past `last_year`."""
        tallies = {c.name: text_tally(c) for c in columns.values()}
        order = common_order(tallies, self.date_order, self._usual)
        # Dates without a zone, the as-of date among them, are in the zone of those that have one.
        zones = (_zone(columns[role], tallies[columns[role].name]) for role in sorted(columns))
        zone, year = next(filter(None, zones), self._own_zone), last_year or pd.Timestamp(self._day).year
        dates = {role: _dates(column, order, year, zone) for role, column in columns.items()}
        if "end" in columns and tallies[columns["end"].name].counts["short year"]:
            ahead = _dates(columns["end"], order, year + _YEARS_AHEAD, zone)
            dates["end"] = np.where(dates["end"] < dates["start"], ahead, dates["end"])
        return dates, zone

    def ages(self, columns: Mapping[str, Column], last_year: int | None = None) -> dict[str, Floats]:
        """From each date to the as-of date: negative for later dates, and NaN for blanks."""
        dates, zone = self.dates(columns, last_year)
        return {role: (self._now(own, zone)[0] - own) / self.unit for role, own in dates.items()}

    def _now(self, since: Dates, zone: Zone) -> tuple[Dates, np.datetime64]:
        """When follow-up from these dates stops, and the first instant that was not observed."""
        # An as-of date with no time of day takes in that whole day.
        whole_day, local = self._day == self._day.astype("datetime64[D]"), _wall_clock(since, zone)
        after = self._day + (_DAY if whole_day else np.timedelta64(1, "us"))
        last, limit = in_utc(np.array([self._day, after]), self._own_zone or zone)
        timed = (local != local.astype("datetime64[D]")) & (since < limit)
        return np.where(timed & whole_day, limit, last), limit

    def _follow_up(self, columns: Mapping[str, Column]) -> tuple[Floats | None, Floats, Bools, Bools]:
        """Each row's entry and stop, whether its end date is blank, and whether it came while observed."""
        dates, zone = self.dates(columns)
        names = {role: f"'{column.name}'" for role, column in columns.items()}
        start, end = dates["start"], dates["end"]
        refuse_rows(np.isnat(start), f"Column {names['start']} has no date", "Fill in or remove those rows.")
        entry = np.fmax(start, dates.get("entry", start))
        now, limit = self._now(entry, zone)
        for role in sorted(dates.keys() - {"end"}):
            refuse_rows(
                dates[role] >= limit,
                f"Column {names[role]} is later than the as-of date ({self._day.astype('datetime64[D]')})",
                *with_options("Check the last day observed, {as_of}, or remove rows that began after it."),
            )
            refuse_rows(
                end < dates[role],
                f"Column {names['end']} is earlier than column {names[role]}",
                "Correct or remove those rows.",
            )
        ended = end < limit
        entered = (entry - start) / self.unit if "entry" in dates else None
        return entered, (np.where(ended, end, now) - start) / self.unit, np.isnat(end), ended


def text_tally(column: Column) -> Tally:
    """The shapes of a column's dates, if they are text."""
    return Tally() if _is_typed(column) else tally(_as_text(column))


def common_order(tallies: Mapping[str, Tally], given: str | None, usual: str | None = None) -> str | None:
    """The one day/month order of several columns of dates."""
    unsure = [name for name, found in tallies.items() if found.shapes & {"dmy", "mdy", "either order"}]
    return date_order("' or '".join(unsure), sum(tallies.values(), Tally()), given, usual)


def _is_typed(column: Column) -> bool:
    return bool(pd.api.types.infer_dtype(column.values, skipna=True).startswith("date"))


def _as_text(column: Column) -> pa.Array:
    codes, labels = column.coded()
    text = pa.array(labels, pa.string()).take(pa.array(codes, mask=codes < 0))
    return spelling.without_gaps(spelling.trimmed(text))


def _zone(column: Column, text: Tally) -> Zone:
    if column.values.dtype.kind == "M" or not _is_typed(column):
        return spelling.zone_of(text.zoned)
    return next((getattr(value, "tzinfo", None) for value in column.values if not pd.isna(value)), None)


def _wall_clock(utc: Any, zone: Zone) -> Any:
    local = pd.DatetimeIndex(np.ravel(utc), tz="UTC").tz_convert(zone or "UTC").tz_localize(None)
    return local.to_numpy().reshape(np.shape(utc))[()]


def _dates(column: Column, order: str | None, last_year: int, zone: Zone) -> Dates:
    """In UTC, taking those that name no zone to be in `zone`."""
    if _is_typed(column):
        if column.values.dtype.kind == "M":
            return in_utc(np.asarray(column.values, dtype="datetime64[us]"), zone)
        codes, distinct = pd.factorize(column.values)  # One by one, so that 9999-12-31 does not overflow.
        stamps = [pd.Timestamp(value).as_unit("us") for value in distinct]
        dates = np.array([*(stamp.to_datetime64() for stamp in stamps), "NaT"], dtype="datetime64[us]")
        placed = [*(stamp.tzinfo is not None for stamp in stamps), True]
        return np.where(placed, dates, in_utc(dates, zone))[codes]
    text = _as_text(column.without_unknowns())
    shaped = spelling.matches(text, spelling.any_of([r"^(19|20)\d{6}$", *spelling.DATE_SHAPES.values()]))
    parsed = spelling.to_dates(spelling.blank_out(text, ~shaped), order, zone, last_year)
    dates = np.asarray(parsed.to_numpy(zero_copy_only=False), dtype="datetime64[us]")
    stray = np.isnat(dates) & text.is_valid().to_numpy(zero_copy_only=False)
    cells = text.filter(stray).unique()[:6]
    serial = spelling.matches(cells, r"^\d{5}(\.\d+)?$").all()
    refuse_rows(
        stray,
        f"Column '{column.name}' should hold dates, but has {listing(repr(label(cell)) for cell in cells)}",
        "These look like a spreadsheet's serial numbers: format the column as dates, and save it again."
        if serial
        else "Write dates like 2024-01-31, and leave the end date empty while a row is active.",
    )
    return dates
