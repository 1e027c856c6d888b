"""Moving one covariate over its usual values, in periods when those were observed together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.encoding import Covariate
from ..model.single import Model
from ..model.time_grid import nodes

_PERCENTILES = (0.1, 0.9, 0.5, 0.3, 0.7)  # the first two are the pair that is reported
_MOST_LEVELS = 8  # unless all are asked for
_PERIODS = 3  # the fewest that can show an effect which rises and then falls
_OFTEN_MISSING = 0.05  # by judgement: from this share of rows, a missing value is compared like any other
_WIDEST_RATIO = 1e6  # stands in where a hazard is 0
_BATCH_CELLS = 1 << 21


@dataclass(frozen=True)
class Probe:
    column: int
    values: Floats  # the first is the reference
    periods: Floats  # (2, values, periods): when each begins and ends, for each value against the first
    apart: Floats  # the further values, which were never observed together with the reference

    def only(self, values: Sequence[int]) -> "Probe":
        """With the values at these positions alone."""
        return Probe(self.column, self.values[list(values)], self.periods[:, list(values)], self.apart)


def probes_of(model: Model, x: Floats, background: Floats, each_level: bool) -> list[Probe]:
    """One for each covariate. It has under two values if there is nothing that can be compared."""
    periods: Callable[[float, float], list[float]] = cache(partial(_periods, model, background))
    probes = []
    for j, covariate in enumerate(model.encoding.covariates):
        values = _usual_values(covariate, x[:, j], model.encoding.design.references.get(j), each_level)
        spans = [_observed_together(model, j, values[[0, k]]) for k in range(len(values))]
        kept = [k for k, (first, last) in enumerate(spans) if first < last]
        if len(values) > 1 and (len(kept) < 2 or (covariate.levels is None and 1 not in kept)):
            probes.append(Probe(j, values[:1], np.zeros((2, 1, 0)), values[1:]))
        elif kept:
            usual = periods(model.well_entered, model.facts.supported_end)
            edges = [_cut_to(usual, *spans[k]) or periods(*spans[k]) for k in kept]
            probes.append(Probe(j, values[kept], _period_ends(edges), np.delete(values, kept)))
    return probes


def periods_together(model: Model, background: Floats, column: int, values: Floats) -> Floats:
    """As `Probe.periods`, while all these values were observed. There are none if they never were."""
    first, last = _observed_together(model, column, values)
    return _period_ends([_periods(model, background, first, last) if first < last else [first]] * len(values))


def log_ratios(model: Model, probes: Sequence[Probe], background: Floats) -> list[Floats]:
    """Of each value's hazard to the reference's, within each row, with shape (rows, values, periods)."""
    sizes = np.cumsum([len(probe.values) * background.size for probe in probes]) // _BATCH_CELLS
    batches = ([probes[k] for k in np.flatnonzero(sizes == size).tolist()] for size in np.unique(sizes))
    return [each for batch in batches for each in _log_ratios(model, batch, background)]


def _log_ratios(model: Model, probes: Sequence[Probe], background: Floats) -> list[Floats]:
    places = np.cumsum([0, *(len(probe.values) for probe in probes)])
    x = np.repeat(background[:, None], places[-1], axis=1)
    for probe, first in zip(probes, places, strict=False):
        x[:, first : first + len(probe.values), probe.column] = probe.values
    times = np.unique(np.concatenate([probe.periods.ravel() for probe in probes]))
    total, results = model.cumulative(x.reshape(-1, x.shape[2]), times).reshape(*x.shape[:2], -1), []
    for probe, first in zip(probes, places, strict=False):
        begin, end = np.searchsorted(times, probe.periods)
        own, reference = (
            total[:, k, end] - total[:, k, begin] for k in (first + np.arange(len(end))[:, None], first)
        )
        least = np.maximum(own, reference) / _WIDEST_RATIO + 1e-300
        results.append(np.log(np.maximum(own, least) / np.maximum(reference, least)))
    return results


def row_order(x: Floats) -> Ints:
    """An order of the rows that follows their first few covariates, and not their places."""
    return np.lexsort(x.T[:8]) if x.shape[1] else np.arange(len(x))


def spread_rows(x: Floats, most: int) -> Floats:
    """Some rows that stand for all, whatever their order."""
    count = min(len(x), most)
    return np.asarray(x[row_order(x)[((np.arange(count) + 0.5) * len(x) / count).astype(np.int64)]])


def _observed_together(model: Model, column: int, values: Floats) -> tuple[float, float]:
    """When a fair number were at risk, and some with each of these coded values. It may be empty."""
    first, last = model.well_entered, model.facts.supported_end
    own = (
        model.support.observed_together(model.encoding, {column: values}) if model.support else (first, last)
    )
    return max(first, own[0]), min(last, own[1])


def _cut_to(edges: list[float], first: float, last: float) -> list[float] | None:
    """The same periods between these times, if a fair part of each is left."""
    inner, widths = edges[1:-1], np.diff(edges)
    if inner and inner[0] - first >= widths[0] / 2 and last - inner[-1] >= widths[-2:].min() / 2:
        return [first, *inner, last]
    return None


def _period_ends(edges: list[list[float]]) -> Floats:
    """As `_Probe.periods`. A value with fewer periods than the others has one of them twice."""
    count = max(map(len, edges)) - 1
    picks = (np.arange(count) * (len(each) - 1) // max(count, 1) for each in edges)
    return np.stack([np.take(each, [k, k + 1]) for each, k in zip(edges, picks, strict=True)], axis=1)


def _periods(model: Model, x: Floats, first: float, last: float) -> list[float]:
    """Edges that share out the expected events between two times equally."""
    facts = model.facts
    grid = nodes(facts, np.empty(0), last)
    grid = np.r_[first, grid[(grid > first) & (grid < last)], last]
    total = model.cumulative(x, grid)
    total -= total[:, :1]
    events = (total if facts.recurrent else -np.expm1(-total)).mean(axis=0)
    cuts = grid[np.searchsorted(events, events[-1] * np.arange(1, _PERIODS) / _PERIODS)]
    edges = facts.recording.edges(np.r_[first, cuts, last])
    # A period in which a step fit has no jump would look like a hazard ratio of 1.
    filled = np.diff(model.cumulative(x, edges).sum(axis=0)) > 0
    return [first, *edges[1:][filled][:-1].tolist(), last]


def _usual_values(covariate: Covariate, column: Floats, reference: int | None, each_level: bool) -> Floats:
    present = column[~np.isnan(column)]
    if covariate.level_rows is not None:
        rows = covariate.level_rows[:-1]
        levels = np.flatnonzero(rows)
        if not each_level:
            levels = np.argsort(-rows, kind="stable")[: min(_MOST_LEVELS, len(levels))]
        values = np.r_[float(reference or 0), levels[levels != reference]]
    else:
        values = np.quantile(present, _PERCENTILES, method="inverted_cdf") if len(present) else np.zeros(2)
        if values[0] == values[1]:
            values = np.array([covariate.low, covariate.high])
        values = pd.unique(values)
    often_missing = covariate.missing and (
        len(values) < 2 or len(present) < (1 - _OFTEN_MISSING) * len(column)
    )
    return np.append(values, np.nan) if often_missing else values
