"""Reference data and values shared by the tests."""

import json
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import hazardry as hz

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
AWKWARD = DATA / "awkward"
REFERENCE = DATA / "reference"
ESTIMATORS = [name for name in hz.__all__ if name.endswith("Hazard") or name == "CoxDirichlet"]


def reference_data(name):
    return pd.read_csv(REFERENCE / f"{name}.csv")


@cache
def reference_cases(kind=None):
    """R's values by case name, optionally of one kind."""
    cases = json.loads((REFERENCE / "reference.json").read_text())["cases"]
    return {name: case["values"] for name, case in cases.items() if kind in (None, case["kind"])}


def cohort(n=300, seed=0, late=False):
    """A frame with a number, a category and a flag, and times from a Weibull proportional hazards model."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(list("abc"), n), "b": rng.random(n) < 0.4})
    rate = np.exp(0.7 * frame.x + 0.5 * (frame.g == "b"))
    start = rng.uniform(0.1, 0.6, n) if late else np.zeros(n)
    life = (start**1.5 + rng.exponential(size=n) / rate) ** (1 / 1.5)
    censor = start + rng.uniform(0.3, 2.5, n)
    return frame.assign(id=np.arange(n), start=start, stop=np.minimum(life, censor), event=life <= censor)


def recurrent_cohort(n=150, seed=0, frailty=0.0):
    """Poisson events at the rate exp(0.5 x) until time 2, times a gamma frailty of this variance."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject, x in enumerate(rng.normal(size=n)):
        rate = np.exp(0.5 * x) * (rng.gamma(1 / frailty, frailty) if frailty else 1.0)
        cuts = np.r_[0, np.sort(rng.uniform(0, 2, rng.poisson(2 * rate))), 2]
        rows += [(subject, x, start, stop, stop < 2) for start, stop in pairwise(cuts)]
    return pd.DataFrame(rows, columns=["id", "x", "start", "stop", "event"])


def outcome(frame, **more):
    return hz.events(frame.stop, frame.event, start=frame.start, id=frame.id, **more)


def inspected(n=300, seed=0, effect=0.7):
    """Lives with the cumulative hazard t^1.5 exp(effect x), each seen at five visits of its own."""
    rng = np.random.default_rng(seed)
    x, visits = rng.normal(size=n), rng.uniform(0.2, 0.7, (n, 5)).cumsum(axis=1)
    life = (rng.exponential(size=n) / np.exp(effect * x))[:, None] ** (1 / 1.5)
    lower = np.where(visits < life, visits, -np.inf).max(axis=1)
    upper = np.where(visits >= life, visits, np.inf).min(axis=1)
    return pd.DataFrame({"x": x, "lower": lower, "upper": upper}).replace([-np.inf, np.inf], np.nan)
