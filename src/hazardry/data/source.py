"""The source that estimators fit from: clean blocks that can be read again, summed over or sampled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np

from ..arrays import Floats, Keys
from ..errors import InputError
from ..parallel import thread_map
from .audit import Audit
from .block import Block
from .chunks import Chunk, Partitions
from .encoding import Encoding
from .facts import Facts
from .keys import keyed_sums
from .reader import BlockReader
from .repeats import evidence_share
from .sample import Sample, Sampler, merge_identical

_Result = TypeVar("_Result")
_Sums = TypeVar("_Sums", bound=tuple[Any, ...])
# Structure and knots are found on this many rows, which a search takes about a second over. Coefficients
# then use all the rows.
SAMPLE_ROWS = 20_000
_BLOCK_ROWS = 1 << 16  # enough to make a task worth a thread


@dataclass(frozen=True)
class Source:
    """Functions given to `map` and `total` run in threads or other processes, so keep them pure."""

    data: Partitions | Block
    reader: BlockReader
    facts: Facts
    audit: Audit
    distinct_times: Floats | None = None  # of stops, unless there are very many
    order: tuple[int, ...] = ()  # of the covariates, by content: what goes by it ignores the columns' order
    examined: bool = False  # whether spikes, visits and repeats have been looked for
    changes: tuple[Callable[[Block], Block], ...] = ()  # made to each block of partitions as it is read

    @property
    def encoding(self) -> Encoding:
        return self.reader.encoding

    @property
    def in_memory(self) -> bool:
        return isinstance(self.data, Block) or self.data.in_memory

    @property
    def _sampler(self) -> Sampler:
        return Sampler(self.encoding, self.facts, self.order or tuple(range(len(self.encoding.covariates))))

    def map(self, function: Callable[[Block], _Result]) -> Iterator[_Result]:
        """Yield `function` of each block that has rows, in a fixed order: one pass over the data."""
        if isinstance(self.data, Block):
            return thread_map(function, self.data.pieces(_BLOCK_ROWS))
        return chain.from_iterable(self.data.map(self._on_chunks(lambda block: (function(block),))))

    def total(self, function: Callable[[Block], _Sums]) -> _Sums:
        """Add up, over blocks, the tuple of numbers or arrays that `function` returns."""
        if isinstance(self.data, Block):
            return reduce(add_totals, self.map(function))
        return self.data.reduce(self._on_chunks(function), add_totals)

    def _on_chunks(self, function: Callable[[Block], _Sums]) -> Callable[[Chunk], _Sums]:
        reader, changes = self.reader, self.changes

        def run(chunk: Chunk) -> _Sums:
            if not len(block := reader(chunk)):
                return cast(_Sums, ())
            return function(reduce(lambda rows, change: change(rows), changes, block))

        return run

    def rows(self) -> Block:
        """All rows at once, for exact risk-set methods."""
        if isinstance(self.data, Block):
            return self.data
        if not self.in_memory:
            raise InputError("This needs all rows in memory. Read the data with hz.read instead of hz.scan.")
        return Block.join(list(self.map(lambda block: block)))

    def sample(self, rows: int | None = None) -> Sample:
        """Whole subjects with about this many rows; all of them if `facts.rows` fit, or if None.

        It does not depend on row order, partitioning or units.
        """
        sampler = self._sampler
        if rows is not None and rows < self.facts.rows:
            sampler = sampler.thinning(rows, *self._census)
        return sampler.arrange(list(self.map(sampler.draw)))

    @cached_property
    def _census(self) -> tuple[Floats, Floats, int]:
        if not (census := self.total(self._sampler.census)):
            raise InputError("There are no usable rows.")
        return census

    def repeat_share(self, sample: Sample | None = None) -> float:
        """The `evidence_share` of a sample of these data."""
        sample = sample or self.sample(SAMPLE_ROWS)
        return evidence_share(merge_identical(sample.block), sample.growth)

    def discounting_repeats(self, sample: Sample | None = None) -> "Source":
        """With the weights scaled down to the evidence, and repeats as one unit in samples; or as it is."""
        if self.facts.repeats or (share := self.repeat_share(sample)) == 1:
            return self
        totals = {name: getattr(self.facts, name) * share for name in ("subjects", "events", "exposure")}
        facts = replace(self.facts, repeats=True, **totals)
        return replace(self.changed(partial(Block.scaled, factors=share)), facts=facts)

    def cluster_numbers(self) -> tuple[Keys, Keys]:
        """The clusters' keys in order, and a number for each that depends on its rows, not on its label."""
        parts = zip(*self.map(self._sampler.cluster_contents), strict=True)
        clusters, contents = keyed_sums(*map(np.concatenate, parts))
        return clusters, np.argsort(np.argsort(contents, kind="stable")).astype(np.uint64)

    def holding(self, block: Block) -> "Source":
        """A source of these rows alone (a fold, say, or reweighted rows), with the same range and coding."""
        facts = replace(
            self.facts,
            rows=len(block),
            subjects=float(block.weight @ block.opens),
            events=float(block.weight @ block.event),
            exposure=float(block.weight @ (block.stop - block.start)),
        )
        return replace(self, data=block, facts=facts, changes=())

    def changed(self, change: Callable[[Block], Block]) -> "Source":
        """This source with each block changed as it is read."""
        if isinstance(self.data, Block):
            return replace(self, data=change(self.data))
        return replace(self, changes=(*self.changes, change))


def add_totals(first: _Sums, second: _Sums) -> _Sums:
    """The sum of two tuples of sums. A chunk with no usable rows gives an empty one."""
    if not (first and second):
        return first or second
    return cast(_Sums, tuple(a + b for a, b in zip(first, second, strict=True)))
