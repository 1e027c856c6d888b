"""The exact joint law of lifetimes under a Cox model whose baseline has a Dirichlet process prior."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ... import limits
from ...arrays import Floats
from ...data.columns import refuse_rows
from ...errors import InputError
from .kernels.sampling import draw_lifetimes
from .pattern import Pattern, as_numbers, as_sample, decompose
from .posterior import GriddedSample, Posterior
from .prior import LARGEST, Base, Distribution, Prior


class CoxDirichletLaw:
    """Lifetimes with P(T_i > t | G) = G(t)^c_i, independent given G, and G drawn from a Dirichlet process.

    G is discrete, so lifetimes tie with positive probability. Results are exact to rounding for any ties.
    Source: F. Messaci, C. R. Acad. Sci. Paris, Ser. I 341 (2005) 259-264.

    In every method, `time`, `event` (1, or 0 for censored) and the constraints `c` have one value for each
    subject, in any order; one number stands for all. Ties are exact equality, and a subject censored at an
    event time survives that event. With `entry`, a subject is at risk only after its entry time.

    Parameters
    ----------
    mass : the weight of the prior, in subjects.
    base : a frozen continuous SciPy distribution: the prior mean of G.

    Examples
    --------
    >>> from scipy import stats
    >>> law = CoxDirichletLaw(2.0, stats.expon())
    >>> round(law.log_density([0.7], [1], [0.938]), 6)
    -0.709763
    """

    def __init__(self, mass: float, base: Distribution) -> None:
        self._prior = Prior(mass, Base(base))

    @property
    def mass(self) -> float:
        return self._prior.mass

    @property
    def base(self) -> Distribution:
        return self._prior.base.distribution

    def __repr__(self) -> str:
        return f"CoxDirichletLaw(mass={self.mass:g}, base={self._prior.base})"

    @staticmethod
    def decompose(time: ArrayLike, event: ArrayLike | None = None) -> Pattern:
        """The sample's ordering, tie blocks and censoring indicators: the face that it lies on."""
        return decompose(time, event)

    def log_survival(self, time: ArrayLike, c: ArrayLike) -> float:
        """ln P(T_i > time_i for every i): the paper's formula 1."""
        return self.log_density(time, 0, c)

    def log_density(
        self, time: ArrayLike, event: ArrayLike, c: ArrayLike, entry: ArrayLike | None = None
    ) -> float:
        """The log density of the sample on its face: Theorem 3.1. It is -inf where the base gives no chance.

        The density has one Lebesgue dimension for each distinct event time, and subjects are labelled.
        """
        sample, c = self._gridded(time, event, c, entry)
        prior = sample.evaluate(self._prior)
        return sample.likelihood(prior, c).value if prior.log_density > -np.inf else -np.inf

    def log_density_gradient(
        self, time: ArrayLike, event: ArrayLike, c: ArrayLike, entry: ArrayLike | None = None
    ) -> tuple[float, Floats]:
        """The log density, and its derivative in each ln c. For c = exp(X @ beta), multiply that by X."""
        sample, c = self._gridded(time, event, c, entry)
        likelihood = sample.likelihood(sample.evaluate_possible(self._prior), c)
        gradient = np.empty(len(c))
        gradient[sample.order] = likelihood.by_log_c
        return likelihood.value, gradient

    def predictive_log_survival(
        self,
        time: ArrayLike,
        event: ArrayLike,
        c: ArrayLike,
        new_c: ArrayLike,
        at: ArrayLike,
        entry: ArrayLike | None = None,
        inclusive: bool = False,
    ) -> Floats:
        """The logarithm of `predictive_survival`, which stays finite where that underflows."""
        new_c, at = _constraints(new_c, "new_c"), as_numbers(at, "at")
        _check_size(len(new_c), len(at))
        return -self._posterior(time, event, c, entry).cumulative_hazard(new_c, at, before=inclusive)

    def predictive_survival(
        self,
        time: ArrayLike,
        event: ArrayLike,
        c: ArrayLike,
        new_c: ArrayLike,
        at: ArrayLike,
        entry: ArrayLike | None = None,
        inclusive: bool = False,
    ) -> Floats:
        """P(T > t | data) for new subjects, or P(T >= t | data) if `inclusive`. Shape (len(new_c), len(at)).

        This is the posterior mean of G(t)^c, and not the curve for c = 1 raised to the power c. Empty data
        give the prior's curve.
        """
        return np.exp(self.predictive_log_survival(time, event, c, new_c, at, entry, inclusive))

    def predictive_atoms(
        self,
        time: ArrayLike,
        event: ArrayLike,
        c: ArrayLike,
        new_c: ArrayLike,
        entry: ArrayLike | None = None,
    ) -> tuple[Floats, Floats]:
        """The distinct event times, and P(T = t | data) at each, with shape (len(new_c), times)."""
        new_c, posterior = _constraints(new_c, "new_c"), self._posterior(time, event, c, entry)
        _check_size(len(new_c), len(posterior.atoms))
        before, after = (posterior.cumulative_hazard(new_c, posterior.atoms, side) for side in (True, False))
        return posterior.atoms, np.exp(-before) * -np.expm1(np.minimum(before - after, 0.0))

    def sample_posterior(
        self,
        time: ArrayLike,
        event: ArrayLike,
        c: ArrayLike,
        at: ArrayLike,
        size: int,
        entry: ArrayLike | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> Floats:
        """Exact posterior draws of G, with shape (size, len(at)). A subject's curve is G to the power c."""
        at = as_numbers(at, "at")
        _check_size(size, len(at))
        posterior = self._posterior(time, event, c, entry)
        paths: Floats = posterior.draw_paths(at, size, np.random.default_rng(random_state))[1]
        return np.exp(-paths)

    def sample(
        self, c: ArrayLike, size: int | None = None, random_state: int | np.random.Generator | None = None
    ) -> Floats:
        """Exact uncensored lifetimes, ties included: shape (len(c),), or (size, len(c)) with one G a row.

        `random_state` is a seed or a NumPy generator.
        """
        c, rng = _constraints(c, "c"), np.random.default_rng(random_state)
        count = 1 if size is None else size
        _check_size(count, len(c))
        order = np.argsort(rng.standard_exponential((count, len(c))) / c, axis=1)
        living = np.cumsum(c[order][:, ::-1], axis=1)[:, ::-1].copy()
        hazards = draw_lifetimes(self._prior.log_scale, living, rng)
        distinct, position = np.unique(hazards, return_inverse=True)
        times = np.empty(order.shape)
        np.put_along_axis(times, order, self._prior.base.time_at(-distinct)[position], axis=1)
        return times[0] if size is None else times

    def _gridded(
        self, time: ArrayLike, event: ArrayLike, c: ArrayLike, entry: ArrayLike | None
    ) -> tuple[GriddedSample, Floats]:
        time, event = as_sample(time, event)
        c = _constraints(c, "c", len(time))
        if self._prior.base.low >= 0:
            early = (time < 0) | (event & (time == 0))
            refuse_rows(early, "'time' is negative, or an event is at 0,", "Lifetimes must be positive.")
        if entry is not None:
            entry = as_numbers(entry, "entry", len(time))
            refuse_rows(entry >= time, "'entry' is not before 'time'", "Correct or leave out those subjects.")
        sample = GriddedSample(time, event, entry, origin=-np.inf)
        return sample, c[sample.order]

    def _posterior(
        self, time: ArrayLike, event: ArrayLike, c: ArrayLike, entry: ArrayLike | None
    ) -> Posterior:
        sample, c = self._gridded(time, event, c, entry)
        return sample.posterior(sample.evaluate_possible(self._prior), c)


def _constraints(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    c = as_numbers(values, name, length)
    refuse_rows(
        (c < 1 / LARGEST) | (c > LARGEST),
        f"'{name}' is not between {1 / LARGEST:g} and {LARGEST:g}",
        "Constraints are positive hazard ratios, such as exp(x @ beta) for centred x.",
    )
    return c


def _check_size(rows: int, columns: int) -> None:
    if not isinstance(rows, Integral) or rows < 0:
        raise InputError(f"size must be a whole number that is not negative, not {rows!r}.")
    limits.check_prediction(rows=rows, values=columns)
