"""A bounded number of subjects that stand for a data set of any size: what plots and reports look at."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..data.block import Block
from ..data.chunks import Chunk, as_partitions
from ..data.encoding import Encoding
from ..data.outcome import Fields
from ..data.reader import BlockReader
from ..data.sample import stratum_rates
from ..data.table import Table
from ..data.tidy import incomplete_rows
from ..errors import InputError
from ..model.question import Transition

ROWS = 100_000
_CELLS = 5_000_000
_FEWEST_ROWS = 2_000  # however many covariates there are


@dataclass(frozen=True)
class Excerpt:
    """Whole subjects. Unless it is `complete`, their weights are raised to stand for those left out."""

    model: Any  # a Model or a MultiStateModel, in whose coding `x` is
    x: Floats
    outcome: Fields
    complete: bool

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any = None, rows: int = ROWS) -> "Excerpt":
        """From anything that `fit` takes, in two passes. An excerpt is given back as it is."""
        if isinstance(X, Excerpt):
            return X
        if not hasattr(estimator, "model_"):
            raise InputError(
                f"This needs a fitted hazardry estimator, which this {type(estimator).__name__} is not."
            )
        model = estimator.model_
        partitions = as_partitions(X, y, model.encoding.required)
        rows = min(rows, max(_CELLS // max(len(model.encoding.covariates), 1), _FEWEST_ROWS))
        counts = partitions.reduce(_rows_by_stratum, add)
        chances = np.array(stratum_rates(rows, counts)) if rows < counts.sum() else np.ones(2)
        parts = list(partitions.map(partial(_thinned, encoding=model.encoding, chances=chances)))
        x = np.concatenate([x for x, _ in parts])
        if not len(x):
            raise InputError("There are no usable rows to show.")
        outcome = {name: np.concatenate([part[name] for _, part in parts]) for name in parts[0][1]}
        return cls(model, x, outcome, complete=bool(counts.sum() <= rows))

    @cached_property
    def y(self) -> Any:
        fields = [(name, values.dtype) for name, values in self.outcome.items()]
        return np.rec.fromarrays(list(self.outcome.values()), fields).view(np.ndarray)

    @cached_property
    def X(self) -> Any:
        return self.model.encoding.decode(self.x)

    @cached_property
    def representative(self) -> Any:
        """Rows of `X` that need no weights, since each appears about as often as its weight asks."""
        if "weight" not in self.outcome:
            return self.X
        return self.X.iloc[_even_picks(self.outcome["weight"], max(len(self.x), _FEWEST_ROWS))]

    def entrants(self, count: int) -> tuple[Floats, Floats]:
        """The coded first rows of at most `count` subjects who stand for all, and their shares."""
        block = self.block
        x, weight = block.x[block.first], block.weight[block.first]
        order = np.lexsort(x.T[:8]) if x.shape[1] else np.arange(len(x))
        rows, factor = stand_ins(weight, count if x.shape[1] else 1, order)
        return x[rows], weight[rows] * factor / (weight[rows] @ factor)

    @cached_property
    def block(self) -> Block:
        """The clean rows."""
        encoding = self.model.encoding
        coded = replace(encoding, covariates=tuple(replace(c, levels=None) for c in encoding.covariates))
        reader = BlockReader(replace(coded, named=True), self.model.facts)
        return reader(Chunk(Table(self.x, encoding.names, named=True), self.outcome))

    def take(self, rows: Bools) -> "Excerpt":
        return replace(self, x=self.x[rows], outcome={k: v[rows] for k, v in self.outcome.items()})

    def of_transition(self, transition: Transition, estimator: Any) -> "Excerpt":
        """The stays in a transition's first state, with that transition as the event, for its estimator."""
        stays = self.take(self.outcome["from_state"] == transition[0])
        outcome = {name: values for name, values in stays.outcome.items() if not name.endswith("_state")}
        outcome["event"] = outcome["event"] & (stays.outcome["to_state"] == transition[1])
        lasting = outcome["event"] | (outcome["time"] > outcome.get("start", 0.0))
        columns = [self.model.encoding.names.index(name) for name in estimator.model_.encoding.names]
        return Excerpt(estimator.model_, stays.x[:, columns], outcome, self.complete).take(lasting)


def _strata(chunk: Chunk) -> tuple[Ints, Ints]:
    """Each row's subject, and whether that subject ever has an event."""
    event = chunk.outcome["event"]
    subject = pd.factorize(chunk.outcome["id"])[0] if "id" in chunk.outcome else np.arange(len(event))
    return subject, (np.bincount(subject, event) > 0)[subject].astype(np.int64)


def _rows_by_stratum(chunk: Chunk) -> Ints:
    return np.bincount(_strata(chunk)[1], minlength=2)


def _thinned(chunk: Chunk, encoding: Encoding, chances: Floats) -> tuple[Floats, Fields]:
    outcome = dict(chunk.outcome)
    kept = outcome.get("weight", np.ones(len(outcome["time"]))) > 0
    if encoding.missing == "drop":
        kept &= ~incomplete_rows(chunk.table, refuse=False)
    if (chances < 1).any():
        subject, stratum = _strata(chunk)
        # A chunk does not know its place, so its content seeds the draw.
        luck = np.random.default_rng(crc32(outcome["time"].tobytes())).random(len(subject))
        kept &= luck[subject] < chances[stratum]
        outcome["weight"] = outcome.get("weight", 1.0) / chances[stratum]
    return encoding.recode(chunk.table.take(kept)), {name: values[kept] for name, values in outcome.items()}


def stand_ins(sizes: Floats, count: int, order: Ints) -> tuple[Ints, Floats]:
    """At most `count` rows, picked evenly along `order` with chances in proportion to `sizes`.

    Also gives the factor by which to raise each one's weight.
    """
    if len(sizes) <= count:
        return np.arange(len(sizes)), np.ones(len(sizes))
    rows, times_picked = np.unique(order[_even_picks(sizes[order], count)], return_counts=True)
    return rows, times_picked * sizes.sum() / (count * sizes[rows])


def _even_picks(sizes: Floats, count: int) -> Ints:
    marks: Floats = (np.arange(count) + 0.5) * sizes.sum() / count
    return np.searchsorted(np.cumsum(sizes), marks)
