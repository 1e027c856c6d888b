"""The states of a multi-state outcome: their checks, their order, and where subjects start."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ... import limits
from ...arrays import Bools
from ...data.columns import RowsError, label
from ...data.outcome import Fields
from ...errors import InputError, Option, listing
from ...model.question import Transition


def check_chain(outcome: Fields) -> None:
    """Refuse an outcome without states, or a row that does not start in the state where the last ended.

    After a gap in follow-up, a subject may return in any state.
    """
    if "to_state" not in outcome:
        raise InputError(
            "This needs the states: build y with hz.transitions(stop, to_state, censored, ...), which takes ",
            Option("to_state"),
            ".",
        )
    if "id" not in outcome or "start" not in outcome:
        return
    subject = pd.factorize(outcome["id"])[0]
    order = np.lexsort((~outcome["event"], outcome["time"], outcome["start"], subject))
    before, after = order[:-1], order[1:]
    follows = np.isclose(outcome["start"][after], outcome["time"][before], rtol=1e-12, atol=0)
    follows &= (subject[before] == subject[after]) & ~is_empty(outcome)[after]
    broken = follows & (outcome["from_state"][after] != outcome["to_state"][before])
    if broken.any():
        previous, row = before[broken][0], after[broken][0]
        raise RowsError(
            f"Subject {label(outcome['id'][row])} is in state '{outcome['to_state'][previous]}' at time "
            f"{outcome['time'][previous]:.10g}, but goes on from '{outcome['from_state'][row]}'. "
            "States do not chain up",
            np.sort(after[broken]),
            "Each row must start in the state where the subject's last row ended: correct ",
            Option("from_state"),
            ", or add it if there is none.",
        )


def is_empty(outcome: Fields) -> Bools:
    """Rows with neither length nor a transition, which every fit drops."""
    return np.asarray((outcome["time"] == outcome.get("start", 0.0)) & ~outcome["event"])


def state_pairs(outcome: Fields, rows: Bools | slice = slice(None)) -> set[Transition]:
    """The distinct (from, to) pairs among the rows."""
    (left, origins), (entered, targets) = (pd.factorize(outcome[k][rows]) for k in ("from_state", "to_state"))
    for states in (origins, targets):
        _check_count(states)
    seen = np.unique(left * len(targets) + entered)
    return {(str(origins[k // len(targets)]), str(targets[k % len(targets)])) for k in seen}


def in_order(pairs: Iterable[Transition]) -> tuple[str, ...]:
    """The states in these (from, to) pairs: those never entered, those passed through, then the final."""
    pairs = list(pairs)
    left, entered = {a for a, _ in pairs}, {b for a, b in pairs if a != b}
    states = sorted(left | entered, key=lambda state: (state not in left, state in entered, state))
    _check_count(states)
    return tuple(states)


def _check_count(states: Collection[str]) -> None:
    if len(states) > limits.STATES:
        raise InputError(
            f"There are more than the limit of {limits.STATES} states ({listing(states)}). "
            "Check that the state columns are the right ones, or group the states."
        )
