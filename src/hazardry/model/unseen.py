"""A level of a category that the model never saw, taken as an average one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..data.encoding import UNSEEN, Encoding
from .fit import Fit

_AVERAGED_LEVELS = 32  # the commonest: each costs one more prediction


@dataclass(frozen=True)
class Averaging(Fit):
    """For a row coded `UNSEEN`, the mean hazard over the levels, each weighted by its rows in the fit."""

    fit: Fit
    encoding: Encoding

    def hazard(self, x: Floats, times: Floats) -> Floats:
        return self._mean(lambda part, _: self.fit.hazard(part, times), x, np.arange(len(x)))

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return self._mean(lambda part, _: self.fit.cumulative(part, times), x, np.arange(len(x)))

    def at_own_times(self, x: Floats, times: Floats, cumulative: bool) -> Floats:
        return self._mean(
            lambda part, rows: self.fit.at_own_times(part, times[rows], cumulative), x, np.arange(len(x))
        )

    def jump_times(self) -> Floats:
        return self.fit.jump_times()

    def _mean(self, evaluate: Callable[[Floats, Ints], Floats], x: Floats, rows: Ints) -> Floats:
        unseen = x[:, self.encoding.categories] == UNSEEN
        if not unseen.any():
            return evaluate(x, rows)
        k = int(unseen.any(axis=0).argmax())
        j, own = self.encoding.categories[k], unseen[:, k]
        tally = np.asarray(self.encoding.covariates[j].level_rows)[:-1]
        levels = np.argsort(-tally, kind="stable")[: min(_AVERAGED_LEVELS, np.count_nonzero(tally))]
        shares, x = tally[levels] / tally[levels].sum(), x.copy()
        x[own, j] = levels[0]
        result = self._mean(evaluate, x, rows)
        result[..., own, :] *= shares[0]
        for level, share in zip(levels[1:], shares[1:], strict=True):
            x[own, j] = level
            result[..., own, :] += share * self._mean(evaluate, x[own], rows[own])
        return result
