"""The default's speed beside the peers', in the same run. The peers need R: see docs/benchmarks.md."""

from functools import partial

import numpy as np

import hazardry as hz

from .common import heading, in_fresh_process, show, timed
from .peers import PEERS
from .scenarios import SCENARIOS

# Scenario, subjects, data sets, and how many times faster than mgcv the default should be.
RACES = (
    ("fading_effect_5", 1000, 3, 8),
    ("fading_effect_5", 10_000, 1, 30),
    ("additive_20", 10_000, 1, 10),
    ("fading_effect_5", 100_000, 3, 50),
)


def race(name, n, seeds, wanted):
    """Mean seconds and errors over some data sets. Returns our last model."""
    scenario, runs = SCENARIOS[name], []
    for seed in range(7, 7 + seeds):
        X, stop, event = scenario.sample(n, seed)
        model, seconds = timed(partial(hz.Hazard().fit, X, hz.events(stop, event)), repeats=3)
        peers = [PEERS[peer](X, stop, event, *scenario.test_grid()) for peer in ("mgcv", "lightgbm")]
        runs.append([(seconds, scenario.error_of(model)), *((s, scenario.error(h)) for h, s in peers)])
    ours, mgcv, _ = means = np.mean(runs, axis=0)
    label = f"{n:,} by {scenario.dim}"
    for who, (seconds, error) in zip(("hazardry", "mgcv", "LightGBM"), means, strict=True):
        show(f"{label}: {who}, seconds and error", f"{seconds:.2f}, {error:.2g}")
    show(
        f"{label}: times faster than mgcv",
        mgcv[0] / ours[0],
        f"{wanted} or more",
        mgcv[0] >= wanted * ours[0],
    )
    if n >= 100_000:
        show(f"{label}: our error over mgcv's", ours[1] / mgcv[1], "below 1", ours[1] < mgcv[1])
    return model


def million():
    scenario = SCENARIOS["cox_10"]
    X, stop, event = scenario.sample(1_000_000, 7)
    model, seconds = timed(lambda: hz.Hazard().fit(X, hz.events(stop, event)))
    return seconds, scenario.error_of(model)


def main():
    heading("The default beside mgcv and LightGBM")
    for settings in RACES:
        model = race(*settings)
    (seconds, error), memory = in_fresh_process(million)
    show("1,000,000 by 10: seconds", seconds, "at most 45", seconds <= 45)
    show("1,000,000 by 10: peak MB", f"{memory:.0f}", "at most 2,000", memory <= 2000)
    show("1,000,000 by 10: error", error)
    X = np.random.default_rng(0).random((100_000, 5))
    seconds = timed(lambda: model.predict_survival(X, np.linspace(0, 1.2, 50)), repeats=3)[1]
    show("Survival for 100,000 rows at 50 times: seconds", seconds, "at most 2", seconds <= 2)


if __name__ == "__main__":
    main()
