"""The one likelihood. Fitting, scoring and stacking all come here.

A row's event is known to lie in (l, r]. With H the cumulative hazard and D = H(r) - H(l), the row gives

    -(H(l) - H(start)) + log((1 - exp(-D)) / (r - l)).

An exact time is the limit l -> r, where the second part is the log hazard, and a censored row has the first
part alone. Dividing by r - l changes no fit, and lets exact and coarse rows share one formula.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, kernel, sum_by, vector_kernel
from ..data.block import Block
from ..numerics.cells import CellSpans, cell_of, integrate_rows, time_at_risk

_SERIES_BELOW = 0.1  # where the closed forms start to cancel, and four terms are exact to 1e-13
_CERTAIN = 700.0  # a mass at which exp overflows
# The information of an event that the fit finds certain falls to nothing, and with it any sign that the terms
# behind it are needed. So it is held at its value for a chance of 99.5%.
_SATURATED = 0.1
_WIDEST_VARIATION = 0.95  # so that the smaller of two sizes is still positive


class Derivatives(NamedTuple):
    """Of a weighted log-likelihood, in the channels of a predictor or in the log rates of cells."""

    log_likelihood: float
    score: Floats
    information: Floats  # minus the second derivative in each channel
    # Where an interval spans several cells, `information` is exact only for changes that move them together.
    # The rest of minus the Hessian is v v' - diag(v sum(v)), with v that row's line here.
    coupling: Floats | None = None
    slopes: Floats | float = 1.0  # of the log rates in the channels, which `coupling` has yet to go through


@kernel
def _interval(mass: float) -> tuple[float, float, float]:
    """For an event in an interval with this D: three things that are 0, 1/2 and 0 for an exact time.

    They are log((1 - exp(-D)) / D), the expected share s of the interval that passed before the event, and
    the information in log D. The score in log D is 1 - s D.
    """
    if mass < _SERIES_BELOW:
        square = mass * mass
        value = -mass / 2 + square * (1 / 24 - square * (1 / 2880 - square / 181440))
        share = 1 / 2 - mass * (1 / 12 - square * (1 / 720 - square / 30240))
        return value, share, mass * (1 / 2 - mass * (1 / 6 - square * (1 / 180 - square / 5040)))
    odds = 1 / np.expm1(min(mass, _CERTAIN))
    return -np.log(mass * (1 + odds)), 1 / mass - odds, mass * odds * (mass * (1 + odds) - 1)


@kernel
def _intervals(masses: Floats) -> Floats:
    result = np.empty((3, len(masses)))
    for i in range(len(masses)):
        result[0, i], result[1, i], result[2, i] = _interval(masses[i])
    return result


def event_values(rates: Floats, widths: Floats) -> Floats:
    """The second part, for events with these mean hazards over intervals of these widths (the last axis)."""
    values = np.log(rates)
    return values + _intervals((rates * widths).ravel())[0].reshape(rates.shape) if widths.any() else values


def time_before_event(rates: Floats, widths: Floats) -> Floats:
    """The expected time at risk within intervals that are known to hold an event."""
    return np.asarray(widths * _intervals(rates * widths)[1])


def completed(block: Block, rates: Callable[[Block], Floats]) -> Block:
    """The rows with exact times: each exit at its expected place, given the `rates` of leaving at its stop.

    It is the expectation step of this likelihood, for whatever cannot take intervals.
    """
    if block.lower is None or not block.leaves.any():
        return replace(block, lower=None)
    rows, stop = np.flatnonzero(block.leaves), block.stop.copy()
    lower = block.lower[rows]
    stop[rows] = lower + time_before_event(rates(block.take(rows)), stop[rows] - lower)
    return replace(block, stop=stop, lower=None)


def drawn_times(rates: Floats, edges: Floats, block: Block, rng: np.random.Generator) -> Block:
    """The rows with each event's time drawn within its interval, given mean hazards by row and cell."""
    lower, every = block.survived_to, np.arange(len(block))
    parts = rates * time_at_risk(edges, lower, block.stop)
    totals = np.cumsum(parts, axis=1)
    target = -np.log1p(rng.random(len(block)) * np.expm1(-totals[:, -1]))
    cell = np.minimum((totals <= target[:, None]).sum(axis=1), len(edges) - 2)
    stop = np.minimum(block.stop, edges[cell + 1]) - (totals[every, cell] - target) / rates[every, cell]
    return replace(block, stop=np.where(totals[:, -1] > 0, stop, block.stop), lower=None)


