"""Clean rows: the one shape of data that every estimator sees."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints, Keys


@dataclass(frozen=True)
class Block:
    """Rows at risk on (start, stop], with a subject's rows adjacent and in time order."""

    start: Floats
    stop: Floats
    event: Bools
    weight: Floats
    x: Floats  # (rows, covariates), in any memory order: numbers or category codes, NaN where missing
    opens: Bools  # whether the row is its subject's first
    cluster: Keys | None = None
    competing: Bools | None = None  # whether the row ends in another transition of a multi-state model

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
    def units(self) -> Ints:
        """Each row's independent unit, numbered from 0: its cluster if there are any, else its subject."""
        return self.subject if self.cluster is None else np.unique(self.cluster, return_inverse=True)[1]

    def by_subject(self, values: Any) -> Any:
        """Sum an array of rows over each subject."""
        return values if len(self.first) == len(self) else np.add.reduceat(values, self.first, axis=0)

    def take(self, rows: Any) -> "Block":
        """Some rows, by slice, mask or positions that keep each subject's rows together and in order."""
        columns = {f.name: v[rows] for f in fields(Block) if (v := getattr(self, f.name)) is not None}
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
        """The block cut between subjects into pieces of about this many rows."""
        if len(self) <= rows:
            return [self]
        cuts = [*np.unique(self.first[self.subject[::rows]]), len(self)]
        return [self.take(slice(cuts[k], cuts[k + 1])) for k in range(len(cuts) - 1)]

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        present = [f.name for f in fields(Block) if getattr(blocks[0], f.name) is not None]
        return Block(**{name: np.concatenate([getattr(b, name) for b in blocks]) for name in present})
