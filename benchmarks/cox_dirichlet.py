"""The Cox-Dirichlet model: coverage of its intervals, accuracy on a huge tie, and speed."""

import mpmath
import numpy as np
import pandas as pd
from scipy import special, stats

import hazardry as hz

from .common import heading, show, timed

COEF = np.array([-0.5, 0.5])
SUBJECT, DAYS = np.array([[1.0, 1.5]]), np.array([90.0, 210.0, 360.0])  # well away from the mean
TIE = 100_000


def trial(n, rng, step=0, late=False):
    """Weibull lifetimes in days, a binary and a normal covariate, and about a quarter censored."""
    x = np.c_[rng.random(n) < 0.5, rng.normal(size=n)]
    start = np.maximum(rng.uniform(-100, 200, n), 0) if late else np.zeros(n)
    life = 365 * np.sqrt((start / 365) ** 2 + rng.exponential(size=n) / np.exp(x @ COEF))
    end = start + rng.uniform(0, 1600, n)
    if step:  # Follow-up ends at a visit, so that the recorded times have the true curve.
        life, end = np.ceil(life / step) * step, np.ceil(end / step) * step
    return x, hz.events(np.minimum(life, end), life <= end, start=start)


def coverage(repeats=400):
    heading(f"Coverage of 95% intervals at n = 200, over {repeats} data sets")
    truth = np.exp(-np.exp(SUBJECT @ COEF) * (DAYS / 365) ** 2)
    designs = {
        "untied": {},
        "whole days": {"step": 1},
        "30-day visits": {"step": 30},
        "late entry": {"late": True},
    }
    for name, design in designs.items():
        rng, coefficients, curves = np.random.default_rng(0), [], []
        for _ in range(repeats):
            model = hz.CoxDirichlet(draws=200).fit(*trial(200, rng, **design))
            coefficients.append(np.abs(model.coef_ - COEF) < 1.96 * model.se_)
            draws = model.sample_survival(SUBJECT, DAYS)[:, 0]
            low, high = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
            curves.append((low < truth) & (truth < high))
        for what, hits in (("coefficients", coefficients), ("survival, off-centre subject", curves)):
            share = np.mean(hits)
            show(f"{name}: {what}", f"{share:.1%}", "92% to 98%", 0.92 <= share <= 0.98)


def log_density_of_one_tie(mass, c, survivors):
    """For events at time 1 under a unit exponential base, by a plain fine rule over every member."""
    c, alpha = c.astype(np.longdouble), mass * mpmath.exp(-1)
    outliving = np.longdouble(str(alpha + survivors))

    def log_integrand(v):
        u = np.exp(np.longdouble(v))
        return v - outliving * u + np.log(-np.expm1(-c * u)).sum() - np.log(-np.expm1(-u))

    grid = np.linspace(-8, 12, 41)
    for _ in range(3):  # closes in on the part that matters
        f = np.array([log_integrand(v) for v in grid])
        live = np.flatnonzero(f > f.max() - 40)
        grid = np.linspace(grid[live[0] - 1], grid[live[-1] + 1], 41)
    grid, step = np.linspace(np.longdouble(grid[0]), grid[-1], 600, retstep=True)
    f = np.array([log_integrand(v) for v in grid])
    total, gamma = mpmath.mpf(str(c.sum())) + survivors, mpmath.loggamma
    survival = gamma(mass) - gamma(mass + total) + gamma(alpha + total) - gamma(alpha)
    integral = mpmath.mpf(str(f.max())) + special.logsumexp((f - f.max()).astype(float)) + np.log(float(step))
    return float(survival + mpmath.log(alpha) + integral)


def huge_tie():
    heading("A tie of 100,000: error in the log density, as a share of 1e-10 + 1e-13 |value|")
    law, distinct = hz.CoxDirichletLaw(2, stats.expon()), np.exp(np.random.default_rng(0).normal(size=TIE))
    for name, c in (("equal c", np.full(TIE, 0.7)), ("all c distinct", distinct)):
        for survivors in (0, 200_000):
            with mpmath.workdps(30):
                expected = log_density_of_one_tie(2, c, survivors)
            event = np.arange(TIE + survivors) < TIE
            found = law.log_density(np.ones(len(event)), event, np.append(c, np.ones(survivors)))
            share = abs(found - expected) / (1e-10 + 1e-13 * abs(expected))
            show(f"{name}, {survivors:,} survivors", share, "at most 1", share <= 1)


def large_cohort(n, covariates=10):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, covariates))
    c = np.exp(x @ np.linspace(-0.4, 0.4, covariates))
    life, end = rng.exponential(1 / c), rng.exponential(4, n)
    return x, c, np.minimum(life, end), life < end


def likelihood_speed():
    heading("Likelihood and gradient on 1,000,000 rows by 10, sorting included (seconds)")
    x, c, time, event = large_cohort(1_000_000)
    law = hz.CoxDirichletLaw(5, stats.expon())
    for step in (0, 1e-5, 1e-3, 1e-1, 100):
        times = np.ceil(time / step) * step if step else time
        _, seconds = timed(lambda times=times: law.log_density_gradient(times, event, c)[1] @ x, 3)
        show(f"distinct times: {len(np.unique(times)):,}", seconds, "under 1", seconds < 1)


def fit_speed():
    from lifelines import CoxPHFitter

    heading("A fit of 100,000 rows by 10 (seconds)")
    x, _, time, event = large_cohort(100_000)
    for name, times in (("untied", time), ("whole days", np.ceil(time * 365))):
        frame = pd.DataFrame(x).add_prefix("x").assign(time=times, event=event)
        _, ours = timed(lambda times=times: hz.CoxDirichlet().fit(x, hz.events(times, event)), 3)
        _, theirs = timed(lambda frame=frame: CoxPHFitter().fit(frame, "time", "event"))
        show(f"{name}: CoxDirichlet", ours)
        show(f"{name}: lifelines' Cox", theirs)
        show(f"{name}: times faster", theirs / ours, "at least 2", theirs >= 2 * ours)


def prediction_speed():
    heading("Survival of 10,000 new subjects at 100 times (seconds)")
    new, at = np.random.default_rng(1).normal(size=(10_000, 10)), np.linspace(1, 1500, 100)
    hz.CoxDirichlet().fit(*trial(50, np.random.default_rng(0))).predict_survival(SUBJECT, DAYS)  # compiles
    for n in (300, 100_000, 1_000_000):
        x, _, time, event = large_cohort(n)
        for name, times in (("untied", time * 365), ("whole days", np.ceil(time * 365))):
            model = hz.CoxDirichlet().fit(x, hz.events(times, event))
            # Once only: a second request for the same times reuses the first one's work.
            _, seconds = timed(lambda model=model: model.predict_survival(new, at))
            show(f"trained on {n:,}, {name}", seconds, "under 1", seconds < 1)


def main():
    coverage()
    huge_tie()
    likelihood_speed()
    fit_speed()
    prediction_speed()


if __name__ == "__main__":
    main()
