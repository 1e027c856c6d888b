"""Posterior means under a spike-and-slab prior on groups of coefficients, given a quadratic likelihood.

A group (a term) is either off, or has normal coefficients of some amplitude whose variances decay with
their roughness at some rate. The posterior over all of these is approximated by giving each coefficient
the ridge variance that reproduces its own posterior mean, given the rest.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, kernel, vector_kernel
from .ridge import solve_ridge
from .slabs import chance_of, log_evidence, slab_variances, weigh_states

_SMALLEST_VARIANCE = 1e-11
UNSHRUNK_VARIANCE = 1e4  # flat over any real log hazard ratio, and still finite under separation
_POOLED_VARIANCE = 0.04  # before the data are seen, with the weight of one coefficient
_STEP = 0.7  # all terms move at once, so rivals for one signal would oscillate without damping
_FAINT = 0.02  # the share of a degree of freedom below which coefficients are taken not to overlap
_SWEEPS, _TURNS = 2, 4


class Quadratic(NamedTuple):
    """The log-likelihood `linear @ b - b @ H @ b / 2`.

    H is `dense` for the first coefficients and `diagonal` for the rest (the levels of a huge category).
    """

    linear: Floats
    dense: Floats
    diagonal: Floats

    @classmethod
    def around(cls, point: Floats, gradient: Floats, dense: Floats, diagonal: Floats) -> "Quadratic":
        at_zero = cls(gradient, np.ascontiguousarray(_positive(dense)), np.maximum(diagonal, 0.0))
        return at_zero._replace(linear=gradient + at_zero.bend(point))

    def bend(self, move: Floats) -> Floats:
        """H times a move: by how much it lowers the gradient."""
        size = len(self.dense)
        return np.concatenate([self.dense @ move[:size], self.diagonal * move[size:]])


def _positive(matrix: Floats) -> Floats:
    """The matrix, or where it has negative curvature, the same with that curvature reversed."""
    try:
        np.linalg.cholesky(matrix + 1e-9 * (1 + np.abs(matrix).max()) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrix)
        return np.asarray((vectors * np.abs(values)) @ vectors.T)
    return matrix


@kernel
def solve(quadratic: Quadratic, variances: Floats) -> tuple[Floats, Floats]:
    """The posterior means and variances under independent normal priors."""
    size, mean, spread = len(quadratic.dense), np.empty(len(variances)), np.empty(len(variances))
    means, spreads = solve_ridge(quadratic.dense, quadratic.linear[:size], variances[:size], _FAINT)
    for i in range(len(variances)):
        spread[i] = spreads[i] if i < size else 1 / (quadratic.diagonal[i - size] + 1 / variances[i])
        mean[i] = means[i] if i < size else spread[i] * quadratic.linear[i]
    return mean, spread


class SlabPrior(NamedTuple):
    sizes: Ints  # coefficients in each term
    log_odds: Floats  # that each term is on
    weights: Floats  # (terms, STATES)
    variances: Floats  # (coefficients, STATES)
    design_effects: Floats  # how far dependence between rows inflates each coefficient's information
    unshrunk: Bools  # the coefficients that are left to the data alone
    pooled: Bools  # and those that share one normal prior, whose width the data set

    @classmethod
    def of(cls, sizes: Ints, roughness: Floats, log_odds: Floats, weights: Floats) -> "SlabPrior":
        """For independent rows, with every coefficient left to the selection."""
        none = np.zeros(len(roughness), np.bool_)
        return cls(sizes, log_odds, weights, slab_variances(roughness), np.ones(len(roughness)), none, none)


class Shrunk(NamedTuple):
    variances: Floats  # the equivalent ridge prior
    log_factor: Floats  # each term's Bayes factor, given the other terms
    states: Floats  # (terms, STATES): the chances of the slab states, given that the term is on


@kernel
def _judge(prior: SlabPrior, variances: Floats, mean: Floats, spread: Floats) -> tuple[Floats, Shrunk]:
    """Each coefficient's information and each term's evidence, given the ridge variances of the others."""
    score, information = np.empty(len(mean)), np.empty(len(mean))
    for i in range(len(mean)):
        score[i] = mean[i] / spread[i] / prior.design_effects[i]
        information[i] = max(1 / spread[i] - 1 / variances[i], 1e-9) / prior.design_effects[i]
    states = log_evidence(score, information, prior.variances, prior.sizes)
    return information, Shrunk(variances, weigh_states(states, prior.weights), states)


@kernel
def _pooled_variance(prior: SlabPrior, variances: Floats, mean: Floats, spread: Floats) -> float:
    """A step of MacKay's rule: the pooled coefficients' squares over their degrees of freedom."""
    squares, freedom = _POOLED_VARIANCE, 1.0
    for i in range(len(mean)):
        if prior.pooled[i]:
            squares, freedom = squares + mean[i] ** 2, freedom + 1 - spread[i] / variances[i]
    return squares / freedom


@vector_kernel
def shrink(quadratic: Quadratic, prior: SlabPrior, variances: Floats, rounds: int) -> Shrunk:
    """Improve the equivalent ridge `variances`, for one round or more."""
    variances = variances.copy()
    while True:
        mean, spread = solve(quadratic, variances)
        information, found = _judge(prior, variances, mean, spread)
        common, first = _pooled_variance(prior, variances, mean, spread), 0
        for term in range(len(prior.sizes)):
            on = chance_of(found.log_factor[term] + prior.log_odds[term])
            for i in range(first, first + prior.sizes[term]):
                wanted, precision = 0.0, information[i] * prior.design_effects[i]
                for s in range(prior.weights.shape[1]):
                    signal = prior.variances[i, s] * information[i]
                    wanted += found.states[term, s] * signal / (1 + signal)
                current = variances[i] * precision
                kept = min(_STEP * on * wanted + (1 - _STEP) * current / (1 + current), 1 - 1e-12)
                variances[i] = max(kept / ((1 - kept) * precision), _SMALLEST_VARIANCE)
                if prior.unshrunk[i] or prior.pooled[i]:
                    variances[i] = common / prior.design_effects[i] if prior.pooled[i] else UNSHRUNK_VARIANCE
            first += prior.sizes[term]
        rounds -= 1
        if not rounds:
            return found


def draw_variances(
    quadratic: Quadratic, prior: SlabPrior, variances: Floats, rng: np.random.Generator
) -> Floats:
    """Ridge variances for terms' states that are drawn from their posterior.

    It is a short Gibbs chain from the equivalent ridge. A quarter of the terms move at once, so rival terms,
    of which one is needed, seldom both switch off; and if they do, the second sweep restores one.
    """
    terms, variances = len(prior.sizes), variances.copy()
    for _ in range(_SWEEPS):
        _sweep(quadratic, prior, variances, rng.permutation(terms) % _TURNS, rng.random((terms, 2)))
    return variances


@kernel
def _sweep(quadratic: Quadratic, prior: SlabPrior, variances: Floats, turns: Ints, luck: Floats) -> None:
    for turn in range(_TURNS):
        mean, spread = solve(quadratic, variances)
        found, first = _judge(prior, variances, mean, spread)[1], 0
        for term in range(len(turns)):
            is_on = luck[term, 0] < chance_of(found.log_factor[term] + prior.log_odds[term])
            state, below = 0, found.states[term, 0]
            while below < luck[term, 1] and state + 1 < prior.weights.shape[1]:
                state += 1
                below += found.states[term, state]
            for i in range(first, first + prior.sizes[term]):
                if turns[term] == turn and not (prior.unshrunk[i] or prior.pooled[i]):
                    drawn = prior.variances[i, state] / prior.design_effects[i]
                    variances[i] = drawn * is_on + _SMALLEST_VARIANCE
            first += prior.sizes[term]
