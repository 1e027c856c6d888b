"""Where exactly a surface's steps lie."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...arrays import Floats, sum_by
from .kinds import TermKind
from .links import CellLink
from .sums import Point, Residuals
from .terms import Term

PART_RIDGE = 2.0  # expected events that hold a part near the whole, so that a few rows cannot make a step
PLACE_COST = 1.5  # the least log odds that choosing a step's place costs, however broad its posterior
_FAINT = 0.05  # a step this small cannot say where it lies
_LARGEST = 5.0  # a step is judged as no larger, since its profile is already sharp
_SHARP = 0.8  # the chance of a jump, and its share at one edge, from which finer cells pay
_BRIEF, _STEEP = 2, 1.0  # a burst of so few cells and this size may be briefer still, so they are quartered
_FINER = np.array([-4, -3, -2, -1, 1, 2, 3, 4]) / 6  # the edges added around such a jump, in cells


def part_gains(part: Floats, whole: Floats) -> Floats:
    """The gain in log-likelihood from giving a part its own level. Each holds [score, information]."""
    share = part[1] / np.maximum(whole[1], 1e-12)
    return np.asarray(
        0.5 * (part[0] - share * whole[0]) ** 2 / (np.maximum(part[1] * (1 - share), 0.0) + PART_RIDGE)
    )


def _steps(point: Point) -> Iterator[tuple[int, Term, int | None]]:
    """Each step of a surface: its term's position, the term, and its factor's position (None for time)."""
    return ((k, term, part) for k, term in enumerate(point.structure.terms) for part in term.steps)


def step_profiles(residuals: Residuals) -> tuple[Floats, ...]:
    """For each step, the score and information of its term in each of the slices that the step could cut."""
    rows, profiles = residuals.rows, []
    for _, term, part in _steps(residuals.point):
        rest = rows.product(tuple(factor for k, factor in enumerate(term.factors) if k != part))[0]
        if part is None:
            profiles.append(np.array([rest @ residuals.score, rest**2 @ residuals.information]))
        else:
            factor, (score, information) = term.factors[part], residuals.in_time(term.times[0])
            amounts = rest * score, rest**2 * information
            profiles.append(sum_by(rows.levels(factor), *amounts, groups=len(factor.table))[:, :-1])
    return tuple(profiles)


def moved_steps(point: Point, profiles: tuple[Floats, ...]) -> tuple[Term, ...]:
    """The terms, with each step replaced by its mean over the posterior of its place: a soft step."""
    terms, costs = list(point.structure.terms), dict[int, float]()
    multiplicative = isinstance(point.link, CellLink) and not point.link.additive
    for (position, term, part), sums in zip(_steps(point), profiles, strict=True):
        size = float(np.clip(point.coefficients[point.structure.spans[position]][0], -_LARGEST, _LARGEST))
        step = term.step(part)
        rising = step[-1] > step[0]
        if size == 0 and term.traits.box:  # just found on a coarse grid, and not yet fitted
            below = np.cumsum(sums, axis=1)
            side = below[:, -1:] - below[:, :-1] if rising else below[:, :-1]
            profile = 0.5 * side[0] ** 2 / (np.maximum(side[1], 0.0) + PART_RIDGE)
        elif abs(size) > _FAINT:
            exact = multiplicative and term.traits.steps_in_factors == bool(term.factors)  # an indicator
            up, down = (np.expm1(size) - size, np.expm1(-size) + size) if exact else (size**2 / 2,) * 2
            gain = size * sums[0] + sums[1] * (step * down - (1 - step) * up)  # of a slice on, over off
            profile = np.cumsum(-gain if rising else gain)[:-1]
        else:
            continue
        chances = np.exp(profile - profile.max())
        costs[position] = costs.get(position, 0.0) - np.log(chances.mean())
        soft = np.r_[0.0, np.cumsum(chances) / chances.sum()]
        terms[position] = terms[position].with_step(part, soft if rising else 1 - soft)
    return tuple(
        replace(term, cost=max(costs[k], PLACE_COST)) if k in costs else term for k, term in enumerate(terms)
    )


def edges_around_steps(point: Point, present: dict[Term, float]) -> Floats:
    """Extra cell edges, for the cells in which a likely jump or burst in time seems to lie sharply."""
    edges, extra = point.link.edges, [np.empty(0)]
    for _, term, part in _steps(point):
        moves = np.abs(np.diff(term.times[0]))
        if part is None and present[term] > _SHARP and moves.max() > _SHARP:
            extra.append(np.interp(moves.argmax() + 1 + _FINER, range(len(edges)), edges))
    for term, span in point.structure.parts():
        if term.kind in (TermKind.BURST, TermKind.COMMON_BURST) and present[term] > _SHARP:
            cells = np.flatnonzero(term.times[0])
            if len(cells) <= _BRIEF and point.coefficients[span][0] > _STEEP:
                parts = np.arange(cells[0] - 0.5, cells[-1] + 1.6, 0.25)
                extra.append(np.interp(parts, range(len(edges)), edges))
    return np.setdiff1d(np.concatenate(extra), edges)
