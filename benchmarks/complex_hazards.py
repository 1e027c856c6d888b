"""A wider generator of random hazards, in which many covariates act together."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

from .random_hazards import covariate_law, effect_shape, time_shape
from .scenarios import Scenario

_REFERENCE = Path(__file__).parents[1] / "tests" / "data" / "reference"
_COHORTS = {
    "gbsg": ["age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon"],
    "mgus2": ["age", "dxyr", "hgb", "creat", "mspike"],
}
_PILOT, _GRID = 2000, (np.arange(100)[None, :] + 0.5) / 100
_BLUR = 0.25  # of a real value, in standard deviations of its rank's normal score
_FURTHEST = 3.0  # standard deviations of an effect, or a few rows would decide the error


@cache
def _cohort(name):
    return pd.read_csv(_REFERENCE / f"{name}.csv")[_COHORTS[name]].dropna()


def real_law(name):
    """Rows of a real cohort, with each measured value moved a little along its own distribution."""
    cohort = _cohort(name)
    scores = norm.ppf((cohort.rank(method="first") - 0.5) / len(cohort))

    def covariates(uniform):
        place = uniform[:, 0] * len(cohort)
        rows, noise = place.astype(int), norm.ppf(np.c_[place % 1, uniform[:, 1:]])
        moved = norm.cdf((scores[rows] + _BLUR * noise) / np.hypot(1, _BLUR))
        return np.column_stack(
            [
                np.quantile(values, moved[:, j]) if values.nunique() > 5 else values.to_numpy()[rows]
                for j, (_, values) in enumerate(cohort.items())
            ]
        )

    return covariates


def awkward_law(rng, dim):
    """Correlated amounts with long tails or many zeros, counts, rare flags and rounded values."""
    margins, shared = rng.integers(6, size=dim), rng.uniform(0, 0.7, dim)

    def covariates(uniform):
        z = norm.ppf(uniform)
        z = z @ np.linalg.cholesky(np.outer(shared, shared) + np.diag(1 - shared**2)).T
        kinds = np.exp(1.2 * z), np.exp(z) * (z > 0), np.floor(np.exp(0.7 * z)), z > 1.3, (2 * z).round(), z
        return np.choose(margins, kinds)

    return covariates


class Parts:
    """Random functions of a covariate law. Each takes covariates with shape (dim, n, 1)."""

    def __init__(self, rng, law, dim):
        self.rng, self.dim = rng, dim
        self.pilot = law(rng.random((_PILOT, dim))).T[:, :, None]
        # Long tails act through their logs, as doses and amounts do.
        self._skewed = (self.pilot.min(axis=1) >= 0) & (
            self.pilot.mean(axis=1) > 1.15 * np.median(self.pilot, axis=1)
        )
        tamed = self._tamed(self.pilot)
        self._centre, self._spread = tamed.mean(axis=1, keepdims=True), tamed.std(axis=1, keepdims=True)

    def _tamed(self, x):
        return np.where(self._skewed[:, None], np.log1p(np.abs(x)), x)

    def inputs(self, fewest, most):
        """Some covariates, standardised: a function that gives shape (n, count), and the count."""
        chosen = self.rng.permutation(self.dim)[: self.rng.integers(fewest, most + 1)]
        return lambda x: ((self._tamed(x) - self._centre) / self._spread)[chosen, :, 0].T, len(chosen)

    def scaled(self, function, size):
        """As a column with this standard deviation."""
        values = function(self.pilot)
        centre, spread = values.mean(), max(values.std(), 1e-3)
        return lambda x: size * np.clip((function(x) - centre) / spread, -_FURTHEST, _FURTHEST)[:, None]

    def linear(self, size, fewest=2, most=5):
        z, count = self.inputs(fewest, most)
        weights = self.rng.normal(size=count)
        return self.scaled(lambda x: z(x) @ weights, size)

    def joint(self, size):
        """A smooth function of three to eight covariates that is no sum of simpler ones."""
        rng, (z, count) = self.rng, self.inputs(3, 8)
        turns = rng.normal(size=(count, 24)) / np.sqrt(count)
        phases, weights = rng.uniform(0, 7, 24), rng.normal(size=24)
        centre, widths = rng.normal(size=count) / 2, rng.uniform(0.5, 1.5, count) / np.sqrt(count)
        pace, own = rng.uniform(0.9, 1.4), rng.choice([-1, 1], count) * rng.uniform(0.5, 1.5, count)
        forms = [
            lambda z: np.cos(pace * z @ turns + phases) @ weights,  # a draw of a Gaussian process
            lambda z: np.exp(-(((z - centre) * widths) ** 2).sum(axis=1)),
            lambda z: np.sin(1.5 * pace * z @ turns[:, :3] + phases[:3]).sum(axis=1),
            lambda z: np.tanh(1.5 * z @ turns[:, 0] + centre[0]) * (z @ turns[:, 1]) + z @ turns[:, 2] / 2,
            lambda z: expit(1.5 * z * own + 1).prod(axis=1) ** min(3 / count, 1),
            lambda z: np.tanh(z[:, 0] * z[:, 1] * z[:, 2]) + np.cos(z[:, 3:] @ turns[3:, 0] * 2 + z[:, 0]),
            lambda z: np.tanh(np.tanh(2 * z @ turns[:, :6] + weights[:6]) @ weights[6:].reshape(6, 3)).sum(1),
        ]
        form = forms[rng.integers(len(forms))]
        return self.scaled(lambda x: form(z(x)), size)

    def kinked(self, size):
        rng, (z, count) = self.rng, self.inputs(3, 6)
        turns, shifts = rng.normal(size=(count, 4)) / np.sqrt(count), rng.normal(size=4) / 2
        forms = [
            lambda z: (z @ turns + shifts).max(axis=1),
            lambda z: np.maximum(z @ turns + shifts, 0) @ [1, -1, 1, 0.5],
            lambda z: (z * np.sign(turns[:, 0])).min(axis=1),  # the weakest link
            lambda z: np.abs(z[:, 0] - z[:, 1]) + np.maximum(z[:, 2], 0) * (1 + z[:, -1] + z[:, 0] / 2),
        ]
        form = forms[rng.integers(len(forms))]
        return self.scaled(lambda x: form(z(x)), size)

    def segments(self, depth, rows):
        """Nested thresholds: a function of time and covariates, given the pilot's rows in the segment."""
        rng = self.rng
        if not depth or rows.sum() < _PILOT / 25 or (depth < 3 and rng.random() < 0.25):
            level, later, when = rng.normal(0, 0.6), rng.normal(0, 0.7) * (rng.random() < 0.15), rng.random()
            return lambda t, x: level + later * (t > 0.15 + when / 2)
        j = rng.integers(self.dim)
        cut = np.quantile(self.pilot[j, rows], rng.uniform(0.25, 0.75), method="lower")
        above = self.pilot[j, :, 0] > cut
        low, high = (self.segments(depth - 1, rows & side) for side in (~above, above))
        return lambda t, x: np.where(x[j] > cut, high(t, x), low(t, x))


