"""The draws of the unshrunk fit, as changes in its coefficients."""

from functools import partial

import numpy as np
from scipy.linalg import eigh

from ...arrays import Floats
from ...fitting.draws import Draws
from ...fitting.workspace import Workspace
from ..terms.kinds import Role
from ..terms.sums import Point
from .evidence import LEAST_ROBUST
from .newton import robust_variance, row_scores

_FILLING = 0.1  # of plain noise, for the directions in which few clusters cannot move


def drawn_moves(
    data: Workspace, point: Point, inverse: Floats, precision: Floats, draws: Draws, freedom: float
) -> Floats:
    """Changes in the coefficients, one for each draw, with their covariance."""
    covariance, rng = inverse, draws.rng(3)
    moves = draws.normal(inverse, rng)
    if data.facts.dependent:
        variance = robust_variance(data.source, point) * (1 + 2 / freedom) + np.diag(precision)
        ratios, lines = eigh(inverse @ variance @ inverse, inverse)
        lines = inverse @ lines
        covariance = (lines * np.maximum(ratios, LEAST_ROBUST)) @ lines.T
        moves = draws.normal(covariance, rng)
        if data.facts.clustered:  # so that each cluster moves alike in every transition
            moves = (
                _FILLING * moves + draws.robust_noise(data.source, partial(row_scores, point), rng) @ inverse
            )
    return _matched(moves, covariance, point.structure.ends[Role.BASELINE])


def _matched(moves: Floats, covariance: Floats, baseline: int) -> Floats:
    """The moves changed a little, so that standard errors have no noise from the number of draws.

    That can be had for as many coefficients as there are draws, so the effects come before the baseline.
    """
    order, count = np.roll(np.arange(len(covariance)), -baseline), len(moves)
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    plain = np.linalg.solve(root, moves.T[order])
    for first in range(0, len(plain), count):
        left, _, right = np.linalg.svd(plain[first : first + count], full_matrices=False)
        plain[first : first + count] = np.sqrt(count) * left @ right
    return np.asarray((root @ plain)[np.argsort(order)].T)
