"""The source that estimators fit from: clean blocks that can be read again, summed over or sampled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeVar, cast

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..parallel import thread_map
from .audit import Audit
from .block import Block
from .chunks import Chunk, Partitions
from .encoding import Encoding
from .facts import Facts
from .sample import Sample, Sampler, arrange

_Result = TypeVar("_Result")
_Sums = TypeVar("_Sums", bound=tuple[Any, ...])
_BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class Source:
    """Functions given to `map` and `total` run in threads or other processes, so keep them pure."""

    data: Partitions | Block
    reader: Callable[[Chunk], Block]
    encoding: Encoding
    facts: Facts
    audit: Audit
    distinct_times: Floats | None  # of stops, unless there are very many
    own_sample: Sample | None = None  # set if `data` are a sample's rows
    memo: dict[object, Any] = field(default_factory=dict)  # work that several estimators can share

    @property
    def in_memory(self) -> bool:
        return isinstance(self.data, Block) or self.data.in_memory

    def map(self, function: Callable[[Block], _Result]) -> Iterator[_Result]:
        """Yield `function` of each block that has rows, in a fixed order: one pass over the data."""
        if isinstance(self.data, Block):
            return thread_map(function, self.data.pieces(_BLOCK_ROWS))
        reader = self.reader

        def run(chunk: Chunk) -> list[_Result]:
            block = reader(chunk)
            return [function(block)] if len(block) else []

        return (result for results in self.data.map(run) for result in results)

    def total(self, function: Callable[[Block], _Sums]) -> _Sums:
        """Add up, over blocks, the tuple of numbers or arrays that `function` returns."""
        if isinstance(self.data, Block):
            sums: Iterator[tuple[Any, ...]] = self.map(function)
            return cast(_Sums, reduce(add_totals, sums))
        reader = self.reader

        def run(chunk: Chunk) -> tuple[Any, ...]:
            block = reader(chunk)
            return function(block) if len(block) else ()

        return cast(_Sums, self.data.reduce(run, add_totals))

    def rows(self) -> Block:
        """All rows at once, for exact risk-set methods."""
        if isinstance(self.data, Block):
            return self.data
        if not self.in_memory:
            raise InputError("This needs all rows in memory. Read the data with hz.read instead of hz.scan.")
        return self.remember("rows", lambda: Block.join(list(self.map(lambda block: block))))

    def remember(self, key: object, work: Callable[[], _Result]) -> _Result:
        """The result of `work`, done once for this source. Threads that race all get the first result."""
        if key not in self.memo:
            self.memo.setdefault(key, work())
        return cast(_Result, self.memo[key])

    def sample(self, rows: int | None = None) -> Sample:
        """A weighted sample of whole subjects with about this many rows; all of them if they fit or if None.

        It does not depend on row order, partitioning or units.
        """
        size = min(rows or self.facts.rows, self.facts.rows)
        return self.own_sample or self.remember(("sample", size), lambda: self._draw_sample(size))

    def _draw_sample(self, rows: int) -> Sample:
        sampler = Sampler(self.encoding, self.facts)
        if rows < self.facts.rows:
            sampler = sampler.thinning(rows, *self.total(sampler.census))
        return arrange(list(self.map(sampler.draw)), sampler)

    def sampled(self, rows: int) -> "Source":
        """`sample(rows)` as a source of its own, which keeps the sample's order and folds."""
        if self.own_sample:
            return self
        sample = self.sample(rows)

        def as_source() -> Source:
            block, copies = sample.standalone, np.maximum(sample.copies * sample.scale, 1.0)
            return replace(self.holding(block), own_sample=Sample(block, sample.fold, copies, 1.0, True))

        return self.remember(("sampled", len(sample.block)), as_source)

    def holding(self, block: Block) -> "Source":
        """A source of these rows alone (a fold, say, or reweighted rows), with the same range and coding."""
        facts = replace(
            self.facts,
            rows=len(block),
            subjects=float(block.weight @ block.opens),
            events=float(block.weight @ block.event),
            exposure=float(block.weight @ (block.stop - block.start)),
            weighted=bool(np.any(block.weight != 1)),
        )
        return replace(self, data=block, facts=facts, own_sample=None, memo={})

    def changed(self, change: Callable[[Block], Block]) -> "Source":
        """This source with each block changed as it is read."""
        if isinstance(self.data, Block):
            return replace(self, data=change(self.data), own_sample=None, memo={})
        reader = self.reader
        return replace(self, reader=lambda chunk: change(reader(chunk)), own_sample=None, memo={})


def add_totals(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """The sum of two tuples of sums. A chunk with no usable rows gives an empty one."""
    return tuple(a + b for a, b in zip(first, second, strict=True)) if first and second else first or second
