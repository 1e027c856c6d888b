"""Time cells: the events and exposure in each, and the smooth curve that keeps a hazard's mean in each."""

import numpy as np
import scipy  # its parts load on first use, and prediction needs none

from ..arrays import Floats, Ints, kernel, vector_kernel
from .spans import Spans


def cell_of(edges: Floats, times: Floats) -> Ints:
    """The cell (edges[k], edges[k + 1]] of each time; times outside go to the nearest cell."""
    return np.searchsorted(edges[1:-1], times, side="left")


def integrate_rows(rates: Floats, edges: Floats, start: Floats, stop: Floats) -> Floats:
    """The integral of each row's rates over (start, stop]."""
    return _integrate_rows(*map(np.ascontiguousarray, (rates, edges, start, stop)))


@vector_kernel
def _integrate_rows(rates: Floats, edges: Floats, start: Floats, stop: Floats) -> Floats:
    totals, left, right = np.empty(len(start)), edges[:-1], edges[1:]
    for i in range(len(start)):
        total = 0.0
        for c in range(len(right)):
            overlap = min(stop[i], right[c]) - max(start[i], left[c])
            total += rates[i, c] * overlap if overlap > 0 else 0.0
        totals[i] = total
    return totals


def curve_through_cells(rates: Floats, edges: Floats, times: Floats, cumulative: bool) -> Floats:
    """The hazard, or its integral, at `times`, from its means over cells, of shape (rows, cells).

    The hazard is linear in each cell and keeps that cell's mean. Its slope comes from the neighbours, and is
    limited so that the curve never overshoots them: it stays positive, and a jump stays a jump.
    """
    cells = cell_of(edges, times)
    return _curve(np.ascontiguousarray(rates), edges, cells, times - edges[cells], cumulative)


@kernel
def _curve(rates: Floats, edges: Floats, cells: Ints, offsets: Floats, cumulative: bool) -> Floats:
    rows, count = rates.shape
    result, before, widths = np.empty((rows, len(cells))), np.zeros(count + 1), np.empty(count)
    middles, shares, levers = np.empty(len(cells), np.uint64), np.empty(len(cells)), np.zeros(len(cells))
    for c in range(count):
        widths[c] = edges[c + 1] - edges[c]
    last, one = 0, np.uint64(1)  # unsigned positions spare a check for negative ones
    for k, c in enumerate(cells):
        m = max(min(max(c, 1), count - 2), 0)  # an end cell borrows its neighbour's slope
        middles[k], shares[k], last = m, min(offsets[k] / widths[c], 1.0), max(last, c)
        if count > 2:
            levers[k] = widths[c] / (edges[m + 2] + edges[m + 1] - edges[m] - edges[m - 1])
    for i in range(rows):
        total = 0.0
        for c in range(last if cumulative else 0):
            total += rates[i, c] * widths[c]
            before[c + 1] = total
        for k in range(len(cells)):
            own, mid, share = np.uint64(cells[k]), middles[k], shares[k]
            rate, rise = rates[i, own], 0.0  # from the cell's middle to its right edge
            if count > 2:
                left, right = rates[i, mid] - rates[i, mid - one], rates[i, mid + one] - rates[i, mid]
                size = min(abs(left + right) * levers[k], abs(left), abs(right), rate)
                rise = np.copysign(size, left) * (left * right > 0)
            if cumulative:
                result[i, k] = before[own] + widths[own] * share * (rate - rise * (1 - share))
            else:
                result[i, k] = rate + rise * (2 * share - 1)
    return result


class CellSpans:
    """As `Spans` for the cells between `edges`, each counted by the time that the row spends in it."""

    def __init__(self, edges: Floats, start: Floats, stop: Floats) -> None:
        self.cell = cell_of(edges, stop)  # where each row stops
        entry = np.minimum(np.searchsorted(edges, start), self.cell + 1)  # the first edge reached
        self._widths = np.diff(edges)
        self._whole = Spans(np.minimum(entry, self.cell), self.cell, len(self._widths))
        head = np.where(entry > self.cell, 0.0, edges[entry] - start)
        tail = stop - np.maximum(edges[self.cell], start)
        cells = np.c_[np.maximum(entry - 1, 0), self.cell].ravel()
        self._ends = scipy.sparse.csc_array(
            (np.c_[head, tail].ravel(), cells, 2 * np.arange(len(stop) + 1)), (len(self._widths), len(stop))
        )

    def at_risk(self, values: Floats) -> Floats:
        return np.asarray(self._whole.at_risk(values) * self._widths + (self._ends @ values.T).T)

    def along(self, values: Floats) -> Floats:
        return np.asarray(self._whole.along(values * self._widths) + values @ self._ends)


def time_at_risk(edges: Floats, start: Floats, stop: Floats) -> Floats:
    """Each row's time in each cell. This table is for a bounded number of rows, never a whole cohort."""
    overlap: Floats = np.minimum(stop[:, None], edges[1:]) - np.maximum(start[:, None], edges[:-1])
    np.maximum(overlap, 0.0, out=overlap)
    return overlap
