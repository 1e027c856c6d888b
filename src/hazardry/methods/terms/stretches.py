"""The stretch of time in which a group's events differ most from those that a fit expects."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...numerics.slabs import log_evidence, log_mean

SPREAD = 1.5  # of a log factor on a group's hazard: that of a level apart
_PRIOR_EVENTS = 0.3  # added to those seen and those expected, so that neither is ever none


class Stretch(NamedTuple):
    cells: Bools
    evidence: float  # the rough log Bayes factor of a factor on these cells
    cost: float  # what that loses when averaged over all the stretches that it was chosen from


def rough_evidence(score: Floats, information: Floats) -> Floats:
    """The log Bayes factor of a factor, as if `information` events were expected and `score` more seen."""
    expected = np.maximum(information, 0.0) + _PRIOR_EVENTS
    observed = np.maximum(information + score, 0.0) + _PRIOR_EVENTS
    gain = observed * np.log(observed / expected) - observed + expected
    return np.asarray(gain - np.log1p(observed * SPREAD**2) / 2).round(6)


@cache
def _stretches(cells: int) -> tuple[Ints, Ints, Floats]:
    """The first and last edge of each, and its prior chance. Half of that goes to those with one change."""
    first, last = np.triu_indices(cells + 1, 1)
    inner, outer = 1 / (last - first), (first == 0) | (last == cells)
    return first, last, (inner / inner.sum() + outer / outer.sum()) / 2


def _chosen(evidence: Floats, between: Bools, atoms: Ints) -> Stretch:
    """From the evidence for each stretch, and then for each of these spikes."""
    cells, (first, last, chances) = np.arange(len(between)), _stretches(len(between))
    best, chances = evidence.argmax(), np.r_[chances, np.full(len(atoms), 1 / len(cells))]
    if best < len(first):
        inside = between & (cells >= first[best]) & (cells < last[best])
    else:
        inside = cells == atoms[best - len(first)]
    return Stretch(inside, float(evidence[best]), float(evidence[best] - log_mean(evidence, chances)))


def likeliest_stretch(sums: Floats, atoms: Ints) -> Stretch:
    """From the score and information in each cell. Stretches skip the spikes, and each of those is one."""
    between = ~np.isin(np.arange(sums.shape[1]), atoms)
    first, last, _ = _stretches(len(between))
    running = np.c_[np.zeros(2), np.cumsum(sums * between, axis=1)]
    evidence = rough_evidence(*np.c_[running[:, last] - running[:, first], sums[:, atoms]])
    return _chosen(evidence, between, atoms)


def likeliest_blurred_stretch(score: Floats, information: Floats, fitted: Floats, atoms: Ints) -> Stretch:
    """Where events lie in intervals that span several cells, so that `information` is a matrix.

    A wide bump then explains nearly as much as the narrow one that is there. So each stretch is tested beyond
    the `fitted` functions of time, of shape (functions, cells), which can give way to it.
    """
    between = ~np.isin(np.arange(len(score)), atoms)
    first, last, _ = _stretches(len(score))
    values, vectors = np.linalg.eigh(information)
    information = (vectors * np.abs(values)) @ vectors.T
    overlap = fitted @ information
    taken = np.linalg.solve(overlap @ fitted.T + np.eye(len(fitted)), overlap).T
    score = np.r_[0.0, np.cumsum((score - taken @ (fitted @ score)) * between)]
    left = np.pad((information - taken @ overlap) * np.outer(between, between), (1, 0)).cumsum(0).cumsum(1)
    own = np.maximum(left[last, last] - 2 * left[first, last] + left[first, first], 0.0)
    variances, sizes = np.full((len(own), 1), SPREAD**2), np.ones(len(own), np.int64)
    evidence = log_evidence(score[last] - score[first], own, variances, sizes)[:, 0]
    return _chosen(evidence.round(6), between, atoms[:0])
