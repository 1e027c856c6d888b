"""What the estimators that search for a surface share."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ...arrays import Floats
from ...data.sample import FOLDS
from ...data.source import Source, add_totals
from ...errors import listing
from ...fitting.estimator import Estimator
from ...fitting.folds import identity
from ...fitting.grid import SAMPLE_ROWS
from ...model.fit import Fit
from ...numerics.shrinkage import Quadratic, SlabPrior, draw_variances, shrink
from .fit import SurfaceFit
from .passes import overstatement, unit_scores
from .priors import KINDS
from .search import Search
from .sums import NewtonSums, Point, Residuals
from .terms import FactorValues

_STAGE_ROWS = 200_000
_DRAW_BATCH = 2_000_000  # matrix entries solved at once
_log = logging.getLogger(__name__)


class SurfaceEstimator(Estimator[SurfaceFit]):
    """Searches on a bounded sample, then continues the search on all the data."""

    def _begin(self, sample: Source) -> Search:
        """A search taken just far enough to judge whether this kind of model suits the data."""
        raise NotImplementedError

    def _finish(self, search: Search) -> Search:
        search.run(screens=4)
        return search

    def _sketch(self, sample: Source) -> Search:
        return sample.remember(("sketch", identity(self)), lambda: self._begin(sample))

    def _describe(self) -> list[str]:
        fit, names = self._state, self._model.encoding.names
        found = {
            KINDS[term.kind].words.format(*(f"'{names[column]}'" for column in term.columns)): None
            for term, present in zip(fit.structure.terms, fit.findings.present, strict=True)
            if present > 0.5 and term.factors
        }
        return [f"It found {listing(found, 12)}." if found else "It found no clear effect of any covariate."]

    def _estimate(self, source: Source) -> SurfaceFit:
        sample = source.sampled(SAMPLE_ROWS)
        search = sample.remember(("search", identity(self)), lambda: self._finish(self._sketch(sample)))
        if source.sample(SAMPLE_ROWS).complete:
            return search.fit()
        _log.info("Fitting all rows: %s", self.description)
        staged = source.facts.rows > 2 * _STAGE_ROWS
        search = search.moved_to(source.sampled(_STAGE_ROWS) if staged else source)
        search.settle(1)
        search.run(screens=2)
        if staged:  # the terms are nearly settled, so a few passes over all rows finish the fit
            search = search.moved_to(source)
            search.expand()
            search.settle(2, tolerance=0.0)
        return search.fit()

    def _fold_fits(self, source: Source, fit: SurfaceFit, rows: int) -> Iterator[Fit]:
        """One Newton step away from the whole fit, with the terms' sizes and presence chosen afresh."""
        sample, point = source.sample(rows), fit.point
        folds = [sample.standalone.take(sample.fold == fold) for fold in range(FOLDS)]
        parts = {
            k: Residuals(point, fold, FactorValues(fold.x)).sums()
            for k, fold in enumerate(folds)
            if len(fold)
        }
        if len(parts) < 2:
            return iter([fit] * FOLDS)
        others: list[list[tuple[Any, ...]]] = [[s for k, s in parts.items() if k != f] for f in range(FOLDS)]
        totals = (NewtonSums(*reduce(add_totals, rest)) for rest in others)
        together = Quadratic.stack([sums.quadratic(fit.structure, fit.coefficients) for sums in totals])
        variances = np.tile(fit.findings.variances, (FOLDS, 1))
        posterior = shrink(together, _prior(fit, source), variances, rounds=5)
        return (replace(fit, coefficients=mean) for mean in posterior.mean)

    def _draw(self, source: Source, fit: SurfaceFit, count: int) -> Sequence[SurfaceFit]:
        """Draw which terms are present and how large, then solve with the scores and the prior perturbed."""
        sample, point, rng = source.sampled(SAMPLE_ROWS), fit.point, np.random.default_rng(2)
        block, growth = sample.sample().block, 1 / source.sample(SAMPLE_ROWS).scale
        sums = Residuals(point, block, FactorValues(block.x)).sums()
        # At the fit, the gradient of the likelihood balances the prior's.
        balance = fit.coefficients / fit.findings.variances
        around = Quadratic.around(fit.coefficients, balance, sums.dense * growth, sums.diagonal * growth)
        noise = _score_noise(sample, point, around, growth, count, rng)
        prior, size = _open_minded(_prior(fit, source), fit), max(_DRAW_BATCH // around.dense.size, 1)
        draws = []
        for first in range(0, count, size):
            linear = around.linear + noise[first : first + size]
            variances = draw_variances(around, prior, fit.findings.variances, len(linear), rng)
            centres = rng.standard_normal(variances.shape) * np.sqrt(prior.overstatement / variances)
            means = replace(around, linear=linear + centres).solve(variances)[0]
            draws += [replace(fit, coefficients=mean) for mean in means]
        return draws


def _score_noise(
    sample: Source, point: Point, around: Quadratic, growth: float, count: int, rng: np.random.Generator
) -> Floats:
    """Normal draws with the gradient's covariance, which is by subject or cluster if rows are dependent."""
    covariance = around.dense
    if sample.facts.dependent:
        scores = unit_scores(point, sample.sample())
        scores = scores - scores.mean(axis=0)
        covariance = scores.T @ scores * growth * len(scores) / max(len(scores) - 1, 1)
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T
    dense = rng.standard_normal((count, len(root))) @ root
    return np.hstack([dense, rng.standard_normal((count, len(around.diagonal))) * np.sqrt(around.diagonal)])


def _open_minded(prior: SlabPrior, fit: SurfaceFit) -> SlabPrior:
    """Even odds at least for each covariate's plain effect, unless the covariates are very many.

    Otherwise an effect too small for the data to show would get an interval that rules it out.
    """
    plain = np.array([KINDS[term.kind].lasting and bool(term.factors) for term in fit.structure.terms])
    floor = min(np.log(10 / max(plain.sum(), 1)), 0.0)
    return replace(prior, log_odds=np.where(plain, np.maximum(prior.log_odds, floor), prior.log_odds))


def _prior(fit: SurfaceFit, source: Source) -> SlabPrior:
    structure, findings = fit.structure, fit.findings
    roughness = np.concatenate([term.roughness for term in structure.terms])
    inflation = overstatement(fit.point, source.sampled(SAMPLE_ROWS))
    return SlabPrior(structure.sizes, roughness, findings.log_odds, findings.weights, inflation)
