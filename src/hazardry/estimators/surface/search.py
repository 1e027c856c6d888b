"""The search for a surface: Newton steps under the sparse prior, with screens for new terms between them."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace

import numpy as np
from scipy.special import expit

from ...arrays import Floats
from ...data.source import Source
from ...numerics.shrinkage import Quadratic, shrink
from .axes import INDEX, Axis
from .dictionary import Dictionary
from .families import CellFamily, Family
from .fit import Findings, SurfaceFit
from .passes import Passes, overstatement
from .priors import KINDS, Beliefs
from .screening import Scores, Screen
from .steps import STEPPED, StepScores, StepScreen, moved_steps, step_profiles
from .sums import Point, Residuals, Sums
from .terms import Structure, Term

_SHORTLIST = 48  # covariates whose terms are screened
_STEP_SHORTLIST = 12
_NEW_COEFFICIENTS = 130  # at most, from one screen
_NEGLIGIBLE = 0.01  # the posterior chance below which a term is set aside
_LASTING = (
    "intercept",
    "log time",
    "time",
    "smooth time",
    "linear",
    "levels",
    "many levels",
    "missing",
    "direction",
)


class Search:
    """A surface on its way to being fitted. `sample` is in memory; `passes` may cover far more."""

    def __init__(self, sample: Source, family: Family, dictionary: Dictionary) -> None:
        self.sample, self.dictionary = sample, dictionary
        self.passes = Passes(sample, keep=True)
        self.axes: tuple[Axis, ...] = ()  # those open to new terms
        self.beliefs = Beliefs.initial(len(sample.encoding.covariates))
        self.point = Point(family, Structure(()), np.empty(0))
        self.variances = np.empty(0)
        self.present: dict[Term, float] = {}
        self.findings: Findings | None = None
        self._accepted: tuple[Point, float] | None = None  # the last point whose likelihood is known
        self._overstatement: Floats | float = 1.0
        self._learned: tuple[Floats, Floats] | None = None
        self.change(dictionary.clock.baseline)

    def change(
        self, added: Iterable[Term], removed: Iterable[Term] = (), start: Floats | None = None
    ) -> None:
        """Add terms, at zero or at `start` (in their order), and remove others."""
        old, gone = self.point.structure, set(removed)
        state = {
            term: (self.point.coefficients[span], self.variances[span])
            for term, span in zip(old.terms, old.spans, strict=True)
            if term not in gone
        }
        used = 0
        for term in added:
            size = len(term.roughness)
            values, used = np.zeros(size) if start is None else start[used : used + size], used + size
            state.setdefault(term, (values, KINDS[term.kind].amplitude ** 2 * term.roughness**-3.0))
        terms = tuple(sorted(state, key=lambda term: term.group))
        coefficients, self.variances = (np.concatenate([state[term][k] for term in terms]) for k in (0, 1))
        self.point = Point(self.point.family, Structure(terms, old.anchor), coefficients)
        self._accepted = self._learned = None
        self._overstatement = 1.0

    def hold_direction(self) -> None:
        """Fit the surface with the index's direction fixed: at a flat surface, the direction has no score."""
        structure, rows = self.point.structure, slice(*self.point.structure.ends[1:3])
        for _ in range(3):
            sums, free = self._measure()[0], structure.ends[1]
            point = self.point.coefficients
            held = Quadratic.around(point[:free], sums.gradient[:free], sums.dense[:free, :free], np.empty(0))
            self._accepted = self.point, sums.log_likelihood
            self.point = replace(
                self.point, coefficients=np.r_[held.solve(self.variances[:free])[0], point[rows]]
            )

    def settle(self, most: int, tolerance: float = 0.25) -> None:
        """Take Newton steps until one promises less than `tolerance` in log-likelihood."""
        for _ in range(most):
            if self._step() < tolerance:
                break

    def _step(self) -> float:
        sums, profiles = self._measure()
        point = self.point
        if self._learned is None:
            self._overstatement = overstatement(point, self.sample)
        prior = self.beliefs.prior(point.structure, self._overstatement)
        quadratic = sums.quadratic(point.structure, point.coefficients)
        variances = self.variances
        for _ in range(2):
            if self._learned is not None:
                prior = replace(prior, log_odds=self._learned[0], weights=self._learned[1])
            posterior = shrink(quadratic, prior, variances, rounds=3)
            variances = posterior.variances
            self.beliefs, log_odds, weights = self.beliefs.learn(point.structure, posterior)
            self._learned = log_odds, weights
        present = expit(prior.log_odds + posterior.log_factor)
        self.variances, self._accepted = variances, (point, sums.log_likelihood)
        move, size = posterior.mean - point.coefficients, len(quadratic.dense)
        promise = 0.5 * (move[:size] @ quadratic.dense @ move[:size] + quadratic.diagonal @ move[size:] ** 2)
        fitted = sums.log_likelihood + sums.gradient @ move - promise
        occam = 0.5 * (posterior.mean**2 / variances - np.log(np.maximum(1 - posterior.freedom, 1e-12))).sum()
        evidence = fitted - occam + present @ np.minimum(prior.log_odds, 0.0)
        self.findings = Findings(
            variances, prior.log_odds, prior.weights, present, posterior.freedom.sum(), evidence
        )
        self.point = replace(point, coefficients=posterior.mean)
        self.present = dict(zip(point.structure.terms, present.tolist(), strict=True))
        self._profiles = point, profiles
        return float(promise)

    def _measure(self) -> tuple[Sums, tuple[Floats, ...]]:
        """Sums at the current point, which is first moved back if the last step overshot."""
        for retreat in range(12):
            totals = self.passes.total(self.point, _sums_and_profiles)
            sums = Sums(*totals[:4])
            if self._accepted is None:
                break
            before, likelihood = self._accepted
            penalties = [0.5 * (p.coefficients**2 / self.variances).sum() for p in (before, self.point)]
            if sums.log_likelihood - penalties[1] > likelihood - penalties[0] - 1.0:
                break
            move = (self.point.coefficients - before.coefficients) * (0.3 if retreat < 10 else 0.0)
            self.point = replace(self.point, coefficients=before.coefficients + move)
        return sums, totals[4:]

    def move_steps(self) -> None:
        """Let each step find its place, from the last pass's sums."""
        point, profiles = self._profiles
        if profiles:
            family = point.family
            terms = moved_steps(point, profiles, isinstance(family, CellFamily) and not family.linear)
            self.present = dict(zip(terms, self.present.values(), strict=True))
            self.point = replace(self.point, structure=Structure(terms, point.structure.anchor))
            self._accepted = None

    def expand(self) -> float:
        """Set aside the terms that are not needed and screen for new ones. Returns the best one's log odds."""
        clock, relevance = self.dictionary.clock, self.beliefs.relevance
        ordered = [
            axis for axis in self.axes if axis.ordered and len(axis.knots) > 2 and axis.column != INDEX
        ]
        ordered.sort(key=lambda axis: -round(relevance[axis.column], 6))
        screen, steps = Screen(clock, self.axes), StepScreen(clock, tuple(ordered[:_STEP_SHORTLIST]))
        totals = self.passes.total(self.point, lambda r: (*screen.sums(r), *steps.sums(r)))
        proposals = [*steps.proposals(StepScores(*totals[2:]), self.beliefs)]
        proposals += screen.proposals(Scores(*totals[:2]), self.dictionary, self.beliefs) if self.axes else []
        idle = [
            term
            for term, chance in self.present.items()
            if chance < _NEGLIGIBLE and term.kind not in _LASTING
        ]
        idle += [term for term, chance in self.present.items() if chance < 0.1 and term.kind in STEPPED]
        added, room, best = [], _NEW_COEFFICIENTS, -np.inf
        for odds, term in sorted(proposals, key=lambda proposal: -round(proposal[0], 6)):
            if term not in self.present and len(term.roughness) <= room:
                added.append(term)
                room -= len(term.roughness)
                best = max(best, odds if term.kind != "time step" else -np.inf)
        self.change(added, idle)
        self._added = added
        return best

    def run(self, screens: int) -> None:
        """Alternate screens and Newton steps until a screen finds nothing that the fit takes up."""
        for _ in range(screens):
            self.expand()
            self.settle(2)
            taken = max((self.present[term] for term in self._added), default=0.0)
            if any(term.kind in STEPPED and chance > 0.05 for term, chance in self.present.items()):
                for _ in range(2):
                    self.move_steps()
                    self.settle(1)
            if taken < 0.4:
                break
        self.settle(4)

    def moved_to(self, source: Source) -> "Search":
        """A copy of this search that goes on with more rows."""
        search = copy(self)
        search.passes, search._accepted = Passes(source, keep=False), None
        return search

    def fit(self) -> SurfaceFit:
        assert self.findings is not None
        return SurfaceFit(self.point.family, self.point.structure, self.point.coefficients, self.findings)


def _sums_and_profiles(residuals: Residuals) -> tuple[object, ...]:
    return *residuals.sums(), *step_profiles(residuals)
