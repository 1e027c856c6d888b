import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats
from sklearn.base import clone
from support import cohort, outcome, reference_data

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.methods.cox_dirichlet.posterior import GriddedSample
from hazardry.methods.cox_dirichlet.search import Regression, fit_weibull
from hazardry.methods.linear.design_matrix import DesignMatrix

DATA = cohort(80).assign(stop=lambda d: np.ceil(d.stop * 10) / 10)
LATE = cohort(80, late=True).assign(stop=lambda d: np.ceil(d.stop * 10) / 10)
TIMES = np.array([0.25, 0.5, 1.0, 1.7, 4.0])
BASE = stats.gamma(2, scale=0.5)


def fit(frame=DATA, columns=("x",), **settings):
    return hz.CoxDirichlet(**settings).fit(frame[list(columns)], outcome(frame))


def test_gehan():
    gehan = reference_data("gehan")
    model = hz.CoxDirichlet().fit(gehan[["treat"]], hz.events(gehan.time, gehan.cens, event_value=1))
    assert model.coef_names_ == ("treat=control",)
    np.testing.assert_allclose([model.coef_[0], model.se_[0]], [1.669, 0.414], atol=5e-4)


def test_lung():
    lung = reference_data("lung")
    y = hz.events(lung.time, lung.status, event_value=2)
    model = hz.CoxDirichlet(missing="drop").fit(lung[["age", "sex", "ph.ecog"]], y)
    assert (np.abs(model.coef_ - [0.0109, -0.551, 0.468]) <= [5e-5, 5e-4, 5e-4]).all()
    assert (np.abs(model.se_ - [0.0092, 0.167, 0.113]) <= [5e-5, 5e-4, 5e-4]).all()


@pytest.mark.parametrize("frame", [DATA, LATE], ids=["from zero", "late entry"])
def test_it_maximises_the_law_and_predicts_by_it(frame):
    model, law, x = fit(frame, mass=3.0, base=BASE), hz.CoxDirichletLaw(3.0, BASE), frame.x - frame.x.mean()

    def log_density(beta):
        return law.log_density(frame.stop, frame.event, np.exp(beta * x), frame.start)

    beta = model.coef_[0]
    assert beta == pytest.approx(optimize.minimize_scalar(lambda b: -log_density(b), (0, 1)).x, abs=1e-6)
    assert model.log_likelihood_ == pytest.approx(log_density(beta))
    curvature = (2 * log_density(beta) - log_density(beta + 1e-3) - log_density(beta - 1e-3)) / 1e-6
    assert model.se_[0] == pytest.approx(curvature**-0.5, rel=1e-4)
    c, at = np.exp(beta * x), np.append(frame.start.min(), TIMES)
    curves = law.predictive_survival(frame.stop, frame.event, c, c, at, frame.start)
    np.testing.assert_allclose(model.predict_survival(frame, TIMES), curves[:, 1:] / curves[:, :1], rtol=1e-9)


def test_the_plug_in_base_is_the_weibull_maximum_likelihood():
    expected = stats.weibull_min.fit(stats.CensoredData.right_censored(DATA.stop, ~DATA.event), floc=0)
    assert fit().base_.args[0] == pytest.approx(expected[0], rel=1e-3)
    late = cohort(20_000, late=True).query("abs(x) < 0.2 and g != 'b'")
    found = fit_weibull(*(late[name].to_numpy() for name in ("start", "stop", "event")))
    np.testing.assert_allclose(found, [1.5, 1.0], rtol=0.08)


def test_centring_counts_subjects_and_not_rows():
    # A second covariate that changes often cuts the high-risk subjects into many rows.
    many, rest = DATA[DATA.x > 0], DATA[DATA.x <= 0]
    pieces = [
        many.assign(start=many.stop * k / 4, stop=many.stop * (k + 1) / 4, event=many.event & (k == 3), z=k)
        for k in range(4)
    ]
    model = fit(pd.concat([*pieces, rest.assign(z=0)], ignore_index=True), ["x", "z"])
    mean = [[DATA.x.mean(), 1.5 * len(many) / len(DATA)]]
    np.testing.assert_allclose(model.predict_prior_survival(mean, TIMES)[0], model.base_.sf(TIMES))


