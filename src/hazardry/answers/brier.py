"""The Brier score, with subjects weighted by their inverse chance of being followed."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints
from ..data.block import Block
from ..model.process import Process, ask
from ..numerics.ties import rounding
from .censoring import Censoring, ended_by, spells_of
from .risk_sets import as_recorded

_ENTRY_STRATA, _STRATUM_SUBJECTS = 10, 50  # deciles of entry, if each is then large enough for Kaplan-Meier


def brier_scores(process: Process, block: Block, times: ArrayLike | None = None) -> Floats:
    """That of survival, or of each state: the mean over the times at which it is defined, or NaN."""
    block, undefined = as_recorded(block, process.facts), np.full(max(len(process.states), 1), np.nan)
    if block.lower is not None:
        return undefined
    opens, spells = spells_of(process, block)
    if times is None:
        if not block.event.any():
            return undefined
        stops, weights = block.stop[block.event], spells.weight[np.cumsum(opens) - 1][block.event]
        times = np.quantile(stops, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
        times = np.minimum(times, process.facts.end)
    at = ask(process, 1, None, times).times
    if block.to_state is None:
        errors = _predicted(process, spells, at, None) - ~ended_by(spells, at)[:, :, None]
    else:
        errors = _state_errors(process, block, opens, spells, at)
    totals, subjects = np.zeros((len(at), len(undefined))), np.zeros(len(at))
    for rows in _entry_strata(spells):
        part = spells.take(rows)
        censoring = Censoring(part)
        weights = part.weight[:, None] * censoring.inverse_chances(at)
        totals += np.einsum("it,its->ts", weights, errors[rows] ** 2)
        subjects += part.weight @ censoring.informs(at)
    known = subjects > 0
    return np.asarray((totals[known] / subjects[known, None]).mean(axis=0)) if known.any() else undefined


def _predicted(process: Process, spells: Block, times: Floats, initial: str | None) -> Floats:
    entry = np.clip(spells.start, process.facts.origin, process.facts.end)
    question = ask(
        process, len(spells), None, times, given=entry if np.ptp(entry) else entry[0], initial=initial
    )
    return process.answer(question, spells.x)


def _state_errors(process: Process, block: Block, opens: Bools, spells: Block, times: Floats) -> Floats:
    """Predicted less observed, for each state."""
    first, origin, target = np.flatnonzero(opens), np.asarray(spells.from_state), np.asarray(block.to_state)
    over = block.stop[:, None] <= times + rounding(times, block.start.min())
    ended = np.add.reduceat(over.astype(np.int64), first)
    state = np.where(ended > 0, target[first[:, None] + ended - 1], origin[:, None])
    errors = -np.eye(len(process.states))[state]
    for k in np.unique(origin):
        errors[origin == k] += _predicted(process, spells.take(origin == k), times, process.states[k])
    return np.asarray(errors)


def _entry_strata(spells: Block) -> list[Ints]:
    """Censoring often comes a set time after entry, so it is estimated among those with like entry times."""
    count = int(np.clip(len(spells) // _STRATUM_SUBJECTS, 1, _ENTRY_STRATA))
    cuts = np.quantile(spells.start, np.arange(1, count) / count, method="inverted_cdf")
    stratum = np.searchsorted(cuts, spells.start)
    return [np.flatnonzero(stratum == k) for k in np.unique(stratum)]
