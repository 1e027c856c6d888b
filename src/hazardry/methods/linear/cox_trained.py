"""A Cox model on its data: coefficients, their covariance, the baseline, and draws of them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints, sum_by
from ...data.block import Block
from ...data.facts import Facts
from ...fitting.baseline import smooth_rates
from ...fitting.draws import Draws
from ...fitting.likelihood import PooledRows
from ...fitting.trained import Trained
from ...fitting.units import Units
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import Fit
from ...numerics.ties import reached
from .cox_newton import Solution, maximise, separation_prior
from .design_matrix import inverse_on
from .estimator import BASELINE_PARAMETERS, rows_to_reweight
from .fits import CoxFit, Inference, SmoothCoxFit, StepCoxFit, stretches
from .partial_likelihood import LOG_RISK_LIMIT, CoxRiskSets, PartialLikelihood
from .regressors import Regressors
from .strata import StratifiedCoxFit, rows_by_key

# A pilot on this many rows is worth its cost from four times as many, if it has 200 events a column.
_PILOT_ROWS, _PILOT_STRIDE, _PILOT_EVENTS = 40_000, 4, 200
_MOST_PARTS = 32  # of a merged event: Efron's sums then differ from their limit by under 1%


class _SortedRows:
    """A block in order of stop time, as the partial likelihood takes it."""

    def __init__(self, block: Block, terms: Regressors, facts: Facts, efron: bool, merged: bool) -> None:
        self.order, self._rule = np.argsort(block.stop), (facts.origin, efron)
        alone = replace(block, x=block.x[:, :0], opens=np.ones(len(block), dtype=bool), cluster=None)
        if merged and efron:  # a sample merges identical rows, and Efron's rule counts them
            parts = np.clip(np.rint(alone.subject_copies) * block.event, 1, _MOST_PARTS).astype(np.int64)
            alone, self.order = alone.scaled(1 / parts), np.repeat(self.order, parts[self.order])
        self.block, self.x = alone.take(self.order), terms.matrix(block.x, self.order)
        self.stratum = terms.stratum(block.x)[self.order] if terms.strata else None
        self.sets = CoxRiskSets(self.block, *self._rule, self.stratum)

    def strata(self, coef: Floats) -> Iterator[tuple[Ints, Block, PartialLikelihood]]:
        """Each stratum's positions, rows and own likelihood, without columns; and last, all pooled."""
        assert self.stratum is not None
        predictor, none = self.x.times(coef), self.x.select(np.arange(0))
        for rows in [*(own for _, own in rows_by_key(self.stratum)), np.arange(len(predictor))]:
            block = self.block.take(rows)
            yield rows, block, PartialLikelihood(CoxRiskSets(block, *self._rule), none, predictor[rows])

    def solve(self, penalty: Floats) -> Solution:
        """On large data, a fit to some of the rows comes first: it saves most passes over them all."""
        stride, pilot = len(self.block) // _PILOT_ROWS, None
        if stride >= _PILOT_STRIDE and len(self.sets.events) >= _PILOT_EVENTS * stride * len(self.x):
            rows = np.arange(0, len(self.block), stride)
            stratum = None if self.stratum is None else self.stratum[rows]
            sets = CoxRiskSets(self.block.take(rows).scaled(stride), *self._rule, stratum)
            pilot = maximise(sets, self.x.take(rows), penalty)
        return maximise(self.sets, self.x, penalty, pilot)


