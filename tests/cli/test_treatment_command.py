"""`treatment-effect` and `effects --each-level` give what the library does."""

import io

import pandas as pd
import pytest
from support import REFERENCE, reference_data

import hazardry as hz
from hazardry.cli.app import run

EYES = [str(REFERENCE / "retinopathy.csv"), "--time", "futime", "--event", "status", "--cluster", "id"]


def table(capsys, *arguments):
    assert run(arguments) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def test_the_command_agrees_with_the_library(capsys):
    d = reference_data("retinopathy")
    X, y = d[["trt", "type", "risk"]], hz.events(d.futime, d.status, cluster=d.id)
    options = ["treatment-effect", *EYES, "--treatment", "trt", "--covariates", "risk,trt"]
    found = table(capsys, *options, "--by", "type", "--times", "24", "--reference", "1")
    expected = hz.treatment_effect(X, y, "trt", 24, by="type", reference=1)
    assert found[["group", "arm"]].to_numpy().tolist() == [["adult", 0], ["juvenile", 0]]
    assert found.survival_difference.tolist() == pytest.approx(expected.estimate.tolist(), rel=1e-4)
    assert list(table(capsys, *options, "--what", "hazard-ratio")) == [
        "arm",
        "hazard_ratio",
        "se",
        "lower",
        "upper",
        "p",
    ]


def test_effects_lists_each_level(capsys, tmp_path):
    path, options = str(REFERENCE / "veteran.csv"), ["--model", "cox", "--no-report", "--draws", "2"]
    outcome = ["--time", "time", "--event", "status", "--covariates", "celltype"]
    assert run(["fit", path, *outcome, *options, "--out", str(tmp_path)]) == 0
    capsys.readouterr()
    found = table(capsys, "effects", str(tmp_path), path, "--each-level")
    assert found.value.tolist() == ["large", "smallcell", "squamous"] and set(found.reference) == {"adeno"}
