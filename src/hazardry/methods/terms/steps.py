"""Screening for jumps: in time, in a covariate, or in two of them at once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, kernel, sum_by
from ...numerics.shapes import nearest
from ...numerics.slabs import log_factors, slab_variances
from .axes import Axis
from .dictionary import Clock
from .kinds import TermKind
from .places import PLACE_COST, part_gains
from .priors import Beliefs, slab_of
from .sums import Point, Residuals
from .terms import Factor, Term

_BINS = 12  # of each axis, while searching two at once; a step that is found then moves freely
_PROMISING = -5.0  # log odds. Screens only propose, and the fit judges, so these constants err toward trying.
_PROMISING_RIPPLE = -2.0  # stricter, as it brings a coefficient for every cell
_SEARCH_COST, _OPENING_COST = 2.5, 3.0  # for each step: the log of its 12 bins, and of 20 places once fitted
_LONE_BONUS = 1.0  # for a single step, whose gain is measured beyond the smooth shapes and so understated
_NARROWING_BONUS = 2.0  # for a further step in a box, whose other sides are already paid for
_CURVE_REFUND = 3.0  # the most log odds that a step gains by making a curve unnecessary
_SHAPE_RIDGE, _STEP_RIDGE = 4.0, 1.5  # precisions, like the prior's, on the smooth shapes and on the step


class StepScores(NamedTuple):
    """Scores (first entry of the leading axis) and their information (second)."""

    cells: Floats  # (2, 1 + axes, cells): for the baseline, then for each axis's line
    knots: Floats  # (2, 1 + parents, axes, knots): over all rows and times, then within each parent
    boxes: Floats  # (2, axes, bins, time bins)
    corners: Floats  # (2, axes, axes, bins, bins)


@dataclass(frozen=True)
class StepScreen:
    clock: Clock
    axes: tuple[Axis, ...]  # ordered ones
    parents: tuple[Term, ...]  # boxes in the fit that a further step might narrow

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
        rows, count = residuals.rows, len(self.axes)
        coarse = (self._time_bins[:, None] == np.arange(self._time_bins[-1] + 1)) * self.clock.matrix[:, :1]
        score, information = residuals.score @ coarse, residuals.information @ coarse
        totals = score.sum(axis=1), information.sum(axis=1)
        lines, bins = np.ones((1 + count, len(rows.x))), np.empty((count, len(rows.x)), np.int64)
        size = max((len(axis.mass) for axis in self.axes), default=0)
        knots, regions = np.zeros((2, 1 + len(self.parents), count, size)), [totals]
        for parent in self.parents:
            inside, time = rows.product(parent.factors)[0], parent.times[0]
            regions.append((inside * (residuals.score @ time), inside * (residuals.information @ time**2)))
        for k, axis in enumerate(self.axes):
            places = nearest(rows.positions(axis.column, axis.knots))
            lines[1 + k], bins[k] = axis.shapes[places, 0], self._bins[k][places]
            for r, amounts in enumerate(regions):
                knots[:, r, k] = sum_by(places, *amounts, groups=size)
        cells = np.array([lines @ residuals.score, lines**2 @ residuals.information])
        return StepScores(cells, knots, *_histograms(bins, score, information, *totals))

    def proposals(self, scores: StepScores, beliefs: Beliefs, point: Point) -> Iterator[tuple[float, Term]]:
        """The likeliest steps of each kind, with rough posterior log odds."""
        columns = np.array([axis.column for axis in self.axes], dtype=np.int64)
        steady, curves = self.clock.functions[0], _main_curves(point, self.clock)
        if self.clock.cells and len(steady) > 2:
            yield from self._in_time(scores.cells, beliefs, columns, curves[()])
        gains = np.full(scores.knots.shape[2:], -np.inf)
        for k, axis in enumerate(self.axes):
            size, curve = len(axis.knots), curves[(axis.column,)] + np.zeros(len(axis.mass))
            gains[k, : size - 1] = _step_gains(scores.knots[:, 0, k, :size], axis.shapes[:size], curve[:size])
        for odds, (k, cut) in _tops(
            gains + beliefs.log_odds(TermKind.STEP, columns)[:, None] + _LONE_BONUS, 3, 1
        ):
            yield odds, _term(TermKind.STEP, (_step(self.axes[k], cut, upper=True),), steady)
        for r, parent in enumerate(self.parents, 1):
            yield from self._narrowed(parent, scores.knots[:, r], beliefs.log_odds(TermKind.CORNER, columns))
        if self.axes and scores.boxes.shape[-1] > 1:
            gains = _quadrant_gains(scores.boxes, beliefs.log_odds(TermKind.WINDOW, columns))
            for odds, (k, side, time_side, cut, time_cut) in _tops(gains, 2, 2):
                when = (self._time_bins > time_cut) == time_side
                yield odds, _term(TermKind.WINDOW, (self._factor(k, cut, side),), when)
        first, second = np.triu_indices(len(self.axes), 1)
        prior = beliefs.log_odds(TermKind.CORNER, columns[first], columns[second])
        for odds, (k, side, other_side, cut, other_cut) in _tops(
            _quadrant_gains(scores.corners[:, first, second], prior), 1, 2
        ):
            factors = self._factor(first[k], cut, side), self._factor(second[k], other_cut, other_side)
            yield odds, _term(TermKind.CORNER, factors, steady)

    def _in_time(
        self, sums: Floats, beliefs: Beliefs, columns: Ints, curve: Floats
    ) -> Iterator[tuple[float, Term]]:
        cells = np.arange(sums.shape[2])
        variances = slab_variances(np.ones(len(cells)))
        factor = log_factors(sums[0, :1], sums[1, :1], variances, slab_of(TermKind.RIPPLE))[0]
        if (odds := float(factor + beliefs.log_odds(TermKind.RIPPLE))) > _PROMISING_RIPPLE:
            yield odds, self.clock.ripple
        gains = _step_gains(sums[:, 0], self.clock.matrix[:, 3:], curve)
        for odds, (_, cut) in _tops(gains[None] + beliefs.log_odds(TermKind.TIME_STEP) + _LONE_BONUS, 1, 1):
            yield odds, _term(TermKind.TIME_STEP, (), cells > cut)
        later = np.cumsum(sums[:, 1:, ::-1], axis=-1)[..., ::-1]
        gains = (
            part_gains(later[..., 1:], later[..., :1]) + beliefs.log_odds(TermKind.SWITCH, columns)[:, None]
        )
        for odds, (k, cut) in _tops(gains, 1, 1):
            for when in (cells <= cut, cells > cut):
                yield odds, _term(TermKind.SWITCH, (self.axes[k].part(0, 1),), when)

    def _narrowed(self, parent: Term, sums: Floats, prior: Floats) -> Iterator[tuple[float, Term]]:
        below = np.cumsum(sums, axis=-1)
        gains = part_gains(below[..., :-2], below[..., -1:]) + prior[:, None]
        for k, axis in enumerate(self.axes):
            gains[k, 0 if axis.column in parent.columns else len(axis.knots) - 1 :] = -np.inf
        for odds, (k, cut) in _tops(gains + _NARROWING_BONUS, 1, 1):
            for upper in (False, True):
                yield (
                    odds,
                    _term(parent.kind, (*parent.factors, _step(self.axes[k], cut, upper)), parent.times[0]),
                )

    def _factor(self, k: int, cut: int, upper: int) -> Factor:
        """A step after a coarse bin."""
        last = np.count_nonzero(self._bins[k][:-1] <= cut) - 1
        return _step(self.axes[k], int(np.clip(last, 0, len(self.axes[k].knots) - 2)), bool(upper))


def _step(axis: Axis, cut: int, upper: bool) -> Factor:
    """1 on one side of a knot. A missing value goes with the middle knot."""
    side = (np.append(np.arange(len(axis.knots)), len(axis.knots) // 2) > cut) == upper
    return Factor(axis.column, axis.knots, side[:, None].astype(np.float64))


def _term(kind: TermKind, factors: tuple[Factor, ...], time: Floats | Bools) -> Term:
    steps = len(factors) * kind.value.steps_in_factors + kind.value.steps_in_time
    return Term(kind, factors, (np.asarray(time, dtype=np.float64),), np.ones(1), _OPENING_COST * steps)


def _main_curves(point: Point, clock: Clock) -> dict[tuple[int, ...], Floats]:
    """The smooth part of the baseline, under (), and of each covariate's steady effect at its knots."""
    curves: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(1))
    for term, span in point.structure.parts():
        if term.kind in (TermKind.LINEAR, TermKind.CURVE):
            curves[term.columns] = curves[term.columns] + term.factors[0].table @ point.coefficients[span]
        elif term in clock.baseline and term.kind is not TermKind.ATOM:
            curves[()] = curves[()] + point.coefficients[span] @ np.array(term.times)
    return curves


