"""Reference data and values shared by the tests."""

import json
from functools import cache
from pathlib import Path

import pandas as pd

DATA = Path(__file__).parent / "data"
AWKWARD = DATA / "awkward"
REFERENCE = DATA / "reference"


def reference_data(name):
    return pd.read_csv(REFERENCE / f"{name}.csv")


@cache
def reference_cases(kind=None):
    """R's values by case name, optionally of one kind."""
    cases = json.loads((REFERENCE / "reference.json").read_text())["cases"]
    return {name: case["values"] for name, case in cases.items() if kind in (None, case["kind"])}
