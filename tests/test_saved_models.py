"""Models saved by earlier releases open with the same predictions, and files hold no more than they need."""

import json
import zipfile

import numpy as np
import pytest
from make_models import MODELS, predictions
from support import ESTIMATORS, cohort, outcome

import hazardry as hz
from hazardry import storage

FILES = sorted(MODELS.glob("*.hz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_model_predicts_as_it_did(path):
    model, recorded = hz.load(path), json.loads(path.with_suffix(".json").read_text())
    found = predictions(model)
    assert found.keys() == recorded.keys()
    for name, values in recorded.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-7, atol=1e-12, err_msg=name)
    assert model.summary().startswith(type(model).__name__) and model.audit_.subjects == 200


def test_every_estimator_and_every_storable_class_has_a_fixture():
    assert {type(hz.load(path)).__name__ for path in FILES} == {*ESTIMATORS, "MultiState"}
    held = set()
    for path in FILES:
        with zipfile.ZipFile(path) as archive:
            held |= {entry.get("class") for entry in json.loads(archive.read("model.json"))["objects"]}
    assert storage.storable_names() - held == set(), "add a model to tests/make_models.py"


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_file_holds_no_training_rows(name, tmp_path):
    frame = cohort(1500).assign(id=lambda d: "patient-" + d.id.astype(str))
    getattr(hz, name)(draws=2).fit(frame[["x", "g"]], outcome(frame)).save(tmp_path / "model.hz")
    with zipfile.ZipFile(tmp_path / "model.hz") as archive:
        text, arrays = archive.read("model.json"), archive.read("arrays.bin")
    stored = np.frombuffer(arrays, "<f8", len(arrays) // 8)
    assert b"patient" not in text
    assert frame.x.isin(stored).mean() < 0.2  # knots and cuts may lie at observed values
    if name != "CoxDirichlet":  # whose exact posterior depends on every time
        assert frame.stop.isin(stored).mean() < 0.2
