"""How often 95% intervals hold the truth, and how often an effect is wrongly said to change with time.

python -m benchmarks.coverage [--repetitions 50] [--draws 200] [--subjects 500] [--jobs 1]
"""

import argparse
from itertools import pairwise

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import hazardry as hz

from .common import heading, show
from .scenarios import SCENARIOS

SMOOTH = ("weibull_ph", "lognormal_aft", "hill", "cox_10", "fading_effect_5", "wear_out_2")
PROPORTIONAL = ("weibull_ph", "cox_10")
SHARES = np.array([0.2, 0.35, 0.5, 0.65])  # of the horizon: the times at which intervals are judged
NEAR_JUMPS = np.array([0.13, 0.17, 0.38, 0.42])  # the "steps" hazard jumps at 0.15 and 0.4
FRAILTY_VARIANCE = 1.0


def held(table, truth):
    truth = np.ravel(truth)
    return (table.lower.to_numpy() <= truth) & (truth <= table.upper.to_numpy())


def lifetimes(name, seed, subjects, draws):
    """For one simulated cohort, the share of intervals of each kind that hold the truth."""
    scenario = SCENARIOS[name]
    seed += 100_000 * list(SCENARIOS).index(name)  # shared seeds would tie the hazards' results together
    X, time, event = scenario.sample(subjects, seed)
    model = hz.Hazard(draws=draws).fit(X, hz.events(time, event))
    # Two subjects who differ in the first covariate alone.
    rows = np.tile(np.random.default_rng([seed, 1]).uniform(0.1, 0.9, scenario.dim), (2, 1))
    rows[:, 0] = 0.75, 0.35
    times = NEAR_JUMPS if name == "steps" else SHARES * scenario.horizon
    width = scenario.horizon / 4000
    rate = scenario.truth(rows, (np.arange(4000) + 0.5) * width)
    total, cell = rate.cumsum(axis=1) * width, np.rint(times / width).astype(int) - 1
    survival = np.exp(-total)[:, cell]
    mean = np.exp(rate * width / 2 - total).cumsum(axis=1)[:, cell] * width
    options = {"level": 0.95, "extrapolate": True}
    band = hz.predict(model, rows, times, simultaneous=True, **options)
    ratio = hz.contrast(model, rows[0], rows[1], times, **options)
    result = {
        "survival": held(hz.predict(model, rows, times, **options), survival).mean(),
        "restricted mean": held(hz.predict(model, rows, times, "restricted_mean", **options), mean).mean(),
        "hazard ratio": held(ratio, np.divide(*scenario.truth(rows, times))).mean(),
        "survival band": held(band, survival).reshape(2, -1).all(axis=1).mean(),
    }
    if name in (*PROPORTIONAL, "fading_effect_5"):
        result["claimed"] = float(hz.effects(model, X).changes.any())
    return result


def recurrences(seed, subjects, draws):
    """The same for events at the rate 2 t exp(x), times a gamma frailty of each subject."""
    rng, lines = np.random.default_rng(seed), []
    for subject in range(subjects):
        x, end = rng.random(), rng.uniform(0.8, 1.5)
        expected = rng.gamma(1 / FRAILTY_VARIANCE, FRAILTY_VARIANCE) * np.exp(x) * end**2
        cuts = np.r_[0, end * np.sqrt(np.sort(rng.random(rng.poisson(expected)))), end]
        lines += [(subject, x, start, stop, stop < end) for start, stop in pairwise(cuts)]
    data = pd.DataFrame(lines, columns=["id", "x", "start", "stop", "event"])
    model = hz.Hazard(draws=draws).fit(data[["x"]], hz.events(data.stop, data.event, data.start, data.id))
    x, times = np.array([0.75, 0.35]), 1.5 * SHARES
    ratio = hz.contrast(model, {"x": x[0]}, {"x": x[1]}, times, level=0.95)
    counts = hz.predict(model, {"x": x}, times, level=0.95)
    return {
        "expected count": held(counts, np.outer(np.exp(x), times**2)).mean(),
        "intensity ratio": held(ratio, np.exp(x[0] - x[1])).mean(),
        "claimed": float(hz.effects(model, data).changes.any()),
    }


def show_share(name, values, low=None, high=None):
    """A mean over cohorts, with its Monte Carlo standard error."""
    share, text = values.mean(), f"{values.mean():.1%} ± {values.sem():.1%}"
    if high is None:
        show(name, text)
    else:
        show(name, text, f"{low:.0%} to {high:.0%}", bool(low <= share <= high))


def main(repetitions=50, draws=200, subjects=500, jobs=1):
    def repeat(function, *first, times=repetitions):
        tasks = (delayed(function)(*first, seed, subjects, draws) for seed in range(times))
        return pd.DataFrame(Parallel(jobs)(tasks))

    heading(f"Coverage of 95% intervals: {subjects} subjects, {draws} draws, {repetitions} cohorts a hazard")
    found = {}
    for name in (*SMOOTH, "steps"):
        found[name] = repeat(lifetimes, name)
        for kind in ("survival", "restricted mean", "hazard ratio"):
            show_share(f"{name}{' (beside its jumps)' * (name == 'steps')}: {kind}", found[name][kind])
    smooth = pd.concat([found[name] for name in SMOOTH])
    for kind in ("survival", "restricted mean", "hazard ratio"):
        show_share(f"All smooth hazards: {kind}", smooth[kind], 0.92, 0.98)
    show_share("All smooth hazards: simultaneous band for survival", smooth["survival band"])
    recurrent = repeat(recurrences, times=4 * repetitions)  # one model, so it needs more cohorts
    for kind in ("expected count", "intensity ratio"):
        show_share(
            f"Recurrent events, frailty variance {FRAILTY_VARIANCE:g}: {kind}", recurrent[kind], 0.92, 0.98
        )

    heading("Models in which some effect is said to change with time")
    for name in PROPORTIONAL:
        show_share(f"{name} (proportional hazards)", found[name]["claimed"], 0, 0.07)
    show_share("Recurrent events (proportional intensities)", recurrent["claimed"], 0, 0.07)
    show_share("fading_effect_5 (one effect does change)", found["fading_effect_5"]["claimed"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for option, default in {"repetitions": 50, "draws": 200, "subjects": 500, "jobs": 1}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    main(**vars(parser.parse_args()))
