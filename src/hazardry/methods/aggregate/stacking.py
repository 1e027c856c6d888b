"""Weights for a convex combination of models, from how well they predict."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import gammaln, softmax

from ...arrays import Floats
from ...data.block import Block
from ...fitting.likelihood import RowHazards, event_values

_PARTS = 4  # eight members then have 330 mixtures, and the posterior mean fills in between them
_EVENTS_AT_ONCE = 256  # so that mixtures by events stay in the cache
_CONCENTRATION = 0.05  # of the Dirichlet prior: small, so that a member needs evidence to get any weight
_TEMPERATURE = 2.0  # held-out likelihoods are noisier than a true likelihood
# With few events they hang on the luck of the folds, so it is higher by up to this, and by half at this many
# events. On simulated cohorts of 70 to 400 subjects, that takes 1% to 6% off the error.
_SMALL_DATA_HEAT, _SMALL_DATA_EVENTS = 2.5, 200
_NEGLIGIBLE, _LEAST = 0.015, 0.02  # taken off each weight, and the least that is kept


@cache
def mixtures(members: int) -> Floats:
    """Every way to share the weight in quarters, with shape (ways, members)."""
    picks = combinations_with_replacement(range(members), _PARTS)
    return np.array([np.bincount(pick, minlength=members) for pick in picks]) / _PARTS


def mixture_likelihoods(hazards: Sequence[RowHazards], block: Block) -> Floats:
    """Each mixture's log-likelihood, from its members' hazards on these rows."""
    ways, events = mixtures(len(hazards)), np.flatnonzero(block.event)
    rates, widths = np.array([each.rate for each in hazards]), block.stop - block.survived_to
    total = -ways @ [each.survived @ block.weight for each in hazards]
    for first in range(0, len(events), _EVENTS_AT_ONCE):
        rows = events[first : first + _EVENTS_AT_ONCE]
        total += event_values(ways @ rates[:, rows], widths[rows]) @ block.weight[rows]
    return total


def stacking_weights(likelihoods: Floats, handicaps: Floats, events: float) -> Floats:
    """The posterior mean of the weights, given each mixture's log-likelihood less its members' handicaps.

    The mixture with the best likelihood would chase noise: it gives poor members a share to fit it with.
    """
    ways = mixtures(len(handicaps))
    prior = (gammaln(ways * _PARTS + _CONCENTRATION) - gammaln(ways * _PARTS + 1)).sum(axis=1)
    temperature = _TEMPERATURE + _SMALL_DATA_HEAT / (1 + events / _SMALL_DATA_EVENTS)
    return _trimmed(softmax((likelihoods - ways @ handicaps) / temperature + prior) @ ways)


def exponential_weights(risks: Floats, temperature: float) -> Floats:
    """Proportional to exp(-risk / temperature), for risks summed over the held-out subjects."""
    return np.asarray(softmax(-risks / temperature))


def _trimmed(weights: Floats) -> Floats:
    """Without the members whose share would cost more in time than it could change in the result."""
    kept = (weights - _NEGLIGIBLE) * (weights > _LEAST)
    return np.asarray(kept / kept.sum())
