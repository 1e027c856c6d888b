"""The last step of the default: where a group's own data contradict the mixture, the mixture gives way.

Weights go by the likelihood of all rows, and priors by what is usual, so neither minds much being wrong about
a few subjects or a few days. Each group gets a small prior chance of a factor of its own, for all time or a
stretch of it, and the hazard moves by the posterior mean.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from ...arrays import Bools, Floats
from ...data.block import PIECE_ROWS
from ...fitting.atoms import atom_cells
from ...fitting.likelihood import RowHazards, cell_derivatives, event_values
from ...fitting.scoring import mean_hazards
from ...fitting.units import Units
from ...fitting.workspace import Subsample
from ...model.fit import Fit
from ...numerics.cells import cell_of
from ...numerics.slabs import log_mean
from ..terms.stretches import SPREAD, likeliest_stretch, rough_evidence
from .adjusted import CERTAIN_MASS, Adjustment
from .groups import FEW_VALUES, Groups

# How many of a covariate's groups are expected to need a factor: for all time (or all but the spikes), and
# for one stretch. Past so many covariates, they share these.
_LASTING, _PASSING, _COVARIATES = 1.0, 0.3, 3
_MOST_LASTING, _MOST_PASSING = 0.03, 0.05  # for any one group: the members have already tried the large ones
_LARGEST = 8.0  # a bound on log factors
_PROPOSED, _KEPT = -2.5, 0.25  # the rough log odds that earn an exact look, and the chance that earns a place
_CLEAR = 0.9  # the chance from which a group's spikes get even odds of a factor too
_ROUNDS, _TRIED = 16, 3  # the most adjustments, and the most groups looked at for each
_ABSENT = 0.2  # the prior odds that a group has no part in the spikes
_FAINT = 0.4  # of its fitted spike, what a group must be left with for that to be worth saying
_FEWEST_LEAVING = 1.5  # someone is always the last to leave, so one alone shows nothing


@dataclass(frozen=True)
class _Candidate:
    group: int
    cells: Bools
    log_prior: float  # odds, with what choosing the stretch cost


def adjustments(
    fits: Sequence[Fit], weights: Floats, sample: Subsample, edges: Floats, groups: Groups
) -> list[Adjustment]:
    """What the mixture of these fits needs in order to agree with the sample, on these cells."""
    search, found = _Search(fits, weights, sample, edges, groups), []
    for _ in range(_ROUNDS):
        if (best := next(filter(None, map(search.judge, search.candidates())), None)) is None:
            break
        search.rates[np.ix_(best.group.holds(sample.block.x), best.cells)] *= np.exp(best.log_factor)
        found.append(best)
    return [*found, *search.absences(), *search.certainties()]


class _Search:
    def __init__(
        self, fits: Sequence[Fit], weights: Floats, sample: Subsample, edges: Floats, groups: Groups
    ) -> None:
        self._sample, self._edges, self._groups = sample, edges, groups
        block, facts = sample.block, sample.facts
        self._pieces = block.pieces(PIECE_ROWS)
        ends = np.cumsum([len(piece) for piece in self._pieces])
        self._spans = [slice(end - len(piece), end) for piece, end in zip(self._pieces, ends, strict=True)]
        self.rates = np.zeros((len(block), len(edges) - 1))
        for piece, rows in zip(self._pieces, self._spans, strict=True):
            for fit, weight in zip(fits, weights, strict=True):
                self.rates[rows] += weight * mean_hazards(fit, piece.x, edges, facts)
        self._atoms = atom_cells(edges, facts.atoms)
        self._shared = np.log(max(self._groups.splits[-1] / _COVARIATES, 1.0))
        self._apart: list[int] = []  # the groups that clearly need a factor between the spikes
        self._judged: set[tuple[int, bytes]] = set()

    def _totals(self) -> Floats:
        """The score and information of each group in each cell."""
        totals = np.zeros((2, len(self._groups.groups), self.rates.shape[1]))
        for piece, rows in zip(self._pieces, self._spans, strict=True):
            found = cell_derivatives(self.rates[rows].copy(), self._edges, piece, 1.0, spanning=False)
            table = self._groups.rows[:, rows]
            totals += table @ found.score, table @ found.information
        return totals

    def candidates(self) -> Iterator[_Candidate]:
        """The likeliest few not yet judged, going by each group's events against those expected."""
        totals, groups, cells = self._totals(), self._groups, np.arange(self.rates.shape[1])
        found = []
        at_spikes = np.isin(cells, self._atoms)
        lasting = np.unique([~at_spikes, cells >= 0], axis=0)
        evidence = rough_evidence(*totals @ lasting.T)
        best = evidence.max(axis=1)
        prior = np.log(np.minimum(_LASTING / groups.siblings, _MOST_LASTING)) - self._shared
        prior += log_mean(evidence, np.full(len(lasting), 1 / len(lasting))) - best
        for k in np.flatnonzero(best + prior > _PROPOSED).tolist():
            found.append((best[k], _Candidate(k, lasting[evidence[k].argmax()], prior[k])))
        prior = np.log(np.minimum(_PASSING / groups.siblings, _MOST_PASSING)) - self._shared
        for k in np.flatnonzero(groups.siblings <= FEW_VALUES).tolist():
            stretch = likeliest_stretch(totals[:, k], self._atoms)
            if stretch.evidence - stretch.cost + prior[k] > _PROPOSED:
                found.append((stretch.evidence, _Candidate(k, stretch.cells, prior[k] - stretch.cost)))
        for k in self._apart:  # what sets it apart between the spikes may well do so at them
            found.append((float(rough_evidence(*totals[:, k] @ at_spikes)), _Candidate(k, at_spikes, 0.0)))
        found.sort(key=lambda each: -round(each[0] + each[1].log_prior, 5))
        fresh = [each for _, each in found if (each.group, each.cells.tobytes()) not in self._judged]
        for candidate in fresh[:_TRIED]:
            self._judged.add((candidate.group, candidate.cells.tobytes()))
            yield candidate

    def judge(self, candidate: _Candidate) -> Adjustment | None:
        """By the likelihood itself, with the evidence divided by its design effect."""
        group, cells, edges = self._groups.groups[candidate.group], candidate.cells, self._edges
        rows = np.flatnonzero(group.holds(self._sample.block.x))
        block, rates = self._sample.block.take(rows), self.rates[rows]
        inside, outside = (RowHazards.of(rates * part, edges, block) for part in (cells, ~cells))
        events = np.flatnonzero(block.event & (inside.rate > 0))
        widths, expected = (block.stop - block.survived_to)[events], block.weight @ inside.survived

        def likelihood(size: float) -> float:
            values = event_values(outside.rate[events] + inside.rate[events] * np.exp(size), widths)
            return float(block.weight[events] @ values - expected * np.exp(size))

        def mode(design_effect: float) -> float:
            def loss(size: float) -> float:
                return (size / SPREAD) ** 2 / 2 - (likelihood(size) - flat) / design_effect

            return float(minimize_scalar(loss, bounds=(-_LARGEST, _LARGEST), options={"xatol": 1e-8}).x)

        flat = likelihood(0.0)
        size = mode(design_effect := 1.0)
        found = cell_derivatives(rates * np.exp(size * cells), edges, block, 1.0, spanning=False)
        information = float((found.information @ cells).sum())
        if self._sample.facts.dependent or not self._sample.complete:
            variance = (Units.of(block).roots((found.score @ cells)[None]) ** 2).sum()
            size = mode(design_effect := max((variance + 1) / (information + 1), 1.0))
        precision = information / design_effect + SPREAD**-2
        evidence = (likelihood(size) - flat) / design_effect - (size / SPREAD) ** 2 / 2
        chance = expit(evidence - np.log(precision * SPREAD**2) / 2 + candidate.log_prior)
        if chance > _CLEAR and len(self._atoms) and cells.sum() + len(self._atoms) == len(cells):
            self._apart.append(candidate.group)
        error = np.sqrt(chance / precision + chance * (1 - chance) * size**2)
        return Adjustment(group, cells, chance * size, error) if chance > _KEPT else None

    def absences(self) -> Iterator[Adjustment]:
        """Where a group seems to have no part in the spikes, or in one: renewals that are another plan's.

        A smooth prior gives that no chance either. The group's hazard there moves toward the one beside it.
        """
        cells, groups = np.arange(self.rates.shape[1]), self._groups
        ordinary = np.delete(cells, self._atoms)
        if not len(self._atoms) or self._sample.facts.intervals:
            return
        beside = ordinary[np.maximum(np.searchsorted(ordinary, self._atoms) - 1, 0)]
        rates, widths = groups.rows @ self.rates, np.diff(self._edges)[self._atoms]
        usual = np.minimum(rates[:, beside] / np.maximum(rates[:, self._atoms], 1e-300), 1.0)
        block = self._sample.block
        copies = (block.weight if block.copies is None else np.minimum(block.weight, block.copies))[:, None]
        middles = self._edges[self._atoms] + widths / 2
        at_risk = (block.start[:, None] < middles) & (block.stop[:, None] > middles)
        left = block.event[:, None] & (cell_of(self._edges, block.stop)[:, None] == self._atoms)
        expected = groups.rows @ (copies * at_risk * -np.expm1(-self.rates[:, self._atoms] * widths))
        evidence = expected * (1 - usual) + groups.rows @ (copies * left) * np.log(np.maximum(usual, 1e-12))
        alike = (groups.siblings > 1) & (groups.siblings <= FEW_VALUES)
        singles = np.eye(len(widths), dtype=bool)[: len(widths) * (len(widths) > 1)]
        choices = np.vstack([np.ones(len(widths), bool), singles])
        prior = np.log(_ABSENT / np.r_[1, np.full(len(singles), len(singles))]) - self._shared
        odds = evidence @ choices.T + prior
        for k in np.flatnonzero(alike & (expit(odds.max(axis=1)) > _KEPT)):
            chosen, chance = choices[odds[k].round(6).argmax()], expit(odds[k].max())
            share = np.average(usual[k, chosen], weights=rates[k, self._atoms][chosen] * widths[chosen])
            if share < _FAINT:
                size = np.log(1 - chance + chance * share)
                yield Adjustment(groups.groups[k], np.isin(cells, self._atoms[chosen]), size, min(-size, 1.0))

    def certainties(self) -> Iterator[Adjustment]:
        """Where all who were at risk in some groups left at a spike: a term, it may be, that nobody outlasts.

        No factor reaches certainty, and a smooth prior gives it no chance, so it has a chance of its own:
        even odds, which many covariates share.
        """
        block, groups = self._sample.block, self._groups
        for cell in self._atoms if block.lower is not None else ():
            low, high = self._edges[cell : cell + 2]
            middle = (low + high) / 2
            left = block.event & (block.survived_to < middle) & (block.stop > middle)
            stayed = (block.start < middle) & (block.survived_to > middle)
            left &= block.stop - block.survived_to < 2 * (high - low)  # known to be in this cell
            usual = -np.log(-np.expm1(-self.rates[:, cell] * (high - low)))
            copies = block.weight if block.copies is None else np.minimum(block.weight, block.copies)
            leavers, stayers, surprise = (groups.rows @ np.c_[copies * left, stayed, copies * left * usual]).T
            emptied = (leavers > 0) & (stayers == 0) & (groups.siblings <= FEW_VALUES)
            count, surprise = (np.bincount(groups.splits, emptied * each) for each in (leavers, surprise))
            # The fit has seen them leave, so it is too sure. Under a flat prior all n do so once in n + 1.
            odds = np.maximum(np.log1p(count), surprise)
            odds[1:] -= self._shared
            odds[count < _FEWEST_LEAVING] = -np.inf
            split = 0 if odds[0] > -np.inf else odds.round(6).argmax()
            if expit(odds[split]) > _KEPT:
                mass, cells = (
                    min(np.logaddexp(0.0, odds[split]), CERTAIN_MASS),
                    np.arange(len(self._edges) - 1),
                )
                for k in np.flatnonzero(emptied & (groups.splits == split)):
                    yield Adjustment(groups.groups[k], cells == cell, mass=mass)
