"""A fit whose hazard is changed for some groups at some times, and its draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, kernel
from ...fitting.draws import Draws
from ...fitting.trained import Trained
from ...model.fit import Fit, SharingFit
from ...model.records import expect, increasing, positions, storable
from ...model.shared_rows import SharedRows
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
class AdjustedFit(SharingFit):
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

    def _memberships(self, x: Floats) -> tuple[Floats, Ints]:
        """The distinct sets of groups that rows are in, with shape (sets, adjustments), and each row's."""
        groups = (Group(column, *bounds) for column, bounds in zip(self.columns, self.bounds, strict=True))
        inside, number = np.column_stack([group.holds(x) for group in groups]), np.zeros(len(x), np.int64)
        for holds in inside.T:
            number = 2 * number + holds
            number = (np.cumsum(np.bincount(number) > 0) - 1)[number]
        sets = np.zeros((number.max(initial=0) + 1, len(self.columns)))
        sets[number] = inside
        return sets, number

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        sets, own = rows.part((Group, self.columns.tobytes(), self.bounds.tobytes()), self._memberships)
        factors, masses, edges = np.exp(sets @ self.log_factors), sets @ self.masses, self.edges
        shape = len(own), times.shape[-1]
        if cumulative and times.ndim == 1:
            points, place = np.unique(np.r_[edges, times], return_inverse=True)
            values = self.fit.read(rows, points, cumulative)[:, place]
        else:
            values = self.fit.read(rows, times, cumulative)
            if cumulative:
                values = np.hstack([self.fit.read(rows, edges, cumulative), values])
        cells = np.broadcast_to(cell_of(edges, times), shape)
        asked = np.ascontiguousarray(values), cells, np.broadcast_to(times, shape)
        return _adjust(*asked, edges, factors, masses, own, cumulative)

    def jump_times(self) -> Floats:
        return self.fit.jump_times()

    def check(self, covariates: int) -> None:
        expect(increasing(self.edges), self.columns.ndim == 1, self.columns.size)
        count = len(self.columns)
        expect(positions(self.columns, covariates, EVERYONE), self.bounds.shape == (count, 2))
        expect(self.log_factors.shape == self.masses.shape == (count, len(self.edges) - 1))


@kernel
def _adjust(
    values: Floats,
    cells: Ints,
    times: Floats,
    edges: Floats,
    factors: Floats,
    masses: Floats,
    own: Ints,
    cumulative: bool,
) -> Floats:
    """`values` are the first fit's at the times. If `cumulative`, those at the edges come first."""
    result, before = np.empty(times.shape), np.empty(len(edges))
    for i in range(len(own)):
        if cumulative:
            before[0] = values[i, 0]
            for c in range(len(edges) - 1):
                gain = (values[i, c + 1] - values[i, c]) * factors[own[i], c] + masses[own[i], c]
                before[c + 1] = before[c] + gain
        for k in range(times.shape[1]):
            c = cells[i, k]
            factor, mass, width = factors[own[i], c], masses[own[i], c], edges[c + 1] - edges[c]
            if cumulative:
                within = (values[i, len(edges) + k] - values[i, c]) * factor
                result[i, k] = before[c] + within + mass * (times[i, k] - edges[c]) / width
            else:
                result[i, k] = values[i, k] * factor + mass / width
    return result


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
