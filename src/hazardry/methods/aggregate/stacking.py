"""Weights for a convex combination of models, from how well they predict."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import gammaln, softmax

from ...arrays import Floats

_PARTS = 4
_CONCENTRATION = 0.05  # of the Dirichlet prior: small, so that a member needs evidence to get any weight
_TEMPERATURE = 1.5  # held-out likelihoods are noisier than a true likelihood
_NEGLIGIBLE = 0.015


@cache
def mixtures(members: int) -> Floats:
    """Every way to share the weight in quarters, with shape (ways, members)."""
    picks = combinations_with_replacement(range(members), _PARTS)
    return np.array([np.bincount(pick, minlength=members) for pick in picks]) / _PARTS


def mixture_likelihoods(event_rates: Floats, event_weights: Floats, expected: Floats) -> Floats:
    """Each mixture's log-likelihood, from hazards of shape (members, events) and expected event totals."""
    ways = mixtures(len(expected))
    total = -ways @ expected
    for first in range(0, len(event_weights), 1024):
        part = slice(first, first + 1024)
        total += np.log(ways @ event_rates[:, part]) @ event_weights[part]
    return total


def stacking_weights(likelihoods: Floats, handicaps: Floats) -> Floats:
    """The posterior mean of the weights, given each mixture's log-likelihood less its members' handicaps.

    The mixture with the best likelihood would chase noise: it gives poor members a share to fit it with.
    """
    ways = mixtures(len(handicaps))
    prior = (gammaln(ways * _PARTS + _CONCENTRATION) - gammaln(ways * _PARTS + 1)).sum(axis=1)
    return _trimmed(softmax((likelihoods - ways @ handicaps) / _TEMPERATURE + prior) @ ways)


def exponential_weights(risks: Floats, temperature: float) -> Floats:
    """Proportional to exp(-risk / temperature), for risks summed over the held-out subjects."""
    return np.asarray(softmax(-risks / temperature))


def _trimmed(weights: Floats) -> Floats:
    """Without the members whose share would cost more in time than it could change in the result."""
    kept = (weights - _NEGLIGIBLE) * (weights > _NEGLIGIBLE + 0.005)
    return np.asarray(kept / kept.sum())
