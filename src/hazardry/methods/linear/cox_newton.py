"""Newton's method on the partial likelihood, with collinear columns set aside and infinite effects tamed.

Columns are scaled to a range of 1, so a coefficient is the log hazard ratio across its column's range.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats
from .design_matrix import DesignMatrix, independent_columns, inverse_on
from .partial_likelihood import LOG_RISK_LIMIT, PartialLikelihood, RiskSets

SEPARATED_SD = 2.5  # of the normal prior on a coefficient that would otherwise be infinite
_ITERATIONS = 40
_MANY_COLUMNS = 30  # from here on, the information costs far more than the gradient
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Solution:
    coef: Floats
    likelihood: PartialLikelihood  # at `coef`
    inverse: Floats  # of the information plus the penalty; zero for collinear columns
    penalty: Floats  # as given, plus the prior on separated columns
    separated: Bools


def maximise(sets: RiskSets, x: DesignMatrix, penalty: Floats, pilot: Solution | None = None) -> Solution:
    """Maximise the log partial likelihood less coef' penalty coef / 2.

    A `pilot` is the solution on some of the rows, with their weights scaled up to stand for all.
    """
    separated = np.zeros(len(x), dtype=bool)
    while True:
        total = penalty + separation_prior(separated)
        coef, point, inverse, running = _newton(total, *_approach(sets, x, total, pilot))
        if not running.any() or separated.all():
            return Solution(coef, point, inverse, total, separated)
        separated |= running if (running & ~separated).any() else True
        pilot = None


def _approach(
    sets: RiskSets, x: DesignMatrix, penalty: Floats, pilot: Solution | None
) -> tuple[Floats, PartialLikelihood]:
    """Where Newton's method starts: at zero, or as near to the maximum as the pilot can lead."""
    if pilot is None or np.abs(predictor := x.times(pilot.coef)).max() > LOG_RISK_LIMIT:
        return np.zeros(len(x)), PartialLikelihood(sets, x, np.zeros(len(sets.weight)))
    return _coast(PartialLikelihood(sets, x, predictor), penalty, pilot.coef, pilot.inverse)


def _coast(
    point: PartialLikelihood, penalty: Floats, coef: Floats, inverse: Floats
) -> tuple[Floats, PartialLikelihood]:
    """Steps with a curvature already known cost a fraction of Newton's, so take them while they shrink."""
    previous = np.inf
    while True:
        step = inverse @ (point.gradient() - penalty @ coef)
        size = np.abs(step).max(initial=0)
        if _small(step, coef) or size > previous / 1.5 or not (found := _advance(point, penalty, coef, step)):
            return coef, point
        (coef, point), previous = found, size


def _small(step: Floats, coef: Floats) -> bool:
    return bool((np.abs(step) <= _TOLERANCE * (1 + np.abs(coef).max(initial=0))).all())


def separation_prior(separated: Bools) -> Floats:
    """The penalty matrix that keeps these columns' coefficients finite."""
    return np.diag(separated / SEPARATED_SD**2)


def _newton(
    penalty: Floats, coef: Floats, point: PartialLikelihood
) -> tuple[Floats, PartialLikelihood, Floats, Bools]:
    """The last point reached, and which coefficients were still running away there."""
    sets, x = point.sets, point.x
    information = point.information() + penalty
    kept = independent_columns(information, x.squares(point.expected))
    if np.delete(coef, kept).any():
        return _newton(penalty, *_approach(sets, x, penalty, None))
    inverse = inverse_on(information, kept)
    negligible, previous = 1e-8 * sets.weight.mean(), np.inf
    for _ in range(_ITERATIONS):
        gradient = point.gradient() - penalty @ coef
        step = inverse @ gradient
        gain = float(gradient @ step)
        # Near a maximum the gain falls quadratically. Under separation it falls by a steady factor.
        stalled = previous / 20 < gain < negligible
        if stalled or _small(step, coef):
            break
        if (found := _advance(point, penalty, coef, step)) is None:
            break
        (coef, point), previous = found, gain
        if len(x) >= _MANY_COLUMNS:
            coef, point = _coast(point, penalty, coef, inverse)
        inverse = inverse_on(point.information() + penalty, kept)
    running = np.abs(step) > max(1e-3, 0.02 * np.abs(step).max(initial=0))
    return coef + step * (not running.any()), point, inverse, running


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
