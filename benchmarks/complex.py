"""The default beside five peers on the wider generator: error, and time at 100,000 subjects."""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hazardry as hz

from .common import heading, show, timed
from .complex_hazards import complex_scenario
from .peers import DEEP_LIGHTGBM, FIVE_PEERS

ERRORS = Path(__file__).with_name("peer_errors_complex.csv")
# No setting was chosen on these seeds. Development uses seeds below 1000.
UNSEEN = [
    *((seed, 1000) for seed in range(1000, 1016)),
    *((seed, 10_000) for seed in range(1016, 1032)),
    *((seed, 100_000) for seed in range(1032, 1040)),
]
RACED = 100_000


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def record_peers():
    """Fit the peers again. It needs R, and about an hour. A peer that does not finish is left blank."""
    rows = []
    for seed, n in UNSEEN:
        scenario = complex_scenario(seed)[0]
        data, errors = (*scenario.sample(n, seed), *scenario.test_grid()), {}
        for name, peer in FIVE_PEERS.items():
            try:
                errors[name] = scenario.error(peer(*data)[0])
            except subprocess.CalledProcessError:
                errors[name] = np.nan
        rows.append({"seed": seed, "n": n} | errors)
    pd.DataFrame(rows).to_csv(ERRORS, index=False, float_format="%.5g")


def one(seed, n):
    scenario, kind = complex_scenario(seed)
    X, stop, event = scenario.sample(n, seed)
    model, seconds = timed(partial(hz.Hazard().fit, X, hz.events(stop, event)))
    theirs = DEEP_LIGHTGBM(X, stop, event, *scenario.test_grid())[1] if n == RACED else np.nan
    return {"kind": kind, "ours": scenario.error_of(model), "seconds": seconds, "peer's seconds": theirs}


def main():
    heading("Complex hazards that were not used in development")
    peers = pd.read_csv(ERRORS, index_col=["seed", "n"])
    found = pd.DataFrame([one(*case) for case in peers.index], index=peers.index)
    print(found.join(peers).to_string(float_format="%.4f"))
    for name, errors in peers.items():
        show(f"Our error over that of {name}, in {errors.count()} cases", geometric_mean(found.ours / errors))
    ratios = found.ours / peers.min(axis=1)
    overall = geometric_mean(ratios.groupby("n").agg(geometric_mean))
    show(
        "Over the best peer of each case, with each size counting alike",
        overall,
        "at most 0.35",
        overall <= 0.35,
    )
    for n, own in ratios.groupby("n"):
        show(f"  {n:,} subjects", geometric_mean(own))
    for kind, own in ratios.groupby(found.kind):
        show(f"  {kind}", geometric_mean(own), "at most 0.9", geometric_mean(own) <= 0.9)
    show("Cases in which some peer is better", f"{(ratios > 1).sum()} of {len(ratios)}")
    slower = geometric_mean(found.seconds / found["peer's seconds"])
    show(f"Time at {RACED:,} over that of LightGBM with 16 leaves", slower, "at most 1", slower <= 1)
