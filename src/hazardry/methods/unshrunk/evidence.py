"""Score tests of the candidates from one quadratic likelihood."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from ...arrays import Floats, Ints
from ...numerics.significance import either, smallest_of
from ..terms.terms import Term
from .candidates import Aspect, Candidates, Family
from .newton import Crowding

# The share of the error rate that goes to the usual form: a line, or a steady trend. The test then keeps 97%
# of the power of that form's own, and still finds any other form that is plain to see.
_USUAL_SHARE = 0.9
_CURVE_SHARE = 0.6
_RANK = 1e-7  # of a column's own information: what is left below this is rounding
LEAST_ROBUST = 0.5  # of the model's variance. A sandwich from few clusters or events can fall far short.


@dataclass(frozen=True)
class Sums:
    """A log-likelihood `linear @ b - b @ information @ b / 2`, in all the candidates."""

    linear: Floats
    information: Floats
    variance: Floats | None  # of the scores, summed by subject or cluster
    dependent: bool  # whether the information is no guide to that variance
    crowding: Crowding
    baseline: int  # the first coefficients, which are functions of time alone

    def excess(self, held: Ints) -> float:
        """The factor by which a fit of these coefficients overstates effects."""
        return 1 + self.crowding.overstatement * (len(held) - self.baseline)


class Given:
    """Tests of other coefficients, once those that are `held` have taken up what they can."""

    def __init__(self, sums: Sums, held: Ints, inverse: Floats, tested: Ints) -> None:
        cross = sums.information[np.ix_(held, tested)]
        self.slopes, self._sums = inverse @ cross, sums
        self._held, self._tested = held, tested
        self.score = sums.linear[tested] - sums.linear[held] @ self.slopes
        self.information = sums.information[np.ix_(tested, tested)] - cross.T @ self.slopes
        self._size = np.sqrt(np.maximum(sums.information.diagonal()[tested], 1e-300))

    @cached_property
    def _robust(self) -> Floats:
        assert self._sums.variance is not None
        variance, held, tested = self._sums.variance, self._held, self._tested
        half = self.slopes.T @ (
            variance[np.ix_(held, tested)] - variance[np.ix_(held, held)] @ self.slopes / 2
        )
        return np.asarray(variance[np.ix_(tested, tested)] - half - half.T)

    def positions(self, places: Ints) -> Ints:
        return np.searchsorted(self._tested, places)

    def whitener(self, own: Ints) -> Floats:
        """Combinations of these that are independent, with variance 1, if the model is true."""
        size = self._size[own]
        scaled = self.information[own[:, None], own] / np.outer(size, size)
        values, vectors = (scaled[0], np.ones((1, 1))) if len(own) == 1 else np.linalg.eigh(scaled)
        return np.asarray(vectors[:, values > _RANK] / np.sqrt(values[values > _RANK]) / size[:, None])

    def p(self, places: Ints, cautious: bool = False) -> float:
        """`cautious` is for terms that a few rows can decide: it takes the larger of the two variances."""
        own = self.positions(places)
        if not (lines := self.whitener(own)).size:
            return np.nan
        score, variances = self.score[own] @ lines, np.ones(lines.shape[1])
        if self._sums.variance is not None and (cautious or self._sums.dependent):
            robust = lines.T @ self._robust[own[:, None], own] @ lines
            if self._sums.dependent and len(score) > 1:
                variances, vectors = np.linalg.eigh(robust)
                score = score @ vectors
            else:
                variances = np.full(len(score), score @ robust @ score / (score @ score + 1e-300))
            variances = np.maximum(variances, LEAST_ROBUST if self._sums.dependent else 1.0)
        return float(chdtrc(len(score), (score**2 / variances).sum() / self._sums.excess(self._held) ** 2))


class Evidence:
    """For a fit that has the `chosen` terms."""

    def __init__(self, candidates: Candidates, sums: Sums, chosen: Iterable[Term]) -> None:
        self.candidates, self.sums, self.chosen = candidates, sums, dict.fromkeys(chosen)
        self.held = np.sort(candidates.places(*self.chosen))
        system = sums.information[np.ix_(self.held, self.held)] + np.diag(candidates.precision[self.held])
        self.inverse: Floats = np.asarray(np.linalg.inv(system), np.float64)
        self._by_column: dict[int, list[Term]] = {}
        for term in self.chosen:
            for column in term.columns:
                self._by_column.setdefault(column, []).append(term)

    @property
    def effects(self) -> int:
        """How many of its coefficients belong to covariates."""
        return len(self.held) - self.sums.baseline

    @cached_property
    def common(self) -> Given:
        """For all the candidates that it lacks."""
        others = np.setdiff1d(np.arange(len(self.sums.linear)), self.held)
        return Given(self.sums, self.held, self.inverse, others)

    def _covered(self, family: Family) -> list[Term]:
        return [term for term in self._by_column.get(family.columns[0], ()) if family.covers(term)]

    def _without(self, family: Family, alone: bool) -> Given:
        covered, inverse = self._covered(family), self.inverse
        if not (covered or alone):
            return self.common
        gone = np.searchsorted(self.held, self.candidates.places(*covered))
        inverse = inverse - inverse[:, gone] @ np.linalg.solve(inverse[np.ix_(gone, gone)], inverse[gone])
        return Given(self.sums, self.held, inverse, np.sort(self.candidates.places(*family.terms)))

    @cached_property
    def all_p(self) -> dict[Family, float]:
        return {family: self.p(family) for family in self.candidates.families}

    def p(self, family: Family, alone: bool = False) -> float:
        """Against the covariates not acting in this way. It is NaN if the data cannot tell.

        `alone` says that no other family will be tested, so that what they share is not worth working out.
        """
        given, places = self._without(family, alone), self.candidates.places
        usual = given.p(places(family.terms[0]), cautious=family.aspect is Aspect.INTERACTION)
        others = [given.p(places(*family.terms), cautious=True)] if len(family.terms) > 1 else []
        if family.aspect is not Aspect.LINE:
            # Posterior odds are a cautious p-value, and allow for the spline's whole search.
            doubts = [self.candidates.doubts.get(term, 1.0) for term in self._covered(family)]
            others = [np.fmin.reduce([*others, *doubts])] if others or min(doubts, default=1) < 1 else []
        if family.aspect is Aspect.INTERACTION:
            return float(np.fmin.reduce([usual, *others]))
        share = _CURVE_SHARE if family.aspect is Aspect.SHAPE else _USUAL_SHARE
        return either(usual, others[0], share) if others else usual

    def coefficients(self, corrected: bool) -> Floats:
        """At the maximum. If `corrected`, effects are scaled back for its bias, and the baseline follows."""
        best, effects = self.inverse @ self.sums.linear[self.held], slice(self.sums.baseline, None)
        change = best[effects] * (1 / self.sums.excess(self.held) - 1) * corrected
        return np.asarray(
            best + self.inverse[:, effects] @ np.linalg.solve(self.inverse[effects, effects], change)
        )

    def with_term(self, term: Term) -> "Evidence":
        return Evidence(self.candidates, self.sums, [*self.chosen, term])

    def by_covariate(self, covariates: int) -> tuple[Floats, Ints]:
        """As the `p` and `partners` of the saved record."""
        found, partners = {aspect: np.full(covariates, np.nan) for aspect in Aspect}, np.full(covariates, -1)
        pairs = Counter[int]()
        for family, p in self.all_p.items():
            for j, other in zip(family.columns, family.columns[::-1], strict=True):
                if family.aspect is Aspect.INTERACTION and not np.isnan(p):
                    pairs[j] += 1
                    partners[j] = partners[j] if p >= found[family.aspect][j] else other
                found[family.aspect][j] = np.fmin(found[family.aspect][j], p)
        line, shape, change, pair = found.values()
        pair = smallest_of(pair, np.array([pairs[j] for j in range(covariates)]))
        others = np.array([shape, change, pair])
        rest = smallest_of(np.fmin.reduce(others), np.isfinite(others).sum(axis=0))
        matters = [either(*both, _USUAL_SHARE) for both in zip(line, rest, strict=True)]
        return np.column_stack([matters, change, pair]), partners
