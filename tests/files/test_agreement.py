"""In-memory, streamed and Dask fits are one fit, and so are their predictions."""

import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import cohort, outcome, recurrent_cohort

import hazardry as hz
from hazardry.fitting.workspace import SAMPLE_ROWS

TIMES = [0.7, 1.0, 1.5]
OUTCOME = {"time": "stop", "event": "event", "start": "start"}
COVARIATES = ["x", "g"]


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame():
    """Two rows for each subject, with a covariate that changes between them, in no order."""
    whole = cohort(1200, late=True)
    middle = (whole.start + whole.stop) / 2
    rows = pd.concat([whole.assign(stop=middle, event=False), whole.assign(start=middle, x=whole.x + 0.1)])
    rows.loc[rows.id % 50 == 0, "g"] = None
    return rows.sample(frac=1, random_state=0, ignore_index=True)


def write_parts(frame, folder, cuts, form="parquet"):
    for part, rows in enumerate(np.split(np.arange(len(frame)), cuts)):
        getattr(frame.iloc[rows], f"to_{form}")(folder / f"{part}.{form}", index=False)
    return folder


def hazards(estimator, frame, *data):
    return estimator.fit(*data).predict_hazard(frame.head(20), TIMES)


@pytest.fixture(scope="module", params=["ProjectionHazard", "SplineHazard"])
def fitted(request, frame):
    """An estimator's class, and its hazards when fitted in memory."""
    estimator = getattr(hz, request.param)
    return estimator, hazards(estimator(), frame, frame[COVARIATES], outcome(frame))


@pytest.mark.parametrize(("form", "cuts"), [("parquet", [1, 1, 900]), ("csv", [1700])])
def test_files_give_the_in_memory_fit(tmp_path, frame, fitted, form, cuts):
    estimator, expected = fitted
    scan = hz.scan(write_parts(frame, tmp_path, cuts, form), covariates=COVARIATES, id="id", **OUTCOME)
    np.testing.assert_allclose(hazards(estimator(), frame, scan), expected, rtol=1e-8)


def test_a_dask_frame_on_a_cluster_gives_the_in_memory_fit(frame, fitted, client):
    estimator, expected = fitted
    scan = hz.scan(dd.from_pandas(frame, 3), covariates=COVARIATES, id="id", scheduler=client, **OUTCOME)
    np.testing.assert_allclose(hazards(estimator(), frame, scan), expected, rtol=1e-8)


def test_files_on_a_scheduler_give_the_in_memory_fit(tmp_path, client):
    frame = cohort(900, late=True)
    y = hz.events(frame.stop, frame.event, start=frame.start)
    expected = hazards(hz.ProjectionHazard(), frame, frame[COVARIATES], y)
    folder = write_parts(frame, tmp_path, range(2, 900, 90))
    with hz.scan(folder, covariates=COVARIATES, scheduler=client.scheduler.address, **OUTCOME) as scan:
        np.testing.assert_allclose(hazards(hz.ProjectionHazard(), frame, scan), expected, rtol=1e-8)


def test_recurrent_events_in_a_dask_frame_without_a_cluster():
    frame = recurrent_cohort(frailty=0.5).sample(frac=1, random_state=0, ignore_index=True)
    expected = hazards(hz.ProjectionHazard(), frame, frame[["x"]], outcome(frame))
    data = dd.from_pandas(frame, 4)
    np.testing.assert_allclose(
        hazards(hz.ProjectionHazard(), frame, data.x, outcome(data)), expected, rtol=1e-8
    )


def test_dask_columns_stand_in_for_pandas_columns():
    frame = cohort(600)
    data = dd.from_pandas(frame, 3)
    model = hz.ProjectionHazard().fit(data[COVARIATES], hz.events(data.stop, data.stop < 1))
    y = hz.events(frame.stop, frame.stop < 1)
    expected = hz.ProjectionHazard().fit(frame[COVARIATES], y)
    np.testing.assert_allclose(model.predict(data[COVARIATES[::-1]]), expected.predict(frame), rtol=1e-8)
    assert model.score(data, hz.events(data.stop, data.stop < 1)) == pytest.approx(expected.score(frame, y))
    with pytest.raises(hz.InputError, match="different indexes"):
        model.fit(data[data.x > 0][COVARIATES], hz.events(data.stop, data.event))
    with pytest.raises(hz.InputError, match="not partitioned alike"):
        model.fit(frame[COVARIATES], hz.events(data.stop, data.event))


