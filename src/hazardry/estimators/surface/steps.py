"""Jumps in time or in a covariate: finding them, and averaging over where exactly they lie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, kernel, sum_by
from ...numerics.shapes import nearest
from ...numerics.shrinkage import log_evidence, log_mean, slab_variances
from .axes import Axis, Factor
from .dictionary import Clock
from .priors import Beliefs, slab_of
from .sums import Point, Residuals
from .terms import Term

_BINS = 12  # of each axis while searching; a step that is found then moves freely
_PROMISING = -5.0
# Which parts of each kind are steps: (the covariate factors, the function of time).
STEPPED = {
    "time step": (False, True),
    "step": (True, False),
    "switch": (False, True),
    "window": (True, True),
    "corner": (True, False),
}


class StepScores(NamedTuple):
    """Scores (first entry of the leading axis) and their information (second)."""

    cells: Floats  # (2, 1 + axes, cells): for the baseline, then for each axis's line
    boxes: Floats  # (2, axes, bins, time bins)
    corners: Floats  # (2, axes, axes, bins, bins)


@dataclass(frozen=True)
class StepScreen:
    clock: Clock
    axes: tuple[Axis, ...]  # ordered ones

    @cached_property
    def _bins(self) -> list[Ints]:
        """For each axis, the bin of each knot. A missing value goes with the median."""
        ranks = [
            (np.cumsum(axis.mass[:-1]) - axis.mass[:-1] / 2) / axis.mass[:-1].sum() for axis in self.axes
        ]
        return [np.minimum(np.append(rank, 0.5) * _BINS + 1e-6, _BINS - 1).astype(np.int64) for rank in ranks]

    @cached_property
    def _time_bins(self) -> Ints:
        channels = len(self.clock.functions[0])
        return np.arange(channels) * min(_BINS, channels) // channels * self.clock.cells

    def sums(self, residuals: Residuals) -> StepScores:
        rows, steady = residuals.rows, self.clock.functions[0]
        coarse = (self._time_bins[:, None] == np.arange(self._time_bins[-1] + 1)) * steady[:, None]
        lines, bins = (
            np.ones((1 + len(self.axes), len(rows.x))),
            np.empty((len(self.axes), len(rows.x)), np.int64),
        )
        for k, axis in enumerate(self.axes):
            lines[1 + k] = rows.values(axis.part(0, 1))[0]
            bins[k] = self._bins[k][nearest(rows.positions(axis.column, axis.knots))]
        boxes, corners = _histograms(bins, residuals.score @ coarse, residuals.information @ coarse, _BINS)
        return StepScores(
            np.array([lines @ residuals.score, lines**2 @ residuals.information]), boxes, corners
        )

    def proposals(self, scores: StepScores, beliefs: Beliefs) -> Iterator[tuple[float, Term]]:
        """The likeliest steps of each kind, each with its rough posterior log odds."""
        columns, steady = (
            np.array([axis.column for axis in self.axes], dtype=np.int64),
            self.clock.functions[0],
        )
        cells = np.arange(len(steady))
        if self.clock.cells and len(cells) > 2:
            later = np.cumsum(scores.cells[..., ::-1], axis=-1)[..., ::-1]
            gains = _gains(later[..., 1:], later[..., :1])
            evidence = log_evidence(*scores.cells[:, 0], slab_variances(np.ones(len(cells)))).sum(axis=0)
            if (odds := float(log_mean(evidence, slab_of("ripple")) + beliefs.log_odds("ripple"))) > -2:
                yield odds, self.clock.ripple
            # A smooth baseline hides a jump from this test, so the best place is always tried.
            yield 0.0, _term("time step", (), cells > gains[0].round(6).argmax())
            for odds, (k, cut) in _tops(gains[1:] + beliefs.log_odds("switch", columns)[:, None], 1, 1):
                for when in (cells <= cut, cells > cut):
                    yield odds, _term("switch", (self.axes[k].part(0, 1),), when)
        if not self.axes:
            return
        above = np.cumsum(scores.boxes.sum(axis=-1)[..., ::-1], axis=-1)[..., ::-1]
        gains = _gains(above[..., 1:], above[..., :1]) + beliefs.log_odds("step", columns)[:, None]
        for odds, (k, cut) in _tops(gains + 2, 2, 1):
            yield odds, _term("step", (self._factor(k, cut, 1),), steady)
        if scores.boxes.shape[-1] > 1:
            gains = _quadrant_gains(scores.boxes) + beliefs.log_odds("window", columns).reshape(
                -1, 1, 1, 1, 1
            )
            for odds, (k, side, time_side, cut, time_cut) in _tops(gains, 2, 2):
                when = (self._time_bins > time_cut) == time_side
                yield odds, _term("window", (self._factor(k, cut, side),), when)
        first, second = np.triu_indices(len(self.axes), 1)
        prior = beliefs.log_odds("corner", columns[first], columns[second]).reshape(-1, 1, 1, 1, 1)
        gains = _quadrant_gains(scores.corners[:, first, second]) + prior
        for odds, (k, side, other_side, cut, other_cut) in _tops(gains, 1, 2):
            factors = self._factor(first[k], cut, side), self._factor(second[k], other_cut, other_side)
            yield odds, _term("corner", factors, steady)

    def _factor(self, k: int, cut: int, upper: int) -> Factor:
        axis = self.axes[k]
        return Factor(axis.column, axis.knots, ((self._bins[k] > cut) == upper)[:, None] * 1.0)


def _term(kind: str, factors: tuple[Factor, ...], time: Floats | Bools) -> Term:
    steps = len(factors) * STEPPED[kind][0] + STEPPED[kind][1]
    return Term(kind, factors, (np.asarray(time, dtype=np.float64),), np.ones(1), 3.0 * steps)


def _gains(part: Floats, whole: Floats) -> Floats:
    """The gain in log-likelihood from giving a part of the data its own level."""
    share = part[1] / np.maximum(whole[1], 1e-12)
    return 0.5 * (part[0] - share * whole[0]) ** 2 / (np.maximum(part[1] * (1 - share), 0.0) + 2.0)  # type: ignore[no-any-return]


def _quadrant_gains(histograms: Floats) -> Floats:
    """From (2, candidates, bins, bins) to gains by (candidate, side, other side, cut, other cut)."""
    totals = histograms.cumsum(axis=2).cumsum(axis=3)
    low, rows, columns = totals[..., :-1, :-1], totals[..., :-1, -1:], totals[..., -1:, :-1]
    whole = totals[..., -1:, -1:]
    quadrants = np.stack([low, rows - low, columns - low, whole - rows - columns + low], axis=2)
    return _gains(quadrants, whole[:, :, None]).reshape(len(low[0]), 2, 2, *low.shape[2:])


def _tops(gains: Floats, count: int, steps: int) -> Iterator[tuple[float, tuple[int, ...]]]:
    """The best place in each of the best few candidates (the first axis), after paying for the search."""
    if not gains.size:
        return
    flat = gains.reshape(len(gains), -1).round(6) - 1.5 - 2.5 * steps
    for k in np.argsort(-flat.max(axis=1), kind="stable")[:count]:
        if flat[k].max() > _PROMISING:
            yield (
                float(flat[k].max()),
                (int(k), *map(int, np.unravel_index(flat[k].argmax(), gains.shape[1:]))),
            )


@kernel
def _histograms(bins: Ints, score: Floats, information: Floats, size: int) -> tuple[Floats, Floats]:
    axes, times = len(bins), score.shape[1]
    boxes, corners = np.zeros((2, axes, size, times)), np.zeros((2, axes, axes, size, size))
    totals = np.zeros((2, len(score)))
    for i in range(len(score)):
        for t in range(times):
            totals[0, i] += score[i, t]
            totals[1, i] += information[i, t]
    for j in range(axes):
        for i in range(len(score)):
            for t in range(times):
                boxes[0, j, bins[j, i], t] += score[i, t]
                boxes[1, j, bins[j, i], t] += information[i, t]
        for k in range(j + 1, axes):
            for i in range(len(score)):
                corners[0, j, k, bins[j, i], bins[k, i]] += totals[0, i]
                corners[1, j, k, bins[j, i], bins[k, i]] += totals[1, i]
    return boxes, corners


def _steps(point: Point) -> Iterator[tuple[int, Term, int | None]]:
    """Each step of a surface: its term's position, the term, and its factor's position (None for time)."""
    for position, term in enumerate(point.structure.terms):
        in_factors, in_time = STEPPED.get(term.kind, (False, False))
        parts: list[int | None] = [*(range(len(term.factors)) if in_factors else ()), *[None] * in_time]
        yield from ((position, term, part) for part in parts)


def step_profiles(residuals: Residuals) -> tuple[Floats, ...]:
    """For each step, the score and information of its term in each of the slices that the step could cut."""
    rows, profiles = residuals.rows, []
    for _, term, part in _steps(residuals.point):
        rest = rows.product(tuple(factor for k, factor in enumerate(term.factors) if k != part))[0]
        if part is None:
            profiles.append(np.array([rest @ residuals.score, rest**2 @ residuals.information]))
        else:
            factor, time = term.factors[part], term.times[0]
            amounts = rest * (residuals.score @ time), rest**2 * (residuals.information @ time**2)
            profiles.append(sum_by(rows.levels(factor), *amounts, groups=len(factor.table))[:, :-1])
    return tuple(profiles)


def moved_steps(point: Point, profiles: tuple[Floats, ...], multiplicative: bool) -> tuple[Term, ...]:
    """The terms, with each step replaced by its mean over the posterior of its place: a soft step."""
    terms, costs = list(point.structure.terms), dict[int, float]()
    for (position, term, part), (score, information) in zip(_steps(point), profiles, strict=True):
        size = float(np.clip(point.coefficients[point.structure.spans[position]][0], -5, 5))
        step = term.times[0] if part is None else term.factors[part].table[:-1, 0]
        exact = multiplicative and term.kind != "switch"
        up, down = (np.expm1(size) - size, np.expm1(-size) + size) if exact else (size**2 / 2, size**2 / 2)
        gain = size * score + information * (step * down - (1 - step) * up)  # of a slice being on, over off
        rising = step[-1] > step[0]
        profile = np.cumsum(-gain if rising else gain)[:-1]
        chances = np.exp(profile - profile.max())
        costs[position] = costs.get(position, 0.0) - np.log(chances.mean())
        if abs(size) < 0.05:  # too faint to say where it is, so it stays where it looked best
            costs[position] = term.cost
            continue
        soft = np.r_[0.0, np.cumsum(chances) / chances.sum()]
        soft = soft if rising else 1 - soft
        if part is None:
            terms[position] = replace(terms[position], times=(soft,))
        else:
            factors = list(terms[position].factors)
            factors[part] = replace(factors[part], table=np.append(soft, np.median(soft))[:, None])
            terms[position] = replace(terms[position], factors=tuple(factors))
    return tuple(
        replace(term, cost=max(costs[k], 1.5)) if k in costs else term for k, term in enumerate(terms)
    )