def _joint(parts):
    base, effect = time_shape(parts.rng), parts.joint(parts.rng.uniform(0.5, 0.9))
    return lambda t, x: base(t) * np.exp(effect(x))


def _changing(parts):
    base, early, late = time_shape(parts.rng), parts.joint(0.7), parts.joint(0.7)
    if parts.rng.random() < 0.5:
        return lambda t, x: base(t) * np.exp(early(x) * np.exp(-3 * t) + late(x) * -np.expm1(-3 * t))
    return lambda t, x: np.exp(early(x)) * (2 * t + 0.02) ** (0.5 + np.tanh(late(x)))


def _segments(parts):
    base, tree = time_shape(parts.rng), parts.segments(parts.rng.integers(3, 6), np.ones(_PILOT, bool))
    slope = parts.linear(0.3 * (parts.rng.random() < 0.4), 1, 3)
    return lambda t, x: base(t) * np.exp(tree(t, x) + slope(x))


def _kinks(parts):
    base, effect = time_shape(parts.rng), parts.kinked(parts.rng.uniform(0.5, 0.8))
    return lambda t, x: base(t) * np.exp(effect(x))


def _two_classes(share, first, second):
    """The hazard among survivors of two unseen classes, each given by its hazard and its integral."""

    def hazard(t, x):
        (one, total), (other, rest) = first(t, x), second(t, x)
        chance = expit(share(x) - total + rest)
        return chance * one + (1 - chance) * other

    return hazard


