"""What a multi-state fit needs from the data: the transitions seen, the initial states, and each part."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats
from ...data.chunks import Chunk, MappedPartitions, Partitions
from ...data.tidy import incomplete_rows
from ...model.question import Transition
from ...model.reading import one_transition
from .states import check_chain, in_order, is_empty, state_pairs


@dataclass(frozen=True)
class Census:
    states: tuple[str, ...]
    transitions: tuple[Transition, ...]
    initial: Floats  # the weight of the subjects in each state before anyone moves


def take_census(partitions: Partitions, missing: str) -> Census:
    """Two passes over data that have events."""
    pairs: set[Transition] = set()
    first_move = np.inf
    for found, earliest in partitions.map(partial(_pairs, missing=missing)):
        pairs |= found
        first_move = min(first_move, earliest)
    states = in_order(pairs)
    initial = sum(partitions.map(partial(_initial, missing=missing, until=first_move)), Counter[str]())
    moves = sorted((states.index(a), states.index(b)) for a, b in pairs if a != b)
    transitions = tuple((states[a], states[b]) for a, b in moves)
    return Census(states, transitions, np.array([initial[state] for state in states], dtype=np.float64))


def of_transition(partitions: Partitions, transition: Transition) -> Partitions:
    return MappedPartitions(partitions, partial(one_transition, transition=transition))


def _usable(chunk: Chunk, missing: str) -> Bools:
    usable = ~is_empty(chunk.outcome) & (chunk.outcome.get("weight", 1) > 0)
    return usable & ~incomplete_rows(chunk.table, refuse=False) if missing == "drop" else usable


def _pairs(chunk: Chunk, missing: str) -> tuple[set[Transition], float]:
    outcome = chunk.outcome
    check_chain(outcome)
    usable = _usable(chunk, missing)
    pairs = state_pairs(outcome, usable)
    # A move of zero length comes after the entries at its time.
    moves = np.maximum(outcome["time"], np.nextafter(outcome.get("start", 0.0), np.inf))
    return pairs, float(moves[usable & outcome["event"]].min(initial=np.inf))


def _initial(chunk: Chunk, missing: str, until: float) -> Counter[str]:
    outcome, rows = chunk.outcome, len(chunk.table.values)
    start = outcome.get("start", np.zeros(rows))
    frame = pd.DataFrame(
        {
            "id": outcome.get("id", np.arange(rows)),
            "start": start,
            "state": outcome["from_state"],
            "weight": outcome.get("weight", 1.0),
        }
    )
    first = frame[_usable(chunk, missing) & (start < until)].sort_values("start").drop_duplicates("id")
    return Counter({str(state): total for state, total in first.groupby("state")["weight"].sum().items()})
