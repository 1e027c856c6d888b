import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import AWKWARD, REFERENCE, cohort

import hazardry as hz
from hazardry.cli import fitting

GEHAN = (str(REFERENCE / "gehan.csv"), "--time", "time", "--event", "cens", "--event-value", "1")
QUICK = "--draws 0 --no-report --out out"
AWKWARD_COLUMNS = "--time time --event status --start entry --id id --covariates x,g"
REFUSED = {
    "accounts": "has no column 'time'",
    "all_censored": "no events",
    "entry_ge_exit": "'time' is earlier than column 'entry' in row 3",
    "infinite_time": "infinite in row 2",
    "missing_status": "'status' is missing in rows 2, 3",
    "negative_time": "negative time in row 2",
    "overlap": "Subject 1",
    "status_0_1_2": "values 0, 1, 2",
    "status_1_2": "values 1, 2",
}
FITTED = {
    "base": "Subjects     80",
    "constant_column": "'x' is constant",
    "heavy_ties": "Times are recorded",
    "missing_x": "missingness indicator: 'x'",
    "no_events_in_level": "few or no events are shrunk",
    "one_event": "Note: With only 1 event",
    "outlier": "far from all others",
    "seconds": "Subjects     80",
    "zero_duration": "of zero length",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in AWKWARD.glob("*.csv")))
def test_awkward_files(cli, name):
    result = cli("fit", AWKWARD / f"{name}.csv", AWKWARD_COLUMNS, QUICK)
    if name in REFUSED:
        result.refused(REFUSED[name])
        assert not Path("out").exists()
    else:
        assert FITTED[name] in result.out + result.err
        assert cli("predict out", AWKWARD / f"{name}.csv", "--times 1").table.survival.between(0, 1).all()


def test_named_codings_settle_the_ambiguous_files(cli):
    events = cli("check", AWKWARD / "base.csv", AWKWARD_COLUMNS).out
    assert cli("check", AWKWARD / "status_1_2.csv", AWKWARD_COLUMNS, "--event-value 2").out == events
    three = ("check", AWKWARD / "status_0_1_2.csv", AWKWARD_COLUMNS, "--event-value 1")
    cli(*three).refused("--censored")
    assert cli(*three, "--censored 0,2").status == 0


def test_dates_keep_the_active_rows(cli):
    dates = (AWKWARD / "accounts.csv", "--start-date start --end-date end")
    cli("check", *dates, "--unit days").refused("--as-of")
    frame = pd.read_csv(AWKWARD / "accounts.csv", parse_dates=["start", "end"])
    days = (frame.end.fillna(pd.Timestamp("2023-12-31")) - frame.start).dt.days
    assert f"{days.sum() / 7:,.0f} time units" in cli("check", *dates, "--as-of 2023-12-31 --unit weeks").out


def test_demo_replaces_earlier_output(cli):
    cli("fit", GEHAN, "--model cox --draws 0 --out hazardry-demo")
    result = cli("demo")
    assert result.status == 0 and "Events       128" in result.out
    assert sorted(path.name for path in Path("hazardry-demo").iterdir()) == ["model.hz", "report.html"]
    assert "Kalbfleisch" in Path("hazardry-demo/report.html").read_text("utf-8")
    assert len(hz.load("hazardry-demo/model.hz").model_.draws) == 200


@pytest.mark.parametrize(
    ("options", "kind", "settings"),
    [
        ("--weighting exponential --members cox,spline", "Hazard", {"weighting": "exponential"}),
        ("--model projection --basis histogram --dimensions 2,2", "ProjectionHazard", {"dimensions": (2, 2)}),
        ("--model spline --link identity", "SplineHazard", {"link": "identity"}),
        ("--model cox --ties breslow --baseline step", "CoxHazard", {"ties": "breslow", "baseline": "step"}),
        ("--model single-index --missing drop", "SingleIndexHazard", {"missing": "drop"}),
        ("--model additive --penalty none", "AdditiveHazard", {"penalty": None}),
        ("--model neural", "NeuralHazard", {}),
        ("--model boosted --boost-from baseline", "BoostedHazard", {"start": "baseline"}),
        ("--model accelerated --distribution weibull", "AcceleratedHazard", {"distribution": "weibull"}),
        ("--model cox-dirichlet --mass 2 --base expon:scale=20", "CoxDirichlet", {"mass": 2.0}),
    ],
)
def test_every_model_fits_with_its_settings_and_report(cli, options, kind, settings):
    assert cli("fit", GEHAN, "--covariates treat --draws 4 --out out", options).status == 0
    model = hz.load("out/model.hz")
    assert type(model).__name__ == kind and settings.items() <= model.get_params().items()
    assert kind in Path("out/report.html").read_text("utf-8")