def _step_gains(sums: Floats, shapes: Floats, curve: Floats) -> Floats:
    """The gain from a step after each slice, either beside the fitted curve or in its place."""
    score, information = sums[0], np.maximum(sums[1], 0.0)
    curve = curve - information @ curve / max(information.sum(), 1e-12)
    above = np.cumsum([(score + information * curve)[::-1], information[::-1]], axis=1)[:, ::-1]
    explained = float(information @ curve**2) / 2
    instead = (
        part_gains(above[:, 1:], above[:, :1]) - explained - score @ curve + min(explained, _CURVE_REFUND)
    )
    return np.asarray(np.maximum(instead, _gains_beyond(score, information, shapes)))


def _gains_beyond(score: Floats, information: Floats, shapes: Floats) -> Floats:
    """The gain from a step after each slice, beyond that from smooth shapes, which hide most of a jump."""
    basis = np.c_[np.ones(len(score)), shapes]
    weighted = basis * information[:, None]
    ridge = np.diag(_SHAPE_RIDGE * np.arange(basis.shape[1]) ** 2 + 1e-3)
    above = np.cumsum(np.c_[score, weighted][::-1], axis=0)[-2::-1]
    overlap = np.linalg.solve(basis.T @ weighted + ridge, above[:, 1:].T).T
    left = np.maximum(above[:, 1] - (overlap * above[:, 1:]).sum(axis=1), 0.0)
    return np.asarray(0.5 * (above[:, 0] - overlap @ (score @ basis)) ** 2 / (left + _STEP_RIDGE))


