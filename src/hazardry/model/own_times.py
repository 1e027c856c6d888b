"""A hazard that is linear within time cells, read at each row's own times."""

import numpy as np

from ..arrays import Floats, Ints, kernel
from ..numerics.cells import cell_of, curve_through_cells


def cells_at_own_times(rates: Floats, edges: Floats, times: Floats, cumulative: bool) -> Floats:
    """As `curve_through_cells`, for `times` of shape (rows, times)."""
    closing = curve_through_cells(rates, edges, edges[1:], cumulative=False)
    rates, times = np.ascontiguousarray(rates), np.ascontiguousarray(times)
    return _read(rates, closing, edges, cell_of(edges, times), times, cumulative)


@kernel
def _read(
    rates: Floats, closing: Floats, edges: Floats, cells: Ints, times: Floats, cumulative: bool
) -> Floats:
    """`closing` is the hazard at the right edge of each cell, which with the mean fixes its line."""
    result, before = np.empty(times.shape), np.zeros(len(edges))
    for i in range(len(times)):
        for c in range(len(edges) - 1):
            before[c + 1] = before[c] + rates[i, c] * (edges[c + 1] - edges[c])
        for k in range(times.shape[1]):
            c = cells[i, k]
            width, rise = edges[c + 1] - edges[c], closing[i, c] - rates[i, c]
            share = min((times[i, k] - edges[c]) / width, 1.0)
            if cumulative:
                result[i, k] = before[c] + width * share * (rates[i, c] - rise * (1 - share))
            else:
                result[i, k] = rates[i, c] + rise * (2 * share - 1)
    return result
