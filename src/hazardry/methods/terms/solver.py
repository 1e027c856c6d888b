"""Guarded Newton steps on a given set of terms, under whatever ridge prior each step is handed."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Floats
from ...numerics.shrinkage import Quadratic, solve
from .kinds import Role
from .links import CellLink, Link
from .passes import Passes
from .places import moved_steps, step_profiles
from .structure import Structure
from .sums import NewtonSums, Point, Residuals
from .terms import Term

_RETREAT, _RETREATS = 0.3, 8  # an overshot step is cut to this share; after eight cuts nothing is left of it
_SLACK = 1.0  # log-likelihood that a step may lose, since the prior changes between steps
# A prior that has just switched a term off finds any point better than the last, however far it overshoots.
# So a step may also lose no more than this multiple of the loss that was foreseen, plus so much.
_UNFORESEEN = 2.0, 20.0
_SHORT = 0.2  # a move's square over its standard error: Newton's error is then a tenth of that
_SOFTENING = 50.0  # the most log-likelihood that moving a step may cost


class Solver:
    """`point` is the latest, whose step may not have been checked yet. `variances` are its ridge prior."""

    def __init__(self, link: Link, passes: Passes) -> None:
        self.passes, self.point, self.variances = passes, Point(link, Structure(()), np.empty(0)), np.empty(0)
        self._accepted: tuple[Point, float] | None = None  # the last point whose likelihood is known
        self._profiles: tuple[Floats, ...] = ()  # of its steps
        self._affordable = np.inf  # the most log-likelihood that the latest step may lose

    @property
    def likelihood(self) -> float:
        """The log-likelihood before the latest step."""
        return -np.inf if self._accepted is None else self._accepted[1]

    def moved_to(self, passes: Passes) -> "Solver":
        """A copy that goes on with other rows."""
        solver = Solver(self.point.link, passes)
        # Rivals compete afresh, or the term that won on few rows would keep the other from being needed.
        opening = np.concatenate([term.opening_variances() for term in self.point.structure.terms])
        solver.point, solver.variances = self.point, np.maximum(self.variances, opening)
        return solver

    def change(self, added: Iterable[Term], removed: Iterable[Term], start: Floats | None) -> None:
        """Add terms, at zero or at `start` (in their order), and remove others."""
        self.check()
        old, gone = self.point, set(removed)
        state = {
            t: (old.coefficients[s], self.variances[s]) for t, s in old.structure.parts() if t not in gone
        }
        used = 0
        for term in added:
            size = len(term.roughness)
            values, used = np.zeros(size) if start is None else start[used : used + size], used + size
            state.setdefault(term, (values, term.opening_variances()))
        terms = tuple(sorted(state, key=lambda term: term.traits.role))
        coefficients, self.variances = (np.concatenate([state[term][k] for term in terms]) for k in (0, 1))
        self.point, self._accepted = (
            Point(old.link, Structure(terms, old.structure.anchor), coefficients),
            None,
        )

    def measure(self) -> NewtonSums:
        likelihood, totals = self.checked_pass(lambda r: (*r.sums()[1:], *step_profiles(r)))
        self._profiles = totals[3:]
        return NewtonSums(likelihood, *totals[:3])

    def advance(self, quadratic: Quadratic, coefficients: Floats, variances: Floats) -> float:
        """Step to the quadratic's maximum under a new prior. Returns the gain that the step promises."""
        move = coefficients - self.point.coefficients
        bend = quadratic.bend(move)
        foreseen = float(quadratic.linear @ move - bend @ (self.point.coefficients + move / 2))
        self._affordable = _UNFORESEEN[0] * max(-foreseen, 0.0) + _UNFORESEEN[1]
        self.point, self.variances = replace(self.point, coefficients=coefficients), variances
        return float(bend @ move) / 2

    def lands_well(self, quadratic: Quadratic, start: Floats) -> bool:
        """Whether the step from there was so short that the likelihood was as good as quadratic along it."""
        link = self.point.link
        if not isinstance(link, CellLink) or link.additive or self.point.structure.anchor:
            return False
        bend = quadratic.bend(self.point.coefficients - start)
        precision = np.r_[quadratic.dense.diagonal(), quadratic.diagonal] + 1 / self.variances
        return bool(((bend / precision) ** 2 <= _SHORT / np.sqrt(precision)).all())

    def hold_direction(self) -> None:
        """Fit the surface with the index's direction fixed: at a flat surface, the direction has no score."""
        free = self.point.structure.ends[Role.EFFECT]
        for _ in range(3):
            sums, point = self.measure(), self.point.coefficients.copy()
            held = Quadratic.around(point[:free], sums.gradient[:free], sums.dense[:free, :free], np.empty(0))
            point[:free] = solve(held, self.variances[:free])[0]
            self.point = replace(self.point, coefficients=point)

    def move_steps(self) -> None:
        """Move each step to where the last measurement puts it, or a new one if the terms have changed."""
        if self._accepted is None:
            terms = moved_steps(self.point, self.passes.total(self.point, step_profiles))
        else:
            terms = moved_steps(self._accepted[0], self._profiles)
            self._accepted = self._accepted[0], self._accepted[1] - _SOFTENING
        self.point = replace(self.point, structure=replace(self.point.structure, terms=terms))

    def check(self) -> None:
        """Make sure that the last step did not overshoot. Steps past the sample are short, and are spared."""
        if self._accepted is not None and self._accepted[0] is not self.point and self.passes.pieces:
            self.checked_pass(lambda _: ())

    def checked_pass(self, function: Callable[[Residuals], tuple[Any, ...]]) -> tuple[float, tuple[Any, ...]]:
        """The log-likelihood and totals at the current point, which first retreats if its step overshot."""
        for retreat in range(_RETREATS + 1):
            likelihood, *totals = self.passes.total(self.point, lambda r: (r.log_likelihood, *function(r)))
            if self._accepted is None:
                break
            before, floor = self._accepted
            penalties = [0.5 * (p.coefficients**2 / self.variances).sum() for p in (before, self.point)]
            climbed = likelihood - penalties[1] > floor - penalties[0] - _SLACK
            if climbed and likelihood > floor - self._affordable:
                break
            move = _RETREAT * (self.point.coefficients - before.coefficients)
            self.point = replace(self.point, coefficients=before.coefficients + move)
            if retreat == _RETREATS - 1:  # all the way back, and any steps back to where they lay
                self.point = before
        self._accepted, self._affordable = (self.point, likelihood), np.inf
        return likelihood, tuple(totals)
