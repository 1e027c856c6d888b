"""Repeatable samples and folds, keyed on what subjects' rows contain rather than on their position or id."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, Keys, sum_by
from .block import Block
from .encoding import Encoding
from .facts import Facts
from .keys import column_keys, covariate_keys, keyed_sums, mix
from .repeats import chance_twins

FOLDS = 5  # the customary number: each fold's fit sees four fifths of the data
_BUCKETS = 1 << 16  # of keys, in which large groups of identical subjects show
_CROWDED = 4  # standard deviations above the usual bucket, which chance seldom reaches
# Even follow-up gives at most 2. Far more comes of a few very long ones, which the crude rate does not suit.
_MOST_DESIGN_EFFECT = 3.0
_KEY_COVARIATES = 32  # that every row is keyed on; the others only break ties in a sample
_KEY_RESOLUTION = 2.0**24  # coarse enough that a change of units leaves keys alone
_KEY_OFFSET = 1 + 1 / np.pi  # irrational, so that round values do not fall on a step of the resolution


@dataclass(frozen=True)
class Sample:
    """Subjects in a fixed pseudo-random order, with identical ones merged into weights.

    The weights carry the information that the sample really has, so it can be fitted as if it were the data.
    """

    block: Block
    fold: Ints  # each row's fold, from 0 to FOLDS - 1; a subject or cluster lies in one
    growth: float  # weights times this stand for the whole data
    complete: bool
    uneventful_share: float = 1.0  # the chance of keeping a subject without events, over that of one with
    design_effect: float = 1.0  # by about how much the weights of those subjects overstate its information


@dataclass(frozen=True)
class Sampler:
    """Keeps each subject with a chance that depends on its content alone."""

    encoding: Encoding
    facts: Facts
    order: tuple[int, ...]  # of the covariates
    rates: tuple[float, float] = (1.0, 1.0)  # for subjects without events, and with
    crowding: Floats | None = None  # by key bucket: how many subjects share the commonest content

    def keys(self, block: Block, covariates: int = _KEY_COVARIATES) -> Keys:
        """A pseudo-random number for each subject, from its outcome and its first covariates in `order`."""
        facts, known = self.facts, self.encoding.covariates
        times = [block.start, block.stop, *[block.survived_to] * facts.intervals]
        scaled = [_in_steps(values, facts.origin, facts.end) for values in times]
        columns = chain(
            [codes for codes in (block.event, block.competing, block.to_state) if codes is not None],
            scaled,
            (_in_steps(block.x[:, j], known[j].low, known[j].high) for j in self.order[:covariates]),
        )
        return mix(block.by_subject(column_keys(columns, len(block))))

    def census(self, block: Block) -> tuple[Floats, Floats, int]:
        """The weight in each key bucket, the rows of subjects without and with events, and the subjects."""
        buckets = sum_by(_bucket(self.keys(block)), block.weight[block.first], groups=_BUCKETS)[0]
        strata = np.bincount(_has_event(block)[block.subject], minlength=2).astype(np.float64)
        return buckets, strata, len(block.first)

    def thinning(self, rows: int, buckets: Floats, strata: Floats, subjects: int) -> "Sampler":
        """A sampler for about this many rows, from the sum of every block's `census`."""
        if rows >= strata.sum():
            return self
        # Identical subjects share a key and are kept or lost together, so a large group must be kept.
        buckets = buckets * (subjects / buckets.sum())
        usual = np.median(buckets)
        crowding = np.maximum(buckets - usual - _CROWDED * (np.sqrt(usual) + 1), 1.0)
        return replace(self, rates=stratum_rates(rows, strata), crowding=crowding)

    def draw(self, block: Block) -> Block:
        """The block's sampled subjects, with identical ones merged, weighted to stand for the whole block."""
        if self.crowding is not None:
            chance = self._chances(block, keys := self.keys(block))
            kept = (keys >> np.uint64(16)) < chance * 2.0**48
            block = block.scaled(1 / chance[block.subject]).take(kept[block.subject])
        return merge_identical(block)

    def _chances(self, block: Block, keys: Keys) -> Floats:
        crowding = 1.0 if self.crowding is None else self.crowding[_bucket(keys)]
        return np.asarray(np.minimum(np.array(self.rates)[_has_event(block)] * crowding, 1.0))

    def _design_effect(self, block: Block, keys: Keys) -> float:
        """A subject that stands for several adds the noise of its expected events."""
        excess = np.maximum(self.rates[1] / self._chances(block, keys) - 1, 0.0)
        expected = self.facts.crude_rate * block.by_subject(block.stop - block.start)
        noise = float(block.weight[block.first] @ (excess * expected**2)) / self.facts.events
        return min(1 + noise, _MOST_DESIGN_EFFECT)

    def arrange(self, parts: list[Block]) -> Sample:
        """Join what each block gave, put the subjects in key order, and deal them into folds."""
        block = merge_identical(Block.join(parts)) if len(parts) > 1 else parts[0]
        first, keys, rates = block.first, self.keys(block), np.array(self.rates)
        design_effect = self._design_effect(block, keys)
        if (
            len(self.order) > _KEY_COVARIATES
            and (tied := pd.Series(keys).duplicated(keep=False).to_numpy()).any()
        ):
            keys[tied] = self.keys(block.take(tied[block.subject]), len(self.order))
        last = [] if block.cluster is None else [block.cluster[first]]
        order = np.lexsort((*last, block.weight[first], block.stop[first], keys, _has_event(block)))
        block = block.take(block.subject_rows(order))
        if self.facts.repeats:
            growth = 1 / rates[_has_event(block)]
            copies = np.where(chance_twins(block, growth)[0] < 1, growth, block.subject_copies)
            block = replace(block, copies=copies[block.subject])
        if block.cluster is not None and np.ptp(block.cluster):
            fold = (block.cluster % np.uint64(FOLDS)).astype(np.int64)
        else:
            block, fold = _deal(block, rates[_has_event(block)])
        without, eventful = self.rates
        complete, share = self.crowding is None, min(without / eventful, 1.0)
        return Sample(block.scaled(eventful), fold, 1 / eventful, complete, share, design_effect)

    def cluster_contents(self, block: Block) -> tuple[Keys, Keys]:
        """The block's clusters, and for each a number that adds up over its subjects."""
        assert block.cluster is not None
        return keyed_sums(
            block.cluster[block.first], self.keys(block) * block.subject_copies.astype(np.uint64)
        )


