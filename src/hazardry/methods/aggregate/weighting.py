"""Weighing fitted members: by stacking, or by the authors' exponential weights."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...arrays import Bools, Floats
from ...data.block import Block
from ...data.facts import Facts
from ...data.sample import FOLDS, Sample
from ...data.source import Source
from ...fitting.folds import shared_fold_fits
from ...fitting.grid import time_edges
from ...fitting.scoring import score_rows
from ...model.fit import Fit
from ..terms.spline import SplineHazard
from .members import Member, attempt
from .stacking import exponential_weights, mixture_likelihoods, stacking_weights

_MOST_STACKED = 8
_HANDICAP = 0.7  # per effective parameter: between equal predictors, the simpler one errs less
_TEMPERATURE = 3.0  # of exponential weights, in mean hazards at the events
_log = logging.getLogger(__name__)


def stack(members: Sequence[Member], sample: Source) -> None:
    """Weigh by the likelihood of mixtures on held-out folds."""
    block, fold, edges = sample.sample().block, sample.sample().fold, time_edges(sample)
    if len(members) == 1 or len(np.unique(fold[block.event])) < 2:
        for member in members:
            member.weight = 1 / len(members)
        return
    folds = [block.take(fold == k) for k in range(FOLDS)]
    held: dict[str, Floats] = {}

    def work(member: Member) -> None:
        scores = held[member.name] = np.empty((2, len(block)))
        for k, fit in enumerate(shared_fold_fits(member.estimator, sample)):
            if len(folds[k]):
                found = score_rows(fit, folds[k], edges, sample.facts)
                scores[:, fold == k] = found.rate, found.expected
        if not np.isfinite(scores).all():
            raise FloatingPointError("its held-out hazard is not finite")

    _log.info("Weighing the members")
    members = attempt(members, work)
    members.sort(key=lambda m: -block.weight @ (np.log(held[m.name][0]) * block.event - held[m.name][1]))
    if members := members[:_MOST_STACKED]:
        rate, expected = np.array([held[member.name] for member in members]).swapaxes(0, 1)
        likelihoods = mixture_likelihoods(
            rate[:, block.event], block.weight[block.event], expected @ block.weight
        )
        _assign(members, stacking_weights(likelihoods, _handicaps(members)))


def stack_on_all(members: Sequence[Member], source: Source) -> None:
    """Weigh members that were fitted to all rows by one more pass, less what their parameters overstate.

    Held-out rows from a sample could not tell apart fits that are this precise.
    """
    weights = np.ones(1)
    if len(members) > 1:
        fits = [member.fit for member in members if member.fit is not None]
        (likelihoods,) = source.total(partial(_mixture_sums, fits, time_edges(source), source.facts))
        weights = stacking_weights(likelihoods, _parameters(members) + _handicaps(members))
    _assign(members, weights)


def _mixture_sums(fits: list[Fit], edges: Floats, facts: Facts, block: Block) -> tuple[Floats]:
    scores = [score_rows(fit, block, edges, facts) for fit in fits]
    rates = np.array([found.rate[block.event] for found in scores]) / facts.crude_rate
    expected = np.array([found.expected @ block.weight for found in scores])
    return (mixture_likelihoods(rates, block.weight[block.event], expected),)


def held_out(sample: Sample) -> Bools:
    """The rows that exponential weighting keeps from the members: one fold, with an event in it."""
    return np.asarray(sample.fold == sample.fold[np.flatnonzero(sample.block.event)[-1]])


def weigh_exponentially(members: Sequence[Member], training: Source, held: Block) -> None:
    """Weights proportional to exp(-l R / T), for the contrast R on l held-out subjects."""
    edges, risks, levels = time_edges(training), {}, {}

    def work(member: Member) -> None:
        assert member.fit is not None
        scores = score_rows(member.fit, held, edges, training.facts)
        risks[member.name] = held.weight @ scores.contrast(held)
        levels[member.name] = (held.weight @ scores.squared) / (held.weight @ scores.expected)

    if members := attempt(members, work):
        temperature = _TEMPERATURE * np.median(list(levels.values()))
        _assign(
            members, exponential_weights(np.array([risks[member.name] for member in members]), temperature)
        )


def _parameters(members: Sequence[Member]) -> Floats:
    return np.array([member.fit.effective_parameters() for member in members if member.fit is not None])


def _handicaps(members: Sequence[Member]) -> Floats:
    """By parameters, counted up to a few more than a spline has: trees have many, but average them."""
    parameters = _parameters(members)
    splines = [k for k, member in enumerate(members) if isinstance(member.estimator, SplineHazard)]
    return np.asarray(_HANDICAP * np.minimum(parameters, parameters[splines].min(initial=np.inf) + 4))


def _assign(members: Sequence[Member], weights: Floats) -> None:
    for member, weight in zip(members, weights.tolist(), strict=True):
        member.weight = weight
