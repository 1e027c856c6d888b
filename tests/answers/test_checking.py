"""Scores against their definitions, and comparisons where the truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import cohort, outcome, recurrent_cohort, reference_data

import hazardry as hz

SCORERS = [hz.likelihood_score, hz.neg_contrast_score, hz.neg_brier_score, hz.concordance_score]


def test_concordance_counts_pairs_at_risk():
    d = reference_data("heart")
    X, weight = d[["surgery", "transplant"]], (1 + d.id % 3).to_numpy()
    model = hz.CoxHazard().fit(X, outcome(d))
    risk, (start, stop, event) = model.predict(X), d[["start", "stop", "event"]].to_numpy().T
    now = stop[:, None]
    pairs = np.outer(event * weight, weight) * (start < now) * ((stop > now) | (stop == now) & (event == 0))
    expected = (pairs * (1 + np.sign((risk[:, None] - risk).round(12))) / 2).sum() / pairs.sum()
    assert hz.concordance_score(model, X, outcome(d, weight=weight)) == pytest.approx(expected)


def test_the_brier_score_of_a_tiny_sample():
    model = hz.CoxHazard().fit(None, hz.events([1, 2, 2, 3, 4], [1, 1, 0, 1, 0]))
    s = model.predict_survival(None, 2.5).item()
    # The event at 2 comes before the censoring there, which leaves 2 of 3 followed.
    expected = (2 * s**2 + 2 * 1.5 * (1 - s) ** 2) / 5
    y = hz.events([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])
    assert hz.neg_brier_score(model, None, y, times=2.5) == pytest.approx(-expected)


def test_the_brier_score_under_late_entry_is_that_without_censoring():
    d = cohort(20_000, late=True)
    model = hz.CoxHazard().fit(d[["x", "g"]], outcome(d))
    rate = np.exp(0.7 * d.x + 0.5 * (d.g == "b"))
    truth = np.exp(-rate * (1.2**1.5 - d.start**1.5))
    predicted = model.predict_survival(d, 1.2, given=d.start)[:, 0]
    expected = np.mean(truth * (1 - predicted) ** 2 + (1 - truth) * predicted**2)
    assert -hz.neg_brier_score(model, d, outcome(d), times=1.2) == pytest.approx(expected, rel=0.025)


def test_the_contrast_of_a_constant_hazard():
    d = cohort(100, late=True)
    model = hz.ProjectionHazard("histogram", dimensions=(1,)).fit(None, outcome(d))
    expected = d.event.sum() ** 2 / (d.stop - d.start).sum() / len(d)
    assert hz.neg_contrast_score(model, None, outcome(d)) == pytest.approx(expected)


def test_scorers_prefer_the_real_covariate_in_scikit_learn():
    d = cohort(500, late=True).assign(noise=np.random.default_rng(5).normal(size=500))
    options = {"scoring": {f.__name__: f for f in SCORERS}, "cv": GroupKFold(2), "error_score": "raise"}
    real, noise = (
        cross_validate(
            make_pipeline(StandardScaler(), hz.CoxHazard()), d[[c]], outcome(d), groups=d.id, **options
        )
        for c in ("x", "noise")
    )
    for name in options["scoring"]:
        assert real[f"test_{name}"].mean() > noise[f"test_{name}"].mean()


@pytest.mark.parametrize("make", [lambda n, seed: cohort(n, seed, late=True), recurrent_cohort])
def test_a_right_model_is_calibrated_and_a_wrong_one_is_not(make):
    train, test = make(1500, 0), make(1500, 1)
    model = hz.CoxHazard().fit(train[["x"]], outcome(train))
    table = hz.calibration(model, test, outcome(test), level=0.999)
    assert table.group.tolist() == [1, 2, 3, 4, 5] and table.subjects.between(250, 350).all()
    assert table.predicted.between(table.lower, table.upper).all()
    wrong = hz.calibration(model, test.assign(x=-test.x), outcome(test))
    assert wrong.predicted.is_monotonic_increasing and wrong.observed.iloc[0] > wrong.observed.iloc[-1]


def test_compare_finds_crossing_hazards():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 400)
    life = rng.weibull(np.where(x, 3, 0.7))
    table = hz.compare(x, hz.events(np.minimum(life, 2), life < 2))
    assert table.model.tolist() == ["Hazard", "Cox"] and table.lower[0] > 0 and table.difference[1] == 0
    assert table.verdict[0] == "Hazard predicts better than Cox, by more than chance."


def test_compare_counts_clusters_not_their_copies():
    d = cohort(200)
    pair = {"additive": hz.AdditiveHazard(penalty=None), "Cox": hz.CoxHazard()}
    single = hz.compare(d[["x"]], outcome(d), pair)
    copied = hz.compare(
        d[["x"]], outcome(d, weight=np.full(200, 9), weight_kind="frequency", cluster=d.id), pair
    )
    assert_allclose(copied.se[0], single.se[0], rtol=0.5)
    assert "equally well" in hz.compare(d[["x"]], outcome(d), {"a": pair["Cox"], "b": pair["Cox"]}).verdict[0]
    with pytest.raises(hz.InputError, match="at least 10"):
        hz.compare(d[["x"]][:8], outcome(d[:8]), pair)


@pytest.mark.parametrize("typo", [-40.0, 12.0, 350.0])
@pytest.mark.parametrize("estimator", [hz.CoxHazard(), hz.AdditiveHazard(), hz.AcceleratedHazard()], ids=repr)
def test_one_mistyped_value_cannot_decide_a_score(estimator, typo):
    d = cohort(1200)
    train, test = d[:600], d[600:].reset_index(drop=True)
    model, mistyped = estimator.fit(train[["x"]], outcome(train)), test[["x"]].copy()
    mistyped.loc[test.stop.idxmax(), "x"] = typo
    at_edge = mistyped.clip(train.x.min(), train.x.max())
    for score in SCORERS[:2]:
        assert score(model, mistyped, outcome(test)) == pytest.approx(score(model, at_edge, outcome(test)))
    clean = model.score(test[["x"]], outcome(test))
    assert model.score(mistyped, outcome(test)) == pytest.approx(clean, abs=0.1)


def test_one_mistyped_value_cannot_decide_a_comparison():
    d = cohort(3000)
    d.loc[d.stop.idxmax(), "x"] = 60.0  # too near to count as wild
    table = hz.compare(d[["x"]], outcome(d), {"Weibull": hz.AcceleratedHazard(), "Cox": hz.CoxHazard()})
    assert (table.log_likelihood > -1).all()
    assert (table.contrast < 0).all()
