import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import AWKWARD

import hazardry as hz

STOP = [1.0, 2.0, 3.0]


def test_plain_outcome_is_scikit_survivals():
    y = hz.events(STOP, [1, 0, 1])
    assert y.dtype == np.dtype([("event", "?"), ("time", "<f8")])
    assert y.tolist() == [(True, 1.0), (False, 2.0), (True, 3.0)]


@pytest.mark.parametrize(
    ("event", "named"),
    [
        ([True, False, True], {}),
        ([1.0, 0.0, 1.0], {}),
        (["Yes", " no", "YES"], {}),
        (["TRUE", "FALSE", "true"], {}),
        (pd.Series([True, False, True], dtype="boolean"), {}),
        (pd.Categorical([1, 0, 1], categories=[0, 1, 2]), {}),
        (pl.Series(["1", "0", "1"]), {}),
        ([2, 1, 2], {"event_value": 2}),
        ([2.0, 1.0, 2.0], {"event_value": "2"}),
        ([0, 1, 0], {"event_value": 0}),
        (["dead", "alive", "dead"], {"censored": "alive"}),
        ([1, 0, 2], {"event_value": [1, 2], "censored": 0}),
    ],
)
def test_event_codings(event, named):
    assert hz.events(STOP, event, **named)["event"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("event", "named", "message"),
    [
        ([1, 2, 2], {}, "values 1, 2, so"),
        ([2, 2, 2], {}, "values 2, so"),
        ([0, 1, 2], {}, "competing risks"),
        ([0, 1, 2], {"event_value": 1}, "what 0, 2 means"),
        ([0, 1, 2], {"event_value": 1, "censored": 0}, "what 2 means"),
        ([0, 1, 2], {"censored": 0}, "what 1, 2 means"),
        ([0, 1, 1], {"event_value": 7}, "none is the event's value"),
        ([0, 1, 1], {"event_value": 1, "censored": [0, 1]}, "both"),
        ([0, np.nan, 1], {}, "missing in row 2"),
        (["yes", "", "no"], {}, "missing in row 2"),
    ],
)
def test_unclear_events_are_never_guessed(event, named, message):
    with pytest.raises(ValueError, match=message):
        hz.events(STOP, event, **named)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("negative_time", "'time' has a negative time in row 1 "),
        ("infinite_time", "'time' has a time that is infinite in row 1 "),
        ("missing_status", "'status' is missing in .* rows: 1, 2"),
        ("entry_ge_exit", "'time' is earlier than column 'entry' in row 2 "),
        ("status_1_2", "'status' has the values 1, 2"),
        ("status_0_1_2", "'status' has the values 0, 1, 2"),
    ],
)
def test_errors_name_the_column_and_rows(file, message):
    frame = pd.read_csv(AWKWARD / f"{file}.csv")
    with pytest.raises(hz.InputError, match=message):
        hz.events(frame.time, frame.status, start=frame.entry, id=frame.id)


def test_durations_count_as_days_and_dates_are_refused():
    lengths = pd.Series(pd.to_timedelta([36, 48], unit="h"))
    for column in (lengths, lengths.to_numpy(), pl.from_pandas(lengths), list(lengths)):
        assert hz.events(column, [1, 0])["time"].tolist() == [1.5, 2.0]
    with pytest.raises(ValueError, match="dates"):
        hz.events(pd.Timestamp("2020-01-01") + lengths, [1, 0])


def test_mismatched_columns_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        hz.events(STOP, [1, 0])
    with pytest.raises(ValueError, match="indexes"):
        hz.events(pd.Series(STOP), pd.Series([1, 0, 1], index=[2, 1, 0]))
    with pytest.raises(ValueError, match="'id' is missing in row 3"):
        hz.events(STOP, [1, 0, 1], id=["a", "b", None])
    with pytest.raises(ValueError, match="negative weight"):
        hz.events(STOP, [1, 0, 1], weight=[1, -1, 1])


