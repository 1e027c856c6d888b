"""The Bayesian Cox model whose baseline survival has a Dirichlet process prior."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import limits
from ..arrays import Bools, Floats, Ints
from ..data.audit import figure
from ..data.source import Source
from ..errors import InputError, listing, warn
from ..laws.posterior import GriddedSample, Posterior
from ..laws.prior import Base, Prior
from ..parallel import thread_map
from ..storage import storable
from .base import Estimator, as_times
from .cox_dirichlet_fits import DirichletDraw, DirichletFit, constraints, draw_from, draw_knots
from .cox_dirichlet_search import Regression, fit_weibull, weibull_prior
from .fit import Fit

_DEFAULT_MASS = 5.0
_RARE_PRECISION = 1.0  # of the normal prior on the log hazard ratio of a level with few events


@storable("cox-dirichlet")
class CoxDirichlet(Estimator[DirichletFit]):
    """Proportional hazards with a Dirichlet process prior on the baseline: for small samples and heavy ties.

    A subject's survival is G(t)^c, with c = exp((x - mean) @ coef). The coefficients maximise the exact
    marginal likelihood, and `predict_survival` is the exact posterior mean of G(t)^c given them. It drops at
    each observed event time, and follows the prior past the last follow-up.

    A curve with drops has no hazard in the usual sense. `predict_hazard` gives the mean rate, drops included,
    over the time cell that holds each time. `score` uses those same cells, and so compares with any other
    estimator's; the marginal likelihood is `log_likelihood_`.

    It takes censoring, late entry and time-varying covariates, but no weights, clusters or recurrent events.

    Parameters
    ----------
    mass : the weight of the prior, in subjects. "empirical" estimates it, along with a Weibull base.
    base : a frozen continuous SciPy distribution, in the data's unit of time: the prior guess at the lifetime
        of a subject with mean covariates. None fits a Weibull distribution to the times.
    missing : what to do with a missing covariate: "indicator", "drop" or "error".
    draws : how many posterior draws to keep, for intervals and `sample_survival`. Each has its own
        coefficients, from their normal approximation.

    Examples
    --------
    >>> import hazardry as hz
    >>> model = hz.CoxDirichlet().fit(None, hz.events([2, 3, 3, 5, 8], [1, 1, 1, 0, 1]))
    >>> model.predict_survival(None, [3, 10]).shape
    (1, 2)
    """

    streams = False
    description = "Bayesian proportional hazards, with a Dirichlet process prior on the baseline"

    def __init__(
        self, mass: float | str = _DEFAULT_MASS, base: Any = None, missing: str = "indicator", draws: int = 0
    ) -> None:
        self.mass = mass
        self.base = base
        self.missing = missing
        self.draws = draws

    @property
    def coef_(self) -> Floats:
        """Log hazard ratios for one unit of each column in `coef_names_`."""
        return self._state.coef

    @property
    def se_(self) -> Floats:
        """Standard errors of `coef_`; NaN for a column that others already determine."""
        variance = np.diag(self._state.covariance)
        return np.sqrt(np.where(variance > 0, variance, np.nan))

    @property
    def covariance_(self) -> Floats:
        return self._state.covariance

    @property
    def coef_names_(self) -> tuple[str, ...]:
        return self._model.encoding.design.names

    @property
    def mass_(self) -> float:
        return self._state.posterior.prior.mass

    @property
    def base_(self) -> Any:
        """The base in use, as a frozen SciPy distribution."""
        return self._state.posterior.prior.base.distribution

    @property
    def log_likelihood_(self) -> float:
        """The log marginal likelihood. Its dimension changes with the ties, so never compare roundings."""
        return self._state.log_likelihood

    def predict_prior_survival(self, X: Any, times: Any) -> Floats:
        """Survival under the prior alone, from the earliest entry, with shape (rows, times).

        Rows keep their fitted hazard ratios. `X=None` gives one row, for mean covariates: the base itself.
        """
        model, fit = self._model, self._state
        c = np.ones(1) if X is None else fit.constraints(model.encoding.encode(X))
        times = as_times(times)
        if not (times >= 0).all():
            raise InputError("Times to predict at must not be missing or negative.")
        unseen = Posterior.without_data(fit.posterior.prior, model.facts.origin)
        return np.exp(-unseen.cumulative_hazard(c, times))

    def sample_survival(self, X: Any, times: Any, given: Any = None) -> Floats:
        """Each kept posterior draw's survival curves, with shape (draws, rows, times)."""
        model = self._model
        if not model.draws:
            raise InputError("This model kept no posterior draws. Fit it with draws=200, say.")
        x, times = model.encoding.encode(X), as_times(times)
        if len(model.draws) * len(x) * len(times) > limits.PREDICTION_CELLS:
            raise InputError(
                f"{len(model.draws):,} draws of {len(x):,} rows at {len(times):,} times is past the limit of "
                f"{limits.PREDICTION_CELLS:,} values in one prediction. Predict in batches."
            )
        start = None if given is None else as_times(given, "given")
        return np.array([draw.survival(x, times, start) for draw in model.replicates()])

    def _estimate(self, source: Source) -> DirichletFit:
        self._check(source)
        regression, centre = _regression(source)
        sample, names = regression.sample, source.encoding.design.names
        basis, aliased = regression.rough_errors()
        if aliased.any():
            warn(f"Left out {_named(names, aliased)}, which the other covariates already determine.")
        if self.mass == "empirical":
            coef, covariance, prior = regression.maximise_with_prior(_first_prior(source, sample), basis)
            _warn_of_unsettled_mass(prior, sample)
            gridded = sample.evaluate_possible(prior)
        else:
            gridded = sample.evaluate_possible(self._fixed_prior(source))
            coef, covariance = regression.maximise(gridded, basis)
        _warn_of_separation(regression, coef, names)
        found, edges = regression.evaluate(gridded, coef)[0], source.facts.scoring_edges()
        return DirichletFit(source.encoding, centre, coef, edges, covariance, found.posterior, found.value)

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

    def _draw(self, source: Source, fit: DirichletFit, count: int) -> Sequence[Fit]:
        regression, _ = _regression(source)
        prior, knots = regression.sample.evaluate(fit.posterior.prior), draw_knots(fit.posterior)
        rng = np.random.default_rng(1)
        errors = np.sqrt(np.diag(fit.covariance))
        free = errors > 0
        correlation = fit.covariance[np.ix_(free, free)] / np.outer(errors[free], errors[free])
        root = np.linalg.cholesky(correlation + 1e-12 * np.eye(len(correlation)))

        def draw(rng: np.random.Generator) -> DirichletDraw:
            coef = fit.coef.copy()
            coef[free] += errors[free] * (root @ rng.standard_normal(len(root)))
            posterior = regression.sample.posterior(prior, constraints(regression.design @ coef))
            return draw_from(fit, coef, posterior, knots, rng)

        return list(thread_map(draw, rng.spawn(count)))

    def _describe(self) -> list[str]:
        prior = self._state.posterior.prior
        chosen = ", chosen by empirical Bayes" if self.mass == "empirical" else ""
        whose = "fitted to the data" if self.base is None else "as given"
        lines = [
            f"The prior weighs as {figure(prior.mass)} subjects{chosen}. Its base is {prior.base}, {whose}."
        ]
        with np.errstate(over="ignore"):
            ratios = np.exp(self.coef_[:, None] + np.outer(self.se_, [0, -1.959964, 1.959964]))
        for name, (ratio, low, high) in zip(self.coef_names_, ratios, strict=True):
            if np.isnan(ratio):
                lines.append(f"{name}: left out, as the other covariates determine it.")
            else:
                lines.append(f"{name}: hazard ratio {ratio:.4g} (95% interval {low:.4g} to {high:.4g}).")
        return lines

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


