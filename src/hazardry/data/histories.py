"""Whole data sets in memory, in order of subject and time, for methods that cut follow-up anew."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..numerics.ties import rounding
from .chunks import Partitions
from .encoding import Encoding
from .outcome import Fields


@dataclass(frozen=True)
class History:
    fields: Fields  # of the outcome, always with a start
    subject: Ints  # increasing, from 0
    rows: Ints  # where each row was in the user's data

    @classmethod
    def of(cls, fields: Fields) -> "History":
        count = len(fields["time"])
        fields = {"start": np.zeros(count), **fields}
        subject = pd.factorize(fields["id"], sort=True)[0] if "id" in fields else np.arange(count)
        order = np.lexsort((fields["time"], fields["start"], subject))
        order = order[((fields["time"] > fields["start"]) | fields["event"])[order]]
        return cls({name: values[order] for name, values in fields.items()}, subject[order], order)

    @property
    def start(self) -> Floats:
        return self.fields["start"]

    @property
    def stop(self) -> Floats:
        return self.fields["time"]


def spread(first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """Every pair (k, n) with first[k] <= n < last[k]."""
    counts = np.maximum(last - first, 0)
    owner = np.repeat(np.arange(len(first)), counts)
    return owner, np.arange(len(owner)) + (first - np.cumsum(counts) + counts)[owner]


def censored_at(fields: Fields, limit: float | Floats) -> dict[str, NDArray[Any]]:
    """The outcome as it was known at `limit`. Rows that start later must still be removed."""
    cut, late = dict(fields), fields["time"] - rounding(fields["time"], 0.0) > limit
    cut["event"] = fields["event"] & ~late
    cut["time"] = np.where(late, np.minimum(fields.get("lower", np.inf), limit), fields["time"])
    if "lower" in fields:
        cut["lower"] = np.minimum(fields["lower"], cut["time"])
    if "to_state" in fields:
        cut["to_state"] = np.where(late, fields["from_state"], fields["to_state"])
    return cut


def as_outcome(fields: Fields) -> NDArray[np.void]:
    y = np.empty(len(fields["time"]), [(name, values.dtype) for name, values in fields.items()])
    for name, values in fields.items():
        y[name] = values
    return y


def gathered(partitions: Partitions, encoding: Encoding) -> tuple[Floats, Fields]:
    """The coded covariates and the outcome of all the rows, as they were given."""
    chunks = list(partitions.map(lambda chunk: chunk))
    fields = {name: np.concatenate([chunk.outcome[name] for chunk in chunks]) for name in chunks[0].outcome}
    return np.concatenate([encoding.recode(chunk.table) for chunk in chunks]), fields
