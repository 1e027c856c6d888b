"""The area under chances, from each row's own `given`: mean life, and time spent in a state."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats
from .question import Question
from .time_grid import GAUSS


def area(chances: Callable[[Floats], Floats], question: Question, grid: Floats) -> Floats:
    """Shape (rows, times, lines): whole cells of the grid, and a part of one at either end.

    `chances` takes times of shape (rows, times), or (1, times) for times that all rows share.
    """

    def over(left: Floats, right: Floats) -> Floats:
        points = np.hstack([left + share * (right - left) for share in GAUSS])
        heights = chances(points)
        if question.discount:
            waited = np.maximum(points - start, 0.0)
            heights = heights * np.exp(-question.discount * waited)[:, :, None]
        first, second = np.split(heights, 2, axis=1)
        return np.asarray((first + second) / 2 * (right - left)[:, :, None])

    start = question.given[:, None]
    stop = np.maximum(question.at, start)
    first = np.minimum(np.searchsorted(grid, start), len(grid) - 1)
    last = np.maximum(np.searchsorted(grid, stop, side="right") - 1, first)
    whole = over(grid[None, :-1], grid[None, 1:]) * (np.arange(len(grid) - 1) >= first)[:, :, None]
    totals = np.cumsum(np.pad(whole, ((0, 0), (1, 0), (0, 0))), axis=1)
    result = np.take_along_axis(totals, last[:, :, None], axis=1) + over(np.minimum(grid[last], stop), stop)
    if (grid[first] > start).any():
        reached = np.where(stop < grid[first], stop, np.maximum(grid[first], start))
        result += over(np.broadcast_to(start, reached.shape), reached)
    return np.asarray(result)
