"""The network, deep trees and the ridge, against derivatives and known truths."""

import numpy as np
import pytest
from support import inspected

import hazardry as hz
from benchmarks.complex_hazards import KINDS, complex_scenario
from benchmarks.scenarios import Scenario
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.fitting.scoring import row_hazards
from hazardry.fitting.workspace import Workspace
from hazardry.methods.network.problem import Problem
from hazardry.methods.terms.ridge import RidgeCox

JOINT = Scenario(
    lambda t, x: (0.5 + t) * np.exp(np.sin(3 * (x[0] + x[1] - x[2])) * (2 * x[3] - 0.5)), 5, 1, 0.3
)


def fitted(estimator, scenario, n, seed=0):
    X, stop, event = scenario.sample(n, seed)
    return estimator.fit(X, hz.events(stop, event))


def test_the_networks_gradient_is_that_of_the_shared_likelihood_of_its_predictions():
    frame = inspected()
    X, y = frame[["x"]], hz.between(frame.lower, frame.upper)
    data = Workspace(prepare(as_partitions(X, y), "indicator")).examined()
    problem, block = Problem(data.sample, hz.SplineHazard()._train(data).fit, 6, 3), data.sample.block
    weights, direction = np.random.default_rng(0).normal(0, 0.2, (2, problem.shape.size))

    def likelihood(at):
        fit = problem.fit(at[None])
        return block.weight @ row_hazards(fit, block, fit.edges, data.facts).log_likelihood(block)

    slope = (likelihood(weights + 1e-5 * direction) - likelihood(weights - 1e-5 * direction)) / 2e-5
    assert problem.score(weights.astype("f4"), problem.rows) @ direction == pytest.approx(slope, 1e-3)


def test_the_default_uses_the_network_where_four_covariates_act_together():
    spline = JOINT.error_of(fitted(hz.SplineHazard(), JOINT, 8000))
    for n in (8000, 40_000):
        model = fitted(hz.Hazard(), JOINT, n)
        assert model.weights_["network"] > 0.8
        assert JOINT.error_of(model) < 0.5 * spline * (8000 / n) ** 0.5


def test_a_network_at_its_mode_ignores_order_and_units_and_its_intervals_hold_the_truth(tmp_path):
    X, stop, event = JOINT.sample(4000, 1)
    model, new = hz.NeuralHazard(draws=100).fit(X, hz.events(stop, event)), JOINT.test_grid()[0][:300]
    other = hz.NeuralHazard().fit(100 * X[::-1, ::-1], hz.events(24 * stop[::-1], event[::-1]))
    np.testing.assert_allclose(
        other.predict_survival(100 * new[:, ::-1], [12]), model.predict_survival(new, [0.5]), atol=1e-4
    )
    model.save(tmp_path / "model.hz")
    table = hz.predict(hz.load(tmp_path / "model.hz"), new, [0.5], level=0.95)
    truth = np.exp(-JOINT.truth(new, np.array([0.25]))[:, 0] / 2)  # the hazard is linear in time
    assert ((table.lower <= truth) & (truth <= table.upper)).mean() > 0.85
    assert (table.upper - table.lower).mean() < 0.25


@pytest.mark.parametrize("n", [600, 3000])
def test_a_networks_intervals_widen_with_a_frailty_that_clusters_share(n):
    rng, cluster = np.random.default_rng(0), np.arange(n) % 30
    x, stop = rng.random((n, 1)), rng.exponential(np.exp(rng.normal(0, 0.8, 30))[cluster])

    def width(**more):
        model = hz.NeuralHazard(draws=100).fit(x, hz.events(np.minimum(stop, 2), stop < 2, **more))
        table = hz.predict(model, [[0.5]], [1.0], level=0.95)
        return (table.upper - table.lower).item()

    by_cluster = np.bincount(cluster, stop > 1) / np.bincount(cluster)
    assert width(cluster=cluster) == pytest.approx(3.92 * by_cluster.std() / 30**0.5, rel=0.45)
    assert width(cluster=cluster) > 1.2 * width()


def test_trees_go_as_deep_as_the_segments_and_no_deeper():
    def nested(t, x):
        return 0.4 * 1.8 ** np.cumprod(x[:5] > 0.2, axis=0).sum(axis=0) / 3 + 0 * t

    deep, shallow = Scenario(nested, 6, 1, 0.3), Scenario(lambda t, x: 1 + (x[0] > 0.5) + 0 * t, 6, 1, 0.3)
    models = [fitted(hz.BoostedHazard("baseline"), scenario, 15_000) for scenario in (deep, shallow)]
    assert [model.model_.fit.values.shape[2] >= 32 for model in models] == [True, False]
    assert deep.error_of(models[0]) < 0.015


def test_the_ridge_finds_the_penalty_that_suits_many_small_effects():
    rng = np.random.default_rng(0)
    X, effects = rng.normal(size=(400, 60)), rng.normal(0, 0.08, 60)
    y = hz.events(rng.exponential(np.exp(-X @ effects)), np.ones(400))

    def error(estimator):
        logs = np.log(estimator.fit(X, y).predict_hazard(np.r_[np.zeros((1, 60)), np.eye(60)], [0.5])[:, 0])
        return ((logs[1:] - logs[0] - effects) ** 2).sum()

    # With information n and prior variance v, the best rule errs by 1 / (n + 1 / v) in each coefficient.
    assert error(RidgeCox()) < min(1.4 * 60 / (400 + 0.08**-2), error(hz.CoxHazard()))


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_the_wider_generator_draws_lifetimes_from_its_stated_hazard(seed):
    scenario = complex_scenario(seed)[0]
    X, stop, event = scenario.sample(1500, 0)
    times = (np.arange(400) + 0.5) / 400
    expected = (scenario.truth(X, times) * (times < stop[:, None])).sum() / 400
    assert abs(event.sum() - expected) < 4 * expected**0.5


@pytest.mark.parametrize("seed", [332, 382])
def test_an_early_event_in_an_odd_subject_does_not_wreck_a_small_fit(seed):
    """An error of 1 is that of predicting no hazard at all."""
    scenario = complex_scenario(seed)[0]
    assert scenario.error_of(fitted(hz.Hazard(), scenario, 150, seed)) < 0.6
