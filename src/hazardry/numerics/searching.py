"""NumPy's searches, for arrays that outgrow the processor's cache."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints

_CACHED = 1 << 14  # among fewer values, a search in any order is as quick as sorting first


def search_sorted(known: NDArray[Any], values: NDArray[Any], side: Literal["left", "right"] = "left") -> Ints:
    """`np.searchsorted`. Taken in order, each search finds in the cache what the last one read."""
    flat = np.ravel(values)
    if min(len(known), len(flat)) < _CACHED or (flat[1:] >= flat[:-1]).all():
        return np.searchsorted(known, values, side)
    order, places = np.argsort(flat), np.empty(len(flat), np.int64)
    places[order] = np.searchsorted(known, flat[order], side)
    return places.reshape(np.shape(values))


def unique_integers(values: Ints) -> Ints:
    """`np.unique`, which hashes integers, and is then many times slower than a sort if most are distinct."""
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]
