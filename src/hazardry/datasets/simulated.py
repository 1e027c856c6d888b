"""The two simulated examples of Comte, Gaïffas and Guilloux (2008), with their true hazards."""

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError

_GAMMA_SHAPE = 5
_WEIBULL_EFFECT = 0.4


def gamma_lifetimes(n: int = 100, seed: int = 0, censor_rate: float = 0.0) -> pd.DataFrame:
    """A pandas frame of Gamma(5, 1) lifetimes, with columns `time` and `event`.

    Censoring times are exponential with rate `censor_rate`; at 0, nobody is censored.
    """
    rng = _generator(n, seed, censor_rate)
    return _censored(rng.gamma(_GAMMA_SHAPE, size=n), censor_rate, rng)


def gamma_hazard(times: ArrayLike) -> Floats:
    """The true hazard of `gamma_lifetimes`, with the shape of `times`."""
    from scipy.stats import gamma

    return np.asarray(np.exp(gamma.logpdf(times, _GAMMA_SHAPE) - gamma.logsf(times, _GAMMA_SHAPE)))


def weibull_lifetimes(n: int = 1000, seed: int = 0, censor_rate: float = 0.0) -> pd.DataFrame:
    """A pandas frame of lifetimes with hazard 3 t^2 exp(0.4 x), with columns `time`, `event` and `x`.

    `x` is uniform on [0, 1]. Censoring is as in `gamma_lifetimes`.
    """
    rng = _generator(n, seed, censor_rate)
    x = rng.random(n)
    life = np.cbrt(rng.exponential(size=n) * np.exp(-_WEIBULL_EFFECT * x))
    return _censored(life, censor_rate, rng).assign(x=x)


def weibull_hazard(x: ArrayLike, times: ArrayLike) -> Floats:
    """The true hazard of `weibull_lifetimes`, with shape (values of x, times)."""
    return np.outer(np.exp(_WEIBULL_EFFECT * np.asarray(x)), 3.0 * np.square(times))


def _generator(n: int, seed: int, censor_rate: float) -> np.random.Generator:
    if not isinstance(n, Integral) or n < 1:
        raise InputError(f"n must be a whole number of at least 1, not {n!r}.")
    if not 0 <= censor_rate < np.inf:
        raise InputError(f"censor_rate must be 0 or a positive number, not {censor_rate!r}.")
    return np.random.default_rng(seed)


def _censored(life: Floats, rate: float, rng: np.random.Generator) -> pd.DataFrame:
    censor = rng.exponential(1 / rate, len(life)) if rate else np.inf
    return pd.DataFrame({"time": np.minimum(life, censor), "event": life <= censor})
