"""Posterior means under a spike-and-slab prior on groups of coefficients, given a quadratic likelihood.

A group (a term) is either off, or has normal coefficients of some amplitude whose variances decay with
their roughness at some rate. The posterior over all of these is approximated by giving each coefficient
the ridge variance that reproduces its own posterior mean, given the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from ..arrays import Bools, Floats, Ints
from .ridge import solve_ridge

# From an effect that no cohort could show to one of 35-fold, in steps fine enough to blend smoothly.
AMPLITUDES = np.geomspace(0.012, 3.6, 8)
# Powers of roughness: for a jagged curve, a cubic spline, and nearly a polynomial.
DECAYS = np.array([1.5, 3.5, 6.5])
STATES = len(AMPLITUDES) * len(DECAYS)
_DECAY_WEIGHTS = np.array([0.2, 0.4, 0.4])  # most real curves are smooth
_SPREAD, _SURPRISE = 0.9, 0.003  # of log amplitudes about the typical one, and a floor that rules none out
_OPENING_DECAY = 3.0  # between the first two decays, so that a search starts open to rough shapes
_SMALLEST_VARIANCE = 1e-11
UNSHRUNK_VARIANCE = 1e4  # flat over any real log hazard ratio, and still finite under separation
_POOLED_VARIANCE = 0.04  # before the data are seen, with the weight of one coefficient
_STEP = 0.7  # all terms move at once, so rivals for one signal would oscillate without damping


def slab_weights(typical: float) -> Floats:
    """Prior chances of the slab states, for an amplitude that is log-normal around `typical`."""
    weights = np.exp(-0.5 * (np.log(AMPLITUDES / typical) / _SPREAD) ** 2) + _SURPRISE
    return np.outer(_DECAY_WEIGHTS, weights / weights.sum()).ravel()


def opening_variances(plainest: float, roughness: Floats) -> Floats:
    """A ridge prior to start from, under which a term is on."""
    return np.asarray(plainest * roughness**-_OPENING_DECAY)


def slab_variances(roughness: Floats) -> Floats:
    """A coefficient's variance in each slab state, on a new last axis. Roughness starts at 1."""
    decayed = roughness[..., None] ** -DECAYS
    variances: Floats = decayed[..., None] * AMPLITUDES**2
    return variances.reshape(*roughness.shape, STATES)


def log_evidence(score: Floats, information: Floats, variances: Floats) -> Floats:
    """The log Bayes factor of each slab state (the last axis of `variances`) against a zero coefficient."""
    total = 1 + variances * information[..., None]
    return 0.5 * (score[..., None] ** 2 * variances / total - np.log(total))


def log_mean(log_values: Floats, weights: Floats) -> Floats:
    """The log of the weighted sum of exp(log_values) over the last axis."""
    top = log_values.max(axis=-1)
    return np.asarray(top + np.log((weights * np.exp(log_values - top[..., None])).sum(axis=-1)))


@dataclass(frozen=True)
class Quadratic:
    """The log-likelihood `linear @ b - b @ H @ b / 2`. Leading axes, if any, are separate problems.

    H is `dense` for the first coefficients and `diagonal` for the rest (the levels of a huge category).
    """

    linear: Floats
    dense: Floats
    diagonal: Floats

    @classmethod
    def around(cls, point: Floats, gradient: Floats, dense: Floats, diagonal: Floats) -> "Quadratic":
        dense, size = _positive(dense), dense.shape[-1]
        diagonal = np.maximum(diagonal, 0.0)
        pull = np.concatenate([dense @ point[:size], diagonal * point[size:]], axis=-1)
        return cls(gradient + pull, dense, diagonal)

    @classmethod
    def stack(cls, problems: list["Quadratic"]) -> "Quadratic":
        return cls(*(np.array(parts) for parts in zip(*(vars(p).values() for p in problems), strict=True)))

    def solve(self, variances: Floats) -> tuple[Floats, Floats]:
        """The posterior means and variances under independent normal priors."""
        size = self.dense.shape[-1]
        mean, spread = solve_ridge(self.dense, self.linear[..., :size], variances[..., :size])
        rest = 1 / (self.diagonal + 1 / variances[..., size:])
        return np.concatenate([mean, rest * self.linear[..., size:]], -1), np.concatenate([spread, rest], -1)


def _positive(matrix: Floats) -> Floats:
    """The matrix, or where it has negative curvature, the same with that curvature reversed."""
    try:
        np.linalg.cholesky(matrix + 1e-9 * (1 + np.abs(matrix).max()) * np.eye(matrix.shape[-1]))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrix)
        return np.asarray((vectors * np.abs(values)[..., None, :]) @ np.swapaxes(vectors, -1, -2))
    return matrix


