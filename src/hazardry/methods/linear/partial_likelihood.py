"""Cox's partial likelihood and its derivatives, for weighted (start, stop] rows.

At an event time, S is the risk summed over the rows at risk, and E the same over the d rows with an event.
Efron's rule gives these d events the denominators S - f E for f = 0, 1/d, ..., (d - 1)/d, and each the mean
of their weights. Breslow's rule has f = 0 throughout.
"""

from copy import copy
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints
from ...data.block import Block
from ...fitting.units import Units
from ...numerics.risk_sets import RiskSets
from .design_matrix import DesignMatrix

LOG_RISK_LIMIT = 250.0  # the square of a risk within it is still a finite number


class CoxRiskSets(RiskSets):
    """With a rule for tied events. Sums are quickest over rows in order of `stop`."""

    def __init__(self, block: Block, origin: float, efron: bool, stratum: Ints | None = None) -> None:
        super().__init__(block.start, block.stop, block.event, block.weight, origin, stratum)
        self.late_entry, self.ties = bool(self.entry.any()), _Ties(self, efron)


class _Ties:
    """The events that share a time, under Efron's rule. Breslow's treats none as tied."""

    def __init__(self, sets: RiskSets, efron: bool) -> None:
        sizes = np.bincount(sets.position)
        shared = (sizes > 1) & efron
        tied = shared[sets.position]
        self.rows = sets.events[tied][np.argsort(sets.position[tied], kind="stable")]
        self.times, sizes = np.flatnonzero(shared), sizes[shared]  # as positions among all event times
        self.group = np.repeat(np.arange(len(sizes)), sizes)  # of each row
        self._heads = np.cumsum(sizes) - sizes
        self.shares = (np.arange(len(self.rows)) - self._heads[self.group]) / sizes[self.group]
        self.mean_weight = (sets.deaths[self.times] / sizes)[self.group]

    def total(self, values: Floats) -> Floats:
        """Sum the last axis, which runs over `rows`, at each tied time."""
        return np.add.reduceat(values, self._heads, axis=-1)


class PartialLikelihood:
    """The likelihood at one linear predictor. Columns `z` of covariates have shape (columns, rows)."""

    def __init__(self, sets: CoxRiskSets, x: DesignMatrix, predictor: Floats) -> None:
        self.sets, self.x, ties = sets, x, sets.ties
        self.risk = sets.weight * np.exp(predictor)
        self._at_risk = sets.spans.at_risk(self.risk[None])[0]
        if sets.late_entry:  # far out on a line search, even compensated sums can cancel to nothing
            self._at_risk = np.maximum(self._at_risk, sets.by_time(self.risk[None, sets.events])[0])
        whole = self._at_risk[ties.times][ties.group]
        self._tied_at_risk = whole - ties.shares * ties.total(self.risk[ties.rows])[ties.group]
        breslow = sets.observed @ predictor - sets.deaths @ np.log(self._at_risk)
        self.value = float(breslow - ties.mean_weight @ np.log(self._tied_at_risk / whole))
        self._count(None)

    def counted(self, factors: Floats) -> "PartialLikelihood":
        """A copy whose derivatives count each event time's term this many times. `value` stays as it is."""
        other = copy(self)
        vars(other).pop("_second_moments", None)
        other._count(factors)
        return other

    def _count(self, factors: Floats | None) -> None:
        sets, self._factors = self.sets, factors
        self._observed = sets.observed if factors is None else sets.observed * np.r_[0.0, factors][sets.exit]
        #: The baseline cumulative hazard's jump at each event time.
        self.jumps, (self._spared,) = self._moments(1)
        #: Each row's expected events, times its weight.
        self.expected = self._spread(self.jumps[None], self._spared[None])[0]

    def gradient(self) -> Floats:
        return np.asarray(self.x.products((self._observed - self.expected)[None])[0])

    def information(self) -> Floats:
        """Minus the second derivative, with shape (columns, columns)."""
        return self.x.in_batches(lambda z: self.x.products(self._curvature(z)))

    def score_residuals(self, z: Floats) -> Floats:
        """Each row's share of the gradient for these columns: the derivative by the log of its weight."""
        sets = self.sets
        result = self._observed * z - self._curvature(z)
        result[:, sets.events] -= sets.weight[sets.events] * self.means(z)[:, sets.position]
        return result

    def means(self, z: Floats) -> Floats:
        """The risk-weighted mean of these columns at each event time, averaged over Efron's denominators."""
        sets, ties = self.sets, self.sets.ties
        means = self.jumps * sets.spans.at_risk(self.risk * z)
        means[:, ties.times] -= self._spared * ties.total(self.risk[ties.rows] * z[:, ties.rows])
        return np.asarray(means / sets.deaths)

    def robust_variance(self, units: Units, other: "PartialLikelihood | None" = None) -> Floats:
        """The gradient's variance by unit, or its covariance with that of a `counted` copy.

        It goes a few lines at a time, without a table of units by all the columns.
        """

        def lines(z: Floats) -> Floats:
            totals = units.totals(self.score_residuals(z)) / units.copies
            return (other or self).score_change(totals[:, units.index])

        return self.x.in_batches(lines)

    def score_change(self, factors: Floats) -> Floats:
        """From shape (lines, rows) to (lines, columns): the score residuals summed with these factors.

        It is the transpose of `score_residuals`, and so needs no table of rows by columns.
        """
        sets = self.sets
        observed = self._observed * factors
        growth = sets.by_time(sets.weight[sets.events] * factors[:, sets.events]) / sets.deaths
        expected = self._spread(self.jumps * growth, self._spared * growth[:, sets.ties.times])
        return self.x.products(observed - expected - self._curvature(factors))

    def _moments(self, power: int) -> tuple[Floats, list[Floats]]:
        """Events' sums of weight f^m / denominator^power: m = 0 at all times, and 1 to `power` at ties."""
        ties = self.sets.ties
        plain = self.sets.deaths / self._at_risk**power
        terms = ties.mean_weight / self._tied_at_risk**power
        if self._factors is not None:
            plain, terms = plain * self._factors, terms * self._factors[ties.times][ties.group]
        plain[ties.times] = ties.total(terms)
        return plain, [ties.total(terms * ties.shares**m) for m in range(1, power + 1)]

    @cached_property
    def _second_moments(self) -> tuple[Floats, list[Floats]]:
        return self._moments(2)

    def _curvature(self, z: Floats) -> Floats:
        """Each row's expected events, each times the row's `z` less the risk-weighted mean at its time."""
        ties, (plain, (once, twice)) = self.sets.ties, self._second_moments
        weighted = self.risk * z
        sums = self.sets.spans.at_risk(weighted)
        at_ties, tied = sums[:, ties.times], ties.total(weighted[:, ties.rows])
        sums *= plain
        sums[:, ties.times] -= once * tied
        means = self._spread(sums, once * at_ties - twice * tied)
        np.multiply(self.expected, z, out=weighted)
        return np.asarray(np.subtract(weighted, means, out=means))

    def _spread(self, amounts: Floats, spared: Floats) -> Floats:
        """Each row's risk, times the amounts at its times less what a tied event is `spared` at its own."""
        result = self.sets.spans.along(amounts)
        result[:, self.sets.ties.rows] -= spared[:, self.sets.ties.group]
        result *= self.risk
        return result
