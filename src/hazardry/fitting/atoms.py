"""Atoms: instants with many events, such as day 0, a renewal or the end of a term. Each gets a cell."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Bools, Floats, Ints, sum_by
from ..data.block import Block
from ..data.facts import Facts
from ..numerics.cells import cell_of
from ..numerics.ties import distinct, rounding

_NEIGHBOURS = 5  # on each side. Their median is unmoved by two other spikes, as with quarterly renewals.
_EFFICIENCY = 0.64  # of a median against a mean
# The gain in log-likelihood from giving a time its own rate: 4.2 standard errors, which chance reaches once
# in 75,000 tries. Groups bring ten times as many tries.
_GAIN, _GROUP_COST, _FEWEST_EVENTS = 9.0, 2.3, 3
# A group has only one end, so that is one try, not hundreds. There two events, even weighted, can be a spike.
_ENDING_BONUS, _FEWEST_AT_END, _RECENT = 4.0, 1.5, 3
_TRIES = 700  # recording steps for which that is one false spike in a hundred fits; fewer need less
_MOST_BONUS = 6.0  # which leaves 2.4 standard errors
_SAME_DAY_SHARE = 0.02  # of the subjects: fewer events of zero length make too little bias to see
_LEAST_RATIO = 1.4  # smaller bumps are left to the smooth terms
_MOST_ATOMS = 64  # five years of monthly spikes
_FEW_TIMES = 100  # of events: among more, a spike has lone neighbours enough
_FEW_VALUES, _GROUPED_COVARIATES = 12, 50  # a spike may show in one group alone


def find_atoms(block: Block, facts: Facts, same_day: bool) -> Floats:
    """The bounds of each atom's cell, in order. `same_day` says that some events had zero length."""
    rows = np.flatnonzero(block.event & (block.survived_to == block.stop) if facts.intervals else block.event)
    stops = np.sort(block.stop[rows])
    fresh = distinct(stops, facts.origin)
    slot, times = np.cumsum(fresh) - 1, stops[np.roll(fresh, -1)]
    if (
        block.x.shape[1] or block.copies is not None or np.ptp(block.weight)
    ):  # or any row would do for any time
        rows = rows[np.argsort(block.stop[rows])]
    # A row that stands for many is still one piece of evidence that they tie.
    weight = block.weight if block.copies is None else np.minimum(block.weight, block.copies)
    evidence = weight[rows]
    most = np.bincount(slot, evidence, 1).max()
    endings = list(_endings(block, facts)) if most >= _FEWEST_AT_END else []
    if most < _FEWEST_EVENTS and not endings:
        return np.empty((0, 2))
    gains = np.zeros(len(times))
    for k, group in enumerate(_groups(block.x if facts.recording.grouped else block.x[:, :0], rows)):
        counts = sum_by(slot[group[rows]], evidence[group[rows]], groups=len(times))[0]
        if len(seen := np.flatnonzero(counts)) and counts.max() >= _FEWEST_EVENTS:
            own, cost = _gains(times[seen], counts[seen], facts), _GROUP_COST * (k > 0)
            if facts.recording.grouped and own.max() > cost:
                at_risk = np.maximum(_at_risk(block, weight * group, times[seen], facts), counts[seen])
                own = np.minimum(own, _gains(times[seen], counts[seen], facts, at_risk))
            gains[seen] = np.maximum(gains[seen], own - cost)
    if not facts.recording.grouped and 0 < len(rest := np.flatnonzero(gains <= _GAIN)) < len(times):
        # Among few lone events a spike's neighbours are other spikes, so the rest are judged without them.
        gains[rest] = _gains(times[rest], sum_by(slot, evidence)[0, rest], facts)
    if not facts.recording.grouped:
        gains = np.maximum(gains, _gains_among_lone(sum_by(slot, evidence)[0], block, facts))
    if same_day and times[0] <= _same_day_end(facts):  # sharing the first step's cell would bias that step
        share = block.weight[rows[slot == 0]].sum() / facts.subjects
        if share >= _SAME_DAY_SHARE and evidence[slot == 0].sum() >= _FEWEST_EVENTS:
            gains[0] = np.inf
    if facts.recording.anchor is not None:
        gains += max(np.log(_TRIES * facts.recording.step / (facts.end - facts.origin)), 0.0)
    for time, gain in endings:
        place = np.searchsorted(times, time)
        gains[place] = max(gains[place], gain)
    gains += _renewal_bonus(times, times[gains > _GAIN], facts)
    clearest = np.argsort(-gains.round(6), kind="stable")[: min(np.count_nonzero(gains > _GAIN), _MOST_ATOMS)]
    upper = times[np.sort(clearest)]
    lower = np.maximum(
        facts.recording.previous(upper) if facts.recording.grouped else upper - facts.instant, facts.origin
    )
    if same_day and len(upper) and upper[0] <= _same_day_end(facts):
        lower[0], upper[0] = facts.origin, facts.origin
    upper, first = np.unique(np.maximum(upper, facts.origin + facts.instant), return_index=True)
    lower = lower[first]
    bounds = np.c_[np.maximum(lower, np.r_[0.0, upper][:-1]), upper]
    late = np.minimum(bounds + rounding(bounds, bounds), facts.end)  # a hair late, as all edges are
    return np.asarray(np.where(bounds > facts.origin, late, bounds))


