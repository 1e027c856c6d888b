"""Repeats, weights, clusters and the order of rows and columns add no evidence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import DATA

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.data.source import SAMPLE_ROWS

TRAPS = DATA / "traps"


def noise(how, n=600, seed=0):
    """Three covariates without effect, and half surviving to time 1."""
    rng = np.random.default_rng(seed)
    X, life = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc")), rng.exponential(1 / np.log(2), n)
    end, rows = rng.uniform(1, 4, n), np.tile(np.arange(n), 2 if how == "twice" else 1)
    weights = {"weight": np.full(n, 2), "weight_kind": "frequency"} if how == "weight" else {}
    return X.iloc[rows], hz.events(np.minimum(life, end)[rows], (life <= end)[rows], **weights)


@pytest.mark.parametrize("how", ["twice", "weight"])
def test_repeated_rows_show_no_effect_of_noise(how, n=600, seed=0):
    X, y = noise(how, n, seed)
    model = hz.Hazard(draws=100).fit(X, y)
    assert model.predict_survival(X, 1) == pytest.approx(0.5, abs=0.07)
    assert not hz.effects(model, X).matters.any()
    assert "one piece of evidence" in str(model.audit_)


def test_distinct_rows_get_no_word_of_repeats():
    assert "evidence" not in str(hz.SplineHazard().fit(*noise("once")).audit_)


@pytest.mark.parametrize(("n", "times"), [(200_000, 1), (200_000, 2), (20_000, 2)])
def test_rounded_covariates_tie_by_chance_in_a_large_table(n, times):
    rows = pd.concat([hz.datasets.churn(n)] * times, ignore_index=True)
    y = hz.durations(rows.joined, rows.left, "2024-12-31", "days")
    source = prepare(as_partitions(rows[["plan", "price", "tickets"]], y), "error")
    assert source.repeat_share() == pytest.approx(1 / times, abs=0.07 * (times > 1))


def test_compare_holds_out_repeats_together():
    once, twice = (hz.compare(*noise(how)).iloc[0] for how in ("once", "twice"))
    assert twice.lower < 0
    assert twice.difference == pytest.approx(once.difference, abs=once.se / 2)
    assert twice.se == pytest.approx(once.se, rel=0.15)


def test_survey_weights_show_no_effect_of_noise():
    data = pd.read_csv(TRAPS / "survey_weights.csv")
    X = data[["noise"]]
    with pytest.raises(hz.InputError, match="weight_kind"):
        hz.Hazard().fit(X, hz.events(data.years, data.died, weight=data.survey_weight))
    y = hz.events(data.years, data.died, weight=data.survey_weight, weight_kind="sampling")
    assert not hz.effects(hz.Hazard(draws=100).fit(X, y), X).matters.any()
    assert hz.CoxHazard().fit(X, y).coefficient_table().p.item() == pytest.approx(0.48, abs=0.01)


def clustered_width(estimator, n, seed=0):
    """Of the interval of the log hazard ratio, in 200 clusters that share a frailty and a treatment."""
    rng = np.random.default_rng(seed)
    cluster = np.arange(n) % 200
    life = rng.exponential(size=n) / np.exp(rng.normal(0, 0.4, 200)[cluster] - 0.5 * (cluster % 2))
    y = hz.events(np.minimum(life, 1.5), life <= 1.5, cluster=cluster)
    model = estimator(draws=200).fit(pd.DataFrame({"treated": cluster % 2}), y)
    ratio = hz.contrast(model, {"treated": 1}, {"treated": 0}, 0.5, level=0.95)
    return np.log(ratio.upper / ratio.lower).item()


@pytest.mark.parametrize("estimator", [hz.Hazard, hz.SplineHazard])
def test_clustered_intervals_keep_their_width_past_the_sample(estimator):
    n = SAMPLE_ROWS + 4000
    assert clustered_width(estimator, n) == pytest.approx(clustered_width(hz.CoxHazard, n), rel=0.2)


def test_neither_row_order_nor_column_order_matters_with_35_covariates(n=500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(np.c_[rng.random((n, 32)) < 0.01, rng.normal(size=(n, 3))]).add_prefix("x")
    life = np.ceil(5 * rng.exponential(size=n) / np.exp(0.5 * X.x33.to_numpy()))
    y, rows = hz.events(np.minimum(life, 10), life <= 10), rng.permutation(n)
    model = hz.Hazard().fit(X, y)
    for other in hz.Hazard().fit(X.iloc[rows], y[rows]), hz.Hazard().fit(X[X.columns[::-1]], y):
        assert dict(other.weights_) == pytest.approx(dict(model.weights_), abs=1e-4)
        assert_allclose(other.predict_survival(X, [2, 8]), model.predict_survival(X, [2, 8]), atol=1e-4)


def test_myeloid_has_sane_limits_in_either_column_order():
    data = pd.read_csv(TRAPS / "myeloid.csv")
    y, answers = hz.events(data.futime, data.death), []
    for columns in (["trt", "sex"], ["sex", "trt"]):
        model = hz.Hazard(draws=200).fit(data[columns], y)
        # R's Cox model gives 1.12 (0.90 to 1.40). That is over both arms, in which it differs (p = 0.013).
        sex = hz.contrast(model, {"sex": "m"}, {"sex": "f"}, [100, 365, 1000], X=data, level=0.95)
        assert sex.estimate.between(0.9, 1.4).all()
        assert sex.lower.between(0.7, 1).all() and sex.upper.between(1.12, 1.8).all()
        answers.append(hz.contrast(model, {"trt": "B"}, {"trt": "A"}, [100, 365, 1000]).estimate)
    assert_allclose(*answers, rtol=1e-4)
