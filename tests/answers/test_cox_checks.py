"""Cox's tests and residuals, against R."""

import numpy as np
import pandas as pd
import pytest
from inference_cases import NAMES, R, case
from numpy.testing import assert_allclose
from support import cohort, outcome

import hazardry as hz


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("stratified", [False, True])
def test_tests_and_residuals_are_rs(name, ties, stratified):
    d, y, covariates, _, strata = case(name)
    expected, strata = R[f"{name}{' stratified' * stratified} {ties}"], strata * stratified
    model = hz.CoxHazard(ties, "step", strata=strata).fit(d[strata + covariates], y)
    assert_allclose(model.covariate_table().statistic, expected["wald"], rtol=1e-5)
    assert_allclose(hz.residuals(model, d, y).residual[::5], expected["martingale"], atol=1e-6)
    for kind in expected.keys() & {"schoenfeld", "scaled_schoenfeld"}:
        sums = hz.residuals(model, d, y, kind).pivot_table("residual", "time", "term", aggfunc="sum")
        assert_allclose(np.ravel(sums[list(model.coef_names_)][::5], "F"), expected[kind], atol=1e-5)
    for transform in ("km", "identity", "log"):
        table = hz.proportional_hazards_test(model, d, y, transform)
        assert_allclose(table.statistic, expected[f"zph_{transform}"], rtol=1e-5, err_msg=transform)
    assert list(table.covariate) == [*covariates, "(all)"] and table.df.iloc[-1] == len(model.coef_)
    assert ("robust_p" in table) == ("zph_robust" in expected)
    if "robust_p" in table:
        assert_allclose(table.robust_statistic.iloc[-1], expected["zph_robust"], rtol=1e-5)


def test_residuals_keep_to_their_rows_through_cuts_shuffles_and_drops():
    d = cohort(60).assign(x=lambda d: d.x.mask(d.id == 7))
    halves = pd.concat([d.assign(stop=d.stop / 2, event=False), d.assign(start=d.stop / 2)])
    halves = halves.sample(frac=1, random_state=0).reset_index(drop=True)
    model = hz.CoxHazard(missing="drop").fit(d[["x", "g"]], outcome(d))
    whole, cut = hz.residuals(model, d, outcome(d)), hz.residuals(model, halves, outcome(halves))
    assert list(whole.row) == [k for k in range(60) if k != 7]
    assert_allclose(cut.residual.groupby(halves.id[cut.row].to_numpy()).sum(), whole.residual, atol=1e-12)


def test_columns_without_an_estimate_are_not_tested():
    d = cohort().assign(total=lambda d: d.x + d.b)
    plain = hz.CoxHazard().fit(d[["x", "b", "g"]], y := outcome(d))
    d["g"] = pd.Categorical(d.g, ["unused", "c", "b", "a"])
    with pytest.warns(hz.HazardryWarning, match="Left out"):
        model = hz.CoxHazard().fit(d[["x", "b", "g", "total"]], y)
    table = model.covariate_table()
    assert list(table.df) == [1, 1, 2, 0]
    assert_allclose(table.p, [*plain.covariate_table().p, np.nan], rtol=1e-5)
    assert_allclose(*(hz.proportional_hazards_test(m, d, y).p.iloc[-1] for m in (model, plain)), rtol=1e-5)


def test_one_transition_is_checked_as_its_own_event():
    d = cohort()
    y = hz.transitions(d.stop, np.where(d.event, np.where(d.b, "one", "two"), "no"), "no")
    each = next(iter(hz.MultiState(hz.CoxHazard()).fit(d[["x"]], y).estimators_.values()))
    alone = hz.CoxHazard().fit(d[["x"]], own := hz.events(d.stop, d.event & d.b))
    for check in (hz.residuals, hz.proportional_hazards_test):
        pd.testing.assert_frame_equal(check(each, d, y), check(alone, d, own))


def test_refusals():
    d = cohort(60)
    model = hz.CoxHazard().fit(d[["x"]].to_numpy(), y := outcome(d))
    assert len(hz.residuals(model, d[["x"]].to_numpy(), y)) == 60
    for message, call in {
        "fitted on 1 columns": lambda: hz.residuals(model, d[["x", "b"]].to_numpy(), y),
        "not a AdditiveHazard": lambda: hz.residuals(hz.AdditiveHazard(None).fit(d[["x"]], y), d, y),
        "Choose from": lambda: hz.residuals(model, d[["x"]], y, "deviance"),
        "needs events": lambda: hz.residuals(model, d[["x"]], outcome(d.assign(event=False))),
        "no coefficients": lambda: hz.proportional_hazards_test(hz.CoxHazard().fit(None, y), None, y),
    }.items():
        with pytest.raises(hz.InputError, match=message):
            call()