def _weibull(scale, shape, effect):
    def law(t, x):
        total = (t / scale) ** shape * np.exp(effect(x))
        return shape * total / t, total

    return law


def _mixture(parts):
    a, b, c = parts.rng.random(3)
    share = parts.joint(1.5) if a < 0.5 else parts.linear(1.5)
    weak, worn = _weibull(0.1 + 0.2 * b, 1 + c, parts.linear(0.4)), _weibull(1, 2 + 2 * c, parts.linear(0.6))
    return _two_classes(lambda x: share(x) - 0.7, weak, worn)


def _cure(parts):
    a, b, c = parts.rng.random(3)
    share = parts.joint(1.2) if a < 0.5 else parts.linear(1.2)
    return _two_classes(share, _weibull(0.2 + 0.3 * b, 1 + c, parts.linear(0.5)), lambda t, x: (0.0, 0.0))


def _weak(parts):
    rng, (z, count) = parts.rng, parts.inputs(parts.dim * 3 // 4, parts.dim)
    base, weights, curved = time_shape(rng), rng.normal(size=count), rng.random() < 0.4
    shapes = [effect_shape(rng, jumps=False) for _ in range(count)]

    def total(x):
        values = z(x)
        if not curved:
            return values @ weights
        return sum(w * f(norm.cdf(v)) for w, f, v in zip(weights, shapes, values.T, strict=True))

    effect = parts.scaled(total, rng.uniform(0.4, 0.8))
    return lambda t, x: base(t) * np.exp(effect(x))


def _awkward(parts):
    """A little of everything, with a rush of early events and a narrow peak."""
    rng = parts.rng
    base, peak, tree = time_shape(rng), rng.uniform(0.3, 0.7), parts.segments(2, np.ones(_PILOT, bool))
    main, joint, early = parts.linear(0.4, 3, 8), parts.joint(0.35), parts.linear(0.6)
    level = base(_GRID).mean()
    return lambda t, x: (
        base(t) / level * np.exp(main(x) + joint(x) + tree(t, x) / 2)
        + 3 * np.exp(early(x) - t / 0.05)
        + np.exp(-0.5 * ((t - peak) / 0.04) ** 2)
    )


KINDS = {
    "joint": _joint,
    "changing": _changing,
    "segments": _segments,
    "kinks": _kinks,
    "mixture": _mixture,
    "cure": _cure,
    "weak": _weak,
    "awkward": _awkward,
}


def complex_scenario(seed):
    """A scenario and the name of its kind."""
    rng, kind = np.random.default_rng([seed, 3141]), list(KINDS)[seed % len(KINDS)]
    dim = int(rng.integers(24, 41) if kind == "weak" else rng.integers(5, 11))
    law = awkward_law(rng, dim) if kind == "awkward" else covariate_law(rng, dim)
    if kind != "weak" and rng.random() < 0.25:
        name = rng.choice(list(_COHORTS))
        law, dim = real_law(name), len(_COHORTS[name])
    parts = Parts(rng, law, dim)
    shape, events = KINDS[kind](parts), rng.choice([0.3, 0.7, 1.2, 2.0], p=[0.15, 0.3, 0.3, 0.25])
    level = 1.0 if kind in ("mixture", "cure") else events / shape(_GRID, parts.pilot).mean()
    return Scenario(lambda t, x: level * shape(t, x), dim, 1.0, rng.uniform(0.1, 0.6), law), kind
