"""Which covariates matter, and whose effect changes with time."""

from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from ..arrays import Floats, Ints
from ..data.encoding import Covariate
from ..errors import InputError, check_level
from ..model.grounds import check_values
from ..model.intervals import interval, replicates_of
from ..model.process import Fitted, Process, process_of
from ..model.single import Model
from ..model.tables import stacked
from ..model.time_grid import nodes
from ..parallel import single_threaded_blas

_BACKGROUND_ROWS = 32  # on which every draw is evaluated
_AVERAGED_ROWS = 8192  # on which the fit is, since an interaction makes the average depend on the rows
_PROBED_CELLS, _AVERAGED_CELLS = 2000, 200_000  # with many covariates, these cut both numbers of rows
_PERCENTILES = (0.1, 0.9, 0.5, 0.3, 0.7)  # the first two are the pair that is reported
_MOST_LEVELS = 8  # the pairs to test grow as its square
_MOST_TESTED = 30  # each takes a pass over the draws
_PERIODS = 3  # the fewest that can show an effect which rises and then falls
_USUAL_SHARE = 0.8  # of the error rate, by judgement, for the contrasts in which most effects show
_OFTEN_MISSING = 0.05  # by judgement: from this share of rows, a missing value is compared like any other
_WIDEST_RATIO = 1e6  # stands in where a hazard is 0
# A log hazard ratio this small is no finding, however well the draws agree on it. They can agree closely
# on a term that is shrunk away.
_NEGLIGIBLE = 0.02
_COLUMNS = ("covariate", "importance", "value", "reference", "hazard_ratio")
_PERIOD_COLUMNS = ("early_ratio", "late_ratio", "early_until", "late_from")
_TEST_COLUMNS = ("lower", "upper", "p_matters", "p_changes")


def effects(
    estimator: Fitted, X: object, *, level: float | None = 0.95, extrapolate: bool = False
) -> pd.DataFrame:
    """One line for each covariate, the most important first. `X` is the data, or rows like them.

    Each covariate is moved over its usual values while the others keep theirs, and hazards are compared
    within each row, in three periods with about equal numbers of events. Two values are compared only
    while both were observed; if they never were, the line's figures are NaN. A multi-state model has
    these lines for the hazard of each transition, after the columns from_state and state. `extrapolate` lets
    `X` hold values implausibly far from those seen.

    Returns
    -------
    A frame with the columns:

    - covariate, and importance: the standard deviation of the log hazard as it moves.
    - value, reference, hazard_ratio: the 90th against the 10th percentile, or the level that differs most
      against the commonest, averaged over the periods.
    - early_ratio, late_ratio: the same up to the time early_until, and after late_from.
    - with a level: lower and upper for hazard_ratio; p_matters and p_changes, which allow for the number of
      covariates; and the verdicts matters and changes. Only the 30 most important covariates are tested.
    """
    process = process_of(estimator)
    x = check_values(process, process.encoding.encode(X), extrapolate)
    if not len(x):
        raise InputError("X has no rows. Give the data that the model was fitted to, or rows like them.")
    return effect_table(process, x, level)


def effect_table(process: Process, x: Floats, level: float | None) -> pd.DataFrame:
    """`effects`, on coded rows."""
    return stacked(
        [(each.labels, _table(each.model, x[:, each.columns], level)) for each in process.intensities]
    )


