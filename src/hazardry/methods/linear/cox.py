"""Proportional hazards, by partial likelihood."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Floats, sum_by
from ...data.block import Block
from ...data.facts import Facts
from ...data.sample import FOLDS
from ...data.source import Source
from ...errors import check_choice
from ...fitting.baseline import smooth_rates
from ...model.fit import Fit
from ...numerics.cells import CellSpans, cell_of
from ...numerics.spans import rounding
from ...storage import storable
from .cox_newton import Solution, maximise, separation_prior
from .design_matrix import inverse_on, prior_noise
from .estimator import (
    BASELINE_PARAMETERS,
    Inference,
    baseline_edges,
    check_width,
    independent_units,
    resampled,
)
from .fits import CoxFit, SmoothCoxFit, StepCoxFit, stretches
from .partial_likelihood import LOG_RISK_LIMIT, PartialLikelihood, RiskSets
from .proportional import ProportionalEstimator
from .regressors import Regressors

_PILOT_ROWS = 40_000


class _Rows:
    """A block in order of stop time, as the partial likelihood takes it."""

    def __init__(self, block: Block, terms: Regressors, facts: Facts, ties: str) -> None:
        self.order = np.argsort(block.stop)
        self.start, self.stop = block.start[self.order], block.stop[self.order]
        self.x = terms.matrix(block.x, self.order)
        self._event = block.event[self.order]
        self._rule = facts.origin, ties == "efron"
        self.sets = RiskSets(self.start, self.stop, self._event, block.weight[self.order], *self._rule)

    def solve(self, penalty: Floats) -> Solution:
        """On large data, a fit to some of the rows comes first: it saves most passes over them all."""
        stride, pilot = len(self.stop) // _PILOT_ROWS, None
        if stride >= 4 and len(self.sets.events) >= 200 * stride * len(self.x):
            rows = np.arange(0, len(self.stop), stride)
            weight = stride * self.sets.weight[rows]
            sets = RiskSets(self.start[rows], self.stop[rows], self._event[rows], weight, *self._rule)
            pilot = maximise(sets, self.x.take(rows), penalty)
        return maximise(self.sets, self.x, penalty, pilot)

    def by_cell(self, edges: Floats) -> Callable[[Floats, Floats], Floats]:
        """The function from each row's events and risk to the events and risk-weighted time in each cell."""
        return CellSpans(edges, self.start, self.stop).events_and_exposure


@storable("CoxHazard")
class CoxHazard(ProportionalEstimator[CoxFit]):
    """The hazard alpha_0(t) exp(x'b), with b by Cox's partial likelihood.

    Parameters
    ----------
    ties : "efron" or "breslow"
        The rule for events at one time. Times that differ only by rounding are one time.
    baseline : "smooth" or "step"
        A smooth hazard, or a cumulative hazard that jumps at each event time, as R's does.
    missing : "indicator", "drop" or "error"
    draws : int
        How many replicates of the coefficients and baseline to keep, for intervals.

    Attributes
    ----------
    coef_, se_, coef_names_, covariance_, log_likelihood_
        Coefficients are log hazard ratios. `coefficient_table()` gives them as a frame.
    """

    description = "covariates multiply one baseline hazard (proportional hazards)"

    def __init__(
        self, ties: str = "efron", baseline: str = "smooth", missing: str = "indicator", draws: int = 0
    ) -> None:
        self.ties = ties
        self.baseline = baseline
        self.missing = missing
        self.draws = draws

    def _estimate(self, source: Source) -> CoxFit:
        check_choice("ties", self.ties, ("efron", "breslow"))
        check_choice("baseline", self.baseline, ("smooth", "step"))
        check_width(source, "CoxHazard")
        terms, block = Regressors.of(source), source.rows()
        rows, penalty = _Rows(block, terms, source.facts, self.ties), terms.rare_penalty(source)
        solution = rows.solve(penalty)
        inference = _infer(solution, rows, block, source.facts, self.baseline == "smooth")
        edges = baseline_edges(source) if self.baseline == "smooth" else None
        return _with_baseline(terms, solution, inference, rows, source.facts, edges)

    def _fold_fits(self, source: Source, fit: CoxFit, rows: int) -> Iterator[Fit]:
        sample, terms = source.sample(rows), fit.terms
        edges = fit.edges if isinstance(fit, SmoothCoxFit) else None
        for fold in range(FOLDS):
            part = source.holding(sample.standalone.take(sample.fold != fold))
            kept = _Rows(part.rows(), terms, source.facts, self.ties)
            solution = kept.solve(terms.rare_penalty(part))
            yield _with_baseline(terms, solution, None, kept, source.facts, edges)

    def _draw(self, source: Source, fit: CoxFit, count: int) -> Sequence[Fit]:
        """One Newton step for each reweighting of subjects or clusters, and the baseline that follows."""
        assert fit.inference is not None
        block, multipliers = resampled(source, count)
        rows = _Rows(block, fit.terms, source.facts, self.ties)
        point = PartialLikelihood(rows.sets, rows.x, rows.x.times(fit.coef))
        penalty = fit.terms.rare_penalty(source) + separation_prior(fit.inference.separated)
        inverse = inverse_on(point.information() + penalty, fit.inference.estimated)
        replicate = _replicator(fit, rows, point)
        draws = []
        for factors, noise in zip(multipliers, prior_noise(penalty, count), strict=True):
            factors = factors[rows.order]
            change = inverse @ (point.score_change(factors[None] - 1)[0] + noise)
            growth = np.exp(np.clip(rows.x.times(change), -LOG_RISK_LIMIT, LOG_RISK_LIMIT))
            draws.append(replace(replicate(factors, growth), coef=fit.coef + change, inference=None))
        return draws

    def _describe(self) -> list[str]:
        errors = "robust" if self._model.facts.dependent else "model-based"
        return [
            f"The baseline is {'smooth' if self.baseline == 'smooth' else 'a step function'}, ties follow "
            f"{self.ties.title()}'s rule, and standard errors are {errors}.",
            *super()._describe(),
        ]


