from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import REFERENCE, cohort, outcome, recurrent_cohort, reference_data

import hazardry as hz
from hazardry.cli import predicting

OUTCOME = "--time stop --event event"
ILLNESS = (
    str(REFERENCE / "mgus2_illness_death.csv"),
    *["--start", "entry", "--time", "exit", "--id", "id", "--censored", "censored"],
    *["--from-state", "from", "--to-state", "to"],
)


@pytest.fixture
def cox(cli):
    frame = cohort(200)
    frame.to_csv("data.csv", index=False)
    cli("fit data.csv", OUTCOME, "--covariates x,g,b --model cox --draws 40 --no-report --out m")
    return hz.load("m/model.hz"), frame


def test_predict_gives_the_models_numbers(cli, cox):
    model, frame = cox
    table = cli("predict m/model.hz data.csv --times 1,0.5").table
    assert list(table) == ["row", "time", "hazard", "cumulative_hazard", "survival"]
    assert table.row[:3].tolist() == [0, 0, 1] and table.time[:2].tolist() == [1, 0.5]
    assert_allclose(table.hazard, model.predict_hazard(frame, [1, 0.5]).ravel())
    assert_allclose(table.survival, model.predict_survival(frame, [1, 0.5]).ravel())
    later = cli("predict m data.csv --times 1 --given 0.5").table
    assert_allclose(later.survival, table.survival[::2].to_numpy() / table.survival[1::2].to_numpy())
    assert_allclose(later.survival, np.exp(-later.cumulative_hazard))


def test_intervals_bands_and_extrapolation(cli, cox):
    question = "predict m --set x=0.5,g=B --set b=true --times 0.2,0.6,1,1.4 --level 0.9"
    points, bands = cli(question).table, cli(question, "--simultaneous").table
    assert list(points)[5:7] == ["hazard_lower", "hazard_upper"]
    assert ((points.survival_lower < points.survival) & (points.survival < points.survival_upper)).all()
    assert (bands.survival_lower < points.survival_lower).all()
    assert_allclose(points.survival[2], cox[0].predict_survival({"x": 0.5, "g": "b", "b": True}, 1)[0, 0])
    cli("predict m data.csv --times 50").refused("use --extrapolate to")
    assert len(cli("predict m data.csv --times 50 --extrapolate").table) == 200
    cli("predict m --times 1").refused("x, g, b", "FILE")


def test_batches_change_nothing_and_a_late_bad_row_stops_all_output(cli, cox, monkeypatch):
    question = "predict m data.csv --times 2 --given stop --extrapolate --keep id"
    whole = cli(question).table
    monkeypatch.setattr(predicting, "_BATCH_LINES", 70)
    assert_allclose(cli(question).table, whole)
    assert whole.id.tolist() == whole.row.tolist() == list(range(200))
    cox[1].assign(g=["a"] * 199 + ["z"]).to_csv("data.csv", index=False)
    cli(question).refused("'z'", "row 201 of data.csv")


def test_predict_replaces_only_its_own_file(cli, cox):
    def predict(options):
        return cli("predict m data.csv --out p.csv", options)

    assert predict("--times 2").status == predict("--times 2").status == 0
    for other in ("--times 1", "--times 2 --given 1", "--times 2 --set x=0"):
        predict(other).refused("another question")
    pd.read_csv("data.csv")[:50].to_csv("data.csv", index=False)
    predict("--times 1").refused("another question")
    assert predict("--times 2").status == 0
    assert Path("p.csv").read_text() == cli("predict m data.csv --times 2").out
    before = Path("data.csv").read_bytes()
    cli("predict m data.csv --times 1 --out data.csv").refused("left alone")
    assert Path("data.csv").read_bytes() == before


def test_predict_reads_as_forgivingly_as_fit(cli):
    frame = cohort(200).assign(g=lambda frame: frame.g.map({"a": "01", "b": "2.50", "c": "other"}))
    frame.to_csv("data.csv", index=False)
    cli("fit data.csv", OUTCOME, "--covariates x,g --model cox --draws 0 --no-report --out m")
    Path("new.csv").write_text("New cases\n\n G ;X\n01;0,25\n2.50;-1,5\n", encoding="utf-16")
    expected = hz.load("m/model.hz").predict_survival({"g": ["01", "2.50"], "x": [0.25, -1.5]}, 1)
    assert_allclose(cli("predict m new.csv --times 1").table.survival, expected[:, 0])
    cli("predict m new.csv --times 1 --level 0.9").refused("--draws 200")
    frame[frame.g != "other"].to_csv("some.csv", index=False)
    assert cli("score m some.csv", OUTCOME).table.concordance[0] > 0.6