def test_a_fit_that_starts_from_a_sample_does_not_depend_on_the_partitioning(tmp_path):
    frame = cohort(SAMPLE_ROWS + 5000)
    expected = hazards(hz.SplineHazard(), frame, frame[["x"]], hz.events(frame.stop, frame.event))
    folder = write_parts(frame.sort_values("stop"), tmp_path, [3000, 17_000])
    scan = hz.scan(folder, time="stop", event="event", covariates=["x"])
    np.testing.assert_allclose(hazards(hz.SplineHazard(), frame, scan), expected, rtol=1e-8)


def test_the_default_streams(tmp_path):
    frame = cohort(300)
    expected = hazards(hz.Hazard(), frame, frame[COVARIATES], hz.events(frame.stop, frame.event))
    scan = hz.scan(write_parts(frame, tmp_path, [40]), time="stop", event="event", covariates=COVARIATES)
    np.testing.assert_allclose(hazards(hz.Hazard(), frame, scan), expected, rtol=1e-6)
    with pytest.raises(hz.InputError, match="cannot stream"):
        hz.CoxHazard().fit(scan)


def test_competing_risks_stream(tmp_path, client):
    frame = cohort(900).assign(cause=lambda d: np.where(d.event, np.where(d.b, "wear", "shock"), "none"))
    model = hz.MultiState(hz.ProjectionHazard())
    expected = model.fit(frame[["x"]], hz.transitions(frame.stop, frame.cause, "none")).estimators_
    roles = {"time": "stop", "to_state": "cause", "censored": "none", "covariates": ["x"]}
    folder = write_parts(frame.sort_values("cause"), tmp_path, [150, 600])  # Some files lack a cause.
    for scheduler in (None, client):
        found = model.fit(hz.scan(folder, scheduler=scheduler, **roles)).estimators_
        assert found.keys() == expected.keys()
        for move, estimator in found.items():
            np.testing.assert_allclose(estimator.predict(frame), expected[move].predict(frame), rtol=1e-8)


def test_an_error_on_a_worker_names_the_partition_and_row(client):
    frame = cohort(300)
    frame.loc[[104, 250], "stop"] = np.nan
    with pytest.raises(hz.InputError, match=r"'stop' .* missing in row 5 of partition 1"):
        hz.ProjectionHazard().fit(hz.scan(dd.from_pandas(frame, 3), scheduler=client, **OUTCOME))


def test_a_worker_killed_in_mid_fit_changes_nothing(tmp_path, client):
    def die_on_second_pass(part, folder, partition_info=None):
        if partition_info["number"] == 3:
            visits = len(os.listdir(folder))
            Path(folder, f"{visits}-{os.getpid()}").touch()
            if visits == 1:
                os._exit(1)
        return part

    def fit(data):
        scan = hz.scan(data, covariates=COVARIATES, scheduler=client, **OUTCOME)
        return hazards(hz.ProjectionHazard(), frame, scan)

    frame = cohort(900)
    data = dd.from_pandas(frame, 6)
    undisturbed = fit(data)
    disturbed = fit(data.map_partitions(die_on_second_pass, str(tmp_path), meta=data._meta))
    _, killed, retried, *_ = (name.split("-")[1] for name in sorted(os.listdir(tmp_path)))
    assert killed != retried
    np.testing.assert_array_equal(disturbed, undisturbed)


def test_predictions_in_batches_are_those_made_at_once(tmp_path, frame):
    model = hz.ProjectionHazard().fit(frame[COVARIATES], outcome(frame))
    found = pd.concat(hz.predict_batches(model, write_parts(frame, tmp_path, [700], "csv"), TIMES))
    for column in ("hazard", "cumulative_hazard", "survival"):
        expected = getattr(model, f"predict_{column}")(frame, TIMES)
        np.testing.assert_allclose(found.pivot(index="row", columns="time", values=column), expected)

    (tmp_path / "2.csv").write_text("x,g\n0,a\n0,new\n")
    with pytest.raises(hz.InputError, match=r"'new'.* row 3 of .*2\.csv"):
        list(hz.predict_batches(model, tmp_path, TIMES))


@pytest.mark.parametrize(("level", "cell"), [("10 mg",) * 2, ("None",) * 2, ("007",) * 2, ("NA",) * 2])
def test_a_lone_level_in_a_file_is_read_as_the_model_knows_it(tmp_path, level, cell):
    frame = cohort(2000).replace({"g": {"b": level}})
    model = hz.ProjectionHazard(dimensions=(1, 3)).fit(frame[["g"]], outcome(frame))
    (tmp_path / "new.csv").write_text(f"g\n{cell}\n")
    (found,) = hz.predict_batches(model, tmp_path / "new.csv", TIMES)
    np.testing.assert_allclose(found.hazard, model.predict_hazard({"g": level}, TIMES)[0])
