"""Bounds and kinds of weight, from files and Dask frames."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import DATA, cohort, inspected

import hazardry as hz

TABLE, BOUNDS = DATA / "traps" / "inspection_bounds.csv", "--lower lower --upper upper"
MARKED = f"{BOUNDS} --weight units --event state --event-value F"


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_a_table_of_inspections(cli, stream):
    assert cli("observed", TABLE, MARKED, "--times 400").table.survival[0] == pytest.approx(0.98)
    assert cli("fit", TABLE, MARKED, stream, "--out m --draws 0 --no-report").status == 0
    assert cli("predict m --times 400 --what risk").table.risk[0] == pytest.approx(0.02, abs=0.002)
    assert cli("score m", TABLE, MARKED).table.brier.isna().all()
    assert cli("calibration m", TABLE, MARKED, "--times 400").table.observed[0] == pytest.approx(0.02)
    assert (
        "say which rows are events with --event" in cli("check", TABLE, BOUNDS, stream, "--weight units").err
    )


def test_mistakes_name_the_remedy(cli):
    cli("check", TABLE, "--start lower --time upper --event state --event-value F --weight units").refused(
        "--lower"
    )
    cli("check", TABLE, "--lower lower").refused("both --lower and --upper")
    cli("check", TABLE, BOUNDS, "--time upper").refused("in place of --time")
    cli("check", TABLE, BOUNDS, "--weight-kind sampling").refused("--weight-kind needs --weight")
    cli("check", TABLE, BOUNDS, "--event state --censored F").refused("marks no event", "differ")
    Path("open.csv").write_text("lower,upper,failed\n1,2,1\n3,Inf,1\n")
    cli("check open.csv", BOUNDS, "--event failed").refused("'upper' has no time in row 3")


def test_the_kind_of_weight(cli):
    cohort().assign(w=lambda rows: 50 + rows.id % 90).to_csv("survey.csv")
    asked = "observed survey.csv --time stop --event event --weight w --times 1"
    cli(asked).refused("--weight-kind sampling")
    sampling, frequency = (
        cli(asked, "--weight-kind", kind).table.se[0] for kind in ("sampling", "frequency")
    )
    assert sampling > 9 * frequency


def test_compare_has_a_reference_that_takes_bounds(cli):
    table = cli("compare", TABLE, MARKED, "--members spline").table
    assert table.model.tolist() == ["hazard", "accelerated"]


def test_scans_and_dask_give_the_model_in_memory(tmp_path):
    rows = inspected().assign(id=np.arange(300), w=1 + np.arange(300) % 3).sort_values("upper")
    for k, part in enumerate((rows[:280], rows[280:])):  # the second file has no upper bound at all
        part.to_csv(tmp_path / f"{k}.csv", index=False)

    def fitted(*data):
        model = hz.AcceleratedHazard(draws=0).fit(*data)
        assert model.model_.facts.intervals and model.model_.facts.fractional_weights
        return model.predict_survival(pd.DataFrame({"x": [-1, 1]}), [0.5, 1.5])

    def of_frame(frame):
        return fitted(
            frame[["x"]], hz.between(frame.lower, frame.upper, weight=frame.w, weight_kind="sampling")
        )

    names = {"lower": "lower", "upper": "upper", "weight": "w", "weight_kind": "sampling", "id": "id"}
    assert_allclose(fitted(hz.scan(tmp_path, covariates=["x"], **names)), of_frame(rows), rtol=1e-6)
    dd = pytest.importorskip("dask.dataframe")
    assert_allclose(of_frame(dd.from_pandas(rows, 3)), of_frame(rows), rtol=1e-6)
