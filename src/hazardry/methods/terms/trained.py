"""A finished search: its fits on folds and its draws, each by one Newton step, and its way to all rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ...arrays import Floats
from ...data.sample import FOLDS
from ...data.source import add_totals
from ...fitting.draws import Draws
from ...fitting.trained import Trained
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import Fit
from ...numerics.shrinkage import Quadratic, SlabPrior, draw_variances, shrink, solve
from .fit import TermsFit
from .passes import Passes, residuals_of
from .search import Search
from .structure import FactorValues
from .sums import NewtonSums, Residuals

STAGE_ROWS = 150_000  # fits settle on this many, so that far more cost only a few passes
_DRAW_HEADROOM = 2.0  # over the fit's ceiling, which would cut the upper limits short
_OPEN_EFFECTS = 10  # plain effects that get even odds in the draws; more share them

_CHECKED_ROWS = 500  # enough to show a draw that has run away, at a fraction of the cost of making it
_STEEPER, _CHANCE_FALL = 2.0, 3.0  # a fall in log-likelihood past this multiple, plus so much, is too steep
_PULL, _PULLS = 0.7, 10  # small enough steps that a draw ends near the edge of what the data allow

_log = logging.getLogger(__name__)


def stage_of(whole: Workspace) -> Subsample | None:
    """A larger sample to settle on first, if all the rows are far more still."""
    return whole.sampled(STAGE_ROWS) if whole.facts.rows > 2 * STAGE_ROWS else None


class TrainedTerms(Trained[TermsFit]):
    is_behind = False  # its rivals, so that all rows only refine its terms, and are not screened for more

    def __init__(
        self, train: Callable[[Workspace], Trained[Fit]], workspace: Workspace, search: Search
    ) -> None:
        super().__init__(train, workspace, search.fit(), search.freedom)
        self._search = search
        self._extended: TrainedTerms | None = None  # kept, since trees go on from it too

    def extended(self, whole: Workspace) -> "TrainedTerms":
        if self._extended is None:
            self._extended = TrainedTerms(self.train, whole, self._on_all_rows(whole))
        return self._extended

    def _on_all_rows(self, whole: Workspace) -> Search:
        if whole.is_small:
            return self._search
        _log.info("Fitting all rows")
        stage = stage_of(whole)
        passes = Passes(stage.source, thinning=stage.drawn.design_effect) if stage else Passes(whole.source)
        search = self._search.moved_to(passes)
        search.settle(1)
        search.run(screens=0 if self.is_behind or whole.sample_has_most else 2)
        if stage:
            search = search.moved_to(Passes(whole.source))
            search.expand()
            search.settle(2, tolerance=0.0)
        return search

    def _fold_fits(self) -> Sequence[TermsFit]:
        """One Newton step away from the whole fit, with the terms' sizes and presence chosen afresh."""
        fit, folds = self.fit, self.workspace.sample.folds
        parts = {k: residuals_of(fit.point, fold).sums() for k, fold in enumerate(folds) if len(fold)}
        if len(parts) < 2:
            return [fit] * FOLDS
        totals = (reduce(add_totals, [s for k, s in parts.items() if k != fold]) for fold in range(FOLDS))
        prior, variances, fits = self._search.prior, self._search.solver.variances, []
        for sums in totals:
            quadratic = NewtonSums(*sums).quadratic(fit.structure, fit.coefficients)
            mean = solve(quadratic, shrink(quadratic, prior, variances, 5).variances)[0]
            fits.append(replace(fit, coefficients=mean))
        return fits

    def draws(self, draws: Draws) -> Sequence[TermsFit]:
        """Draw which terms are present and how large, then solve with the scores and the prior perturbed."""
        fit, ridge, growth, rng = self.fit, self._search.solver.variances, self.workspace.growth, draws.rng(2)
        sums = residuals_of(fit.point, self.workspace.sample.block).sums()
        # At the fit, the gradient of the likelihood balances the prior's.
        balance = fit.coefficients / ridge
        around = Quadratic.around(fit.coefficients, balance, sums.dense * growth, sums.diagonal * growth)
        noise = self._score_noise(around, draws, rng)
        prior, result = self._with_plain_effects_open(), []
        for linear in around.linear + noise:
            variances = draw_variances(around, prior, ridge, rng)
            centres = rng.standard_normal(len(variances)) * np.sqrt(prior.design_effects / variances)
            result.append(solve(around._replace(linear=linear + centres), variances)[0])
        fit = replace(fit, ceiling=_DRAW_HEADROOM * fit.ceiling)
        return [replace(fit, coefficients=each) for each in self._within_reach(result)]

    def _within_reach(self, drawn: list[Floats]) -> Iterator[Floats]:
        """Each draw, pulled back until the likelihood falls no faster than the quadratic that it came from.

        Where events are few or the index turns, the quadratic is far too flat on one side.
        """
        point, sample = self.fit.point, self.workspace.sample.block
        block = sample.take(sample.subject % max(len(sample) // _CHECKED_ROWS, 1) == 0)
        rows, growth = (
            FactorValues(block.x),
            self.workspace.facts.exposure / (block.weight @ (block.stop - block.start)),
        )
        here = Residuals(point, block, rows).sums()
        for coefficients in drawn:
            step, size = coefficients - point.coefficients, len(here.dense)
            curvature = abs(step[:size] @ here.dense @ step[:size]) + here.diagonal @ step[size:] ** 2
            for share in _PULL ** np.arange(_PULLS):
                with np.errstate(all="ignore"):
                    there = Residuals(
                        replace(point, coefficients=point.coefficients + share * step), block, rows
                    )
                fall = here.log_likelihood + share * here.gradient @ step - there.log_likelihood
                if fall < _STEEPER * curvature / 2 + _CHANCE_FALL / growth:
                    break
            yield point.coefficients + share * step

    def _score_noise(self, around: Quadratic, draws: Draws, rng: np.random.Generator) -> Floats:
        """Changes in the gradient with its own covariance: by subject or cluster, if rows are dependent."""
        point, data = self.fit.point, self.workspace
        if data.facts.dependent:
            # Sampled subjects vary as all those they stand for do. Sampled parts of clusters would not.
            source, growth = (data.source, 1.0) if data.facts.clustered else (data.sample.source, data.growth)
            dense = (
                draws.robust_noise(source, lambda b: residuals_of(point, b).row_scores(), rng) * growth**0.5
            )
        else:
            dense = draws.normal(around.dense, rng)
        return np.hstack(
            [dense, rng.standard_normal((len(draws), len(around.diagonal))) * around.diagonal**0.5]
        )

    def _with_plain_effects_open(self) -> SlabPrior:
        """Even odds at least for each covariate's plain effect, unless the covariates are very many.

        Otherwise an effect too small for the data to show would get an interval that rules it out.
        """
        prior = self._search.prior
        plain = np.array([term.traits.lasting and bool(term.factors) for term in self.fit.structure.terms])
        floor = min(np.log(_OPEN_EFFECTS / max(plain.sum(), 1)), 0.0)
        return prior._replace(log_odds=np.where(plain, np.maximum(prior.log_odds, floor), prior.log_odds))
