"""Newton's method on the partial likelihood, with collinear columns set aside and infinite effects tamed.

Columns are scaled to a range of 1, so a coefficient is the log hazard ratio across its column's range.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .design_matrix import DesignMatrix, independent_columns, inverse_on
from .partial_likelihood import LOG_RISK_LIMIT, PartialLikelihood, RiskSets

SEPARATED_SD = 2.5  # of the normal prior on a coefficient that would otherwise be infinite
_ITERATIONS = 40
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Solution:
    coef: Floats
    likelihood: PartialLikelihood  # at `coef`
    inverse: Floats  # of the information plus the penalty; zero for collinear columns
    penalty: Floats  # as given, plus the prior on separated columns
    separated: Bools


def maximise(sets: RiskSets, x: DesignMatrix, penalty: Floats, start: Floats) -> Solution:
    """Maximise the log partial likelihood less coef' penalty coef / 2, starting from `start`."""
    separated = np.zeros(len(x), dtype=bool)
    while True:
        total = penalty + separation_prior(separated)
        coef, likelihood, inverse, running = _newton(sets, x, total, start)
        if not running.any() or separated.all():
            return Solution(coef, likelihood, inverse, total, separated)
        separated |= running if (running & ~separated).any() else True
        start = np.zeros(len(x))


def separation_prior(separated: Bools) -> Floats:
    """The penalty matrix that keeps these columns' coefficients finite."""
    return np.diag(separated / SEPARATED_SD**2)


def _newton(
    sets: RiskSets, x: DesignMatrix, penalty: Floats, coef: Floats
) -> tuple[Floats, PartialLikelihood, Floats, Bools]:
    """The last point reached, and which coefficients were still running away there."""
    point = PartialLikelihood(sets, x, x.times(coef))
    information = point.information() + penalty
    kept = independent_columns(information, x.squares(point.expected))
    if np.delete(coef, kept).any():
        return _newton(sets, x, penalty, np.zeros(len(x)))
    negligible, previous = 1e-8 * sets.weight.mean(), np.inf
    for _ in range(_ITERATIONS):
        gradient = point.gradient() - penalty @ coef
        step = _solve(information, gradient, kept)
        gain = gradient @ step
        # Near a maximum the gain falls quadratically. Under separation it falls by a steady factor.
        stalled = previous / 20 < gain < negligible
        if stalled or (np.abs(step) <= _TOLERANCE * (1 + np.abs(coef))).all():
            break
        if (found := _advance(point, penalty, coef, step)) is None:
            break
        (coef, point), previous = found, gain
        information = point.information() + penalty
    running = np.abs(step) > max(1e-3, 0.02 * np.abs(step).max(initial=0))
    return coef + step * (not running.any()), point, inverse_on(information, kept), running


def _solve(information: Floats, gradient: Floats, kept: Ints) -> Floats:
    step = np.zeros(len(gradient))
    step[kept] = np.linalg.solve(information[np.ix_(kept, kept)], gradient[kept])
    return step


def _advance(
    point: PartialLikelihood, penalty: Floats, coef: Floats, step: Floats
) -> tuple[Floats, PartialLikelihood] | None:
    """The first of ever shorter steps that does not lose likelihood."""
    floor = point.value - coef @ penalty @ coef / 2 - 1e-11 * (abs(point.value) + 1)
    # One huge step could land where the likelihood is flat to rounding, and so look like convergence.
    longest = min(1.0, max(5.0, np.abs(coef).max()) / np.abs(step).max())
    for size in longest * 0.5 ** np.arange(12):
        trial = coef + size * step
        predictor = point.x.times(trial)
        if np.abs(predictor).max() < LOG_RISK_LIMIT:
            candidate = PartialLikelihood(point.sets, point.x, predictor)
            if candidate.value - trial @ penalty @ trial / 2 >= floor:
                return trial, candidate
    return None
