"""Boosting from a first fit, with the number of trees chosen on the folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...data.block import PIECE_ROWS, Block
from ...data.sample import FOLDS
from ...fitting.baseline import rough_totals, smooth_rates
from ...fitting.draws import Draws
from ...fitting.trained import Trained
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import Fit
from ..terms.fit import KEPT
from ..terms.start import SHORTLIST
from ..terms.trained import STAGE_ROWS, TrainedTerms
from .binning import Binning
from .fit import TreesFit
from .kernels import NO_CUT, Bins
from .runs import IntervalRun, Run, stacked

TREE_ROWS = STAGE_ROWS  # past the usual sample, one run of trees is grown on this many: a few seconds' work
_MOST_TREES, _FIRST_TREES = 400, 2
_RATE, _RATE_FROM_BASELINE = 0.08, 0.15  # from a baseline, trees have much further to go
_PATIENCE = 1.3, 8  # growth stops at this multiple of the best number of trees, plus so many
_FORESTS, _FOREST_WORK = (8, 40), 3e6  # grown for draws: as many as take this many rows times trees
_OPTIMISM = 30.0  # of a tree, over its rate. One held-out fold is too little to measure it on.
_RESCORED = 8  # trees between fresh looks at where in their intervals the events lie


class TrainedTrees(Trained[TreesFit]):
    """Trees on top of a `spline` that was trained on the same workspace, or else of a smooth baseline."""

    def __init__(self, workspace: Workspace, spline: TrainedTerms | None, most: int = _MOST_TREES) -> None:
        self._most = most
        self.spline, self._sample = spline, workspace.sampled(TREE_ROWS)
        self._rate = _RATE if spline else _RATE_FROM_BASELINE
        self._run = _kind_of_run(workspace)
        block, fold = self._sample.block, self._sample.fold
        start = _on(spline.fit.edges, spline.fit) if spline else self._baseline(workspace.edges, block)
        self._starts = self._fold_starts(start.edges) if workspace.is_small else [start]
        binning, bins = _binned(self._sample, _columns(spline, workspace.order))
        runs = [self._run(block, bins, first, fold != k, seed=k) for k, first in enumerate(self._starts)]
        count, (held_out, training) = self._grow(runs)
        splits, values = stacked(runs, count)
        measured = max(training - (FOLDS - 1) * held_out, 0.0) / FOLDS
        optimism = measured if len(runs) > 1 else _OPTIMISM * self._rate * count
        fit = replace(start, binning=binning, splits=splits, values=values)
        super().__init__(
            lambda whole: TrainedTrees(whole, spline and spline.extended(whole), most),
            workspace,
            fit,
            optimism + (spline.parameters if spline else 0.0),
        )

    def _fold_starts(self, edges: Floats) -> list[TreesFit]:
        if self.spline:
            return [_on(edges, fit) for fit in self.spline.fold_fits()]
        block, fold = self._sample.block, self._sample.fold
        alone = np.ptp(fold) == 0
        return [self._baseline(edges, block.scaled(1.0 * ((fold != k) | alone))) for k in range(FOLDS)]

    def _baseline(self, edges: Floats, block: Block) -> TreesFit:
        return _baseline(edges, block, self._sample, self._sample.part(_first_risks))

    def _grow(self, runs: list[Run]) -> tuple[int, Floats]:
        """The best number of trees, and what they gain on the held-out and on the training rows."""
        initial = np.sum([run.scores() for run in runs], axis=0)
        best, gains, grown = 0, np.zeros(2), 0
        while grown < min(_PATIENCE[0] * best + _PATIENCE[1], self._most):
            batch = 4 + grown // 8  # scoring costs about as much as a tree
            for run in runs * batch:
                run.extend(self._rate, self._sample.drawn.design_effect)
            grown += batch
            latest = np.sum([run.scores() for run in runs], axis=0) - initial
            if latest[0] > gains[0] + 1e-6:
                best, gains = grown, latest
        return best, gains

    def _fold_fits(self) -> Sequence[Fit]:
        fit = self.fit
        return [
            replace(start, binning=fit.binning, splits=fit.splits[k : k + 1], values=fit.values[k : k + 1])
            for k, start in enumerate(self._starts)
        ]

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """Draws of the first fit, each with trees grown again on a bootstrap sample (a few serve in turn)."""
        fit, block, grown = self.fit, self._sample.block, self.fit.splits.shape[1]
        bins, everyone = _binned(self._sample, fit.binning.columns)[1], np.ones(len(block), dtype=bool)
        count = int(np.clip(_FOREST_WORK / (len(block) * grown), *_FORESTS)) if grown else len(draws)
        forests = []
        for seed, multipliers in enumerate(
            draws.take(slice(count if grown or not fit.start else 0)).multipliers(block)
        ):
            reweighted = block.scaled(multipliers)
            start = _on(fit.edges, fit.start) if fit.start else self._baseline(fit.edges, reweighted)
            if grown:
                run = self._run(reweighted, bins, start, everyone, seed)
                for tree in range(grown):
                    run.extend(self._rate, self._sample.drawn.design_effect)
                    if tree % _RESCORED == 0 and block.lower is not None:
                        run.scores()
                splits, values = stacked([run], grown)
                start = replace(start, binning=fit.binning, splits=splits, values=values)
            forests.append(start)
        result = [forests[k % len(forests)] if forests else fit for k in range(len(draws))]
        if not self.spline:
            return result
        return [
            replace(each, start=start) for each, start in zip(result, self.spline.draws(draws), strict=True)
        ]


def clear_trees(sample: Subsample, spline: TrainedTerms | None) -> tuple[TreesFit, float]:
    """A first look: a few trees on all rows, while each has a clear split, and the number of splits."""
    if spline:
        fit = _while_clear(sample, _on(spline.fit.edges, spline.fit), _columns(spline, sample.order))
    else:
        start = _baseline(sample.edges, sample.block, sample, sample.part(_first_risks))
        fit = _while_clear(sample, start, sample.order)
    return fit, float((fit.splits[..., 1] < NO_CUT).sum())


def _while_clear(sample: Subsample, start: TreesFit, columns: Ints, most: int = _FIRST_TREES) -> TreesFit:
    block, (binning, bins) = sample.block, _binned(sample, columns)
    run = _kind_of_run(sample)(block, bins, start, np.ones(len(block), dtype=bool), seed=0)
    while run.clear and len(run.grown) < most:
        run.extend(_RATE_FROM_BASELINE, sample.drawn.design_effect)
    splits, values = stacked([run], len(run.grown) - (not run.clear))
    return replace(start, binning=binning, splits=splits, values=values)


def _binned(sample: Subsample, columns: Ints) -> tuple[Binning, Bins]:
    """The binning of these covariates, and the sample's bins."""

    def of(sample: Subsample) -> tuple[Binning, Bins]:
        return (binning := Binning.of(sample, columns)), binning.bins(sample.block.x)

    return sample.part(of, key=(Binning, columns.tobytes()))


