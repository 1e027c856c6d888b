"""The states in which a group of coefficients can be on, and the evidence for each."""

import numpy as np

from ..arrays import Floats, Ints, kernel, vector_kernel

# From an effect that no cohort could show to one of 35-fold, in steps fine enough to blend smoothly.
AMPLITUDES = np.geomspace(0.012, 3.6, 8)
# Powers of roughness: for a jagged curve, a cubic spline, and nearly a polynomial.
DECAYS = np.array([1.5, 3.5, 6.5])
STATES = len(AMPLITUDES) * len(DECAYS)
_DECAY_WEIGHTS = np.array([0.2, 0.4, 0.4])  # most real curves are smooth
_SPREAD, _SURPRISE = 0.9, 0.003  # of log amplitudes about the typical one, and a floor that rules none out
_OPENING_DECAY = 3.0  # between the first two decays, so that a search starts open to rough shapes
_PER_LOG = 16  # factors that are multiplied before a log is taken: too few to overflow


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


@kernel
def chance_of(log_odds: float) -> float:
    """SciPy's `expit`, which compiled loops cannot call."""
    return float(1 / (1 + np.exp(-log_odds)))


@vector_kernel
def log_evidence(score: Floats, information: Floats, variances: Floats, sizes: Ints) -> Floats:
    """The log Bayes factors against zero, by group and state, of independent coefficients in these `sizes`.

    `variances` are by coefficient and state.
    """
    states = variances.shape[1]
    result, product, first = np.zeros((len(sizes), states)), np.ones(states), 0
    for group in range(len(sizes)):
        for i in range(first, first + sizes[group]):
            for s in range(states):
                total = 1 + variances[i, s] * information[i]
                result[group, s] += score[i] ** 2 * variances[i, s] / (2 * total)
                product[s] *= total
            if i == first + sizes[group] - 1 or i % _PER_LOG == 0:
                for s in range(states):
                    result[group, s] -= np.log(product[s]) / 2
                    product[s] = 1.0
        first += sizes[group]
    return result


@kernel
def weigh_states(evidence: Floats, weights: Floats) -> Floats:
    """The log of each line's weighted sum of Bayes factors. The line becomes its states' chances.

    A single line of `weights` serves all.
    """
    result = np.empty(len(evidence))
    for group in range(len(evidence)):
        line, prior, top, total = evidence[group], weights[group % len(weights)], -np.inf, 0.0
        for value in line:
            top = max(top, value)
        for s in range(len(line)):
            line[s] = prior[s] * np.exp(line[s] - top)
            total += line[s]
        for s in range(len(line)):
            line[s] /= total
        result[group] = top + np.log(total)
    return result


def log_mean(log_values: Floats, weights: Floats) -> Floats:
    """The log of the weighted sum of exp(log_values) over the last axis."""
    lines = np.array(log_values.reshape(-1, len(weights)), order="C")
    return weigh_states(lines, weights[None]).reshape(log_values.shape[:-1])


def log_factors(score: Floats, information: Floats, variances: Floats, weights: Floats) -> Floats:
    """The log Bayes factor of each line of independent coefficients, with these variances and weights."""
    sizes, variances = np.full(len(score), score.shape[1]), variances.reshape(score.size, len(weights))
    return weigh_states(log_evidence(score.ravel(), information.ravel(), variances, sizes), weights[None])
