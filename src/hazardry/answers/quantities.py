"""What can be read off one fitted hazard, on coded rows. Each result has shape (rows, times)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..arrays import Floats
from ..errors import InputError, check_choice
from ..fitting.estimator import Estimator
from ..model.arguments import as_times, for_rows, given_times
from ..model.single import Model
from ..model.time_grid import batches, nodes, with_left_limits

QUANTITIES = ("survival", "risk", "hazard", "cumulative_hazard", "expected_count", "restricted_mean")
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)  # within a cell, so never on a jump
_FARTHEST = 1e4  # fitted ranges past the last follow-up, within which a quantile is sought


def model_of(estimator: Any) -> Model:
    if not isinstance(estimator, Estimator):
        raise InputError(
            f"This needs a fitted hazardry estimator, not a {type(estimator).__name__}. Of a MultiState, "
            "take one transition from estimators_; of a search or pipeline, take its final estimator."
        )
    check_is_fitted(estimator)
    return estimator.model_


def check_single_event(model: Model, what: str) -> None:
    if model.facts.recurrent:
        raise InputError(
            f"These events recur, so there is no {what}. Ask for the expected number of events "
            "(what='expected_count') or their intensity (what='hazard')."
        )


@dataclass(frozen=True)
class Question:
    """A quantity and the times at which it is wanted: call it with a model and coded rows."""

    what: str
    times: Floats
    given: Floats
    extrapolate: bool

    @classmethod
    def of(
        cls, model: Model, rows: int, what: str | None, times: Any, given: Any, extrapolate: bool
    ) -> "Question":
        what = ("expected_count" if model.facts.recurrent else "survival") if what is None else what
        check_choice("what", what, QUANTITIES)
        if what in ("survival", "risk", "restricted_mean"):
            check_single_event(model, what.replace("_", " "))
        if what == "expected_count" and not model.facts.recurrent:
            raise InputError("These events happen at most once, so ask for what='risk' instead of a count.")
        start = given_times(given, rows, model.facts.origin)
        model.checked_times(start, extrapolate)
        return cls(what, model.checked_times(as_times(times), extrapolate), start, extrapolate)

    def take(self, rows: slice) -> "Question":
        return replace(self, given=for_rows(self.given, rows))

    @property
    def greatest(self) -> Any:
        """The largest possible value: a number, or an array that broadcasts to (rows, times)."""
        if self.what == "restricted_mean":
            return np.maximum(self.times - self.given[:, None], 0.0)
        return 1.0 if self.what in ("survival", "risk") else np.inf

    def __call__(self, model: Model, x: Floats) -> Floats:
        if self.what == "hazard":
            return model.hazard(x, self.times, self.extrapolate)
        if self.what == "restricted_mean":
            return np.clip(_restricted_mean(model, x, self.times, self.given), 0.0, self.greatest)
        total = model.cumulative(x, self.times, self.extrapolate)
        if (self.given > model.facts.origin).any():
            total = np.maximum(total - _cumulative_at(model, x, self.given), 0.0)
        if self.what == "survival":
            return np.exp(-total)
        return -np.expm1(-total) if self.what == "risk" else total


def _cumulative_at(model: Model, x: Floats, times: Floats) -> Floats:
    return model.cumulative_at(x, times, extrapolate=True)[:, None]


def _restricted_mean(model: Model, x: Floats, times: Floats, given: Floats) -> Floats:
    """The area under survival from `given` to each time, by two Gauss points a cell: exact for steps.

    It is the rest of the cell that holds `given`, plus whole cells, less the rest of the time's own cell.
    """
    grid = nodes(model.facts, model.fit.jump_times(), max(times.max(), given.max()))
    cells = len(grid) - 1
    ends = np.minimum(np.searchsorted(grid, times), cells)
    left, right = np.r_[grid[:-1], times], np.r_[grid[1:], grid[ends]]
    points = (left + _GAUSS[:, None] * (right - left)).ravel()
    result = np.empty((len(x), len(times)))
    for rows in batches(len(x), len(points)):
        part, start = x[rows], for_rows(given, rows)
        spent = _cumulative_at(model, part, start)
        survival = np.exp(np.minimum(spent - model.cumulative(part, points, extrapolate=True), 0.0))
        areas = survival.reshape(len(part), 2, -1).mean(axis=1) * (right - left)
        first = np.minimum(np.searchsorted(grid, start), cells)
        total = np.zeros((len(part), cells + 1))
        np.cumsum(areas[:, :cells] * (np.arange(cells) >= first[:, None]), axis=1, out=total[:, 1:])
        rest = np.maximum(grid[first] - start, 0.0)
        for share in _GAUSS if rest.any() else ():
            total += np.exp(spent - _cumulative_at(model, part, start + share * rest)) * rest[:, None] / 2
        result[rows] = total[:, ends] - areas[:, cells:]
    return result


def quantile_times(model: Model, x: Floats, shares: Floats, given: Floats, extrapolate: bool) -> Floats:
    """The first time by which each share has had the event, or infinity, with shape (rows, shares)."""
    facts, jumps = model.facts, model.fit.jump_times()
    until = facts.end + _FARTHEST * (facts.end - facts.origin) * (extrapolate or model.fit.open_ended)
    grid = with_left_limits(nodes(facts, jumps, until, split=4), jumps)
    is_jump = np.isin(grid, jumps)
    result = np.empty((len(x), len(shares)))
    for rows in batches(len(x), len(grid)):
        start = for_rows(given, rows)
        total = model.cumulative(x[rows], grid, extrapolate=True) - _cumulative_at(model, x[rows], start)
        each = np.arange(len(total))
        for k, target in enumerate(-np.log1p(-shares)):
            reached = total >= target
            after = np.maximum(reached.argmax(axis=1), 1)
            rise = np.maximum(total[each, after] - total[each, after - 1], 1e-300)
            early = np.clip(total[each, after] - target, 0.0, rise) / rise * ~is_jump[after]
            found = np.maximum(grid[after] - early * (grid[after] - grid[after - 1]), start)
            result[rows, k] = np.where(reached[:, -1], found, np.inf)
    return result
