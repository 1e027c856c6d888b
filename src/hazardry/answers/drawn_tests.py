"""Tests of a covariate from a model's draws, for models that keep no tests of their own."""

from itertools import combinations

import numpy as np
from scipy.special import ndtr, stdtr

from ..arrays import Floats
from ..numerics.significance import smallest_of

_USUAL_SHARE = 0.9  # of the error rate, for the contrasts in which most effects show
_ROUNDING = 1e-9  # a log hazard ratio that the model itself puts at 0


def drawn_tests(ratios: Floats, ordered: bool) -> Floats:
    """The p-values of any effect, of a change with time, and of an interaction.

    `ratios` are log hazard ratios of shape (1 + draws, rows, values, periods), with the fit's first. A p is
    NaN where the model rules the matter out, as Cox's does a change.
    """
    against = _differences(ratios, axis=2)
    by_period, by_row = against.mean(axis=1), against.mean(axis=3)
    # Most effects show between a number's two ends, or any two levels, and most changes from first to last.
    usual = by_period[:, :1] if ordered else by_period
    changes = _combined(usual[:, :, -1] - usual[:, :, 0], _differences(by_period, axis=2))
    interacts = _p_value(by_row - by_row.mean(axis=1, keepdims=True))
    return np.array([np.fmin(_combined(usual.mean(axis=2), by_period, by_row), 1.0), changes, interacts])


def _differences(values: Floats, axis: int) -> Floats:
    """The difference of each pair along an axis."""
    pairs = np.array(list(combinations(range(values.shape[axis]), 2)), dtype=np.int64).reshape(-1, 2)
    return values.take(pairs[:, 1], axis) - values.take(pairs[:, 0], axis)


def _combined(usual: Floats, *others: Floats) -> float:
    """One p-value for several families of contrasts, of which the first gets most of the error rate."""
    rest = np.hstack([family.reshape(len(usual), -1) for family in others])
    p = np.fmin(_p_value(usual) / _USUAL_SHARE, _p_value(rest) / (1 - _USUAL_SHARE))
    return float(np.minimum(p, 1.0))


def _p_value(contrasts: Floats) -> float:
    """Against all contrasts being 0. Row 0 holds their estimates, and the other rows their draws.

    It is a normal test of the largest standardised contrast. Counting draws would not do: they are too few
    for small tails, and many sit at exactly 0.
    """
    contrasts = contrasts.reshape(len(contrasts), -1)
    contrasts = contrasts[:, np.abs(contrasts).max(axis=0) > _ROUNDING]
    if not contrasts.size:
        return np.nan
    excess, draws = np.abs(contrasts[0]), contrasts[1:]
    ordered, trimmed = np.sort(draws, axis=0), len(draws) // 100
    draws = np.clip(draws, ordered[trimmed], ordered[-1 - trimmed])
    # About the estimate, so that draws which agree with each other, but not with it, are no evidence.
    centred = draws - contrasts[0]
    spread = np.maximum(np.sqrt((centred**2).sum(axis=0) / (len(draws) - 1)), 1e-12)
    # How many independent tests the contrasts amount to, from normal vectors with their correlation.
    noise = np.random.default_rng(0).standard_normal((2000, len(draws))) / np.sqrt(len(draws) - 1)
    critical = np.quantile(np.abs(noise @ (centred / spread)).max(axis=1), 0.9)
    tests = np.clip(np.log(0.9) / np.log1p(-2 * ndtr(-max(critical, 1.0))), 1, len(spread))
    return float(smallest_of(2 * stdtr(len(draws) - 1, -(excess / spread).max()), tests))
