import numpy as np
import pytest

from hazardry.methods.terms.links import relative_rates
from hazardry.methods.trees import kernels as trees
from hazardry.numerics.cells import curve_through_cells


@pytest.mark.parametrize("seed", range(5))
def test_curve_keeps_cell_means_and_stays_positive(seed):
    rng = np.random.default_rng(seed)
    edges, rates = np.r_[0, np.cumsum(rng.uniform(0.05, 1, 9))], rng.exponential(size=(4, 9)) ** 3
    increments = np.diff(curve_through_cells(rates, edges, edges, cumulative=True))
    np.testing.assert_allclose(increments, rates * np.diff(edges), atol=1e-12)
    assert curve_through_cells(rates, edges, np.linspace(0, edges[-1], 500), cumulative=False).min() >= 0


def test_curve_is_exact_for_a_line():
    edges, times = np.array([0, 1, 1.5, 2.5, 3.2, 4]), np.linspace(0, 4, 30)
    rates = (1 + 0.5 * (edges[1:] + edges[:-1]) / 2)[None]
    np.testing.assert_allclose(curve_through_cells(rates, edges, times, cumulative=False)[0], 1 + 0.5 * times)


def test_vector_exponential():
    values = np.linspace(-30, 20, 2001)[None]
    np.testing.assert_allclose(relative_rates(values.copy(), False), np.exp(values), rtol=1e-11)


def test_a_tree_finds_a_box_in_time_and_a_covariate():
    rng, rows = np.random.default_rng(0), 6000
    bins = rng.integers(0, 20, (rows, 2)).astype(np.uint16)
    truth = 0.02 * np.where((bins[:, 1:] > 11) & (np.arange(10) > 3), 5.0, 1.0)
    hits = rng.random((rows, 10)) < truth
    cell = np.where(hits.any(axis=1), hits.argmax(axis=1), 9)
    expected, luck = 0.02 * (np.arange(10) <= cell[:, None]), np.ones(200)
    splits, values, clear = trees.grow(
        bins, 20, expected, cell, hits.any(axis=1) * 1.0, np.arange(rows), np.arange(2), luck, 0.1, 1.0
    )
    assert clear
    fitted = np.full((rows, 10), 0.02)
    trees.multiply(fitted, bins, splits[None], np.exp(values)[None])
    assert np.abs(np.log(fitted / truth)).mean() < 0.1
