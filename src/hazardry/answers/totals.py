"""The range of a total of independent events, whose chances are themselves uncertain."""

import numpy as np

from ..arrays import Floats, Ints

_FUTURES = 8000  # a 95% limit is then steady to 3% of a standard deviation
_SIMULATED_ROWS = 64  # those with the most variance are drawn one by one, since they can make a total lumpy
_MOST_POISSON = 1e8  # a Poisson count with this mean is normal for any purpose


def limits_of_total(
    means: Floats, values: Floats, draws: Floats, level: float, recurrent: bool, counts: Floats | float = 1.0
) -> tuple[float, float]:
    """`means` are each row's chance or expected count, and `draws` the expected total under each draw.

    Each row stands for `counts` subjects.
    """
    counts = np.broadcast_to(counts, means.shape)
    rng, total = np.random.default_rng(0), float((counts * values) @ means)
    centres = np.resize(draws, _FUTURES)
    most = np.inf if recurrent else float(np.maximum(counts * values, 0) @ (means > 0))
    # Chance varies as a binomial's or Poisson's does, with the total that each draw expects.
    spreads = (
        np.maximum(centres * (1 - centres / most), 0) / (total * (1 - total / most))
        if 0 < total < most
        else 1.0
    )
    futures = centres + np.sqrt(spreads) * _chance(means, values, counts, recurrent, rng)
    tails = (1 - level) / 2, (1 + level) / 2
    if (values == 1).all():
        # Limits of whole counts, rounded inward from their smoothed law, cover as stated on average.
        low, high = np.quantile(np.rint(futures) + rng.uniform(-0.5, 0.5, _FUTURES), tails)
        low, high = np.ceil(low), np.floor(high)
    else:
        low, high = np.quantile(futures, tails)
    return float(np.clip(low, 0.0, total)), float(np.clip(high, total, max(most, total)))


def _chance(
    means: Floats, values: Floats, counts: Floats, recurrent: bool, rng: np.random.Generator
) -> Floats:
    """Simulated totals less their mean. Most rows count as one Poisson with their variance and skew."""
    variances = values**2 * means * (1.0 if recurrent else 1 - means)
    order = np.lexsort((means, -variances))
    taken = np.diff(np.minimum(np.floor(counts[order]).cumsum(), _SIMULATED_ROWS), prepend=0).astype(np.int64)
    large = order.repeat(taken)
    variances *= counts - np.bincount(large, minlength=len(means))
    shape = (_FUTURES, len(large))
    events = rng.poisson(means[large], shape) if recurrent else rng.random(shape) < means[large]
    result: Floats = (events - means[large]) @ values[large]
    if (variance := variances.sum()) > 0:
        skew = (variances * values * (1.0 if recurrent else 1 - 2 * means)).sum() / variance**1.5
        mean = 1 / max(skew**2, 1 / _MOST_POISSON)
        result += np.copysign(np.sqrt(variance / mean), skew) * (rng.poisson(mean, _FUTURES) - mean)
    return result


def sample_by_size(sizes: Floats, count: int) -> tuple[Ints, Floats]:
    """About `count` rows, spread evenly over their total size, and how many rows each stands for."""
    if len(sizes) <= count or not sizes.any():
        return np.arange(len(sizes)), np.ones(len(sizes))
    order = np.argsort(sizes, kind="stable")
    chances = np.minimum(count * sizes[order] / sizes.sum(), 1.0)
    taken = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0
    return order[taken], 1 / chances[taken]