@pytest.mark.parametrize("frame", [DATA, LATE], ids=["from zero", "late entry"])
def test_the_empirical_bayes_gradient_matches_differences(frame):
    sample = GriddedSample(frame.stop.values, frame.event.values, frame.start.values, frame.start.min())
    x = DesignMatrix(np.array([True]), frame.x.to_numpy()[None, sample.order], None)
    objective = Regression(sample, x, np.array([0.2]), np.eye(1)).with_prior
    for point in ([0.5, 2.0, 0.3, 0.1], [0.5, 0.0, 2.0, -0.3]):  # alpha underflows at the second
        expected = [(objective(point + h)[0] - objective(point - h)[0]) / 2e-6 for h in 1e-6 * np.eye(4)]
        np.testing.assert_allclose(objective(np.array(point))[1], expected, rtol=1e-6, atol=1e-5)


def test_empirical_bayes_finds_the_mass_of_its_own_law():
    x = np.random.default_rng(0).normal(size=600)
    times = hz.CoxDirichletLaw(40.0, stats.weibull_min(2, scale=5)).sample(np.exp(0.6 * x), random_state=0)
    model = hz.CoxDirichlet(mass="empirical").fit(x[:, None], hz.events(times, np.ones(600)))
    assert model.mass_ == pytest.approx(40, rel=0.35)
    assert model.base_.args[0] == pytest.approx(2, rel=0.25)
    assert model.coef_[0] == pytest.approx(0.6, abs=3 * model.se_[0])


def test_empirical_bayes_without_ties_warns_once():
    with pytest.warns(hz.HazardryWarning, match="no events tie") as caught:
        model = fit(cohort(80), mass="empirical")
    assert len(caught) == 1 and model.mass_ > 1e6


def test_past_the_data_the_prior_shapes_the_curve():
    model, end = fit(mass=3.0, base=BASE), DATA.stop.max()
    new, times = DATA.iloc[:3], np.linspace(end, end + 3, 301) + 1e-7  # too late to tie with the end
    prior = model.predict_prior_survival(new, times)
    np.testing.assert_allclose(model.predict_survival(new, times, given=times[0]), prior / prior[:, :1])
    area = integrate.simpson(model.predict_hazard(new, times), x=times)
    np.testing.assert_allclose(area, np.log(prior[:, 0] / prior[:, -1]), rtol=1e-7)
    np.testing.assert_allclose(model.predict_prior_survival(None, TIMES)[0], BASE.sf(TIMES))


def test_the_hazard_spreads_each_drop_over_its_cell():
    model = fit()
    edges = model.model_.facts.scoring_edges()
    area = np.cumsum(model.predict_hazard(DATA, (edges[1:] + edges[:-1]) / 2) * np.diff(edges), axis=1)
    np.testing.assert_allclose(area, model.predict_cumulative_hazard(DATA, edges[1:]))


def test_a_bounded_base_ends_every_curve():
    model, times = fit(base=stats.uniform(0, 4), draws=5), [3.0, 4.0, 9.0]
    for survival in (model.predict_survival(DATA, times), *model.sample_survival(DATA, times)):
        assert (survival[:, 1:] == 0).all()
    assert np.isfinite(model.predict_hazard(DATA, times)).all()
    assert np.isfinite(model.predict_survival(DATA, [5.0, 9.0], given=5.0)).all()


@pytest.mark.parametrize("frame", [DATA, LATE], ids=["from zero", "late entry"])
def test_draws_have_the_posterior_mean_also_past_the_data(frame):
    model = hz.CoxDirichlet(mass=30.0, base=stats.expon(scale=3), draws=500).fit(None, outcome(frame))
    draws = model.sample_survival(None, TIMES)[:, 0]
    assert (
        np.abs((draws.mean(axis=0) - model.predict_survival(None, TIMES)[0]) / stats.sem(draws)).max() < 3.5
    )


def test_draws_carry_the_coefficients_uncertainty():
    model = fit(columns=["x", "b"], draws=300)
    curves = model.sample_survival(pd.DataFrame({"x": [0.0, 1.0], "b": True}), [0.5])[:, :, 0]
    assert np.std(np.diff(np.log(-np.log(curves)))) == pytest.approx(model.se_[0], rel=0.15)


