"""Rows of an outcome among their event times: what all the model-free estimates are built from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, sum_by
from ..data.block import Block
from ..data.chunks import Chunk, as_partitions, check_aligned
from ..data.columns import Column, refuse_rows
from ..data.outcome import outcome_fields
from ..data.prepare import prepare
from ..data.table import Table
from ..data.tidy import tidy
from ..errors import InputError
from ..fitting.units import Units
from ..model.arguments import as_times
from ..numerics.spans import Spans

ROUNDING = 1e-12


def by_group(y: Any, by: Any, table: Callable[[Block], Any], *codes: Ints) -> Any:
    """`table` of the clean rows, or of each group's with a group column. `codes` become the block's `x`."""
    outcome = outcome_fields(y)
    group, labels = np.zeros(len(y), dtype=np.int64), None
    if by is not None:
        column = Column.of(by, "by")
        if len(column) != len(y):
            raise InputError(f"by has {len(column):,} rows and y has {len(y):,}. Take both from one table.")
        check_aligned(column.index, y)
        group, labels = pd.factorize(column.values, sort=True)
        refuse_rows(group < 0, f"Column '{column.name}' is missing", "Fill in or remove those rows.")
    block, counts = tidy(Chunk(Table(np.column_stack([*codes, group]).astype(float)), outcome), "indicator")
    if not len(block):
        raise InputError("There are no rows with follow-up.")
    if counts["same_day"]:
        length = prepare(as_partitions(None, y), "indicator", states=True).facts.recording.step / 2
        block = replace(block, stop=block.stop + length * (block.stop == block.start))
    if labels is None:
        return table(block)
    order = np.argsort(block.x[:, -1], kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(block.x[order, -1])) + 1)
    tables = {labels[int(block.x[rows[0], -1])]: table(block.take(rows)) for rows in parts}
    return pd.concat(tables, names=["group"]).reset_index(level=0).reset_index(drop=True)


def after(block: Block, given: Any) -> Block:
    """The follow-up after the time `given`, if there is one."""
    if given is None:
        return block
    start = as_times(given, "given")
    if len(start) != 1 or not 0 <= start[0] < block.stop.max():
        raise InputError(f"given must be one time before the last follow-up, at {block.stop.max():.10g}.")
    later = block.take(block.stop > start[0])
    return replace(later, start=np.maximum(later.start, start[0]))


def checked_times(times: Any) -> Floats:
    at = as_times(times)
    if not (np.isfinite(at) & (at >= 0)).all():
        raise InputError("Times must be finite and not negative.")
    return at


def recurs(block: Block) -> bool:
    return bool((block.event & ~block.closes).any())


def count_at_risk(block: Block, times: Floats, rows: Bools | bool = True) -> Floats:
    """The weight of the rows at risk at each time. At the earliest entry, those who enter then."""
    distinct, position = np.unique(times, return_inverse=True)
    entry = np.searchsorted(distinct, block.start * (1 + ROUNDING), side="right")
    entry[block.start == block.start.min()] = np.searchsorted(distinct, block.start.min())
    exit = np.searchsorted(distinct, block.stop * (1 + ROUNDING), side="right")
    return _open_weight(entry, exit, block.weight * rows, len(distinct))[position]


def _open_weight(entry: Ints, exit: Ints, weight: Floats, size: int) -> Floats:
    """For each k below `size`, the weight of the rows with entry <= k < exit."""
    total = Spans(entry, exit, size).at_risk(weight[None])[0]
    return np.where(total > 1e-12 * weight.sum(), total, 0.0)


@dataclass(frozen=True)
class RiskSets:
    """Row i is at risk at `times[entry[i]:exit[i]]`, and its event, if any, is at the last of them."""

    block: Block
    times: Floats
    entry: Ints
    exit: Ints

    @classmethod
    def of(cls, block: Block) -> "RiskSets":
        times = np.unique(block.stop[block.event])
        times = times[np.diff(times, prepend=-np.inf) > ROUNDING * times]
        entry, exit = (np.searchsorted(times, t * (1 + ROUNDING), "right") for t in (block.start, block.stop))
        return cls(block, times, np.minimum(entry, exit - block.event), exit)

    def passed(self, times: Floats) -> Ints:
        """How many event times come no later than each time."""
        return np.searchsorted(self.times, times * (1 + ROUNDING), side="right")

    def at_risk(self, rows: Bools | slice = slice(None)) -> Floats:
        return _open_weight(self.entry[rows], self.exit[rows], self.block.weight[rows], len(self.times))

    def events(self, rows: Bools | bool = True) -> Floats:
        rows = self.block.event & rows
        return np.asarray(sum_by(self.exit[rows] - 1, self.block.weight[rows], groups=len(self.times))[0])

    @cached_property
    def _fractional(self) -> bool:
        return bool((self.block.weight != np.rint(self.block.weight)).any())

    @property
    def dependent(self) -> bool:
        """Whether variances must be summed by subject or cluster."""
        return self._fractional or self.block.cluster is not None or recurs(self.block)

    @cached_property
    def units(self) -> Ints:
        return Units.of(self.block).index

    @cached_property
    def copies(self) -> Floats:
        """How many independent subjects each unit stands for: whole weights are frequencies."""
        return np.ones(self.units.max() + 1) if self._fractional else Units.of(self.block).copies

    def residual_variance(self, hazard: Floats, gain: Floats) -> Floats:
        """After 0, 1, 2, ... event times: the sum over units of their squared sums of gain (dN - Y hazard).

        Between the entries and exits of its rows, a unit's sum is offset - weight * drift, where the drift is
        common to all. So three running totals give every time's variance, without a table of units by times.
        """
        block, drift = self.block, np.r_[0.0, np.cumsum(gain * hazard)]
        step, unit = np.r_[self.entry, self.exit], np.tile(self.units, 2)
        weight = np.r_[block.weight, -block.weight]
        offset = weight * drift[step]
        offset[len(block) :] += block.weight * block.event * np.r_[0.0, gain][self.exit]
        order = np.lexsort((step, unit))
        step, unit = step[order], unit[order]
        opens = np.flatnonzero(np.diff(unit, prepend=-1))

        def so_far(values: Floats) -> Floats:
            total = np.cumsum(values)
            return np.asarray(total - (total - values)[opens][unit])

        offset, weight = so_far(offset[order]), so_far(weight[order])
        terms = np.array([offset**2, offset * weight, weight**2]) / self.copies[unit]
        changes = np.diff(terms, prepend=0.0)
        changes[:, opens] = terms[:, opens]
        squares, products, weights = np.cumsum(sum_by(step, *changes, groups=len(drift)), axis=1)
        variance = squares - 2 * drift * products + drift**2 * weights
        return np.where(drift > 0, np.maximum(variance, 0.0), 0.0)
