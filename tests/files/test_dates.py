import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import AWKWARD

import hazardry as hz

DAYS = {"as_of": "2023-12-31", "unit": "days"}


def test_active_accounts_are_censored_at_the_as_of_date():
    text = pd.read_csv(AWKWARD / "accounts.csv")
    day = datetime.date.fromisoformat
    ends = text.end.fillna("2023-12-31")
    expected = [(day(end) - day(start)).days for start, end in zip(text.start, ends, strict=True)]
    typed = pl.read_csv(AWKWARD / "accounts.csv", try_parse_dates=True)
    for frame in (text, hz.read(AWKWARD / "accounts.csv"), typed):
        y = hz.durations(frame["start"], frame["end"], **DAYS)
        assert y["time"].tolist() == expected
        assert y["event"].tolist() == text.end.notna().tolist()


def test_an_end_after_the_as_of_date_is_censored():
    ends = [datetime.date(2023, 12, 31), datetime.date(2024, 1, 1), datetime.date(9999, 12, 31), None]
    y = hz.durations(["2023-12-17"] * 4, ends, as_of=datetime.date(2023, 12, 31), unit="week")
    assert y.tolist() == [(True, 2), (False, 2), (False, 2), (False, 2)]


def test_times_of_day_and_zones():
    start = pd.Series(pd.to_datetime(["2023-12-31 07:00"] * 2)).dt.tz_localize("Europe/Paris")
    y = hz.durations(start, ["2023-12-31 18:00", ""], as_of="2023-12-31", unit="hours")
    assert y.tolist() == [(True, 11), (False, 17)]  # All in Paris.


@pytest.mark.parametrize("form", ["typed", "polars", "text", "csv", "parquet"])
def test_the_as_of_day_ends_at_the_columns_own_midnight(tmp_path, form):
    local = {"a": ["2023-12-31 20:00"] * 3, "b": ["2023-12-31 23:00", "2024-01-01 01:00", None]}
    frame = pd.DataFrame(local).apply(lambda day: pd.to_datetime(day).dt.tz_localize("America/New_York"))
    if form in ("csv", "parquet"):
        getattr(frame, f"to_{form}")(tmp_path / "data", index=False)
        frame = hz.read(tmp_path / "data")
    frame = pl.from_pandas(frame) if form == "polars" else frame
    a, b = (frame[name].map(str) if form == "text" else frame[name] for name in "ab")
    assert hz.durations(a, b, "2023-12-31", "hours").tolist() == [(True, 3), (False, 4), (False, 4)]
    assert hz.durations(a, b, "2024-01-01 03:00Z", "hours").tolist() == [(False, 2)] * 3
    assert hz.durations(a[2:], b[2:], "2023-12-31", "hours").tolist() == [(False, 4)]


@pytest.mark.parametrize("style", ["%d-%b-%y", "%d/%m/%y", "%d%b%y"])
def test_a_two_digit_year_goes_by_the_as_of_date(tmp_path, style):
    day = datetime.date
    pairs = [(day(1972, 3, 15), day(2020, 1, 5)), (day(1931, 3, 15), day(1960, 1, 5))]
    pairs.append((day(2022, 3, 15), day(2026, 1, 5)))
    (tmp_path / "a.csv").write_text("a,b\n" + "".join(f"{a:{style}},{b:{style}}\n" for a, b in pairs))
    frame = hz.read(tmp_path / "a.csv")
    expected = [(b.year < 2024, (min(b, day(2023, 12, 31)) - a).days) for a, b in pairs]
    assert hz.durations(frame.a, frame.b, **DAYS).tolist() == expected


def test_an_event_column_and_late_entry():
    y = hz.durations(
        ["2023-01-01"] * 4,
        ["2023-01-11", "2023-01-21", None, "2024-03-01"],
        entry=["2023-01-05", None, "2022-01-01", None],
        event=["dead", "lost", None, "dead"],
        event_value="dead",
        id=[1, 2, 3, 4],
        **DAYS,
    )
    assert y.tolist() == [(True, 10, 4, 1), (False, 20, 0, 2), (False, 364, 0, 3), (False, 364, 0, 4)]


def test_one_column_settles_the_order_for_the_other():
    assert hz.durations(["01/02/2023"], ["13/02/2023"], **DAYS)["time"] == 12
    assert hz.durations(["01/02/2023"], ["02/02/2023"], date_order="mdy", **DAYS)["time"] == 31
    assert hz.durations([20230201], [np.nan], as_of="2023-02-03", unit="days")["time"] == 2


@pytest.mark.parametrize(
    ("start", "end", "settings", "message"),
    [
        ("2023-01-01", None, {"unit": "days"}, "--as-of 2023-12-31"),
        ("2023-01-01", None, {"as_of": "2023-12-31"}, "--unit days"),
        ("2023-01-01", None, DAYS | {"as_of": "soon"}, "'soon' is not a date"),
        ("2023-01-01", None, DAYS | {"as_of": "01/02/2024"}, "--date-order"),
        ("01/02/2023", "02/02/2023", DAYS, "--date-order"),
        (None, None, DAYS, "'start' has no date in row 1"),
        ("2024-01-01", None, DAYS, "later than the as-of date"),
        ("2023-02-01", "2023-01-01", DAYS, "'end' is earlier than column 'start'"),
        ("2023-02-01", "active", DAYS, "should hold dates, but has 'active'"),
        ("2023-02-01", "2023-02-30", DAYS, "should hold dates, but has '2023-02-30'"),
        ("2023-02-01", "?", DAYS, r"should hold dates, but has '\?'"),
        ("2023-02-01", "missing", DAYS, "should hold dates, but has 'missing'"),
        ("15/03/21", "15/03/20", DAYS, "'end' is earlier than column 'start'"),
        (45171, None, DAYS, "serial numbers"),
        ("2023-02-01", None, DAYS | {"event": [1]}, "marks an event, but column 'end' has no date"),
    ],
)
def test_refusals(start, end, settings, message):
    with pytest.raises(hz.InputError, match=message):
        hz.durations([start], [end], **settings)


@pytest.mark.parametrize(("name", "error"), [("a.xlsx", "#N/A"), ("a.xlsx", "#REF!"), ("a.csv", "#N/A")])
def test_an_error_cell_is_not_taken_for_still_active(tmp_path, name, error):
    day = datetime.date
    ends = [day(2023, 3, 1), None, error, day(2023, 5, 1)]
    written = pd.DataFrame({"start": day(2023, 1, 1), "end": ends, "x": [1.5, error, 2, 3]})
    (written.to_csv if name.endswith("csv") else written.to_excel)(tmp_path / name, index=False)
    frame = hz.read(tmp_path / name)
    assert frame.x.isna().tolist() == [False, True, False, False]
    with pytest.raises(hz.InputError, match=rf"'end'.*{error}.*row 3\b"):
        hz.durations(frame.start, frame.end, **DAYS)
    with (
        pytest.raises(hz.InputError, match=rf"'end'.*{error}.*row 4\b"),
        hz.scan(tmp_path / name, start_date="start", end_date="end", **DAYS) as scan,
    ):
        hz.AdditiveHazard().fit(scan)