def test_draws_of_a_large_cohort_are_small_and_have_the_binomial_spread():
    times = np.random.default_rng(0).exponential(size=8000)
    model = hz.CoxDirichlet(draws=100).fit(None, hz.events(times, np.ones(8000)))
    assert len(model.model_.draws[0].knots) < 2500
    assert model.sample_survival(None, [np.log(2)]).std() == pytest.approx(0.5 / np.sqrt(8000), rel=0.25)


def test_a_users_base_is_saved_by_name(tmp_path):
    model = fit(base=stats.lognorm(0.8, scale=1.1), draws=3)
    model.save(tmp_path / "model.hz")
    loaded = hz.load(tmp_path / "model.hz")
    np.testing.assert_array_equal(loaded.predict_survival(DATA, TIMES), model.predict_survival(DATA, TIMES))
    np.testing.assert_array_equal(loaded.sample_survival(DATA, TIMES), model.sample_survival(DATA, TIMES))
    np.testing.assert_array_equal(clone(loaded).fit(DATA[["x"]], outcome(DATA)).coef_, model.coef_)


def test_a_base_with_its_own_code_fits_but_is_not_saved(tmp_path):
    model = fit(base=stats.rv_histogram(([3, 2, 1], [0, 1, 2, 9]), density=False)())
    with pytest.raises(hz.InputError, match="cannot be saved"):
        model.save(tmp_path / "model.hz")
    assert not list(tmp_path.iterdir())


def test_separation_warns_and_ordinary_data_do_not():
    with pytest.warns(hz.HazardryWarning, match="size of the effect of: early"):
        model = fit(DATA.assign(early=1.0 * (DATA.stop < 0.65)), ["x", "early"])
    assert np.isfinite(model.se_).all()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit(columns=["x", "g", "b"])


def test_a_column_that_others_determine_is_left_out():
    frame = DATA.assign(z=DATA.b * 1.0, total=DATA.x + DATA.b)
    with pytest.warns(hz.HazardryWarning, match="Left out.*total"):
        model = fit(frame, ["x", "z", "total"], draws=2)
    np.testing.assert_allclose(model.coef_, [*fit(frame, ["x", "z"]).coef_, 0], atol=1e-7)
    assert "Left out" in model.summary()


def test_one_wild_value_does_not_drag_the_centre():
    with pytest.warns(hz.HazardryWarning, match="Wild"):
        model = fit(DATA.assign(x=DATA.x.where(DATA.id != DATA.x.idxmax(), 1e6)))
    assert model.coef_[0] == pytest.approx(fit().coef_[0], abs=0.05)


def test_it_joins_the_folds_of_an_aggregate_where_identical_subjects_are_merged():
    coarse = DATA.assign(x=DATA.x.round())
    source, model = prepare(as_partitions(coarse[["x"]], outcome(coarse)), "indicator"), hz.CoxDirichlet()
    merged = source.sample().block
    assert merged.weight.max() > 1
    np.testing.assert_allclose(model.fit_source(source.holding(merged)).coef_, fit(coarse).coef_, rtol=1e-7)


def test_a_level_without_events_is_shrunk():
    frame = DATA.assign(g=np.where(~DATA.event & (DATA.id % 2 == 0), "none", "some"))
    assert -3 < fit(frame, ["g"]).coef_[0] < -0.3


@pytest.mark.parametrize(
    ("settings", "more", "message"),
    [
        ({}, {"weight": np.full(80, 0.5)}, "no weights"),
        ({}, {"cluster": np.arange(80) // 4}, "no clusters"),
        ({"mass": -1}, {}, "mass must be"),
        ({"mass": "auto"}, {}, "'empirical'"),
        ({"mass": "empirical", "base": BASE}, {}, "Leave out base"),
        ({"base": "weibull"}, {}, "frozen continuous"),
        ({"base": stats.uniform(0, 1)}, {}, "no chance"),
    ],
)
def test_what_it_cannot_take(settings, more, message):
    with pytest.raises(hz.InputError, match=message):
        hz.CoxDirichlet(**settings).fit(DATA[["x"]], outcome(DATA, **more))
