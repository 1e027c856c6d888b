"""AdditiveHazard against R's values, a plain sum over times, and known truths."""

import numpy as np
import pandas as pd
import pytest
from support import cohort, outcome, recurrent_cohort, reference_cases, reference_data

import hazardry as hz

CASES = reference_cases("lin_ying_timereg") | reference_cases("lin_ying_closed_form")


@pytest.mark.parametrize("case", CASES)
def test_reference_values(case):
    name, expected = case.split("_")[0], CASES[case]
    d = reference_data(name).rename(columns={"rfstime": "time", "stop": "time", "event": "status"})
    time = d.time + 0.5 * (d.index + 1) / len(d) * case.endswith("untied")
    y = hz.events(time, d.status == d.status.max(), start=d.get("start"))
    model = hz.AdditiveHazard(penalty=None).fit(d[expected["terms"]], y)
    np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-9)
    np.testing.assert_allclose(model.se_, expected["se"], rtol=1e-9)


def flags(n, p, real, seed=0):
    """Rare flags, of which the first `real` each add 1 to a hazard of 0.5."""
    rng = np.random.default_rng(seed)
    X = 1.0 * (rng.random((n, p)) < 0.15)
    life, censor = rng.exponential(1 / (0.5 + X[:, :real].sum(axis=1))), rng.exponential(3, n)
    return X, hz.events(np.minimum(life, censor), life <= censor)


def plain_robust_fit(frame, x, units, weight):
    """Lin and Ying's coefficient for one covariate with its sandwich error, from a table of rows by times."""
    times = np.unique(frame[["start", "stop"]])
    start, stop, event = (frame[name].to_numpy()[:, None] for name in ("start", "stop", "event"))
    time_at_risk = weight[:, None] * (start < times[1:]) * (stop >= times[1:]) * np.diff(times)
    events = weight[:, None] * event * (stop == times[1:])
    centred = x[:, None] - x @ time_at_risk / time_at_risk.sum(axis=0)
    gram = np.sum(centred**2 * time_at_risk)
    coef = np.sum(centred * events) / gram
    hazard = events.sum(axis=0) / time_at_risk.sum(axis=0) + coef * centred
    scores = np.bincount(units, np.sum(centred * (events - hazard * time_at_risk), axis=1))
    return coef, np.linalg.norm(scores) / gram


@pytest.mark.parametrize("dependence", ["recurrent", "cluster", "fractional"])
def test_robust_errors(dependence):
    d = cohort(120, late=True) if dependence == "fractional" else recurrent_cohort(60, frailty=1.0)
    weight = 0.5 + (d.id % 3) / 4 if dependence == "fractional" else 1 + 0 * d.id
    units = d.id // 3 if dependence == "cluster" else d.id
    y = outcome(d, weight=weight, cluster=units if dependence == "cluster" else None)
    model = hz.AdditiveHazard(penalty=None).fit(d[["x"]], y)
    expected = plain_robust_fit(d, d.x.to_numpy(), units, weight.to_numpy())
    np.testing.assert_allclose([model.coef_[0], model.se_[0]], expected, rtol=1e-9)


def test_lasso_finds_the_real_covariates_among_more_than_the_rows():
    model = hz.AdditiveHazard().fit(*flags(1000, 1500, real=5))
    np.testing.assert_allclose(model.coef_[:5], 1, atol=0.45)
    assert np.count_nonzero(model.coef_[5:]) <= 1
    np.testing.assert_array_equal(model.se_ > 0, model.coef_ != 0)


def test_lasso_keeps_little_of_noise():
    kept = [np.count_nonzero(hz.AdditiveHazard().fit(*flags(200, 100, 0, seed)).coef_) for seed in range(10)]
    assert sum(kept) <= 4


def test_lasso_is_not_fooled_by_clusters():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(40), 50)
    y = hz.events(rng.exponential(rng.lognormal(0, 0.7, 40)[cluster]), np.ones(2000), cluster=cluster)
    assert np.count_nonzero(hz.AdditiveHazard().fit(rng.normal(size=(40, 15))[cluster], y).coef_) <= 1


