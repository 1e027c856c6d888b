"""Scores of a fitted model on held-out rows. Each is a scikit-learn scorer: higher is better."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ..arrays import Bools, Floats, Ints, kernel
from ..data.block import Block
from ..data.chunks import as_partitions
from ..errors import InputError
from ..fitting.scoring import contrast
from ..model.arguments import as_times
from ..model.single import Model
from .quantities import check_single_event, model_of
from .risk_sets import RiskSets

_ENTRY_STRATA = 10
_STRATUM_SUBJECTS = 50
_LEAST_FOLLOWED = 1e-6  # the chance of being followed to a time, below which a subject says nothing of it


def likelihood_score(estimator: Any, X: Any, y: Any = None) -> float:
    """The log-likelihood per subject: the estimator's own `score`."""
    estimator, X = _final_step(estimator, X)
    model_of(estimator)
    return float(estimator.score(X, y))


def neg_contrast_score(estimator: Any, X: Any, y: Any = None) -> float:
    """Minus the least-squares contrast per subject, on the grid that `score` uses. Its unit is 1 / time."""
    estimator, block = held_out(estimator, X, y)
    return -float(block.weight @ row_contrasts(estimator.model_, block) / (block.weight @ block.opens))


def neg_brier_score(estimator: Any, X: Any, y: Any = None, times: Any = None) -> float:
    """Minus the Brier score, averaged over `times`: by default the nine deciles of the event times.

    Each subject's survival is predicted at entry, from the covariates then, and given that entry time.
    Subjects are weighted by their inverse chance of being followed, among those who entered at like times.
    """
    estimator, block = held_out(estimator, X, y)
    check_single_event(estimator.model_, "Brier score")
    return -_defined(
        brier(estimator.model_, block, None if times is None else as_times(times)), "Brier score"
    )


def concordance_score(estimator: Any, X: Any, y: Any = None) -> float:
    """Harrell's concordance of `predict`, comparing each event with the rows at risk at its time."""
    return _defined(concordance(*held_out(estimator, X, y)), "concordance")


def _defined(value: float, name: str) -> float:
    if np.isnan(value):
        raise InputError(f"These rows have too few events or too little follow-up for a {name}.")
    return value


def _final_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return estimator, X
    return _final_step(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)


def held_out(estimator: Any, X: Any, y: Any) -> tuple[Any, Block]:
    """The hazardry estimator inside any search or pipeline, and the clean rows in its coding."""
    estimator, X = _final_step(estimator, X)
    model = model_of(estimator)
    partitions = as_partitions(X, y, model.encoding.required)
    if not partitions.in_memory:
        raise InputError("This needs all rows in memory. Read the data with hz.read instead of hz.scan.")
    block = Block.join(list(partitions.map(model.reader)))
    if not len(block):
        raise InputError("There are no usable rows to score.")
    return estimator, block


def row_contrasts(model: Model, block: Block) -> Floats:
    return contrast(model.fit, block, model.facts)


def concordance(estimator: Any, block: Block) -> float:
    """NaN if no pair can be compared. Events at one time are not compared with each other."""
    risk = estimator.predict(estimator.model_.encoding.decode(block.x))
    # Rounding can differ between equal rows, and must not break their tie.
    distinct, rank = np.unique(risk, return_inverse=True)
    rank = np.cumsum(np.diff(distinct, prepend=-np.inf) > 1e-13 * distinct)[rank]
    sets = RiskSets.of(block)
    events = np.flatnonzero(block.event)
    # At each event time: rows enter, rows that are over or have their event leave, and then events ask.
    rows = np.r_[np.arange(len(block)), np.arange(len(block)), events]
    moment = np.r_[3 * sets.entry, 3 * (sets.exit - block.event) + 1, 3 * (sets.exit[events] - 1) + 2]
    order = np.argsort(moment, kind="stable")
    weight = np.where(moment % 3 == 1, -1.0, 1.0) * block.weight[rows]
    agreeing, pairs = _count_pairs(rank[rows[order]], weight[order], moment[order] % 3 == 2)
    return agreeing / pairs if pairs > 1e-9 * block.weight.min() ** 2 else np.nan


