"""The spline, accelerated, index and boosted estimators, against derivatives and known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import cohort, outcome, recurrent_cohort

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.fitting.workspace import Workspace
from hazardry.methods.terms.structure import FactorValues
from hazardry.methods.terms.sums import Residuals

TIMES = np.linspace(0.05, 0.95, 19)


def simulate(hazard, n, dim, seed=0):
    """Uniform covariates and lifetimes up to time 1, by thinning. The hazard must stay below 8."""
    rng = np.random.default_rng(seed)
    X, times = rng.random((n, dim)), np.cumsum(rng.exponential(1 / 8, (n, 30)), axis=1)
    hit = (8 * rng.random(times.shape) < hazard(times, X.T[:, :, None])) & (times < 1)
    return X, hz.events(np.where(hit, times, 1).min(axis=1), hit.any(axis=1))


def error(model, hazard, X):
    truth = np.broadcast_to(hazard(TIMES, X[:300].T[:, :, None]), (300, len(TIMES)))
    return ((model.predict_hazard(X[:300], TIMES) - truth) ** 2).sum() / (truth**2).sum()


@pytest.mark.parametrize(
    "estimator",
    [hz.SplineHazard(), hz.SplineHazard("identity"), hz.SingleIndexHazard(), hz.SingleIndexHazard("weibull")]
    + [hz.AcceleratedHazard(name) for name in ("lognormal", "loglogistic", "weibull")],
    ids=repr,
)
@pytest.mark.parametrize("coarse", [False, True], ids=["exact", "coarse"])
def test_gradient_and_information(estimator, coarse):
    frame = cohort(400, late=True)
    frame = frame.assign(stop=np.ceil(frame.stop * 4) / 4) if coarse else frame
    source = prepare(
        as_partitions(
            frame[["x", "g", "b"]], outcome(frame, weight=1 + frame.id % 2, weight_kind="frequency")
        ),
        "indicator",
    )
    point, block = estimator._train(Workspace(source)).fit.point, source.rows()
    rng = np.random.default_rng(0)
    step = rng.normal(size=len(point.coefficients)) * 1e-5

    def sums(shift):
        return Residuals(
            replace(point, coefficients=point.coefficients + shift), block, FactorValues(block.x)
        ).sums()

    here, above, below = sums(0), sums(step), sums(-step)
    scale = np.sqrt(step @ here.dense @ step)
    assert (above.log_likelihood - below.log_likelihood) / 2 == pytest.approx(
        here.gradient @ step, abs=0.01 * scale
    )
    # Where the predictor or the link is not linear, the information is only the Hessian's expectation.
    exact = isinstance(estimator, hz.AcceleratedHazard) or estimator.get_params().get("link") == "log"
    assert (below.gradient - above.gradient) @ step / 2 == pytest.approx(scale**2, rel=1e-5 if exact else 0.3)


@pytest.mark.parametrize(
    ("estimator", "hazard", "words"),
    [
        (
            hz.SplineHazard(),
            lambda t, x: np.exp(2 * (x[0] - 0.5) * (1 - 2 * t)),
            "'x0' that changes with time",
        ),
        (
            hz.SplineHazard(),
            lambda t, x: np.exp(6 * (x[0] - 0.5) * (x[2] - 0.5)),
            "interaction of 'x0' and 'x2'",
        ),
        (hz.SplineHazard(), lambda t, x: 0.6 + 1.2 * (x[1] > 0.3), "threshold in 'x1'"),
        (hz.SplineHazard(), lambda t, x: 0.5 + 1.5 * (t > 0.42), "no clear effect"),
        (hz.SplineHazard("identity"), lambda t, x: 0.3 + t + 2 * x[3], "an effect of 'x3'"),
        (hz.BoostedHazard(), lambda t, x: 0.5 + 3.0 * (x[0] > 0.5) * (x[1] > 0.5) * (x[2] > 0.5), "trees"),
    ],
)
def test_structure_is_found(estimator, hazard, words):
    X, y = simulate(hazard, 4000, 4)
    model = estimator.fit(X, y)
    assert error(model, hazard, X) < 0.025
    assert words in model.summary()


def test_single_index_with_no_linear_effect():
    def hazard(t, x):
        return 0.4 + 4 * np.minimum((x[0] - 2 * x[1] + 0.5) ** 2, 1)

    X, y = simulate(hazard, 4000, 4)
    model = hz.SingleIndexHazard().fit(X * [1, 1, 10, 1], y)
    np.testing.assert_allclose(model.direction_, np.array([-1, 2, 0, 0]) / 5**0.5, atol=0.04)


@pytest.mark.parametrize(
    ("name", "law"),
    [("lognormal", stats.lognorm(0.5)), ("loglogistic", stats.fisk(3)), ("weibull", stats.weibull_min(1.7))],
)
def test_accelerated_matches_its_law_under_late_entry(name, law):
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    life, entry = law.rvs(6000, random_state=rng) * np.exp(0.4 * x), rng.uniform(0, 1, 6000) * (x > -0.5)
    seen = life > entry
    y = hz.events(np.minimum(life, 3)[seen], life[seen] < 3, start=entry[seen])
    survival = hz.AcceleratedHazard(name).fit(x[seen], y).predict_survival([-1, 1], [0.5, 1, 2])
    np.testing.assert_allclose(survival, law.sf(np.outer(np.exp([0.4, -0.4]), [0.5, 1, 2])), atol=0.025)


def test_hundreds_of_levels_are_shrunk():
    rng = np.random.default_rng(0)
    level, effects = rng.integers(0, 300, 3000), rng.normal(0, 0.4, 300)
    X = pd.DataFrame({"site": [f"s{k}" for k in level]})
    model = hz.SplineHazard().fit(X, hz.events(rng.exponential(np.exp(-effects[level])), np.ones(3000)))
    # Unshrunk estimates would be off by 0.33, and ignoring the levels by 0.4.
    assert (np.log(model.predict_hazard(X, [0.5])[:, 0]) - effects[level]).std() < 0.28


def test_frailty_widens_draws_and_invents_no_effects():
    frame = recurrent_cohort(300, frailty=2.0)
    noise = np.random.default_rng(1).normal(size=(300, 6))[frame.id]
    model = hz.SplineHazard(draws=100).fit(np.c_[frame.x, noise], outcome(frame)).model_
    counts = [
        replicate.cumulative(np.zeros((1, 7)), np.array([2.0]))[0, 0] for replicate in model.replicates()
    ]
    assert np.std(np.log(counts)) > 1.5 / np.sqrt(frame.event.sum())
    assert model.fit.relevance(7)[0] > 0.9 and model.fit.relevance(7)[1:].max() < 0.8


def test_a_flag_and_a_level_that_the_sample_missed(monkeypatch):
    monkeypatch.setattr("hazardry.fitting.workspace.SAMPLE_ROWS", 60)
    rng, row = np.random.default_rng(0), np.arange(6000)
    X = pd.DataFrame({"flag": row < 25, "kind": np.where(row >= 5975, "rare", np.where(row % 2, "a", "b"))})
    y = hz.events(rng.exponential(np.where(X.flag | (X.kind == "rare"), 0.2, 1.0)), np.ones(6000))
    x = prepare(as_partitions(X, y), "indicator").sample(60).block.x
    assert x[:, 0].max() == 0 or x[:, 1].max() == 1
    hazard = hz.SplineHazard().fit(X, y).predict_hazard(X.iloc[[0, 100, -1]], [0.1])[:, 0]
    np.testing.assert_allclose(hazard, [5, 1, 5], rtol=0.45)
