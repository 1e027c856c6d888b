"""A file with a right checksum and wrong contents is refused, or predicts within its arrays."""

import subprocess
import sys

import numpy as np
import pytest
from make_models import MODELS, NEW, TIMES
from support import ROOT

import hazardry as hz
from hazardry.model.file import VERSION
from hazardry.model.matrices import Record
from hazardry.model.records import from_record, to_record

FILES = sorted(MODELS.glob(f"*-{VERSION}.hz"))
RESHAPINGS = [
    lambda a: a[:-1],
    lambda a: a[..., :-1],
    lambda a: a[:0],
    lambda a: np.concatenate([a, a]),
    lambda a: a[None],
    lambda a: np.zeros(a.shape, np.float32),
]
REFILLINGS = [lambda a: a[::-1], lambda a: -a - 2, lambda a: a * 0, lambda a: a + 10**9, lambda a: a * np.nan]


def arrays_in(value, found):
    """Each (record, name) that holds an array."""
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, np.ndarray) and isinstance(value, Record) and item.size:
            found[id(value), name] = value, name
        elif isinstance(item, dict | list | tuple):
            arrays_in(item, found)
    return found


def edited(path, edits, count):
    """Up to `count` times: the name of an array that was edited, and the model or None if it is refused."""
    root, rng = to_record(hz.load(path)), np.random.default_rng(0)
    cases = [(place, edit) for place in arrays_in(root, {}).values() for edit in edits]
    for k in rng.permutation(len(cases))[:count]:
        (record, name), edit = cases[k]
        whole = record[name]
        record[name] = edit(whole * 1 if whole.dtype == bool else whole)
        try:
            yield name, from_record(root)
        except (ValueError, LookupError, TypeError):
            yield name, None
        record[name] = whole


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_an_array_of_another_shape_is_refused_or_harmless(path):
    models = [model for _, model in edited(path, RESHAPINGS, 60)]
    assert models.count(None) > len(models) / 2
    for model in filter(None, models):
        level = 0.5 if model.model_.has_draws else None
        assert np.isfinite(hz.predict(model, NEW, TIMES, level=level, extrapolate=True)["estimate"]).all()


def predict_from_edited_values():
    for path in FILES:
        for _, model in edited(path, REFILLINGS, 40):
            if model is not None:
                hz.predict(model, NEW, TIMES, level=0.5, extrapolate=True)
    print("finished")


def test_no_value_crashes_the_process():
    code = "import test_edited_models as tests; tests.predict_from_edited_values()"
    result = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", code], cwd=ROOT / "tests", capture_output=True, text=True
    )
    assert result.stdout == "finished\n", result.stderr[-2000:]
