"""Scores of a fitted model on held-out rows. Each is a scikit-learn scorer: higher is better."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.block import Block
from ..errors import InputError
from ..fitting.scoring import at_risk_of_each, contrast, log_likelihood, mean_log_likelihood
from ..model.process import Fitted, Process, process_of
from ..model.single import Model
from .brier import brier_scores
from .held_out import final_step, held_out
from .pairs import outranked, ranks
from .risk_sets import as_recorded, risk_sets
from .serving import serving

_NO_PAIR = 1e-9  # of the lightest pair: what adding and removing weights can leave behind


@serving
def likelihood_score(estimator: Fitted, X: object, y: object = None) -> float:
    """The log-likelihood per subject: the estimator's own `score`."""
    estimator, X = final_step(estimator, X)
    return mean_log_likelihood(process_of(estimator), X, y)


@serving
def neg_contrast_score(estimator: Fitted, X: object, y: object = None) -> float:
    """Minus the least-squares contrast per subject, on the grid that `score` uses. Its unit is 1 / time."""
    process, block = held_out(estimator, X, y)
    require_times(process, block, "least-squares contrast")
    total = sum(rows.weight @ contrast(m, rows) for m, rows in at_risk_of_each(process, block))
    return -float(total / (block.weight @ block.opens))


@serving
def neg_brier_score(estimator: Fitted, X: object, y: object = None, times: ArrayLike | None = None) -> float:
    """Minus the Brier score, averaged over `times`: by default the nine deciles of the event times.

    Each subject's survival is predicted at entry, from the covariates then, and given that entry time.
    Subjects are weighted by their inverse chance of being followed, among those who entered at like times.
    With states it is half the sum of each state's score, which for two states is the same thing.
    """
    process, block = held_out(estimator, X, y)
    process.kind.require("risk", "Brier score")
    require_times(process, block, "Brier score")
    scores = brier_scores(process, block, times)
    return -_defined(scores.sum() / min(len(scores), 2), "Brier score")


@serving
def concordance_score(estimator: Fitted, X: object, y: object = None) -> float:
    """Harrell's concordance of `predict`, comparing each event with the rows at risk of it at its time.

    An event in an interval is compared with the rows known to have outlasted that interval.
    """
    return _defined(concordance(*held_out(estimator, X, y)), "concordance")


def score_table(estimator: Fitted, X: object, y: object = None) -> pd.DataFrame:
    """The scores that the model has, a line for each hazard. A transition has its target's Brier score."""
    process, block = held_out(estimator, X, y)
    briers = brier_scores(process, block) if "risk" in process.kind.quantities else None
    lines = []
    for each in process.intensities:
        model, rows, line = each.model, each.rows(block), dict[str, object](each.labels)
        if len(rows):
            for name, score in (("log_likelihood", log_likelihood), ("contrast", contrast)):
                line[name] = rows.weight @ score(model, rows) / (rows.weight @ rows.opens)
            if as_recorded(rows, model.facts).lower is not None:
                line["contrast"] = np.nan
            if briers is not None:
                line["brier"] = briers[each.ends[1] if each.ends else 0]
            lines.append(line | {"concordance": concordance(model, rows)})
    table = pd.DataFrame(lines)
    # Scripts that go by position find a transition's concordance straight after its contrast.
    return table[[*table.columns.drop("brier"), "brier"]] if process.states else table


def require_times(process: Process, block: Block, name: str) -> None:
    if as_recorded(block, process.facts).lower is not None:
        raise InputError(
            f"The {name} needs the time of each event, and these are only known to lie between bounds. "
            "Use hz.likelihood_score or hz.concordance_score."
        )


def _defined(value: float, name: str) -> float:
    if np.isnan(value):
        raise InputError(f"These rows have too few events or too little follow-up for a {name}.")
    return float(value)


def concordance(process: Process, block: Block) -> float:
    """NaN if no pair can be compared. Events at one time are not compared with each other."""
    agreeing, pairs = np.sum([(0, 0), *(_pairs(*part) for part in at_risk_of_each(process, block))], axis=0)
    return float(agreeing / pairs) if pairs > _NO_PAIR * block.weight.min() ** 2 else np.nan


def _pairs(model: Model, block: Block) -> tuple[float, float]:
    rank = ranks(model.risk_score(block.x))
    block = as_recorded(block, model.facts)
    sets, events = risk_sets(block), np.flatnonzero(block.event)
    leaves = np.clip(sets.passed(block.survived_to), sets.entry, sets.exit - block.event)
    # At each event time: rows enter, rows that are over or have their event leave, and then events ask.
    rows = np.r_[np.arange(len(block)), np.arange(len(block)), events]
    moment = np.r_[3 * sets.entry, 3 * leaves + 1, 3 * (sets.exit[events] - 1) + 2]
    order = np.argsort(moment, kind="stable")
    weight = np.where(moment % 3 == 1, -1.0, 1.0) * block.weight[rows]
    agreeing, pairs = outranked(rank[rows[order]], weight[order], moment[order] % 3 == 2) @ weight[order]
    return agreeing, pairs