@dataclass(frozen=True)
class SlabPrior:
    sizes: Ints  # coefficients in each term
    roughness: Floats  # of each coefficient
    log_odds: Floats  # that each term is on
    weights: Floats  # (terms, STATES)
    design_effects: Floats | float = 1.0  # how far dependence between rows inflates each one's information
    unshrunk: Bools | bool = False  # the coefficients that are left to the data alone
    pooled: Bools | bool = False  # and those that share one normal prior, whose width the data set

    @cached_property
    def variances(self) -> Floats:
        return slab_variances(self.roughness)


@dataclass(frozen=True)
class Shrunk:
    mean: Floats
    variances: Floats  # the equivalent ridge prior
    freedom: Floats  # each coefficient's share of a degree of freedom
    log_factor: Floats  # each term's Bayes factor, given the other terms
    states: Floats  # (terms, STATES): the chances of the slab states, given that the term is on


def _judge(
    quadratic: Quadratic, prior: SlabPrior, variances: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """What the data say about each term, given the ridge variances of the others.

    Returns each coefficient's information, and each term's log Bayes factor, chance of being on, and
    chances of the slab states if on.
    """
    mean, spread = quadratic.solve(variances)
    information = np.maximum(1 / spread - 1 / variances, 1e-9) / prior.design_effects
    evidence = log_evidence(mean / spread / prior.design_effects, information, prior.variances)
    evidence = np.add.reduceat(evidence, np.cumsum(prior.sizes) - prior.sizes, axis=-2)
    log_factor = log_mean(evidence, prior.weights)
    states = prior.weights * np.exp(evidence - log_factor[..., None])
    return information, log_factor, scipy.special.expit(log_factor + prior.log_odds), states


def _pooled_variance(quadratic: Quadratic, prior: SlabPrior, variances: Floats) -> Floats:
    """A step of MacKay's rule: the pooled coefficients' squares over their degrees of freedom."""
    mean, spread = quadratic.solve(variances)
    squares, freedom = (
        (each * prior.pooled).sum(axis=-1, keepdims=True) for each in (mean**2, 1 - spread / variances)
    )
    return np.asarray((squares + _POOLED_VARIANCE) / (freedom + 1) / prior.design_effects)


def shrink(quadratic: Quadratic, prior: SlabPrior, variances: Floats, rounds: int) -> Shrunk:
    """Improve the equivalent ridge `variances` for a fixed number of rounds, and solve with them."""
    for _ in range(rounds):
        information, log_factor, on, states = _judge(quadratic, prior, variances)
        common = _pooled_variance(quadratic, prior, variances) if np.any(prior.pooled) else 0.0
        chances = np.repeat(states * on[..., None], prior.sizes, axis=-2)
        signal = prior.variances * information[..., None]
        wanted = (chances * signal / (1 + signal)).sum(axis=-1)
        current = variances * prior.design_effects * information
        kept = np.minimum(_STEP * wanted + (1 - _STEP) * current / (1 + current), 1 - 1e-12)
        variances = np.maximum(kept / ((1 - kept) * information * prior.design_effects), _SMALLEST_VARIANCE)
        variances = np.where(prior.unshrunk, UNSHRUNK_VARIANCE, np.where(prior.pooled, common, variances))
    mean, spread = quadratic.solve(variances)
    return Shrunk(mean, variances, 1 - spread / variances, log_factor, states)


def draw_variances(
    quadratic: Quadratic, prior: SlabPrior, variances: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Ridge variances, with shape (count, coefficients), for terms' states drawn from their posterior.

    Each draw is a short Gibbs chain from the equivalent ridge. A quarter of the terms move at once, so rival
    terms, of which one is needed, seldom both switch off; and if they do, the second sweep restores one.
    """
    terms, columns = len(prior.sizes), np.arange(len(variances))
    variances = np.tile(variances, (count, 1))
    for _ in range(2):
        turns = rng.permuted(np.tile(np.arange(terms) % 4, (count, 1)), axis=1)
        for turn in range(4):
            _, _, on, states = _judge(quadratic, prior, variances)
            state = (states.cumsum(axis=-1)[..., :-1] < rng.random((count, terms, 1))).sum(axis=-1)
            state, is_on, moves = (
                np.repeat(values, prior.sizes, axis=1)
                for values in (state, rng.random((count, terms)) < on, turns == turn)
            )
            drawn = prior.variances[columns, state] / prior.design_effects * is_on + _SMALLEST_VARIANCE
            variances = np.where(moves & ~np.asarray(prior.unshrunk | prior.pooled), drawn, variances)
    return variances
