"""A generator of random hazards, so that accuracy is judged on shapes that nobody chose."""

import numpy as np
from scipy.special import expit
from scipy.stats import gamma, norm

from .scenarios import Scenario, lognormal

STRUCTURES = (
    "proportional", "proportional", "changing", "interaction", "accelerated", "additive",
    "index", "jumps", "peak", "two causes", "frailty", "shape",
)  # fmt: skip


def time_shape(rng):
    """A positive function of time on (0, 1]."""
    a, b, c = rng.random(3)
    shapes = [
        lambda t: 1 + 0 * t,
        lambda t: t ** (0.3 + 2 * a),
        lambda t: (t + 0.01) ** (-0.2 - 0.4 * a),
        lambda t: np.exp((1 + 2 * a) * (1 if b < 0.7 else -1) * t),
        lambda t: np.exp(-t / (0.05 + 0.15 * a)) + 0.1 + 0.2 * b + (0.5 + c) * t ** (2 + 3 * b),
        lambda t: 0.3 + 4 * (t - 0.3 - 0.4 * a) ** 2,
        lambda t: 0.2 + 0.4 * c + np.exp(-0.5 * ((t - 0.2 - 0.5 * a) / (0.06 + 0.15 * b)) ** 2),
        lambda t: lognormal(t, -1.5 + a, 0.5 + 0.6 * b),
        lambda t: 1 + (0.4 + 0.4 * a) * np.sin(2 * np.pi * ((1 + 2 * b) * t + c)),
        lambda t: 1 + (1 + 2 * a) * ((t > 0.2 + 0.5 * b) == (c < 0.5)),
        lambda t: t / (0.1 + 0.3 * a + t),
    ]
    return shapes[rng.integers(len(shapes))]


def effect_shape(rng, jumps=True):
    """A function on [0, 1]."""
    a, b = rng.random(2)
    shapes = [
        *[lambda u: u] * 5,
        lambda u: u**2,
        lambda u: (u - 0.3 - 0.4 * a) ** 2,
        lambda u: np.sin(np.pi * ((1 + 1.5 * a) * u + 2 * b)),
        lambda u: np.sqrt(u),
        lambda u: expit((6 + 10 * a) * (u - 0.3 - 0.4 * b)),
        lambda u: np.maximum(u - 0.3 - 0.4 * a, 0),
        lambda u: np.exp(-0.5 * ((u - 0.25 - 0.5 * a) / (0.1 + 0.1 * b)) ** 2),
        *[lambda u: 1.0 * (u > 0.25 + 0.5 * a)] * jumps,
    ]
    return shapes[rng.integers(len(shapes))]


def covariate_law(rng, dim):
    """Uniform covariates, or correlated ones with uniform, normal, skewed and binary margins."""
    if rng.random() < 0.5:
        return lambda uniform: uniform
    correlation, margins = rng.choice([0, 0.3, 0.6]), rng.integers(4, size=dim)
    margins[0] %= 3
    root = np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim))))

    def covariates(uniform):
        z = norm.ppf(uniform) @ root.T
        return np.choose(margins, [norm.cdf(z), z, np.exp(0.6 * z), 1.0 * (z > 0.3)])

    return covariates


def random_scenario(seed):
    """A scenario and the name of its structure."""
    rng = np.random.default_rng([seed, 2718])
    structure = STRUCTURES[seed % len(STRUCTURES)]
    dim = int(rng.choice([1, 2, 3, 4, 5, 6, 8, 10, 15]))
    dim = max(dim, {"interaction": 2, "index": 3}.get(structure, 1))
    law = covariate_law(rng, dim)
    pilot = law(rng.random((2000, dim)))
    low, high = np.quantile(pilot, [0.005, 0.995], axis=0)
    order = rng.permutation(dim)
    x0 = pilot.T[:, :, None]

    def unit(x, k):
        j = order[k % dim]
        return np.clip((x[j] - low[j]) / (high[j] - low[j]), 0, 1.3)

    def scaled(function, size):
        mean, spread = function(x0).mean(), function(x0).std()
        return lambda x: size * (function(x) - mean) / max(spread, 1e-3)

    def effect(k, size=None, jumps=True):
        shape = effect_shape(rng, jumps)
        return scaled(lambda x: shape(unit(x, k)), rng.choice([-1, 1]) * (size or rng.uniform(0.2, 0.5)))

    def effects(first, count):
        parts = [effect(k) for k in range(first, min(first + count, dim))]
        return lambda x: sum(part(x) for part in parts) + 0 * x[0]

    hazard = _structure(structure, rng, unit, scaled, effect, effects)
    if structure not in ("accelerated", "shape"):  # these set their own level
        unscaled, grid = hazard, (np.arange(100)[None, :] + 0.5) / 100
        level = (
            rng.choice([0.15, 0.5, 1, 1.5, 2.5], p=[0.1, 0.15, 0.25, 0.3, 0.2]) / unscaled(grid, x0).mean()
        )

        def hazard(t, x):
            return level * unscaled(t, x)

    return Scenario(hazard, dim, 1.0, rng.uniform(0.1, 0.6), law), structure


