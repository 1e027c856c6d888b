"""A weighted Lasso on a quadratic contrast, with its level chosen by the estimated error of the refit.

The problem is b'Ab / 2 - u'b + level * sum of sqrt(v_j) |b_j|, where v_j is the variance of u_j, so the level
is in standard errors. Only the lines of A for columns that come near to entering are ever computed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints, vector_kernel
from .design_matrix import independent_columns

_LEVEL_RATIO = 0.85
_LOWEST_LEVEL = 0.25
_PATIENCE = 10  # columns let in beyond the best model's before the path is given up
_FETCH = 64  # lines of A asked for at once, since each request may be a pass over the data


@dataclass(frozen=True)
class Selection:
    columns: Ints  # increasing
    coef: Floats  # of those columns, refitted without the l1 penalty
    level: float
    risk: float  # estimated, less that of the empty model


class Lasso:
    """`lines(columns)` gives those lines of A. No more than `most` columns are let in."""

    def __init__(
        self, lines: Callable[[Ints], Floats], diagonal: Floats, variance: Floats, most: int
    ) -> None:
        self._lines, self._most = lines, most
        usable = diagonal > 0
        self._spread = np.where(usable, np.sqrt(variance), np.inf)
        self._noise = np.divide(variance, diagonal, out=np.zeros(len(usable)), where=usable)
        self.working = np.empty(0, dtype=np.int64)  # the columns whose lines are known
        self._known, self._gram = np.empty((0, len(usable))), np.empty((0, 0))

    def gram(self, columns: Ints) -> Floats:
        """The part of A for these columns, which must be working ones."""
        order = np.argsort(self.working)
        positions = order[np.searchsorted(self.working[order], columns)]
        return self._gram[np.ix_(positions, positions)]

    def select(self, score: Floats, widen: bool = True) -> Selection:
        """Follow the path for u = `score` down from the empty model, and return its best refit.

        Without `widen`, only the columns that are already working may enter.
        """
        level = float(np.max(np.abs(score) / self._spread, initial=0.0))
        best = Selection(np.empty(0, dtype=np.int64), np.empty(0), level, 0.0)
        coef, support = np.zeros(len(score)), best.columns
        while (level := level * _LEVEL_RATIO) > _LOWEST_LEVEL and len(support) < len(score):
            self.solve(score, level, coef, widen)
            previous, support = support, np.flatnonzero(coef)
            if len(support) > self._most:
                break
            if not np.array_equal(support, previous):
                candidate = self._refit(score, support, level)
                # The same model, reached again, must not win by rounding.
                best = candidate if candidate.risk < best.risk * (1 + 1e-9) else best
            if len(support) > 3 * len(best.columns) + _PATIENCE:
                break
        # Whatever was picked tends to be overstated: one at z standard errors keeps z^2 / (z^2 + 2).
        ridge = np.diag(2 * self._noise[best.columns] / best.coef**2)
        return replace(best, coef=np.linalg.solve(self.gram(best.columns) + ridge, score[best.columns]))

    def solve(self, score: Floats, level: float, coef: Floats, widen: bool = True) -> None:
        """Move `coef` to the Lasso's solution at this level, or until too many columns have entered."""
        while True:
            working, part = self.working, coef[self.working]
            _descend(self._gram, score[working], level * self._spread[working], part)
            coef[working] = part
            if not widen or len(working) == len(score) or np.count_nonzero(part) > self._most:
                return
            pull = np.abs(score - part @ self._known) / self._spread
            pull[working] = 0.0
            if pull.max() <= level:
                return
            wanted = np.argsort(-pull)[: max(_FETCH, len(working) // 2)]
            wanted = wanted[pull[wanted] > 0]
            self.working = np.r_[working, wanted]
            self._known = np.vstack([self._known, self._lines(wanted)])
            self._gram = np.ascontiguousarray(self._known[:, self.working])

    def _refit(self, score: Floats, support: Ints, level: float) -> Selection:
        """Least squares on the support, less the columns that add more error than they remove.

        The k-th column of p costs 2 + 2 log(p / k) times its noise: Mallows' 2, and about what the k-th best
        of p useless columns would seem to gain.
        """
        gram = self.gram(support)
        kept = independent_columns(gram, gram.diagonal())
        support, inverse = support[kept], np.linalg.inv(gram[np.ix_(kept, kept)])
        costs = 2 + 2 * np.log(len(score) / np.arange(1, len(support) + 1))
        coef, noise = inverse @ score[support], self._noise[support]
        while len(support):
            worth = coef**2 / (inverse.diagonal() * noise)
            j = np.argmin(worth)
            if worth[j] >= costs[len(support) - 1]:
                break
            rest, link = np.arange(len(support)) != j, inverse[j] / inverse[j, j]
            coef, inverse = (
                (coef - coef[j] * link)[rest],
                (inverse - np.outer(inverse[j], link))[rest][:, rest],
            )
            support, noise = support[rest], noise[rest]
        cost = noise.sum() * costs[: len(support)].sum() / max(len(support), 1)
        return Selection(support, coef, level, float(cost - score[support] @ coef))


@vector_kernel
def _descend(gram: Floats, score: Floats, bounds: Floats, coef: Floats) -> None:
    """Coordinate descent in place, until no score moves by more than a millionth of its bound."""
    left = score.copy()
    for j in range(len(coef)):
        for k in range(len(coef)):
            left[k] -= coef[j] * gram[j, k]
    for _ in range(2000):
        largest = 0.0
        for j in range(len(coef)):
            pull = left[j] + gram[j, j] * coef[j]
            change = np.sign(pull) * max(abs(pull) - bounds[j], 0.0) / gram[j, j] - coef[j]
            if change != 0.0:
                coef[j] += change
                for k in range(len(coef)):
                    left[k] -= change * gram[j, k]
                largest = max(largest, abs(change) * gram[j, j] / bounds[j])
        if largest < 1e-6:
            return
