"""Findings about covariates, where the truth is known."""

import numpy as np
import pytest
from support import cohort, outcome, reference_data

import hazardry as hz


@pytest.mark.parametrize("baseline", ["smooth", "step"])
def test_proportional_hazards_show_no_change(baseline):
    d = cohort(1200, late=True)
    X = d[["b", "g", "x"]]
    model = hz.CoxHazard(baseline=baseline, draws=60).fit(X, outcome(d))
    table = hz.effects(model, X).set_index("covariate")
    assert table.matters.to_dict() == {"x": True, "g": True, "b": False}
    assert list(table.index) == ["x", "g", "b"] and not table.changes.any()
    line = table.loc["x"]
    expected = np.exp(model.coef_[-1] * (line.value - line.reference))
    assert [line.hazard_ratio, line.early_ratio, line.late_ratio] == pytest.approx([expected] * 3)


def test_only_the_fading_effect_is_said_to_change():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 3))
    early = rng.exponential(size=1500) / np.exp(2 * X[:, 0] + X[:, 1] - 1.5)
    life = np.where(early < 0.4, early, 0.4 + rng.exponential(size=1500) / np.exp(X[:, 1] - 0.5))
    model = hz.SplineHazard(draws=60).fit(X, hz.events(np.minimum(life, 2), life < 2))
    table = hz.effects(model, X).set_index("covariate").sort_index()
    assert table.matters.tolist() == [True, True, False]
    assert table.changes.tolist() == [True, False, False]


def test_the_karnofsky_effect_is_strong_early_and_fades():
    d = reference_data("veteran")
    X = d[["karno", "age", "trt", "celltype"]]
    model = hz.Hazard().fit(X, hz.events(d.time, d.status))
    early, late = hz.contrast(model, {"karno": 65}, {"karno": 55}, [10, 365], X=X).estimate
    # Other smoothers give 0.48 to 0.68 at day 10, and mgcv 0.78 to 1.33 as its interval at day 365.
    assert 0.48 < early < 0.76 and 0.78 < late < 1.33
    line = hz.effects(model, X, level=None).iloc[0]
    assert line.covariate == "karno" and line.early_ratio < line.late_ratio


def test_a_posterior_mean_of_proportional_hazards_shows_no_change():
    d = reference_data("veteran")
    model = hz.CoxDirichlet(draws=40).fit(d[["karno"]], hz.events(d.time, d.status))
    line = hz.effects(model, d).iloc[0]
    assert line.matters and not line.changes


def test_no_covariates_give_an_empty_table():
    assert hz.effects(hz.CoxHazard(draws=5).fit(None, outcome(cohort(50))), None).empty


def test_a_pure_interaction_has_no_average_effect():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15_000, 3))
    y = hz.events(rng.exponential(np.exp(-0.5 * X[:, 0] * X[:, 2])), np.ones(15_000))
    table = hz.effects(hz.SplineHazard(draws=50).fit(X, y), X).set_index("covariate").loc[["x0", "x2"]]
    assert table.matters.all() and np.abs(np.log(table.hazard_ratio)).max() < 0.06
