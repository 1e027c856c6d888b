"""A fit whose hazard is changed for some groups at some times, and its draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...fitting.draws import Draws
from ...fitting.trained import Trained
from ...model.fit import Fit
from ...model.records import expect, increasing, positions, storable
from ...numerics.cells import cell_of

EVERYONE = -1  # the column of the group that holds all rows
CERTAIN_MASS = 12.0  # a cumulative hazard that leaves six in a million


class Group(NamedTuple):
    """The rows whose value in a column lies in (low, high], or is missing if those are NaN."""

    column: int
    low: float = -np.inf
    high: float = np.inf

    def holds(self, x: Floats) -> Bools:
        if self.column == EVERYONE:
            return np.ones(len(x), dtype=np.bool_)
        values = x[:, self.column]
        return np.isnan(values) if np.isnan(self.low) else (values > self.low) & (values <= self.high)


@dataclass(frozen=True)
class Adjustment:
    """In some cells, a group's hazard is multiplied by a factor, or gains a mass."""

    group: Group
    cells: Bools
    log_factor: float = 0.0
    error: float = 0.0  # the posterior standard deviation of that
    mass: float = 0.0  # minus the log of the chance that leaving is not certain after all


@storable("adjusted")
@dataclass(frozen=True)
class AdjustedFit(Fit):
    fit: Fit
    columns: Ints  # of each adjustment's group
    bounds: Floats  # (adjustments, 2)
    edges: Floats
    log_factors: Floats  # (adjustments, cells)
    masses: Floats  # likewise: the cumulative hazard that is added

    @classmethod
    def of(cls, fit: Fit, edges: Floats, adjustments: Sequence[Adjustment]) -> "AdjustedFit":
        groups, cells = np.array([a.group for a in adjustments]), np.array([a.cells for a in adjustments])
        opens = np.flatnonzero(np.r_[True, (cells[:, 1:] != cells[:, :-1]).any(axis=0)])
        sizes = np.array([(a.log_factor, a.mass) for a in adjustments]).T[:, :, None] * cells[:, opens]
        return cls(fit, groups[:, 0].astype(np.int64), groups[:, 1:], np.r_[edges[opens], edges[-1]], *sizes)

    def _changes(self, x: Floats) -> tuple[Floats, Floats]:
        """The factors and the added masses, with shape (rows, cells)."""
        groups = (Group(column, *bounds) for column, bounds in zip(self.columns, self.bounds, strict=True))
        inside = np.column_stack([group.holds(x) for group in groups])
        return np.exp(inside @ self.log_factors), inside @ self.masses

    def hazard(self, x: Floats, times: Floats) -> Floats:
        (factors, masses), cells = self._changes(x), cell_of(self.edges, times)
        added = masses / np.diff(self.edges)
        return np.asarray(self.fit.hazard(x, times) * factors[:, cells] + added[:, cells])

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        (factors, masses), cells = self._changes(x), cell_of(self.edges, times)
        points, place = np.unique(np.r_[self.edges, times], return_inverse=True)
        at_edges, at_times = np.hsplit(self.fit.cumulative(x, points)[:, place], [len(self.edges)])
        before = np.cumsum(np.c_[at_edges[:, :1], np.diff(at_edges) * factors + masses], axis=1)
        share = (times - self.edges[cells]) / np.diff(self.edges)[cells]
        within = (at_times - at_edges[:, cells]) * factors[:, cells] + masses[:, cells] * share
        return np.asarray(before[:, cells] + within)

    def jump_times(self) -> Floats:
        return self.fit.jump_times()

    def check(self, covariates: int) -> None:
        expect(increasing(self.edges), self.columns.ndim == 1, self.columns.size)
        count = len(self.columns)
        expect(positions(self.columns, covariates, EVERYONE), self.bounds.shape == (count, 2))
        expect(self.log_factors.shape == self.masses.shape == (count, len(self.edges) - 1))


class TrainedAdjusted(Trained[AdjustedFit]):
    def __init__(self, member: Trained[Fit], edges: Floats, adjustments: Sequence[Adjustment]) -> None:
        fit = AdjustedFit.of(member.fit, edges, adjustments)
        super().__init__(member.train, member.workspace, fit, member.parameters + len(adjustments))
        self._member, self._edges, self._adjustments = member, edges, adjustments

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """The member's own draws, each with its factors drawn, and with leaving either certain or not."""
        shape = draws.numbers.max() + 1, len(self._adjustments)
        normal, luck = draws.rng(3).standard_normal(shape), draws.rng(4).standard_exponential(shape[0])
        result = []
        for fit, number in zip(self._member.draws(draws), draws.numbers, strict=True):
            drawn = [
                replace(a, log_factor=a.log_factor + a.error * z, mass=CERTAIN_MASS * (luck[number] < a.mass))
                for a, z in zip(self._adjustments, normal[number], strict=True)
            ]
            result.append(AdjustedFit.of(fit, self._edges, drawn))
        return result
