"""Events on rows of zero length: on the day of entry, or on the same day as another event."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools
from ..numerics.ties import rounding
from .block import Block

_STAGGER = 1e-6  # of the time so far: far above rounding, so that they are not tied, and too little to see


def needs_room(block: Block) -> Bools:
    """The rows of zero length that take time after their start. The others share the time just before."""
    follows = ~block.opens & (block.start - np.roll(block.stop, 1) <= rounding(block.start, 0.0))
    shares = follows & (np.roll(block.leaves, 1) | ~block.closes)
    return np.asarray((block.stop == block.start) & ~shares)


def with_lengths(block: Block, step: float) -> Block:
    """The rows with a length each, given the recording `step`.

    An event at entry gets half a step. Several events at one time come in a quick run that ends at that time,
    so each counts by then, and the subject is at risk once for each.
    """
    start, stop = block.start.copy(), block.stop + step / 2 * needs_room(block)
    while (late := ~block.opens & (start < np.roll(stop, 1) - rounding(start, 0.0))).any():
        start[late] = np.roll(stop, 1)[late]
        stop = np.maximum(stop, start)
    heads = np.flatnonzero(stop > start)  # each begins a run, with the rows of zero length that follow it
    run = np.searchsorted(heads, np.arange(len(block)), side="right") - 1
    sizes, length = np.bincount(run), (stop - start)[heads]
    gap = np.minimum(_STAGGER * (stop[heads] - start[block.first][block.subject[heads]]), length / sizes / 2)
    stop = stop - gap[run] * ((heads + sizes - 1)[run] - np.arange(len(block)))
    start = np.where(heads[run] == np.arange(len(block)), start, np.roll(stop, 1))
    lower = None if block.lower is None else np.where(block.lower < block.stop, block.lower, stop)
    return replace(block, start=start, stop=stop, lower=lower)
