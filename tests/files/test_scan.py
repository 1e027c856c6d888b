import gc
import inspect
import tempfile
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from support import AWKWARD, cohort, recurrent_cohort

import hazardry as hz
from hazardry.data.prepare import prepare
from hazardry.files import regroup
from hazardry.files.cohort import open_cohort
from hazardry.files.options import Reading
from hazardry.files.roles import Roles

OUTCOME = {"time": "stop", "event": "event"}
HISTORIES = OUTCOME | {"start": "start", "id": "id"}


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def write_parts(frame, folder, count, form):
    for part, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        if form == "csv":
            frame.iloc[rows].to_csv(folder / f"part-{part}.csv", index=False)
        else:
            frame.iloc[rows].to_parquet(folder / f"part-{part}.parquet", row_group_size=37)
    return folder


def audit(partitions):
    return prepare(partitions, "indicator").audit


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("ids", [int, "subject {}".format])
def test_a_subject_whose_rows_lie_in_different_files_is_one_subject(tmp_path, monkeypatch, form, ids):
    monkeypatch.setattr(regroup, "chunk_rows", lambda width: 20)
    monkeypatch.setattr(regroup, "_MOST_FILES", 3)  # So that pieces are split a second time.
    frame = recurrent_cohort().sample(frac=1, random_state=0)
    frame["id"] = frame.id.map(ids)
    scan = hz.scan(write_parts(frame, tmp_path, 5, form), covariates=["x"], **HISTORIES)
    found = audit(scan)
    assert (found.subjects, found.rows, found.events) == (150, len(frame), frame.event.sum())
    assert found.exposure == pytest.approx(300)
    assert max(scan.map(lambda chunk: len(chunk.outcome["time"]))) <= 80


def test_an_overlap_between_files_names_the_file_and_row(tmp_path):
    (tmp_path / "a.csv").write_text("id,start,stop,event\n7,0,5,0\n8,0,5,1\n")
    (tmp_path / "b.csv").write_text("Export\n\nID,Start,Stop,Event\n9,0,5,1\n\n7,4,9,1\n")
    with pytest.raises(hz.InputError, match=r"Subject 7 .* overlaps .* row 6 of .*b\.csv"):
        audit(hz.scan(tmp_path / "*.csv", **HISTORIES))


def test_a_bad_cell_in_a_later_row_group_is_located(tmp_path):
    frame = cohort()
    frame.loc[250, "stop"] = -1
    with pytest.raises(hz.InputError, match=r"'stop' has a negative time in row 101 of .*part-1\.parquet"):
        audit(hz.scan(write_parts(frame, tmp_path, 2, "parquet"), **OUTCOME))


def test_stray_text_in_one_file_is_named(tmp_path):
    frame = cohort().astype({"x": object})
    frame.loc[299, "x"] = "high"
    with pytest.raises(hz.InputError, match=r"'x' .* 'high' in row 101 of .*part-2\.csv"):
        audit(hz.scan(write_parts(frame, tmp_path, 3, "csv"), covariates=["x"], **OUTCOME))


def test_event_codes_are_judged_on_all_the_files(tmp_path):
    def scan(*files, **coding):
        for part, codes in enumerate(files):
            pd.DataFrame({"stop": [1.0, 2.0], "event": codes}).to_parquet(tmp_path / f"{part}.parquet")
        return hz.scan(tmp_path, **OUTCOME, **coding)

    assert audit(scan([1, 1], [1, 2], event_value=2)).events == 1
    with pytest.raises(hz.InputError, match="the values 0, 1, 2"):
        scan([0, 1], [1, 2], event_value=1)


def test_one_file_settles_the_date_order_for_all(tmp_path):
    pd.DataFrame({"a": ["01/02/2023"], "b": ["02/02/2023"]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"a": ["21/12/2023"], "b": [None]}).to_parquet(tmp_path / "1.parquet")
    found = audit(hz.scan(tmp_path, start_date="a", end_date="b", as_of="2023-12-31", unit="days"))
    assert (found.exposure, found.events) == (11, 1)


def test_dates_with_a_cause_that_is_blank_while_active(tmp_path):
    path = tmp_path / "churn.csv"
    path.write_text("a,b,why\n2023-12-01,2023-12-03,price\n2023-12-21,,\n2023-12-30,2024-02-01,moved\n")
    dates = {"start_date": "a", "end_date": "b", "as_of": "2023-12-31", "unit": "days"}
    (y,) = hz.scan(path, to_state="why", censored=[], **dates).map(lambda chunk: chunk.outcome)
    assert y["time"].tolist() == [2, 10, 1]
    assert y["to_state"].tolist() == ["price", "event-free", "event-free"]


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("roles", [OUTCOME, HISTORIES])
def test_whole_files_may_be_unselected_or_have_no_outcome(tmp_path, form, roles):
    frame = cohort().assign(part=np.repeat([0, 1, 2], 100), event=lambda d: d.event.astype(float))
    frame.loc[100:199, "event"] = np.nan
    folder = write_parts(frame, tmp_path, 3, form)
    with pytest.warns(hz.HazardryWarning, match="Left out 100 rows"):
        scan = hz.scan(folder, categorical=["g"], where={"part": [1, 2]}, drop_missing_outcome=True, **roles)
    assert (audit(scan).rows, audit(scan).events) == (100, frame.event[200:].sum())


