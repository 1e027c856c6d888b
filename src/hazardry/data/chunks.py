"""Raw data in subject-aligned pieces. Arrays, files and Dask frames differ only in how they supply these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..errors import InputError
from ..parallel import even_size, thread_map
from .columns import RowsError
from .conventions import Conventions
from .outcome import Fields, outcome_fields
from .table import Table, as_table, with_declared

_Result = TypeVar("_Result")
_CHUNK_ROWS = 1 << 17  # 1 MB a column
_CHUNK_CELLS = 1 << 21  # 16 MB for each thread
_LEAST_ROWS = 4096  # however wide the data, since each chunk has a fixed cost for each column


@dataclass(frozen=True)
class Chunk:
    """Some rows as the user gave them, with all the rows of each of their subjects."""

    table: Table
    outcome: Fields  # the fields of `events` or `transitions`


class Partitions(ABC):
    """A data set that can be read again and again, a chunk at a time."""

    in_memory = False
    conventions = Conventions()  # how they were read, if from files
    unit: str | None = None  # of time, if it was named

    @abstractmethod
    def map(self, function: Callable[[Chunk], _Result]) -> Iterator[_Result]:
        """Yield `function` of every chunk, always in the same order.

        `function` may be sent to another process. A `RowsError` from it counts rows within the chunk,
        and is restated here in terms that the user can find.
        """

    def reduce(
        self, function: Callable[[Chunk], _Result], combine: Callable[[_Result, _Result], _Result]
    ) -> _Result:
        """Fold `function` of every chunk into one result, in order. A cluster folds where the data are."""
        return reduce(combine, self.map(function))

    def numbered(self, name: str) -> "Partitions":
        """With a last column of this name, which holds each row's position."""
        raise InputError("This needs all rows in memory. Read the data with hz.read instead of hz.scan.")


class DeferredOutcome(ABC):
    """An outcome whose columns are not in memory, as those of a Dask frame are not."""

    @abstractmethod
    def partitions(self, X: object, only: tuple[str, ...] | None) -> Partitions:
        """This outcome together with its covariates."""


def chunk_rows(width: int) -> int:
    """How many rows of this many columns to handle at once."""
    return int(np.clip(_CHUNK_CELLS // max(width, 1), _LEAST_ROWS, _CHUNK_ROWS))


class ArrayPartitions(Partitions):
    """Arrays in memory, cut into chunks that threads share."""

    in_memory = True

    def __init__(self, table: Table, outcome: Fields) -> None:
        self._whole = Chunk(table, outcome)
        rows, width = table.values.shape
        size = even_size(rows, chunk_rows(width))
        cuts = np.r_[np.arange(0, max(rows, 1), size), rows]
        self._order: Ints | None = None
        if "id" in outcome and rows > size:
            subject = pd.factorize(outcome["id"])[0]
            if (np.diff(subject) < 0).any():
                self._order = np.argsort(subject, kind="stable")
                subject = subject[self._order]
            cuts = np.unique(np.r_[np.searchsorted(subject, subject[cuts[:-1]]), rows])
        self._spans = [slice(*span) for span in pairwise(cuts)]

    def numbered(self, name: str) -> "ArrayPartitions":
        table = self._whole.table
        values = np.c_[table.values, np.arange(len(table.values))]
        return ArrayPartitions(replace(table, values=values, names=(*table.names, name)), self._whole.outcome)

    def map(self, function: Callable[[Chunk], _Result]) -> Iterator[_Result]:
        def run(span: slice) -> _Result:
            rows = span if self._order is None else self._order[span]
            outcome = {name: values[rows] for name, values in self._whole.outcome.items()}
            try:
                return function(Chunk(self._whole.table.take(rows), outcome))
            except RowsError as error:
                found = error.rows + span.start
                found = found if self._order is None else np.sort(self._order[found])
                raise RowsError(error.problem, found, *error.remedy) from None

        return thread_map(run, self._spans)


@dataclass(frozen=True)
class MappedPartitions(Partitions):
    """Other partitions, with each chunk changed on its way."""

    inner: Partitions
    change: Callable[[Chunk], Chunk]

    def __post_init__(self) -> None:
        object.__setattr__(self, "in_memory", self.inner.in_memory)
        object.__setattr__(self, "conventions", self.inner.conventions)
        object.__setattr__(self, "unit", self.inner.unit)

    def map(self, function: Callable[[Chunk], _Result]) -> Iterator[_Result]:
        change = self.change
        return self.inner.map(lambda chunk: function(change(chunk)))

    def reduce(
        self, function: Callable[[Chunk], _Result], combine: Callable[[_Result, _Result], _Result]
    ) -> _Result:
        change = self.change
        return self.inner.reduce(lambda chunk: function(change(chunk)), combine)


def as_categories(chunk: Chunk, names: Sequence[str]) -> Chunk:
    return replace(chunk, table=with_declared(chunk.table, names))


def as_partitions(X: object, y: object, only: tuple[str, ...] | None = None) -> Partitions:
    """What `fit` and `score` were given, as partitions. `only` picks columns from a frame."""
    if isinstance(X, Partitions):
        if y is not None:
            raise InputError("A scan already names its outcome columns, so leave out y.")
        return X
    if isinstance(y, DeferredOutcome):
        return y.partitions(X, only)
    outcome = outcome_fields(y)
    table = as_table(X, rows := len(outcome["time"]), only)
    if len(table.values) != rows:
        raise InputError(f"X has {len(table.values):,} rows and y has {rows:,}. Take both from one table.")
    check_aligned(X.index if isinstance(X, pd.DataFrame | pd.Series) else None, y)
    return ArrayPartitions(table, outcome)


def check_aligned(index: pd.Index | None, y: object) -> None:
    """Refuse a pandas index that differs from the one that the outcome was built with, if it had one."""
    theirs = getattr(y, "index", None)
    if index is None or theirs is None or index.equals(theirs):
        return
    # A fresh 0, 1, 2, ... index carries no labels to compare, unless the other is a shuffle of it.
    plain = pd.RangeIndex(len(index))
    if (index.equals(plain) or theirs.equals(plain)) and len(index.symmetric_difference(theirs)):
        return
    raise InputError(
        "X and y come from pandas objects with different indexes, so their rows may not match. "
        "Take both from one frame, or reset both indexes if the rows are in the same order."
    )