def stratum_rates(rows: int, strata: Floats) -> tuple[float, float]:
    """The chances of keeping subjects without and with events, given each kind's rows.

    Events carry the information, so their subjects get at least half the room.
    """
    without, with_events = strata.tolist()
    room = min(with_events, max(rows / 2, rows - without, rows * with_events / (without + with_events)))
    return (rows - room) / without if without else 1.0, room / with_events if with_events else 1.0


def _deal(block: Block, rate: Floats) -> tuple[Block, Ints]:
    """Deal subjects to folds in turn. One that stands for several drawn subjects is shared among them."""
    drawn = np.maximum(np.rint(block.subject_copies * rate), 1).astype(np.int64)
    fold = np.arange(len(drawn)) % FOLDS
    several = drawn > 1
    if not several.any():
        return block, fold[block.subject]
    counts = np.eye(FOLDS, dtype=np.int64)[fold]
    counts[several] = np.random.default_rng(0).multinomial(drawn[several], np.full(FOLDS, 1 / FOLDS))
    subjects, fold = np.nonzero(counts)
    share = counts[subjects, fold] / drawn[subjects]
    block = block.take(block.subject_rows(subjects))
    return block.scaled(share[block.subject]), fold[block.subject]


def merge_identical(block: Block) -> Block:
    if len(block) < 2:
        return block
    copies = block.subject_copies
    # Copies add up, so only the weight of one copy tells subjects apart.
    content = replace(block, weight=block.weight / copies[block.subject], copies=None).columns()
    key = covariate_keys(content.pop("x")) + column_keys(content.values(), len(block))
    _, kept, group = np.unique(block.by_subject(mix(key)), return_index=True, return_inverse=True)
    if len(kept) == len(group):
        return block
    block = block.take(block.subject_rows(kept))
    return block.scaled((np.bincount(group, copies) / copies[kept])[block.subject])


def _in_steps(values: Floats, low: float, high: float) -> Keys:
    """Each value's place in its range as a whole number, or 0 where it is missing."""
    return np.fmax((values - low) * (_KEY_RESOLUTION / ((high - low) or 1.0)) + _KEY_OFFSET, 0).astype(
        np.uint64
    )


def _has_event(block: Block) -> Ints:
    events: Ints = block.by_subject(block.event.astype(np.int64))
    return np.minimum(events, 1)


def _bucket(keys: Keys) -> Ints:
    return (keys % np.uint64(_BUCKETS)).astype(np.int64)
