"""Covariates that give away the follow-up time.

An honest predictor ranks the events, and says little about who is censored when. An enrolment date does the
opposite. A covariate that was measured at the end of follow-up ranks both, and in the same direction.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from .audit import Audit
from .block import Block
from .encoding import Encoding

# The subjects sampled, the exits of each kind, and the comparisons of each kind. A concordance then has an
# error near 0.02, and the search takes milliseconds.
_SUBJECTS, _EXITS, _COMPARISONS = 1000, 200, 2000
_FEWEST_EXITS = 15  # fewer can fall in order by chance
# A normal covariate needs a hazard ratio of 3 a standard deviation to reach this concordance, for the events
# and for censoring too. The margin, over the root of the exits, is about two standard errors.
_STRONG, _MARGIN = 0.72, 0.5
# The share of comparisons out of order in what is all but a copy of the time. Without censored rows to
# confirm it, it must be nearer still, since an honest predictor can be very strong.
_NEAR_COPY, _COPY = 0.05, 0.002
# A covariate with fewer values may be a stress at which tests both fail and are stopped early, so it must be
# a copy, in so far as its values differ. They must do so in this share of comparisons.
_MANY_VALUES, _DECIDED = 10, 0.3
# To keep wide data cheap: every so many comparisons rank the covariates, so many of them are judged, and the
# first few are combined with each of those.
_THINNING, _CANDIDATES, _LEADS = 7, 50, 4
_COLUMNS_AT_ONCE = 500
_COMBINATIONS = np.divide, np.multiply, np.subtract, np.add


@dataclass(frozen=True)
class Exits:
    """Evenly picked subjects, each as one row. A covariate that changes within a subject is missing."""

    anyone: tuple[Block, ...]
    with_event: tuple[Block, ...]

    @classmethod
    def of(cls, audit: Audit, block: Block) -> "Exits":
        last = np.flatnonzero(block.closes)
        anyone = np.arange(0, len(last), max(audit.subjects // _SUBJECTS, 1))
        with_event = np.flatnonzero(block.event[last])[:: max(audit.events // _EXITS, 1)]
        return cls(*((_spells(block, block.first[k], last[k]),) for k in (anyone, with_event)))

    def __add__(self, other: "Exits") -> "Exits":
        return Exits(self.anyone + other.anyone, self.with_event + other.with_event)


def _spells(block: Block, first: Ints, last: Ints) -> Block:
    x, ones, longer = block.x[last], np.ones(len(last)), first < last
    x[longer] = np.where(block.x[first[longer]] == x[longer], x[longer], np.nan)
    return Block(block.start[first], block.stop[last], block.leaves[last], ones, x, ones > 0)


class _Comparisons(NamedTuple):
    """Pairs of subjects, of whom the second was at risk when the first left, and stayed longer."""

    early: Ints
    late: Ints
    exits: int

    @classmethod
    def of(cls, start: Floats, stop: Floats, leavers: Ints, pool: int) -> "_Comparisons":
        leavers = leavers[_evenly(len(leavers), _EXITS)]
        outlasts = (start[:pool] < stop[leavers, None]) & (stop[leavers, None] < stop[:pool])
        pairs = np.flatnonzero(outlasts)
        early, late = np.divmod(pairs[_evenly(len(pairs), _COMPARISONS)], pool)
        return cls(leavers[early], late, int(min(outlasts.any(axis=1).sum(), outlasts.any(axis=0).sum())))

    def shares(self, x: Floats) -> Floats:
        """Shape (2, columns): how often the one who stayed has the greater value, and the less."""
        early, late = x[self.early], x[self.late]
        return np.asarray(np.sum([late > early, late < early], axis=1) / max(len(early), 1))


def _evenly(size: int, most: int) -> Ints:
    return np.arange(min(size, most)) * size // max(min(size, most), 1)


def find_giveaways(exits: Exits, encoding: Encoding) -> tuple[tuple[str, ...], ...]:
    """Each covariate that gives away the time alone, and each pair that does so together."""
    pool, rows = sum(map(len, exits.anyone)), Block.join(exits.anyone + exits.with_event)
    if len(rows) - pool < _FEWEST_EXITS or not encoding.covariates:
        return ()
    found = _search(rows, pool, encoding, own_clock=True)
    if np.ptp(rows.start):
        since_entry = replace(rows, start=0 * rows.start, stop=rows.stop - rows.start)
        found += _search(since_entry, pool, encoding, own_clock=False)
    # Of covariates in several findings, the shortest says enough.
    kept = {each for each in found if len(each) == 1 or not any((j,) in found for j in each)}
    return tuple(sorted(tuple(encoding.names[j] for j in each) for each in kept))


def _search(rows: Block, pool: int, encoding: Encoding, own_clock: bool) -> list[tuple[int, ...]]:
    """On the time since entry only copies count, as the age at entry honestly ranks both kinds of exit."""
    leavers = np.arange(pool, len(rows)), np.flatnonzero(~rows.event[:pool])
    events, censorings = (_Comparisons.of(rows.start, rows.stop, each, pool) for each in leavers)
    if events.exits < _FEWEST_EXITS:
        return []
    numeric = np.array([c.levels is None for c in encoding.covariates])

    def ranking(columns: Ints) -> Floats:
        x = rows.x[:, columns]
        for k in np.flatnonzero(~numeric[columns]):
            x[:, k] = _level_times(x[:, k], rows.stop)
        return x

    glance = events._replace(early=events.early[::_THINNING], late=events.late[::_THINNING])
    batches = np.array_split(np.arange(len(numeric)), len(numeric) // _COLUMNS_AT_ONCE + 1)
    shares = np.hstack([glance.shares(ranking(batch)) for batch in batches])
    columns = np.argsort(-np.abs(np.subtract(*shares)), kind="stable")[:_CANDIDATES]
    x, numeric = ranking(columns), numeric[columns]
    measured = numeric & ((np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0) >= _MANY_VALUES)
    singles = _accused(x, events, censorings, measured, own_clock)
    found: list[tuple[int, ...]] = [(j,) for j in columns[singles].tolist()]
    partners = np.flatnonzero(numeric)
    for lead in np.flatnonzero(measured)[:_LEADS]:
        with np.errstate(all="ignore"):
            combined = np.hstack([combine(x[:, [lead]], x[:, partners]) for combine in _COMBINATIONS])
        accused = _accused(combined, events, censorings, np.True_, False).reshape(-1, len(partners))
        found += [tuple(np.unique(columns[[lead, j]]).tolist()) for j in partners[accused.any(axis=0)]]
    return found


def _level_times(codes: Floats, stop: Floats) -> Floats:
    """Each row's level as its mean time, to find bands of the time. Small levels would fit any times."""
    _, level, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return np.where(counts >= _FEWEST_EXITS, np.bincount(level, stop) / counts, np.nan)[level]


def _accused(
    x: Floats, events: _Comparisons, censorings: _Comparisons, measured: Bools | np.bool_, loosely: bool
) -> Bools:
    shares = np.array([events.shares(x), censorings.shares(x)])
    agree, disagree = np.where(shares[0, 0] >= shares[0, 1], shares, shares[:, ::-1]).swapaxes(0, 1)
    concordance = (1 + agree - disagree) / 2
    if censorings.exits < _FEWEST_EXITS:
        return np.asarray(measured & (disagree[0] <= _COPY) & (concordance[0] >= 1 - _NEAR_COPY))
    needed = _STRONG + _MARGIN / np.sqrt([[events.exits], [censorings.exits]]) if loosely else 1 - _NEAR_COPY
    copies = ((disagree <= _COPY) & (agree >= _DECIDED)).all(axis=0)
    return np.asarray(copies | (measured & (concordance >= needed).all(axis=0)))
