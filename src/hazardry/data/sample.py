"""Repeatable samples and folds, keyed on what subjects' rows contain rather than on their position or id."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, Keys, sum_by
from .block import Block
from .encoding import Encoding
from .facts import Facts

FOLDS = 5
_BUCKETS = 1 << 16
_KEY_COVARIATES = 32
_HASHED_COLUMNS = 256  # at a time, so that wide data are not copied whole
_KEY_RESOLUTION = 2.0**24  # coarse enough that a change of units leaves keys alone


@dataclass(frozen=True)
class Sample:
    """Subjects in a fixed pseudo-random order, with identical ones merged into weights."""

    block: Block  # weights are scaled up to stand for the whole data
    fold: Ints  # each row's fold, from 0 to FOLDS - 1; a subject or cluster lies in one
    copies: Floats  # how many independent subjects each row stands for
    # Weights times this carry the information that the sample really has. It is 1 for a complete sample.
    scale: float
    complete: bool

    @property
    def standalone(self) -> Block:
        """The rows with weights fit for treating the sample as the data."""
        return self.block if self.complete else replace(self.block, weight=self.block.weight * self.scale)

    def multipliers(self, count: int) -> Iterator[Floats]:
        """Yield bootstrap factors for the row weights: mean 1, and shared within a subject or cluster."""
        rng, block = np.random.default_rng(1), self.block
        units = block.units
        shape = self.copies[block.first] if block.cluster is None else np.ones(units.max() + 1)
        for _ in range(count):
            yield (rng.standard_gamma(shape) / shape)[units]


@dataclass(frozen=True)
class Sampler:
    """Keeps each subject with a chance that depends on its content alone."""

    encoding: Encoding
    facts: Facts
    rates: tuple[float, float] = (1.0, 1.0)  # for subjects without events, and with
    crowding: Floats | None = None  # by key bucket: how many subjects share the commonest content

    def keys(self, block: Block) -> Keys:
        """A pseudo-random number for each subject."""
        facts = self.facts
        columns = [(block.start, facts.origin, facts.end), (block.stop, facts.origin, facts.end)]
        covariates = self.encoding.covariates[:_KEY_COVARIATES]
        columns += [(block.x[:, j], covariate.low, covariate.high) for j, covariate in enumerate(covariates)]
        key = block.event.astype(np.uint64)
        for position, (values, low, high) in enumerate(columns):
            if position < 2 or covariates[position - 2].levels is None:
                unit = (values - low) * (_KEY_RESOLUTION / ((high - low) or 1.0)) + 1.318309886
            else:
                unit = values + 1
            key = _mix(key + np.fmax(unit, 0).astype(np.uint64))
        return _mix(block.by_subject(key))

    def census(self, block: Block) -> tuple[Floats, Floats, int]:
        """The weight in each key bucket, the rows of subjects without and with events, and the subjects."""
        buckets = sum_by(_bucket(self.keys(block)), block.weight[block.first], groups=_BUCKETS)[0]
        strata = np.bincount(_has_event(block)[block.subject], minlength=2).astype(np.float64)
        return buckets, strata, len(block.first)

    def thinning(self, rows: int, buckets: Floats, strata: Floats, subjects: int) -> "Sampler":
        """A sampler for about this many rows, from the sum of every block's `census`."""
        # Identical subjects share a key and are kept or lost together, so a large group must be kept.
        buckets = buckets * (subjects / buckets.sum())
        usual = np.median(buckets)
        crowding = np.maximum(buckets - usual - 4 * np.sqrt(usual) - 4, 1.0)
        return replace(self, rates=stratum_rates(rows, strata), crowding=crowding)

    def draw(self, block: Block) -> tuple[Block, Floats]:
        """The block's sampled subjects, identical ones merged, and how many subjects each stands for."""
        copies = np.ones(len(block.first)) if self.facts.fractional_weights else block.weight[block.first]
        if self.crowding is not None:
            keys = self.keys(block)
            chance = np.minimum(np.array(self.rates)[_has_event(block)] * self.crowding[_bucket(keys)], 1.0)
            kept = (keys >> np.uint64(16)) < chance * 2.0**48
            block = replace(block, weight=block.weight / chance[block.subject]).take(kept[block.subject])
            copies = (copies / chance)[kept]
        return _merge_identical(block, copies, self.facts.fractional_weights)


