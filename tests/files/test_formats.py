"""Every format and compression that the manual names, and the traps in each."""

import datetime
import decimal
import uuid
import zipfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import DATA

import hazardry as hz
from hazardry.data.prepare import prepare

SMALL = pd.DataFrame(
    {
        "days": [1.234, 987, None],
        "died": [0, 1, 0],
        "arm": ["Málaga", "b", "b"],
        "seen": pd.to_datetime(["2024-01-31", None, "1950-06-01"]),
    }
)
DAYS = {"as_of": "2023-12-31", "unit": "days"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compressed(codec):
    def write(name):
        with pa.output_stream(name, codec) as stream:
            stream.write(SMALL.to_csv(index=False).encode("cp1252"))

    return write


WRITERS = {
    "a.csv": lambda name: SMALL.to_csv(name, index=False),
    "a.tsv": lambda name: SMALL.to_csv(name, sep="\t", index=False, float_format="%.4f"),
    "a.csv.gz": compressed("gzip"),
    "A.CSV.GZ": compressed("gzip"),
    "a.csv.bz2": compressed("bz2"),
    "a.csv.zst": compressed("zstd"),
    "a.xlsx": lambda name: SMALL.to_excel(name, index=False),
    "a.parquet": SMALL.to_parquet,
    "old.dta": lambda name: SMALL.to_stata(name, write_index=False),
    "new.dta": lambda name: SMALL.to_stata(name, write_index=False, version=118),
}


@pytest.mark.parametrize(
    "name", [*WRITERS, "small.xls", "small.xlsb", "small.ods", "small.xpt", "small.sas7bdat"]
)
def test_each_format_gives_the_same_table(name):
    if name in WRITERS:
        WRITERS[name](name)
    else:
        Path(name).write_bytes((Path(__file__).parent / "formats" / name).read_bytes())
    for source in (name, "."):
        found = hz.read(source)
        if name.endswith("sas7bdat"):  # This one has SAS's day numbers, with no format.
            found["seen"] = pd.to_datetime(found.seen, unit="D", origin="1960-01-01")
        pd.testing.assert_frame_equal(found.astype({"seen": SMALL.seen.dtype}), SMALL, check_exact=True)
    chosen = hz.read(name, ["days"], where={"arm": "b"}, na_values={"days": 987})
    assert chosen.days.isna().tolist() == [True, True]
    with pytest.raises(hz.InputError, match=r"No row .*'arm': 'c'"):
        hz.read(name, where={"arm": "c"})


def test_stata_value_labels_and_damage():
    assert hz.read(DATA / "traps/tiny.dta").to_dict() == pd.read_stata(DATA / "traps/tiny.dta").to_dict()
    SMALL.to_stata("a.dta", value_labels={"died": {0: "alive", 1: "dead"}})
    assert hz.read("a.dta").died.tolist() == ["alive", "dead", "alive"]
    Path("a.dta").write_bytes(Path("a.dta").read_bytes()[:150])
    with pytest.raises(hz.InputError, match="cannot be read as a Stata"):
        hz.read("a.dta")


@pytest.mark.parametrize(("name", "start", "kind"), [("a", b"$FL2", "SPSS"), ("a.RData", b"\x1f\x8b", "R")])
def test_other_programs_files_are_named(name, start, kind):
    Path(name).write_bytes(start + bytes(60))
    with pytest.raises(hz.InputError, match=f"is an {kind} data file"):
        hz.read(name)


@pytest.mark.parametrize("copy", ["a.csv.gz", "a.xlsx"])
def test_a_file_beside_its_copy_is_refused(copy):
    for name in ("a.csv", copy):
        WRITERS[name](name)
    with pytest.raises(hz.InputError, match="copies of each other"):
        hz.read(".")
    assert len(hz.read(["a.csv", Path("a.csv").absolute()])) == 3


def test_each_file_has_its_own_decimal_mark_and_date_order():
    Path("a.csv").write_text("x;day\n1,5;13/02/2024\n1.250;01/02/2024\n")
    Path("b.csv").write_text("x,day\n1.250,02/13/2024\n2.125,01/02/2024\n")
    found = hz.read(".")
    assert found.x.tolist() == [1.5, 1250, 1.25, 2.125]
    assert found.day.dt.strftime("%d %b").tolist() == ["13 Feb", "01 Feb", "13 Feb", "02 Jan"]
    Path("c.csv").write_text("x;day\n1.250;2024-01-01\n")
    with pytest.raises(hz.InputError, match=r"c\.csv: Column 'x' .*--decimal"):
        hz.read(".")


@pytest.mark.parametrize("sites", [["01", "1"], ["2", "north"]])
def test_partition_folders_are_typed_together(sites):
    for site in sites:
        Path(f"site={site}").mkdir()
        SMALL[:1].to_parquet(f"site={site}/0.parquet")
    assert sorted(hz.read(".").site) == sites
    assert hz.read(".", where={"site": sites[0]}).site.tolist() == sites[:1]


def test_parquet_decimals_are_the_nearest_floats():
    texts = ["15", "0.07", "123456.789", "-2.675"]
    for scale in (5, 18, 30):
        fees = pa.array(map(decimal.Decimal, texts), pa.decimal128(38, scale))
        pq.write_table(pa.table({"fee": fees}), "a.parquet")
        assert hz.read("a.parquet").fee.tolist() == list(map(float, texts))


def test_sparks_last_date_is_still_active():
    ends = [datetime.datetime(2023, 12, 25), datetime.datetime(9999, 12, 31)]
    table = pa.table({"a": [datetime.datetime(2023, 12, 21)] * 2, "b": ends})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    frame = hz.read("a.parquet")
    assert hz.durations(frame.a, frame.b, **DAYS).tolist() == [(True, 4), (False, 10)]


def audit(source, **roles):
    return prepare(hz.scan(source, time="t", event="e", start="s", **roles), "indicator").audit


SPELLS = {"s": [0, 0, 1, 1], "t": [1, 1, 2, 3], "e": [0, 0, 1, 1]}


def test_parquet_uuids_views_and_lists():
    raw = pa.array([uuid.UUID(int=k).bytes for k in (1, 2, 1, 2)], pa.binary(16))
    columns = {
        "raw": raw,
        "bytes": [b"\xff", b"a"] * 2,
        "uuid": raw.cast(pa.uuid()),
        "view": pa.array(list("abab"), pa.string_view()),
    }
    pq.write_table(pa.table(SPELLS | columns | {"tags": [[1], [2], [1], []]}), "a.parquet")
    for name in columns:
        assert audit("a.parquet", id=name, covariates=[name]).subjects == 2
    assert hz.read("a.parquet").uuid[0] == str(uuid.UUID(int=1))
    for roles in ({"id": "tags"}, {"covariates": ["tags"]}):
        with pytest.raises(hz.InputError, match="'tags' holds lists"):
            audit("a.parquet", **roles)


def test_an_arrow_tables_missing_categories_stay_missing():
    table = pa.table({"g": pa.array(["a", "b", None, "a"]).dictionary_encode()})
    model = hz.AdditiveHazard(draws=0).fit(table, hz.events([1, 2, 3, 4], [1, 1, 1, 0]))
    assert model.audit_.missing == {"g": 1}


@pytest.mark.parametrize("kind", ["object", "category"])
def test_dask_keeps_ids_whole_that_differ_by_a_space(kind):
    ids = [f"s{k}" for k in range(20)]
    frame = pd.DataFrame({"id": ids + [f"{name} " for name in ids], "s": np.repeat([0, 1], 20), "e": 1})
    assert audit(dd.from_pandas(frame.assign(t=frame.s + 1).astype({"id": kind}), 3), id="id").subjects == 20


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_a_hidden_sheet_is_read_only_by_name():
    book = workbook(new=[["time", "e"], [5, 1], [6, 1]], old=[["t", "e"], [1, 0], [2, 0]])
    book["old"].sheet_state = "hidden"
    book.save("a.xlsx")
    with pytest.raises(hz.InputError, match="no column 't'"):
        hz.read("a.xlsx", ["t", "e"])
    assert hz.read("a.xlsx", ["t", "e"], sheet="old").t.tolist() == [1, 2]


def test_a_sheet_with_a_stray_far_cell_is_not_loaded():
    book = workbook(data=[["t", "e"], [5, 1], [6, 1]], notes=[["Notes"]])
    book["notes"]["CZ30000"] = "x"
    book.save("a.xlsx")
    with pytest.warns(hz.HazardryWarning, match="'notes' .* CZ30000"):
        assert hz.read("a.xlsx").t.tolist() == [5, 6]
    with pytest.raises(hz.InputError, match="CZ30000"):
        hz.read("a.xlsx", sheet="notes")


def test_a_formula_with_no_stored_value_is_no_blank():
    workbook(data=[["start", "end"], ["2023-01-01", "2023-02-01"], ["2023-01-01", "=A3+9"]]).save("a.xlsx")
    with pytest.raises(hz.InputError, match=r"Cell B3 .* 'end', has a formula"):
        hz.read("a.xlsx")
    assert len(hz.read("a.xlsx", ["start"])) == 2
    with zipfile.ZipFile("a.xlsx") as unsaved, zipfile.ZipFile("b.xlsx", "w") as saved:
        for part in unsaved.namelist():  # As Excel stores a formula that gives empty text.
            saved.writestr(part, unsaved.read(part).replace(b'<c r="B3"', b'<c r="B3" t="str"'))
    assert hz.read("b.xlsx").end.isna().tolist() == [False, True]
