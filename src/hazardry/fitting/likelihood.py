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
from ..numerics.cells import CellSpans, cell_of, integrate_rows

_SERIES_BELOW = 0.1  # where the closed forms start to cancel, and four terms are exact to 1e-13
_CERTAIN = 700.0  # a mass at which exp overflows


class Derivatives(NamedTuple):
    """Of a weighted log-likelihood, in the channels of a predictor or in the log rates of cells."""

    log_likelihood: float
    score: Floats
    information: Floats  # minus the second derivative in each channel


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


def cell_derivatives(rates: Floats, edges: Floats, block: Block, unit: float) -> Derivatives:
    """In the log of each row's rate in each cell. Rates are in this `unit`, and are written over."""
    edges, start, lower, stop = (
        unit * times for times in (edges, block.start, block.survived_to, block.stop)
    )
    return Derivatives(*_cell_derivatives(rates, edges, start, lower, stop, block.event, block.weight))


@vector_kernel
def _cell_derivatives(
    rates: Floats, edges: Floats, start: Floats, lower: Floats, stop: Floats, event: Bools, weight: Floats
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
            total += weight[i] * (np.log(mass / width if width else mass) + value)
            for c in range(first, last + 1):
                score[i, c] += weight[i] * parts[c] / mass * (1 - share * mass if width else 1.0)
                rates[i, c] += weight[i] * parts[c] / mass * information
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
    within: Floats  # the same of those intervals. Each cell's are taken to be of their mean size.

    @property
    def exposure(self) -> Floats:
        return self.survived + self.within

    def derivatives(self, rates: Floats) -> Derivatives:
        """In the log of each cell's rate."""
        mass, expected = rates * self.within / np.maximum(self.events, 1e-300), rates * self.survived
        value, share, information = _intervals(mass)
        total = float(self.events @ (np.log(rates) + value) - expected.sum())
        return Derivatives(
            total, self.events * (1 - share * mass) - expected, expected + self.events * information
        )


class PooledRows:
    """Rows laid on cells once, to be summed under many weightings."""

    def __init__(self, edges: Floats, block: Block) -> None:
        self._block, self._events, lower = block, np.flatnonzero(block.event), block.survived_to
        self._spans, self._cell = (
            CellSpans(edges, block.start, lower),
            cell_of(edges, block.stop[self._events]),
        )
        self._width = (block.stop - lower)[self._events]

    def totals(self, weight: Floats | None = None, multiples: Floats | float = 1.0) -> CellTotals:
        weight = self._block.weight if weight is None else weight
        risk, rows = weight * multiples, self._events
        survived = np.maximum(self._spans.at_risk(risk[None])[0], 0.0)
        events, within = sum_by(self._cell, weight[rows], risk[rows] * self._width, groups=len(survived))
        return CellTotals(events, survived, within)


def life_table_rates(edges: Floats, totals: CellTotals, block: Block) -> Floats:
    """At each row's stop, the rate that maximises the likelihood of its cell alone."""
    odds = totals.within / np.maximum(totals.survived, 1e-6 * totals.within + 1e-300)
    rates: Floats = np.log1p(odds) * totals.events / np.maximum(totals.within, 1e-300)
    return rates[cell_of(edges, block.stop)]
