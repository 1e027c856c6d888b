"""The one rule for wild values: slips of the keyboard, so far from the rest that they would decide a fit."""

from dataclasses import replace
from functools import reduce

import numpy as np

from ..arrays import Floats
from .block import Block
from .encoding import Encoding
from .source import Source

# A value is wild if a gap this many times the others' range lies between. The longest tails met in real
# measurements, such as those of a log-normal with a spread of 3, have no such gap.
_GAP = 100
_MOST_SHARE, _MOST = 0.02, 200  # of the rows, at each end: more are part of the distribution
GROUP_ROWS = 5  # a far value that this many subjects share is meant: a high dose, or a code for "never"
_FEWEST_ROWS = 10  # with fewer, there is no bulk to be far from
_PROBED_ROWS = 200  # enough for quartiles that lie in the bulk


def bulk_widths(x: Floats) -> Floats:
    """For each column of a chunk, a quick lower bound on the range of its values that are not wild."""
    if not len(x):
        return np.full(x.shape[1], np.inf)
    probe = np.sort(x[:: max(len(x) // _PROBED_ROWS, 1)], axis=0)
    present, every = np.count_nonzero(~np.isnan(probe), axis=0), np.arange(x.shape[1])
    widths: Floats = np.nan_to_num(probe[3 * present // 4, every] - probe[present // 4, every])
    for j in np.flatnonzero(widths == 0):  # a flag is common, and must not cost a pass over the data
        low, high = np.fmin.reduce(x[:, j]), np.fmax.reduce(x[:, j])
        if not ((x[:, j] > low) & (x[:, j] < high)).any():
            widths[j] = high - low if high > low else np.inf
    return widths


def without_wild_values(source: Source, widths: Floats) -> Encoding:
    """The source's encoding, with the range and mean of a covariate that has wild values taken from the rest.

    `widths` are the least `bulk_widths` of each column of the user's table.
    """
    covariates, rows = list(source.encoding.covariates), source.facts.rows
    suspects = [
        j for j, c in enumerate(covariates) if not c.levels and _GAP * widths[c.column] < c.high - c.low
    ]
    if rows < _FEWEST_ROWS or not suspects:
        return source.encoding
    most = int(np.clip(_MOST_SHARE * rows, 2, _MOST))
    parts = source.map(lambda block: _tails(_by_subject(block, suspects), most + GROUP_ROWS))
    tails = reduce(lambda a, b: _tails(np.vstack([a, b]), most + GROUP_ROWS), parts)
    for j, values in zip(suspects, tails.T, strict=True):
        seen, usual = (covariates[j].low, covariates[j].high), _usual_range(values[~np.isnan(values)], most)
        if usual and usual != seen:
            covariates[j] = replace(covariates[j], low=usual[0], high=usual[1], wild=seen)
    return _with_held_means(source, replace(source.encoding, covariates=tuple(covariates)))


def _by_subject(block: Block, columns: list[int]) -> Floats:
    """These columns, with a value once for each subject that has it, up to the size of a group."""
    x = block.x[:, columns]
    x[~block.opens[:, None] & (x == np.roll(x, 1, axis=0))] = np.nan
    return np.repeat(x, np.clip(block.subject_copies, 1, GROUP_ROWS).astype(np.int64)[block.subject], axis=0)


def _tails(values: Floats, count: int) -> Floats:
    """The `count` least and greatest values of each column, in order, with NaN last."""
    values = np.sort(values, axis=0)
    if len(values) <= 2 * count:
        return values
    top = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - count, count)
    return np.vstack([values[:count], np.take_along_axis(values, top + np.arange(count)[:, None], axis=0)])


def _usual_range(values: Floats, most: int) -> tuple[float, float] | None:
    """Grow the range of all but the `most` outer sorted values at each end, until only wild ones are left."""
    if len(values) < 2 * most + 2 or values[most] == values[-most - 1]:
        return None
    shared = values[: 1 - GROUP_ROWS][values[: 1 - GROUP_ROWS] == values[GROUP_ROWS - 1 :]]
    low, high = shared.min(initial=values[most]), shared.max(initial=values[-most - 1])
    while True:
        reach = _GAP * (high - low)
        near = values[(values >= low - reach) & (values <= high + reach)]
        if (near[0], near[-1]) == (low, high):
            return float(low), float(high)
        low, high = near[0], near[-1]


def _with_held_means(source: Source, encoding: Encoding) -> Encoding:
    def sums(block: Block) -> tuple[Floats, Floats]:
        return block.weight @ np.nan_to_num(encoding.held(block.x)), block.weight @ ~np.isnan(block.x)

    if not any(covariate.wild for covariate in encoding.covariates):
        return encoding
    means = zip(encoding.covariates, np.divide(*source.total(sums)).tolist(), strict=True)
    return replace(encoding, covariates=tuple(replace(c, typical=m) if c.wild else c for c, m in means))
