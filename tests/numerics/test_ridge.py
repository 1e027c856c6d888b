import numpy as np
import pytest

from hazardry.numerics.ridge import solve_ridge


@pytest.mark.parametrize("size", [1, 6, 41])
@pytest.mark.parametrize("matrices", [(), (3,)])
def test_it_agrees_with_the_inverse_where_the_information_is_singular(size, matrices):
    rng = np.random.default_rng(size)
    root = rng.normal(size=(*matrices, size, size // 2 + 1))
    information, linear = root @ np.swapaxes(root, -1, -2), rng.normal(size=size)
    variances = 10.0 ** rng.uniform(-6, 3, (3, size))
    inverse = np.linalg.inv(information + np.eye(size) / variances[:, None])
    mean, spread = solve_ridge(information, linear, variances)
    np.testing.assert_allclose(mean, inverse @ linear, rtol=1e-7)
    np.testing.assert_allclose(spread, np.diagonal(inverse, axis1=1, axis2=2), rtol=1e-7)


def test_a_problem_that_overflows_spoils_no_other():
    mean, spread = solve_ridge(np.ones((3, 3)), np.ones(3), np.array([[np.inf] * 3, [1.0] * 3]))
    np.testing.assert_allclose([mean[1], spread[1]], [[1 / 4] * 3, [3 / 4] * 3])