def _at_risk(block: Block, weight: Floats, times: Floats, facts: Facts) -> Floats:
    rows, early = np.flatnonzero(weight), times - facts.recording.step / 4
    entered, left = (
        np.bincount(np.searchsorted(early, ends[rows]), weight[rows], len(times) + 1)
        for ends in (block.start, block.stop)
    )
    return np.cumsum(entered - left)[:-1]


def _gains_among_lone(counts: Floats, block: Block, facts: Facts) -> Floats:
    """Where a few ties hold most events, the exits that tie with none still show that times are exact."""
    gains, tied = np.zeros(len(counts)), np.flatnonzero(counts > 1.5)
    if len(tied) <= _FEW_VALUES and len(counts) <= _FEW_TIMES:
        ties = np.unique(
            block.stop[block.closes & ~block.leaves & (block.stop < facts.end)], return_counts=True
        )[1]
        others = np.r_[np.delete(counts, tied), ties[:_FEW_TIMES]]
        for k in tied if len(others) else ():
            both = np.r_[counts[k], np.sort(others)]
            gains[k] = _gains(np.arange(len(both), dtype=np.float64), both, facts)[0]
    return gains


def _endings(block: Block, facts: Facts) -> Iterator[tuple[float, float]]:
    """Each time at which all who were left in some groups had the event together, with its gain.

    A few subjects can show a term that nobody outlasts, though so few events would make no other spike.
    """
    exact = block.event & (block.survived_to == block.stop) if facts.intervals else block.event
    evidence = block.weight if block.copies is None else np.minimum(block.weight, block.copies)
    for k, band in enumerate([np.zeros(len(block), np.int64), *_bands(block.x)]):
        ends = np.full(band.max() + 1, facts.origin)
        np.maximum.at(ends, band, block.stop)
        last = block.stop >= (ends - rounding(ends, facts.origin))[band]
        emptied = np.bincount(band[last], ~exact[last], len(ends)) == 0
        for end in np.unique(ends[emptied & (ends > facts.origin)]):
            rows = (emptied & (np.abs(ends - end) <= rounding(end, facts.origin)))[band]
            if (others := evidence[rows & last].sum() - 1) < _FEWEST_AT_END - 1:  # someone is always last
                continue
            # The chance of leaving in one step, from the last few times with events: it may have been rising.
            earlier = np.unique(block.stop[rows & block.event & ~last])
            since = earlier[-_RECENT] if len(earlier) >= _RECENT else facts.origin
            rows &= block.stop > since
            exposure = evidence[rows] @ (block.stop - np.maximum(block.start, since))[rows]
            rate = (evidence[rows & block.event & ~last].sum() + 1) / exposure
            step = max(end - facts.recording.previous(np.array([end]))[0], facts.instant)
            yield end, -others * np.log(min(rate * step, 1.0)) + _ENDING_BONUS - _GROUP_COST * (k > 0)


def _renewal_bonus(times: Floats, spikes: Floats, facts: Facts) -> Floats:
    """Whole multiples of a spike's time are few tries, so less evidence will do, as when few are left."""
    step = facts.recording.step if facts.recording.grouped else facts.instant
    periods = spikes[spikes > step][:_MOST_ATOMS]
    due = np.abs(times[:, None] - periods * np.rint(times[:, None] / periods)) < step / 2
    return np.asarray((due * np.minimum(np.log(periods / step), _MOST_BONUS)).max(axis=1, initial=0.0))


def _bands(x: Floats, events: Ints | None = None) -> Iterator[Ints]:
    """For each covariate with few values, each row's number among them.

    Given the rows with `events`, their values are those that count, and any other covariate is cut in thirds.
    """
    for values in x.T if x.shape[1] <= _GROUPED_COVARIATES else ():
        if events is None and len(np.unique(values[: 10 * _FEW_VALUES])) > _FEW_VALUES:
            continue  # which spares a sort of all the rows
        values = np.nan_to_num(values, nan=np.inf)
        if len(cuts := np.unique(values if events is None else values[events])) <= _FEW_VALUES:
            yield np.searchsorted(cuts, values)
        elif events is not None:
            yield np.searchsorted(np.quantile(cuts, [1 / 3, 2 / 3], method="lower"), values)


def _groups(x: Floats, events: Ints) -> Iterator[Bools]:
    """Everyone, then each value of a covariate that has few, and the thirds of any other."""
    yield np.ones(len(x), dtype=bool)
    for band in _bands(x, events):
        yield from (band == k for k in np.unique(band[events]))


