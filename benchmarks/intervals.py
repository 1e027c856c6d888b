"""Accuracy and coverage on random hazards, when each subject is inspected on a schedule of its own."""

from dataclasses import replace

import numpy as np
import pandas as pd

import hazardry as hz

from .common import heading, show
from .coverage import held, show_share
from .random_hazards import random_scenario

UNSEEN = range(7200, 7236)  # three of each structure
SUBJECTS = (1000, 3000, 10_000)
GAPS = 0.15, 0.35  # between inspections, as shares of the horizon: three to seven for each subject
TIMES, JUDGED_ROWS = np.array([0.2, 0.4, 0.6, 0.8]), 20  # at which intervals are judged
STEPS = 2000  # of the integral of the true hazard


def inspected(scenario, n, seed):
    """Covariates, and the inspections before and after each event. The second is NaN if none was found."""
    X, life, event = scenario.sample(n, seed)
    gap = np.random.default_rng([seed, 1]).uniform(*GAPS, n) * scenario.horizon
    lower = gap * (life // gap)
    upper = np.minimum(lower + gap, scenario.horizon)
    return X, np.where(event, lower, scenario.horizon), np.where(event, upper, np.nan)


def case(seed, n, draws):
    scenario, structure = random_scenario(seed)
    # Dropping out between an event and the inspection that finds it would bias the data, so nobody does.
    scenario = replace(scenario, censor_rate=1e-12)
    X, lower, upper = inspected(scenario, n, seed)
    found, y = ~np.isnan(upper), hz.between(lower, upper)
    models = {
        "default": hz.Hazard(draws=draws).fit(X, y),
        "weibull": hz.AcceleratedHazard("weibull").fit(X, y),
        "midpoints": hz.Hazard().fit(X, hz.events(np.where(found, (lower + upper) / 2, lower), found)),
    }
    X_test, times = scenario.test_grid()
    result = {
        name: scenario.error(model.predict_hazard(X_test, times, extrapolate=True))
        for name, model in models.items()
    }
    rows = X_test[:JUDGED_ROWS]
    total = scenario.truth(rows, (np.arange(STEPS) + 0.5) / STEPS).cumsum(axis=1) / STEPS
    table = hz.predict(models["default"], rows, TIMES, level=0.95, extrapolate=True)
    survival = np.exp(-total[:, np.rint(TIMES * STEPS).astype(int) - 1])
    return result | {"covered": held(table, survival).mean(), "structure": structure, "subjects": n}


def main(seeds=UNSEEN, draws=200):
    heading(f"Interval censoring: {len(seeds)} random hazards")
    cases = pd.DataFrame(
        case(seed, SUBJECTS[k * len(SUBJECTS) // len(seeds)], draws) for k, seed in enumerate(seeds)
    )
    for rival, name in {"weibull": "a Weibull fit", "midpoints": "the default given midpoints"}.items():
        logs = np.log(cases.default / cases[rival])
        for n, part in logs.groupby(cases.subjects):
            show(f"{n:,} subjects: error over that of {name}", float(np.exp(part.mean())))
        ratio = float(np.exp(logs.mean()))
        show(f"All: error over that of {name}", ratio, "at most 0.5", ratio <= 0.5)
    for n, part in cases.covered.groupby(cases.subjects):
        show_share(f"{n:,} subjects: coverage of survival", part)
    show_share("All: coverage of survival by 95% intervals", cases.covered, 0.93, 0.97)
    return cases
