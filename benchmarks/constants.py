"""Choosing the constants of the default's priors, on data that are kept for development.

    python -m benchmarks.constants [--cohorts FOLDER] [--cases 16] [NAME ...]

Each constant is tried at other values, with the rest as they are. The table gives the percent by which the
loss changes: the error on simulated hazards, and the integrated Brier score on real cohorts. A value is worth
taking if it gains more than it loses, where a percent of the Brier score counts as ten of the error.
"""

import argparse
import warnings
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import hazardry as hz

from .accuracy import default_error, default_survival
from .brier import cohort_score
from .complex_hazards import complex_scenario
from .random_hazards import random_scenario

CANDIDATES = {  # by their place in hazardry.methods
    "aggregate.stacking._TEMPERATURE": (1.2, 3.5),
    "aggregate.stacking._CONCENTRATION": (0.02, 0.15),
    "aggregate.weighting._HANDICAP": (0.4, 1.0),
    "aggregate.weighting._EXTRA_PARAMETERS": (4, 30),
    "aggregate.defaults._RIDGE_HALVED": (3, 12),
    "aggregate.defaults._SAMPLED_HANDICAP": (0.3, 1.0),
    "network.chain._PRECISIONS": ((5.0, 3.0, 3.0), (20.0, 20.0, 20.0)),
    "network.newton._CAUTION": (1.4, 3.0),
    "network.newton._SPARSITY": (50.0, 5000.0),
    "terms.priors._CONFIDENCE": (2.0, 15.0),
    "terms.priors._EXPECTED_COVARIATES": (2, 15),
    "terms.priors._UNSEEN": (0.0, 1.0),
}
SIZES = 150, 1000, 10_000


def losses(cases, cohorts):
    """The mean log loss in each group of data sets."""
    found = {
        f"{name} {n:,}": np.log([default_error(generator(seed)[0], n, seed) for seed in range(cases)]).mean()
        for name, generator in (("complex", complex_scenario), ("random", random_scenario))
        for n in SIZES
    }
    if cohorts:
        found["real"] = np.log([cohort_score(cohort, default_survival) for cohort in cohorts]).mean()
    return pd.Series(found)


def main(names, cases, cohorts):
    warnings.simplefilter("ignore", hz.HazardryWarning)
    cohorts = [pd.read_csv(path) for path in sorted(cohorts.glob("*.csv"))] if cohorts else []
    today, changes = losses(cases, cohorts), {}
    for name in names or CANDIDATES:
        module, _, constant = name.rpartition(".")
        for value in CANDIDATES[name]:
            with mock.patch.object(import_module(f"hazardry.methods.{module}"), constant, value):
                changes[f"{name} = {value}"] = 100 * np.expm1(losses(cases, cohorts) - today)
    print(pd.DataFrame(changes).T.to_string(float_format="%+.2f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CANDIDATES))
    parser.add_argument("--cases", type=int, default=16, help="of each generator and size")
    parser.add_argument("--cohorts", type=Path, help="a folder of CSV files with time, status and fold")
    main(**vars(parser.parse_args()))
