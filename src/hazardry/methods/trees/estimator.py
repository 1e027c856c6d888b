"""Boosted trees in time and the covariates, for jumps and interactions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Ints
from ...data.sample import FOLDS
from ...data.source import Source
from ...errors import check_choice
from ...fitting.baseline_fit import BaselineFit
from ...fitting.estimator import Estimator
from ...fitting.folds import shared_fit, shared_fold_fits
from ...fitting.grid import SAMPLE_ROWS, time_edges
from ...model.fit import CellFit, Fit
from ...storage import storable
from ..terms.fit import SurfaceFit
from ..terms.spline import SplineHazard
from ..terms.start import SHORTLIST
from .binning import Binning
from .fit import BoostedFit
from .runs import Run, stacked

_TREE_ROWS = 150_000  # past SAMPLE_ROWS, one set of trees is grown on a sample of this size
_MOST_TREES = 400
_RATE = {"spline": 0.08, "baseline": 0.15}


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
        return len(self._state.splits[0])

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
        runs = [Run(block, bins, first, fold != k, seed=k) for k, first in enumerate(starts)]
        initial = np.sum([run.scores() for run in runs], axis=0)
        best, gains, grown = 0, np.zeros(2), 0
        while grown < min(1.3 * best + 8, _MOST_TREES):
            batch = 4 + grown // 8
            for run in runs * batch:
                run.extend(_RATE[self.start])
            grown += batch
            latest = np.sum([run.scores() for run in runs], axis=0) - initial
            if latest[0] > gains[0] + 1e-6:
                best, gains = grown, latest
        optimism = max(gains[1] - (FOLDS - 1) * gains[0], 0.0) / len(runs)
        return BoostedFit(start, binning, *stacked(runs, best), optimism)

    def _first_fit(self, source: Source) -> CellFit:
        if self.start == "baseline":
            return BaselineFit.of(source.sampled(_TREE_ROWS).sample().block, time_edges(source))
        fit = shared_fit(SplineHazard(), source)
        assert isinstance(fit, CellFit)
        return fit

    def _first_fold_fits(self, sample: Source, start: CellFit) -> list[CellFit]:
        if self.start == "baseline":
            block, fold = sample.sample().block, sample.sample().fold
            others = (block.take((fold != k) | (np.ptp(fold) == 0)) for k in range(FOLDS))
            return sample.remember(
                "baselines", lambda: [BaselineFit.of(rows, start.edges) for rows in others]
            )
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
            run = Run(block, bins, first, everyone, seed)
            for _ in range(grown):
                run.extend(_RATE[self.start])
            splits, values = stacked([run], grown)
            forests.append(replace(fit, start=first, splits=splits, values=values))
        draws = [forests[k % len(forests)] if forests else fit for k in range(count)]
        starts: Sequence[CellFit]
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
    """The covariates that trees may split.

    Of very many, only those that the spline kept: the rest of its shortlist are chance findings on these
    same rows, which held-out folds could no longer expose.
    """
    count = len(sample.encoding.covariates)
    if isinstance(start, SurfaceFit) and count > SHORTLIST:
        return np.flatnonzero(start.relevance(count) > 0.9)
    return np.arange(count)
