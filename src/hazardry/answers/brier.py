"""The Brier score, with subjects weighted by their inverse chance of being followed."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints
from ..data.block import Block
from ..model.process import Process, ask
from ..numerics.ties import rounding
from .empirical import FLOAT_ERROR
from .risk_sets import as_recorded, open_weight, risk_sets

_ENTRY_STRATA, _STRATUM_SUBJECTS = 10, 50  # deciles of entry, if each is then large enough for Kaplan-Meier
_LEAST_FOLLOWED = 1e-6  # the chance of being followed to a time, below which a subject says nothing of it


def brier_scores(process: Process, block: Block, times: ArrayLike | None = None) -> Floats:
    """That of survival, or of each state: the mean over the times at which it is defined, or NaN."""
    block, undefined = as_recorded(block, process.facts), np.full(max(len(process.states), 1), np.nan)
    if block.lower is not None:
        return undefined
    # A spell is an unbroken stretch of a subject's follow-up. It is predicted from its first row.
    opens = block.opens | (
        block.start > (before := np.roll(block.stop, 1)) + rounding(before, block.start.min())
    )
    closes = np.roll(opens, -1)
    spells = replace(block.take(opens), stop=block.stop[closes], event=block.event[closes])
    if times is None:
        if not block.event.any():
            return undefined
        stops, weights = block.stop[block.event], spells.weight[np.cumsum(opens) - 1][block.event]
        times = np.quantile(stops, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
        times = np.minimum(times, process.facts.end)
    at = ask(process, 1, None, times).times
    if block.to_state is None:
        errors = _predicted(process, spells, at, None) - (spells.stop[:, None] > at)[:, :, None]
    else:
        errors, spells = _state_errors(process, block, opens, spells, at)
    totals, subjects = np.zeros((len(at), len(undefined))), np.zeros(len(at))
    for rows in _entry_strata(spells):
        part = spells.take(rows)
        over = part.stop[:, None] <= at
        to_time, to_stop = _chance_of_being_followed(part, at)
        counted = part.weight[:, None] * ((part.start[:, None] < at) & (to_time > _LEAST_FOLLOWED))
        followed = np.maximum(np.where(over, to_stop[:, None], to_time), _LEAST_FOLLOWED)
        totals += np.einsum(
            "it,its->ts", counted * (~over | part.event[:, None]) / followed, errors[rows] ** 2
        )
        subjects += counted.sum(axis=0)
    known = subjects > 0
    return np.asarray((totals[known] / subjects[known, None]).mean(axis=0)) if known.any() else undefined


def _predicted(process: Process, spells: Block, times: Floats, initial: str | None) -> Floats:
    entry = np.clip(spells.start, process.facts.origin, process.facts.end)
    question = ask(
        process, len(spells), None, times, given=entry if np.ptp(entry) else entry[0], initial=initial
    )
    return process.answer(question, spells.x)


def _state_errors(
    process: Process, block: Block, opens: Bools, spells: Block, times: Floats
) -> tuple[Floats, Block]:
    """Predicted less observed, for each state; and the spells, whose event is now to reach a final state."""
    first, origin, target = np.flatnonzero(opens), np.asarray(spells.from_state), np.asarray(block.to_state)
    ended = np.add.reduceat((block.stop[:, None] <= times).astype(np.int64), first)
    state = np.where(ended > 0, target[first[:, None] + ended - 1], origin[:, None])
    errors = -np.eye(len(process.states))[state]
    for k in np.unique(origin):
        errors[origin == k] += _predicted(process, spells.take(origin == k), times, process.states[k])
    transient = [each.ends[0] for each in process.intensities if each.ends]
    return errors, replace(spells, event=spells.event & ~np.isin(target[np.roll(opens, -1)], transient))


def _entry_strata(spells: Block) -> list[Ints]:
    """Censoring often comes a set time after entry, so it is estimated among those with like entry times."""
    count = int(np.clip(len(spells) // _STRATUM_SUBJECTS, 1, _ENTRY_STRATA))
    cuts = np.quantile(spells.start, np.arange(1, count) / count, method="inverted_cdf")
    stratum = np.searchsorted(cuts, spells.start)
    return [np.flatnonzero(stratum == k) for k in np.unique(stratum)]


def _chance_of_being_followed(spells: Block, times: Floats) -> tuple[Floats, Floats]:
    """From each row's entry: past each time, and up to its own stop. In a tie, events come first."""
    sets = risk_sets(replace(spells, event=~spells.event))
    earlier = np.searchsorted(sets.times, spells.stop - rounding(spells.stop, sets.origin))
    exit = np.where(spells.event, np.maximum(earlier, sets.entry), sets.exit)
    lost = sets.deaths / open_weight(sets.entry, exit, spells.weight, len(sets.times))
    logs = np.r_[0.0, np.cumsum(np.log(np.maximum(1 - lost, FLOAT_ERROR)))]
    to_time = np.minimum(logs[sets.passed(times)] - logs[sets.entry, None], 0.0)
    return np.exp(to_time), np.exp(logs[exit] - logs[sets.entry])