def test_labels_stay_text_in_a_spreadsheet(cli):
    frame = cohort(200).assign(to=lambda frame: frame.g.map({"a": "=1+1", "b": 'say "x", y', "c": "-1"}))
    frame.rename(columns={"id": "@id"}).to_csv("data.csv", index=False)
    cli("fit data.csv --time stop --to-state to --censored= --model cox --draws 0 --no-report --out m")
    table = cli("predict m data.csv --times 1 --keep @id").table
    assert set(table.state) == {"event-free", "'=1+1", 'say "x", y', "-1"} and "'@id" in table


def test_recurrent_events_are_counted(cli):
    recurrent_cohort(60).to_csv("data.csv", index=False)
    columns = f"data.csv {OUTCOME} --start start --id id"
    fitted = cli("fit", columns, "--covariates x --model cox --draws 10 --no-report --out m")
    predicted = cli("predict m data.csv --times 1,2 --level 0.9")
    assert "survival" not in (fitted.out + predicted.out).lower()
    assert_allclose(predicted.table.expected_count, predicted.table.cumulative_hazard)
    cli("predict m data.csv --times 1 --what survival").refused("recur")
    cli("quantiles m data.csv").refused("at most once")
    events = pd.read_csv("data.csv").event.sum()
    assert_allclose(cli("observed", columns, "--times 2").table.expected_count, events / 60)


def test_multi_state_without_covariates_needs_no_file(cli):
    assert "'pcm' to 'death'" in (audit := cli("check", ILLNESS).out) and "recurrent" not in audit
    cli("fit", ILLNESS, "--model cox --baseline step --draws 5 --no-report --out m")
    table = cli("predict m --times 60,120 --level 0.9").table
    assert list(table) == ["row", "time", "state", "probability", "lower", "upper"]
    assert_allclose(table.groupby("time").probability.sum(), 1)
    assert_allclose(
        table.probability, cli("observed", ILLNESS, "--times 60,120").table.probability, atol=0.01
    )
    cli("predict m --times 60 --given 10").refused("--initial")
    from_pcm = cli("predict m --times 60 --given 10 --initial pcm").table
    moves = cli("predict m --times 60 --given 10 --what transition").table
    assert_allclose(moves[moves.from_state == "pcm"].probability, from_pcm.probability)
    assert cli("predict m --times 60 --what incidence").table.state.tolist() == ["pcm", "death"]
    assert cli("score m", ILLNESS).table.to_state.tolist() == ["pcm", "death", "death"]


def test_multi_state_questions_go_to_each_transition(cli):
    cli("fit", ILLNESS, "--covariates sex --model cox --draws 0 --no-report --out m")
    ratios = cli("contrast m --set sex=M --reference sex=F --times 50").table
    assert_allclose(ratios.hazard_ratio, cli("summary m --table coefficients").table.hazard_ratio)
    assert len(cli("effects m", ILLNESS[:1]).table) == 3
    men = cli("standardise m", ILLNESS[:1], "--set sex=M --times 50").table
    assert_allclose(men.probability, cli("predict m --set sex=M --times 50").table.probability)


def test_effects_contrasts_and_averages(cli, cox):
    model, frame = cox
    assert cli("effects m data.csv").table.loc[0, ["covariate", "matters"]].tolist() == ["x", True]
    ratio = cli("contrast m --set x=1 --reference x=0 --times 0.5,1").table.hazard_ratio
    assert_allclose(ratio, np.exp(model.coef_[0]))
    mean = "data.csv --times 1.5 --what restricted-mean"
    a, b = (cli("standardise m", mean, f"--set g={g}").table.restricted_mean[0] for g in "ab")
    gain = cli("contrast m", mean, "--set g=a --reference g=b --measure difference").table
    assert_allclose(gain.restricted_mean_difference, a - b)
    weighted = cli("standardise m data.csv --times 1 --weight id").table.survival
    assert_allclose(weighted, np.average(model.predict_survival(frame, 1)[:, 0], weights=frame.id))
    cli("contrast m --set y=1 --reference x=0 --times 1").refused("does not use 'y'")