@kernel
def _count_pairs(rank: Ints, weight: Floats, asks: Bools) -> tuple[float, float]:
    """Add weights at ranks (from 1) to a Fenwick tree. One that asks is paired with all that it holds."""
    tree, tied = np.zeros(len(rank) + 1), np.zeros(len(rank) + 1)
    agreeing = pairs = held = 0.0
    for i in range(len(rank)):
        k = rank[i]
        if asks[i]:
            below = -tied[k] / 2
            while k > 0:
                below += tree[k]
                k -= k & -k
            agreeing += weight[i] * below
            pairs += weight[i] * held
        else:
            held += weight[i]
            tied[k] += weight[i]
            while k < len(tree):
                tree[k] += weight[i]
                k += k & -k
    return agreeing, pairs


def brier(model: Model, block: Block, times: Floats | None = None) -> float:
    """The mean Brier score over those of the times at which it is defined, or NaN."""
    spells = _spells(block)
    if times is None:
        if not spells.event.any():
            return np.nan
        stops, weights = spells.stop[spells.event], spells.weight[spells.event]
        times = np.quantile(stops, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
        times = np.minimum(times, model.facts.end)
    entry = np.clip(spells.start, model.facts.origin, model.facts.end)
    survival = model.survival(spells.x, times, entry if np.ptp(entry) else entry[:1])
    errors, subjects = np.zeros(len(times)), np.zeros(len(times))
    for rows in _entry_strata(spells):
        part = spells.take(rows)
        over = part.stop[:, None] <= times
        to_time, to_stop = _chance_of_being_followed(part, times)
        counted = part.weight[:, None] * ((part.start[:, None] < times) & (to_time > _LEAST_FOLLOWED))
        weight = np.where(over, part.event[:, None], 1.0) / np.maximum(
            np.where(over, to_stop[:, None], to_time), _LEAST_FOLLOWED
        )
        errors += (counted * weight * (survival[rows] - ~over) ** 2).sum(axis=0)
        subjects += counted.sum(axis=0)
    return float(np.mean(errors[subjects > 0] / subjects[subjects > 0])) if subjects.any() else np.nan


def _spells(block: Block) -> Block:
    """One row for each unbroken stretch of a subject's follow-up, with its first covariates."""
    opens = block.opens | (block.start > np.roll(block.stop, 1) * (1 + 1e-12))
    closes = np.roll(opens, -1)
    return Block(
        block.start[opens],
        block.stop[closes],
        block.event[closes],
        block.weight[opens],
        block.x[opens],
        opens[opens],
    )


def _entry_strata(spells: Block) -> list[Ints]:
    """Censoring often comes a set time after entry, so it is estimated among those with like entry times."""
    count = int(np.clip(len(spells) // _STRATUM_SUBJECTS, 1, _ENTRY_STRATA))
    cuts = np.quantile(spells.start, np.arange(1, count) / count, method="inverted_cdf")
    stratum = np.searchsorted(cuts, spells.start)
    return [np.flatnonzero(stratum == k) for k in np.unique(stratum)]


def _chance_of_being_followed(spells: Block, times: Floats) -> tuple[Floats, Floats]:
    """From each row's entry: past each time, and up to its own stop. In a tie, events come first."""
    sets = RiskSets.of(replace(spells, event=~spells.event))
    tied = spells.event & (sets.exit > sets.passed(spells.stop * (1 - 1e-11)))
    sets = replace(sets, exit=np.maximum(sets.exit - tied, sets.entry))
    logs = np.r_[0.0, np.cumsum(np.log(np.maximum(1 - sets.events() / sets.at_risk(), 1e-12)))]
    to_time = np.minimum(logs[sets.passed(times)] - logs[sets.entry, None], 0.0)
    return np.exp(to_time), np.exp(logs[sets.exit] - logs[sets.entry])
