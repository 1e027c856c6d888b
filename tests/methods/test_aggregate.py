import numpy as np
import pandas as pd
import pytest
from support import cohort, outcome

import hazardry as hz

DATA = cohort(600)
X, Y = DATA[["x", "g"]], outcome(DATA)


class Constant:
    """A user's own estimator: the crude rate, times a factor."""

    def __init__(self, factor=1.0):
        self.factor = factor

    def fit(self, X, y):
        self.rate = self.factor * y["event"].sum() / y["time"].sum()
        return self

    def predict_hazard(self, X, times):
        return np.full((len(X), len(times)), self.rate)

    def predict_cumulative_hazard(self, X, times):
        return self.predict_hazard(X, times) * times


class Broken(Constant):
    def fit(self, X, y):
        raise RuntimeError("no luck")


@pytest.mark.parametrize("weighting", ["stacking", "exponential"])
def test_own_members_are_weighed_and_failures_reported(weighting):
    members = {"cox": hz.CoxHazard(), "bayes": hz.CoxDirichlet(), "mine": Constant(3.0), "bad": Broken()}
    with pytest.warns(hz.HazardryWarning, match="'bad' failed.*no luck"):
        model = hz.Hazard(members, weighting).fit(X, Y)
    assert model.weights_.sum() == pytest.approx(1) and model.weights_[["cox", "bayes"]].sum() > 0.95
    assert list(model.failures_) == ["bad"] and "no luck" in model.summary()
    assert not hasattr(members["cox"], "model_") and not hasattr(members["mine"], "rate")


def test_the_result_is_the_convex_combination():
    model = hz.Hazard([Constant(0.5), Constant(1.5)]).fit(X, Y)
    crude = DATA.event.sum() / DATA.stop.sum()
    np.testing.assert_allclose(model.weights_, [0.5, 0.5], atol=0.05)
    np.testing.assert_allclose(model.predict_hazard(X[:2], [1.0]), crude * model.weights_ @ [0.5, 1.5])


def test_exponential_weighting_does_not_refit():
    whole = hz.Hazard([Constant()]).fit(X, Y).predict_hazard(X[:1], [1.0])
    part = hz.Hazard([Constant()], "exponential").fit(X, Y).predict_hazard(X[:1], [1.0])
    assert whole == pytest.approx(DATA.event.sum() / DATA.stop.sum())
    assert 1e-6 < abs(part / whole - 1) < 0.1


def test_bad_members_and_saving_foreign_ones(tmp_path):
    for members in ([], [hz.CoxHazard], ["cox"], [Broken()]):
        with pytest.raises(hz.InputError, match="member"):
            hz.Hazard(members).fit(X, Y)
    with pytest.raises(hz.InputError, match="cannot be saved"):
        hz.Hazard([Constant()]).fit(X, Y).save(tmp_path / "model.hz")
    assert not list(tmp_path.iterdir())


def test_clusters_are_held_out_whole():
    """A member that memorises clusters earns no weight, unless their subjects are split between folds."""
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(30), 40)
    stop, sites = (
        rng.exponential(np.exp(rng.normal(size=30))[cluster]),
        pd.DataFrame({"site": cluster.astype(str)}),
    )
    sites["site"] = "s" + sites.site
    members = {"sites": hz.CoxHazard(), "pooled": hz.ProjectionHazard(columns=())}
    split = hz.Hazard(members).fit(sites, hz.events(stop, np.ones(1200)))
    whole = hz.Hazard(members).fit(sites, hz.events(stop, np.ones(1200), cluster=cluster))
    assert split.weights_["sites"] > 0.9 > 0.6 > whole.weights_["sites"]


@pytest.mark.parametrize(
    "members", [None, [hz.CoxHazard(baseline="step"), hz.ProjectionHazard()]], ids=["default", "own"]
)
@pytest.mark.parametrize("marks", [[1, 2, 3, 4, 5], [1, 3, 6, 12, 24]])
def test_coarse_times_agree_with_kaplan_meier_without_spikes(marks, members):
    rng, marks = np.random.default_rng(0), np.array(marks, dtype=float)
    dies = np.c_[rng.random((4000, 5)) < [0.5, 0.1, 0.4, 0.2, 0.6], np.ones(4000, bool)].argmax(axis=1)
    leaves = np.minimum(rng.integers(0, 9, 4000), 4)
    last, event = np.minimum(dies, leaves), dies <= leaves
    model = hz.Hazard(members).fit(None, hz.events(marks[last], event))
    expected = np.cumprod([1 - (event & (last == k)).sum() / (last >= k).sum() for k in range(5)])
    np.testing.assert_allclose(model.predict_survival(None, marks)[0], expected, atol=0.01)
    means = -np.diff(np.log(np.r_[1, expected])) / np.diff(marks, prepend=0)
    assert model.predict_hazard(None, np.linspace(0, marks[-1], 2000)).max() < 2.1 * means.max()


def test_coarse_times_with_a_strong_effect():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 8000)
    life = np.ceil(rng.exponential(1 / np.where(x, 2.3, 0.1)))
    survival = hz.Hazard().fit(x, hz.events(np.minimum(life, 5), life <= 5)).predict_survival([0, 1], [1, 2])
    np.testing.assert_allclose(survival, np.exp(-np.outer([0.1, 2.3], [1, 2])), atol=0.015)


@pytest.mark.parametrize("members", [None, [hz.ProjectionHazard()]], ids=["default", "own"])
def test_one_wild_value_spoils_nothing(members):
    """Over several cohorts, since changing any value deals the folds afresh and moves the weights."""
    errors = []
    for frame in (cohort(600, seed) for seed in range(4)):
        clean = frame[["x", "g"]]
        wild = clean.assign(x=clean.x.mask(frame.id == 0, 1e9))
        truth = np.exp(-np.exp(0.7 * frame.x + 0.5 * (frame.g == "b")) * 0.7**1.5)
        models = [hz.Hazard(members).fit(data, outcome(frame)) for data in (clean, wild)]
        errors.append([np.abs(model.predict_survival(clean, [0.7])[:, 0] - truth).mean() for model in models])
        assert "'x' far from all others" in models[1].summary()
    without, with_wild = np.mean(errors, axis=0)
    assert with_wild < without + 0.01


def test_few_real_covariates_among_many():
    rng = np.random.default_rng(0)
    many = rng.normal(size=(700, 400))
    model = hz.Hazard().fit(
        many, hz.events(rng.exponential(np.exp(-0.5 * many[:, 7] + 0.5 * many[:, 300])), np.ones(700))
    )
    new = rng.normal(size=(200, 400))
    assert (np.log(model.predict_hazard(new, [0.5])[:, 0]) - 0.5 * (new[:, 7] - new[:, 300])).std() < 0.15
    assert "lasso" in model.weights_ and not model.failures_


def test_rows_beyond_the_sample_count():
    """A fit to the sample alone would miss the whole data's log ratio by about 0.012."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 80_000)
    stop = rng.exponential(np.exp(-0.5 * x))
    model = hz.Hazard().fit(x, hz.events(stop, np.ones(80_000)))
    hazard = model.predict_hazard([0, 1], [0.5])[:, 0]
    assert np.log(hazard[1] / hazard[0]) == pytest.approx(
        np.log(stop[x == 0].mean() / stop[x == 1].mean()), abs=0.003
    )
    assert "fitted to all rows" in model.summary()
