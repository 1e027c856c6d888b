"""Running sums against tables of rows by times."""

import numpy as np
import pytest

from hazardry.numerics.cells import CellSpans
from hazardry.numerics.spans import Spans


@pytest.mark.parametrize("seed", range(5))
def test_cell_sums_equal_a_table_of_overlaps(seed):
    rng = np.random.default_rng(seed)
    edges = np.array([0, 1, 2, 4, 7.0])
    start, stop = np.sort(rng.integers(15, size=(2, 60)) / 2, axis=0)  # on edges, between them, and empty
    table = (np.minimum(stop[:, None], edges[1:]) - np.maximum(start[:, None], edges[:-1])).clip(0)
    spans, by_row, by_cell = CellSpans(edges, start, stop), rng.normal(size=(3, 60)), rng.normal(size=(3, 4))
    np.testing.assert_allclose(spans.at_risk(by_row), by_row @ table, atol=1e-12)
    np.testing.assert_allclose(spans.along(by_cell), by_cell @ table.T, atol=1e-12)


def test_an_enormous_value_leaves_no_trace():
    spans = Spans(np.array([0, 1, 2]), np.array([3, 2, 3]), 3)
    values = np.array([[0.1, 1e22, 0.3]])
    np.testing.assert_allclose(spans.at_risk(values), [[0.1, 1e22, 0.4]], rtol=1e-14)
    np.testing.assert_allclose(spans.along(values), [[1e22, 1e22, 0.3]], rtol=1e-14)
