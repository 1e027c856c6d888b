"""What was observed, with no model, in the shape of a model's own answer."""

from dataclasses import replace

import pandas as pd
from numpy.typing import ArrayLike

from ..data.block import Block
from ..model.process import Process
from .aalen_johansen import state_table
from .empirical import OPPOSITE_ENDS, count_table, survival_table
from .risk_sets import after


def observed_table(
    process: Process,
    block: Block,
    what: str,
    times: ArrayLike,
    level: float | None,
    initial: int | None = None,
    given: float | None = None,
) -> pd.DataFrame:
    """Survival, risk, the expected count or the state probabilities, in a frame like Kaplan-Meier's."""
    block = after(block, given)
    if what == "expected_count":
        return count_table(block, times, level, given)
    if not process.states:
        table = survival_table(block, times, level, given)
        return table.assign(
            **{a: 1 - table[b] for a, b in OPPOSITE_ENDS.items() if b in table and what == "risk"}
        )
    states, wanted = process.states, process.lines(what)["state"]
    if what != "risk":
        table = state_table(block, times, level, states, initial)
        return table[table["state"].isin(wanted)]
    parts = []
    for state in wanted:  # those who have ever entered it are those who would be in it, were it never left
        staying = replace(block, event=block.event & (block.from_state != states.index(state)))
        table = state_table(staying, times, level, states, initial)
        parts.append(table[table["state"] == state].reset_index(drop=True))
    return pd.concat(parts).sort_index(kind="stable")