def _infer(solution: Solution, rows: _Rows, block: Block, facts: Facts, smooth: bool) -> Inference:
    point, inverse = solution.likelihood, solution.inverse
    covariance = inverse
    if facts.dependent:
        units, copies = independent_units(block, facts)
        units = units[rows.order]

        def crossed(z: Floats) -> Floats:
            by_unit = sum_by(units, *point.score_residuals(z)).reshape(len(z), len(copies))
            return point.score_change((by_unit / copies)[:, units])

        covariance = inverse @ (rows.x.in_batches(crossed) + solution.penalty) @ inverse
    estimated = inverse.diagonal() != 0
    freedom = estimated.sum() - np.sum(inverse * solution.penalty)
    # Fractional weights were rescaled, which scales and shifts the likelihood.
    value = (point.value + facts.events * np.log(facts.weight_scale)) / facts.weight_scale
    return Inference(
        estimated=np.flatnonzero(estimated),
        covariance=((covariance + covariance.T) / 2)[np.ix_(estimated, estimated)],
        collinear=~estimated,
        separated=solution.separated,
        parameters=float(freedom) + (BASELINE_PARAMETERS if smooth else len(facts.scoring_edges()) - 1),
        log_likelihood=float(value),
    )


def _with_baseline(
    terms: Regressors,
    solution: Solution,
    inference: Inference | None,
    rows: _Rows,
    facts: Facts,
    edges: Floats | None,
) -> CoxFit:
    """The fit with a smooth baseline on these edges, or with a step baseline if there are none."""
    point = solution.likelihood
    if edges is not None:
        baseline = smooth_rates(edges, *rows.by_cell(edges)(rows.sets.observed, point.risk))
        return SmoothCoxFit(terms, solution.coef, inference, edges, baseline)
    knots, totals = np.r_[facts.origin, rows.sets.times], np.r_[0.0, point.jumps.cumsum()]
    return StepCoxFit(
        terms, solution.coef, inference, knots, totals, np.ones(len(stretches(len(knots) - 1)) - 1)
    )


def _replicator(fit: CoxFit, rows: _Rows, point: PartialLikelihood) -> Callable[[Floats, Floats], CoxFit]:
    """The function from factors on each row's weight and relative risk to `fit` with its baseline moved."""
    sets = rows.sets
    if isinstance(fit, SmoothCoxFit):
        by_cell = rows.by_cell(fit.edges)
        usual = smooth_rates(fit.edges, *by_cell(sets.observed, point.risk))

        def smooth(weight: Floats, risk: Floats) -> CoxFit:
            rates = smooth_rates(fit.edges, *by_cell(sets.observed * weight, point.risk * weight * risk))
            return replace(fit, baseline=fit.baseline * rates / usual)

        return smooth
    assert isinstance(fit, StepCoxFit)
    ends = fit.knots[stretches(len(fit.knots) - 1)]
    stretch = cell_of(ends + rounding(ends, ends[0]), sets.times)

    def observed_and_expected(weight: Floats, risk: Floats) -> Floats:
        observed = sets.by_time((sets.observed * weight)[None, sets.events])[0]
        expected = point.jumps * sets.spans.at_risk((point.risk * weight * risk)[None])[0]
        return sum_by(stretch, observed, expected, groups=len(fit.factors))

    unchanged = observed_and_expected(*np.ones((2, len(rows.stop))))

    def step(weight: Floats, risk: Floats) -> CoxFit:
        sums = observed_and_expected(weight, risk)
        observed, expected = np.divide(sums, unchanged, out=np.ones(sums.shape), where=unchanged > 0)
        return replace(fit, factors=observed / expected)

    return step
