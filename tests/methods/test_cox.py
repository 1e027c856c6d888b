"""CoxHazard against R's values, closed forms and known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from scipy.stats import chi2
from support import AWKWARD, cohort, outcome, recurrent_cohort, reference_cases, reference_data

import hazardry as hz

CASES = reference_cases("cox")


def reference_problem(case):
    """The covariates and outcome that R was given."""
    name = case.split("_")[0]
    d, more = reference_data(name), {}
    if name == "lung":
        d = d.dropna(subset="inst" if "cluster" in case else "ph.ecog").assign(status=lambda d: d.status == 2)
        more = {"cluster": d.inst} if "cluster" in case else {}
    elif name == "gbsg":
        d = d.assign(time=d.rfstime)
    elif name == "gehan":
        d = d.assign(status=d.cens, treated=(d.treat == "6-MP") * 1)
    elif name == "channing":
        d, more = d.assign(time=d.age, status=d.death).query("age > ageentry"), {}
        more = {"start": d.ageentry}
    elif name == "heart":
        d, more = d.assign(time=d.stop, status=d.event), {"start": d.start, "id": d.id}
    elif name == "cgd":
        d, more = d.assign(time=d.tstop, treated=(d.treat == "rIFN-g") * 1), {"start": d.tstart, "id": d.id}
    elif "weights" in case:
        more = {"weight": np.resize([1, 2, 3] if "integer" in case else [0.5, 1, 1.75], len(d))}
        more["weight_kind"] = "frequency" if "integer" in case else None
    elif "factor" in case:
        d["celltype"] = pd.Categorical(d.celltype, ["squamous", "smallcell", "adeno", "large"])
        return d[["karno", "celltype"]], hz.events(d.time, d.status)
    elif "step_effect" in case:
        periods = [
            d.assign(start=a, time=d.time.clip(upper=b), status=d.status * (d.time <= b), id=d.index)
            .assign(**{f"karno{k}": d.karno * (k == period) for k in (1, 2, 3)})
            .query("time > start")
            for period, (a, b) in enumerate([(0, 90), (90, 180), (180, 9999)], 1)
        ]
        d = pd.concat(periods, ignore_index=True)
        more = {"start": d.start, "id": d.id}
    return d[CASES[case]["terms"]], hz.events(d.time, d.status, **more)


@pytest.mark.parametrize("case", CASES)
def test_reference_values(case):
    expected = CASES[case]
    model = hz.CoxHazard(ties=expected["ties"], baseline="step").fit(*reference_problem(case))
    kind = "robust" if "se_robust" in expected else "model"
    np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-7)
    np.testing.assert_allclose(model.se_, expected[f"se_{kind}"], rtol=3e-7)
    np.testing.assert_allclose(model.covariance_, expected[f"vcov_{kind}"], rtol=1e-5)
    assert model.log_likelihood_ == pytest.approx(expected["loglik"], rel=1e-10)
    if prediction := expected.get("prediction"):
        total = model.predict_cumulative_hazard(pd.DataFrame(prediction["newdata"]), prediction["times"])
        np.testing.assert_allclose(total, prediction["cumhaz"], rtol=3e-7)


def fit(frame, columns, **settings):
    return hz.CoxHazard(**settings).fit(frame[columns], hz.events(frame.stop, frame.event, start=frame.start))


def plain_log_likelihood(frame, predictor):
    """Breslow's, one risk set at a time."""
    start, stop, predictor = frame.start.to_numpy(), frame.stop.to_numpy(), np.asarray(predictor)
    return sum(
        predictor[i] - logsumexp(predictor[(start < stop[i]) & (stop >= stop[i])])
        for i in np.flatnonzero(frame.event)
    )


def replicates(model, method, new, times):
    x = model.model_.encoding.encode(new)
    return np.array([getattr(draw, method)(x, np.array(times, float)) for draw in model.model_.replicates()])


def test_step_baseline_without_covariates_is_nelson_aalen():
    d, expected = reference_data("veteran"), reference_cases()["veteran_km"]
    model = hz.CoxHazard(ties="breslow", baseline="step").fit(None, hz.events(d.time, d.status))
    total = model.predict_cumulative_hazard(None, expected["times"])[0]
    np.testing.assert_allclose(total, expected["nelson_aalen"], rtol=1e-12)
    assert model.coef_.shape == model.se_.shape == (0,) and model.coefficient_table().empty


