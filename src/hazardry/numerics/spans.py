"""Sums over the rows at risk at each time, and over the times at which each row is at risk.

Both are running sums, so a row costs the same however long it stays. They carry their rounding errors along:
a plain running sum is ruined for everyone once a row of enormous risk has been added and taken out again.
Arrays have one line for each quantity summed, and rows or times along the last axis.
"""

import numpy as np

from ..arrays import Floats, Ints, kernel


class Spans:
    """Row i is present at the positions first[i] <= k < last[i], out of `count`."""

    def __init__(self, first: Ints, last: Ints, count: int) -> None:
        self.first, self.last, self.count = first, last, count

    def at_risk(self, values: Floats) -> Floats:
        """From shape (lines, rows) to (lines, count): the sum over the rows present at each position."""
        result = np.empty((len(values), self.count))
        _at_risk(self.first, self.last, np.ascontiguousarray(values), np.empty((self.count, 2)), result)
        return result

    def along(self, values: Floats) -> Floats:
        """From shape (lines, count) to (lines, rows): the sum over each row's positions."""
        result = np.empty((len(values), len(self.first)))
        _along(self.first, self.last, np.ascontiguousarray(values), np.zeros((self.count + 1, 2)), result)
        return result


@kernel
def _add(total: float, error: float, value: float) -> tuple[float, float]:
    """A sum, and its error so far plus what this addition lost (Knuth's two-sum)."""
    result = total + value
    part = result - total
    return result, error + ((total - (result - part)) + (value - part))


@kernel
def _at_risk(first: Ints, last: Ints, values: Floats, changes: Floats, result: Floats) -> None:
    for line in range(len(values)):
        changes[:] = 0.0
        for i in range(len(first)):
            if last[i] > first[i]:
                k = last[i] - 1
                changes[k, 0], changes[k, 1] = _add(changes[k, 0], changes[k, 1], values[line, i])
                k = first[i] - 1
                if k >= 0:
                    changes[k, 0], changes[k, 1] = _add(changes[k, 0], changes[k, 1], -values[line, i])
        total = error = 0.0
        for k in range(len(changes) - 1, -1, -1):
            total, error = _add(total, error + changes[k, 1], changes[k, 0])
            result[line, k] = total + error


@kernel
def _along(first: Ints, last: Ints, values: Floats, before: Floats, result: Floats) -> None:
    for line in range(len(values)):
        total = error = 0.0
        for k in range(len(before) - 1):
            total, error = _add(total, error, values[line, k])
            before[k + 1, 0], before[k + 1, 1] = total, error
        for i in range(len(first)):
            low, high = first[i], last[i]
            result[line, i] = (before[high, 0] - before[low, 0]) + (before[high, 1] - before[low, 1])