def _structure(name, rng, unit, scaled, effect, effects):
    base, other = time_shape(rng), time_shape(rng)
    a, b, c = rng.random(3)
    main, rest = effects(0, rng.integers(1, 5)), effects(2, rng.integers(0, 3))
    first, second = effect(0, jumps=False), effect(1, jumps=False)
    if name == "changing":
        courses = [
            lambda t: 2 - 4 * t,
            lambda t: 3 * np.exp(-4 * t),
            lambda t: 2 * np.cos(np.pi * t),
            lambda t: 3 * t,
        ]
        course, steady = courses[rng.integers(4)], effects(1, rng.integers(0, 3))
        return lambda t, x: base(t) * np.exp(first(x) * course(t) + steady(x))
    if name == "interaction":
        product = scaled(lambda x: np.clip(first(x) * second(x), -0.5, 0.5), 0.3 + 0.3 * a)
        return lambda t, x: base(t) * np.exp(product(x) + (b < 0.4) * first(x) + rest(x))
    if name == "accelerated":
        k = 1.5 + 2 * a
        laws = [
            lambda s: lognormal(s, 0, 0.5 + 0.6 * a),
            lambda s: k * s ** (k - 1) / (1 + s**k),
            lambda s: k * np.exp(gamma.logpdf(k * s, k) - gamma.logsf(k * s, k)),
        ]
        law = laws[rng.integers(3)]
        return lambda t, x: law(t * (1 + 2 * b) * np.exp(main(x))) * (1 + 2 * b) * np.exp(main(x))
    if name == "additive":
        f, g, mean = effect_shape(rng), effect_shape(rng), base(np.linspace(0.01, 1, 50)).mean()
        return lambda t, x: (
            base(t) / mean
            + (1 + 2 * a) * np.abs(f(unit(x, 0)))
            + 3 * b * t ** (c > 0.5) * np.abs(g(unit(x, 1)))
        )
    if name == "index":
        weights = rng.choice([-1, 1], 4) * rng.uniform(0.5, 1, 4) * [1, 1, 1, a < 0.5]
        index = scaled(lambda x: sum(w * unit(x, k) for k, w in enumerate(weights)), 1.0)
        links = [
            lambda z: np.sin(1.5 * z),
            lambda z: np.tanh(2 * z),
            lambda z: np.minimum(z**2, 4) / 2,
            np.abs,
        ]
        link = links[rng.integers(4)]
        return lambda t, x: base(t) * np.exp(0.8 * link(index(x)) * (1.5 - 2 * t if b < 0.4 else 1))
    if name == "jumps":
        cuts = rng.uniform(0.25, 0.7, 4)
        return lambda t, x: (
            (1 + 2 * a * (t < cuts[3] / 2))
            * (1 + (1 + 2 * b) * (unit(x, 0) > cuts[0]) * (t > cuts[1] if c < 0.5 else unit(x, 1) < cuts[1]))
            * np.exp(0.7 * (a < 0.5) * (unit(x, 2) > cuts[2]))
        )
    if name == "peak":
        return lambda t, x: (
            np.exp(rest(x))
            * (
                0.1
                + 0.3 * a
                + np.exp(-0.5 * ((t - 0.2 - (0.3 + 0.3 * b) * unit(x, 0)) / (0.08 + 0.1 * c)) ** 2)
            )
        )
    if name == "two causes":
        return lambda t, x: (
            np.exp(-t / (0.08 + 0.2 * a) + 1.5 * first(x))
            + 0.1
            + (0.5 + b) * t ** (1 + 3 * c) * np.exp(1.5 * second(x))
        )
    if name == "frailty":
        return lambda t, x: (
            t**a * np.exp(1.5 * main(x)) / (1 + (1 + 4 * b) * t ** (1 + a) * np.exp(1.5 * main(x)))
        )
    if name == "shape":
        return lambda t, x: (
            (0.7 + 2 * b) * np.exp(rest(x)) * (1 + a + unit(x, 0)) * t ** (a + unit(x, 0) * (0.5 + c) - 0.2)
        )
    return lambda t, x: base(t) * other(t) ** (a < 0.15) * np.exp(main(x))
