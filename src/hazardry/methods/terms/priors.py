"""The prior over terms, and how it learns from the data which covariates and kinds of term matter."""

from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ...arrays import Bools, Floats, Ints, kernel
from ...numerics.shrinkage import Shrunk, SlabPrior
from ...numerics.slabs import chance_of, slab_weights
from .kinds import Status, TermKind
from .structure import Structure
from .terms import INDEX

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


class Usual(NamedTuple):
    """What is expected of some terms before any data are seen."""

    kinds: Ints  # each one's place in `TermKind`
    owners: Ints  # its first two columns, or `INDEX` for each that it lacks
    costs: Floats
    slabs: Floats  # the weights of its states
    selected: Bools  # whether it is left to the selection
    chances: Floats  # by kind
    open_to: Ints  # likewise

    @classmethod
    def of(cls, structure: Structure) -> "Usual":
        terms = structure.terms
        return cls(
            np.array([_POSITION[term.kind] for term in terms]),
            np.array([(*term.columns, INDEX, INDEX)[:2] for term in terms]),
            np.array([term.cost for term in terms]),
            np.array([slab_of(term.kind) for term in terms]),
            np.array([term.status is Status.SELECTED for term in terms]),
            _CHANCES,
            _OPEN_TO,
        )


class Beliefs(NamedTuple):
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

    def prior_on(self, structure: Structure, usual: Usual, design_effects: Floats) -> SlabPrior:
        """Before anything is learned from the other terms."""
        terms, relevance = structure.terms, self.relevance.tolist()
        chances = self.chances[usual.kinds] * [prod(relevance[j] for j in term.columns) for term in terms]
        log_odds = np.where(usual.selected, logit(chances) - usual.costs, _CERTAIN)
        roughness = np.concatenate([term.roughness for term in terms])
        return SlabPrior.of(structure.sizes, roughness, log_odds, usual.slabs)._replace(
            design_effects=design_effects,
            unshrunk=np.repeat([term.status is Status.UNSHRUNK for term in terms], structure.sizes),
            pooled=np.repeat([term.status is Status.FORCED for term in terms], structure.sizes),
        )

    def learn(self, usual: Usual, prior: SlabPrior, posterior: Shrunk) -> tuple["Beliefs", SlabPrior]:
        """New beliefs, and each term's log odds and slab weights as judged from the other terms alone."""
        relevance, log_odds = _propagate(self, usual, posterior.log_factor, _UNSEEN)
        chances, weights = _learn_kinds(usual, relevance, log_odds, posterior, _CONFIDENCE)
        log_odds = np.where(usual.selected, log_odds, _CERTAIN)
        return Beliefs(relevance, chances), prior._replace(log_odds=log_odds, weights=weights)


@kernel
def _propagate(beliefs: Beliefs, usual: Usual, log_factor: Floats, unseen: float) -> tuple[Floats, Floats]:
    """Belief propagation between terms and covariates. Returns the relevance, and the terms' log odds."""
    terms, covariates, owners = len(log_factor), len(beliefs.relevance) - 1, usual.owners
    relevance, odds = beliefs.relevance.copy(), np.empty(covariates + 1)
    apart, messages = np.empty((terms, 2)), np.empty((terms, 2))  # between each term and its owners
    chance, lift = np.empty(terms), np.empty(terms)
    for k in range(terms):
        chance[k] = beliefs.chances[usual.kinds[k]] * np.exp(-usual.costs[k])
        lift[k] = chance[k] * np.expm1(min(max(log_factor[k], -_CERTAIN), _CERTAIN))
        apart[k, 0], apart[k, 1] = relevance[owners[k, 0]], relevance[owners[k, 1]]
    for _ in range(3):
        share = relevance.sum() / (covariates + 2)  # the index's 1 stands for one more that matters
        odds.fill(np.log(share / (1 - share)) - unseen)
        odds[INDEX] = np.inf
        for k in range(terms):
            for side in range(2):
                messages[k, side] = np.log1p(lift[k] * apart[k, 1 - side])
                odds[owners[k, side]] += messages[k, side]
        for j in range(covariates):
            relevance[j] = chance_of(odds[j])
        for k in range(terms):
            for side in range(2):
                apart[k, side] = chance_of(odds[owners[k, side]] - messages[k, side])
    for k in range(terms):
        both = max(chance[k] * apart[k, 0] * apart[k, 1], 1e-30)
        chance[k] = np.log(both / (1 - both))
    return relevance, chance


@kernel
def _learn_kinds(
    usual: Usual, relevance: Floats, log_odds: Floats, posterior: Shrunk, confidence: float
) -> tuple[Floats, Floats]:
    """Each kind's chance, from how often it occurs; and each term's slab weights, from others of its kind."""
    terms, states = usual.slabs.shape
    present, found, seen = (
        np.empty(terms),
        np.zeros(len(usual.chances)),
        np.zeros((len(usual.chances), states)),
    )
    for k in range(terms):
        present[k] = chance_of(log_odds[k] + posterior.log_factor[k])
        found[usual.kinds[k]] += present[k] * (usual.owners[k, 0] != INDEX)
        for s in range(states):
            seen[usual.kinds[k], s] += present[k] * posterior.states[k, s]
    singles = pairs = 0.0
    for j in range(len(relevance) - 1):
        pairs, singles = pairs + singles * relevance[j], singles + relevance[j]
    chances, weights = usual.chances.copy(), np.empty((terms, states))
    for kind in range(len(chances)):
        if usual.open_to[kind]:
            occasions = max(pairs if usual.open_to[kind] == 2 else singles, found[kind])
            chances[kind] = (found[kind] + confidence * chances[kind]) / (occasions + confidence)
    for k in range(terms):
        total = seen[usual.kinds[k]].sum() - present[k] + confidence
        for s in range(states):
            others = seen[usual.kinds[k], s] - present[k] * posterior.states[k, s]
            weights[k, s] = (others + confidence * usual.slabs[k, s]) / total
    return chances, weights