def stratum_rates(rows: int, strata: Floats) -> tuple[float, float]:
    """The chances of keeping subjects without and with events, given each kind's rows.

    Events carry the information, so their subjects get at least half the room.
    """
    without, with_events = strata.tolist()
    if rows >= without + with_events:
        return 1.0, 1.0
    room = min(with_events, max(rows / 2, rows - without, rows * with_events / (without + with_events)))
    return (rows - room) / without if without else 1.0, room / with_events if with_events else 1.0


def arrange(parts: list[tuple[Block, Floats]], sampler: Sampler) -> Sample:
    """Join what each block gave, put the subjects in key order, and deal them into folds."""
    block, copies = Block.join([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
    if len(parts) > 1:
        block, copies = _merge_identical(block, copies, sampler.facts.fractional_weights)
    keys = sampler.keys(block)
    order = np.lexsort((block.weight[block.first], block.stop[block.first], keys, _has_event(block)))
    block, copies, keys = block.take(block.subject_rows(order)), copies[order], keys[order]
    scale = sampler.rates[1]
    if block.cluster is not None:
        block = replace(block, cluster=_cluster_ranks(block, keys))
    if block.cluster is not None and block.cluster.max() > 0:
        fold = (block.cluster % np.uint64(FOLDS)).astype(np.int64)
    else:
        block, copies, fold = _deal(block, copies, np.array(sampler.rates)[_has_event(block)])
    return Sample(block, fold, copies[block.subject], scale, sampler.crowding is None)


def _cluster_ranks(block: Block, keys: Keys) -> Keys:
    """Number the clusters by their content, so that their labels do not matter."""
    units = block.units
    sums = np.zeros(units.max() + 1, dtype=np.uint64)
    np.add.at(sums, units[block.first], keys)
    return np.argsort(np.argsort(sums, kind="stable")).astype(np.uint64)[units]


def _deal(block: Block, copies: Floats, rate: Floats) -> tuple[Block, Floats, Ints]:
    """Deal subjects to folds in turn. One that stands for several drawn subjects is shared among them."""
    drawn = np.maximum(np.rint(copies * rate), 1).astype(np.int64)
    fold = np.arange(len(drawn)) % FOLDS
    several = drawn > 1
    if not several.any():
        return block, copies, fold[block.subject]
    counts = np.eye(FOLDS, dtype=np.int64)[fold]
    counts[several] = np.random.default_rng(0).multinomial(drawn[several], np.full(FOLDS, 1 / FOLDS))
    subjects, fold = np.nonzero(counts)
    share = counts[subjects, fold] / drawn[subjects]
    block = block.take(block.subject_rows(subjects))
    return (
        replace(block, weight=block.weight * share[block.subject]),
        copies[subjects] * share,
        fold[block.subject],
    )


def _merge_identical(block: Block, copies: Floats, fractional: bool) -> tuple[Block, Floats]:
    if len(block) < 2:
        return block, copies
    weight = block.weight[block.first]
    # Frequencies add up, so only their pattern within a subject tells subjects apart.
    pattern = block.weight if fractional else block.weight / weight[block.subject]
    key = block.event.astype(np.uint64) if block.cluster is None else block.cluster + block.event
    if block.competing is not None:
        key = key + np.uint64(2) * block.competing
    for values in (block.start, block.stop, pattern):
        key = _mix(key + values.view(np.uint64))
    for first in range(0, block.x.shape[1], _HASHED_COLUMNS):
        bits = np.nan_to_num(block.x[:, first : first + _HASHED_COLUMNS], nan=np.inf).view(np.uint64)
        key = key + _mix(bits + _mix(np.arange(first, first + bits.shape[1], dtype=np.uint64))).sum(axis=1)
    key = _mix(key)
    _, kept, group = np.unique(block.by_subject(key), return_index=True, return_inverse=True)
    if len(kept) == len(group):
        return block, copies
    growth = np.bincount(group, weight) / weight[kept]
    block = block.take(block.subject_rows(kept))
    return replace(block, weight=block.weight * growth[block.subject]), sum_by(group, copies)[0]


def _has_event(block: Block) -> Ints:
    events: Ints = block.by_subject(block.event.astype(np.int64))
    return np.minimum(events, 1)


def _bucket(keys: Keys) -> Ints:
    return (keys % np.uint64(_BUCKETS)).astype(np.int64)


def _mix(key: Keys) -> Keys:
    """Scramble 64-bit numbers (the SplitMix64 finaliser)."""
    key = key + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        key ^= key >> np.uint64(shift)
        key *= np.uint64(factor)
    return key ^ (key >> np.uint64(31))