class RowHazards(NamedTuple):
    """All that the likelihood needs of a hazard, for each row. Mixing hazards mixes each of these."""

    survived: Floats  # H(l) - H(start)
    rate: Floats  # the mean hazard over (l, r], or the hazard at an exact stop

    @classmethod
    def of(cls, rates: Floats, edges: Floats, block: Block) -> "RowHazards":
        """From mean hazards of shape (rows, cells). The rows must lie within the edges."""
        lower, rate = block.survived_to, rates[np.arange(len(block)), cell_of(edges, block.stop)]
        if (wide := lower < block.stop).any():
            np.divide(integrate_rows(rates, edges, lower, block.stop), block.stop - lower, rate, where=wide)
        return cls(integrate_rows(rates, edges, block.start, lower), rate)

    def log_likelihood(self, block: Block) -> Floats:
        """Each row's, without its weight."""
        values, events = -self.survived, np.flatnonzero(block.event)
        values[events] += event_values(self.rate[events], (block.stop - block.survived_to)[events])
        return values


def cell_derivatives(rates: Floats, edges: Floats, block: Block, unit: float, spanning: bool) -> Derivatives:
    """In the log of each row's rate in each cell. Rates are in this `unit`, and are written over."""
    edges, start, lower, stop = (
        unit * times for times in (edges, block.start, block.survived_to, block.stop)
    )
    coupling = np.zeros(rates.shape if spanning else (0, 0))
    found = rate_derivatives(rates, edges, start, lower, stop, block.event, block.weight, coupling)
    return Derivatives(*found, coupling if spanning else None)


@vector_kernel
def rate_derivatives(
    rates: Floats,
    edges: Floats,
    start: Floats,
    lower: Floats,
    stop: Floats,
    event: Bools,
    weight: Floats,
    coupling: Floats,
) -> tuple[float, Floats, Floats]:
    """An interval's information is shared among its cells by their parts of D, exactly so for one cell."""
    total, score = 0.0, np.empty_like(rates)
    left, right = edges[:-1], edges[1:]
    parts = np.empty(len(right))  # of D, by cell
    for i in range(len(stop)):
        first = last = 0
        width, mass, survived = stop[i] - lower[i], 0.0, 0.0
        if event[i]:
            for c in range(len(right) - 1):
                first += right[c] < lower[i]
                last += right[c] < stop[i]
            for c in range(first, last + 1):
                parts[c] = rates[i, c] * (min(stop[i], right[c]) - max(lower[i], left[c]) if width else 1.0)
                mass += parts[c]
        for c in range(len(right)):
            expected = weight[i] * rates[i, c] * max(min(lower[i], right[c]) - max(start[i], left[c]), 0.0)
            survived += expected
            score[i, c], rates[i, c] = -expected, expected
        total -= survived
        if event[i]:
            value, share, information = _interval(mass if width else 0.0)
            information = max(information, _SATURATED * (mass > 1 and width > 0))
            total += weight[i] * (np.log(mass / width if width else mass) + value)
            for c in range(first, last + 1):
                score[i, c] += weight[i] * parts[c] / mass * (1 - share * mass if width else 1.0)
                rates[i, c] += weight[i] * parts[c] / mass * information
                if len(coupling) and width:
                    coupling[i, c] = (
                        parts[c] / mass * np.sqrt(weight[i] * max(1 - share * mass + information, 0.0))
                    )
    return total, score, rates