def test_the_report_takes_the_readers_words_and_the_model_keeps_the_unit(cli):
    words = "--unit week --subjects children --event-name relapse --times 10 --horizon 4 --no-accuracy"
    assert (
        cli("fit", GEHAN, "--covariates treat --by treat --model cox --draws 0 --out out", words).status == 0
    )
    page = Path("out/report.html").read_text("utf-8")
    for text in ("42 children and 30 relapse events", "by 10 weeks", "the next 4 weeks", "was not checked"):
        assert text in page
    assert hz.load("out/model.hz").model_.facts.unit == "weeks"
    cli("fit", GEHAN, QUICK, "--by treat").refused("--by names 'treat'")


def test_settings_that_cannot_apply_are_refused(cli):
    cli("fit", GEHAN, QUICK, "--ties breslow").refused("--ties is a setting of the model cox")
    cli("fit", GEHAN, QUICK, "--model cox-dirichlet --base gamma:scale=2").refused("gamma:a=NUMBER")
    cli("fit", GEHAN, QUICK, "--model cox --stream").refused("cannot stream")


@pytest.mark.parametrize("name", ["model.hz", "report.html"])
def test_out_leaves_other_files_alone_and_is_checked_first(cli, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    cli("fit absent.csv --time t --event e --out out").refused(name, "left alone")
    cli("fit absent.csv --time t --event e --out", Path("out", name, "below")).refused("not a folder")
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_a_failed_or_interrupted_fit_leaves_earlier_output_whole(cli, monkeypatch):
    def contents():
        return {path.name: path.read_bytes() for path in Path("out").iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    cli("fit", GEHAN, "--model cox --draws 0 --out out")
    Path("out/notes.txt").write_text("mine")
    before = contents()
    for owner, name in ((fitting, "render"), (hz.SplineHazard, "save")):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, interrupt)
            assert cli("fit", GEHAN, "--model spline --draws 0 --out out").status == 130
        assert contents() == before
    cli("fit", GEHAN, "--model spline", QUICK)
    assert sorted(contents()) == ["model.hz", "notes.txt"]


@pytest.fixture
def parts(cli):
    frame = cohort(600).assign(site=lambda frame: np.sort(frame.id % 12)[::-1])
    frame.to_csv("whole.csv", index=False)
    Path("parts").mkdir()
    for k in range(3):
        frame[200 * k : 200 * (k + 1)].to_parquet(f"parts/{k}.parquet")

    def predictions(*source):
        shutil.rmtree("out", ignore_errors=True)
        fitted = cli(
            "fit", *source, "--time stop --event event --covariates x,g --model spline --draws 0 --out out"
        )
        assert fitted.status == 0, fitted.err
        return cli("predict out parts/*.parquet --times 0.5,1").table

    return predictions


def test_a_folder_is_streamed_to_the_same_model(parts):
    whole = parts("whole.csv --no-report --categorical site")
    assert whole.row.tolist() == np.repeat(np.arange(600), 2).tolist()
    pd.testing.assert_frame_equal(parts("parts --categorical site"), whole, rtol=1e-6, atol=0)
    assert sorted(map(int, hz.load("out/model.hz").model_.encoding.covariates[2].levels)) == list(range(12))


def test_a_scheduler_gives_the_same_model(parts):
    from distributed import LocalCluster

    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        remote = parts(Path("parts").absolute(), "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_allclose(remote, parts("whole.csv --no-report"), rtol=1e-6)
