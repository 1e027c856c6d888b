import numpy as np
import pytest

from hazardry.numerics.ridge import solve_ridge


def problem(size):
    """With information that is singular, and its exact answers."""
    rng = np.random.default_rng(size)
    root, variances = rng.normal(size=(size, size // 2 + 1)), 10.0 ** rng.uniform(-6, 3, size)
    information, linear = root @ root.T, root @ rng.normal(size=size // 2 + 1)
    inverse = np.linalg.inv(information + np.diag(1 / variances))
    return (information, linear, variances), inverse @ linear, inverse.diagonal()


@pytest.mark.parametrize("size", [1, 6, 41])
def test_it_agrees_with_the_inverse_where_the_information_is_singular(size):
    system, *exact = problem(size)
    np.testing.assert_allclose(solve_ridge(*system, 0.0), exact, rtol=1e-7)


@pytest.mark.parametrize("size", [6, 41, 120])
def test_setting_faint_coefficients_apart_moves_none_by_much_of_its_error(size):
    system, mean, spread = problem(size)
    assert (system[0].diagonal() * system[2] < 0.02).any()
    found = solve_ridge(*system, 0.02)
    assert (np.abs(found[0] - mean) < 0.01 * np.sqrt(spread)).all()
    np.testing.assert_allclose(found[1], spread, rtol=0.02)