def test_lasso_nears_lin_ying_when_every_effect_is_clear():
    X, y = flags(20_000, 3, real=3)
    lasso, exact = (hz.AdditiveHazard(penalty).fit(X, y) for penalty in ("lasso", None))
    np.testing.assert_allclose(lasso.coef_, exact.coef_, rtol=0.01)
    np.testing.assert_allclose(lasso.se_, exact.se_, rtol=0.01)
    for model in (lasso, exact):
        np.testing.assert_allclose(model.predict_hazard(np.zeros((1, 3)), [0.1, 1, 2]), 0.5, rtol=0.05)


@pytest.mark.parametrize("clustered", [False, True])
def test_sums_over_blocks_equal_sums_over_all_rows(monkeypatch, clustered):
    d = recurrent_cohort(400)
    X, y = d[["x"]].assign(g=(d.id % 4).astype(str)), outcome(d, cluster=d.id % 37 if clustered else None)
    whole = hz.AdditiveHazard().fit(X, y)
    monkeypatch.setattr("hazardry.methods.linear.additive_contrast._HELD_VALUES", 0)
    monkeypatch.setattr("hazardry.data.chunks._CHUNK_ROWS", 300)
    blocks = hz.AdditiveHazard().fit(X, y)
    assert whole.coef_[0] > 0
    np.testing.assert_allclose([blocks.coef_, blocks.se_], [whole.coef_, whole.se_], rtol=1e-9)


def test_hazard_is_held_at_zero():
    model = hz.AdditiveHazard().fit(*flags(1000, 1, real=1))
    assert not model.predict_hazard([[-5.0]], [0.5, 1], extrapolate=True).any()
    assert not model.predict_cumulative_hazard([[-5.0]], [0.5, 1], extrapolate=True).any()


def test_collinear_columns_are_left_out():
    d = cohort().assign(total=lambda d: d.x + d.b)
    with pytest.warns(hz.HazardryWarning, match=r"Left out.*total"):
        model = hz.AdditiveHazard(penalty=None).fit(d[["x", "b", "total"]], outcome(d))
    expected = hz.AdditiveHazard(penalty=None).fit(d[["x", "b"]], outcome(d)).coef_
    np.testing.assert_allclose(model.coef_, [*expected, 0])


@pytest.mark.parametrize("penalty", ["lasso", None])
def test_a_rare_level_is_shrunk(penalty):
    d = cohort()
    d.loc[d.stop[d.event].nsmallest(2).index, "g"] = "rare"  # on its own, a rate of about 100
    model = hz.AdditiveHazard(penalty).fit(d[["x", "g"]], outcome(d))
    hazard = model.predict_hazard(pd.DataFrame({"x": 0, "g": ["a", "rare"]}), [0.5])
    assert hazard[1] < 3 * hazard[0]


@pytest.mark.parametrize("penalty", ["lasso", None])
def test_draws_spread_as_the_standard_errors(penalty):
    model = hz.AdditiveHazard(penalty, draws=150).fit(*flags(1500, 2, real=2))
    hazards = np.array(
        [draw.hazard(np.eye(3, 2), np.array([0.5]))[:, 0] for draw in model.model_.replicates()]
    )
    np.testing.assert_allclose((hazards[:, :2] - hazards[:, 2:]).std(axis=0), model.se_, rtol=0.2)


def test_no_penalty_refuses_more_columns_than_events():
    with pytest.raises(hz.InputError, match="too many"):
        hz.AdditiveHazard(penalty=None).fit(*flags(50, 100, real=1))


@pytest.mark.parametrize("hazard", [lambda z: np.exp(0.6 * z), lambda z: np.maximum(1 + 0.4 * z, 0.1)])
def test_lasso_stays_sparse_when_hazards_are_not_additive(hazard):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 2000))
    y = hz.events(rng.exponential(size=800) / hazard(X[:, :5].sum(axis=1)), rng.random(800) < 0.8)
    coef = hz.AdditiveHazard().fit(X, y).coef_
    assert coef[:5].all() and np.count_nonzero(coef[5:]) < 25  # taking v at its word lets in over 100
