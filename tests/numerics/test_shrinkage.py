import itertools

import numpy as np
import pytest
from scipy.special import expit

from hazardry.data.block import Block
from hazardry.fitting.baseline import smooth_rates
from hazardry.fitting.likelihood import CellTotals, RowHazards
from hazardry.methods.aggregate.stacking import mixture_likelihoods, mixtures, stacking_weights
from hazardry.numerics.shapes import locate, smooth_shapes, warped
from hazardry.numerics.shrinkage import Quadratic, SlabPrior, draw_variances, shrink, solve
from hazardry.numerics.slabs import slab_weights


def exact_posterior(quadratic, prior):
    """The mean and variance by summing over every combination of two scalar terms' states."""
    variances = [np.r_[1e-300, row] for row in prior.variances]
    chances = [np.r_[1 - on, on * row] for on, row in zip(expit(prior.log_odds), prior.weights, strict=True)]
    total, first, second = 0.0, 0.0, 0.0
    for a, b in itertools.product(range(len(chances[0])), repeat=2):
        ridge = np.array([variances[0][a], variances[1][b]])
        covariance = np.linalg.inv(quadratic.dense + np.diag(1 / ridge))
        mean = covariance @ quadratic.linear
        evidence = (
            np.exp(quadratic.linear @ mean / 2) / np.linalg.det(np.eye(2) + quadratic.dense * ridge) ** 0.5
        )
        weight = chances[0][a] * chances[1][b] * evidence
        total, first, second = (
            total + weight,
            first + weight * mean,
            second + weight * (mean**2 + covariance.diagonal()),
        )
    return first / total, second / total - (first / total) ** 2


@pytest.mark.parametrize(("correlation", "tolerance"), [(0.0, 1e-6), (0.5, 0.015)])
def test_shrinkage_matches_enumeration(correlation, tolerance):
    dense = 100 * np.array([[1, correlation], [correlation, 1]])
    quadratic = Quadratic(dense @ [0.45, 0.17], dense, np.empty(0))
    prior = SlabPrior.of(
        np.array([1, 1]), np.ones(2), np.array([0.0, -1.0]), np.array([slab_weights(0.3)] * 2)
    )
    mean, variance = exact_posterior(quadratic, prior)
    ridge, rng = shrink(quadratic, prior, np.ones(2), 30).variances, np.random.default_rng(0)
    np.testing.assert_allclose(solve(quadratic, ridge)[0], mean, atol=tolerance)
    drawn = [solve(quadratic, draw_variances(quadratic, prior, ridge, rng)) for _ in range(4000)]
    means, spreads = np.swapaxes(drawn, 0, 1)
    np.testing.assert_allclose(means.var(axis=0) + spreads.mean(axis=0), variance, rtol=0.12)


def test_shapes_are_orthonormal_and_ever_rougher():
    position, mass = np.linspace(0, 3, 90) ** 2, np.full(90, 1 / 90)
    shapes = smooth_shapes(position, mass, 7)
    np.testing.assert_allclose((shapes.T * mass) @ shapes, np.eye(7), atol=1e-7)
    assert np.count_nonzero(np.diff(shapes > 0, axis=0), axis=0).tolist() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("count", [1, 2, 3, 7, 64, 101])
def test_locate_interpolates(count):
    rng = np.random.default_rng(count)
    knots = np.sort(rng.normal(size=count))
    values = np.r_[rng.normal(0, 2, 200), knots]
    np.testing.assert_allclose(locate(knots, values), np.interp(values, knots, range(count)), atol=1e-12)
    assert locate(knots, np.array([np.nan])) == count


def test_a_lognormal_axis_is_warped_to_its_logarithm():
    logs = np.sort(np.random.default_rng(0).normal(size=4000))
    assert np.corrcoef(warped(np.exp(logs), np.full(4000, 1 / 4000)), logs)[0, 1] > 0.995
    assert warped(logs, np.full(4000, 1 / 4000)) is None


def test_smooth_rates_beat_raw_rates():
    edges = np.linspace(0, 2, 41)
    truth, exposure = 1 + np.sin(2 * edges[1:]) ** 2, np.full(40, 15.0)
    events = np.random.default_rng(1).poisson(truth * exposure).astype(float)
    error = (
        (smooth_rates(edges, CellTotals(events, exposure, 0 * events), np.empty((0, 2))) - truth) ** 2
    ).mean()
    assert error < 0.35 * ((events / exposure - truth) ** 2).mean()


def test_stacking_finds_a_true_mixture():
    rng, levels = np.random.default_rng(0), np.array([[3.0, 0.2], [0.2, 3.0], [5.0, 5.0]])
    counts = rng.poisson(5000 * (0.75 * levels[0] + 0.25 * levels[1])).astype(float)
    # One row for each cell, with its events as weight and the cell's exposure shared among them.
    block = Block(np.zeros(2), 5000 / counts, np.ones(2, bool), counts, np.empty((2, 0)), np.ones(2, bool))
    likelihoods = mixture_likelihoods([RowHazards(rates * block.stop, rates) for rates in levels], block)
    assert len(likelihoods) == len(mixtures(3)) == 15
    np.testing.assert_allclose(stacking_weights(likelihoods, np.zeros(3), np.inf), [0.75, 0.25, 0], atol=0.02)
