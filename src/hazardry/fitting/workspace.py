"""One data set with what methods need of it. Each part is built once, however many members ask for it."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar, cast

import numpy as np

from ..arrays import Floats, Ints, sum_by
from ..data.block import Block
from ..data.facts import Facts
from ..data.reader import with_recorded_bounds
from ..data.recording import Recording, find_recording
from ..data.sample import FOLDS, Sample
from ..data.source import SAMPLE_ROWS, Source
from .atoms import find_atoms, place_in_atoms
from .grid import time_edges
from .likelihood import any_exit
from .visits import between_visits, find_visits

_Part = TypeVar("_Part")
_PANEL_ROWS = 2  # for each subject
_LITTLE_MORE = 1.3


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
    def order(self) -> Ints:
        """Of the covariates. What goes through them in this order ignores that of the columns."""
        return np.array(self.source.order or range(len(self.encoding.covariates)), dtype=np.int64)

    @property
    def edges(self) -> Floats:
        """Of the time cells on which hazards are fitted and members are compared."""
        return self.sample.edges

    def holding(self, block: Block) -> "Workspace":
        """These rows alone, with the same range and coding."""
        return Workspace(self.source.holding(block))

    def changed(self, change: Callable[[Block], Block], facts: Facts | None = None) -> "Workspace":
        """With each row changed. The samples drawn so far keep their subjects and folds."""
        other = Workspace(replace(self.source.changed(change), facts=facts or self.facts))
        for rows, sample in list(self._samples.items()):
            other._samples[rows] = Subsample(other.source, replace(sample.drawn, block=change(sample.block)))
        return other

    def examined(self) -> "Workspace":
        """As a flexible fit must see the data: with repeats as one piece of evidence, visits and atoms."""
        if self.source.examined:
            return self
        source = self.source.discounting_repeats(self.sample.drawn)
        data = self if source is self.source else Workspace(source)
        if data is not self and data.facts.recording.visits is not None:
            data = data._recorded_afresh()
        if schedule := find_visits(data.sample.block, data.facts):
            exact = Recording(data.facts.recording.step)
            facts = replace(data.facts, intervals=True, recording=exact, visit_period=schedule[0])
            data = data.changed(partial(between_visits, *schedule), facts)
        return data.with_atoms(data.sample.block)

    def _recorded_afresh(self) -> "Workspace":
        """Judged on discounted rows, since the ties that repeats make can pass for a schedule of visits."""
        if not self.sample.complete:
            return self
        rows = self.sample.block.take(self.sample.block.closes)
        times, place = np.unique(rows.stop, return_inverse=True)
        counts, events = sum_by(place, rows.weight, rows.weight * rows.event)
        recording = find_recording(times, counts, events, complete=True)
        if recording.visits is not None:
            return self
        facts = replace(self.facts, recording=recording)
        return self.changed(partial(_bounded_afresh, facts), facts)

    def by_rows(self) -> "Workspace":
        """With each row of a large panel as a subject of its own, if rows are independent evidence.

        A sample then keeps the rows with events. One of whole subjects is mostly their quiet months.
        """
        block = self.sample.block
        if self.is_small or self.facts.dependent or len(block) < _PANEL_ROWS * len(block.first):
            return self
        return Workspace(self.source.changed(_rows_apart))

    @property
    def sample_has_most(self) -> bool:
        """Whether `sample` has most of the information, as when it holds all of a few events."""
        return self.growth * self.sample.drawn.design_effect < _LITTLE_MORE

    def facts_with_atoms(self, rows: Block) -> Facts:
        """With the instants at which many of these rows have their event, and any period that they keep."""
        facts = replace(self.facts, atoms=find_atoms(rows, self.facts, self.source.audit.same_day_events > 0))
        if bunched := find_visits(rows, self.facts, censoring_too=False):
            facts = replace(facts, bunch_period=bunched[0])
        return facts

    def with_atoms(self, rows: Block) -> "Workspace":
        """With a cell for each instant at which many of these rows have their event."""
        facts, same_day = self.facts_with_atoms(rows), self.source.audit.same_day_events > 0
        data = self.changed(partial(place_in_atoms, facts, same_day) if len(facts.atoms) else _same, facts)
        for each in (data, *data._samples.values()):
            each.source = replace(each.source, examined=True)
        return data


def _bounded_afresh(facts: Facts, block: Block) -> Block:
    return with_recorded_bounds(facts, replace(block, lower=None))


def _rows_apart(block: Block) -> Block:
    return replace(block, opens=np.ones(len(block), np.bool_))


def _same(block: Block) -> Block:
    return block


class Subsample(Workspace):
    """A sample of the `whole`, in memory and dealt into folds. It can be fitted as if it were all."""

    def __init__(self, whole: Source, drawn: Sample) -> None:
        super().__init__(whole.holding(drawn.block))
        self.drawn = drawn
        self.block, self.fold, self.complete = drawn.block, drawn.fold, drawn.complete
        self._parts: dict[Hashable, object] = {}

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

    def of_exits(self) -> Workspace:
        """With leaving by any cause as the event.

        Those who left by another cause were thinned as uneventful, and weigh more for it. The weights are
        scaled back, or each of their exits would pass for several that tie.
        """
        exits = any_exit(self.block)
        return self.holding(
            exits if self.block.competing is None else exits.scaled(self.drawn.uneventful_share)
        )

    def part(self, build: Callable[["Subsample"], _Part], key: Hashable = None) -> _Part:
        """What a method's own class or function makes of this sample. Threads that race get the first.

        A function that is made anew for each call needs a `key`.
        """
        if (key := key or build) not in self._parts:
            self._parts.setdefault(key, build(self))
        return cast(_Part, self._parts[key])
