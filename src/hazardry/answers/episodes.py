"""Start-stop rows from a table of subjects and logs of their visits and events."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.audit import counted
from ..data.columns import Column, refuse_rows
from ..data.outcome import event_flags
from ..errors import InputError, Option, listing, warn, with_options
from ..files.dates import Calendar, durations


def episodes(
    subjects: Any,
    visits: Any = None,
    events: Any = None,
    *,
    id: str = "id",
    stop: str = "stop",
    time: str = "time",
    start: str | None = None,
    event: str | None = None,
    count: str | None = None,
    as_of: object = None,
    unit: str | None = None,
    date_order: str | None = None,
) -> pd.DataFrame:
    """Cut each subject's follow-up at its visits and events, as R's `tmerge` does.

    Parameters
    ----------
    subjects : one row for each `id`, followed from `start` (or 0) to `stop`. `event` names its 0/1 column
        for whether follow-up ended in the event. Its other columns are copied.
    visits : rows of `id`, `time` and measured values. A value holds after its time, until the next that is
        not missing. Before the first it is missing, or that of the subjects' column of the same name.
    events : rows of `id` and `time`, one for each event.
    count : the name of a new column, for the number of earlier events during follow-up.
    as_of, unit, date_order : as for `durations`, if `start`, `stop` and `time` are dates. Times then count
        from each subject's start. With neither `event` nor `events`, a stop date marks the event.

    Returns
    -------
    A frame with `id`, start, stop, event (0 or 1) and the covariates, in order of subject and time.
    """
    people = _frame(subjects, "subjects", [id, stop, start, event])
    keys = pd.Index(_labels(people[id]))
    refuse_rows(keys.duplicated(), f"Column '{id}' repeats a subject", "The subjects need one row each.")
    first, calendar = np.zeros(len(people)), None
    if as_of is None and unit is None:
        first, last = _times(people[start]) if start else first, _times(people[stop])
        final = (
            event_flags(Column.of(people[event], event), None, None) if event else np.zeros(len(last), bool)
        )
    elif start is None:
        raise InputError(
            "With dates, time counts from each subject's own first date. Name it with ", Option("start"), "."
        )
    else:
        calendar, marks = Calendar(as_of, unit, date_order), people[event] if event else None
        y = durations(people[start], people[stop], as_of, unit, event=marks, date_order=date_order)
        last, final = y["time"], y["event"] & bool(event or events is None)
    refuse_rows(last <= first, f"Column '{stop}' is not after the start", "Correct or remove those subjects.")
    kept = people.drop(columns=[name for name in (id, stop, start, event) if name])

    def placed(log: pd.DataFrame, name: str) -> pd.DataFrame:
        who = keys.get_indexer(pd.Index(_labels(log[id])))
        refuse_rows(
            who < 0, f"The {name} have an '{id}' that no subject has", "Add it, or remove those rows."
        )
        if calendar is None:
            return pd.DataFrame({"who": who, "at": _times(log[time])})
        dates, _ = calendar.dates(
            {"start": Column.of(people[start].iloc[who], ""), "time": Column.of(log[time], time)}
        )
        return pd.DataFrame(
            {"who": who, "at": _times(pd.Series((dates["time"] - dates["start"]) / calendar.unit, name=time))}
        )

    everyone = np.arange(len(people))
    cuts = [pd.DataFrame({"who": everyone, "at": ends}) for ends in (first, last)]
    happened = cuts[1][final]
    if events is not None:
        logged = placed(_frame(events, "events", [id, time]), "events")
        inside = (logged["at"] > first[logged["who"]]) & (logged["at"] <= last[logged["who"]])
        if not inside.all():
            warn(f"Left out {counted(int((~inside).sum()), 'event')} outside the subject's follow-up.")
        refuse_rows(
            (logged.duplicated() & inside).to_numpy(),
            "A subject has two events at one time",
            "Remove the repeats, or give them times of their own.",
        )
        happened = pd.concat([happened, logged[inside]])
    measured = {}
    if visits is not None:
        log = _frame(visits, "visits", [id, time])
        seen = placed(log, "visits")
        measured = {
            name: seen.assign(value=log[name])[log[name].notna()] for name in log if name not in (id, time)
        }
    if clash := {"start", "stop", "event", count} & {*kept, *measured}:
        raise InputError(
            f"The result has its own column {listing(sorted(map(repr, clash)))}. "
            "Rename it, or name its role, as with ",
            Option("event", "event"),
            ".",
        )
    points = pd.concat(
        [*cuts, happened, *(each[["who", "at"]] for each in measured.values())]
    ).drop_duplicates()
    points = points[points["at"].between(first[points["who"]], last[points["who"]])].sort_values(
        ["who", "at"]
    )
    rows = points.assign(stop=points["at"].shift(-1))[points["who"].duplicated(keep="last")].reset_index(
        drop=True
    )
    ended = pd.MultiIndex.from_frame(rows[["who", "stop"]]).isin(pd.MultiIndex.from_frame(happened))
    table = pd.DataFrame(
        {id: people[id].array.take(rows["who"].to_numpy()), "start": rows["at"], "stop": rows["stop"]}
    )
    table = table.assign(event=ended.astype(np.int64)).join(kept.iloc[rows["who"]].reset_index(drop=True))
    in_time = rows.sort_values("at", kind="stable")
    for name, values in measured.items():
        latest = pd.merge_asof(in_time, values.sort_values("at", kind="stable"), on="at", by="who")
        column = latest["value"].set_axis(in_time.index).sort_index()
        table[name] = column.where(column.notna(), table[name]) if name in kept else column
    if count:
        table[count] = table["event"].groupby(rows["who"]).cumsum() - table["event"]
    return table


def _frame(data: Any, name: str, needed: list[str | None]) -> pd.DataFrame:
    if nw.dependencies.is_polars_dataframe(data):
        data = data.to_dict(as_series=False)
    frame = pd.DataFrame(data).reset_index(drop=True)
    if absent := [repr(column) for column in needed if column and column not in frame]:
        raise InputError(f"The {name} have no column {listing(absent)}. They have {listing(frame, 12)}.")
    return frame


def _labels(values: pd.Series) -> np.ndarray:
    codes, labels = Column.of(values, "id").coded()
    refuse_rows(codes < 0, f"Column '{values.name}' is missing", "Fill in or remove those rows.")
    return np.array(labels, dtype=object)[codes]


def _times(values: pd.Series) -> Floats:
    if values.dtype.kind == "M":
        raise InputError(
            f"Column '{values.name}' holds dates. ",
            *with_options("Then all the times must be dates: give {start}, {as_of} and {unit}."),
        )
    times = Column.of(values, "time").numbers()
    refuse_rows(~np.isfinite(times), f"Column '{values.name}' has no time", "Fill in or remove those rows.")
    return times
