"""Models saved by earlier releases open with the same predictions, and files hold no more than they need."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from make_models import MODELS, NEW, predictions
from support import ESTIMATORS, cohort, outcome

import hazardry as hz
from hazardry.loading import MODULES
from hazardry.model.records import storable_kinds

FILES = sorted(MODELS.glob("*.hz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_model_predicts_as_it_did(path):
    model, recorded = hz.load(path), json.loads(path.with_suffix(".json").read_text())
    found = predictions(model)
    assert found.keys() == recorded.keys()
    for name, values in recorded.items():
        if name.endswith(": draws"):  # a transition's draws are put in the order in which they pair up
            found[name], values = np.sort(found[name], axis=0), np.sort(values, axis=0)
        np.testing.assert_allclose(found[name], values, rtol=1e-7, atol=1e-12, err_msg=name)
    assert model.summary().startswith(type(model).__name__) and model.audit_.subjects == 200


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_saving_it_again_changes_nothing(path, tmp_path):
    model = hz.load(path)
    model.save(tmp_path / "model.hz")
    again = hz.load(tmp_path / "model.hz")
    assert again.summary() == model.summary()
    for before, after in zip(predictions(model).values(), predictions(again).values(), strict=True):
        np.testing.assert_array_equal(before, after)


def test_a_chain_of_version_1_keeps_its_intervals():
    table = hz.load(MODELS / "multi-state.hz").state_probabilities(NEW[1:2], [0.6], level=0.5)
    as_released = [[0.3519630563, 0.4965340922], [0.1600883305, 0.206746891], [0.3441589373, 0.4439140563]]
    np.testing.assert_allclose(table[["lower", "upper"]], as_released, rtol=1e-7)


def objects(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))["objects"]


def test_every_estimator_and_every_kind_of_record_has_a_fixture():
    assert {type(hz.load(path)).__name__ for path in FILES} == {*ESTIMATORS, "MultiState", "Landmark"}
    held = {entry.get("class") for path in FILES for entry in objects(path)}
    assert storable_kinds().keys() - held == set(), "add a model to tests/make_models.py"


def test_every_kind_of_record_is_listed_with_its_module():
    for name in (*ESTIMATORS, "MultiState", "Landmark"):
        getattr(hz, name)
    assert {
        kind: cls.__module__.removeprefix("hazardry.") for kind, cls in storable_kinds().items()
    } == MODULES


def test_the_predict_command_loads_no_library_that_only_fitting_needs(tmp_path):
    frame = cohort()
    hz.Hazard().fit(frame[list(NEW)], outcome(frame)).save(tmp_path / "model.hz")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    code = "import sys, hazardry.cli.app as a; a.run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    line = [sys.executable, "-c", code, "predict", "model.hz", "new.csv", "--times", "0.5"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert len(done.stdout.splitlines()) == 1 + len(NEW)
    assert not {"sklearn", "scipy.stats", "scipy.optimize", "matplotlib"} & set(done.stderr.split())


@pytest.mark.parametrize("name", ["CoxHazard", "SplineHazard", "CoxDirichlet"])
def test_more_draws_take_no_more_records(name, tmp_path):
    frame, counts = cohort(), []
    for draws in (5, 50):
        getattr(hz, name)(draws=draws).fit(frame[["x"]], outcome(frame)).save(tmp_path / "model.hz")
        counts.append(len(objects(tmp_path / "model.hz")))
    assert counts[0] == counts[1]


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