def _quadrant_gains(histograms: Floats, prior: Floats) -> Floats:
    """From (2, candidates, bins, bins) to log odds by (candidate, side, other side, cut, other cut)."""
    totals = histograms.cumsum(axis=2).cumsum(axis=3)
    low, rows, columns = totals[..., :-1, :-1], totals[..., :-1, -1:], totals[..., -1:, :-1]
    whole = totals[..., -1:, -1:]
    quadrants = np.stack([low, rows - low, columns - low, whole - rows - columns + low], axis=2)
    gains = part_gains(quadrants, whole[:, :, None]) + prior[:, None, None, None]
    return gains.reshape(len(prior), 2, 2, *low.shape[2:])


def _tops(gains: Floats, count: int, steps: int) -> Iterator[tuple[float, tuple[int, ...]]]:
    """The best place in each of the best few candidates (the first axis), after paying for the search."""
    if not gains.size:
        return
    flat = gains.reshape(len(gains), -1).round(6) - PLACE_COST - _SEARCH_COST * steps
    for k in np.argsort(-flat.max(axis=1), kind="stable")[:count]:
        if flat[k].max() > _PROMISING:
            place = np.unravel_index(flat[k].argmax(), gains.shape[1:])
            yield float(flat[k].max()), (int(k), *map(int, place))


@kernel
def _histograms(
    bins: Ints, score: Floats, information: Floats, row_score: Floats, row_information: Floats
) -> tuple[Floats, Floats]:
    axes, times = len(bins), score.shape[1]
    boxes, corners = np.zeros((2, axes, _BINS, times)), np.zeros((2, axes, axes, _BINS, _BINS))
    for j in range(axes):
        for i in range(len(score)):
            for t in range(times):
                boxes[0, j, bins[j, i], t] += score[i, t]
                boxes[1, j, bins[j, i], t] += information[i, t]
        for k in range(j + 1, axes):
            for i in range(len(score)):
                corners[0, j, k, bins[j, i], bins[k, i]] += row_score[i]
                corners[1, j, k, bins[j, i], bins[k, i]] += row_information[i]
    return boxes, corners
