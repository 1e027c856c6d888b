"""Covariates cut into the bins that trees split between."""

from dataclasses import dataclass, field

import numpy as np

from ...arrays import Bools, Floats, Ints, sum_by
from ...data.block import Block
from ...fitting.workspace import Subsample
from ...model.records import expect, positions
from ...numerics.shapes import quantiles
from .kernels import Bins

_BINS, _ROWS_PER_BIN = (64, 1024), 60  # more rows can place a jump more exactly
_OFF_MIDDLE = 0.50137  # so that rounding cannot decide the side of a new value that lies exactly midway
_FEW_LEVELS = 12  # ordering more by their rates would let one cut fit their noise
_PRIOR_EVENTS = 3  # at the crude rate, so that a tiny level does not land at an end


@dataclass(frozen=True, eq=False)
class Binning:
    """Each used column's cut points, or for a category, each level's bin. Missing values take bin 0."""

    columns: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    cuts: tuple[Floats, ...] = ()
    categorical: Bools = field(default_factory=lambda: np.zeros(0, bool))

    @classmethod
    def of(cls, sample: Subsample, columns: Ints) -> "Binning":
        block, covariates = sample.block, sample.encoding.covariates
        categorical = np.array([covariates[j].levels is not None for j in columns], dtype=bool)
        cuts = [
            _level_bins(block, j, int(covariates[j].high) + 1) if is_category else _cut_points(block, j)
            for j, is_category in zip(columns, categorical, strict=True)
        ]
        return cls(columns, tuple(cuts), categorical)

    def check(self, covariates: int) -> None:
        expect(self.columns.shape == self.categorical.shape == (len(self.cuts),))
        expect(positions(self.columns, covariates), *(cuts.ndim == 1 for cuts in self.cuts))

    def bins(self, x: Floats) -> Bins:
        bins = np.zeros((len(x), len(self.columns)), dtype=np.uint16)
        for k, (column, cuts) in enumerate(zip(self.columns, self.cuts, strict=True)):
            present = ~np.isnan(x[:, column])
            values = x[present, column]
            bins[present, k] = 1 + (
                cuts.take(values.astype(int), mode="clip")
                if self.categorical[k]
                else np.searchsorted(cuts, values)
            )
        return bins


def _cut_points(block: Block, column: int) -> Floats:
    present = ~np.isnan(block.x[:, column])
    values, position = np.unique(block.x[present, column], return_inverse=True)
    between = values[:-1] + _OFF_MIDDLE * np.diff(values)
    bins = int(np.clip(len(block) / _ROWS_PER_BIN, *_BINS))
    if len(values) < bins:
        return np.asarray(between)
    ranks = np.arange(len(values), dtype=np.float64)
    chosen = quantiles(ranks, sum_by(position, block.weight[present])[0], np.linspace(0, 1, bins)[1:-1])
    return np.asarray(between[np.unique(np.minimum(chosen + 1e-6, len(between) - 1).astype(int))])


def _level_bins(block: Block, column: int, levels: int) -> Floats:
    """A few levels are ordered by their event rates; many, which would overfit so, by their events."""
    codes = np.nan_to_num(block.x[:, column], nan=levels).astype(np.int64)
    amounts = block.weight * block.event, block.weight * (block.stop - block.start)
    events, exposure = sum_by(codes, *amounts, groups=levels + 1)[:, :levels]
    rate = (events + _PRIOR_EVENTS) / (exposure * events.sum() / exposure.sum() + _PRIOR_EVENTS)
    ranks = np.argsort(np.argsort(-(rate if levels <= _FEW_LEVELS else events).round(9), kind="stable"))
    return np.minimum(ranks, _BINS[0] - 2).astype(np.float64)
