"""Files that invite a wrong answer, from the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import DATA

import hazardry as hz
from hazardry.data.prepare import prepare

TRAPS = DATA / "traps"


def test_failures_in_the_first_hour(cli):
    roles = "--time hours --event failed --weight units"
    assert cli("fit", TRAPS / "early_inspections.csv", roles, "--out m --draws 0 --no-report").status == 0
    assert cli("predict m --times 1 --what risk").table.risk[0] == pytest.approx(0.006, abs=0.0006)


def test_two_repairs_on_one_day_both_count(cli):
    roles = "--id unit --start start --time stop --event repair"
    assert cli("fit", TRAPS / "same_day.csv", roles, "--out m --draws 0 --no-report").status == 0
    assert cli("predict m --times 100").table.expected_count[0] == pytest.approx(1.25, abs=0.05)


def test_survey_weights_show_no_effect_of_noise(cli):
    data = TRAPS / "survey_weights.csv"
    roles = "--time years --event died --weight survey_weight --out m --draws 100 --no-report"
    cli("fit", data, roles).refused("--weight-kind sampling")
    assert cli("fit", data, roles, "--weight-kind sampling").status == 0
    assert not cli("effects m", data).table.matters.any()


def test_a_censoring_flag_is_not_taken_for_the_event(cli):
    data = ("observed", TRAPS / "cnsr.csv", "--time AVAL --event CNSR --times 190")
    cli(*data).refused("censoring flag", "--event-value 0")
    assert cli(*data, "--event-value 0").table.survival[0] == pytest.approx(0.70, abs=0.005)
    assert "Events       12" in cli("check", data[1], "--time AVAL --event CNSR --event-value 0").out


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_rows_with_no_outcome_are_left_out_when_asked(cli, stream):
    data = ("check", TRAPS / "missing_outcome.csv", "--time months --event died", stream)
    cli(*data).refused("--drop-missing-outcome")
    result = cli(*data, "--drop-missing-outcome")
    assert "Subjects     38" in result.out and "Left out 2 rows with no outcome" in result.err

    Path("a.csv").write_text("t,e,n\n,1,30\n2,1,5\n-3,0,1\n")
    result = cli("check a.csv --time t --event e --weight n --drop-missing-outcome", stream)
    assert "a weight of 30" in result.err and "negative time in row 4" in result.err


def test_not_available_is_missing(cli):
    result = cli("check", TRAPS / "not_available.csv", "--time months --event died --covariates nodes,age")
    assert "missingness indicator: 'nodes' in 24 rows, 'age' in 1 row" in result.out


def test_a_stata_file(cli):
    assert "Subjects     40\n" in cli("check", TRAPS / "tiny.dta", "--time months --event died").out


def write(**columns):
    """a.csv, with an outcome, and these columns' cells over and over."""
    cells = {name: np.resize(np.array(values, dtype=object), 60) for name, values in columns.items()}
    pd.DataFrame({"t": np.arange(60) % 17 + 1, "e": 1} | cells).to_csv("a.csv", index=False)


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_a_censoring_label_that_no_row_has(cli, stream):
    write(why=["price", "active"])
    cli("check a.csv --time t --to-state why --censored alive", stream).refused("'alive'", "active, price")
    assert "Events       30" in cli("check a.csv --time t --to-state why --censored Active", stream).out


def test_an_unknown_end_is_not_still_active(cli):
    write(a=["2023-01-01"], b=["2023-02-01", "", "?"], upper=[20, "", "missing"])
    dates = "check a.csv --start-date a --end-date b --as-of 2023-12-31 --unit days"
    cli(dates).refused("'b'", "'?'", "rows 4, 7")
    assert "Events       20" in cli(dates, "--na-values b=?").out
    cli("check a.csv --lower t --upper upper").refused("'upper'", "'missing'")


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ([1, 2, 3, "x"], "'x' in rows 5, 9"),
        ([f"${k}.50" for k in range(19)] + ["call"], "'call' in rows 21, 41"),
        (["basic", "pro", "BASIC"], "'BASIC' and 'basic'"),
    ],
)
def test_a_stray_cell_makes_no_category(cli, cells, named):
    write(x=cells)
    cli("check a.csv --time t --event e --covariates x").refused(named, "--categorical")
    assert cli("check a.csv --time t --event e --categorical x").status == 0


def test_codes_stay_as_they_are_written(cli):
    ids = ["007", "NA", "1.10", "0x1A", "1e5", "NULL"]
    write(code=["1.1", "1.10", "10", "2.0", ""], region=["NA", "EU"], id=ids)
    cli("fit a.csv --time t --event e --covariates region --categorical code --model cox --out m --no-report")
    levels = [covariate.levels for covariate in hz.load("m/model.hz").model_.encoding.covariates]
    assert levels == [("EU", "NA"), ("1.1", "1.10", "2", "10")]
    result = cli("predict m a.csv --times 1 --keep id")
    assert result.status == 0, result.err
    lines = result.out.splitlines()
    assert [line.split(",")[-1] for line in lines[1:7]] == ids

    pq.write_table(pa.table({"id": [123456789012345, None]}), "b.parquet")
    assert ",123456789012345\n" in cli("predict m b.parquet --set code=2,region=EU --times 1 --keep id").out