def interval_derivatives(mass: Floats) -> tuple[Floats, Floats, Floats]:
    """log(1 - exp(-D)), its derivative in D, and minus its second one: for a law with H in closed form."""
    value, share, information = _intervals(mass)
    score = np.maximum(1 - share * mass, 0.0)
    return np.log(mass) + value, score / mass, (score + information) / mass**2


class CellTotals(NamedTuple):
    """Rows whose hazards are known multiples of one rate in each cell, summed by cell."""

    events: Floats
    survived: Floats  # time at risk before the events' intervals, times the multiples
    within: Floats  # the same of those intervals
    variation: Floats | float = 0.0  # their standard deviation over their mean

    @property
    def exposure(self) -> Floats:
        return self.survived + self.within

    def life_table(self) -> Floats:
        """Each cell's rate from its rows alone, with half a survivor and half an event to keep it finite."""
        events = np.maximum(self.events, 0.5)
        survived = np.maximum(self.survived + self.within / events / 2, 1e-300)
        odds = np.maximum(self.within / survived, 1e-12)
        return np.asarray(events / survived * np.log1p(odds) / odds)

    def derivatives(self, rates: Floats) -> Derivatives:
        """In the log of each cell's rate. Its intervals count as of two sizes, with their mean and spread."""
        sizes = 1 + np.outer([-1, 1], self.variation)
        mass, expected = sizes * rates * self.within / np.maximum(self.events, 1e-300), rates * self.survived
        value, share, information = _intervals(mass.ravel()).reshape(3, *mass.shape)
        total = float(self.events @ (np.log(rates) + value.mean(axis=0)) - expected.sum())
        score = self.events * (1 - share * mass).mean(axis=0) - expected
        return Derivatives(total, score, expected + self.events * information.mean(axis=0))


class PooledRows:
    """Rows laid on cells once, to be summed under many weightings. An interval counts in its last cell."""

    def __init__(self, edges: Floats, block: Block) -> None:
        if block.competing is not None:  # how long an exit was at risk depends on all the causes together
            block = completed(block, life_table_rates(edges, block))
        self._block, self._events, lower = block, np.flatnonzero(block.event), block.survived_to
        self._spans, self._cell = (
            CellSpans(edges, block.start, lower),
            cell_of(edges, block.stop[self._events]),
        )
        self._width = (block.stop - lower)[self._events]

    def totals(self, weight: Floats | None = None, multiples: Floats | None = None) -> CellTotals:
        weight, rows = self._block.weight if weight is None else weight, self._events
        risk, size = (
            (weight, self._width)
            if multiples is None
            else (weight * multiples, self._width * multiples[rows])
        )
        survived = np.maximum(self._spans.at_risk(risk[None])[0], 0.0)
        events, within, squares = sum_by(
            self._cell, *weight[rows] * [size**0, size, size**2], groups=len(survived)
        )
        variation = np.sqrt(
            np.clip(squares * events / np.maximum(within**2, 1e-300) - 1, 0.0, _WIDEST_VARIATION**2)
        )
        return CellTotals(events, survived, within, variation)


def any_exit(block: Block) -> Block:
    """The rows with leaving, by whatever cause, as the event."""
    return replace(block, event=block.leaves, competing=None)


def life_table_rates(edges: Floats, block: Block) -> Callable[[Block], Floats]:
    """For `completed`: the rate at which these rows leave, in the cell of each row's stop."""
    rates = PooledRows(edges, any_exit(block)).totals().life_table()
    return lambda rows: rates[cell_of(edges, rows.stop)]


def at_midpoints(block: Block) -> Block:
    """A rough stand-in for rows whose intervals span several cells, to start a fit from."""
    return replace(block, stop=(block.stop + block.survived_to) / 2, lower=None)
