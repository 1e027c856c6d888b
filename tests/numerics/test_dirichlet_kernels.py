from itertools import combinations

import mpmath
import numpy as np
import pytest
from scipy import special

from hazardry.methods.cox_dirichlet.kernels import gamma
from hazardry.methods.cox_dirichlet.kernels.blocks import add_jump_hazards, block_terms, gamma_rate


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def terms(outliving, c):
    gain = np.empty(len(c))
    return *block_terms(outliving, np.log(outliving), c, gain), gain


def alternating_sum(outliving, c):
    """ln I as the paper prints it, with enough digits to survive the cancellation."""
    with mpmath.workdps(100):
        subsets = (K for size in range(len(c) + 1) for K in combinations(c, size))
        total = sum((-1) ** (len(K) + 1) * mpmath.digamma(mpmath.fsum([*outliving, *K])) for K in subsets)
        return mpmath.log(total)


def test_differences_against_high_precision():
    rng = np.random.default_rng(0)
    for a, x, y in zip(log_uniform(rng, 1e-8, 1e9, 60), *log_uniform(rng, 1e-3, 1e3, (2, 60)), strict=True):
        with mpmath.workdps(50):
            z, log_gamma = mpmath.mpf(a), mpmath.loggamma
            cross = float(log_gamma(z + x + y) - log_gamma(z + x) - log_gamma(z + y) + log_gamma(z))
            first, second = (float(mpmath.psi(k, z + x) - mpmath.psi(k, z)) for k in (0, 1))
        assert gamma.digamma_difference(a, x) == pytest.approx(first, rel=1e-14, abs=0)
        assert gamma.trigamma_difference(a, x) == pytest.approx(-second, rel=1e-14, abs=0)
        assert gamma.log_gamma_cross(a, x, y, np.log(a), np.log(x)) == pytest.approx(cross, 1e-14, 1e-16)


def test_small_blocks_against_the_alternating_sum_by_either_route():
    rng, by_series = np.random.default_rng(1), 0
    for _ in range(40):
        outliving, c = log_uniform(rng, 1e-6, 1e8), log_uniform(rng, 1e-3, 1e2, rng.integers(1, 5))
        by_series += gamma_rate(outliving, c) > 0
        whole = alternating_sum([outliving], c)
        assert terms(outliving, c)[0] == pytest.approx(float(whole), abs=1e-12)
        new_c, found = np.array([1e-3, 0.5, 30.0, 1e4]), np.zeros(4)
        add_jump_hazards(outliving, np.log(outliving), c, new_c, found)
        expected = [float(whole - alternating_sum([outliving, k], c)) for k in new_c]
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    assert 10 < by_series < 30


@pytest.mark.parametrize("size", [2, 30, 1000, 100_000])
def test_equal_constraints_give_the_beta_function_on_both_sides_of_the_series_limit(size):
    limit = np.sqrt((size + 1) / 0.024) * (size + 10) - (size - 1) / 2
    for outliving in (1e-7, 1.0, 0.999 * limit, 1.001 * limit):
        with mpmath.workdps(40):
            expected = float(mpmath.log(mpmath.beta(outliving, size)))
            mean = float(mpmath.digamma(mpmath.mpf(outliving) + size) - mpmath.digamma(outliving))
        log_integral, scaled_mean, _ = terms(outliving, np.ones(size))
        assert log_integral == pytest.approx(expected, rel=1e-13, abs=1e-11)
        assert scaled_mean / outliving == pytest.approx(mean, rel=1e-10)


@pytest.mark.parametrize("outliving", [0.3, 800.0, 50_000.0])
def test_a_crowd_of_distinct_constraints_against_a_plain_fine_rule(outliving):
    c = np.exp(np.random.default_rng(2).normal(0, 1, 1500))
    v = np.arange(-5, 7, 0.008)
    u = np.exp(v)
    cu = np.outer(u, c)
    f = v - outliving * u + np.log(-np.expm1(-cu)).sum(axis=1) - np.log(-np.expm1(-u))
    log_integral, _, gain = terms(outliving, c)
    assert log_integral == pytest.approx(special.logsumexp(f) + np.log(0.008), rel=1e-12, abs=1e-10)
    np.testing.assert_allclose(gain, special.softmax(f) @ (1 / special.exprel(cu)), atol=1e-11)
