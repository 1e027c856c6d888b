"""Turnbull's estimate, against R, closed forms and a general optimiser."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression, minimize
from support import DATA, cohort, inspected, reference_data

import hazardry as hz
from hazardry.answers import interval_likelihood

LIMITS = ["estimate", "se", "lower", "upper"]


def test_it_agrees_with_survfit():
    rows, expected = reference_data("turnbull"), reference_data("turnbull_survfit")
    y = hz.between(rows.lower, rows.upper, weight=rows.weight, weight_kind="frequency")
    # survfit stops when a step of EM changes the curve by under 5e-5, which is well short of the maximum.
    assert_allclose(hz.kaplan_meier(y, expected.time).estimate, expected.survival, atol=2e-3)


def test_one_inspection_each_is_isotonic_regression():
    rng = np.random.default_rng(0)
    seen = np.sort(rng.uniform(0, 2, 100_000))
    failed = rng.exponential(size=len(seen)) < seen
    y = hz.between(np.where(failed, np.nan, seen), np.where(failed, seen, np.nan))
    found = hz.kaplan_meier(y, seen, level=None).estimate
    assert_allclose(1 - found, isotonic_regression(failed).x, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_late_entry_maximises_the_truncated_likelihood(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 3, 80)
    lower = start + rng.integers(0, 4, 80)
    upper = np.where(rng.random(80) < 0.6, np.minimum(lower + rng.integers(1, 4, 80), 6), 7)

    def loss(survival):
        survival = np.r_[survival, 0.0]
        return -np.log((survival[lower] - survival[upper]) / survival[start]).sum()

    best = minimize(lambda roots: loss(np.exp(-np.cumsum(np.r_[0, roots**2]))), np.full(6, 0.5))
    y = hz.between(lower, np.where(upper < 7, upper, np.inf), start)
    found = hz.kaplan_meier(y, np.arange(7)).estimate
    assert loss(found) <= best.fun + 1e-9
    assert_allclose(found[1:], np.exp(-np.cumsum(best.x**2)), atol=1e-4)


@pytest.mark.parametrize("curve", [hz.kaplan_meier, hz.kaplan_meier_mean])
@pytest.mark.parametrize("kind", ["plain", "frequency", "sampling", "clustered"])
def test_intervals_that_hold_no_other_time_give_kaplan_meier(curve, kind):
    rows = cohort(200, late=True)
    more = {"cluster": rows.id // 4} if kind == "clustered" else {}
    if kind in ("frequency", "sampling"):
        more = {"weight": 1 + rows.id % 3, "weight_kind": kind}
    lower = rows.stop - 1e-8 * (rows.event & (rows.id % 2 == 0))
    bounds = hz.between(lower, rows.stop.where(rows.event), rows.start, **more)
    times = hz.events(rows.stop, rows.event, rows.start, **more)
    for options in ({}, {"given": 0.5, "by": rows.b}):
        found, expected = (curve(y, [0.4, 0.8, 1.5, 9], **options) for y in (bounds, times))
        assert_allclose(found[[*LIMITS, "at_risk"]], expected[[*LIMITS, "at_risk"]], rtol=1e-5, atol=1e-7)


def test_large_problems_are_solved_alike(monkeypatch):
    rows, exact = inspected(), cohort()
    y = hz.between(np.r_[rows.lower, exact.stop], np.r_[rows.upper, exact.stop.where(exact.event)])
    factored = hz.kaplan_meier(y, [0.5, 1, 1.5])
    monkeypatch.setattr(interval_likelihood, "_MOST_FILL", 0)
    assert_allclose(hz.kaplan_meier(y, [0.5, 1, 1.5]), factored, rtol=1e-6)


def test_within_an_interval_the_limits_allow_for_any_timing():
    y = hz.between([0, 10, 20], [10, 20, None], weight=[20, 40, 40])
    table = hz.kaplan_meier(y, [10, 15, 20])
    assert_allclose(table.estimate, [0.8, 0.6, 0.4])
    assert_allclose(table.se[[0, 2]], np.sqrt([0.8 * 0.2 / 100, 0.4 * 0.6 / 100]))
    assert (table.lower[1], table.upper[1]) == (table.lower[2], table.upper[0])
    assert table.at_risk.tolist() == hz.at_risk(y, [10, 15, 20]).at_risk.tolist() == [80, 40, 40]
    assert hz.kaplan_meier(y).time.tolist() == [0, 10, 20]

    later = hz.kaplan_meier(y, 20, given=15).iloc[0]
    assert (later.estimate, later.upper) == (pytest.approx(0.4 / 0.6), 1)
    assert later.lower == pytest.approx(hz.kaplan_meier(y, 20, given=10).lower[0])
    mean = hz.kaplan_meier_mean(y, 20).iloc[0]
    assert mean.lower < 8 + 4 < mean.estimate == pytest.approx(9 + 6) and mean.upper > 10 + 8
    assert_allclose(
        hz.nelson_aalen(y, [10, 15, 20])[["estimate", "lower"]], -np.log(table[["estimate", "upper"]])
    )


def test_before_the_first_fall_the_limit_goes_by_who_was_inspected():
    y = hz.between([10, 20, 20], [20, 30, None], weight=[30, 30, 40])
    assert hz.kaplan_meier(y, 10).lower[0] == pytest.approx(0.025 ** (1 / 100))  # Clopper and Pearson's
    y = hz.between([None, 19, 20], [20, None, None], weight=[30, 1, 70])
    early, late = hz.kaplan_meier(y, [10, 20]).itertuples()
    assert (early.estimate, early.lower) == (1, late.lower)


def test_a_curve_that_must_reach_zero():
    table = hz.kaplan_meier(hz.between([0, 1, 0], [1, 3, 5]), [1, 2, 3, 9])
    assert_allclose(table.estimate, [0.5, 0.25, 0, 0])
    assert table.lower[1] == 0
    assert hz.kaplan_meier(hz.between([None], [4]), [1, 4]).estimate.tolist() == [0.75, 0]


def test_the_limits_cover_the_truth():
    times, covered = np.array([0.5, 1.0, 1.5]), []
    for seed in range(250):
        rows = inspected(300, seed, effect=0.0)
        table = hz.kaplan_meier(hz.between(rows.lower, rows.upper), times)
        covered.append((table.lower < np.exp(-(times**1.5))) & (np.exp(-(times**1.5)) < table.upper))
    assert np.mean(covered) > 0.92


def test_survivors_with_equal_bounds():
    rows = pd.read_csv(DATA / "traps" / "inspection_bounds.csv")
    with pytest.warns(hz.HazardryWarning, match="No row is censored.* last time, 400"):
        hz.between(rows.lower, rows.upper, weight=rows.units)
    y = hz.between(rows.lower, rows.upper.where(rows.state == "F"), weight=rows.units)
    assert hz.kaplan_meier(y, 400).estimate[0] == pytest.approx(0.98)
    assert hz.Hazard(draws=0).fit(None, y).predict_survival(None, [400]) == pytest.approx(0.98, abs=0.002)
    with pytest.raises(hz.InputError, match=r"hz\.between"):
        hz.kaplan_meier(hz.events(rows.upper, rows.state == "F", rows.lower, weight=rows.units))


def test_whole_survey_weights_need_their_kind():
    rows = cohort()
    weight = 50 + rows.id % 90
    with pytest.raises(hz.InputError, match="weight_kind='sampling'"):
        hz.kaplan_meier(hz.events(rows.stop, rows.event, weight=weight))
    found = hz.kaplan_meier(hz.events(rows.stop, rows.event, weight=weight, weight_kind="sampling"))
    assert_allclose(
        found[LIMITS], hz.kaplan_meier(hz.events(rows.stop, rows.event, weight=weight / 7))[LIMITS]
    )
    halves, wholes = (
        hz.kaplan_meier(hz.events(rows.stop, rows.event, weight=weight * k, weight_kind="frequency"), 1.0)
        for k in (0.25, 1)
    )
    assert halves.se[0] == pytest.approx(2 * wholes.se[0])
