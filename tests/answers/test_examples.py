"""The worked examples run, and their smooth estimates lie within the sampling error of R's step estimates."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from inference_cases import R as INFERENCE
from support import reference_cases, reference_data

import hazardry as hz

R = reference_cases()


def run(name):
    table = runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py")["main"](draws=10)
    estimate = table.iloc[:, table.columns.get_loc("lower") - 1]
    assert ((table.lower <= estimate) & (estimate <= table.upper) & (table.lower < table.upper)).all()
    return estimate.to_numpy()


def test_veteran():
    # The contrast lets Karnofsky's effect fade in full, as R's model with a trend does.
    assert run("veteran") == pytest.approx(np.diff(INFERENCE["fading"]["rmst"]), abs=10)


def test_the_veterans_predicted_gain_is_near_that_of_cox():
    d = reference_data("veteran")
    X = d[["karno", "age", "trt", "celltype"]]
    model = hz.Hazard().fit(X, hz.events(d.time, d.status))
    days = [
        hz.standardise(model, X, 365, "restricted_mean", setting={"karno": k}).estimate[0] for k in (50, 80)
    ]
    assert np.diff(days) == pytest.approx(np.diff(R["veteran_cox_standardised"]["rmst"]), abs=35)


def test_channing():
    men = R["channing_km_men_from_816"]
    gaps = run("channing")[:2] - men["kaplan_meier"][2::2]
    assert (np.abs(gaps) < 2 * np.array(men["kaplan_meier_se"][2::2])).all()


def test_heart():
    # The transplant has next to no effect, so the path's survival is near the whole cohort's.
    gaps = run("heart")[[0, 2, 3]] - R["heart_km"]["kaplan_meier"][:3]
    assert (np.abs(gaps) < 2 * np.array(R["heart_km"]["kaplan_meier_se"][:3])).all()


def test_cgd():
    groups = [R["cgd_mean_count_placebo"], R["cgd_mean_count_treated"]]
    gaps = run("cgd").reshape(2, 3) - [group["mean_count"] for group in groups]
    assert (np.abs(gaps) < 3 * np.array([group["se_robust"] for group in groups])).all()


def test_mgus2():
    assert run("mgus2").reshape(2, 3).sum(axis=1) == pytest.approx(1)
