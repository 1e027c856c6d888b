"""Covariates cut into the bins that trees split between."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints, sum_by
from ...data.block import Block
from ...data.source import Source
from ...numerics.shapes import quantiles
from ...storage import storable
from . import kernels as trees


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
        return np.asarray(between)
    ranks = np.arange(len(values), dtype=np.float64)
    chosen = quantiles(ranks, sum_by(position, block.weight[present])[0], np.linspace(0, 1, trees.BINS)[1:-1])
    return np.asarray(between[np.unique(np.minimum(chosen + 1e-6, len(between) - 1).astype(int))])


def _level_bins(block: Block, column: int, levels: int) -> Floats:
    """A few levels are ordered by their event rates; many, which would overfit so, by their events."""
    codes = np.nan_to_num(block.x[:, column], nan=levels).astype(np.int64)
    amounts = block.weight * block.event, block.weight * (block.stop - block.start)
    events, exposure = sum_by(codes, *amounts, groups=levels + 1)[:, :levels]
    rate = (events + 3) / (exposure * events.sum() / exposure.sum() + 3) if levels <= 12 else events
    ranks = np.argsort(np.argsort(-rate.round(9), kind="stable"))
    return np.minimum(ranks, trees.BINS - 2).astype(np.float64)
