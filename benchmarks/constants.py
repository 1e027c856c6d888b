"""Choosing the constants of the default's priors, on data that are kept for development.

    python -m benchmarks.constants [--cohorts FOLDER] [--cases 120] [--jobs 1] [NAME ...]

Each data set is fitted with every constant at its low or its high value, at random, and again with the
opposite choices. A regression then gives the percent by which the high value's loss exceeds the low one's:
the error on simulated hazards, and the integrated Brier score on real cohorts. A constant is worth moving if
the simulations show a clear slope, and the real cohorts no opposite one.
"""

import argparse
import warnings
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import hazardry as hz
from hazardry.methods.terms import priors
from hazardry.methods.terms.kinds import TermKind

from .accuracy import default_error, default_survival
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
CANDIDATES = {  # low and high factors for a family's trait, or values for a place in hazardry.methods
    **{f"{family}.chance": (0.5, 2.0) for family in FAMILIES},
    **{f"{family}.amplitude": (0.65, 1.5) for family in FAMILIES},
    "aggregate.stacking._TEMPERATURE": (1.2, 3.5),
    "aggregate.stacking._CONCENTRATION": (0.02, 0.15),
    "aggregate.weighting._HANDICAP": (0.4, 1.0),
    "aggregate.weighting._EXTRA_PARAMETERS": (4, 30),
    "aggregate.defaults._RIDGE_HALVED": (3, 12),
    "aggregate.defaults._SAMPLED_HANDICAP": (0.3, 1.0),
    "network.trained._SAMPLED_SHAPE": ((12, 3), (12, 6)),
    "network.chain._PRECISIONS": ((4.0, 10.0, 10.0), (20.0, 10.0, 10.0)),
    "network.newton._CAUTION": (1.4, 3.0),
    "network.newton._SPARSITY": (50.0, 5000.0),
    "terms.priors._CONFIDENCE": (2.0, 15.0),
    "terms.priors._EXPECTED_COVARIATES": (2, 15),
    "terms.priors._UNSEEN": (0.0, 1.0),
}
GENERATORS = {"complex": complex_scenario, "random": random_scenario}
SIZES = {150: 1, 1000: 1, 10_000: 1 / 3}  # with their shares of the cases
FIRST_SEEDS = {150: 200, 1000: 450, 10_000: 700}  # those of the other benchmarks start at 1000
COHORT_ROUNDS = 1 / 15  # for each case: times that a cohort is dealt into new folds
CLIP = 3  # standard deviations, so that one wild fit does not decide a slope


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
        else:
            patches.enter_context(
                mock.patch.object(import_module(f"hazardry.methods.{place}"), constant, value)
            )
        yield


def simulated_error(generator, seed, n):
    return default_error(GENERATORS[generator](seed)[0], n, seed)


def real_score(cohort, seed):
    folds = np.random.default_rng(seed).permutation(cohort.fold)
    return cohort_score(cohort.assign(fold=folds), default_survival)


def log_ratio(loss, names, signs):
    """Of the loss with these choices, to that with their opposites."""
    warnings.simplefilter("ignore", hz.HazardryWarning)
    losses = []
    for side in (signs, -signs):
        with ExitStack() as patches:
            for name, sign in zip(names, side, strict=True):
                patches.enter_context(trying(name, CANDIDATES[name][int(sign > 0)]))
            priors.slab_of.cache_clear()
            losses.append(loss())
    return np.log(losses[0] / losses[1])


def slopes(signs, ratios):
    """In percent, as text with their standard errors."""
    ratios = 100 * np.clip(ratios, -CLIP * ratios.std(), CLIP * ratios.std())
    found, (squares,), *_ = np.linalg.lstsq(signs, ratios)
    errors = np.sqrt(np.linalg.inv(signs.T @ signs).diagonal() * squares / np.subtract(*signs.shape))
    return [f"{slope:+.2f} ± {error:.2f}" for slope, error in zip(found, errors, strict=True)]


def main(names, cases, cohorts, jobs):
    names, rng, table = names or list(CANDIDATES), np.random.default_rng(0), {}
    groups = {
        generator: [
            partial(simulated_error, generator, FIRST_SEEDS[n] + k, n)
            for n, share in SIZES.items()
            for k in range(round(cases * share))
        ]
        for generator in GENERATORS
    }
    if cohorts:
        tables = [pd.read_csv(path) for path in sorted(cohorts.glob("*.csv"))]
        groups["real"] = [
            partial(real_score, t, k) for t in tables for k in range(round(cases * COHORT_ROUNDS))
        ]
    for group, losses in groups.items():
        signs = rng.choice([-1, 1], (len(losses), len(names)))
        ratios = Parallel(jobs)(
            delayed(log_ratio)(loss, names, own) for loss, own in zip(losses, signs, strict=True)
        )
        table[group] = slopes(signs, np.array(ratios))
    print(pd.DataFrame(table, index=[f"{name} {CANDIDATES[name]}" for name in names]).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CANDIDATES))
    parser.add_argument("--cases", type=int, default=120, help="of each generator and size")
    parser.add_argument("--cohorts", type=Path, help="a folder of CSV files with time, status and fold")
    parser.add_argument("--jobs", type=int, default=1)
    main(**vars(parser.parse_args()))
