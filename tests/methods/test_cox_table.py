"""What a paper quotes from CoxHazard: its table, its contrasts and its summary."""

import numpy as np
import pandas as pd
import pytest
from inference_cases import R, case
from numpy.testing import assert_allclose
from support import cohort

import hazardry as hz

RATIOS = ["hazard_ratio", "ratio_lower", "ratio_upper", "p"]


@pytest.mark.parametrize(
    ("arm", "sign"),
    [
        ([0, 1], 1),
        ([False, True], 1),
        (["control", "treated"], 1),
        (["placebo", "drug"], 1),  # an arm with one event is no reference, though it comes first
        (pd.Categorical(["a", "b"], ["a", "b", "unused"]), 1),
        ([1, 0], -1),
    ],
)
def test_an_arm_with_one_event_has_rs_ratio_however_it_is_coded(arm, sign):
    k = np.arange(1, 41)
    y = hz.events(np.r_[k, k + 0.5], np.r_[k % 4 > 0, k == 20])
    model = hz.CoxHazard().fit(pd.DataFrame({"arm": pd.Series(arm).repeat(40).reset_index(drop=True)}), y)
    assert_allclose([sign * model.coef_[0], model.se_[0]], np.ravel(list(R["rare_arm"].values())), rtol=1e-6)


@pytest.mark.parametrize("name", ["ties", "sampled"])
@pytest.mark.parametrize("baseline", ["smooth", "step"])
def test_a_contrast_is_the_tables_line_without_draws(name, baseline):
    d, y, covariates, *_ = case(name)
    model = hz.CoxHazard(baseline=baseline).fit(d[covariates], y)
    table = model.coefficient_table(0.9).set_index("term")[RATIOS]
    for term, sides in {
        "karno": ({"karno": 61}, {"karno": 60}),
        "celltype=large": ({"celltype": "large"}, {"celltype": "adeno"}),
    }.items():
        for more in ({}, {"X": d}, {"what": "cumulative_hazard", "simultaneous": True}):
            found = hz.contrast(model, *sides, [10, 999], level=0.9, **more)
            assert_allclose(found[["estimate", "lower", "upper", "p"]], [table.loc[term]] * 2, rtol=1e-9)


def test_a_contrast_of_two_levels_uses_their_covariance():
    d, y, covariates, *_ = case("ties")
    sides = {"celltype": "large"}, {"celltype": "squamous"}
    found = hz.contrast(hz.CoxHazard().fit(d[covariates], y), *sides, 30, level=0.95)
    d["celltype"] = pd.Categorical(d.celltype, ["squamous", "adeno", "smallcell", "large"])
    expected = hz.CoxHazard().fit(d[covariates], y).coefficient_table()[RATIOS].iloc[-1]
    assert_allclose(found[["estimate", "lower", "upper", "p"]].iloc[0], expected, rtol=1e-6)


def test_each_transition_has_its_own_tables_ratio():
    d = cohort()
    y = hz.transitions(d.stop, np.where(d.event, np.where(d.b, "one", "two"), "no"), "no")
    model = hz.MultiState(hz.CoxHazard()).fit(d[["x", "g"]], y)
    found = hz.contrast(model, {"x": 1}, {"x": 0}, 1, level=0.95).set_index("state")
    for (_, state), each in model.estimators_.items():
        expected = each.coefficient_table()[RATIOS].iloc[0]
        assert_allclose(found[["estimate", "lower", "upper", "p"]].loc[state], expected)


def test_what_depends_on_the_baseline_or_the_population_needs_draws():
    d, y, covariates, *_ = case("ties")
    model = hz.CoxHazard().fit(d[covariates], y)
    with pytest.raises(hz.InputError, match="draws"):
        hz.contrast(model, {"karno": 70}, {"karno": 60}, 30, "risk", level=0.95)
    with pytest.raises(hz.InputError, match="draws"):
        hz.contrast(model, {"karno": 70}, {"age": 60}, 30, X=d, level=0.95)


def test_the_summary_gives_counts_references_and_p_values():
    d, y, covariates, *_ = case("ties")
    model = hz.CoxHazard().fit(d[covariates], y)
    text = model.summary()
    assert "137 subjects and 128 events" in text and "celltype=adeno (26 events)" in text
    assert f"p = {model.coefficient_table().p[1]:.2g}" in text
