"""Forecast intervals against known futures, and the speed of horizons and explanations."""

import time

import numpy as np
import pandas as pd

import hazardry as hz

from .common import heading, show

HORIZONS = np.array([1.0, 3.0, 6.0])
DESIGNS = ("smooth", "renewals", "competing", "recurrent")


def covariates(rng, n):
    return pd.DataFrame({"a": rng.normal(size=n), "b": rng.uniform(-1, 1, n), "c": rng.integers(0, 2, n)})


def rate(X):
    return np.exp(0.5 * X.a + 0.4 * X.b - 0.5 * X.c).to_numpy()


def lives(rng, X, age, design):
    """When and why each row ends, given that it has reached `age`."""
    n = len(X)
    end = 40 * ((age / 40) ** 1.2 + rng.exponential(size=n) / rate(X)) ** (1 / 1.2)
    other = np.full(n, np.inf)
    if design == "renewals":  # some leave at each anniversary
        end = np.minimum(end, 12 * (age // 12 + rng.geometric(-np.expm1(-0.2 * rate(X)))))
    if design == "competing":
        other = age + rng.exponential(50 * np.exp(0.4 * X.a.to_numpy()))
    return np.minimum(end, other), np.where(end < other, "default", "prepaid")


def fitted(rng, design, n, draws):
    X, seen = covariates(rng, n), rng.uniform(6, 48, n)
    if design == "recurrent":
        who = np.repeat(np.arange(n), rng.poisson(rate(X) * seen / 40))
        log = pd.DataFrame({"id": who, "time": rng.uniform(0, seen[who])})
        rows = hz.episodes(X.assign(id=np.arange(n), stop=seen), events=log)
        return hz.Hazard(draws=draws).fit(
            rows[list(X)], hz.events(rows.stop, rows.event, rows.start, rows.id)
        )
    end, cause = lives(rng, X, np.zeros(n), design)
    if design == "competing":
        y = hz.transitions(np.minimum(end, seen), np.where(end <= seen, cause, "open"), "open")
        return hz.MultiState(draws=draws).fit(X, y)
    return hz.Hazard(draws=draws).fit(X, hz.events(np.minimum(end, seen), end <= seen))


def covered(rng, model, design, active, futures=20):
    """The share of simulated futures within the 90% intervals."""
    X, age = covariates(rng, active), rng.uniform(0, 36, active)
    table, hits = hz.forecast(model, X, age, HORIZONS, level=0.9), []
    for _ in range(futures):
        if design == "recurrent":
            counts = rng.poisson(rate(X).sum() / 40 * np.diff(HORIZONS, prepend=0)).cumsum()
        else:
            end, cause = lives(rng, X, age, design)
            kinds = [cause == state for state in table.state.unique()] if "state" in table else [True]
            counts = np.array([((end <= age + h) & kind).sum() for h in HORIZONS for kind in kinds])
        hits.append((table.lower <= counts) & (counts <= table.upper))
    return np.mean(hits)


def coverage(studies, designs=DESIGNS, seed=7000, sizes=(200, 5000, 100_000)):
    heading(f"90% forecast intervals: {studies} fits of the default to 2,000 subjects, 20 futures each")
    for design in designs:
        shares = []
        for study in range(studies):
            rng = np.random.default_rng([seed, study])
            model = fitted(rng, design, 2000, draws=100)
            shares.append([covered(rng, model, design, active) for active in sizes])
        for active, own in zip(sizes, np.transpose(shares), strict=True):
            name = f"{design}, {active:,} active rows (standard error {own.std(ddof=1) / studies**0.5:.3f})"
            show(name, float(own.mean()), "0.87 to 0.93", 0.87 <= own.mean() <= 0.93)


def cpu_seconds(function):
    began = time.process_time()
    function()
    return time.process_time() - began


def speed(rows=1_000_000):
    heading("Horizons and explanations, in CPU time")
    rng = np.random.default_rng(1)
    model, X, age = fitted(rng, "smooth", 5000, 0), covariates(rng, rows), rng.uniform(0, 36, rows)
    hz.predict(model, X[:9], what="risk", given=age[:9], horizon=HORIZONS)
    common = cpu_seconds(lambda: hz.predict(model, X, HORIZONS, "risk"))
    own = cpu_seconds(lambda: hz.predict(model, X, what="risk", given=age, horizon=HORIZONS))
    show(f"{rows:,} rows at three common times (s)", common)
    show("from each row's own age, as a multiple", own / common, "at most 2", own <= 2 * common)
    wide = covariates(rng, 5000).join(pd.DataFrame(rng.normal(size=(5000, 16))).add_prefix("noise"))
    end, _ = lives(rng, wide, np.zeros(5000), "smooth")
    model = hz.Hazard().fit(wide, hz.events(np.minimum(end, 48), end < 48))
    seconds = cpu_seconds(lambda: hz.explain(model, wide[:1000], 12))
    show("explaining 1,000 rows of 19 covariates (s)", seconds, "at most 16 (800 / 50)", seconds <= 16)


def main(studies=200):
    speed()
    coverage(studies)
