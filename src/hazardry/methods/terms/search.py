"""The search for a surface: Newton steps under the sparse prior, with screens for new terms between them."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from ...arrays import Floats
from ...data.source import Source
from ...numerics.shrinkage import Quadratic, shrink
from .axes import INDEX, Axis
from .dictionary import Dictionary
from .families import Family
from .fit import Findings, SurfaceFit
from .passes import Passes, overstatement
from .places import STEPPED, moved_steps, step_profiles
from .priors import KINDS, Beliefs
from .screening import Scores, Screen
from .steps import StepScores, StepScreen
from .sums import NewtonSums, Point, Residuals
from .terms import Structure, Term

_SCREENED = 48  # the likeliest covariates are screened for curves and interactions
_STEP_SCREENED = 12  # and for steps
_NEW_COEFFICIENTS = 130  # at most, from one screen
_HEADROOM = 2.0  # how far the hazard may rise above its highest value at any event
_RETREATS = 8
_SOFTENING = 50.0  # the most log-likelihood that moving a step may cost
_NEGLIGIBLE = 0.01  # the posterior chance below which a term is set aside


class Search:
    """A surface on its way to being fitted. `sample` is in memory; the passes may cover far more."""

    def __init__(self, sample: Source, family: Family, dictionary: Dictionary) -> None:
        self.sample, self.dictionary = sample, dictionary
        self.axes: tuple[Axis, ...] = ()  # those open to new terms
        self.point = Point(family, Structure(()), np.empty(0))
        self.present: dict[Term, float] = {}  # each term's posterior chance
        self._passes = Passes(sample, keep=True)
        self._beliefs = Beliefs.initial(len(sample.encoding.covariates))
        self._variances = np.empty(0)
        self._findings: Findings | None = None
        self._accepted: tuple[Point, float] | None = None  # the last point whose likelihood is known
        self._profiles: tuple[Floats, ...] = ()  # of its steps
        self._learned: tuple[Floats, Floats] | None = None  # the terms' prior log odds and slab weights
        self._exhausted = False  # whether the last screen found nothing that the fit took up
        self._overstatement: Floats | float = 1.0
        self.change(dictionary.clock.baseline)

    def fit(self) -> SurfaceFit:
        assert self._findings is not None
        self._check()
        point = self.point
        ceiling = _HEADROOM * self._passes.highest_event_rate(point)
        return SurfaceFit(point.family, point.structure, point.coefficients, ceiling, self._findings)

    def moved_to(self, source: Source) -> "Search":
        """A copy of this search that goes on with more rows."""
        search = copy(self)
        search._passes, search._accepted = Passes(source, keep=False), None
        search._exhausted = False
        # Rivals compete afresh, or the term that won on few rows would keep the other from being needed.
        opening = np.concatenate([_opening_variances(term) for term in self.present])
        search._variances = np.maximum(self._variances, opening)
        return search

    def change(
        self, added: Iterable[Term], removed: Iterable[Term] = (), start: Floats | None = None
    ) -> None:
        """Add terms, at zero or at `start` (in their order), and remove others."""
        self._check()
        old, gone = self.point.structure, set(removed)
        state = {
            term: (self.point.coefficients[span], self._variances[span])
            for term, span in zip(old.terms, old.spans, strict=True)
            if term not in gone
        }
        used = 0
        for term in added:
            size = len(term.roughness)
            values, used = np.zeros(size) if start is None else start[used : used + size], used + size
            state.setdefault(term, (values, _opening_variances(term)))
        terms = tuple(sorted(state, key=lambda term: term.group))
        coefficients, self._variances = (np.concatenate([state[term][k] for term in terms]) for k in (0, 1))
        self.point = Point(self.point.family, Structure(terms, old.anchor), coefficients)
        self.present = {term: self.present.get(term, 0.5) for term in terms}
        self._accepted = self._learned = None

    def run(self, screens: int) -> None:
        """Alternate screens and Newton steps until a screen finds nothing that the fit takes up."""
        for _ in range(screens):
            if not self._exhausted:
                self.grow()
        self.settle(4)

    def grow(self) -> None:
        """Screen for new terms, and fit them."""
        added = self.expand()
        self._exhausted = not added
        if added:
            positions = [k for k, term in enumerate(self.present) if term in added]
            if any(term.kind in ("window", "corner") for term in added):
                self._move_steps(self.point, self._passes.total(self.point, step_profiles))
            self.settle(2)
            for _ in range(2):
                if self._accepted and any(t.kind in STEPPED and p > 0.05 for t, p in self.present.items()):
                    self._move_steps(self._accepted[0], self._profiles)
                    self.settle(1)
            self._exhausted = np.take(list(self.present.values()), positions).max() < 0.4

    def expand(self) -> list[Term]:
        """Set aside the terms that are not needed, and add those that a screen finds promising."""
        clock, relevance = self.dictionary.clock, self._beliefs.relevance
        axes = sorted(self.axes, key=lambda axis: -round(relevance[axis.column], 6))
        ordered = [axis for axis in axes if axis.ordered and len(axis.knots) > 2 and axis.column != INDEX]
        boxes = [t for t, chance in self.present.items() if t.kind in ("corner", "window") and chance > 0.5]
        screen = Screen(clock, tuple(axes[:_SCREENED]))
        steps = StepScreen(
            clock, tuple(ordered[:_STEP_SCREENED]), tuple(t for t in boxes if len(t.factors) < 3)
        )
        _, totals = self._checked_pass(lambda r: (*screen.sums(r), *steps.sums(r)))
        proposals = [*steps.proposals(StepScores(*totals[2:]), self._beliefs, self.point)]
        if self.axes:
            proposals += screen.proposals(Scores(*totals[:2]), self.dictionary, self._beliefs)
        added, room = [], min(_NEW_COEFFICIENTS, 10 + round(self.sample.facts.events))
        for _, term in sorted(proposals, key=lambda proposal: -round(proposal[0], 6)):
            if term not in self.present and len(term.roughness) <= room:
                added.append(term)
                room -= len(term.roughness)
        self.change(added, self._idle())
        return added

    def _idle(self) -> Iterator[Term]:
        """Terms that are unlikely, and already so small that the fit will not notice their going."""
        for (term, chance), span in zip(self.present.items(), self.point.structure.spans, strict=True):
            unlikely = chance < (0.1 if term.kind in STEPPED else _NEGLIGIBLE)
            if (
                unlikely
                and not KINDS[term.kind].lasting
                and np.abs(self.point.coefficients[span]).sum() < 0.1
            ):
                yield term

    def settle(self, most: int, tolerance: float = 0.25) -> None:
        """Take Newton steps until one promises less than `tolerance` in log-likelihood."""
        for _ in range(most):
            if self._step() < tolerance:
                break

    def _check(self) -> None:
        """Make sure that the last step did not overshoot. Steps past the sample are short, and are spared."""
        if self._accepted is not None and self._accepted[0] is not self.point and self._passes.keeps:
            self._checked_pass(lambda _: ())

    def hold_direction(self) -> None:
        """Fit the surface with the index's direction fixed: at a flat surface, the direction has no score."""
        free = self.point.structure.ends[1]
        for _ in range(3):
            sums, point = self._measure(), self.point.coefficients.copy()
            held = Quadratic.around(point[:free], sums.gradient[:free], sums.dense[:free, :free], np.empty(0))
            point[:free] = held.solve(self._variances[:free])[0]
            self.point = replace(self.point, coefficients=point)

    def _step(self) -> float:
        """One Newton step, with the prior's variances and odds updated. Returns the gain that it promises."""
        sums, point = self._measure(), self.point
        if self._learned is None:
            self._overstatement = overstatement(point, self.sample)
        prior = self._beliefs.prior(point.structure, self._overstatement)
        quadratic = sums.quadratic(point.structure, point.coefficients)
        for _ in range(2):
            if self._learned is not None:
                prior = replace(prior, log_odds=self._learned[0], weights=self._learned[1])
            posterior = shrink(quadratic, prior, self._variances, rounds=3)
            self._variances = posterior.variances
            self._beliefs, log_odds, weights = self._beliefs.learn(point.structure, posterior)
            self._learned = log_odds, weights
        present = expit(prior.log_odds + posterior.log_factor)
        freedom = float(posterior.freedom.sum()) + sum(
            p * t.cost / 2 for t, p in zip(self.present, present, strict=True)
        )
        self._findings = Findings(self._variances, prior.log_odds, prior.weights, present, freedom)
        self.point = replace(point, coefficients=posterior.mean)
        self.present = dict(zip(point.structure.terms, present.tolist(), strict=True))
        move, size = posterior.mean - point.coefficients, len(quadratic.dense)
        return float(move[:size] @ quadratic.dense @ move[:size] + quadratic.diagonal @ move[size:] ** 2) / 2

    def _measure(self) -> NewtonSums:
        likelihood, totals = self._checked_pass(lambda r: (*r.sums()[1:], *step_profiles(r)))
        self._profiles = totals[3:]
        return NewtonSums(likelihood, *totals[:3])

    def _checked_pass(
        self, function: Callable[[Residuals], tuple[Any, ...]]
    ) -> tuple[float, tuple[Any, ...]]:
        """The log-likelihood and totals at the current point, which first retreats if its step overshot."""
        for retreat in range(_RETREATS + 1):
            likelihood, *totals = self._passes.total(self.point, lambda r: (r.log_likelihood, *function(r)))
            if self._accepted is None:
                break
            before, floor = self._accepted
            penalties = [0.5 * (p.coefficients**2 / self._variances).sum() for p in (before, self.point)]
            if likelihood - penalties[1] > floor - penalties[0] - 1.0:
                break
            move = 0.3 * (self.point.coefficients - before.coefficients)
            self.point = replace(self.point, coefficients=before.coefficients + move)
            if retreat == _RETREATS - 1:  # all the way back, and any steps back to where they lay
                self.point = before
                self.present = dict(zip(before.structure.terms, self.present.values(), strict=True))
        self._accepted = self.point, likelihood
        return likelihood, tuple(totals)

    def _move_steps(self, measured: Point, profiles: tuple[Floats, ...]) -> None:
        terms = moved_steps(measured, profiles)
        self.present = dict(zip(terms, self.present.values(), strict=True))
        self.point = replace(self.point, structure=Structure(terms, measured.structure.anchor))
        if self._accepted is not None:
            self._accepted = self._accepted[0], self._accepted[1] - _SOFTENING


def _opening_variances(term: Term) -> Floats:
    """A ridge prior under which the term is on, at its kind's typical size."""
    return KINDS[term.kind].amplitude ** 2 * term.roughness**-3.0
