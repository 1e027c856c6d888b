"""Maximum likelihood for given terms, and the sums that tests and standard errors need."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...data.source import Source
from ...fitting.likelihood import Derivatives
from ...fitting.units import score_variance
from ...model.fit import Fit
from ..terms.kinds import Role
from ..terms.links import CellLink
from ..terms.passes import Passes, residuals_of
from ..terms.sums import NewtonSums, Point, Residuals

_MOST_STEPS, _RETREAT = 40, 0.3
_SETTLED = 0.05  # a step's square over its standard error: Newton's error is then a fortieth of that error
_LEAST_HAZARD = 1e-6  # of the crude rate, where a prediction is 0


@dataclass(frozen=True)
class OffsetLink(CellLink):
    """Terms multiply the hazard of another fit."""

    base: Fit | None = None

    def offsets(self, fit: Fit, x: Floats) -> Floats:
        relative = fit.mean_hazard(x, self.edges) / self.crude_rate / (1.0 if self.scales is None else self.scales)
        return np.log(np.maximum(relative, _LEAST_HAZARD))

    def derivatives(self, predictor: Floats, block: Block) -> Derivatives:
        if self.base is not None:
            predictor += self.offsets(self.base, block.x)
        return super().derivatives(predictor, block)


def is_settled(step: Floats, inverse: Floats, tolerance: float = _SETTLED) -> bool:
    return bool((step**2 <= tolerance * np.sqrt(inverse.diagonal())).all())


def maximise(passes: Passes, point: Point, precision: Floats) -> tuple[Point, Floats]:
    """The best coefficients under a ridge prior, and the inverse of their information."""
    best, accepted, inverse = -np.inf, point.coefficients, np.diag(1 / precision)
    for _ in range(_MOST_STEPS):
        sums, here = NewtonSums(*passes.total(point, Residuals.sums)), point.coefficients
        value = sums.log_likelihood - precision @ here**2 / 2
        if not value > best - 1e-9 * abs(best):
            point = replace(point, coefficients=accepted + _RETREAT * (here - accepted))
            continue
        dense = sums.quadratic(point.structure, here).dense
        best, accepted, inverse = value, here, np.linalg.inv(dense + np.diag(precision))
        step = inverse @ (sums.gradient - precision * here)
        point = replace(point, coefficients=here + step)
        if is_settled(step, inverse):
            return point, inverse
    return replace(point, coefficients=accepted), inverse


def bias_correction(fitted: Point, inverse: Floats) -> Callable[[Residuals], NewtonSums]:
    """Sums in which the gradient is corrected for the first-order bias of maximum likelihood.

    With many terms for the events, all effects come out too large: by a tenth, with five events a term. The
    correction is Cox and Snell's, with each row's leverage q taken from the terms that are steady in time: a
    row with the martingale residual M adds q (M + 1/2) times its information to its score.
    """
    layout = fitted.structure.layout
    steady = np.ptp(layout.times, axis=0)[layout.time] == 0
    steady = np.flatnonzero(steady & (np.arange(len(steady)) >= fitted.structure.ends[Role.BASELINE]))
    return partial(_corrected, fitted, steady, inverse[np.ix_(steady, steady)])


def _corrected(fitted: Point, steady: Floats, covariance: Floats, residuals: Residuals) -> NewtonSums:
    block, structure, information = residuals.block, fitted.structure, residuals.information
    features, expected = structure.features(residuals.rows, None)[structure.layout.feature[steady]], information.sum(axis=1)
    features = features - (features @ expected / max(expected.sum(), 1e-300))[:, None]
    leverage = np.einsum("ji,ji->i", covariance @ features, features)
    leverage = np.minimum(leverage, 1 / np.maximum(expected, 1e-300))
    martingale = block.by_subject(residuals.score.sum(axis=1)) / block.weight[block.first]
    residuals.score = residuals.score + (leverage * (np.maximum(martingale, -3.0)[block.subject] + 0.5))[:, None] * information
    return residuals.sums()


def row_scores(point: Point, block: Block) -> Floats:
    return residuals_of(point, block).row_scores()


def robust_variance(source: Source, point: Point) -> Floats:
    return score_variance(source, partial(row_scores, point))[0]
