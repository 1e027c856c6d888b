"""Numbers that stand for what rows contain, so that equal rows can be found without comparing them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Keys

_HASHED_COLUMNS = 256  # at a time, so that wide data are not copied whole


def column_keys(columns: Iterable[NDArray[Any]], rows: int) -> Keys:
    key = np.zeros(rows, dtype=np.uint64)
    for values in columns:
        key = mix(key + (values.view(np.uint64) if values.dtype.kind == "f" else values.astype(np.uint64)))
    return key


def covariate_keys(x: Floats) -> Keys:
    key = np.zeros(len(x), dtype=np.uint64)
    for first in range(0, x.shape[1], _HASHED_COLUMNS):
        bits = np.nan_to_num(x[:, first : first + _HASHED_COLUMNS], nan=np.inf).view(np.uint64)
        key = key + mix(bits + mix(np.arange(first, first + bits.shape[1], dtype=np.uint64))).sum(axis=1)
    return key


def keyed_sums(keys: Keys, values: Keys) -> tuple[Keys, Keys]:
    """The distinct keys in order, and the values of each added up."""
    position, distinct = pd.factorize(keys, sort=True)
    sums = np.zeros(len(distinct), dtype=np.uint64)
    np.add.at(sums, position, values)
    return np.asarray(distinct), sums


def mix(key: Keys) -> Keys:
    """Scramble 64-bit numbers (the SplitMix64 finaliser)."""
    key = key + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        key ^= key >> np.uint64(shift)
        key *= np.uint64(factor)
    return key ^ (key >> np.uint64(31))
