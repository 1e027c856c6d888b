"""Follow-up from calendar dates: a start, an end that is blank while active, and the last day observed."""

from collections.abc import Callable, Mapping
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
from .kinds import Tally, settle_date_order, tally
from .options import Reading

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
Dates = NDArray[np.datetime64]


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

    def __init__(self, as_of: object, unit: str | None, date_order: str | None) -> None:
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
            (last,) = _dates(column, order)
        except InputError:
            last = np.datetime64("NaT", "us")
        if np.isnat(last):
            raise InputError(f"{as_of!r} is not a date. Write it like ", Option("as_of", "2023-12-31"), ".")
        self.as_of, self.unit, self.date_order = last, np.timedelta64(SECONDS_IN[plural], "s"), date_order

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

    def _follow_up(self, columns: Mapping[str, Column]) -> tuple[Floats | None, Floats, Bools, Bools]:
        """Each row's entry and stop, whether its end date is blank, and whether it came while observed."""
        order = common_order({c.name: text_tally(c) for c in columns.values()}, self.date_order)
        dates = {role: _dates(column, order) for role, column in columns.items()}
        names = {role: f"'{column.name}'" for role, column in columns.items()}
        start, end = dates["start"], dates["end"]
        refuse_rows(np.isnat(start), f"Column {names['start']} has no date", "Fill in or remove those rows.")
        entry = np.fmax(start, dates.get("entry", start))
        # An as-of date with no time of day takes in that whole day.
        whole_day = self.as_of == self.as_of.astype("datetime64[D]")
        limit = self.as_of + (_DAY if whole_day else np.timedelta64(1, "us"))
        for role in sorted(dates.keys() - {"end"}):
            refuse_rows(
                dates[role] >= limit,
                f"Column {names[role]} is later than the as-of date ({self.as_of.astype('datetime64[D]')})",
                *with_options("Check the last day observed, {as_of}, or remove rows that began after it."),
            )
            refuse_rows(
                end < dates[role],
                f"Column {names['end']} is earlier than column {names[role]}",
                "Correct or remove those rows.",
            )
        ended = end < limit
        timed = entry != entry.astype("datetime64[D]")
        stop = np.where(ended, end, np.where(timed & whole_day, limit, self.as_of))
        entered = (entry - start) / self.unit if "entry" in dates else None
        return entered, (stop - start) / self.unit, np.isnat(end), ended


def text_tally(column: Column) -> Tally:
    """The shapes of a column's dates, if they are text."""
    return Tally() if _is_typed(column) else tally(_as_text(column))


def common_order(tallies: Mapping[str, Tally], given: str | None) -> str:
    """The one day/month order of several columns of dates."""
    unsure = [name for name, found in tallies.items() if found.shapes & {"dmy", "mdy", "either order"}]
    return settle_date_order("' or '".join(unsure), sum(tallies.values(), Tally()), given, set)


def _is_typed(column: Column) -> bool:
    return bool(pd.api.types.infer_dtype(column.values, skipna=True).startswith("date"))


def _as_text(column: Column) -> pa.Array:
    codes, labels = column.coded()
    text = pa.array(labels, pa.string()).take(pa.array(codes, mask=codes < 0))
    return spelling.without_gaps(spelling.trimmed(text))


def _dates(column: Column, order: str) -> Dates:
    if _is_typed(column):
        if column.values.dtype.kind == "M":
            return np.asarray(column.values, dtype="datetime64[us]")
        codes, distinct = pd.factorize(column.values)  # One by one, so that 9999-12-31 does not overflow.
        stamps = [pd.Timestamp(value).as_unit("us").to_datetime64() for value in distinct]
        return np.asarray(np.array([*stamps, "NaT"], dtype="datetime64[us]")[codes])
    refuse_rows(
        pd.Series(column.values).isin(spelling.ERROR_CELLS).to_numpy(),
        f"Column '{column.name}' should hold dates, but has a spreadsheet's error (such as #N/A or #REF!)",
        "Fill in the date, or leave the cell empty if the row is still active.",
    )
    text = _as_text(column)
    shaped = spelling.matches(text, spelling.any_of([r"^(19|20)\d{6}$", *spelling.DATE_SHAPES.values()]))
    parsed = spelling.to_dates(spelling.blank_out(text, ~shaped), order)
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
