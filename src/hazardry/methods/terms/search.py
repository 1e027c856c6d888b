"""The selection of terms: screens for new ones, and a sparse prior that learns between the solver's steps."""

from collections.abc import Iterable
from copy import copy

import numpy as np
from scipy.special import expit

from ...arrays import Floats
from ...fitting.workspace import Subsample
from ...numerics.shrinkage import SlabPrior, shrink, solve
from .axes import Axis
from .ceiling import ceiling_of
from .dictionary import Clock, Dictionary, SharedAxes
from .fit import TermsFit
from .levels import LevelScores, LevelScreen
from .links import Link
from .passes import Passes, design_effects
from .priors import Beliefs, Usual
from .screening import Scores, Screen
from .solver import Solver
from .steps import StepScores, StepScreen
from .sums import Point
from .terms import INDEX, Term

# These four keep a screen and the Newton step after it about as dear as a few plain passes.
_SCREENED = 48  # the likeliest covariates are screened for curves and interactions
_STEP_SCREENED = 12  # and for steps
_LEVEL_SCREENED = 4  # and, of those with a few levels, for each level's own course
_NEW_COEFFICIENTS = 130  # at most, from one screen
_TAKEN_UP = 0.4  # a screen whose terms all fall below this chance has found nothing
_WORTH_PLACING = 0.05  # the chance from which a step is moved to its best place
_SETTLED = 0.25  # a gain in log-likelihood well below what one coefficient gains by chance
# Newton moves a huge effect by only about 1 a step, so a sample gets more steps while each gains this.
_FAR_OFF, _MORE_STEPS = 3.0, 12
# From this many rows a pass costs more than the prior's learning, so a step has more rounds of that.
_DEAR_ROWS, _LESSONS = 8000, (2, 4)
_LATER_GAINS = 1.5  # all later screens together seldom gain more than this multiple of the latest


