"""Sampling a network's posterior by Langevin steps, with priors that learn how much each input matters."""

from copy import copy
from functools import cache

import numpy as np

from .kernels import Reals, Rows, wander
from .problem import Problem

_ROUND, _BATCH, _STEP = 100, 64, 0.012  # steps between updates of the priors, their rows, and their size
_PRECISIONS = 10.0, 10.0, 10.0  # at first: of the inputs, the middle layer and the outputs
_SPARSITY = 10.0  # a group that the data do not need tends to this many times its opening precision
_NOISE = 50_021  # normal numbers, which are drawn once and used again in shifted runs


@cache
def _noise() -> Reals:
    return np.random.default_rng(0).standard_normal(_NOISE).astype(np.float32)


class MarkovChain:
    def __init__(self, problem: Problem, rows: Rows, seed: int) -> None:
        self._problem, self._rows, self._steps = problem, rows, 0
        weights = problem.opening(np.random.default_rng(seed))
        self._state, self._noise = (
            np.array([weights, 0 * weights, 0 * weights]),
            np.roll(_noise(), seed * 1009),
        )
        self._opening, self._adapted = problem.precisions(*_PRECISIONS)
        self._precision = self._opening

    def on(self, rows: Rows) -> "MarkovChain":
        """A copy that goes on with other rows."""
        other = copy(self)
        other._rows, other._state = rows, self._state.copy()
        return other

    def replicate(self, rows: Rows, seed: int) -> "MarkovChain":
        """As `on`, with other noise, and priors that stay open to what the fit did without."""
        other = self.on(rows)
        other._precision = np.minimum(self._precision, self._opening)
        other._adapted, other._noise = np.zeros_like(self._adapted), np.roll(_noise(), seed * 1013)
        return other

    def run(self, rounds: int, heat: float = 1.0) -> list[Reals]:
        """The mean weights of each round. Means over longer stretches would blur units that have drifted."""
        shape, groups, result = self._problem.shape, self._problem.groups, []
        for _ in range(rounds):
            precision, pace = self._precision[groups].astype(np.float32), (self._steps, _ROUND, _BATCH, _STEP)
            result.append(
                wander(self._state, shape, self._rows, precision, np.float32(heat) * self._noise, pace)
            )
            self._steps += _ROUND
            squares = np.bincount(groups, self._state[0] ** 2) + 1 / (_SPARSITY * self._opening)
            self._precision = np.where(
                self._adapted & (heat > 0), (np.bincount(groups) + 1) / squares, self._precision
            )
        return result