def test_files_that_disagree_on_a_type_are_refused(tmp_path):
    cohort().to_parquet(tmp_path / "0.parquet")
    cohort().assign(g=1.5).to_parquet(tmp_path / "1.parquet")
    with pytest.raises(hz.InputError, match="'g' has different types"):
        hz.scan(tmp_path, covariates=["g"], **OUTCOME)


def test_text_is_parsed_once_and_temporary_files_are_removed(tmp_path, scratch):
    write_parts(cohort(), tmp_path, 2, "csv")
    dropped = hz.scan(tmp_path, **HISTORIES)
    assert list(scratch.iterdir())
    del dropped
    gc.collect()
    assert not list(scratch.iterdir())

    (tmp_path / "part-2.csv").write_text("id,start,stop,event\n1,2\n")
    with pytest.raises(hz.InputError, match="Row 2"):
        hz.scan(tmp_path, **HISTORIES)
    assert not list(scratch.iterdir())

    with hz.scan(tmp_path / "part-0.csv", **OUTCOME) as scan:
        (tmp_path / "part-0.csv").unlink()
        assert audit(scan).rows == 150
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"time": "stop"}, r"event= \(--event\)"),
        ({"start_date": "a", "end_date": "b", "unit": "days"}, "--as-of"),
        (OUTCOME | {"as_of": "2023-12-31"}, "--start-date"),
        (OUTCOME | {"covariates": ["Stop"]}, "cannot be a covariate"),
    ],
)
def test_incomplete_roles_are_refused_before_any_file_is_opened(roles, message):
    with pytest.raises(hz.InputError, match=message):
        hz.scan("absent.csv", **roles)


@pytest.mark.parametrize("call", [hz.events, hz.transitions, hz.scan])
def test_every_argument_of_an_outcome_has_a_role(call):
    arguments = set(inspect.signature(call).parameters) - {"stop", "source", "scheduler", "options"}
    assert arguments <= {role.name for role in fields(Roles)}


def test_a_small_file_is_loaded_and_a_folder_is_scanned(tmp_path):
    roles = Roles(time="time", event="status", covariates=["x", "g"])
    with open_cohort(AWKWARD / "base.csv", roles, Reading()) as loaded:
        assert loaded.in_memory
    write_parts(pd.read_csv(AWKWARD / "base.csv"), tmp_path, 2, "csv")
    with open_cohort(tmp_path, roles, Reading()) as scanned:
        assert not scanned.in_memory
        assert audit(scanned).exposure == pytest.approx(audit(loaded).exposure)
    with (
        pytest.raises(hz.InputError, match=r"overlaps .* of .*overlap\.csv \(as a spreadsheet"),
        open_cohort(
            AWKWARD / "overlap.csv", Roles("time", "status", start="entry", id="id"), Reading()
        ) as data,
    ):
        audit(data)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_batches_add_up_to_the_whole(tmp_path, scratch, form):
    write_parts(cohort(), tmp_path, 2, form)
    batches = list(hz.read_batches(tmp_path, ["x", "g"], rows=100))
    assert list(map(len, batches)) == [100, 50, 100, 50]
    pd.testing.assert_frame_equal(pd.concat(batches), cohort()[["x", "g"]])
    assert sum(map(len, hz.read_batches(tmp_path, []))) == 300
    assert not list(scratch.iterdir())


def test_stored_categories_keep_their_order_and_text_declares_no_levels(tmp_path):
    frame = cohort().assign(
        grade=lambda d: pd.Categorical(np.where(d.b, "low", "high"), ["low", "mid", "high"])
    )
    frame.loc[:149, "g"] = None  # The first file has no value at all.
    folder = write_parts(frame.astype({"id": str}).astype({"id": "category"}), tmp_path, 2, "parquet")
    grade, g = prepare(
        hz.scan(folder, covariates=["grade", "g"], **HISTORIES), "indicator"
    ).encoding.covariates
    assert (grade.levels, g.levels, g.missing) == (("low", "mid", "high"), ("a", "b", "c"), 150)


def test_ids_that_are_equal_only_as_numbers_stay_apart(tmp_path):
    rows = [f"{label},0,1,1" for label in ("7", "007", "1.1", "1.10")]
    (tmp_path / "a.csv").write_text("\n".join(["id,start,stop,event", *rows]))
    assert audit(hz.scan(tmp_path, **HISTORIES)).subjects == 4
