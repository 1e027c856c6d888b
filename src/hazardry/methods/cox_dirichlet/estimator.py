"""The Bayesian Cox model whose baseline survival has a Dirichlet process prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ... import limits
from ...arrays import Floats, Ints
from ...data.audit import counted
from ...data.source import Source
from ...errors import InputError
from ...fitting.draws import Draws, symmetric_root
from ...fitting.trained import Trained
from ...fitting.workspace import Workspace
from ...model.arguments import as_times
from ...model.fit import Fit
from ...model.records import storable
from ...numerics.ties import merged
from ...parallel import thread_map
from ..linear.fits import Inference
from ..linear.proportional import ProportionalEstimator
from ..linear.regressors import Regressors
from .fits import DirichletDraw, DirichletFit, constraints, draw_from, draw_knots
from .posterior import GriddedSample, Posterior
from .prior import Base, Prior
from .search import Regression, fit_weibull, weibull_prior

_DEFAULT_MASS = 5.0  # subjects: enough to carry a curve past the data, and soon outweighed by them


@dataclass(eq=False)
class TrainedDirichlet(Trained[DirichletFit]):
    regression: Regression

    def draws(self, draws: Draws) -> Sequence[Fit]:
        fit, regression, inference = self.fit, self.regression, self.fit.inference
        assert inference is not None
        prior, knots = regression.sample.evaluate(fit.posterior.prior), draw_knots(fit.posterior)
        root = symmetric_root(inference.covariance)

        def draw(rng: np.random.Generator) -> DirichletDraw:
            coef = fit.coef.copy()
            coef[inference.estimated] += root @ rng.standard_normal(len(root))
            posterior = regression.sample.posterior(prior, constraints(regression.log_c(coef)))
            return draw_from(fit, coef, posterior, knots, rng)

        return list(thread_map(draw, draws.rng(1).spawn(len(draws))))


@storable("CoxDirichlet")
class CoxDirichlet(ProportionalEstimator[DirichletFit]):
    """Proportional hazards with a Dirichlet process prior on the baseline: for small samples and heavy ties.

    A subject's survival is G(t)^c, with c = exp((x - mean) @ coef). The coefficients maximise the exact
    marginal likelihood, and `predict_survival` is the exact posterior mean of G(t)^c given them. It drops at
    each observed event time, and follows the prior past the last follow-up.

    A curve with drops has no hazard in the usual sense. `predict_hazard` gives the mean rate, drops included,
    over the time cell that holds each time. `score` uses those same cells, and so compares with any other
    estimator's; the marginal likelihood is `log_likelihood_`. Its dimension changes with the ties, so never
    compare it between two roundings of the times.

    It takes censoring, late entry and time-varying covariates, but no weights, clusters or recurrent events.

    Parameters
    ----------
    mass : the weight of the prior, in subjects. "empirical" estimates it, along with a Weibull base.
    base : a frozen continuous SciPy distribution, in the data's unit of time: the prior guess at the lifetime
        of a subject with mean covariates. None fits a Weibull distribution to the times.
    missing : what to do with a missing covariate: "indicator", "drop" or "error".
    draws : how many posterior draws to keep, for intervals and `sample_survival`. Each has its own
        coefficients, from their normal approximation.

    Attributes
    ----------
    coef_, se_, coef_names_, covariance_, mass_, base_, log_likelihood_
        Coefficients are log hazard ratios. `coefficient_table()` gives them as a frame.

    Examples
    --------
    >>> import hazardry as hz
    >>> model = hz.CoxDirichlet().fit(None, hz.events([2, 3, 3, 5, 8], [1, 1, 1, 0, 1]))
    >>> model.predict_survival(None, [3, 10]).shape
    (1, 2)
    """

    description = "Bayesian proportional hazards, with a Dirichlet process prior on the baseline"

    def __init__(
        self, mass: float | str = _DEFAULT_MASS, base: Any = None, missing: str = "indicator", draws: int = 0
    ) -> None:
        self.mass = mass
        self.base = base
        self.missing = missing
        self.draws = draws

    @property
    def mass_(self) -> float:
        return self._state.posterior.prior.mass

    @property
    def base_(self) -> Any:
        """The base in use, as a frozen SciPy distribution."""
        return self._state.posterior.prior.base.distribution

    def predict_prior_survival(self, X: object, times: ArrayLike, extrapolate: bool = False) -> Floats:
        """Survival under the prior alone, from the earliest entry, with shape (rows, times).

        Rows keep their fitted hazard ratios. `X=None` gives one row, for mean covariates: the base itself.
        """
        self._model.kind.require("survival", "survival curve")
        model, fit = self._model, self._state
        c = np.ones(1) if X is None else fit.constraints(self._rows(X, extrapolate))
        times = as_times(times)
        if not (times >= 0).all():
            raise InputError("Times to predict at must not be missing or negative.")
        limits.check_prediction(rows=len(c), times=len(times))
        unseen = Posterior.without_data(fit.posterior.prior, model.facts.origin)
        return np.exp(-unseen.cumulative_hazard(c, times))

    def sample_survival(
        self, X: object, times: ArrayLike, given: ArrayLike | None = None, extrapolate: bool = False
    ) -> Floats:
        """Each kept posterior draw's survival curves, with shape (draws, rows, times)."""
        model = self._model
        if not model.draws:
            raise InputError("This model kept no posterior draws. Fit it with draws=200, say.")
        x, times = self._rows(X, extrapolate), as_times(times)
        limits.check_prediction(draws=len(model.draws), rows=len(x), times=len(times))
        start = self._start(given)
        return np.array([draw.survival(x, times, start) for draw in model.replicates()])

    def _train(self, workspace: Workspace) -> TrainedDirichlet:
        self._check(workspace.source)
        source = workspace.source.holding(workspace.rows)
        regression = _regression(source)
        sample, (basis, kept) = regression.sample, regression.first_basis()
        if self.mass == "empirical":
            coef, covariance, prior = regression.maximise_with_prior(_first_prior(source, sample), basis)
            gridded = sample.evaluate_possible(prior)
        else:
            gridded = sample.evaluate_possible(self._fixed_prior(source))
            coef, covariance = regression.maximise(gridded, basis)
        found, edges = regression.evaluate(gridded, coef)[0], source.facts.scoring_edges()
        inference = Inference(
            estimated=kept,
            covariance=covariance[np.ix_(kept, kept)],
            collinear=~np.isin(np.arange(len(coef)), kept),
            separated=regression.separated(coef),
            log_likelihood=found.value,
        )
        terms = Regressors.of(source.encoding)
        fit = DirichletFit(terms, coef, inference, regression.centre, edges, found.posterior)
        return TrainedDirichlet(self._train, workspace, fit, len(kept) + len(edges) - 1, regression)

    def _check(self, source: Source) -> None:
        facts, audit, columns = source.facts, source.audit, len(source.encoding.design.names)
        if facts.fractional_weights or audit.weighted_subjects != audit.subjects:
            raise InputError(
                "CoxDirichlet takes no weights: its law is that of whole subjects. Repeat each row as often "
                "as its frequency, or use CoxHazard or Hazard."
            )
        if facts.clustered:
            raise InputError(
                "CoxDirichlet takes no clusters: its law has subjects independent given the baseline. Leave "
                "the cluster out, or use CoxHazard or Hazard."
            )
        if facts.recurrent:
            raise InputError(
                "CoxDirichlet takes one lifetime for each subject, but these events recur. Keep each "
                "subject's first event, or use CoxHazard or Hazard."
            )
        if columns > limits.DIRICHLET_COLUMNS:
            raise InputError(
                f"CoxDirichlet takes at most {limits.DIRICHLET_COLUMNS:,} coefficients, but these covariates "
                f"need {columns:,}. Use fewer, or use AdditiveHazard."
            )
        if isinstance(self.mass, str) and self.mass != "empirical":
            raise InputError(f"mass must be a positive number or 'empirical', not {self.mass!r}.")
        if self.mass == "empirical" and self.base is not None:
            raise InputError(
                "mass='empirical' fits a Weibull base along with the coefficients; with a fixed base it "
                "would bias them. Leave out base, or give mass a number."
            )

    def _fixed_prior(self, source: Source) -> Prior:
        mass: Any = self.mass
        if self.base is not None:
            return Prior(mass, Base(self.base))
        return weibull_prior(mass, *_plug_in(source), source.facts.origin)

    def _cautions(self) -> list[str]:
        posterior = self._state.posterior
        tied = len(posterior.atoms) < len(posterior.event_c)
        if self.mass != "empirical" or (tied and 1e-3 < self.mass_ < 1e6):
            return super()._cautions()
        cause = "it ran to an extreme" if tied else "no events tie, so it grows without bound"
        return [
            *super()._cautions(),
            f"Empirical Bayes reads the mass from the ties, and {cause} ({self.mass_:.3g}). A huge mass "
            "makes this a plain Weibull model. Give mass a number instead.",
        ]

    def _describe(self) -> list[str]:
        prior = self._state.posterior.prior
        chosen = ", chosen by empirical Bayes" if self.mass == "empirical" else ""
        whose = "fitted to the data" if self.base is None else "as given"
        return [
            f"The prior weighs as {counted(prior.mass, 'subject')}{chosen}.",
            f"Its base is {prior.base}, {whose}.",
            *super()._describe(),
        ]

    def _to_record(self) -> dict[str, Any]:
        record = super()._to_record()
        record["parameters"]["base"] = None if self.base is None else Base(self.base)
        return record

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> Self:
        estimator = super()._from_record(record)
        if estimator.base is not None:
            estimator.base = estimator.base.distribution
        return estimator