def test_step_hazard_spreads_each_jump():
    model = hz.CoxHazard(baseline="step").fit(None, hz.events([1, 3, 4, 6], [1, 1, 0, 0]))
    np.testing.assert_array_equal(model.model_.fit.jump_times(), [1, 3])
    np.testing.assert_allclose(
        model.predict_hazard(None, [0, 1, 2, 3, 5])[0], [1 / 4, 1 / 4, 1 / 6, 1 / 6, 0]
    )


def test_times_that_differ_by_rounding_tie():
    exact = cohort(late=True).round({"start": 1, "stop": 1}).query("stop > start")
    noise = 1 + 1e-14 * np.random.default_rng(0).uniform(-1, 1, (2, len(exact)))
    blurred = exact.assign(start=exact.start * noise[0], stop=exact.stop * noise[1])
    models = [fit(frame, ["x"], baseline="step") for frame in (exact, blurred)]
    np.testing.assert_allclose(*(m.coef_ for m in models), rtol=1e-10)
    np.testing.assert_allclose(*(m.predict_survival(exact, [0.3, 0.7, 1.1]) for m in models), rtol=1e-9)


def test_table_holds_wald_results():
    model = fit(cohort(), ["x", "g"])
    table = model.coefficient_table(level=0.9)
    assert list(table.term) == list(model.coef_names_) == ["x", "g=b", "g=c"]
    np.testing.assert_allclose(table.ratio_upper, np.exp(model.coef_ + 1.6448536 * model.se_))
    np.testing.assert_allclose(table.p, chi2.sf((model.coef_ / model.se_) ** 2, 1))


def test_collinear_columns_are_left_out():
    d = cohort().assign(total=lambda d: d.x + 2 * d.b, coarse=lambda d: d.g == "c")
    with pytest.warns(hz.HazardryWarning, match=r"Left out.*total, coarse"):
        model = fit(d, ["x", "b", "g", "total", "coarse"])
    plain = fit(d, ["x", "b", "g"])
    np.testing.assert_allclose(model.coef_, [*plain.coef_, 0, 0], rtol=1e-8)
    np.testing.assert_allclose(model.se_, [*plain.se_, 0, 0], rtol=1e-6)


@pytest.mark.parametrize("kind", ["no events", "first events", "perfect order"])
def test_separation_gives_a_finite_effect(kind):
    d = cohort()
    z, sign = {
        "no events": (~d.event & (d.id % 2 == 0), -1),
        "first events": (d.stop <= d.stop[d.event].nsmallest(2).max(), 1),
        "perfect order": (d.stop, -1),
    }[kind]
    with pytest.warns(hz.HazardryWarning, match=r"no finite maximum.*z"):
        model = fit(d.assign(z=z * 1.0), ["x", "z"])
    assert 2 < sign * model.coef_[1] < 50 and 0 < model.se_[1] < 3
    assert kind == "perfect order" or model.coef_[0] == pytest.approx(fit(d, ["x"]).coef_[0], abs=0.15)


def test_a_wild_value_is_held_at_the_edge():
    d = pd.read_csv(AWKWARD / "outlier.csv").rename(
        columns={"entry": "start", "time": "stop", "status": "event"}
    )
    with pytest.warns(hz.HazardryWarning, match=r"Wild.*x"):
        model = fit(d, ["x"])
    held = d.assign(x=d.x.clip(upper=d.x.nlargest(2).min()))
    np.testing.assert_allclose(model.predict_survival(d, [1]), fit(held, ["x"]).predict_survival(held, [1]))


def test_enormous_risks_survive_late_entry():
    rng = np.random.default_rng(0)
    x, start = np.r_[rng.normal(size=200), 45, 50], np.r_[rng.uniform(0, 1, 200), 0.7, 0.9]
    d = pd.DataFrame({"x": x, "start": start, "event": True})
    d["stop"] = start + np.maximum(rng.exponential(np.exp(-x)), 1e-6)
    model = fit(d, ["x"], ties="breslow")
    best = minimize_scalar(lambda b: -plain_log_likelihood(d, b * x), (0.5, 1.5))
    assert model.coef_[0] == pytest.approx(best.x, rel=1e-6)
    assert model.log_likelihood_ == pytest.approx(-best.fun, rel=1e-10)


