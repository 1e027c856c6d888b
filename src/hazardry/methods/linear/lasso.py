"""A weighted Lasso on a quadratic contrast, with its level chosen by the estimated error of the refit.

The problem is b'Ab / 2 - u'b + level * sum of sqrt(v_j) |b_j|, where v_j is the variance of u_j, so the level
is in standard errors. Only the lines of A for columns that come near to entering are ever computed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints, vector_kernel
from .design_matrix import independent_columns

# These are round numbers, set by judgement.
_LEVEL_RATIO = 0.85  # between levels of the path: 14 to a factor of ten
_LOWEST_LEVEL = 0.25  # standard errors: far below the 1.4 that a column needs to stay in a refit
_OVERSHOOT, _PATIENCE = 3, 10  # the path ends at this many times the best model's columns, plus this many
_MANY_LEFT_OUT = 200  # columns, whose scores then show how large a useless column's can be
_FETCH = 64  # lines of A asked for at once, since each request may be a pass over the data
_SWEEPS, _TOLERANCE = 2000, 1e-6  # of coordinate descent, which only picks the columns to refit


@dataclass(frozen=True)
class Refit:
    columns: Ints  # increasing
    coef: Floats  # of those columns, refitted without the l1 penalty
    level: float
    risk: float  # estimated, less that of the empty model
    dispersion: float = 1.0  # the factor on the scores' variances that this risk allows for


class Lasso:
    """`lines(columns)` gives those lines of A, and `covariance(columns)` that of their u, V, up to a factor.

    No more than `most` columns are let in.
    """

    def __init__(
        self,
        lines: Callable[[Ints], Floats],
        covariance: Callable[[Ints], Floats],
        diagonal: Floats,
        variance: Floats,
        most: int,
    ) -> None:
        self._lines, self._covariance_of, self._most = lines, covariance, most
        usable = diagonal > 0
        self._score_sd = np.where(usable, np.sqrt(variance), np.inf)
        self._noise = np.divide(variance, diagonal, out=np.zeros(len(usable)), where=usable)
        self.working = np.empty(0, dtype=np.int64)  # the columns whose lines are known
        self._known: list[tuple[Ints, Floats]] = []  # columns and their lines, never joined: they are large
        self._gram = self._covariance = np.empty((0, 0))  # A and V, for the working columns
        self._dispersion = 1.0  # of the last selection that could widen

    def gram(self, columns: Ints) -> Floats:
        """The part of A for these columns, which must be working ones."""
        return self._part(self._gram, columns)

    def _part(self, matrix: Floats, columns: Ints) -> Floats:
        order = np.argsort(self.working)
        positions = order[np.searchsorted(self.working[order], columns)]
        return matrix[np.ix_(positions, positions)]

    def select(self, score: Floats, widen: bool = True) -> Refit:
        """Follow the path for u = `score` down from the empty model, and return its best refit.

        Without `widen`, only the columns that are already working may enter, and the dispersion is kept.
        """
        level = float(np.max(np.abs(score) / self._score_sd, initial=0.0))
        best = Refit(np.empty(0, dtype=np.int64), np.empty(0), level, 0.0)
        coef, support = np.zeros(len(score)), best.columns
        while (level := level * _LEVEL_RATIO) > _LOWEST_LEVEL and len(support) < len(score):
            self.solve(score, level, coef, widen)
            previous, support = support, np.flatnonzero(coef)
            if len(support) > self._most:
                break
            if not np.array_equal(support, previous):
                candidate = self._refit(score, support, level, widen)
                # The same model, reached again, must not win by rounding.
                best = candidate if candidate.risk < best.risk * (1 + 1e-9) else best
            if len(support) > _OVERSHOOT * len(best.columns) + _PATIENCE:
                break
        self._dispersion = best.dispersion if widen else self._dispersion
        # Whatever was picked tends to be overstated: one at z standard errors keeps z^2 / (z^2 + 2).
        ridge = np.diag(2 * self._noise[best.columns] / best.coef**2)
        return replace(best, coef=np.linalg.solve(self.gram(best.columns) + ridge, score[best.columns]))

    def solve(self, score: Floats, level: float, coef: Floats, widen: bool = True) -> None:
        """Move `coef` to the Lasso's solution at this level, or until too many columns have entered."""
        while True:
            working, part = self.working, coef[self.working]
            _coordinate_descent(self._gram, score[working], level * self._score_sd[working], part)
            coef[working] = part
            if not widen or len(working) == len(score) or np.count_nonzero(part) > self._most:
                return
            z = self._residual_z(score, coef)
            z[working] = 0.0
            if z.max() <= level:
                return
            wanted = np.argsort(-z)[: max(_FETCH, len(working) // 2)]
            wanted = wanted[z[wanted] > 0]
            self.working = np.r_[working, wanted]
            self._known.append((wanted, self._lines(wanted)))
            self._gram = np.vstack([lines.take(self.working, axis=1) for _, lines in self._known])
            self._covariance = self._covariance_of(self.working)

    def _residual_z(self, score: Floats, coef: Floats) -> Floats:
        """The size of each column's residual score, in standard errors."""
        return np.abs(score - sum(coef[some] @ lines for some, lines in self._known)) / self._score_sd

    def _measured_dispersion(self, score: Floats, support: Ints, coef: Floats) -> float:
        """The mean square of the residual scores of the columns left out, if they are many.

        Where hazards are not additive, these vary by more than v, and useless columns would pour in.
        """
        left_out, whole = np.isfinite(self._score_sd), np.zeros(len(score))
        left_out[support], whole[support] = False, coef
        if np.count_nonzero(left_out) < _MANY_LEFT_OUT:
            return 1.0
        return max(float(np.mean(self._residual_z(score, whole)[left_out] ** 2)), 1.0)

    def _variance_inflation(self, support: Ints, inverse: Floats) -> float:
        """tr(A^-1 V) over what it would be for unrelated columns.

        It is 1 while V is like A. It soars when a few subjects hold most of the exposure, so that A runs out
        of rank long before V does.
        """
        covariance = self._part(self._covariance, support)
        unrelated = np.sum(covariance.diagonal() / self.gram(support).diagonal())
        return max(float(np.sum(inverse * covariance) / unrelated), 1.0) if unrelated > 0 else 1.0

    def _refit(self, score: Floats, support: Ints, level: float, measure: bool) -> Refit:
        """Least squares on the support, less the columns that add more error than they remove.

        The k-th column of p costs 2 + 2 log(p / k) times its noise: Mallows' 2, and about what the k-th best
        of p useless columns would seem to gain.
        """
        gram = self.gram(support)
        kept = independent_columns(gram, gram.diagonal())
        support, inverse = support[kept], np.linalg.inv(gram[np.ix_(kept, kept)]).astype(np.float64)
        costs = 2 + 2 * np.log(len(score) / np.arange(1, len(support) + 1))
        coef = inverse @ score[support]
        dispersion = self._measured_dispersion(score, support, coef) if measure else self._dispersion
        noise = dispersion * self._variance_inflation(support, inverse) * self._noise[support]
        while len(support):
            wald = coef**2 / (inverse.diagonal() * noise)
            j = np.argmin(wald)
            if wald[j] >= costs[len(support) - 1]:
                break
            rest, link = np.arange(len(support)) != j, inverse[j] / inverse[j, j]
            coef = (coef - coef[j] * link)[rest]
            inverse = (inverse - np.outer(inverse[j], link))[rest][:, rest]
            support, noise = support[rest], noise[rest]
        cost = noise.sum() * costs[: len(support)].sum() / max(len(support), 1)
        return Refit(support, coef, level, float(cost - score[support] @ coef), dispersion)


@vector_kernel
def _coordinate_descent(gram: Floats, score: Floats, bounds: Floats, coef: Floats) -> None:
    """Coordinate descent in place, until no score moves by more than `_TOLERANCE` of its bound."""
    left = score.copy()
    for j in range(len(coef)):
        for k in range(len(coef)):
            left[k] -= coef[j] * gram[j, k]
    for _ in range(_SWEEPS):
        largest = 0.0
        for j in range(len(coef)):
            partial_score = left[j] + gram[j, j] * coef[j]
            change = np.sign(partial_score) * max(abs(partial_score) - bounds[j], 0.0) / gram[j, j] - coef[j]
            if change != 0.0:
                coef[j] += change
                for k in range(len(coef)):
                    left[k] -= change * gram[j, k]
                largest = max(largest, abs(change) * gram[j, j] / bounds[j])
        if largest < _TOLERANCE:
            return
