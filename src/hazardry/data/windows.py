"""When each group of subjects was observed: each level, each side of a flag, and bands of a measurement."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, kernel
from .block import Block
from .encoding import Covariate, Encoding

# A measurement's groups: its least value, so many bands up to its mean and as many above, its greatest value,
# and missing. Cutting at the mean keeps a skewed one from crowding into one band.
_BANDS = 6
_MEASURED, _FLAG = 2 * _BANDS + 3, 3
_FEWEST_SUBJECTS = 5  # the times of fewer are personal, and are not kept
_TILE = 256  # rows at a time, which stay in the cache whichever way `x` lies in memory


@dataclass(frozen=True)
class Window:
    """One covariate's groups, with missing last."""

    times: Floats  # (2, groups): the first entry and the last exit, or NaN where too few tell

    @classmethod
    def union(cls, covariate: Covariate, parts: Sequence[tuple[Covariate, "Window"]]) -> "Window":
        """From parts of the data. Each has its own bands of a measurement, so those are left unknown."""
        same = [
            w.times
            for c, w in parts
            if w.is_category(c) and (c.low, c.high) == (covariate.low, covariate.high)
        ]
        if not same or not all(w.is_category(c) for c, w in parts):
            return cls(np.full((2, len(covariate.levels) + 1 if covariate.levels else _MEASURED), np.nan))
        return cls(np.array([np.fmin.reduce(same)[0], np.fmax.reduce(same)[1]]))

    def suits(self, covariate: Covariate) -> bool:
        sizes = (len(covariate.levels) + 1,) if covariate.levels else (_FLAG, _MEASURED)
        return self.times.shape in [(2, size) for size in sizes]

    def is_flag(self, covariate: Covariate) -> bool:
        return covariate.levels is None and self.times.shape[1] == _FLAG

    def is_category(self, covariate: Covariate) -> bool:
        return covariate.levels is not None or self.is_flag(covariate)

    def at(self, covariate: Covariate, values: Floats) -> Floats:
        """Shape (2, values), for coded values."""
        if covariate.levels is not None:
            group = np.where(np.isnan(values), -1, values).astype(np.int64)
        elif self.is_flag(covariate):
            group = np.where(np.isnan(values), -1, values > (covariate.low + covariate.high) / 2)
        else:
            group = _bands(np.array(values), covariate.low, covariate.typical, covariate.high)
        return self.times[:, group]


@dataclass(frozen=True)
class GroupTimes:
    """The groups of all covariates in turn, as sums over blocks."""

    extremes: Floats  # (2, groups): minus the first entry, and the last exit
    subjects: Floats  # (2, groups): those who begin in the group, and those who end in it

    @classmethod
    def of(cls, encoding: Encoding, block: Block) -> "GroupTimes":
        covariates, copies = encoding.covariates, block.weight if block.copies is None else block.copies
        ranges = np.reshape([(c.low, c.typical, c.high, c.levels is None) for c in covariates], (-1, 4))
        start, stop, copies = map(np.ascontiguousarray, (block.start, block.stop, copies))
        rows = start, stop, copies, np.ascontiguousarray(block.opens), block.closes
        return cls(*np.split(_tally(block.x, *rows, ranges, _offsets(encoding)).T, 2))

    def __add__(self, other: "GroupTimes") -> "GroupTimes":
        return GroupTimes(np.maximum(self.extremes, other.extremes), self.subjects + other.subjects)

    def windows(self, encoding: Encoding) -> tuple[Window, ...]:
        parts = np.split(np.vstack([self.extremes, self.subjects]), _offsets(encoding)[1:], axis=1)
        return tuple(_window(c, part) for c, part in zip(encoding.covariates, parts[:-1], strict=True))


def _window(covariate: Covariate, tally: Floats) -> Window:
    if covariate.levels is None and np.isinf(tally[1, 1:-2]).all():
        tally = tally[:, [0, -2, -1]]
    elif covariate.levels is None:  # a value counts as observed while there are some on both sides of it
        sides = [
            np.vstack([np.maximum.accumulate(bands[:2], axis=1), bands[2:].cumsum(axis=1)])
            for bands in (tally[:, :-1], tally[:, -2::-1])
        ]
        tally = np.c_[np.minimum(sides[0], sides[1][:, ::-1]), tally[:, -1]]
    return Window(np.where(tally[2:].max(axis=0) >= _FEWEST_SUBJECTS, tally[:2] * [[-1], [1]], np.nan))


def _offsets(encoding: Encoding) -> Ints:
    return np.cumsum([0, *(len(c.levels) + 1 if c.levels else _MEASURED for c in encoding.covariates)])


@kernel
def _band(value: float, low: float, mean: float, high: float) -> int:
    """Without branches, so that many values go at once."""
    side = mean - low if value < mean else high - mean
    inner = 1.0 + min(np.floor(_BANDS * (1 + (value - mean) / side)), 2.0 * _BANDS - 1)
    band = 0.0 if value <= low else _MEASURED - 2.0 if value >= high else inner
    return int(_MEASURED - 1.0 if np.isnan(value) else band)


@kernel
def _bands(values: Floats, low: float, mean: float, high: float) -> Ints:
    return np.array([_band(value, low, mean, high) for value in values], dtype=np.int64)


@kernel
def _tally(
    x: Floats,
    start: Floats,
    stop: Floats,
    copies: Floats,
    opens: Bools,
    closes: Bools,
    ranges: Floats,
    offsets: Ints,
) -> Floats:
    """Shape (groups, 4): minus the first entry, the last exit, and the subjects who begin and end there."""
    tally, own, rows = np.zeros((offsets[-1], 4)), np.empty(_TILE), np.empty((_TILE, 4))
    tally[:, :2], groups = -np.inf, np.empty(_TILE, np.uint64)
    for first in range(0, len(x), _TILE):
        size = min(_TILE, len(x) - first)
        for i in range(size):
            k = first + i
            rows[i, 0], rows[i, 1] = -start[k], stop[k]
            rows[i, 2], rows[i, 3] = copies[k] * opens[k], copies[k] * closes[k]
        for j in range(len(ranges)):
            (low, mean, high, numeric), offset, values = ranges[j], offsets[j], x[first : first + size, j]
            for i in range(size):
                own[i] = values[i]
            if numeric:
                for i in range(size):
                    groups[i] = offset + _band(own[i], low, mean, high)
            else:
                for i in range(size):
                    groups[i] = offsets[j + 1] - 1 if np.isnan(own[i]) else offset + int(own[i])
            for i in range(size):
                g = groups[i]
                tally[g, 0], tally[g, 1] = max(tally[g, 0], rows[i, 0]), max(tally[g, 1], rows[i, 1])
                tally[g, 2] += rows[i, 2]
                tally[g, 3] += rows[i, 3]
    return tally
