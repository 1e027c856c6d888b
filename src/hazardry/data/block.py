"""Clean rows: the one shape of data that every estimator sees."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints, Keys
from ..parallel import even_size

PIECE_ROWS = 4096  # so that a table of rows by time cells stays in the processor's cache
_Number = TypeVar("_Number", bound=np.generic)


@dataclass(frozen=True)
class Block:
    """Rows at risk on (start, stop], with a subject's rows adjacent and in time order.

    These are all of a row's fields. Taking, joining, sampling and merging rows go by this list.
    """

    start: Floats
    stop: Floats
    event: Bools
    weight: Floats
    x: Floats  # (rows, covariates), in any memory order: numbers or category codes, NaN where missing
    opens: Bools  # whether the row is its subject's first
    lower: Floats | None = None  # a row that ends in an event does so in (lower, stop]; None if all are exact
    copies: Floats | None = None  # how many independent subjects the row stands for; None if its weight
    cluster: Keys | None = None
    competing: Bools | None = None  # whether the row ends in another transition of a multi-state model
    from_state: Ints | None = None  # positions among a multi-state model's states
    to_state: Ints | None = None

    def __len__(self) -> int:
        return len(self.stop)

    @cached_property
    def first(self) -> Ints:
        """The first row of each subject."""
        return np.flatnonzero(self.opens)

    @cached_property
    def subject(self) -> Ints:
        """Each row's subject, numbered from 0 within the block."""
        return np.cumsum(self.opens) - 1

    @property
    def closes(self) -> Bools:
        """Whether the row is its subject's last."""
        return np.roll(self.opens, -1)

    @property
    def subject_copies(self) -> Floats:
        """How many independent subjects each one stands for."""
        return (self.weight if self.copies is None else self.copies)[self.first]

    @property
    def leaves(self) -> Bools:
        """Whether the row ends in the event or in one that competes with it."""
        return self.event if self.competing is None else self.event | self.competing

    @property
    def survived_to(self) -> Floats:
        """The last time at which each row is known to have been free of the event."""
        return self.stop if self.lower is None else np.where(self.event, self.lower, self.stop)

    def columns(self) -> dict[str, NDArray[Any]]:
        """The fields that are present, by name."""
        return {f.name: values for f in fields(Block) if (values := getattr(self, f.name)) is not None}

    def scaled(self, factors: Floats | float) -> "Block":
        """The rows standing for this many times as many subjects."""
        copies = None if self.copies is None else self.copies * factors
        return replace(self, weight=self.weight * factors, copies=copies)

    def by_subject(self, values: NDArray[_Number]) -> NDArray[_Number]:
        """Sum an array of rows over each subject."""
        return values if len(self.first) == len(self) else np.add.reduceat(values, self.first, axis=0)

    def take(self, rows: slice | Bools | Ints) -> "Block":
        """Some rows, by slice, mask or positions that keep each subject's rows together and in order."""
        columns = {name: values[rows] for name, values in self.columns().items()}
        if len(self.first) < len(self):
            moves = np.diff(self.subject[rows], prepend=-1) != 0
            columns["opens"] = columns["opens"] | moves
        return Block(**columns)

    def subject_rows(self, subjects: Ints) -> Ints:
        """The rows of these subjects, in the order given; a subject may be repeated."""
        sizes = np.diff(self.first, append=len(self))[subjects]
        offsets = self.first[subjects] - (np.cumsum(sizes) - sizes)
        return np.asarray(np.repeat(offsets, sizes) + np.arange(sizes.sum()))

    def pieces(self, rows: int) -> list["Block"]:
        """The block cut between subjects into pieces of up to about this many rows, for pairs of threads."""
        if len(self) <= rows:
            return [self]
        rows = even_size(len(self), rows)
        cuts = [*np.unique(self.first[self.subject[::rows]]), len(self)]
        return [self.take(slice(cuts[k], cuts[k + 1])) for k in range(len(cuts) - 1)]

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        return Block(
            **{name: np.concatenate([getattr(b, name) for b in blocks]) for name in blocks[0].columns()}
        )
