import numpy as np
import pytest

from hazardry.numerics.products import weighted_products


@pytest.mark.parametrize("sizes", [(), (1,), (9, 2, 1, 5)])
@pytest.mark.parametrize("rows", [1, 1100])
def test_weighted_products_are_the_plain_sums(sizes, rows):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes).astype(np.int64)
    features, channels, lines = (
        rng.normal(size=(7, rows)),
        rng.normal(size=(rows, 5)),
        rng.normal(size=(2, rows)),
    )
    chosen, pair = rng.integers(7, size=len(group)), rng.integers(3, size=(len(sizes), len(sizes)))
    pair, weights = np.maximum(pair, pair.T), rng.normal(size=(3, rows))
    square, cross = weighted_products(features, chosen, group, weights, pair, channels, lines)
    each = weights[pair[np.ix_(group, group)]]
    expected = np.einsum("ai,bi,abi->ab", features[chosen], features[chosen], each)
    np.testing.assert_allclose(square, expected, atol=1e-10)
    np.testing.assert_allclose(cross, features @ np.c_[channels, lines.T], atol=1e-10)
