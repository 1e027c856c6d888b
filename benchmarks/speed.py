"""The default's speed beside the peers', in the same run. The peers need R: see docs/benchmarks.md."""

import numpy as np

import hazardry as hz

from .common import heading, in_fresh_process, show, timed
from .peers import PEERS
from .scenarios import SCENARIOS

# Scenario, subjects, and how many times faster than mgcv the default should be.
RACES = (("fading_effect_5", 1000, 2), ("fading_effect_5", 10_000, 10), ("additive_20", 10_000, 10))
LARGE_RACES = (("fading_effect_5", 100_000, 10),)


def race(name, n, wanted):
    scenario = SCENARIOS[name]
    X, stop, event = scenario.sample(n, 7)
    model, ours = timed(lambda: hz.Hazard().fit(X, hz.events(stop, event)), repeats=3)
    label = f"{n:,} by {scenario.dim}"
    show(f"{label}: our seconds, and error", f"{ours:.2f}, {scenario.error_of(model):.2g}")
    for peer in ("mgcv", "lightgbm"):
        runs = [PEERS[peer](X, stop, event, *scenario.test_grid()) for _ in range(3 if n <= 1000 else 1)]
        seconds, error = np.median([run[1] for run in runs]), scenario.error(runs[0][0])
        show(f"{label}: {peer}'s seconds, and error", f"{seconds:.2f}, {error:.2g}")
        if peer == "mgcv":
            show(
                f"{label}: times faster than mgcv",
                seconds / ours,
                f"{wanted} or more",
                seconds / ours >= wanted,
            )
    return model


def million():
    scenario = SCENARIOS["cox_10"]
    X, stop, event = scenario.sample(1_000_000, 7)
    model, seconds = timed(lambda: hz.Hazard().fit(X, hz.events(stop, event)))
    return seconds, scenario.error_of(model)


def main():
    heading("The default beside mgcv and LightGBM")
    for name, n, wanted in (*RACES, *LARGE_RACES):
        model = race(name, n, wanted)
    (seconds, error), memory = in_fresh_process(million)
    show("1,000,000 by 10: seconds", seconds, "at most 45", seconds <= 45)
    show("1,000,000 by 10: peak MB", f"{memory:.0f}", "at most 2,000", memory <= 2000)
    show("1,000,000 by 10: error", error)
    X = np.random.default_rng(0).random((100_000, 5))
    seconds = timed(lambda: model.predict_survival(X, np.linspace(0, 1.2, 50)), repeats=3)[1]
    show("Survival for 100,000 rows at 50 times: seconds", seconds, "at most 2", seconds <= 2)


if __name__ == "__main__":
    main()