def test_transitions():
    y = hz.transitions(STOP, ["ill", "lost", "dead"], "lost", from_state=["well", "ill", "ill"])
    assert y["event"].tolist() == [True, False, True]
    assert y["to_state"].tolist() == ["ill", "ill", "dead"]


def test_an_error_keeps_its_options_when_pickled():
    with pytest.raises(hz.InputError, match=r"hz\.MultiState \(--to-state\)") as caught:
        hz.events([1, 2, 3], [0, 1, 2])
    message = pickle.loads(pickle.dumps(caught.value)).for_command_line()
    assert message.endswith("every censoring value with --censored, or fit competing risks with --to-state.")


def test_bounds_of_every_kind():
    y = hz.between([1, 2, 3, None, 5], [4, None, np.inf, 6, 5], start=[0, 0, 1, 2, 0])
    assert y[["event", "lower", "time"]].tolist() == [
        (True, 1, 4),
        (False, 2, 2),
        (False, 3, 3),
        (True, 2, 6),
        (True, 5, 5),
    ]


@pytest.mark.parametrize(
    ("lower", "upper", "start", "message"),
    [
        ([1, None], [2, np.inf], None, "Neither column 'lower' nor column 'upper' has a time in row 2"),
        ([1, 3], [2, 2], None, "'upper' is earlier than column 'lower' in row 2"),
        ([1, -1], [2, None], None, "'lower' has a negative time in row 2"),
        ([1, np.inf], [2, None], None, "'lower' has a time that is infinite in row 2"),
        ([1, 1], [2, None], [0, 2], "'lower' is earlier than column 'start' in row 2"),
        ([1, None], [2, 1], [0, 2], "'upper' is earlier than column 'start' in row 2"),
    ],
)
def test_impossible_bounds_are_refused(lower, upper, start, message):
    with pytest.raises(hz.InputError, match=message):
        hz.between(lower, upper, start)


def test_an_unknown_time_points_to_bounds():
    with pytest.raises(hz.InputError, match=r"hz\.between"):
        hz.events([1, np.inf], [1, 0])


def test_the_kind_of_weight_is_a_field():
    assert hz.events(STOP, [1, 0, 1], weight=STOP, weight_kind="sampling")[1:]["sampling"].all()
    assert not hz.transitions(STOP, list("abc"), "c", weight=STOP, weight_kind="frequency")["sampling"].any()
    with pytest.raises(hz.InputError, match="needs weight="):
        hz.between(STOP, STOP, weight_kind="sampling")
    with pytest.raises(hz.InputError, match="Choose from 'frequency', 'sampling'"):
        hz.events(STOP, [1, 0, 1], weight=STOP, weight_kind="survey")


@pytest.mark.parametrize("name", ["CNSR", "Censored", "is_censored", "os_cnsr", "censor", "cens"])
def test_a_column_named_like_a_censoring_flag_needs_the_events_value(name):
    flags = pd.Series([0, 1, 0], name=name)
    with pytest.raises(hz.InputError, match=f"'{name}' is named like a censoring flag"):
        hz.events([1, 2, 3], flags)
    assert hz.events([1, 2, 3], flags, event_value=0)["event"].tolist() == [True, False, True]


@pytest.mark.parametrize("name", ["uncensored", "not_censored", "license_lapsed", "census_exit", "CNSR"])
def test_other_names_and_a_comparison_with_cnsr_are_events(name):
    assert hz.events([1, 2], pd.Series([0, 1], name=name) == 0)["event"].tolist() == [True, False]


def test_a_censoring_label_that_no_row_has_is_refused():
    with pytest.raises(hz.InputError, match="none is the censoring value 'lots'"):
        hz.transitions([1, 2, 3], ["dead", "alive", "lost"], ["alive", "lots"])
    with pytest.raises(hz.InputError, match="what NA means"):
        hz.transitions([1, 2], ["PCM", "NA"], [])