def _table(model: Model, x: Floats, level: float | None) -> pd.DataFrame:
    replicates, covariates = () if level is None else replicates_of(model), model.encoding.covariates
    background = _spread_rows(x, int(np.clip(_PROBED_CELLS // max(x.shape[1], 1), 1, _BACKGROUND_ROWS)))
    population = _spread_rows(x, min(_AVERAGED_ROWS, _AVERAGED_CELLS // max(x.shape[1], 1)))
    periods, probes, apart = cache(partial(_periods, model, background)), [], []
    for j, covariate in enumerate(covariates):
        values = _usual_values(covariate, x[:, j])
        spans = [_observed_together(model, j, values[[0, k]]) for k in range(len(values))]
        kept = [k for k, (first, last) in enumerate(spans) if first < last]
        if len(values) > 1 and (len(kept) < 2 or (covariate.levels is None and 1 not in kept)):
            apart.append({"covariate": covariate.name} | _named(covariate, values[1], values[0]))
        elif kept:
            usual = periods(model.well_entered, model.facts.supported_end)
            edges = [_cut_to(usual, *spans[k]) or periods(*spans[k]) for k in kept]
            probes.append(_Probe(j, values[kept], background, _period_ends(edges)))
    with single_threaded_blas():
        found = sorted(((probe, probe(model)) for probe in probes), key=lambda pair: -pair[1].std())
        lines = [_describe(covariates[probe.column], probe, effect) for probe, effect in found]
        for line, (probe, effect) in zip(lines, found[:_MOST_TESTED], strict=False):
            shift = replace(probe, background=population)(model).mean(axis=0) - effect.mean(axis=0)
            line |= _describe(covariates[probe.column], probe, effect + shift)
            if level is not None:
                draws = np.stack([probe(replicate) for replicate in replicates]) + shift
                line |= _evidence(covariates[probe.column], effect + shift, draws, level, len(covariates))
    table = pd.DataFrame(
        lines + apart, columns=[*_COLUMNS, *_PERIOD_COLUMNS, *_TEST_COLUMNS * (level is not None)]
    )
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    if level is None:
        return table
    alpha = 1 - check_level(level)
    return table.assign(matters=table["p_matters"] < alpha, changes=table["p_changes"] < alpha)


@dataclass(frozen=True)
class _Probe:
    """Moves one covariate over some values."""

    column: int
    values: Floats
    background: Floats
    periods: Floats  # (2, values, periods): when each begins and ends, for each value against the first

    def __call__(self, model: Model) -> Floats:
        """Log hazards about their mean over the values, with shape (rows, values, periods)."""
        x = np.repeat(self.background, len(self.values), axis=0)
        x[:, self.column] = np.tile(self.values, len(self.background))
        times = np.unique(self.periods)
        begin, end = np.searchsorted(times, self.periods)
        total = model.cumulative(x, times).reshape(len(self.background), len(self.values), -1)
        own, first = (total[:, k, end] - total[:, k, begin] for k in (np.arange(len(end))[:, None], 0))
        least = np.maximum(own, first) / _WIDEST_RATIO + 1e-300
        logs = np.log(np.maximum(own, least) / np.maximum(first, least))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _compared(covariate: Covariate, effect: Floats) -> int:
    """Which of the values is reported against the first."""
    if covariate.levels is None:
        return min(1, effect.shape[1] - 1)
    means = effect.mean(axis=(0, 2))
    return int(np.abs(means[1:] - means[0]).argmax()) + 1 if len(means) > 1 else 0


def row_order(x: Floats) -> Ints:
    """An order of the rows that follows their first few covariates, and not their places."""
    return np.lexsort(x.T[:8]) if x.shape[1] else np.arange(len(x))


def _spread_rows(x: Floats, most: int) -> Floats:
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
    picks = (np.arange(count) * (len(each) - 1) // count for each in edges)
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


def _usual_values(covariate: Covariate, column: Floats) -> Floats:
    present = column[~np.isnan(column)]
    if covariate.level_rows is not None:
        rows = covariate.level_rows[:-1]
        values = np.argsort(-rows, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(rows))].astype(float)
    else:
        values = np.quantile(present, _PERCENTILES, method="inverted_cdf") if len(present) else np.zeros(2)
        if values[0] == values[1]:
            values = np.array([covariate.low, covariate.high])
        values = pd.unique(values)
    often_missing = covariate.missing and (
        len(values) < 2 or len(present) < (1 - _OFTEN_MISSING) * len(column)
    )
    return np.append(values, np.nan) if often_missing else values


def _named(covariate: Covariate, value: float, reference: float) -> dict[str, object]:
    def shown(value: float) -> float | str:
        if np.isnan(value):
            return "missing"
        return value if covariate.levels is None else covariate.levels[int(value)]

    return {"value": shown(value), "reference": shown(reference)}


def _describe(covariate: Covariate, probe: _Probe, effect: Floats) -> dict[str, object]:
    other = _compared(covariate, effect)
    ratios = (effect[:, other] - effect[:, 0]).mean(axis=0)
    return {
        "covariate": covariate.name,
        "importance": effect.std(),
        **_named(covariate, probe.values[other], probe.values[0]),
        "hazard_ratio": np.exp(ratios.mean()),
        "early_ratio": np.exp(ratios[0]),
        "late_ratio": np.exp(ratios[-1]),
        "early_until": probe.periods[1, other, 0],
        "late_from": probe.periods[0, other, -1],
    }


def _evidence(
    covariate: Covariate, effect: Floats, draws: Floats, level: float, covariates: int
) -> dict[str, float]:
    other = _compared(covariate, effect)
    both = np.concatenate([effect[None], draws])  # (1 + draws, rows, values, periods)
    ratio = np.exp((both[:, :, other] - both[:, :, 0]).mean(axis=(1, 2)))
    lower, upper = interval(ratio[:1], ratio[1:, None], (0.0, np.inf), level)
    against = _differences(both, axis=2)
    by_period = against.mean(axis=1)
    by_row = against.mean(axis=3)  # shows an interaction that has no average effect
    # Most effects show between a number's two ends, or any two levels, and most changes from first to last.
    usual = by_period[:, :1] if covariate.levels is None else by_period
    changes = _combined(usual[:, :, -1] - usual[:, :, 0], _differences(by_period, axis=2)) * covariates
    matters = _combined(usual.mean(axis=2), by_period, by_row) * covariates
    matters = min(matters, changes)
    return {
        "lower": lower[0],
        "upper": upper[0],
        "p_matters": min(matters, 1.0),
        "p_changes": min(changes, 1.0),
    }


def _differences(values: Floats, axis: int) -> Floats:
    """The difference of each pair along an axis."""
    pairs = np.array(list(combinations(range(values.shape[axis]), 2)), dtype=np.int64).reshape(-1, 2)
    return values.take(pairs[:, 1], axis) - values.take(pairs[:, 0], axis)


def _combined(usual: Floats, *others: Floats) -> float:
    """One p-value for several families of contrasts, of which the first gets most of the error rate."""
    rest = np.hstack([family.reshape(len(usual), -1) for family in others])
    return min(_p_value(usual) / _USUAL_SHARE, _p_value(rest) / (1 - _USUAL_SHARE))


def _p_value(contrasts: Floats) -> float:
    """Against all contrasts being negligible. Row 0 holds their estimates, and the other rows their draws.

    It is a normal test of the largest standardised contrast. Counting draws would not do: they are too few
    for small tails, and many sit at exactly 0.
    """
    excess, draws = np.abs(contrasts[0]) - _NEGLIGIBLE, contrasts[1:]
    if not (excess > 0).any():
        return 1.0
    ordered, trimmed = np.sort(draws, axis=0), len(draws) // 100
    draws = np.clip(draws, ordered[trimmed], ordered[-1 - trimmed])
    # About the estimate, so that draws which agree with each other, but not with it, are no evidence.
    centred = draws - contrasts[0]
    spread = np.maximum(np.sqrt((centred**2).sum(axis=0) / (len(draws) - 1)), 1e-12)
    # How many independent tests the contrasts amount to, from normal vectors with their correlation.
    noise = np.random.default_rng(0).standard_normal((2000, len(draws))) / np.sqrt(len(draws) - 1)
    critical = np.quantile(np.abs(noise @ (centred / spread)).max(axis=1), 0.9)
    tests = np.clip(np.log(0.9) / np.log1p(-2 * ndtr(-max(critical, 1.0))), 1, len(spread))
    return float(tests * 2 * stdtr(len(draws) - 1, -(excess / spread).max()))
