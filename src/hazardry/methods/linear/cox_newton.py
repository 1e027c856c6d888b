"""Newton's method on the partial likelihood, with collinear columns set aside and a prior against separation.

Columns are scaled to a range of 1, so a coefficient is the log hazard ratio across its column's range.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats
from .design_matrix import DesignMatrix, independent_columns, inverse_on
from .partial_likelihood import LOG_RISK_LIMIT, CoxRiskSets, PartialLikelihood

# The normal prior on a coefficient that would otherwise be infinite. Two SD span a hazard ratio of 148.
SEPARATED_SD = 2.5
# The rest are round numbers, set by judgement.
_ITERATIONS = 40  # a finite maximum takes far fewer
_MANY_COLUMNS = 30  # from here on, the information costs far more than the gradient
_TOLERANCE = 1e-7  # on a step, relative to the coefficients
_CHORD_SHRINKAGE = 1.5  # steps that shrink by less than this call for a new curvature
_NEGLIGIBLE_GAIN = 1e-8  # in log likelihood, for rows of weight 1
_STEADY_FALL = 20  # well above the factor, about e, by which the gain falls in a step under separation
_DIVERGING_STEP, _DIVERGING_SHARE = 1e-3, 0.02  # a last step past both, the second of the largest, diverges
_ROUNDING = 1e-11  # the share of the log likelihood that a step may seem to lose
_LONGEST_STEP = 5.0  # twice `SEPARATED_SD`, unless a coefficient is already larger
_HALVINGS = 12  # down to a two-thousandth of the step


@dataclass(frozen=True)
class Solution:
    coef: Floats
    likelihood: PartialLikelihood  # at `coef`
    inverse: Floats  # of the information plus the penalty; zero for collinear columns
    penalty: Floats  # as given, plus the prior on separated columns
    separated: Bools


def maximise(sets: CoxRiskSets, x: DesignMatrix, penalty: Floats, pilot: Solution | None = None) -> Solution:
    """Maximise the log partial likelihood less coef' penalty coef / 2.

    A `pilot` is the solution on some of the rows, with their weights scaled up to stand for all.
    """
    separated = np.zeros(len(x), dtype=bool)
    while True:
        total = penalty + separation_prior(separated)
        coef, point, inverse, diverging = _newton(total, *_starting_point(sets, x, total, pilot))
        if not diverging.any() or separated.all():
            return Solution(coef, point, inverse, total, separated)
        separated |= diverging if (diverging & ~separated).any() else True
        pilot = None


def _starting_point(
    sets: CoxRiskSets, x: DesignMatrix, penalty: Floats, pilot: Solution | None
) -> tuple[Floats, PartialLikelihood]:
    """Where Newton's method starts: at zero, or as near to the maximum as the pilot can lead."""
    if pilot is None or np.abs(predictor := x.times(pilot.coef)).max() > LOG_RISK_LIMIT:
        return np.zeros(len(x)), PartialLikelihood(sets, x, np.zeros(len(sets.weight)))
    return _chord_steps(PartialLikelihood(sets, x, predictor), penalty, pilot.coef, pilot.inverse)


def _chord_steps(
    point: PartialLikelihood, penalty: Floats, coef: Floats, inverse: Floats
) -> tuple[Floats, PartialLikelihood]:
    """Steps with a curvature already known cost a fraction of Newton's, so take them while they shrink."""
    previous = np.inf
    while True:
        step = inverse @ (point.gradient() - penalty @ coef)
        size = np.abs(step).max(initial=0)
        slow = size > previous / _CHORD_SHRINKAGE
        if _small(step, coef) or slow or not (found := _line_search(point, penalty, coef, step)):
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
    """The last point reached, and which coefficients were still diverging there."""
    sets, x = point.sets, point.x
    information = point.information() + penalty
    kept = independent_columns(information, x.squares(point.expected))
    if np.delete(coef, kept).any():
        return _newton(penalty, *_starting_point(sets, x, penalty, None))
    inverse = inverse_on(information, kept)
    negligible, previous = _NEGLIGIBLE_GAIN * sets.weight.mean(), np.inf
    for _ in range(_ITERATIONS):
        gradient = point.gradient() - penalty @ coef
        step = inverse @ gradient
        gain = float(gradient @ step)
        # Near a maximum the gain falls quadratically. Under separation it falls by a steady factor.
        stalled = previous / _STEADY_FALL < gain < negligible
        if stalled or _small(step, coef) or not (found := _line_search(point, penalty, coef, step)):
            break
        (coef, point), previous = found, gain
        if len(x) >= _MANY_COLUMNS:
            coef, point = _chord_steps(point, penalty, coef, inverse)
        inverse = inverse_on(point.information() + penalty, kept)
    diverging = np.abs(step) > max(_DIVERGING_STEP, _DIVERGING_SHARE * np.abs(step).max(initial=0))
    return coef + step * (not diverging.any()), point, inverse, diverging


def _line_search(
    point: PartialLikelihood, penalty: Floats, coef: Floats, step: Floats
) -> tuple[Floats, PartialLikelihood] | None:
    """The first of ever shorter steps that does not lose likelihood."""
    floor = point.value - coef @ penalty @ coef / 2 - _ROUNDING * (abs(point.value) + 1)
    # One huge step could land where the likelihood is flat to rounding, and so look like convergence.
    longest = min(1.0, max(_LONGEST_STEP, np.abs(coef).max()) / np.abs(step).max())
    for size in longest * 0.5 ** np.arange(_HALVINGS):
        trial = coef + size * step
        predictor = point.x.times(trial)
        if np.abs(predictor).max() < LOG_RISK_LIMIT:
            candidate = PartialLikelihood(point.sets, point.x, predictor)
            if candidate.value - trial @ penalty @ trial / 2 >= floor:
                return trial, candidate
    return None
