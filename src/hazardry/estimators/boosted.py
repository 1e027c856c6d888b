"""Boosted trees in time and the covariates, for jumps and interactions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints, sum_by
from ..data.block import Block
from ..data.sample import FOLDS
from ..data.source import Source
from ..errors import check_choice
from ..numerics import trees
from ..numerics.baseline import smooth_rates
from ..numerics.cells import cell_of, events_and_exposure
from ..numerics.shapes import quantiles
from ..storage import storable
from .base import Estimator
from .cell_fit import CellFit
from .fit import Fit
from .folds import shared_fit, shared_fold_fits
from .grid import SAMPLE_ROWS, time_edges
from .spline import SplineHazard
from .surface.fit import SurfaceFit

_TREE_ROWS = 150_000  # past SAMPLE_ROWS, one set of trees is grown on a sample of this size
_MOST_TREES = 400
_RATE = {"spline": 0.08, "baseline": 0.15}
_MOST_FEATURES = 24  # tried by one tree


@storable("binning")
@dataclass(frozen=True)
class Binning:
    """Each used column's cut points, or for a category, each level's bin. Missing values take bin 0."""

    columns: Ints
    cuts: tuple[Floats, ...]
    categorical: Bools

    @classmethod
    def of(cls, source: Source, columns: Ints) -> "Binning":
        block, covariates = source.sample().block, source.encoding.covariates
        categorical = np.array([covariates[j].levels is not None for j in columns], dtype=bool)
        cuts = [
            _level_bins(block, j, int(covariates[j].high) + 1) if is_category else _cut_points(block, j)
            for j, is_category in zip(columns, categorical, strict=True)
        ]
        return cls(columns, tuple(cuts), categorical)

    def bins(self, x: Floats) -> trees.Bins:
        bins = np.zeros((len(x), len(self.columns)), dtype=np.uint8)
        for k, (column, cuts) in enumerate(zip(self.columns, self.cuts, strict=True)):
            present = ~np.isnan(x[:, column])
            values = x[present, column]
            bins[present, k] = 1 + (
                cuts[values.astype(int)] if self.categorical[k] else np.searchsorted(cuts, values)
            )
        return bins


def _cut_points(block: Block, column: int) -> Floats:
    present = ~np.isnan(block.x[:, column])
    values, position = np.unique(block.x[present, column], return_inverse=True)
    # Off the midpoint, so that rounding cannot decide the side of a new value that lies exactly there.
    between = values[:-1] + 0.50137 * np.diff(values)
    if len(values) < trees.BINS:
        return between
    ranks = np.arange(len(values), dtype=np.float64)
    chosen = quantiles(ranks, sum_by(position, block.weight[present])[0], np.linspace(0, 1, trees.BINS)[1:-1])
    return between[np.unique(np.minimum(chosen + 1e-6, len(between) - 1).astype(int))]


def _level_bins(block: Block, column: int, levels: int) -> Floats:
    """A few levels are ordered by their event rates. Ordering many that way would overfit, so they are not."""
    codes = np.nan_to_num(block.x[:, column], nan=levels).astype(np.int64)
    amounts = block.weight * block.event, block.weight * (block.stop - block.start)
    events, exposure = sum_by(codes, *amounts, groups=levels + 1)[:, :levels]
    rate = (events + 3) / (exposure * events.sum() / exposure.sum() + 3) if levels <= 12 else events
    ranks = np.argsort(np.argsort(-rate.round(9), kind="stable"))
    return np.minimum(ranks, trees.BINS - 2).astype(np.float64)


@storable("baseline-fit")
@dataclass(frozen=True)
class BaselineFit(CellFit):
    """The same hazard for everyone."""

    edges: Floats
    levels: Floats

    @classmethod
    def of(cls, block: Block, edges: Floats) -> "BaselineFit":
        totals = events_and_exposure(edges, block.start, block.stop, block.event * 1.0, block.weight)
        return cls(edges, smooth_rates(edges, *totals))

    def rates(self, x: Floats) -> Floats:
        return np.tile(self.levels, (len(x), 1))


@storable("boosted-fit")
@dataclass(frozen=True)
class BoostedFit(CellFit):
    """A first fit times the geometric mean of some runs of trees."""

    start: CellFit
    binning: Binning
    splits: Ints  # (runs, trees, nodes, 2)
    values: Floats  # (runs, trees, leaves), on the log scale
    optimism: float

    @property
    def edges(self) -> Floats:  # type: ignore[override]
        return self.start.edges

    def rates(self, x: Floats) -> Floats:
        rates = self.start.rates(x)
        factors = np.exp(self.values / len(self.values)).reshape(-1, trees.NODES + 1)
        trees.multiply(rates, self.binning.bins(x), self.splits.reshape(-1, trees.NODES, 2), factors)
        return rates

    def effective_parameters(self) -> float:
        return self.start.effective_parameters() + self.optimism


class _Run:
    """One sequence of trees, grown on some rows and scored on the others."""

    def __init__(self, block: Block, bins: trees.Bins, start: CellFit, training: Bools, seed: int) -> None:
        edges = start.edges
        overlap = np.minimum(block.stop[:, None], edges[1:]) - np.maximum(block.start[:, None], edges[:-1])
        self._expected = start.rates(block.x) * np.maximum(overlap, 0.0, out=overlap) * block.weight[:, None]
        self._bins, self._cell, self._events = bins, cell_of(edges, block.stop), block.weight * block.event
        self._training, self._subject = training, block.subject
        self._event_rows = np.flatnonzero(self._events * self._expected[np.arange(len(block)), self._cell])
        self._rng = np.random.default_rng(seed)
        self.grown: list[tuple[Ints, Floats]] = []

    def extend(self, rate: float) -> None:
        rng, count = self._rng, self._bins.shape[1]
        rows = np.flatnonzero(self._training & (rng.random(self._subject[-1] + 1) < 0.6)[self._subject])
        features = rng.permutation(count)[: min(int(np.ceil(0.6 * count)) + (count == 2), _MOST_FEATURES)]
        luck = rng.random((trees.NODES, len(features) + 1, max(trees.BINS, self._expected.shape[1]))) ** 2
        splits, values = trees.grow(
            self._bins, self._expected, self._cell, self._events, rows, features, luck
        )
        self.grown.append((splits, rate * values))
        trees.multiply(self._expected, self._bins, splits[None], np.exp(rate * values)[None])

    def scores(self) -> Floats:
        """The log-likelihood of the held-out rows and of the training rows, up to constants."""
        values, events = -self._expected.sum(axis=1), self._event_rows
        values[events] += self._events[events] * np.log(self._expected[events, self._cell[events]])
        return sum_by(self._training * 1, values, groups=2)[0]


def _stacked(runs: Sequence[_Run], count: int) -> tuple[Ints, Floats]:
    splits = np.array([[tree[0] for tree in run.grown[:count]] for run in runs], dtype=np.int64)
    values = np.array([[tree[1] for tree in run.grown[:count]] for run in runs])
    return splits.reshape(len(runs), count, trees.NODES, 2), values.reshape(len(runs), count, trees.NODES + 1)


@storable("BoostedHazard")
class BoostedHazard(Estimator[BoostedFit]):
    """Boosted trees in (t, x), which add jumps and interactions to a first fit.

    The number of trees is chosen by cross-validation, and the folds' trees are averaged.

    Parameters
    ----------
    start : "spline" to begin from `SplineHazard`, or "baseline" to begin from a smooth hazard in time alone.
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    def __init__(self, start: str = "spline", missing: str = "indicator", draws: int = 0) -> None:
        self.start = start
        self.missing = missing
        self.draws = draws

    @property
    def description(self) -> str:  # type: ignore[override]
        return "boosted trees" + " that correct the smooth effects" * (self.start == "spline")

    @property
    def n_trees_(self) -> int:
        return self._state.splits.shape[1]

    def _describe(self) -> list[str]:
        lines = [f"Held-out data supported {self.n_trees_} trees."]
        if self._model.facts.rows > _TREE_ROWS:
            lines.append(f"The trees were grown on a weighted sample of about {_TREE_ROWS:,} rows.")
        return lines

    def _estimate(self, source: Source) -> BoostedFit:
        check_choice("start", self.start, _RATE)
        small = source.sample(SAMPLE_ROWS).complete
        sample = source.sampled(SAMPLE_ROWS if small else _TREE_ROWS)
        block, fold = sample.sample().block, sample.sample().fold
        start = self._first_fit(sample if small else source)
        binning = Binning.of(sample, _columns(start, sample))
        bins = binning.bins(block.x)
        starts = self._first_fold_fits(sample, start) if small else [start]
        runs = [_Run(block, bins, first, fold != k, seed=k) for k, first in enumerate(starts)]
        initial = sum(run.scores() for run in runs)
        best, gains, grown = 0, np.zeros(2), 0
        while grown < min(1.3 * best + 8, _MOST_TREES):
            batch = 4 + grown // 8
            for run in runs * batch:
                run.extend(_RATE[self.start])
            grown += batch
            if (latest := sum(run.scores() for run in runs) - initial)[0] > gains[0] + 1e-6:
                best, gains = grown, latest
        optimism = max(gains[1] - (FOLDS - 1) * gains[0], 0.0) / len(runs)
        return BoostedFit(start, binning, *_stacked(runs, best), optimism)

    def _first_fit(self, source: Source) -> CellFit:
        if self.start == "baseline":
            return BaselineFit.of(source.sampled(_TREE_ROWS).sample().block, time_edges(source))
        fit = shared_fit(SplineHazard(), source)
        assert isinstance(fit, CellFit)
        return fit

    def _first_fold_fits(self, sample: Source, start: CellFit) -> list[CellFit]:
        if self.start == "baseline":
            block, fold = sample.sample().block, sample.sample().fold
            if "baselines" not in sample.memo:
                sample.memo["baselines"] = [
                    BaselineFit.of(block.take((fold != k) | (np.ptp(fold) == 0)), start.edges)
                    for k in range(FOLDS)
                ]
            return sample.memo["baselines"]  # type: ignore[no-any-return]
        return [fit for fit in shared_fold_fits(SplineHazard(), sample) if isinstance(fit, CellFit)]

    def _fold_fits(self, source: Source, fit: BoostedFit, rows: int) -> Iterator[Fit]:
        for k, start in enumerate(self._first_fold_fits(source.sampled(rows), fit.start)):
            yield replace(fit, start=start, splits=fit.splits[k : k + 1], values=fit.values[k : k + 1])

    def _draw(self, source: Source, fit: BoostedFit, count: int) -> Sequence[Fit]:
        """Draws of the first fit, each with trees grown again on a bootstrap sample (a few serve in turn)."""
        sample, grown = source.sampled(_TREE_ROWS).sample(), fit.splits.shape[1]
        bins, everyone = fit.binning.bins(sample.block.x), np.ones(len(sample.block), dtype=bool)
        affordable = int(np.clip(3e6 / (len(sample.block) * max(grown, 1)), 8, 40))
        forests = []
        for seed, multipliers in enumerate(sample.multipliers(min(count, affordable) if grown else 0)):
            block = replace(sample.block, weight=sample.block.weight * multipliers)
            first = fit.start if self.start == "spline" else BaselineFit.of(block, fit.edges)
            run = _Run(block, bins, first, everyone, seed)
            for _ in range(grown):
                run.extend(_RATE[self.start])
            splits, values = _stacked([run], grown)
            forests.append(replace(fit, start=first, splits=splits, values=values))
        draws = [forests[k % len(forests)] if forests else fit for k in range(count)]
        if isinstance(fit.start, SurfaceFit):
            starts = SplineHazard()._draw(source, fit.start, count)
        elif not forests:
            blocks = (
                replace(sample.block, weight=sample.block.weight * m) for m in sample.multipliers(count)
            )
            starts = [BaselineFit.of(block, fit.edges) for block in blocks]
        else:
            return draws
        return [replace(draw, start=start) for draw, start in zip(draws, starts, strict=True)]


def _columns(start: CellFit, sample: Source) -> Ints:
    """The covariates that trees may split: those that the first fit shortlisted, if it did."""
    if isinstance(start, SurfaceFit):
        return np.array(sorted({c for term in start.structure.terms for c in term.columns}), dtype=np.int64)
    return np.arange(len(sample.encoding.covariates))