def _whole_rows(source: Source) -> Ints:
    """The positions of the rows, each as often as its weight.

    Users' weights are refused, but the folds of `Hazard` merge identical subjects and thin large data.
    """
    weight = source.rows().weight
    return np.repeat(np.arange(len(weight)), np.diff(np.rint(np.cumsum(weight)), prepend=0).astype(np.int64))


def _regression(source: Source) -> Regression:
    block, rows, terms = source.rows(), _whole_rows(source), Regressors.of(source.encoding)
    start, stop = merged(np.array([block.start[rows], block.stop[rows]]), source.facts.origin)[1]
    sample = GriddedSample(stop, block.event[rows], start, source.facts.origin)
    rows = rows[sample.order]
    x, length = terms.matrix(block.x, rows), block.stop - block.start
    # Centring changes this model, so each subject counts once, by its own mean over its follow-up.
    share = (length / block.by_subject(length)[block.subject])[rows]
    return Regression(sample, x, x.products(share[None])[0] / share.sum(), terms.rare_penalty(source))


def _plug_in(source: Source) -> tuple[float, float]:
    block, rows = source.rows(), _whole_rows(source)
    return fit_weibull(block.start[rows], block.stop[rows], block.event[rows])


def _first_prior(source: Source, sample: GriddedSample) -> Floats:
    if len(sample.event_times) < 3:
        raise InputError("mass='empirical' needs at least 3 distinct event times. Give mass a number.")
    return np.array([_DEFAULT_MASS, *_plug_in(source)])
