"""The first pass over the data: summaries of each chunk that merge into summaries of the whole."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, sum_by
from .block import Block
from .chunks import Chunk
from .instants import needs_room
from .levels import check_level_count
from .table import Table
from .tidy import tidy

# Round numbers, set by judgement to keep a survey small.
DISTINCT_TIMES = 8192  # stop times tallied in full: enough for daily times over 22 years
_EXTREME_TIMES = 64  # of the earliest entries, and of the latest exits
_FEW_TIMES = 512  # kept once there are too many to keep all
_PROBED_TIMES = 4096  # twice this many rows show cheaply whether times are too many to keep
_NARROW_COLUMNS = 64  # NumPy reduces slowly across rows narrower than about this
_IDENTIFIER_ROWS = 2000  # a measurement in whole numbers all but surely repeats among these
_GLANCE_ROWS = 100  # and most do among these


@dataclass(frozen=True)
class TimeTally:
    """The smallest distinct values seen, with the weight (row 0) and event weight (row 1) at each.

    It holds them all while they number at most `most`. After that a few of the smallest are enough.
    """

    values: Floats
    totals: Floats
    most: int
    complete: bool = True

    @classmethod
    def of(cls, values: Floats, weight: Floats, event: Bools, most: int) -> "TimeTally":
        complete = True
        if len(values) > 8 * most:
            # Values past the smallest few of any part cannot be among the smallest few of the whole.
            part = np.unique(values[: 2 * max(most, _PROBED_TIMES)])
            if len(part) > most:
                rows = np.flatnonzero(values <= part[min(most, _FEW_TIMES)])
                values, weight, event, complete = values[rows], weight[rows], event[rows], False
        return cls._gather(values, np.stack([weight, weight * event]), most, complete)

    def __add__(self, other: "TimeTally") -> "TimeTally":
        # Once full, a tally takes only a few values from each further chunk.
        count = np.searchsorted(other.values, self.values[-1], "right") if self._full else len(other.values)
        complete = self.complete and other.complete and count == len(other.values)
        values = np.concatenate([self.values, other.values[:count]])
        return self._gather(
            values, np.hstack([self.totals, other.totals[:, :count]]), self.most, bool(complete)
        )

    @property
    def _full(self) -> bool:
        return not self.complete or len(self.values) == self.most

    @classmethod
    def _gather(cls, values: Floats, totals: Floats, most: int, complete: bool) -> "TimeTally":
        position, distinct = pd.factorize(values)  # with many ties, far quicker than sorting
        complete = complete and len(distinct) <= most
        smallest = np.argsort(distinct)[: most if complete else min(most, _FEW_TIMES)]
        sums = sum_by(position, *totals)[:, smallest]
        return cls(distinct[smallest], sums, most, complete)

    def reached(self, weight: float) -> float:
        """The first value by which this much weight has been seen."""
        return float(self.values[np.searchsorted(self.totals[0, :-1].cumsum(), weight)])


@dataclass(frozen=True)
class ColumnSurvey:
    """Arrays with one entry a covariate; `levels` maps a text column to [rows, events] by label."""

    layout: Table  # without rows
    low: Floats
    high: Floats
    # Rows: weight present, weighted total, rows missing, events missing, weight missing; then the first two
    # again, weighted by the outcome too.
    sums: Floats
    checks: Floats  # two random combinations of the rows present, then the same of their values
    all_distinct: Bools  # whole numbers that never repeat between subjects, as far as was looked
    levels: dict[int, dict[str, Floats]]
    changes: Bools  # differs between the rows of some subject

    def __add__(self, other: "ColumnSurvey") -> "ColumnSurvey":
        levels = {j: dict(found) for j, found in self.levels.items()}
        for j, found in other.levels.items():
            merged = levels.setdefault(j, {})
            for level, totals in found.items():
                merged[level] = merged[level] + totals if level in merged else totals
            check_level_count(self.layout.names[j], tuple(merged))
        return ColumnSurvey(
            replace(self.layout, declared=self.layout.declared | other.layout.declared),
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.sums + other.sums,
            self.checks + other.checks,
            self.all_distinct & other.all_distinct,
            levels,
            self.changes | other.changes,
        )


@dataclass(frozen=True)
class Survey:
    fields: frozenset[str]  # of the outcome
    counts: Counter[str]
    totals: dict[str, float]
    stops: TimeTally
    entries: TimeTally  # of subjects
    exits: TimeTally  # of subjects, negated so that the latest are kept
    last_instant: float  # the latest event of zero length
    columns: ColumnSurvey

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.fields,
            self.counts + other.counts,
            {name: total + other.totals[name] for name, total in self.totals.items()},
            self.stops + other.stops,
            self.entries + other.entries,
            self.exits + other.exits,
            max(self.last_instant, other.last_instant),
            self.columns + other.columns,
        )


def survey(chunk: Chunk, missing: str) -> Survey:
    block, counts = tidy(chunk, missing)
    weight, event = block.weight, block.event
    single = bool(block.opens.all())
    first, last = (slice(None), slice(None)) if single else (block.opens, block.closes)
    counts["kept"], counts["subjects"] = len(block), int(np.count_nonzero(block.opens))
    counts["events"] = counts["subjects_with_events"] = int(np.count_nonzero(event))
    if not single:
        per_subject = block.by_subject(event.astype(np.int64))
        counts["subjects_with_events"] = int(np.count_nonzero(per_subject))
        counts["after_event"] = int(np.count_nonzero(event & ~block.closes))
    if "weight" in chunk.outcome:
        sampling = chunk.outcome.get("sampling", weight != np.rint(weight))
        counts["sampling"] = int(np.count_nonzero(sampling))
    lower, instant = block.survived_to, needs_room(block) if counts["same_day"] else event[:0]
    if block.lower is not None:
        counts["intervals"] = int(np.count_nonzero(lower < block.stop))
    events = weight * event
    totals = {
        "subjects": weight[first].sum(),
        "squares": weight[first] @ weight[first],
        "events": events.sum(),
        "event_time": (events @ block.stop + events @ lower) / 2,
        "exposure": weight @ (block.stop - block.start),
        "same_day": weight @ instant if counts["same_day"] else 0.0,
    }
    if "start" in chunk.outcome:
        entries = TimeTally.of(block.start[first], weight[first], event[first], _EXTREME_TIMES)
    else:
        entries = TimeTally(np.zeros(1), np.array([[totals["subjects"]], [0.0]]), _EXTREME_TIMES)
    return Survey(
        frozenset(chunk.outcome),
        counts,
        {name: float(total) for name, total in totals.items()},
        TimeTally.of(block.stop, weight, event, DISTINCT_TIMES),
        entries,
        TimeTally.of(-block.stop[last], weight[last], event[last], _EXTREME_TIMES),
        float(block.stop[instant].max()) if instant.any() else -np.inf,
        _survey_columns(chunk.table, block, events),
    )


def _survey_columns(table: Table, block: Block, events: Floats) -> ColumnSurvey:
    x, weight, width = block.x, block.weight, block.x.shape[1]
    levels = {j: _tally_levels(table, j, x[:, j], weight, events) for j in table.levels}
    if levels:  # compare text columns by their labels, since each chunk numbers them its own way
        x = np.array(x, order="F")
        for j, labels in table.levels.items():
            x[:, j] = np.append(_label_numbers(labels), np.nan)[np.nan_to_num(x[:, j], nan=-1).astype(int)]
    probes = _probes(1 << len(x).bit_length())[:, : len(x)]
    low, high = _extremes(x)
    absent = np.isnan(x)
    timing = (weight + events) * block.stop
    lost = np.zeros((6, width))
    if absent.any():
        lost = np.vstack([np.ones(len(x)), events, weight, timing, probes]) @ absent
        x = np.where(absent, 0.0, x)
    sums = np.vstack([weight.sum() - lost[2], weight @ x, lost[:3], timing.sum() - lost[3], timing @ x])
    checks = np.vstack([probes.sum(axis=1)[:, None] - lost[4:], probes @ x])
    layout = replace(table, values=np.empty((0, width)), levels={})
    return ColumnSurvey(layout, low, high, sums, checks, _never_repeat(block), levels, _changes(block))


def _changes(block: Block) -> Bools:
    later = np.flatnonzero(~block.opens)
    now, before = block.x[later], block.x[later - 1]
    return np.asarray(((now != before) & ~(np.isnan(now) & np.isnan(before))).any(axis=0))


def _never_repeat(block: Block) -> Bools:
    """Whether each column holds a different whole number for each of the first subjects."""
    subjects, suspects = np.flatnonzero(block.opens[:_IDENTIFIER_ROWS]), np.arange(block.x.shape[1])
    for rows in (subjects[:_GLANCE_ROWS], subjects):  # a glance clears most, so wide data are not copied
        values = np.sort(block.x[np.ix_(rows, suspects)], axis=0)
        suspects = suspects[
            (values == np.rint(values)).all(axis=0) & (np.diff(values, axis=0) > 0).all(axis=0)
        ]
    return np.isin(np.arange(block.x.shape[1]), suspects)


def _extremes(x: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value, or NaN."""
    if x.shape[1] < _NARROW_COLUMNS:
        x = np.asfortranarray(x)
    return np.fmin.reduce(x, axis=0, initial=np.nan), np.fmax.reduce(x, axis=0, initial=np.nan)


def _tally_levels(table: Table, j: int, codes: Floats, weight: Floats, events: Floats) -> dict[str, Floats]:
    labels = table.levels[j]
    check_level_count(table.names[j], labels)
    position = np.nan_to_num(codes, nan=len(labels)).astype(np.int64)
    totals = sum_by(position, weight, events, groups=len(labels) + 1).T
    return {level: totals[k] for k, level in enumerate(labels) if totals[k, 0] or j in table.declared}


def _label_numbers(labels: tuple[str, ...]) -> Floats:
    return np.asarray(pd.util.hash_array(np.array(labels, dtype=object)) / 2.0**64)


@cache
def _probes(rows: int) -> Floats:
    return np.random.default_rng(0).standard_normal((2, rows))
