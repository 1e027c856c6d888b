"""The times at which integrals are cut. They depend on the fit alone, never on the times asked for."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Bools, Floats
from ..data.facts import Facts
from ..numerics.ties import rounding

# Shares of the fitted range: even, and closer together near the origin, where hazards change fastest.
_SHARES = np.union1d(np.linspace(0, 1, 81)[8:], np.geomspace(1e-7, 0.1, 61)[:-1])
_GROWTH = 1.05  # of the cells past the last follow-up, so that a far time needs only hundreds
_LEFT_LIMIT = 2  # how far before a jump its left limit is read, in units of rounding
_BATCH_CELLS = 1 << 20  # keeps each working array near 8 MB
GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)  # Gauss-Legendre's two points: never on a cell's edge
QUANTILE_SPLIT = 4  # quantiles interpolate along a line, so they need finer cells than areas do


def nodes(facts: Facts, jumps: Floats, until: float, split: int = 1) -> Floats:
    """Increasing times from the origin to the first that reaches `until`. Every jump is one of them.

    `split` cuts each cell into that many.
    """
    span = facts.end - facts.origin
    cells = int(np.ceil(np.log1p(max(until - facts.end, 0) / span * 4) / np.log(_GROWTH)))
    beyond = span / 4 * (_GROWTH ** np.arange(cells + 2) - 1)
    grid: Floats = np.r_[facts.origin, facts.origin + span * _SHARES[:-1], facts.end + beyond]
    grid = np.interp(np.arange((len(grid) - 1) * split + 1) / split, np.arange(len(grid)), grid)
    if len(jumps):  # a node that only rounding tells from a jump would split it off its left limit
        near = 2 * _LEFT_LIMIT * rounding(grid, facts.origin)
        nearest = jumps[np.minimum(np.searchsorted(jumps, grid - near), len(jumps) - 1)]
        grid = np.union1d(grid[np.abs(nearest - grid) > near], np.r_[facts.origin, jumps])
    return grid[: max(int(np.searchsorted(grid, until - rounding(until, facts.origin))), 1) + 1]


def with_left_limits(grid: Floats, jumps: Floats) -> Floats:
    """The grid with a time just before each jump, which parts the jump from what is continuous."""
    inside = jumps[(jumps > grid[0]) & (jumps <= grid[-1])]
    return np.union1d(grid, np.maximum(inside - _LEFT_LIMIT * rounding(inside, grid[0]), grid[0]))


def in_atoms(times: Floats, atoms: Floats) -> Bools:
    """Whether each time lies in the cell of a spike."""
    return np.asarray(((times[:, None] > atoms[:, 0]) & (times[:, None] <= atoms[:, 1])).any(axis=1))


def outside_atoms(times: Floats, atoms: Floats) -> Floats:
    """The times, with any in the cell of a spike moved to just before it."""
    for lower, upper in atoms[np.argsort(-atoms[:, 0])]:
        times = np.where((times > lower) & (times <= upper), lower, times)
    return times


def crossing_times(total: Floats, grid: Floats, jumps: Floats, shares: Floats) -> Floats:
    """When the risk 1 - exp(-total) of each row first reaches each share on the grid, or infinity."""
    each, is_jump = np.arange(len(total)), np.isin(grid, jumps)
    result = np.empty((len(total), len(shares)))
    for k, target in enumerate(-np.log1p(-shares)):
        reached = total >= target
        after = np.maximum(reached.argmax(axis=1), 1)
        rise = np.maximum(total[each, after] - total[each, after - 1], np.finfo(float).tiny)
        early = np.clip(total[each, after] - target, 0.0, rise) / rise * ~is_jump[after]
        result[:, k] = np.where(reached[:, -1], grid[after] - early * (grid[after] - grid[after - 1]), np.inf)
    return result


def batches(rows: int, width: int) -> Iterator[slice]:
    """Slices of the rows, small enough to hold `width` values for each."""
    size = max(_BATCH_CELLS // max(width, 1), 1)
    return (slice(first, first + size) for first in range(0, rows, size))
