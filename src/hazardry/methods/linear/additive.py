"""Additive hazards by least squares: Lin and Ying's estimator, and a Lasso for many covariates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import limits
from ...arrays import Floats, Ints, sum_by
from ...data.audit import counted
from ...data.block import Block
from ...data.sample import FOLDS
from ...data.source import Source
from ...errors import InputError, check_choice
from ...fitting.baseline import smooth_rates
from ...model.fit import CellFit, Fit
from ...numerics.spans import distinct, reached
from ...storage import storable
from .additive_contrast import Contrast, DesignBlock
from .design_matrix import independent_columns, inverse_on, prior_noise
from .estimator import (
    BASELINE_PARAMETERS,
    Inference,
    LinearEstimator,
    baseline_edges,
    check_width,
    independent_units,
    resampled,
)
from .lasso import Lasso
from .regressors import RARE_VARIANCE, Regressors


@storable("additive-fit")
@dataclass(frozen=True)
class AdditiveFit(CellFit):
    terms: Regressors
    coef: Floats
    inference: Inference | None
    edges: Floats
    baseline: Floats  # in each cell, at the covariates' centre; it may be negative

    def rates(self, x: Floats) -> Floats:
        return np.maximum(self.baseline + self.terms.matrix(x).times(self.coef)[:, None], 0.0)

    def effective_parameters(self) -> float:
        return self.inference.parameters if self.inference else 0.0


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


@storable("AdditiveHazard")
class AdditiveHazard(LinearEstimator[AdditiveFit]):
    """The hazard alpha_0(t) + x'b, held at zero where that is negative, by the least-squares contrast.

    Parameters
    ----------
    penalty : "lasso" or None
        The Lasso picks covariates, even among thousands, at a level chosen from the data, and those picked
        are refitted, nearly unshrunk. None gives Lin and Ying's estimator, which needs all rows in memory.
    missing : "indicator", "drop" or "error"
    draws : int
        How many replicates to keep, for intervals. With the Lasso, each picks its own covariates.

    Attributes
    ----------
    coef_, se_, coef_names_, covariance_, level_
        Coefficients are events per unit of time. Those not picked are 0, as are their standard errors;
        the others' standard errors take the choice as given. `coefficient_table()` gives them as a frame.
    """

    description = "covariates add to one baseline hazard (additive hazards)"

    def __init__(self, penalty: str | None = "lasso", missing: str = "indicator", draws: int = 0) -> None:
        self.penalty = penalty
        self.missing = missing
        self.draws = draws

    @property
    def level_(self) -> float | None:
        """The Lasso's chosen level, in standard errors of a covariate's score."""
        return self._linear.inference.level

    def _estimate(self, source: Source) -> AdditiveFit:
        check_choice("penalty", self.penalty, ("lasso", None))
        if self.penalty is None:
            check_width(source, "AdditiveHazard(penalty=None)")
        terms, edges = Regressors.of(source), baseline_edges(source)
        solution = self._solve(source, terms, edges)
        used, inverse = solution.estimated, solution.inverse
        variation = solution.contrast.score_covariance(used, solution.coef, source.facts) + solution.prior
        left_out = ~np.isin(np.arange(len(terms)), used)
        inference = Inference(
            estimated=used,
            covariance=inverse @ variation @ inverse,
            collinear=left_out & (self.penalty is None),
            separated=np.zeros(len(terms), dtype=bool),
            parameters=len(used) + BASELINE_PARAMETERS,
            level=solution.level,
        )
        return self._with_baseline(source, solution, inference, edges)

    def _fold_fits(self, source: Source, fit: AdditiveFit, rows: int) -> Iterator[Fit]:
        sample = source.sample(rows)
        for fold in range(FOLDS):
            part = source.holding(sample.standalone.take(sample.fold != fold))
            yield self._with_baseline(part, self._solve(part, fit.terms, fit.edges), None, fit.edges)

    def _solve(self, source: Source, terms: Regressors, edges: Floats) -> _Solution:
        return _lin_ying(source, terms) if self.penalty is None else _lasso(source, terms, edges)

    def _with_baseline(
        self, source: Source, solution: _Solution, inference: Inference | None, edges: Floats
    ) -> AdditiveFit:
        terms = solution.contrast.terms
        cells = Contrast(source, terms, edges) if self.penalty is None else solution.contrast
        baseline = _smooth_baseline(edges, cells.events, cells.exposure, solution.coef @ cells.at_risk)
        return AdditiveFit(terms, solution.coef, inference, edges, baseline)

    def _draw(self, source: Source, fit: AdditiveFit, count: int) -> Sequence[Fit]:
        """Solve again for each reweighting of the subjects' or clusters' scores."""
        solution, (block, multipliers) = self._solve(source, fit.terms, fit.edges), resampled(source, count)
        cells, piece = Contrast(block, fit.terms, fit.edges), DesignBlock(block, fit.terms, fit.edges)
        columns, units = solution.candidates, independent_units(block, source.facts)[0]
        scores = piece.residuals(units, columns, cells.means[columns], cells.baseline(fit.coef), fit.coef)
        a_row = np.unique(units, return_index=True)[1]
        noise = np.zeros((count, len(fit.terms)))
        noise[:, solution.estimated] = prior_noise(solution.prior, count)

        def baseline(factors: Floats, coef: Floats) -> Floats:
            (events, exposure), (_, effect) = piece.by_cell(
                np.array([factors, factors * piece.x.times(coef)])
            )
            return _smooth_baseline(fit.edges, events, exposure, effect)

        shift, draws = fit.baseline - baseline(np.ones(len(block)), fit.coef), []
        for factors, prior in zip(multipliers, noise, strict=True):
            coef = solution.perturbed(scores @ (factors[a_row] - 1) + prior[columns])
            draws.append(replace(fit, coef=coef, inference=None, baseline=shift + baseline(factors, coef)))
        return draws

    def _effect(self, row: Any) -> str:
        return f"adds {row.coef:.4g} to the hazard (95% interval {row.lower:.4g} to {row.upper:.4g})"

    def _describe(self) -> list[str]:
        kept, columns = len(self._linear.inference.estimated), counted(len(self.coef_names_), "column")
        chosen = f"The Lasso kept {kept:,} of {columns}; intervals take that choice as given."
        return [
            chosen if self.penalty else f"Lin and Ying's fit to {columns}.",
            *super()._describe(),
        ]


def _lasso(source: Source, terms: Regressors, edges: Floats) -> _Solution:
    contrast, facts = Contrast(source, terms, edges), source.facts
    rate = facts.crude_rate or 1 / facts.exposure
    # A flag that no event happens to carry shows no variation at the events, yet its score does vary.
    variance = np.maximum(contrast.variation, rate * contrast.diagonal)
    if facts.dependent:
        variance = np.maximum(variance, contrast.unit_variation(facts))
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
    block, edges = _on_distinct_times(source.rows(), source.facts.origin)
    contrast, rate = Contrast(block, terms, edges), source.facts.crude_rate or 1 / source.facts.exposure
    # A log hazard ratio of e is about an added hazard of e times the crude rate.
    prior = terms.rare_penalty(source)
    gram = contrast.lines(np.arange(len(terms))) + prior / rate
    used = independent_columns(gram, contrast.squares)
    inverse, part = inverse_on(gram, used), np.ix_(used, used)
    coef = inverse @ contrast.score
    return _Solution(
        coef,
        used,
        inverse[part],
        prior[part],
        contrast,
        used,
        lambda change: coef + inverse[:, used] @ change,
    )


def _on_distinct_times(block: Block, origin: float) -> tuple[Block, Floats]:
    """The rows with rounding errors taken out of their times, and the distinct times that remain."""
    times = np.unique(np.r_[block.start, block.stop])
    times = times[distinct(times, origin)]
    start, stop = (times[reached(times, values, origin) - 1] for values in (block.start, block.stop))
    return replace(block, start=start, stop=stop), times


def _smooth_baseline(edges: Floats, events: Floats, exposure: Floats, effect: Floats) -> Floats:
    """The smoothed rate of all at risk, less their mean x'b. `effect` is x'b summed over the time at risk."""
    followed = exposure > 0
    middles = (edges[1:] + edges[:-1]) / 2
    mean = np.interp(middles, middles[followed], effect[followed] / exposure[followed])
    # The rate falls as those at high risk leave. What is smoothed is its ratio to what a constant baseline
    # would give, which takes that fall out, along with the noise of who happens to be left.
    crude = max(events.sum(), 1e-3) / exposure.sum()
    constant = np.maximum(crude + mean - effect.sum() / exposure.sum(), crude / 4)
    return np.asarray(constant * smooth_rates(edges, events, exposure * constant) - mean)
