"""Choosing the constants of the default's priors, on data that are kept for development.

    python -m benchmarks.constants [--cohorts FOLDER] [--cases 36] [--jobs 1] [NAME ...]

Each constant is tried at other values, with the rest as they are. The table gives the percent by which the
loss changes: the error on simulated hazards, and the integrated Brier score on real cohorts. A value is worth
taking if the last column is clearly negative. There a percent of the Brier score counts as ten of the error.
"""

import argparse
import warnings
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import hazardry as hz
from hazardry.methods.terms import priors
from hazardry.methods.terms.kinds import TermKind

from .accuracy import default_survival
from .brier import cohort_score
from .complex_hazards import complex_scenario
from .random_hazards import random_scenario

FAMILIES = {  # of terms, whose prior chances or amplitudes are multiplied together
    "lines": "LINEAR LEVELS",
    "curves": "CURVE",
    "baseline": "SMOOTH_TIME",
    "trends": "TREND DRIFT CURVED_TREND",
    "surfaces": "SURFACE FINE_SURFACE",
    "pairs": "PRODUCT PAIR PRODUCT_TREND",
    "steps": "STEP TIME_STEP SWITCH WINDOW CORNER",
}
CANDIDATES = {  # factors for a family's trait, or else values for a place in hazardry.methods
    **{f"{family}.chance": (0.5, 2.0) for family in FAMILIES},
    **{f"{family}.amplitude": (0.65, 1.5) for family in FAMILIES},
    "aggregate.stacking._TEMPERATURE": (1.2, 3.5),
    "aggregate.stacking._CONCENTRATION": (0.02, 0.15),
    "aggregate.weighting._HANDICAP": (0.4, 1.0),
    "aggregate.weighting._EXTRA_PARAMETERS": (4, 30),
    "aggregate.defaults._RIDGE_HALVED": (3, 12),
    "aggregate.defaults._SAMPLED_HANDICAP": (0.3, 1.0),
    "network.trained._SAMPLED_SHAPE": ((12, 3), (8, 5)),
    "network.chain._PRECISIONS": ((4.0, 10.0, 10.0), (20.0, 20.0, 20.0)),
    "network.newton._CAUTION": (1.4, 3.0),
    "network.newton._SPARSITY": (50.0, 5000.0),
    "terms.priors._CONFIDENCE": (2.0, 15.0),
    "terms.priors._EXPECTED_COVARIATES": (2, 15),
    "terms.priors._UNSEEN": (0.0, 1.0),
}
GENERATORS = {"complex": complex_scenario, "random": random_scenario}
SIZES = {150: 1, 1000: 1, 10_000: 1 / 3}  # with their shares of the cases
BRIER_WEIGHT = 10


@contextmanager
def trying(name, value):
    place, _, constant = name.rpartition(".")
    with ExitStack() as patches:
        if place in FAMILIES:
            for kind in (TermKind[each] for each in FAMILIES[place].split()):
                old = getattr(kind.value, constant)
                new = (
                    old * value / (1 + old * (value - 1)) if constant == "chance" else old * value
                )  # as odds
                patches.enter_context(mock.patch.dict(vars(kind.value), {constant: new}))
            chances = np.array([kind.value.chance for kind in TermKind])
            patches.enter_context(mock.patch.object(priors, "_CHANCES", chances))
        elif name:
            patches.enter_context(
                mock.patch.object(import_module(f"hazardry.methods.{place}"), constant, value)
            )
        priors.slab_of.cache_clear()
        yield


@cache
def case(generator, seed, n):
    scenario = GENERATORS[generator](seed)[0]
    X, stop, event = scenario.sample(n, seed)
    return scenario, X, hz.events(stop, event)


def error(*key):
    scenario, X, y = case(*key)
    return scenario.error_of(hz.Hazard().fit(X, y))


def losses(name, value, cases, cohorts):
    """The mean log loss in each group of data sets."""
    warnings.simplefilter("ignore", hz.HazardryWarning)
    with trying(name, value):
        found = {
            f"{generator} {n:,}": np.log([error(generator, k, n) for k in range(round(cases * share))]).mean()
            for generator in GENERATORS
            for n, share in SIZES.items()
        }
        if cohorts:
            found["real"] = np.log([cohort_score(cohort, default_survival) for cohort in cohorts]).mean()
    return pd.Series(found)


def main(names, cases, cohorts, jobs):
    cohorts = [pd.read_csv(path) for path in sorted(cohorts.glob("*.csv"))] if cohorts else []
    trials = [(name, value) for name in names or CANDIDATES for value in CANDIDATES[name]]
    tasks = (delayed(losses)(*trial, cases, cohorts) for trial in [("", None), *trials])
    results = Parallel(jobs, return_as="generator")(tasks)
    today = next(results)
    print(*today.index, "in all", sep=" | ")
    for (name, value), found in zip(trials, results, strict=True):
        change = 100 * (found - today)
        overall = change.drop("real", errors="ignore").mean() + BRIER_WEIGHT * change.get("real", 0.0)
        print(*(f"{each:+6.2f}" for each in (*change, overall)), name, value, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CANDIDATES))
    parser.add_argument("--cases", type=int, default=36, help="of each generator and size")
    parser.add_argument("--cohorts", type=Path, help="a folder of CSV files with time, status and fold")
    parser.add_argument("--jobs", type=int, default=1)
    main(**vars(parser.parse_args()))
