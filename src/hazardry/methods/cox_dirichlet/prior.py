"""The Dirichlet prior's measure: a mass spread over time by a SciPy distribution, far tail included."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, stats

from ...arrays import Bools, Floats
from ...errors import InputError
from ...model.records import storable
from .kernels.gamma import scaled_digamma_table

# The mass and the constraints lie within this factor of 1, which keeps every product of them in float64.
LARGEST = 1e50
_LOG_SMALLEST_NORMAL, _LOG_SMALLEST_FLOAT = -700.0, -746.0
_LOG_CANCELLING = -38, -10  # tails in which 1 - cdf has lost over four digits, but is not yet 0


class Distribution(Protocol):
    """A frozen continuous SciPy distribution, for which SciPy exports no class."""

    dist: stats.rv_continuous
    args: tuple[float, ...]
    kwds: dict[str, float]
    support: Callable[[], tuple[float, float]]
    median: Callable[[], float]
    logpdf: Callable[[ArrayLike], Floats]
    logsf: Callable[[ArrayLike], Floats]
    sf: Callable[[ArrayLike], Floats]
    ppf: Callable[[ArrayLike], Floats]
    isf: Callable[[ArrayLike], Floats]


@storable("base-distribution")
class Base:
    """A frozen continuous SciPy distribution. It is saved as its name and parameters."""

    def __init__(self, distribution: Distribution) -> None:
        if not isinstance(getattr(distribution, "dist", None), stats.rv_continuous):
            raise InputError(
                "base must be a frozen continuous SciPy distribution, such as "
                f"scipy.stats.weibull_min(1.5, scale=365), not {distribution!r}."
            )
        self.distribution = distribution
        low, high = distribution.support()
        if np.ndim(low) or not low < high:
            raise InputError(f"The base {self} needs one valid number for each of its parameters.")
        self.low, self.high = float(low), float(high)

    def __str__(self) -> str:
        frozen = self.distribution
        given = [*(("", value) for value in frozen.args), *((f"{k}=", v) for k, v in frozen.kwds.items())]
        shown = (f"{key}{value:.4g}" if np.ndim(value) == 0 else f"{key}{value}" for key, value in given)
        return f"{frozen.dist.name}({', '.join(shown)})"

    def log_density(self, times: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.distribution.logpdf(times), dtype=np.float64)

    def log_tail(self, times: Floats) -> Floats:
        """ln P(T > t). Where SciPy's own value has lost its digits, the log density is integrated instead."""
        with np.errstate(all="ignore"):
            value = np.array(self.distribution.logsf(times), dtype=np.float64)
            rough = self._rough(times, value)
            if rough.any():
                integral = self._integrated_tail(times[rough])
                value[rough] = np.where(np.isfinite(integral), integral, np.fmax(value[rough], -np.inf))
        return value

    def _rough(self, times: Floats, value: Floats) -> Bools:
        """Many families take the log of a tail that underflows, and some find that tail as 1 - cdf."""
        rough = ~np.isfinite(value) | ((value > _LOG_SMALLEST_FLOAT) & (value < _LOG_SMALLEST_NORMAL))
        small = (value > _LOG_CANCELLING[0]) & (value < _LOG_CANCELLING[1])
        if small.any():
            rough[small] = self.distribution.sf(times[small]) * 2.0**53 % 1 == 0  # as 1 - cdf always is
        return np.asarray(rough & (times < self.high))

    def _integrated_tail(self, times: Floats) -> Floats:
        # The unit is about the distance over which the density decays, whatever the unit of time.
        reach = np.abs(times - self.distribution.median())
        decay = 1000 * (self.log_density(times - reach / 1000) - self.log_density(times))
        unit = np.minimum(reach / np.fmax(decay, 1.0), self.high - times)

        def log_integrand(y: Floats, times: Floats, unit: Floats) -> Floats:
            return np.fmax(self.log_density(times + unit * y), -1e300)

        span = (self.high - times) / unit
        found = integrate.tanhsinh(
            log_integrand, 0, span, args=(times, unit), log=True, minlevel=4, maxlevel=6
        )
        return np.where(found.integral > -1e299, found.integral + np.log(unit), -np.inf)

    def time_at(self, log_tail: Floats) -> Floats:
        """The inverse of `log_tail`, for a one-dimensional array."""
        early = log_tail > -0.5
        times = np.empty(len(log_tail))
        with np.errstate(all="ignore"):
            times[early] = self.distribution.ppf(-np.expm1(log_tail[early]))
            times[~early] = self.distribution.isf(np.exp(log_tail[~early]))
        far = (log_tail < _LOG_SMALLEST_NORMAL) | ~np.isfinite(times)
        if far.any():
            times[far] = self._bisect(log_tail[far])
        return times

    def _bisect(self, log_tail: Floats) -> Floats:
        median = self.distribution.median()
        # In the log of the distance past the median, one bracket holds every float.
        low, high = np.full(len(log_tail), -700.0), np.full(len(log_tail), 700.0)
        for _ in range(62):  # halvings that take it to rounding
            middle = (low + high) / 2
            short = self.log_tail(median + np.exp(middle)) > log_tail
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(np.minimum(median + np.exp(high), self.high))

    def _to_record(self) -> dict[str, object]:
        frozen = self.distribution
        named: stats.rv_continuous = getattr(stats, frozen.dist.name, None)
        if frozen.dist.__class__ is not named.__class__:
            raise InputError(
                f"The base, a {type(frozen.dist).__name__}, cannot be saved: a model file holds data only, "
                "so it takes the named families of scipy.stats alone. Use one of those, or keep the model "
                "with pickle."
            )
        keywords = {key: float(value) for key, value in frozen.kwds.items()}
        return {"family": frozen.dist.name, "args": [float(a) for a in frozen.args], "keywords": keywords}

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "Base":
        family = getattr(stats, record["family"])
        if not isinstance(family, stats.rv_continuous):
            raise ValueError("not a distribution")
        return cls(family(*record["args"], **record["keywords"]))


@dataclass(frozen=True)
class Prior:
    """The measure with mass alpha(t) beyond t. `mass` is what lies past the time with log tail `offset`."""

    mass: float
    base: Base
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.mass, Real) or not 1 / LARGEST <= float(self.mass) <= LARGEST:
            raise InputError(f"mass must be a number from {1 / LARGEST:g} to {LARGEST:g}, not {self.mass!r}.")

    @property
    def log_scale(self) -> float:
        return float(np.log(float(self.mass))) - self.offset

    def log_alpha(self, times: Floats) -> Floats:
        return self.log_scale + self.base.log_tail(times)

    def log_density(self, times: Floats) -> Floats:
        """ln(h0 alpha): the log of the mass per unit of time."""
        return self.log_scale + self.base.log_density(times)

    def hazard(self, c: Floats, times: Floats) -> Floats:
        """The predictive hazard where nobody else is at risk, h0 alpha D(alpha, c).

        Shape (len(c), len(times)). It is 0 past the end of a bounded base.
        """
        log_alpha = self.log_alpha(times)
        with np.errstate(invalid="ignore", over="ignore"):
            base_hazard = np.where(log_alpha > -np.inf, np.exp(self.log_density(times) - log_alpha), 0.0)
        return base_hazard * scaled_digamma_table(np.exp(log_alpha), c)

    def time_at(self, log_alpha: Floats) -> Floats:
        """The inverse of `log_alpha`."""
        return self.base.time_at(np.minimum(log_alpha - self.log_scale, 0.0))
