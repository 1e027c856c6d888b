"""One data set with what methods need of it. Each part is built once, however many members ask for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar, cast

from ..arrays import Floats
from ..data.block import Block
from ..data.sample import FOLDS, Sample
from ..data.source import SAMPLE_ROWS, Source
from .grid import time_edges

_Part = TypeVar("_Part")


class Workspace:
    """Data of any size. A method that keeps to `source.total` and samples streams, and runs on Dask."""

    def __init__(self, source: Source) -> None:
        self.source, self.facts, self.encoding = source, source.facts, source.encoding
        self._samples: dict[int, Subsample] = {}

    @cached_property
    def rows(self) -> Block:
        """All rows at once."""
        return self.source.rows()

    @property
    def sample(self) -> "Subsample":
        return self.sampled(SAMPLE_ROWS)

    def sampled(self, rows: int) -> "Subsample":
        """Subjects with about this many rows, or all of them if they fit."""
        rows = min(rows, self.facts.rows)
        if rows not in self._samples:
            self._samples.setdefault(rows, Subsample(self.source, self.source.sample(rows)))
        return self._samples[rows]

    @property
    def is_small(self) -> bool:
        """Whether `sample` holds all of it."""
        return self.sample is self or self.sample.complete

    @property
    def growth(self) -> float:
        """How many times the information of `sample` it holds."""
        return 1.0 if self.is_small else self.sample.drawn.growth

    @property
    def edges(self) -> Floats:
        """Of the time cells on which hazards are fitted and members are compared."""
        return self.sample.edges

    def holding(self, block: Block) -> "Workspace":
        """These rows alone, with the same range and coding."""
        return Workspace(self.source.holding(block))

    def changed(self, change: Callable[[Block], Block]) -> "Workspace":
        """With each row changed. The samples drawn so far keep their subjects and folds."""
        other = Workspace(self.source.changed(change))
        for rows, sample in list(self._samples.items()):
            other._samples[rows] = Subsample(other.source, replace(sample.drawn, block=change(sample.block)))
        return other


class Subsample(Workspace):
    """A sample of the `whole`, in memory and dealt into folds. It can be fitted as if it were all."""

    def __init__(self, whole: Source, drawn: Sample) -> None:
        super().__init__(whole.holding(drawn.block))
        self.drawn = drawn
        self.block, self.fold, self.complete = drawn.block, drawn.fold, drawn.complete
        self._parts: dict[Callable[[Subsample], object], object] = {}

    def sampled(self, rows: int) -> "Subsample":
        return self

    @cached_property
    def edges(self) -> Floats:
        return time_edges(self.facts, self.block)

    @cached_property
    def folds(self) -> list[Block]:
        return [self.block.take(self.fold == k) for k in range(FOLDS)]

    def without(self, fold: int) -> Workspace:
        return self.holding(self.block.take(self.fold != fold))

    def part(self, build: Callable[["Subsample"], _Part]) -> _Part:
        """What a method's own class or function makes of this sample. Threads that race get the first."""
        if build not in self._parts:
            self._parts.setdefault(build, build(self))
        return cast(_Part, self._parts[build])