def test_codes_that_would_merge_are_asked_about(cli):
    write(code=["1.1", "1.10", "2"])
    check = "check a.csv --time t --event e --covariates code"
    cli(check).refused("1.1 and 1.10", "--categorical code", "--decimal")
    assert cli(check, "--decimal .").status == cli(check, "--categorical code").status == 0


def test_named_codes_have_one_order_however_the_rows_come(cli):
    Path("parts").mkdir()
    for part, codes in enumerate([["10", "b"], ["a", "2"]]):
        write(code=codes)
        Path("a.csv").rename(f"parts/{part}.csv")
    with hz.scan("parts", time="t", event="e", categorical=["code"]) as scan:
        assert prepare(scan, "error").encoding.covariates[0].levels == ("2", "10", "a", "b")
    assert list(hz.read("parts", categorical="code").code.cat.categories) == ["2", "10", "a", "b"]


def test_a_missing_group_is_named_by_its_row_in_the_file(cli):
    Path("a.csv").write_text("Title\nt,e,g\n1,1,a\n2,0,\n3,1,b\n")
    for command in ("observed", "log-rank"):
        cli(command, "a.csv --time t --event e --by g").refused("'g' is missing in row 4 of a.csv")


def test_a_model_of_format_1_reads_files_as_its_release_did(cli):
    saved = DATA / "models" / "read-by-0.1"
    found = cli("predict", saved / "model.hz", saved / "rows.csv", "--times 5").table
    pd.testing.assert_frame_equal(found, pd.read_csv(saved / "predicted.csv"), rtol=1e-9)


def test_a_model_of_format_1_refuses_percentages_that_are_now_read_as_fractions():
    saved = DATA / "models" / "read-by-0.1"
    model = hz.load(saved / "model.hz")
    rows = hz.read(saved / "rows.csv", na_values=["NA", "?"], decimal=".").astype({"site": int})
    with pytest.raises(hz.InputError, match="'share', but gave 45"):
        model.predict_survival(rows[:3], 5)
    found = model.predict_survival(rows.assign(share=100 * rows.share), 5)
    np.testing.assert_allclose(found[:, 0], pd.read_csv(saved / "predicted.csv").survival)


def test_predict_reads_dates_as_fit_did(cli):
    write(a=["13/01/23", "02/01/23"], b=["01/06/23", "?", "01/09/23"])
    dates = "--start-date a --end-date b --as-of 2023-12-31"
    cli("fit a.csv", dates, "--unit days --na-values b=? --model cox --draws 0 --out m --no-report")
    Path("b.csv").write_text("a,b\n01/12/23,?\n01/02/23,01/03/23\n01/11/23,01/02/24\n")
    table = cli("predict m b.csv", dates, "--horizon 1").table
    assert (table.row.tolist(), table.time.tolist()) == ([0, 2], [31, 61])
    cli("predict m b.csv", dates, "--horizon 1 --unit months").refused("in days")
    cli("score m a.csv", dates, "--unit months").refused("in days")


def test_predict_reads_a_file_as_fit_did(cli):
    write(dose=["500,5", "1.250", "2.000"], mass=[f"{60 + k} kg" for k in range(7)])
    cli("fit a.csv --time t --event e --covariates dose,mass --model cox --draws 0 --out m --no-report")
    Path("b.csv").write_text("dose\tmass\n1.250\t61 kg\n")
    assert cli("predict m b.csv --times 5").table.equals(
        cli("predict m --set dose=1250,mass=61 --times 5").table
    )
    Path("b.csv").write_text("dose,mass\n1250,61 lb\n")
    cli("predict m b.csv --times 5").refused("'mass' is in lb", "in kg")


def test_a_percentage_is_set_as_it_is_written(cli):
    write(share=[f"{k}%" for k in range(7, 70, 9)])
    cli("fit a.csv --time t --event e --covariates share --model cox --draws 0 --out m --no-report")
    assert cli("predict m --times 5 --set share=45%").table.equals(
        cli("predict m --times 5 --set share=0.45").table
    )


def test_dropped_rows_are_counted_with_their_weight(cli):
    Path("a.csv").write_text("t,e,n\n0,0,980\n2,1,5\n3,0,15\n")
    result = cli("check a.csv --time t --event e --weight n --weight-kind frequency")
    assert "Dropped 1 row censored with zero length, with a weight of 980 in all" in result.out


def test_rows_are_selected_before_their_cells_are_typed(cli):
    write(PARAMCD=["OS", "PFS", "BOR"], t=[5, 3, "stable"])
    assert "Subjects     40" in cli("check a.csv --time t --event e --where paramcd=OS,PFS").out
    cli("check a.csv --time t --event e --where PARAMCD=os").refused("No row", "--where")
    cli("check a.csv --time t --event e --where OS").refused("--where PARAMCD=OS")