def _gains(times: Floats, counts: Floats, facts: Facts, at_risk: Floats | float = 1.0) -> Floats:
    """How far each count lies above what its neighbours on the busier side lead one to expect.

    With the numbers `at_risk`, rates are compared: after a jump the counts soon fall, as fewer are left.
    """
    if facts.recording.grouped:
        widths = np.maximum(times - facts.recording.previous(times), facts.recording.step)
        gaps = np.maximum(np.diff(times, prepend=facts.origin), widths)
        usual = _busier_side(counts / gaps / at_risk) * at_risk
        if len(times) > 1 and gaps[0] == widths[0]:  # a falling hazard is highest at first
            usual[0] = max(usual[0], _LEAST_RATIO * counts[1] / gaps[1])
        expected = np.maximum(usual * widths, widths / (facts.end - facts.origin) / 2)
    else:  # a time ties by chance about half as often as one event is expected in its unknown step
        usual, tied = _busier_side(counts, beyond=1.0), counts > 1.5
        nearby = np.convolve(tied, np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS] - tied
        expected = np.where(
            usual > 1.5, usual, np.maximum(nearby / _NEIGHBOURS, 2 * tied.sum() / (len(times) + 10))
        )
    # The count against the neighbours' total, as a binomial, since what they lead one to expect is noisy too.
    others = _EFFICIENCY * _NEIGHBOURS * np.maximum(expected, 1.0)
    growth = (counts + others) / (expected + others)
    gains = counts * np.log(counts / np.maximum(expected, 1e-9) / growth) - others * np.log(growth)
    return np.where(counts >= np.maximum(_LEAST_RATIO * expected, _FEWEST_EVENTS), gains, 0.0)


def _busier_side(values: Floats, beyond: float = np.inf) -> Floats:
    """The median of each value's neighbours before it or after it, whichever is greater.

    `beyond` stands in for neighbours past the ends, if it is finite.
    """
    windows = np.sort(sliding_window_view(np.pad(values, _NEIGHBOURS, constant_values=beyond), _NEIGHBOURS))
    medians = windows[np.arange(len(windows)), (np.isfinite(windows).sum(axis=1) - 1) // 2]
    medians[np.isinf(medians)] = 0.0
    return np.asarray(np.maximum(medians[: len(values)], medians[_NEIGHBOURS + 1 :]))


def _same_day_end(facts: Facts) -> float:
    end = facts.origin + facts.recording.step / 2
    return end + float(rounding(end, facts.origin))


def place_in_atoms(facts: Facts, same_day: bool, block: Block) -> Block:
    """The rows with each exit at an atom known only to lie in its cell, so that any share can leave."""
    atoms, origin = facts.atoms, facts.origin
    start, stop, lower = block.start, block.stop, block.stop if block.lower is None else block.lower
    if same_day and atoms[0, 1] <= (end := _same_day_end(facts)):
        # Half a step is too long for an instant: it would halve the time left for the first step's events.
        share = (atoms[0, 1] - origin) / (end - origin)
        start, stop = (np.where(t <= end, origin + (t - origin) * share, t) for t in (start, stop))
        lower = np.minimum(
            lower if facts.intervals else np.where(stop > end, np.maximum(lower, atoms[0, 1]), lower), stop
        )
    atom = np.minimum(np.searchsorted(atoms[:, 1], stop), len(atoms) - 1)
    inside = block.leaves & (atoms[atom, 0] < stop) & (stop <= atoms[atom, 1])
    lower = np.where(inside, np.minimum(lower, np.maximum(atoms[atom, 0], start)), lower)
    if facts.recurrent:
        return replace(block, start=start, stop=stop, lower=None)
    early = inside & (stop < atoms[atom, 1] - 2 * rounding(stop, stop))
    return replace(block, start=start, stop=np.where(early, atoms[atom, 1], stop), lower=lower)


def with_atom_edges(edges: Floats, atoms: Floats) -> Floats:
    """The edges with each atom as one cell."""
    slack = 10 * rounding(edges[-1], edges[0])
    clear = ~((edges[:, None] > atoms[:, 0] - slack) & (edges[:, None] < atoms[:, 1] + slack)).any(axis=1)
    inner = np.unique(np.r_[edges[clear], atoms.ravel()])
    inner = inner[(np.diff(inner, prepend=edges[0]) > slack) & (inner < edges[-1] - slack)]
    return np.concatenate([edges[:1], inner, edges[-1:]])


def atom_cells(edges: Floats, atoms: Floats) -> Ints:
    """Which cells are atoms. If all were, none would stand out."""
    cells = np.unique(cell_of(edges, atoms.mean(axis=1)))
    return cells if len(cells) < len(edges) - 1 else cells[:0]
