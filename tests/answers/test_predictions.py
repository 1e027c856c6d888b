"""Predictions, averages and contrasts against R, closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import cohort, outcome, recurrent_cohort, reference_cases, reference_data

import hazardry as hz
from hazardry.model import intervals
from hazardry.model.intervals import interval

DATA = cohort(400)
X = DATA[["x", "g", "b"]]


@pytest.fixture(scope="module")
def smooth():
    return hz.CoxHazard(draws=60).fit(X, outcome(DATA))


@pytest.fixture(scope="module")
def veteran():
    d = reference_data("veteran")
    model = hz.CoxHazard("breslow", "step", draws=300)
    return d, model.fit(d[["karno", "age", "trt"]], hz.events(d.time, d.status))


def test_standardised_survival_and_restricted_mean_match_r(veteran):
    (d, model), r = veteran, reference_cases()["veteran_cox_standardised"]
    for karno, survival, mean in zip(r["karno"], r["survival"], r["rmst"], strict=True):
        setting = {"karno": karno}
        assert_allclose(hz.standardise(model, d, r["times"], setting=setting).estimate, survival, rtol=1e-6)
        found = hz.standardise(model, d, r["tau"], "restricted_mean", setting=setting)
        assert_allclose(found.estimate, mean, rtol=1e-6)
    gain = hz.contrast(model, {"karno": 80}, {"karno": 50}, 365, "restricted_mean", "difference", X=d)
    assert_allclose(gain.estimate, np.diff(r["rmst"]), rtol=1e-6)


def test_a_covariate_path_matches_r():
    d, r = reference_data("heart"), reference_cases()["heart_cox_covariate_path"]
    model = hz.CoxHazard("breslow", "step").fit(d[r["terms"]], outcome(d))
    path = pd.DataFrame(r["path"])
    assert_allclose(hz.predict_path(model, path, r["times"], start=path.start).estimate, r["survival"], 1e-6)


def test_a_path_multiplies_conditional_survival(smooth):
    rows = X[:2]
    first = smooth.predict_survival(rows[:1], 0.7, given=0.2)
    expected = (first * smooth.predict_survival(rows[1:], 1.5, given=0.7)).item()
    line = hz.predict_path(smooth, rows, 1.5, start=[0.2, 0.7], level=0.9).iloc[0]
    assert line.lower < line.estimate == pytest.approx(expected) and line.estimate < line.upper


def test_the_hazard_ratio_is_coxs(veteran):
    d, model = veteran
    table = hz.contrast(model, {"karno": 70}, {"karno": 60}, [10, 100, 300], X=d, level=0.95)
    assert_allclose(table.estimate, np.exp(10 * model.coef_[0]))
    assert_allclose(np.log(table.upper / table.lower), 2 * 19.6 * model.se_[0], rtol=0.25)


@pytest.mark.parametrize("given", [None, 0.31, [0.0, 0.52, 1.2]])
def test_the_restricted_mean_is_the_area_under_survival(smooth, given):
    grid = np.linspace(0, 3, 30001)
    starts = np.broadcast_to(0.0 if given is None else given, 3)
    whole = smooth.predict_survival(X[:3], grid, extrapolate=True)
    curves = np.minimum(whole / smooth.predict_survival(X[:3], starts).diagonal()[:, None], 1)
    expected = np.c_[np.trapezoid(curves, grid), np.trapezoid(curves[:, :10001], grid[:10001])]
    table = hz.predict(smooth, X[:3], [3, 1], "restricted_mean", given=given, extrapolate=True)
    expected = np.where(starts[:, None] > [3, 1], np.nan, expected - starts[:, None])
    assert_allclose(table.estimate, expected.ravel(), atol=1e-5)
    alone = hz.predict(smooth, X[:3], 1, "restricted_mean", given=given)
    assert_allclose(alone.estimate, table.estimate[1::2], atol=1e-13)


def test_quantiles_invert_survival(smooth, veteran):
    table = hz.quantiles(smooth, X[:1], [0.1, 0.5], given=0.2, level=0.9)
    assert_allclose(smooth.predict_survival(X[:1], table.estimate, given=0.2)[0], [0.9, 0.5], atol=1e-4)
    assert ((table.lower < table.estimate) & (table.estimate < table.upper)).all()
    d, model = veteran
    days = np.unique(d.time)
    first = days[(model.predict_survival(d[:5], days) <= 0.5).argmax(axis=1)]
    assert hz.quantiles(model, d[:5]).estimate.tolist() == first.tolist()


def test_a_quantile_that_is_not_reached(smooth):
    row = {"x": -3.0, "g": "a", "b": False}
    line = hz.quantiles(smooth, row, 0.9, level=0.9).iloc[0]
    assert not line.reached and line.estimate == line.upper == np.inf
    far = hz.quantiles(smooth, row, 0.9, extrapolate=True).estimate
    assert smooth.predict_survival(row, far, extrapolate=True).item() == pytest.approx(0.1)


@pytest.mark.parametrize("what", ["survival", "risk", "hazard", "cumulative_hazard", "restricted_mean"])
def test_bands_hold_intervals_which_hold_the_estimate(smooth, what, monkeypatch):
    times = [0, 1e-6, 0.1, 0.5, 1, 2]
    point = hz.predict(smooth, X[:3], times, what, level=0.95)
    monkeypatch.setattr(intervals, "_BATCH_CELLS", 1)
    pd.testing.assert_frame_equal(hz.predict(smooth, X[:3], times, what, level=0.95), point)
    band = hz.predict(smooth, X[:3], times, what, level=0.95, simultaneous=True)
    top = {"survival": 1, "risk": 1, "restricted_mean": point.time}.get(what, 1e3) + 0 * point.time
    ladder = np.array([0 * top, band.lower, point.lower, point.estimate, point.upper, band.upper, top])
    assert (np.diff(ladder, axis=0) >= 0).all() and (band.upper > point.upper).any()


@pytest.mark.parametrize("count", [20, 200])
def test_coverage_of_a_further_draw(count):
    rng = np.random.default_rng(0)
    values = np.exp(0.1 * rng.normal(size=(count + 1, 1500, 8)).cumsum(axis=2))
    for simultaneous in (False, True):
        lower, upper = interval(np.ones((1500, 8)), values[1:], (0, np.inf), 0.95, simultaneous)
        inside = (lower <= values[0]) & (values[0] <= upper)
        covered = inside.all(axis=1).mean() if simultaneous else inside.mean()
        assert (0.93 if count == 200 else 0.8 if simultaneous else 0.91) < covered < 0.97


def test_wild_and_zero_draws_do_not_spoil_a_band():
    draws = np.exp(0.1 * np.random.default_rng(0).normal(size=(100, 1, 10)))
    for k in range(10):
        draws[k, 0, k], draws[10 + k, 0, k], draws[20 + k, 0, k] = 0, np.inf, np.nan
    lower, upper = interval(np.ones((1, 10)), draws, (0, np.inf), 0.95, True)
    assert (lower > 0.6).all() and (upper < 1.6).all()


def test_counts_carry_differences_between_subjects():
    y = outcome(recurrent_cohort(200, frailty=1.5))
    model = hz.CoxHazard(draws=200).fit(None, y)
    found, robust = hz.predict(model, None, 1.8, level=0.95), hz.nelson_aalen(y, 1.8)
    assert_allclose(found.estimate, robust.estimate, rtol=0.03)
    assert_allclose(found.upper - found.lower, robust.upper - robust.lower, rtol=0.25)
    with pytest.raises(hz.InputError, match="recur"):
        hz.predict(model, None, 1, "survival")


@pytest.mark.parametrize(
    "message, call",
    [
        ("draws=200", lambda m: hz.predict(hz.CoxHazard().fit(X, outcome(DATA)), X, 1, level=0.95)),
        ("between 0 and 1", lambda m: hz.predict(m, X, 1, level=95)),
        ("needs a level", lambda m: hz.predict(m, X, 1, simultaneous=True)),
        ("past the last", lambda m: hz.predict(m, X, 99, "restricted_mean")),
        ("does not use 'z'", lambda m: hz.contrast(m, {"z": 1}, {"x": 0}, 1)),
        ("never saw", lambda m: hz.contrast(m, {"g": "z"}, {"g": "a"}, 1)),
        ("one row", lambda m: hz.contrast(m, X, X, 1)),
        ("must increase", lambda m: hz.predict_path(m, X[:2], 1, start=[1, 0])),
        ("weight must", lambda m: hz.standardise(m, X, 1, weight=[1])),
    ],
)
def test_bad_requests_are_refused(smooth, message, call):
    with pytest.raises(hz.InputError, match=message):
        call(smooth)
