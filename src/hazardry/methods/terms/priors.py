"""The prior over terms, and how it learns from the data which covariates and kinds of term matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, logit

from ...arrays import Floats, Ints
from ...numerics.shrinkage import Shrunk, SlabPrior, slab_weights
from .kinds import Status, TermKind
from .structure import Structure
from .terms import INDEX, Term

_CONFIDENCE = 6.0  # the kinds' chances and amplitudes weigh as much as this many observed terms
_EXPECTED_COVARIATES = 5  # that matter, before the data are seen; at most half of them
_UNSEEN = 0.4  # the log odds that a covariate loses for all the terms that were screened and left out
_CERTAIN = 30.0  # log odds beyond which a chance rounds to 1
_POSITION = {kind: k for k, kind in enumerate(TermKind)}
_OPEN_TO = np.array([kind.value.open_to for kind in TermKind])
_CHANCES = np.array([kind.value.chance for kind in TermKind])


@cache
def slab_of(kind: TermKind) -> Floats:
    return slab_weights(kind.value.amplitude)


def prior_on(
    structure: Structure, log_odds: Floats, weights: Floats, design_effects: Floats | float
) -> SlabPrior:
    """The prior with these odds and slab weights for the terms that are left to the selection."""
    terms = structure.terms
    log_odds = np.where([term.status is Status.SELECTED for term in terms], log_odds, _CERTAIN)
    roughness = np.concatenate([term.roughness for term in terms])
    unshrunk = np.repeat([term.status is Status.UNSHRUNK for term in terms], structure.sizes)
    pooled = np.repeat([term.status is Status.FORCED for term in terms], structure.sizes)
    return SlabPrior(structure.sizes, roughness, log_odds, weights, design_effects, unshrunk, pooled)


@dataclass(frozen=True)
class Beliefs:
    """What has been learned so far. If all its covariates matter, a term has its kind's chance."""

    relevance: Floats  # the chance that each covariate matters; then 1, for the index or no covariate
    chances: Floats  # by kind

    @classmethod
    def initial(cls, covariates: int) -> "Beliefs":
        return cls(
            np.append(np.full(covariates, min(0.5, _EXPECTED_COVARIATES / (covariates + 1))), 1.0), _CHANCES
        )

    def log_odds(self, kind: TermKind, *columns: Ints | int) -> Floats:
        """The prior log odds of new terms of one kind, on these covariates."""
        chance = self.chances[_POSITION[kind]]
        for column in columns:
            chance = chance * self.relevance[column]
        return np.asarray(logit(chance))

    def of_terms(self, terms: Sequence[Term]) -> tuple[Floats, Floats]:
        """Each term's log odds and slab weights, before anything is learned from the others."""
        odds = np.array([self.log_odds(term.kind, *term.columns) - term.cost for term in terms])
        return odds, np.array([slab_of(term.kind) for term in terms])

    def learn(self, structure: Structure, posterior: Shrunk) -> tuple["Beliefs", Floats, Floats]:
        """New beliefs, with each term's log odds and slab weights as judged from the other terms alone."""
        terms, covariates = structure.terms, len(self.relevance) - 1
        kinds = np.array([_POSITION[term.kind] for term in terms])
        owners = np.array([(*term.columns, INDEX, INDEX)[:2] for term in terms])
        chance = self.chances[kinds] * np.exp(-np.array([term.cost for term in terms]))
        factor = np.exp(np.clip(posterior.log_factor, -_CERTAIN, _CERTAIN))
        relevance, apart = self.relevance, self.relevance[owners]
        for _ in range(3):  # belief propagation between terms and covariates
            messages = np.log1p(chance[:, None] * apart[:, ::-1] * (factor[:, None] - 1))
            base = logit((relevance[:-1].sum() + 1) / (covariates + 2)) - _UNSEEN
            odds = base + np.bincount(owners.ravel() % (covariates + 1), messages.ravel(), covariates + 1)
            odds[INDEX] = np.inf
            relevance, apart = expit(odds), expit(odds[owners] - messages)
        log_odds = logit(np.maximum(chance * apart.prod(axis=1), 1e-30))
        present = expit(log_odds + posterior.log_factor)
        single = relevance[:-1].sum()
        occasions = np.where(_OPEN_TO == 2, (single**2 - relevance[:-1] @ relevance[:-1]) / 2, single)
        found = np.bincount(kinds, present * (owners[:, 0] != INDEX), len(TermKind))
        learned = (found + _CONFIDENCE * _CHANCES) / (np.maximum(occasions, found) + _CONFIDENCE)
        chances = np.where(_OPEN_TO > 0, learned, _CHANCES)
        seen = posterior.states * present[:, None]
        others = (kinds[:, None] == kinds) @ seen - seen
        weights = others + _CONFIDENCE * np.array([slab_of(term.kind) for term in terms])
        return Beliefs(relevance, chances), log_odds, weights / weights.sum(axis=1, keepdims=True)
