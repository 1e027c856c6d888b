import numpy as np
import pytest

from hazardry.numerics.searching import search_sorted, unique_integers


@pytest.mark.parametrize("size", [0, 10, 40_000])
def test_they_give_what_numpy_does(size):
    values = np.random.default_rng(0).integers(-size - 1, size + 1, (2, size))
    known = unique_integers(values[0])
    np.testing.assert_array_equal(known, np.unique(values[0]))
    for side in ("left", "right"):
        np.testing.assert_array_equal(
            search_sorted(known, values, side), np.searchsorted(known, values, side)
        )
