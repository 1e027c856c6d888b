"""From a raw chunk to clean rows: order each subject's rows, check them, drop the empty, merge the cut."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints, Keys
from ..errors import Option, Part, listing
from ..numerics.ties import rounding
from .block import Block
from .chunks import Chunk
from .columns import RowsError, label, refuse_rows
from .table import Table

MISSING_RULES = ("indicator", "drop", "error")


def tidy(chunk: Chunk, missing: str, states: Sequence[str] = ()) -> tuple[Block, Counter[str]]:
    """The chunk's usable rows, with `x` still in the table's own coding, and counts of what changed.

    Events of zero length are still of zero length: `with_lengths` needs the whole data's recording step.
    With `states`, the rows keep where they moved from and to.
    """
    outcome, rows = chunk.outcome, len(chunk.table.values)
    block = Block(
        start=np.ascontiguousarray(outcome["start"]) if "start" in outcome else np.zeros(rows),
        stop=np.ascontiguousarray(outcome["time"]),
        event=np.ascontiguousarray(outcome["event"]),
        weight=np.ascontiguousarray(outcome["weight"], float) if "weight" in outcome else np.ones(rows),
        x=chunk.table.values,
        opens=np.ones(rows, dtype=bool),
        lower=np.ascontiguousarray(outcome["lower"]) if "lower" in outcome else None,
        cluster=_label_keys(outcome["cluster"]) if "cluster" in outcome else None,
        competing=outcome.get("competing"),
        from_state=_state_codes(outcome["from_state"], states) if states else None,
        to_state=_state_codes(outcome["to_state"], states) if states else None,
    )
    instant = block.stop == block.start
    incomplete = incomplete_rows(chunk.table, refuse=missing == "error")
    reasons = {
        "empty": instant & ~block.leaves,
        "weightless": block.weight == 0,
        "incomplete": incomplete & (missing == "drop"),
    }
    counts, dropped = Counter(rows=rows), np.zeros(rows, dtype=bool)
    for reason, applies in reasons.items():
        counts[reason] = int(np.count_nonzero(applies & ~dropped))
        if counts[reason]:
            counts[f"{reason}_weight"] = round(block.weight @ (applies & ~dropped))
        dropped |= applies
    counts["same_day"] = int(np.count_nonzero(instant & ~dropped))
    if "id" not in outcome:
        return (block.take(~dropped) if dropped.any() else block), counts
    block, order = _by_subject(block, outcome["id"], np.flatnonzero(~reasons["empty"]))
    _check_histories(block, outcome["id"], order)
    return _merged(block.take(~dropped[order]) if dropped[order].any() else block), counts


def incomplete_rows(table: Table, refuse: bool) -> Bools:
    """Which rows lack a covariate. Infinite values are always refused, and missing ones if asked."""
    finite = np.isfinite(table.values)
    if finite.all():
        return np.zeros(len(finite), dtype=bool)
    for j in np.flatnonzero(~finite.all(axis=0)):
        column, name = table.values[:, j], table.names[j]
        refuse_rows(
            np.isinf(column), f"Covariate '{name}' is infinite", "Correct those cells, or leave them empty."
        )
        refuse_rows(
            np.isnan(column) & refuse,
            f"Covariate '{name}' is missing",
            *("Fill those cells in, or fit with ", Option("missing", "indicator"), " to keep such rows."),
        )
    return np.asarray(~finite.all(axis=1))


def _label_keys(labels: NDArray[Any]) -> Keys:
    """Numbers for labels that agree between chunks, whatever type each chunk read them as."""
    codes, distinct = pd.factorize(labels)
    text = np.array([label(value) for value in distinct], dtype=object)
    return np.asarray(pd.util.hash_array(text, categorize=False)[codes])


def _state_codes(labels: NDArray[Any], states: Sequence[str]) -> Ints:
    codes = pd.Index(states).get_indexer(pd.Index(labels))
    refuse_rows(
        codes < 0, "There is a state that the model never saw", f"Its states are {listing(states, 12)}."
    )
    return np.asarray(codes, dtype=np.int64)


def _by_subject(block: Block, ids: NDArray[Any], kept: Ints) -> tuple[Block, Ints]:
    subject, start, stop = pd.factorize(ids[kept])[0], block.start[kept], block.stop[kept]
    moves = np.diff(subject)
    if not ((moves > 0) | ((moves == 0) & (np.diff(start) > 0))).all():
        order = np.lexsort((stop, start, subject))
        kept, subject = kept[order], subject[order]
    elif len(kept) == len(block):
        return replace(block, opens=np.diff(subject, prepend=-1) != 0), kept
    return replace(block.take(kept), opens=np.diff(subject, prepend=-1) != 0), kept


def _check_histories(block: Block, ids: NDArray[Any], order: Ints) -> None:
    def refuse(bad: Bools, problem: str, *remedy: Part) -> None:
        if bad.any():
            subjects = listing(label(value) for value in pd.unique(ids[order[bad]]))
            raise RowsError(f"Subject {subjects} {problem}", np.sort(order[bad]), *remedy)

    follows = ~block.opens
    refuse(
        follows & (_gaps(block) < -rounding(block.stop, block.start)),
        "has follow-up that overlaps an earlier row of the same id",
        *("Give each row its own start with ", Option("start"), ", and remove repeated rows."),
    )
    if block.lower is not None:
        refuse(
            (block.survived_to < block.stop) & ~block.closes,
            "has an event between bounds that is not on its last row",
            "Bounds are for an event that happens once. Keep each subject's first event.",
        )
    if block.cluster is not None:
        refuse(
            follows & (block.cluster != np.roll(block.cluster, 1)),
            "belongs to more than one cluster",
            "Give each subject one cluster. If ids restart in each cluster, make them unique.",
        )


def _gaps(block: Block) -> Floats:
    return block.start - np.roll(block.stop, 1)


def _merged(block: Block) -> Block:
    """Undo needless cuts in follow-up, so that no fit can depend on them."""
    joins = (
        ~block.opens & ~np.roll(block.leaves, 1) & (np.abs(_gaps(block)) <= rounding(block.stop, block.start))
    )
    joins &= (block.weight == np.roll(block.weight, 1)) & (block.stop > block.start)
    candidates = np.flatnonzero(joins)
    for column in block.x.T:
        now, before = column[candidates], column[candidates - 1]
        candidates = candidates[(now == before) | (np.isnan(now) & np.isnan(before))]
    if not len(candidates):
        return block
    heads = np.delete(np.arange(len(block)), candidates)
    tails = np.append(heads[1:], len(block)) - 1
    return replace(block.take(tails), start=block.start[heads], opens=block.opens[heads])
