"""The default's effects and their tests, against R, Cox's model and known truths."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from inference_cases import R
from scipy.special import expit
from scipy.stats import kstest
from support import cohort, outcome, reference_data

import hazardry as hz
from hazardry.numerics.significance import either, smallest_of

ARMS = {"treated": 1}, {"treated": 0}


def lives(rng, log_hazard, end=1.5):
    life = rng.exponential(np.exp(-np.asarray(log_hazard)))
    return hz.events(np.minimum(life, end), life < end)


@cache
def eyes():
    d = reference_data("retinopathy")
    return hz.Hazard(draws=40).fit(d[["trt", "type"]], hz.events(d.futime, d.status, cluster=d.id)), d


def test_retinopathy_has_the_effect_and_the_subgroups_of_r():
    (model, d), r = eyes(), R["retinopathy"]
    line = hz.effects(model, d).set_index("covariate").loc["trt"]
    assert line.hazard_ratio == pytest.approx(r["ratio"][0], abs=0.01)
    assert np.log(line.upper / line.lower) / 3.92 == pytest.approx(r["se"][0], rel=0.05)
    assert abs(np.log10(line.plain_p_matters / r["p"][0])) < 1
    assert line.interacts and line.interacts_with == "type" and not line.changes
    assert line.plain_p_interacts == pytest.approx(r["p_interaction"][0], rel=0.3)
    for kind, ratio in zip(("adult", "juvenile"), r["by_type"], strict=True):
        found = hz.contrast(model, {"trt": 1, "type": kind}, {"trt": 0, "type": kind}, [10, 50])
        assert found.estimate.tolist() == pytest.approx([ratio] * 2, abs=0.015)


def test_a_saved_model_keeps_its_effects(tmp_path):
    model, d = eyes()
    model.save(tmp_path / "model.hz")
    pd.testing.assert_frame_equal(hz.effects(hz.load(tmp_path / "model.hz"), d), hz.effects(model, d))


def test_the_fading_of_karnofsky_is_found_among_all_six_covariates():
    d = reference_data("veteran")
    X, y = d[["trt", "celltype", "karno", "diagtime", "age", "prior"]], hz.events(d.time, d.status)
    table = hz.effects(hz.Hazard(draws=20).fit(X, y), X).set_index("covariate")
    zph = hz.proportional_hazards_test(hz.CoxHazard().fit(X, y), X, y).set_index("covariate").p["karno"]
    assert table.index[table.changes].tolist() == ["karno"]
    assert 0.3 < table.plain_p_changes["karno"] / zph < 3
    assert table.early_ratio["karno"] < table.late_ratio["karno"] / 2


@pytest.mark.parametrize("estimator", [hz.Hazard, hz.SplineHazard, hz.BoostedHazard, hz.NeuralHazard])
def test_a_weak_effect_and_its_limits_are_those_of_cox(estimator):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"treated": rng.integers(2, size=600), "age": rng.normal(size=600)})
    y = lives(rng, np.log(0.8) * X.treated + 0.5 * X.age)
    model = estimator(draws=25).fit(X, y)
    found, cox = (hz.contrast(m, *ARMS, [0.2, 1], level=0.95) for m in (model, hz.CoxHazard().fit(X, y)))
    assert found[["estimate", "lower", "upper"]].to_numpy() == pytest.approx(
        cox.iloc[:, 1:4].to_numpy(), rel=0.01
    )
    assert np.log(found.p).tolist() == pytest.approx(np.log(cox.p).tolist(), abs=0.2)
    predicted = np.divide(*model.predict_hazard({"treated": [1, 0], "age": [0, 0]}, [0.2]))
    assert found.estimate[0] < predicted


def test_limits_at_one_time_allow_for_other_forms_of_a_change(tmp_path):
    """The ratio is 1 until time 0.4, and then 4. Draws of the chosen terms alone hold it too seldom."""
    times, held = np.array([0.1, 0.25, 0.35, 0.5, 0.8]), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        treated, life = rng.integers(2, size=300), rng.exponential(size=300)
        life = np.where((life > 0.4) & (treated == 1), 0.4 + (life - 0.4) / 4, life)
        model = hz.Hazard(draws=40).fit({"treated": treated}, hz.events(np.minimum(life, 1), life < 1))
        table, truth = hz.contrast(model, *ARMS, times, level=0.95), np.where(times > 0.4, 4, 1)
        held += list((table.lower < truth) & (truth < table.upper))
    assert np.mean(held) >= 0.9
    model.save(tmp_path / "model.hz")
    reopened = hz.contrast(hz.load(tmp_path / "model.hz"), *ARMS, times, level=0.95)
    pd.testing.assert_frame_equal(reopened, table)


def test_a_curved_confounder_fools_cox_alone():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3000, 2))
    bend = z[:, 0] ** 2 - 1 + z[:, 0] * z[:, 1]
    X = pd.DataFrame(z, columns=["a", "b"]).assign(treated=1 * (rng.random(3000) < expit(0.6 * bend)))
    y = lives(rng, 0.4 * bend)
    ours, cox = (
        hz.contrast(m.fit(X, y), *ARMS, 0.5, level=0.99).iloc[0]
        for m in (hz.SplineHazard(draws=30), hz.CoxHazard())
    )
    assert ours.lower < 1 < ours.upper and cox.lower > 1.2


def test_a_u_shape_matters_and_noise_has_even_p_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(700, 16))).add_prefix("x")
    table = hz.effects(hz.SplineHazard(draws=5).fit(X, lives(rng, 0.3 * X.x0**2)), X).set_index("covariate")
    assert table.index[table.matters].tolist() == ["x0"] and table.p["x0"] > 0.01
    plain = table.drop("x0").filter(like="plain_p").to_numpy()
    assert kstest(plain.ravel(), "uniform").pvalue > 0.01 and plain.max() < 1
    assert (table.p_changes >= table.plain_p_changes).all()


def test_a_tiny_effect_that_is_clear_matters():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(
        {"treated": [0, 0, 1, 1], "event": [1, 0, 1, 0], "n": [400_000, 600_000, 404_000, 596_000]}
    )
    model = hz.SplineHazard(draws=20).fit(
        cells[["treated"]], hz.events(np.ones(4), cells.event, weight=cells.n)
    )
    line = hz.effects(model, {"treated": rng.integers(2, size=9)}).iloc[0]
    assert line.matters and line.hazard_ratio == pytest.approx(np.log(0.596) / np.log(0.6), abs=1e-3)


@pytest.mark.parametrize("estimator", [hz.SplineHazard(draws=30), hz.CoxHazard()])
def test_each_level_is_set_against_the_reference_of_cox(estimator):
    d = cohort(800)
    X = d[["g", "x"]]
    table = hz.effects(estimator.fit(X, outcome(d)), X, each_level=True).query("covariate == 'g'")
    cox = hz.CoxHazard().fit(X, outcome(d))
    rows = cox.coefficient_table()[:2]
    assert ("g=" + table.value).tolist() == rows.term.tolist() and set(table.reference) == {"a"}
    assert np.log(table[["hazard_ratio", "lower", "upper"]].to_numpy()) == pytest.approx(
        rows[["coef", "lower", "upper"]].to_numpy(), abs=0.02
    )
    assert np.log(table.plain_p_matters).tolist() == pytest.approx(
        [np.log(cox.covariate_table().p[0])] * 2, rel=0.1
    )


def test_a_level_of_one_subject_has_no_coefficient_and_wide_limits():
    d = cohort(300)
    X, ratios = d[["g"]].assign(g=["z", *d.g[1:]]), []
    for event in (True, False):
        y = hz.events([0.01 if event else 2, *d.stop[1:]], [event, *d.event[1:]])
        ratios.append(
            hz.contrast(hz.SplineHazard(draws=40).fit(X, y), {"g": "z"}, {"g": "a"}, 1, level=0.95).iloc[0]
        )
    assert ratios[0].estimate == pytest.approx(ratios[1].estimate, rel=0.05)
    assert ratios[0].upper / ratios[0].lower > 50


def test_effects_keep_what_only_the_predictions_hold():
    """Three covariates act together, which no term of the second fit can tell."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(3000, 3)), columns=["a", "b", "treated"])
    model = hz.Hazard(draws=20).fit(X, lives(rng, 1.5 * X.a * X.b * X.treated - 1))
    both, one, neither = (
        hz.contrast(model, [*others, 1], [*others, 0], [0.3, 1], level=0.99, simultaneous=True)
        for others in ((1, 1), (1, 0), (0, 0))
    )
    for found, truth in ((both, np.exp(1.5)), (one, 1), (neither, 1)):
        assert ((found.lower < truth) & (truth < found.upper)).all()
    assert both.lower.min() > max(one.upper.max(), neither.upper.max())


def test_combined_p_values_are_even_under_the_null():
    p = np.random.default_rng(0).random((3000, 3))
    assert kstest([either(a, b, 0.9) for a, b, _ in p], "uniform").pvalue > 0.01
    assert kstest(smallest_of(p.min(axis=1), 3), "uniform").pvalue > 0.01
