"""A network's posterior mode, with its priors set by their evidence (MacKay's rule)."""

import numpy as np
from scipy.linalg import lapack

from ...arrays import Floats
from ...numerics.cells import cell_of
from .kernels import Reals, backward, descend, forward
from .problem import Problem

_PRECISIONS = 3.0, 5.0, 10.0  # at first: of the inputs, the middle layer and the outputs
_SPARSITY = 500.0  # a group that the data do not need tends to this many times its opening precision
_CAUTION = 2.0  # times the evidence's precision: a mode fits more noise than the posterior's mean does
_EVENTS, _FINAL_EVENTS = 1200, 5000  # that the information is taken from, for steps and for inference
_BATCH, _STEP = 512, 0.15
_DAMPING = 0.08  # added to the information, an event. It keeps steps where the network is nearly linear.


class Mode:
    def __init__(self, problem: Problem, weights: Reals) -> None:
        self.problem, self.weights, self._steps = problem, weights, 0
        self._opening, self._adapted = problem.precisions(*_PRECISIONS)
        self._evident = self._opening

    @property
    def precision(self) -> Floats:
        """Of each weight's prior."""
        return _CAUTION * self._evident[self.problem.groups]

    @property
    def open_precision(self) -> Floats:
        """For draws, in which an input or a change with time that the fit did without is still possible."""
        return np.minimum(self._evident, self._opening)[self.problem.groups]

    def improve(
        self, steps: int, batch: int = _BATCH, size: float = _STEP, damping: float = _DAMPING
    ) -> None:
        """Update the priors, and take a round of steps under them."""
        problem, groups, information = self.problem, self.problem.groups, self.information(_EVENTS)
        prior, events = self._evident[groups], problem.rows.weight @ problem.rows.event
        freedom = np.bincount(groups, 1 - prior * (_inverse_root(information, prior) ** 2).sum(axis=0))
        squares = np.bincount(groups, self.weights**2) + 1 / (_SPARSITY * self._opening)
        self._evident = np.where(self._adapted, (freedom + 1) / squares, self._evident)
        root = _inverse_root(information, self.precision + damping * events).astype(np.float32)
        pace = self._steps, steps, batch, size
        found = descend(
            self.weights, problem.shape, problem.rows, self.precision.astype(np.float32), root.T @ root, pace
        )
        self._steps += steps
        if np.isfinite(found).all():
            self.weights = found

    def information(self, most: int = _FINAL_EVENTS) -> Floats:
        """From the slopes of the log hazard at some of the events, which stand for them all."""
        rows, shape = self.problem.rows, self.problem.shape
        events = np.flatnonzero(rows.event)
        some = np.roll(events, self._steps * 31)[:most]
        scale = np.sqrt(rows.weight[some] * rows.weight[events].sum() / rows.weight[some].sum())
        # Events are spread through their intervals, or cells in which none ends would seem to be unknown.
        within = (np.arange(len(some)) % 8 + 0.5) / 8
        cell = cell_of(rows.edges, rows.stop[some] - within * (rows.stop - rows.lower)[some])
        top = np.ascontiguousarray(rows.times.T[cell] * scale[:, None], np.float32)
        _, low, low_slopes, high, high_slopes = forward(self.weights, shape, rows.inputs[some])
        at_low, at_high = backward(self.weights, shape, top, low_slopes, high_slopes)
        pairs = (rows.inputs[some], at_low), (low, at_high), (high, top)
        slopes = np.vstack([(a.T.copy()[:, None] * b.T.copy()).reshape(-1, len(some)) for a, b in pairs])
        return np.asarray(slopes @ slopes.T, dtype=np.float64)


def _inverse_root(information: Floats, precision: Floats) -> Floats:
    """R such that R'R is the posterior's covariance."""
    rounding = 1e-6 * information.diagonal()  # the information was summed in single precision
    factor = np.linalg.cholesky(information + np.diag(precision + rounding))
    return np.asarray(lapack.dtrtri(factor.T, overwrite_c=True)[0].T)


def covariance(information: Floats, precision: Floats) -> Floats:
    root = _inverse_root(information, precision)
    return root.T @ root