def _regression(source: Source) -> tuple[Regression, Floats]:
    """The sorted sample with its centred design, and the centre."""
    block, rows, design = source.rows(), _whole_rows(source), source.encoding.design
    matrix, length = design.matrix(block.x), block.stop - block.start
    # Centring changes this model, so each subject counts once, by its own mean over its follow-up.
    share = block.weight * length / block.by_subject(length)[block.subject]
    centre = share @ matrix / share.sum()
    sample = GriddedSample(block.stop[rows], block.event[rows], block.start[rows], source.facts.origin)
    precision = np.where(design.rare, _RARE_PRECISION, 0.0)
    return Regression(sample, matrix[rows[sample.order]] - centre, precision), centre


def _plug_in(source: Source) -> tuple[float, float]:
    block, rows = source.rows(), _whole_rows(source)
    return fit_weibull(block.start[rows], block.stop[rows], block.event[rows])


def _first_prior(source: Source, sample: GriddedSample) -> Floats:
    if len(sample.event_times) < 3:
        raise InputError("mass='empirical' needs at least 3 distinct event times. Give mass a number.")
    return np.array([_DEFAULT_MASS, *_plug_in(source)])


def _warn_of_unsettled_mass(prior: Prior, sample: GriddedSample) -> None:
    tied = len(sample.event_times) < len(sample.event_cell)
    if not tied or not 1e-3 < prior.mass < 1e6:
        cause = "the mass ran to an extreme" if tied else "no events tie, so the mass grows without bound"
        warn(
            f"Empirical Bayes reads the mass from the ties, and {cause} ({prior.mass:.3g}). A huge mass "
            "makes this a plain Weibull model. Give mass a number instead."
        )


def _warn_of_separation(regression: Regression, coef: Floats, names: tuple[str, ...]) -> None:
    unshrunk = coef * (regression.precision == 0)
    alone = np.array(
        [b != 0 and regression.separating(b * regression.design[:, j]) for j, b in enumerate(unshrunk)]
    )
    if alone.any() or (unshrunk.any() and regression.separating(regression.design @ unshrunk)):
        warn(
            f"Events are perfectly ordered by {_named(names, alone) or 'the covariates together'}, so the "
            "size of that effect comes from the prior's mass and not from the data."
        )


def _named(names: tuple[str, ...], chosen: Bools) -> str:
    return listing(repr(names[j]) for j in np.flatnonzero(chosen))
