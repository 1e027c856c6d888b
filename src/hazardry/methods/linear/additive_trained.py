"""An additive model on its data: the Lasso or Lin and Ying's estimator, the baseline, and draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ... import limits
from ...arrays import Floats, Ints, sum_by
from ...data.source import Source
from ...errors import InputError
from ...fitting.baseline import smooth_rates
from ...fitting.draws import Draws
from ...fitting.likelihood import CellTotals, completed, life_table_rates
from ...fitting.trained import Trained
from ...fitting.units import Units
from ...fitting.workspace import Workspace
from ...model.fit import Fit
from ...numerics.ties import merged
from .additive_contrast import Contrast
from .design_matrix import independent_columns, inverse_on
from .estimator import BASELINE_PARAMETERS, rows_to_reweight, with_baseline_cells
from .fits import AdditiveFit, Inference
from .lasso import Lasso
from .regressors import RARE_VARIANCE, Regressors

_LEAST_RATE = 0.25  # of the crude rate: the smoothed ratio's denominator must stay well above zero


@dataclass(frozen=True)
class _Solution:
    coef: Floats
    estimated: Ints
    inverse: Floats  # of A plus the prior on rare levels, for the estimated columns
    prior: Floats  # that prior's share of the covariance of u, for the same columns
    contrast: Contrast
    candidates: Ints  # the columns that a replicate may use
    perturbed: Callable[[Floats], Floats]  # from a change in their u to the coefficients of all columns
    level: float | None = None


class TrainedAdditive(Trained[AdditiveFit]):
    def __init__(self, train: Callable[[Workspace], Trained[Fit]], workspace: Workspace, lasso: bool) -> None:
        (workspace, self._edges), self._lasso = with_baseline_cells(workspace), lasso
        self._terms, self._atoms = Regressors.of(workspace.encoding), workspace.facts.atoms
        # The contrast would count the whole of an event's recording step as time at risk.
        rows = workspace.rows if workspace.source.in_memory else workspace.sample.block
        self._complete = partial(completed, rates=life_table_rates(self._edges, rows))
        fit, solution = self._solve(workspace.source)
        used, inverse, self._solution = solution.estimated, solution.inverse, solution
        covariance = inverse @ (solution.contrast.score_covariance(used, fit.coef) + solution.prior) @ inverse
        left_out = ~np.isin(np.arange(len(fit.coef)), used)
        inference = Inference(
            used, covariance, left_out & (not lasso), left_out & False, level=solution.level
        )
        super().__init__(train, workspace, replace(fit, inference=inference), len(used) + BASELINE_PARAMETERS)

    def refit(self, workspace: Workspace) -> AdditiveFit:
        return self._solve(workspace.source)[0]

    def _solve(self, source: Source) -> tuple[AdditiveFit, _Solution]:
        cells = Contrast(source.changed(self._complete), self._terms, self._edges)
        solution = _lasso(cells) if self._lasso else _lin_ying(source, self._terms)
        baseline = _smooth_baseline(
            self._edges, self._atoms, cells.events, cells.exposure, solution.coef @ cells.at_risk
        )
        return AdditiveFit(self._terms, solution.coef, None, self._edges, baseline), solution

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """Solve again for each reweighting of the subjects' or clusters' scores."""
        fit, solution, block = self.fit, self._solution, self._complete(rows_to_reweight(self.workspace))
        cells = Contrast(self.workspace.source.holding(block), fit.terms, fit.edges, whole=True)
        columns, units, design = solution.candidates, Units.of(block), cells.held
        assert design is not None
        scores = units.totals(cells.row_scores(columns, fit.coef)(block))
        a_row = np.unique(units.index, return_index=True)[1]
        noise = np.zeros((len(draws), len(fit.terms)))
        noise[:, solution.estimated] = draws.prior_noise(solution.prior)

        def baseline(factors: Floats, coef: Floats) -> Floats:
            plain, weighted = design.by_cell(np.array([factors, factors * design.x.times(coef)]))
            return _smooth_baseline(fit.edges, self._atoms, plain[0], plain[1], weighted[1])

        shift, result = fit.baseline - baseline(np.ones(len(block)), fit.coef), []
        for factors, prior in zip(draws.multipliers(block), noise, strict=True):
            coef = solution.perturbed(scores @ (factors[a_row] - 1) + prior[columns])
            result.append(replace(fit, coef=coef, inference=None, baseline=shift + baseline(factors, coef)))
        return result


def _lasso(contrast: Contrast) -> _Solution:
    terms, facts = contrast.terms, contrast.source.facts
    rate = facts.crude_rate or 1 / facts.exposure
    # A flag that no event happens to carry shows no variation at the events, yet its score does vary.
    variance = np.maximum(contrast.variation, rate * contrast.diagonal)
    if facts.dependent:
        variance = np.maximum(variance, contrast.unit_variation())
    ridge = terms.design.rare / (RARE_VARIANCE * rate)

    def lines(columns: Ints) -> Floats:
        result = contrast.lines(columns)
        result[np.arange(len(columns)), columns] += ridge[columns]
        return result

    def covariance(columns: Ints) -> Floats:
        return contrast.event_covariance(columns) + np.diag(rate * ridge[columns])

    most = int(np.clip(facts.events / 2, 1, limits.LASSO_COLUMNS))
    diagonal = (contrast.diagonal + ridge) * (contrast.diagonal > 0)
    lasso = Lasso(lines, covariance, diagonal, variance + rate * ridge, most)
    chosen = lasso.select(contrast.score)

    def spread(columns: Ints, values: Floats) -> Floats:
        return sum_by(columns, values, groups=len(terms)).ravel()

    def perturbed(change: Floats) -> Floats:
        again = lasso.select(contrast.score + spread(lasso.working, change), widen=False)
        return spread(again.columns, again.coef)

    used = chosen.columns
    inverse, prior = np.linalg.inv(lasso.gram(used)).astype(float), np.diag(rate * ridge[used])
    return _Solution(
        spread(used, chosen.coef), used, inverse, prior, contrast, lasso.working, perturbed, chosen.level
    )


def _lin_ying(source: Source, terms: Regressors) -> _Solution:
    if not source.in_memory:
        raise InputError(
            "AdditiveHazard(penalty=None) needs all rows in memory, so it cannot stream. Keep the default "
            "penalty, or read a part of the data with hz.read."
        )
    block, rate = source.rows(), source.facts.crude_rate or 1 / source.facts.exposure
    edges, (start, stop) = merged(np.array([block.start, block.stop]), source.facts.origin)
    contrast = Contrast(source.holding(replace(block, start=start, stop=stop)), terms, edges, whole=True)
    # A log hazard ratio of e is about an added hazard of e times the crude rate.
    prior = terms.rare_penalty(source)
    gram = contrast.lines(np.arange(len(terms))) + prior / rate
    used = independent_columns(gram, contrast.squares)
    inverse, part = inverse_on(gram, used), np.ix_(used, used)
    coef = inverse @ contrast.score

    def perturbed(change: Floats) -> Floats:
        return np.asarray(coef + inverse[:, used] @ change)

    return _Solution(coef, used, inverse[part], prior[part], contrast, used, perturbed)


def _smooth_baseline(
    edges: Floats, atoms: Floats, events: Floats, exposure: Floats, effect: Floats
) -> Floats:
    """The smoothed rate of all at risk, less their mean x'b. `effect` is x'b summed over the time at risk."""
    followed = exposure > 0
    middles = (edges[1:] + edges[:-1]) / 2
    mean = np.interp(middles, middles[followed], effect[followed] / exposure[followed])
    # The rate falls as those at high risk leave. What is smoothed is its ratio to what a constant baseline
    # would give, which takes that fall out, along with the noise of who happens to be left.
    crude = max(events.sum(), 1e-3) / exposure.sum()
    constant = np.maximum(crude + mean - effect.sum() / exposure.sum(), crude * _LEAST_RATE)
    return np.asarray(
        constant * smooth_rates(edges, CellTotals(events, exposure * constant, 0 * events), atoms) - mean
    )
