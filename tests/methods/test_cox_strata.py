"""CoxHazard with strata."""

import numpy as np
import pandas as pd
import pytest
from inference_cases import NAMES, R, case
from numpy.testing import assert_allclose
from support import cohort, outcome

import hazardry as hz


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_coefficients_and_curves_are_rs(name, ties):
    d, y, covariates, _, strata = case(name)
    expected = R[f"{name} stratified {ties}"]
    model = hz.CoxHazard(ties, "step", strata=strata).fit(d[covariates + strata], y)
    assert_allclose(model.coef_, expected["coef"], rtol=1e-6)
    assert_allclose(model.se_, expected["se"], rtol=1e-6)
    assert_allclose(model.log_likelihood_, expected["loglik"], rtol=1e-8)
    total = model.predict_cumulative_hazard(d.iloc[[0, 29, 99]], [30, 90, 200])
    assert_allclose(total.ravel(), expected["cumhaz"], rtol=1e-6)


@pytest.mark.parametrize("baseline", ["step", "smooth"])
def test_each_stratum_has_its_own_curve_and_spread(baseline):
    d = cohort(400).assign(stop=lambda d: d.stop * np.where(d.b, 0.5, 1))
    model = hz.CoxHazard(baseline=baseline, draws=80, strata="b").fit(d[["b"]], y := outcome(d))
    found = hz.predict(model, {"b": [False, True]}, 0.4, level=0.9)
    observed = hz.kaplan_meier(y, 0.4, by=d.b, level=0.9)
    assert_allclose(found.estimate, observed.estimate, atol=0.04)
    assert_allclose(found.upper - found.lower, observed.upper - observed.lower, rtol=0.3)


@pytest.mark.parametrize("baseline", ["step", "smooth"])
def test_strata_that_are_tiny_eventless_or_missing_survive_saving(baseline, tmp_path):
    d = cohort(120, late=True)
    d["site"] = np.select([d.id == 0, ~d.event & (d.id < 30), d.id > 100], [1e9, 2, np.nan], 3)
    model = hz.CoxHazard(baseline=baseline, draws=3, strata="site").fit(d[["site", "x"]], outcome(d))
    assert model.coef_names_ == ("x",) and "Stratified by site, with 4 baselines" in model.summary()
    model.save(tmp_path / "model.hz")
    before, after = (
        hz.predict(each, d, [0.5, 9], "cumulative_hazard", level=0.5, extrapolate=True)
        for each in (model, hz.load(tmp_path / "model.hz"))
    )
    pd.testing.assert_frame_equal(before, after)
    assert np.isfinite(before[["estimate", "lower", "upper"]]).all(axis=None)


def test_matched_pairs_have_the_ratio_of_their_first_events():
    rng, pairs = np.random.default_rng(0), 200
    times = rng.exponential(size=(pairs, 1)) * rng.exponential([1, 2], (pairs, 2))
    X = pd.DataFrame({"pair": np.arange(pairs).repeat(2), "arm": np.tile([0, 1], pairs)})
    model = hz.CoxHazard(baseline="step", strata="pair").fit(X, hz.events(times.ravel(), np.ones(2 * pairs)))
    first = np.bincount(times.argmin(axis=1))
    assert_allclose(hz.contrast(model, {"arm": 1}, {"arm": 0}, 1, level=0.95).estimate, first[1] / first[0])
    with pytest.raises(hz.InputError, match="draws"):  # a ratio between strata is no coefficient
        hz.contrast(model, {"pair": 1}, {"pair": 0}, 1, level=0.95)


def test_other_calls_fit_it_too():
    d = cohort(150)
    X, y, cox = d[["x", "g"]], outcome(d), hz.CoxHazard(baseline="step", strata="g")
    assert np.isfinite(hz.compare(X, y, {"strata": cox, "plain": hz.CoxHazard()}).log_likelihood).all()
    causes = hz.transitions(d.stop, np.where(d.event, np.where(d.b, "one", "two"), "no"), "no")
    each = next(iter(hz.MultiState(cox).fit(X, causes).estimators_.values()))
    assert_allclose(each.coef_, cox.fit(X, hz.events(d.stop, d.event & d.b)).coef_)
    with pytest.raises(hz.InputError, match=r"'g' holds numbers.*astype"):
        hz.MultiState(cox).fit(X.assign(g=d.id % 3), causes)


def test_refusals():
    d = cohort(100).assign(b=lambda d: d.b & (d.g != "c"), twin=lambda d: d.g)
    for strata, message in [
        ("site", "'site', which is not among"),
        (d.g, "name of a"),
        ("twin", "duplicate"),
    ]:
        with pytest.raises(hz.InputError, match=message):
            hz.CoxHazard(strata=strata).fit(d[["x", "g", "twin"]], outcome(d))
    model = hz.CoxHazard(baseline="step", strata=["g", "b"]).fit(d[["x", "g", "b"]], outcome(d))
    for row, message in [
        ({"g": "c", "b": True}, "never saw, such as g=c, b=1, in row 1"),
        ({"g": "z", "b": True}, "never saw"),
    ]:
        with pytest.raises(hz.InputError, match=message):
            model.predict_survival({"x": 0, **row}, [1])


def test_nested_strata_whose_commonest_levels_never_meet(tmp_path):
    d = cohort(150).assign(site=lambda d: np.where(d.id < 60, "big", d.g), region=lambda d: d.id < 60)
    X, y = d[["x", "site", "region"]], outcome(d.assign(stop=d.stop * np.where(d.region, 1, 0.2)))
    model = hz.CoxHazard(baseline="step", draws=2, strata=["site", "region"]).fit(X, y)
    assert_allclose(hz.contrast(model, {"x": 1}, {"x": 0}, 1, level=0.9).estimate, np.exp(model.coef_))
    assert hz.write_report(model, X, y, tmp_path / "report.html").exists()
    unseen = {"x": 0, "site": "big", "region": False}
    with pytest.raises(hz.InputError, match="never saw"):
        hz.predict(model, unseen, 1)
    # Without a coefficient, the pooled baseline is exactly that of a fit without strata.
    pooled = hz.CoxHazard(baseline="step").fit(None, y).predict_survival(None, [0.2])
    assert_allclose(
        model.fit(X.drop(columns="x"), y).predict_survival(unseen, [0.2], extrapolate=True), pooled
    )
