"""Run all the benchmarks, or those named. Nothing else should be running on the machine."""

import argparse
import importlib
import warnings

from hazardry import HazardryWarning

from .common import machine

NAMES = (
    "accuracy",
    "complex",
    "structure",
    "speed",
    "projection",
    "linear",
    "cox_dirichlet",
    "coverage",
    "effects",
    "awkward",
    "renewals",
    "forecasts",
    "landmarks",
    "intervals",
    "features",
    "commands",
    "streaming",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--cohorts", metavar="FOLDER", help="the real cohorts, for the accuracy benchmark")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    warnings.simplefilter("ignore", HazardryWarning)
    print(machine())
    for name in arguments.names or NAMES:
        options = {"cohorts": arguments.cohorts} if name == "accuracy" else {}
        importlib.import_module(f"benchmarks.{name}").main(**options)
