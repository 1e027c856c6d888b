"""Weighing fitted members: by stacking, or by the authors' exponential weights."""

import logging
from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats
from ...data.block import Block
from ...fitting.likelihood import RowHazards
from ...fitting.scoring import contrast_terms, row_hazards, row_hazards_of_each
from ...fitting.workspace import Subsample, Workspace
from ..terms.spline import SplineHazard
from .members import Member, attempt
from .stacking import exponential_weights, mixture_likelihoods, stacking_weights

_MOST_STACKED = 8  # the mixtures grow with the fourth power of this
_HANDICAP = 0.7  # per effective parameter: between equal predictors, the simpler one errs less
_EXTRA_PARAMETERS = 15  # that count beyond a spline's: trees have many more, but average them
_TEMPERATURE = 3.0  # of exponential weights, in mean hazards at the events

_log = logging.getLogger(__name__)


def stack(members: Sequence[Member], sample: Subsample) -> None:
    """Weigh by the likelihood of mixtures on held-out folds."""
    block, fold = sample.block, sample.fold
    if len(members) < 2 or len(np.unique(fold[block.event])) < 2:
        return _assign(members, np.ones(len(members)) / len(members))
    held: dict[Member, RowHazards] = {}

    def work(member: Member) -> None:
        values = np.empty((2, len(block)))
        for k, (fit, rows) in enumerate(zip(member.result.fold_fits(), sample.folds, strict=True)):
            if len(rows):
                values[:, fold == k] = row_hazards(fit, rows, sample.edges, sample.facts)
        if not np.isfinite(values).all():
            raise FloatingPointError("its held-out hazard is not finite")
        held[member] = RowHazards(*values)

    _log.info("Weighing the members")
    ranked = sorted(attempt(members, work), key=lambda m: -block.weight @ held[m].log_likelihood(block))
    if best := ranked[:_MOST_STACKED]:
        likelihoods = mixture_likelihoods([held[member] for member in best], block)
        _assign(best, stacking_weights(likelihoods, _handicaps(best), sample.facts.events))


def stack_on_all(members: Sequence[Member], whole: Workspace) -> None:
    """Weigh members that were fitted to all rows by one more pass, less what their parameters overstate.

    Held-out rows from a sample could not tell apart fits that are this precise.
    """
    if len(members) < 2:
        return _assign(members, np.ones(len(members)))
    fits, edges, facts = [member.result.fit for member in members], whole.edges, whole.facts
    (likelihoods,) = whole.source.total(
        lambda block: (mixture_likelihoods(row_hazards_of_each(fits, block, edges, facts), block),)
    )
    _assign(members, stacking_weights(likelihoods, _parameters(members) + _handicaps(members), facts.events))


def held_out(sample: Subsample) -> Bools:
    """The rows that exponential weighting keeps from the members: one fold, with an event in it."""
    return np.asarray(sample.fold == sample.fold[np.flatnonzero(sample.block.event)[-1]])


def weigh_exponentially(members: Sequence[Member], training: Workspace, held: Block) -> None:
    """Weights proportional to exp(-l R / T), for the contrast R on l held-out subjects."""
    sums: dict[Member, Floats] = {}

    def work(member: Member) -> None:
        sums[member] = contrast_terms(member.result.fit, held, training.edges, training.facts) @ held.weight

    if members := attempt(members, work):
        risks, expected, squared = np.transpose([sums[member] for member in members])
        _assign(members, exponential_weights(risks, _TEMPERATURE * np.median(squared / expected)))


def _parameters(members: Sequence[Member]) -> Floats:
    return np.array([member.result.parameters for member in members])


def _handicaps(members: Sequence[Member]) -> Floats:
    parameters = _parameters(members)
    splines = parameters[[isinstance(member.estimator, SplineHazard) for member in members]]
    each = _HANDICAP * np.array([member.handicap for member in members])
    return np.asarray(each * np.minimum(parameters, splines.min(initial=np.inf) + _EXTRA_PARAMETERS))


def _assign(members: Sequence[Member], weights: Floats) -> None:
    for member, weight in zip(members, weights.tolist(), strict=True):
        member.weight = weight
