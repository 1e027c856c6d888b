"""The prior over terms, and how it learns from the data which covariates and kinds of term matter."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...arrays import Floats, Ints
from ...numerics.shrinkage import Shrunk, SlabPrior, slab_weights
from .axes import INDEX
from .terms import Structure


class TermKind(NamedTuple):
    chance: float  # that such a term is present, if its covariates matter
    amplitude: float  # its typical root mean square, if present
    words: str = ""  # for summaries, with a place for each covariate
    lasting: bool = False  # whether it stays in the fit however unlikely, as no screen would bring it back


_EFFECT = "an effect of {}"
_CHANGING = "an effect of {} that changes with time"
_INTERACTION = "an interaction of {} and {}"
KINDS = {
    # Functions of time alone.
    "intercept": TermKind(1 - 1e-9, 3.0, lasting=True),
    "log time": TermKind(0.5, 0.5, lasting=True),
    "time": TermKind(0.3, 0.5, lasting=True),
    "smooth time": TermKind(0.4, 0.4, lasting=True),
    "ripple": TermKind(0.05, 0.3),  # each cell its own level, as when contracts end in certain months
    "time step": TermKind(0.08, 1.0),
    # One covariate.
    "linear": TermKind(0.7, 0.3, _EFFECT, lasting=True),
    "levels": TermKind(0.85, 0.4, _EFFECT, lasting=True),
    "many levels": TermKind(0.85, 0.3, _EFFECT, lasting=True),
    "missing": TermKind(0.3, 0.2, "an effect of lacking {}", lasting=True),
    "curve": TermKind(0.35, 0.2, "a curved effect of {}"),
    "step": TermKind(0.08, 0.8, "a threshold in {}"),
    "direction": TermKind(0.9, 0.6, lasting=True),
    # One covariate and time.
    "trend": TermKind(0.1, 0.2, _CHANGING),
    "drift": TermKind(0.08, 0.25, _CHANGING),
    "curved trend": TermKind(0.03, 0.2, _CHANGING),
    "surface": TermKind(0.06, 0.3, _CHANGING),
    "fine surface": TermKind(0.02, 0.3, _CHANGING),
    "switch": TermKind(0.006, 0.4, _CHANGING),
    "window": TermKind(0.04, 1.0, "a threshold in {} that matters for a time only"),
    # Two covariates.
    "product": TermKind(0.1, 0.25, _INTERACTION),
    "pair": TermKind(0.05, 0.25, _INTERACTION),
    "product trend": TermKind(0.01, 0.2, "an interaction of {} and {} that changes with time"),
    "corner": TermKind(0.03, 1.0, "a joint threshold in {} and {}"),
}
_CONFIDENCE = 6.0  # the table's chances and amplitudes weigh as much as this many observed terms
_POSITION = {kind: k for k, kind in enumerate(KINDS)}
_PAIRED = np.array([kind in ("product", "pair", "product trend", "corner") for kind in KINDS])
# Other kinds are open to some covariates only, so their number of occasions is not known.
_LEARNED = np.array([kind in ("linear", "curve", "trend", "drift", "surface") for kind in KINDS]) | _PAIRED
_CHANCES = np.array([kind.chance for kind in KINDS.values()])
_UNSEEN = 0.4  # the log odds that a covariate loses for all the terms that were screened and left out


@cache
def slab_of(kind: str) -> Floats:
    return slab_weights(KINDS[kind].amplitude)


@dataclass(frozen=True)
class Beliefs:
    """What has been learned so far. If all its covariates matter, a term has its kind's chance."""

    relevance: Floats  # the chance that each covariate matters; then 1, for the index or no covariate
    chances: Floats  # by kind

    @classmethod
    def initial(cls, covariates: int) -> "Beliefs":
        return cls(np.append(np.full(covariates, min(0.5, 5 / (covariates + 1))), 1.0), _CHANCES)

    def log_odds(self, kind: str, *columns: Ints | int) -> Floats:
        """The prior log odds of new terms of one kind, on these covariates."""
        chance = self.chances[_POSITION[kind]]
        for column in columns:
            chance = chance * self.relevance[column]
        return np.asarray(logit(chance))

    def prior(self, structure: Structure, overstatement: Floats | float) -> SlabPrior:
        terms = structure.terms
        odds = np.array([self.log_odds(term.kind, *term.columns) - term.cost for term in terms])
        roughness = np.concatenate([term.roughness for term in terms])
        weights = np.array([slab_of(term.kind) for term in terms])
        return SlabPrior(structure.sizes, roughness, odds, weights, overstatement)

    def learn(self, structure: Structure, posterior: Shrunk) -> tuple["Beliefs", Floats, Floats]:
        """New beliefs, with each term's log odds and slab weights as judged from the other terms alone."""
        terms, covariates = structure.terms, len(self.relevance) - 1
        kinds = np.array([_POSITION[term.kind] for term in terms])
        owners = np.array([(*term.columns, INDEX, INDEX)[:2] for term in terms])
        chance = self.chances[kinds] * np.exp(-np.array([term.cost for term in terms]))
        factor = np.exp(np.clip(posterior.log_factor, -30, 30))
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
        occasions = np.where(_PAIRED, (single**2 - relevance[:-1] @ relevance[:-1]) / 2, single)
        found = np.bincount(kinds, present * (owners[:, 0] != INDEX), len(KINDS))
        learned = (found + _CONFIDENCE * _CHANCES) / (np.maximum(occasions, found) + _CONFIDENCE)
        chances = np.where(_LEARNED, learned, _CHANCES)
        seen = posterior.states * present[:, None]
        others = (kinds[:, None] == kinds) @ seen - seen
        weights = others + _CONFIDENCE * np.array([slab_of(term.kind) for term in terms])
        return Beliefs(relevance, chances), log_odds, weights / weights.sum(axis=1, keepdims=True)