def test_quantiles_and_paths(cli, cox):
    model, rest = cox[0], {"g": "a", "b": False}
    table = cli("quantiles m --set x=-1,g=a,b=0 --shares 0.3,0.9999").table
    assert table.time[1] == "not reached"
    assert_allclose(model.predict_survival({"x": -1, **rest}, float(table.time[0])), 0.7, atol=1e-3)
    Path("path.csv").write_text("since,x,g,b\n0,0,a,FALSE\n0.5,1,a,FALSE\n")
    expected = model.predict_survival({"x": 0, **rest}, 0.5) * model.predict_survival(
        {"x": 1, **rest}, 1, 0.5
    )
    assert_allclose(cli("path m path.csv --start since --times 1").table.survival, expected[0])


def test_checks_of_a_model(cli, cox):
    model, frame = cox
    assert_allclose(cli("score m data.csv", OUTCOME).table.log_likelihood, model.score(frame, outcome(frame)))
    groups = cli("calibration m data.csv", OUTCOME, "--groups 3 --times 1").table
    assert groups.subjects.sum() == 200 and groups.observed.is_monotonic_increasing
    compared = cli("compare data.csv", OUTCOME, "--covariates x --models additive,cox")
    assert compared.table.model.tolist() == ["additive", "cox"] and compared.table.verdict[0] in compared.err
    cli("summary m --table weights").refused("no table of weights")


def test_observed_curves(cli):
    question = (
        "observed",
        REFERENCE / "gehan.csv",
        "--time time --event cens --event-value 1 --by treat --times 10",
    )
    # The published Kaplan-Meier values for Freireich's trial.
    assert_allclose(cli(*question).table.survival, [0.753, 0.381], atol=5e-4)
    controls = reference_data("gehan").query("treat == 'control'").time  # none is censored
    mean = cli(*question, "--what restricted_mean").table.restricted_mean[1]
    assert_allclose(mean, controls.clip(upper=10).mean())


def test_every_question_takes_a_multi_state_model(cli):
    cli("fit", ILLNESS, "--covariates sex --model cox --draws 10 --no-report --out m")
    model, frame = hz.load("m/model.hz"), reference_data("mgus2_illness_death")
    hazards = cli("predict m --set sex=M --times 50,60 --what hazard").table
    assert list(hazards) == ["from_state", "to_state", "row", "time", "hazard"]
    assert hazards.time.tolist() == [50, 60] * 3
    mean = cli(
        "standardise m", ILLNESS[:1], "--times 50 --what restricted_mean --weight age --level 0.9"
    ).table
    expected = hz.standardise(model, frame, 50, "restricted_mean", weight=frame.age, level=0.9)
    assert_allclose(mean[["restricted_mean", "lower"]], expected[["estimate", "lower"]])
    gap = cli("contrast m --set sex=M --reference sex=F --times 50 --what risk --measure difference").table
    men, women = (cli(f"predict m --set sex={sex} --times 50 --what risk").table.risk for sex in "MF")
    assert_allclose(gap.risk_difference, men - women)
    assert cli("quantiles m --set sex=M").table.time.tolist()[0] == "not reached"
    Path("path.csv").write_text("since,sex\n10,M\n")
    path = cli("path m path.csv --start since --times 50 --initial pcm").table
    assert_allclose(
        path.probability, model.state_probabilities({"sex": "M"}, 50, "pcm", given=10).probability
    )
    assert cli("calibration m", ILLNESS).table.state.tolist() == ["pcm", "pcm", "death", "death"]
    assert list(cli("score m", ILLNESS).table)[2:] == ["log_likelihood", "contrast", "concordance", "brier"]
    compared = cli("compare", ILLNESS, "--covariates sex --models additive,cox")
    assert compared.table.to_state[0] == "pcm" and "From 'pcm' to 'death': additive" in compared.err
    cli("predict m --set sex=M --times 50 --what risk,hazard").refused("differ in shape")
    frame.assign(died=frame.to == "death").to_csv("deaths.csv", index=False)
    cli("score m deaths.csv --time exit --event died").refused("--to-state")