class Search:
    """A surface on its way to being fitted. `sample` is in memory; the solver's passes may cover far more."""

    prior: SlabPrior  # that of the last step
    _learned: SlabPrior  # and that of the next
    lag = 0.0  # how much merit it must gain to be of any use beside its rivals
    freedom: float  # the effective number of parameters at the last step

    def __init__(self, sample: Subsample, link: Link, clock: Clock) -> None:
        self.sample, self.shared, self.dictionary = (
            sample,
            sample.part(SharedAxes),
            Dictionary(clock, sample.order),
        )
        self.solver = Solver(link, Passes(sample.source, self.shared.pieces, sample.drawn.design_effect))
        self.axes: tuple[Axis, ...] = ()  # those open to new terms
        self._chances = np.empty(0)
        self._beliefs = Beliefs.initial(len(sample.encoding.covariates))
        self._usual: Usual | None = None  # of the terms, once a step has been taken on them
        self._exhausted = False  # whether the last screen found nothing that the fit took up
        self.change(clock.baseline)

    @property
    def point(self) -> Point:
        return self.solver.point

    @property
    def present(self) -> dict[Term, float]:
        """Each term's posterior chance."""
        return dict(zip(self.point.structure.terms, self._chances.tolist(), strict=True))

    def fit(self) -> TermsFit:
        self.solver.check()
        point = self.point
        ceiling = ceiling_of(point, self.solver.passes.source, self.dictionary.clock.atoms)
        return TermsFit(point.link, point.structure, point.coefficients, ceiling, self._chances)

    def moved_to(self, passes: Passes) -> "Search":
        """A copy of this search that goes on with more rows."""
        search = copy(self)
        search.solver, search._exhausted, search.lag = self.solver.moved_to(passes), False, 0.0
        return search

    def change(
        self, added: Iterable[Term], removed: Iterable[Term] = (), start: Floats | None = None
    ) -> None:
        """As the solver's. A term whose `status` forces it in is never set aside."""
        self.solver.check()
        present = self.present
        self.solver.change(added, removed, start)
        self._chances = np.array([present.get(term, 0.5) for term in self.point.structure.terms])
        self._usual = None

    def run(self, screens: int) -> None:
        """Alternate screens and Newton steps until one finds nothing, or too little to catch up."""
        for _ in range(screens):
            if not self._exhausted:
                before = self.solver.likelihood - self.freedom
                self.grow()
                if self.lag > 0:
                    gain = self.solver.likelihood - self.freedom - before
                    self.lag -= gain
                    self._exhausted |= self.lag > _LATER_GAINS * gain
        self.settle(4 if self.lag <= 0 else 1)

    def grow(self) -> None:
        """Screen for new terms, and fit them."""
        added = self.expand()
        self._exhausted = not added
        if added:
            positions = [k for k, term in enumerate(self.present) if term in added]
            if any(term.traits.box for term in added):
                self.solver.move_steps()
            self.settle(2)
            for _ in range(2):
                if any(term.steps and chance > _WORTH_PLACING for term, chance in self.present.items()):
                    self.solver.move_steps()
                    self.settle(1)
            self._exhausted = self._chances[positions].max() < _TAKEN_UP

    def expand(self) -> list[Term]:
        """Set aside the terms that are not needed, and add those that a screen finds promising."""
        clock, relevance = self.dictionary.clock, self._beliefs.relevance
        axes = sorted(self.axes, key=lambda axis: -round(relevance[axis.column], 6))
        ordered = [axis for axis in axes if axis.ordered and len(axis.knots) > 2 and axis.column != INDEX]
        boxes = (
            t for t, chance in self.present.items() if t.traits.box and chance > 0.5 and len(t.factors) < 3
        )
        screen = Screen(clock, tuple(axes[:_SCREENED]))
        steps = StepScreen(clock, tuple(ordered[:_STEP_SCREENED]), tuple(boxes))
        timed = clock.cells and len(clock.functions[0]) - len(clock.atoms) > 2
        few = [axis for axis in axes if timed and axis.indicators]
        levels = LevelScreen(
            self.dictionary, tuple(few[:_LEVEL_SCREENED]), timed and self.sample.facts.intervals
        )
        _, totals = self.solver.checked_pass(lambda r: (*screen.sums(r), *steps.sums(r), *levels.sums(r)))
        proposals = [*steps.proposals(StepScores(*totals[2:-2]), self._beliefs, self.point)]
        proposals += levels.proposals(LevelScores(*totals[-2:]), self._beliefs, self.point)
        if self.axes:
            proposals += screen.proposals(Scores(*totals[:2]), self.dictionary, self._beliefs)
        present, coefficients = self.present, self.point.coefficients
        added, room = [], min(_NEW_COEFFICIENTS, 10 + round(self.sample.facts.events))
        for _, term in sorted(proposals, key=lambda proposal: -round(proposal[0], 6)):
            if term not in present and len(term.roughness) <= room:
                added.append(term)
                room -= len(term.roughness)
        self.change(
            added, [t for t, s in self.point.structure.parts() if t.is_idle(present[t], coefficients[s])]
        )
        return added

    def settle(self, most: int, tolerance: float = _SETTLED) -> None:
        """Take Newton steps until one promises less than `tolerance`; past `most`, only if still far off."""
        best = -np.inf
        for steps in range(1, most + _MORE_STEPS * bool(self.solver.passes.pieces) + 1):
            (gain, landed), climbing = self._step(), self.solver.likelihood > best + _FAR_OFF
            if landed or gain < tolerance or (steps >= most and not (gain > _FAR_OFF and climbing)):
                break
            best = max(best, self.solver.likelihood)

    def _step(self) -> tuple[float, bool]:
        """One Newton step, with the prior's variances and odds updated.

        Returns the gain that it promises, and whether it leaves nothing for a further pass to do.
        """
        sums, point, variances = self.solver.measure(), self.point, self.solver.variances
        structure = point.structure
        if self._usual is None:
            source = self.solver.passes.source
            # A sample shows how far a subject's rows are dependent, but holds only parts of clusters.
            whole = source.facts.clustered or bool(self.solver.passes.pieces)
            effects = (
                design_effects(point, source, sums) if whole else design_effects(point, self.sample.source)
            )
            self._usual = Usual.of(structure)
            self._learned = self._beliefs.prior_on(
                structure, self._usual, effects * self.solver.passes.thinning
            )
        quadratic = sums.quadratic(structure, point.coefficients)
        is_dear = self.solver.passes.source.facts.rows >= _DEAR_ROWS
        for _ in range(_LESSONS[is_dear]):
            self.prior, posterior = self._learned, shrink(quadratic, self._learned, variances, 3)
            self._beliefs, self._learned = self._beliefs.learn(self._usual, self.prior, posterior)
            variances = posterior.variances
        mean, spread = solve(quadratic, variances)
        self._chances = expit(self.prior.log_odds + posterior.log_factor)
        self.freedom = float(
            (1 - spread / variances) @ self.prior.design_effects + self._chances @ self._usual.costs / 2
        )
        gain = self.solver.advance(quadratic, mean, variances)
        return gain, is_dear and self.solver.lands_well(quadratic, point.coefficients)
