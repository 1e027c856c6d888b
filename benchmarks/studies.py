"""A generator of studies of a treatment, with known truth: trials, and cohorts with confounding."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, log_ndtr

import hazardry as hz

DESIGNS = ("trial", "weak confounders", "indication", "curved confounders", "censoring", "clusters")
PROPORTIONAL = tuple(design for design in DESIGNS if design != "curved confounders")  # Cox's model is true
CHANGING = "changing effect"


@dataclass
class Study:
    X: pd.DataFrame  # has the columns "treated", and "noise", which has no effect
    y: np.ndarray
    log_ratio: float  # of the treatment
    times: np.ndarray  # the quartiles of the events
    difference: np.ndarray  # in survival at those times, between treating all of the population and none


def covariates(rng, n, count):
    """Correlated measurements, of which some are turned into flags. Also the same, standardised."""
    shared = rng.uniform(0, 0.3)
    z = np.sqrt(shared) * rng.normal(size=(n, 1)) + np.sqrt(1 - shared) * rng.normal(size=(n, count))
    flags = (rng.random(count) < 0.3) & (np.arange(count) > 1)
    values = np.where(flags, z > rng.uniform(-0.8, 0.8, count), 50 + 10 * z)
    return pd.DataFrame(values).add_prefix("x"), (values - values.mean(axis=0)) / values.std(axis=0)


def scores(rng, design, z):
    """What the covariates add to the log hazard, and to the log odds of treatment."""
    count, direction = z.shape[1], rng.choice([-1, 1])
    if design == "weak confounders":
        signs = rng.choice([-1, 1], count)
        return z @ (signs * rng.uniform(0.03, 0.12, count)), direction * z @ (
            signs * rng.uniform(0.05, 0.2, count)
        )
    risk = z @ (rng.normal(size=count) * (rng.random(count) < 0.7) + np.eye(count)[0])
    risk *= rng.uniform(0.9, 1.4) / risk.std() if design == "trial" else rng.uniform(0.4, 1.0) / risk.std()
    if design in ("trial", "clusters", CHANGING):
        return risk, np.zeros(len(z))
    odds = direction * rng.uniform(0.5, 1.1) * risk / risk.std()
    if design == "curved confounders":
        a, b = z[:, 0], z[:, 1]
        bend = [np.minimum(a**2, 6), np.abs(a), np.maximum(a - 0.3, 0), np.sin(2 * a), np.clip(a * b, -4, 4)]
        bend = bend[rng.integers(len(bend))]
        bend = (bend - bend.mean()) / bend.std()
        return risk / 2 + rng.uniform(0.3, 0.7) * bend, odds / 2 + direction * rng.uniform(0.4, 0.8) * bend
    return risk, odds


def study(design, seed, n=None):
    rng = np.random.default_rng([seed, (*DESIGNS, CHANGING).index(design)])
    size = round(200 * 100 ** rng.random() ** 2)  # half have under 630 subjects, and a sixth over 5,000
    n, population = n or size, 40_000
    count = rng.integers(12, 21) if design == "weak confounders" else rng.integers(2, 9)
    X, z = covariates(rng, population, count)
    risk, odds = scores(rng, design, z)
    X = X[:n].assign(noise=rng.normal(size=n))
    treated, target, cluster = (
        rng.random(n) < expit(odds[:n] + rng.uniform(-0.6, 0.6)),
        rng.normal(size=n),
        None,
    )
    if design == "clusters":  # joined by a copula, so that each subject's own hazard is as in the others
        clusters, alike = min(round(30 * 10 ** rng.random()), n // 2), rng.uniform(0.05, 0.4)
        cluster = rng.choice(clusters, n, p=rng.dirichlet(np.full(clusters, 5.0)))
        target = np.sqrt(alike) * rng.normal(size=clusters)[cluster] + np.sqrt(1 - alike) * target
        treated = (rng.permutation(clusters) % 2 == 0)[cluster] if rng.random() < 0.6 else treated
    # A fifth have no effect, and the rest one that a study of this size may or may not find.
    log_ratio = rng.choice([0, -1, -1, 1, 1]) * min(rng.uniform(1, 4) * 2.6 / np.sqrt(n), 0.7)
    shape, level = rng.uniform(0.7, 1.8), rng.uniform(-0.7, 0.7)
    target = -log_ndtr(target) / np.exp(level + risk[:n])
    clock = target / np.exp(log_ratio * treated)  # the baseline's cumulative hazard, at the event
    if design == CHANGING:  # the effect fades or grows, in a line or a step
        grid, change = np.linspace(0, 1, 401) ** 2, rng.choice([-1, 1]) * rng.uniform(1.5, 4) * 7 / np.sqrt(n)
        course = [grid, np.sqrt(grid), grid > rng.uniform(0.1, 0.5)][rng.integers(3)][1:]
        total = np.r_[0, np.cumsum(np.diff(grid) * np.exp(log_ratio + change * (course - 0.4)))]
        clock = np.where(treated, np.interp(target, total, grid, right=np.inf), target)
    leaving = rng.uniform(0.1, 0.6) * np.ones(n)
    if design == "censoring":
        leaving *= 1.5 * np.exp(
            rng.uniform(0.3, 0.7) * risk[:n] / risk.std() + rng.uniform(-0.5, 0.5) * treated
        )
    life, censor = clock ** (1 / shape), np.minimum(rng.exponential(1 / leaving), 1.0)
    times = np.quantile(life[life <= censor], [0.25, 0.5, 0.75])
    totals = np.exp(level + risk)[:, None] * times**shape
    difference = (np.exp(-totals * np.exp(log_ratio)) - np.exp(-totals)).mean(axis=0)
    y = hz.events(np.minimum(life, censor), life <= censor, cluster=cluster)
    return Study(X.assign(treated=treated.astype(int)), y, log_ratio, times, difference)