def _first_risks(sample: Subsample) -> Floats:
    """Each row's relative risk by one tree.

    Those at high risk leave first, so a baseline that ignored this would fall, for trees to undo.
    """
    start = _baseline(sample.edges, sample.block, sample)
    tree, mass = _while_clear(sample, start, sample.order, 1), start.levels * np.diff(start.edges)
    parts = (tree.rates(piece.x) @ np.diff(start.edges) for piece in sample.block.pieces(PIECE_ROWS))
    return np.asarray(np.concatenate(list(parts)) / mass.sum())


def _baseline(edges: Floats, block: Block, sample: Subsample, risks: Floats | None = None) -> TreesFit:
    totals = rough_totals(edges, block, sample.facts, risks)
    return TreesFit(edges, smooth_rates(edges, totals, sample.facts.atoms))


def _kind_of_run(data: Workspace) -> type[Run]:
    return IntervalRun if data.facts.intervals else Run


def _on(edges: Floats, start: Fit) -> TreesFit:
    return TreesFit(edges, np.ones(len(edges) - 1), start)


def _columns(spline: TrainedTerms | None, order: Ints) -> Ints:
    """The covariates that trees may split.

    Of very many, only those that the spline kept: the rest of its shortlist are chance findings on these
    same rows, which held-out folds could no longer expose.
    """
    if spline and len(order) > SHORTLIST:
        return order[spline.fit.relevance(len(order))[order] > KEPT]
    return order
