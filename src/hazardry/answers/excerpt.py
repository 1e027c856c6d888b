"""A bounded number of subjects that stand for a data set of any size: what plots and reports look at."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..data.block import Block
from ..data.chunks import as_partitions
from ..data.scarce import FEWEST_NAMED, holders, scarce_levels
from ..data.source import Source
from ..model.process import Fitted, Process, process_of
from ..model.single import Intensity
from .probes import row_order
from .risk_sets import as_recorded, well_entered
from .turnbull import Turnbull

ROWS = 100_000  # whose sampling error is about the width of a plotted line
_CELLS = 5_000_000  # rows by covariates: 40 MB
_FEWEST_ROWS = 2_000  # however many covariates there are
_LANDMARKS = [0.2, 0.5, 0.85]  # shares of the events
_PAST_SUPPORT = 1.3  # by eye: enough of the thin end of follow-up to show that it is thin


@dataclass(frozen=True)
class Excerpt:
    """Whole subjects. Unless it is `complete`, their weights are raised to stand for those left out."""

    process: Process
    block: Block
    complete: bool
    scarce: Mapping[str, tuple[int, ...]]  # by category: the codes of labels that one or two subjects hold
    source: Source | None = None  # all the data, to fit to again; None for a part of them

    @classmethod
    def of(cls, estimator: Fitted, X: object, y: object = None, rows: int = ROWS) -> "Excerpt":
        """From anything that `fit` takes, in two passes. An excerpt is given back as it is."""
        if isinstance(X, Excerpt):
            return X
        process = process_of(estimator)
        reader = replace(process.reader, weight_scale=1.0 if process.facts.fractional_weights else None)
        facts = replace(process.facts, rows=sys.maxsize)  # these may not be the training rows
        source = Source(as_partitions(X, y, process.encoding.required), reader, facts, process.audit)
        sample = source.sample(min(rows, max(_CELLS // max(len(process.encoding.names), 1), _FEWEST_ROWS)))
        block = as_recorded(sample.block, process.facts)
        if not sample.complete:  # numbers at risk are those of all, and standard errors those of the sample
            block = replace(
                block, weight=block.weight * sample.growth, copies=block.subject_copies[block.subject]
            )
        scale = process.facts.weight_scale if process.facts.fractional_weights else None
        whole = replace(
            source, reader=replace(reader, weight_scale=scale), facts=replace(process.facts, repeats=False)
        )
        found, covariates = scarce_levels(whole), process.encoding.covariates
        scarce = {c.name: (*c.pooled, *found.get(j, ())) for j, c in enumerate(covariates)}
        return cls(process, block, sample.complete, scarce, whole)

    @cached_property
    def representative(self) -> Floats:
        """Coded rows that need no weights, since each appears about as often as its weight asks."""
        weight = self.block.weight
        count = max(len(weight), _FEWEST_ROWS)
        if self.block.copies is None and weight.sum() <= 2 * count:  # frequencies, which can be met exactly
            count = max(round(weight.sum()), len(weight))
        return self.block.x[_even_picks(weight, count)]

    @cached_property
    def span(self) -> tuple[float, float]:
        """What is worth showing: from when a fair number have entered, to just past when few are left."""
        facts, first = self.process.facts, max(well_entered(self.block), self.process.facts.origin)
        nearly_all = _quantiles(self.block.stop, self.block.weight, [0.995])[0]
        ends = [facts.end, first + _PAST_SUPPORT * (facts.supported_end - first), nearly_all]
        return first, min((end for end in ends if end > first), default=facts.end)

    @cached_property
    def landmarks(self) -> Floats:
        """Up to three round times: early, midway and late among the events."""
        block, (first, last) = self.block, self.span
        events = block.event & (block.stop > first) & (block.stop <= last)
        if not events.any():
            return np.array([last])
        if curve := None if block.lower is None else Turnbull(block):
            times = curve.landmarks(_LANDMARKS, first, last)
        else:
            times = _quantiles(block.stop[events], block.weight[events], _LANDMARKS)
        step = 10.0 ** np.floor(np.log10((times - first) / 2))
        rounded = self.process.facts.recording.snap(np.round(times / step) * step)
        usable = (rounded > first) & (rounded <= last) & (curve.determined(rounded) if curve else True)
        return np.unique(np.where(usable, rounded, times))

    def percentiles(self, column: int, shares: list[float]) -> Floats:
        present = ~np.isnan(self.block.x[:, column])
        return np.unique(_quantiles(self.block.x[present, column], self.block.weight[present], shares))

    def take(self, rows: Bools) -> "Excerpt":
        return replace(self, block=self.block.take(rows), source=None)

    def has_enough(self, rows: Bools) -> bool:
        """Whether these rows are of enough subjects to be shown as a group."""
        return bool(holders(self.block, np.where(rows, 0, -1), 1)[0] >= FEWEST_NAMED - 1e-6)

    def of_intensity(self, intensity: Intensity) -> "Excerpt":
        """The rows at risk of one of the process's hazards, for the model of that hazard."""
        return Excerpt(intensity.model, intensity.rows(self.block), self.complete, self.scarce)


def _quantiles(values: Floats, weights: Floats, shares: list[float]) -> Floats:
    return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))


def entrants(block: Block, count: int) -> tuple[Floats, Floats]:
    """The coded first rows of at most `count` subjects who stand for all, and their shares."""
    x, weight = block.x[block.first], block.weight[block.first]
    rows, factor = stand_ins(weight, count if x.shape[1] else 1, row_order(x))
    return x[rows], weight[rows] * factor / (weight[rows] @ factor)


def stand_ins(sizes: Floats, count: int, order: Ints) -> tuple[Ints, Floats]:
    """At most `count` rows, picked evenly along `order` with chances in proportion to `sizes`.

    Also gives the factor by which to raise each one's weight.
    """
    if len(sizes) <= count:
        return np.arange(len(sizes)), np.ones(len(sizes))
    rows, times_picked = np.unique(order[_even_picks(sizes[order], count)], return_counts=True)
    return rows, times_picked * sizes.sum() / (count * sizes[rows])


def _even_picks(sizes: Floats, count: int) -> Ints:
    marks: Floats = (np.arange(count) + 0.5) * sizes.sum() / count
    return np.searchsorted(np.cumsum(sizes), marks)