class TrainedCox(Trained[CoxFit]):
    """With a smooth baseline on the `edges`, or with a step baseline if there are none."""

    def __init__(
        self,
        train: Callable[[Workspace], Trained[Fit]],
        workspace: Workspace,
        terms: Regressors,
        efron: bool,
        edges: Floats | None,
    ) -> None:
        self._terms, self._edges = terms, edges
        self._ties = efron, isinstance(workspace, Subsample)
        fit, solution, rows = self._solve(workspace)
        inference = _infer(solution, rows, workspace)
        freedom = len(inference.estimated) - float(np.sum(solution.inverse * solution.penalty))
        each = len(workspace.facts.scoring_edges()) - 1 if edges is None else BASELINE_PARAMETERS
        freedom += each * (len(fit.keys) if isinstance(fit, StratifiedCoxFit) else 1)
        super().__init__(train, workspace, replace(fit, inference=inference), freedom)

    def refit(self, workspace: Workspace) -> CoxFit:
        return self._solve(workspace)[0]

    def _solve(self, workspace: Workspace) -> tuple[CoxFit, Solution, _SortedRows]:
        rows = _SortedRows(workspace.rows, self._terms, workspace.facts, *self._ties)
        solution = rows.solve(self._terms.rare_penalty(workspace.source, sparing=True))
        coef, facts = solution.coef, workspace.facts
        if rows.stratum is None:
            return self._with_baseline(coef, rows.block, solution.likelihood, facts), solution, rows
        zero = np.zeros(len(coef))
        baselines = tuple(self._with_baseline(zero, block, own, facts) for _, block, own in rows.strata(coef))
        return StratifiedCoxFit(self._terms, coef, None, np.unique(rows.stratum), baselines), solution, rows

    def _with_baseline(self, coef: Floats, block: Block, point: PartialLikelihood, facts: Facts) -> CoxFit:
        shared = self._terms, coef, None
        if self._edges is not None:
            totals = PooledRows(self._edges, block).totals(multiples=point.risk / block.weight)
            return SmoothCoxFit(*shared, self._edges, smooth_rates(self._edges, totals, facts.atoms))
        knots, total = np.r_[facts.origin, point.sets.times], np.r_[0.0, point.jumps.cumsum()]
        return StepCoxFit(*shared, knots, total, np.ones(len(stretches(len(knots) - 1)) - 1))

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """One Newton step for each reweighting of subjects or clusters, and the baseline that follows."""
        fit, atoms = self.fit, self.workspace.facts.atoms
        # A sample would thin out small strata, or miss them.
        block = self.workspace.rows if fit.terms.strata else rows_to_reweight(self.workspace)
        assert fit.inference is not None
        rows = _SortedRows(block, fit.terms, self.workspace.facts, *self._ties)
        point = PartialLikelihood(rows.sets, rows.x, rows.x.times(fit.coef))
        penalty = fit.terms.rare_penalty(self.workspace.source, sparing=True)
        penalty += separation_prior(fit.inference.separated)
        inverse = inverse_on(point.information() + penalty, fit.inference.estimated)
        if isinstance(fit, StratifiedCoxFit):
            with_baseline = _strata_mover(fit, rows, atoms)
        else:
            with_baseline = _baseline_mover(fit, rows.block, point, atoms)
        result = []
        for factors, noise in zip(draws.multipliers(block), draws.prior_noise(penalty), strict=True):
            factors = factors[rows.order]
            change = inverse @ (point.score_change(factors[None] - 1)[0] + noise)
            growth = np.exp(np.clip(rows.x.times(change), -LOG_RISK_LIMIT, LOG_RISK_LIMIT))
            result.append(replace(with_baseline(factors, growth), coef=fit.coef + change, inference=None))
        return result


def _infer(solution: Solution, rows: _SortedRows, workspace: Workspace) -> Inference:
    point, inverse, facts = solution.likelihood, solution.inverse, workspace.facts
    covariance = inverse
    if facts.dependent:
        units = Units.of(workspace.rows)
        units = replace(units, index=units.index[rows.order])
        covariance = inverse @ (point.robust_variance(units) + solution.penalty) @ inverse
    estimated = inverse.diagonal() != 0
    # Fractional weights were rescaled, which scales and shifts the likelihood.
    value = (point.value + facts.events * np.log(facts.weight_scale)) / facts.weight_scale
    covariance = ((covariance + covariance.T) / 2)[np.ix_(estimated, estimated)]
    return Inference(np.flatnonzero(estimated), covariance, ~estimated, solution.separated, float(value))


def _strata_mover(
    fit: StratifiedCoxFit, rows: _SortedRows, atoms: Floats
) -> Callable[[Floats, Floats], CoxFit]:
    movers = [
        (own, _baseline_mover(baseline, block, point, atoms))
        for baseline, (own, block, point) in zip(fit.baselines, rows.strata(fit.coef), strict=True)
    ]
    return lambda weight, risk: replace(
        fit, baselines=tuple(move(weight[own], risk[own]) for own, move in movers)
    )


def _baseline_mover(
    fit: CoxFit, block: Block, point: PartialLikelihood, atoms: Floats
) -> Callable[[Floats, Floats], CoxFit]:
    """The function from factors on each row's weight and relative risk to `fit` with its baseline moved."""
    sets = point.sets
    if isinstance(fit, SmoothCoxFit):
        pooled, relative = PooledRows(fit.edges, block), point.risk / sets.weight
        usual = smooth_rates(fit.edges, pooled.totals(multiples=relative), atoms)

        def smooth(weight: Floats, risk: Floats) -> CoxFit:
            rates = smooth_rates(fit.edges, pooled.totals(sets.weight * weight, relative * risk), atoms)
            return replace(fit, baseline=fit.baseline * rates / usual)

        return smooth

    assert isinstance(fit, StepCoxFit)
    ends = fit.knots[stretches(len(fit.knots) - 1)]
    stretch = np.searchsorted(reached(sets.times, ends[1:-1], ends[0]), np.arange(len(sets.times)), "right")

    def observed_and_expected(weight: Floats, risk: Floats) -> Floats:
        observed = sets.by_time((sets.observed * weight)[None, sets.events])[0]
        expected = point.jumps * sets.spans.at_risk((point.risk * weight * risk)[None])[0]
        return sum_by(stretch, observed, expected, groups=len(fit.factors))

    unchanged = observed_and_expected(*np.ones((2, len(block))))

    def step(weight: Floats, risk: Floats) -> CoxFit:
        sums = observed_and_expected(weight, risk)
        observed, expected = np.divide(sums, unchanged, out=np.ones(sums.shape), where=unchanged > 0)
        return replace(fit, factors=observed / expected)

    return step
