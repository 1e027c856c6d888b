"""Exact draws: of the jumps of -ln G given the data, and of whole data sets from the prior.

Names are as in `blocks`. The only error is that of cutting tails below exp(-36).
"""

import math

import numpy as np
from numpy.random import Generator

from ....arrays import Floats, Ints, kernel
from .blocks import gamma_rate
from .gamma import TINY, log_gamma_cross, log_one_minus_exp, scaled_digamma_difference
from .quadrature import condense, lay_nodes, log_integrand


@kernel
def _jump_of_one(outliving: float, c: float, rng: Generator) -> float:
    """Rejection with 1 + 1/u in place of 1 / (1 - exp(-u)). Both parts are simple; 3 in 4 pass."""
    if outliving < TINY:  # The jump is so large that no constraint matters.
        return -math.log(rng.random()) / outliving
    plain, over_u = c / (outliving + c) / outliving, math.log1p(c / outliving)
    while True:
        if rng.random() * (plain + over_u) < plain:
            u = -math.log(rng.random()) / outliving - math.log(rng.random()) / (outliving + c)
        else:
            u = -math.log(rng.random()) / (outliving * math.exp(over_u * rng.random()))
        if rng.random() * (1.0 + u) * -math.expm1(-u) <= u:
            return u


@kernel
def _jump_near_gamma(rate: float, c: Floats, rng: Generator) -> float:
    """Rejection from a Gamma law, which nearly always accepts."""
    size = float(len(c))
    # The density is Gamma(L, B) times exp(g(u)), with g(u) <= u^2 sum(c^2) / 24 <= slack u short of the tail.
    slack = 0.0
    for value in c:
        slack += value * value / 24.0 * (size + 9.0 * math.sqrt(size) + 36.0) / rate
    while True:
        u = rng.standard_gamma(size) / (rate - slack)
        g = -(log_one_minus_exp(u) - math.log(u) + u / 2.0)
        for value in c:
            g += log_one_minus_exp(value * u) - math.log(value * u) + value * u / 2.0
        if math.log(rng.random()) < g - slack * u:
            return u


@kernel
def _jump_from_nodes(outliving: float, c: Floats, rng: Generator) -> float:
    """Rejection from a step function: f has one mode, at a node, so its ends bound it on each cell."""
    points, weights, _ = condense(c)
    u, drop, peak, step = lay_nodes(outliving, points, weights)
    area = np.zeros(len(u))
    for k in range(1, len(u)):
        area[k] = area[k - 1] + math.exp(max(drop[k - 1], drop[k]))
    while True:
        target, k = rng.random() * area[-1], 1
        while area[k] < target:
            k += 1
        v = math.log(u[k]) - step * rng.random()
        bound = peak + max(drop[k - 1], drop[k])
        if math.log(rng.random()) < log_integrand(v, outliving, points, weights) - bound:
            return math.exp(v)


@kernel
def _draw_jump(outliving: float, c: Floats, rng: Generator) -> float:
    if len(c) == 1 or outliving < TINY:
        return _jump_of_one(outliving, c[0], rng)
    rate = gamma_rate(outliving, c)
    return _jump_near_gamma(rate, c, rng) if rate else _jump_from_nodes(outliving, c, rng)


@kernel
def draw_jumps(outliving: Floats, bounds: Ints, event_c: Floats, rng: Generator) -> Floats:
    """One draw of the jump of -ln G at the end of each cell; 0 where there is no event."""
    jumps = np.zeros(len(outliving))
    for j in range(len(jumps)):
        if bounds[j + 1] > bounds[j]:
            jumps[j] = _draw_jump(outliving[j], event_c[bounds[j] : bounds[j + 1]], rng)
    return jumps


def draw_beta_falls(log_kept: Floats, log_lost: Floats, rng: Generator) -> Floats:
    """One draw of -ln V for each V ~ Beta(kept, lost), given the logarithms of the two shapes.

    A Gamma(s) variate is a Gamma(s + 1) variate times exp(-E / s), with E exponential. Working with ln(E / s)
    keeps the draw right when both shapes underflow: V is then 0 or 1, in the ratio of the shapes.
    """
    shapes = np.stack([log_kept, log_lost])
    bulk = np.log(rng.standard_gamma(np.exp(shapes) + 1))
    kept, lost = np.log(rng.standard_exponential(shapes.shape)) - shapes
    with np.errstate(over="ignore", invalid="ignore"):
        gap = np.sign(kept - lost) * np.exp(np.maximum(kept, lost)) * -np.expm1(-np.abs(kept - lost))
        return np.where(log_lost == -np.inf, 0.0, np.logaddexp(0.0, bulk[1] - bulk[0] + gap))


@kernel
def _next_death(log_alpha: float, living: float, level: float) -> float:
    """The fall in ln alpha over which the total `living` meets the cumulative hazard `level`."""
    # The hazard's slope moves one way, from `living` to 1, so Newton's method cannot cycle.
    # The hazard's first factor alone bounds the fall, which keeps a nearly flat start from overshooting.
    alpha = math.exp(log_alpha)
    most = math.log1p(math.expm1(level) * (alpha + living) / living)
    fall = min(level / scaled_digamma_difference(alpha, living), most)
    for _ in range(200):
        alpha, log_mass = math.exp(log_alpha - fall), log_alpha + log_one_minus_exp(fall)
        hazard = log_gamma_cross(alpha, math.exp(log_mass), living, log_alpha - fall, log_mass)
        move = (level - hazard) / scaled_digamma_difference(alpha, living)
        fall += move
        if abs(move) < 1e-10 * fall:
            break
    return fall


@kernel
def draw_lifetimes(log_mass: float, living: Floats, rng: Generator) -> Floats:
    """The base's cumulative hazard at each death, for data sets whose order of deaths is already drawn.

    `living[s, k]` sums c over those of data set s who die k-th or later. A subject dies when -ln G passes its
    own exponential threshold, and the gap up to the k-th threshold is exponential with rate `living[s, k]`.
    Everyone whose threshold lies inside one jump of -ln G dies at the same time.
    """
    out = np.zeros(living.shape)
    for s in range(living.shape[0]):
        hazard, overshoot = 0.0, 0.0
        for k in range(living.shape[1]):
            rate = living[s, k]
            overshoot += math.log(rng.random()) / rate
            if overshoot <= 0.0:
                hazard += _next_death(log_mass - hazard, rate, -math.log(rng.random()))
                jump = _jump_of_one(math.exp(log_mass - hazard), rate, rng)
                overshoot = jump + math.log1p(rng.random() * math.expm1(-rate * jump)) / rate
            out[s, k] = hazard
    return out
