"""Rows of an outcome among their event times: what all the model-free estimates are built from."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints
from ..data.block import Block
from ..data.chunks import ArrayPartitions, Chunk, check_aligned
from ..data.columns import Column, refuse_rows
from ..data.facts import Facts
from ..data.instants import with_lengths
from ..data.outcome import Fields, outcome_fields
from ..data.prepare import prepare
from ..data.table import Table
from ..data.tidy import tidy
from ..errors import InputError
from ..fitting.units import Units
from ..model.arguments import as_times
from ..numerics.risk_sets import RiskSets
from ..numerics.spans import Spans
from ..numerics.ties import reached, rounding

# A risk set is of a fair size, by judgement, at this share of the largest or at this many subjects.
_FAIR_SHARE, _FAIR_COUNT = 0.2, 100


def by_group(
    y: object, by: object, table: Callable[[Block], pd.DataFrame], states: Sequence[str] = ()
) -> pd.DataFrame:
    """`table` of the clean rows, or of each group's with a group column."""
    if by is None:
        return table(clean_rows(y, [], states))
    group, labels = coded_groups(y, by, "by")
    block = clean_rows(y, [group], states)
    order = np.argsort(block.x[:, 0], kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(block.x[order, 0])) + 1)
    tables: dict[object, pd.DataFrame] = {
        labels[int(block.x[rows[0], 0])]: table(block.take(rows)) for rows in parts
    }
    return pd.concat(tables, names=["group"]).reset_index(level=0).reset_index(drop=True)


def coded_groups(y: object, groups: object, name: str) -> tuple[Ints, list[object]]:
    """Each row's position among the sorted labels of a column that goes with `y`, and those labels."""
    column, rows = Column.of(groups, name), len(outcome_fields(y)["time"])
    if len(column) != rows:
        raise InputError(f"{name} has {len(column):,} rows and y has {rows:,}. Take both from one table.")
    check_aligned(column.index, y)
    codes, labels = pd.factorize(column.values, sort=True)
    refuse_rows(codes < 0, f"Column '{column.name}' is missing", "Fill in or remove those rows.")
    return codes, list(labels)


def clean_rows(y: object, columns: Sequence[Ints], states: Sequence[str] = ()) -> Block:
    """The usable rows of an outcome, with these codes as their `x`."""
    outcome = outcome_fields(y)
    x = np.array(columns, dtype=float).reshape(len(columns), len(outcome["time"])).T
    block, counts = tidy(Chunk(Table(x), outcome), "indicator", states)
    if not len(block):
        raise InputError("There are no rows with follow-up.")
    unexplained = "weight" in outcome and "sampling" not in outcome
    maybe_bounds = counts["empty"] and "lower" not in outcome
    if block.event.any() and (counts["same_day"] or maybe_bounds or unexplained):
        # Such rows are judged as a fit judges them.
        rows = ArrayPartitions(Table(x[:, :0]), outcome)
        step = prepare(rows, "indicator", states="to_state" in outcome).facts.recording.step
        block = with_lengths(block, step) if counts["same_day"] else block
    return as_recorded(with_copies(block, outcome))


def with_copies(block: Block, outcome: Fields) -> Block:
    """The rows standing for as many independent subjects as `weight_kind` says, if it was given."""
    if "sampling" not in outcome:
        return block
    if outcome["sampling"].any():
        return replace(block, copies=np.ones(len(block)))
    return block if block.copies is not None else replace(block, copies=block.weight)


def as_recorded(block: Block, facts: Facts | None = None) -> Block:
    """The rows, with `lower` only if the data gave some event an interval. Model-free estimates go by that.

    A model with these `facts` also gives `lower` to times that are merely coarse.
    """
    if block.lower is None:
        return block
    implied = facts.recording.lower_bounds(block.start, block.stop) if facts and facts.coarse else block.stop
    wide = block.survived_to < implied - rounding(implied, block.start.min())
    return block if wide.any() else replace(block, lower=None)


def after(block: Block, given: ArrayLike | None) -> Block:
    """The follow-up after the time `given`, if there is one.

    Rows with intervals are left whole, since one may hold that time. Their curve is conditioned instead.
    """
    if given is None:
        return block
    start = as_times(given, "given")
    if len(start) != 1 or not 0 <= start[0] < block.stop.max():
        raise InputError(f"given must be one time before the last follow-up, at {block.stop.max():.10g}.")
    if block.lower is not None:
        return block
    later = block.take(block.stop > start[0])
    return replace(later, start=np.maximum(later.start, start[0]))


def risk_sets(block: Block) -> RiskSets:
    return RiskSets(block.start, block.stop, block.event, block.weight, block.start.min())


def recurs(block: Block) -> bool:
    return bool((block.event & ~block.closes).any())


def units_of(block: Block) -> Units:
    return Units.of(replace(block, copies=np.ones(len(block))) if _sampling_weights(block) else block)


def dependent(block: Block) -> bool:
    """Whether variances must be summed by subject or cluster."""
    sampled = _sampling_weights(block) if block.copies is None else (block.copies != block.weight).any()
    return bool(sampled) or block.cluster is not None or recurs(block)


def _sampling_weights(block: Block) -> bool:
    """Unless the rows say what they stand for, whole weights are frequencies and others are not."""
    return block.copies is None and bool((block.weight != np.rint(block.weight)).any())


def open_weight(entry: Ints, exit: Ints, weight: Floats, size: int) -> Floats:
    """For each k below `size`, the weight of the rows with entry <= k < exit: exactly 0 if there are none."""
    total, rows = Spans(entry, exit, size).at_risk(np.array([weight, weight > 0]))
    return np.where(rows > 0, total, 0.0)


def count_at_risk(block: Block, times: Floats, rows: Bools | bool = True) -> Floats:
    """The weight known to be at risk at each time. At the earliest entry, those who enter then."""
    (distinct, position), origin = np.unique(times, return_inverse=True), block.start.min()
    entry, exit = (reached(distinct, ends, origin) for ends in (block.start, block.survived_to))
    entry[block.start == origin] = np.searchsorted(distinct, origin)
    return open_weight(entry, exit, block.weight * rows, len(distinct))[position]


def well_entered(block: Block) -> float:
    """The first entry at which the risk set is of a fair size. Before it, one event can sink Kaplan-Meier."""
    entries, entry = np.unique(block.start, return_inverse=True)
    subjects = block.subject_copies[block.subject]
    followed = open_weight(entry, np.searchsorted(entries, block.survived_to), subjects, len(entries))
    return float(entries[np.argmax(followed >= min(_FAIR_SHARE * followed.max(), _FAIR_COUNT))])