def test_rare_and_unseen_levels_go_to_the_average():
    d = cohort(600)
    d.loc[d.index[~d.event][:2], "g"] = "rare"
    d["g"] = pd.Categorical(d.g, ["unseen", "a", "b", "c", "rare"])
    model = fit(d, ["x", "g"], draws=50)
    effect = dict(zip(model.coef_names_, model.coef_, strict=True))
    average = sum(effect.get(f"g={level}", 0) for level in d.g) / len(d)
    assert effect["g=unseen"] == pytest.approx(average)
    assert average - 1 < effect["g=rare"] < average and effect["g=b"] == pytest.approx(0.5, abs=0.25)
    spread = np.log(replicates(model, "hazard", pd.DataFrame({"x": 0, "g": ["a", "unseen"]}), [1])).std(
        axis=0
    )
    assert spread[1] > 2 * spread[0]


def test_many_small_levels_do_not_overfit():
    d, new = (cohort(1500, seed).assign(site=lambda d: pd.Categorical(d.id % 500)) for seed in (0, 1))
    y = hz.events(new.stop, new.event)
    assert fit(d, ["x", "site"]).score(new, y) > fit(d, ["x"]).score(new, y) - 0.01


def test_too_many_columns_are_refused():
    d = cohort(40)
    with pytest.raises(hz.InputError, match=r"60 columns.*AdditiveHazard"):
        hz.CoxHazard().fit(np.random.default_rng(0).normal(size=(40, 60)), outcome(d))


def test_a_pilot_fit_leaves_the_result_alone(monkeypatch):
    d = cohort(12_000, late=True).round({"stop": 2}).query("stop > start")
    direct = fit(d, ["x", "g"])
    monkeypatch.setattr("hazardry.methods.linear.cox_trained._PILOT_ROWS", 2500)
    np.testing.assert_allclose(fit(d, ["x", "g"]).coef_, direct.coef_, rtol=1e-7)


def test_frequency_weights_repeat_recurrent_subjects():
    d = recurrent_cohort(60, frailty=1.0)
    twice = pd.concat([d, d[d.id < 20].assign(id=lambda d: d.id + 100)], ignore_index=True)
    model = hz.CoxHazard(ties="breslow")
    expected = model.fit(twice[["x"]], outcome(twice)).se_
    np.testing.assert_allclose(
        model.fit(d[["x"]], outcome(d, weight=1 + (d.id < 20), weight_kind="frequency")).se_,
        expected,
        rtol=1e-6,
    )


@pytest.mark.parametrize("case", ["gbsg_cox_efron", "lung_cox_breslow"])
def test_draws_spread_as_rs_standard_errors(case):
    expected, prediction = CASES[case], CASES[case]["prediction"]
    model = hz.CoxHazard(expected["ties"], "step", draws=600).fit(*reference_problem(case))
    curves = replicates(model, "survival", pd.DataFrame(prediction["newdata"]), prediction["times"])
    np.testing.assert_allclose(curves.std(axis=0), prediction["survival_se"], rtol=0.25)
    np.testing.assert_allclose(curves.mean(axis=0), prediction["survival"], atol=0.015)


@pytest.mark.parametrize("baseline", ["step", "smooth"])
def test_draws_of_recurrent_events_are_robust(baseline):
    d, expected = (
        reference_data("cgd").query("treat == 'placebo'"),
        reference_cases()["cgd_mean_count_placebo"],
    )
    y = hz.events(d.tstop, d.status, start=d.tstart, id=d.id)
    model = hz.CoxHazard("breslow", baseline, draws=150).fit(None, y)
    spread = replicates(model, "cumulative", None, expected["times"]).std(axis=0)[0]
    np.testing.assert_allclose(spread, expected["se_robust"], rtol=0.25)


def test_saved_draws_do_not_grow_with_the_events(tmp_path):
    fit(cohort(20_000), ["x"], baseline="step", draws=50).save(tmp_path / "model.hz")
    assert (tmp_path / "model.hz").stat().st_size < 500_000


@pytest.mark.parametrize("step", [1e-9, 0.1])
def test_a_step_baseline_extrapolates_a_well_supported_hazard(step):
    held = []
    for seed in range(20):
        life, censor = np.random.default_rng(seed).exponential([[1], [2]], (2, 1000))
        y = hz.events(np.ceil(np.minimum(life, censor) / step) * step, life <= censor)
        held.append(hz.CoxHazard(baseline="step").fit(None, y).predict_hazard(None, [50], extrapolate=True))
    assert np.mean(held) == pytest.approx(1, abs=0.15) and np.min(held) > 0.5 and np.max(held) < 1.8
