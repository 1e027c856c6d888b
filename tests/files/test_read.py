import datetime
import decimal
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import AWKWARD, REFERENCE

import hazardry as hz
from hazardry.files import delimited

CLEAN = "id,time,status,town\n1,0.5,1,Málaga\n2,12.25,0,Cáceres\n3,,1,Logroño\n4,-3,0,Málaga\n"
EXPECTED = {
    "id": [1, 2, 3, 4],
    "time": [0.5, 12.25, None, -3.0],
    "status": [1, 0, 1, 0],
    "town": ["Málaga", "Cáceres", "Logroño", "Málaga"],
}
HEADER, *ROWS = CLEAN.splitlines()


def values(frame):
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return values(hz.read(tmp_path / name, columns or None, **options))

    return read


def lines(*rows):
    return "\n".join(rows) + "\n"


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("12.25", '"12,25"'),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "title": "Towns, 2024\n\n" + CLEAN,
    "padded title": "Towns,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN,
    "group names": "Who,Outcome,,Where\n" + CLEAN,
    "empty rows": lines(HEADER, ROWS[0], "", "  ", ",,,", *ROWS[1:], ",,,", ""),
    "totals": CLEAN + "Total,9.75,2,\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": lines(*(", ".join(f'"{c}"' for c in row.split(",")) for row in [HEADER, *ROWS])),
    "separator ends the rows": lines(HEADER, *(row + "," for row in ROWS)),
    "separator ends the header": lines(HEADER + ",", *ROWS),
    "row numbers from R": lines(HEADER, *(f"{k},{row}" for k, row in enumerate(ROWS, 1))),
    "missing as a dash": CLEAN.replace(",,", ",-,"),
    "missing as NULL": CLEAN.replace(",,", ",NULL,"),
    "typographic minus": CLEAN.replace("-3", "\u22123"),
    "accountant's minus": CLEAN.replace("-3", "(3)"),
    "separate accents": CLEAN.replace("á", "a\u0301", 1),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED[form]) == EXPECTED


@pytest.mark.parametrize("path", [REFERENCE / "veteran.csv", AWKWARD / "missing_x.csv", AWKWARD / "base.csv"])
def test_clean_files_read_as_pandas_reads_them(path):
    pd.testing.assert_frame_equal(hz.read(path), pd.read_csv(path))


def test_the_frame_can_be_edited():
    frame = hz.read(AWKWARD / "base.csv")
    frame.loc[0, "x"] = 7.5
    assert frame.x[0] == 7.5


def test_compressed_text_and_names_that_look_like_code(read):
    assert read(gzip.compress(CLEAN.encode("cp1252")), name="it's [1] *.csv.gz") == EXPECTED
    assert read('"a""; DROP x",$b\n1,2\n') == {'a"; DROP x': [1], "$b": [2]}


def test_columns_match_despite_case_and_spaces(read):
    assert read(" TIME ,Last  Seen\n1,2\n", "last seen", "time") == {"last seen": [2], "time": [1]}
    assert read("t,T\n1,2\n", "T") == {"T": [2]}
    with pytest.raises(hz.InputError, match=r"no column 'statsu'. Did you mean 'status'\?.*'town'"):
        read(CLEAN, "statsu")
    with pytest.raises(hz.InputError, match=r"2 columns named 'a' \(columns 1, 3\)"):
        read("a,b,a\n1,2,3\n", "a")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "7"], [1234.5, 7]),
        (["1,234.5", "7"], [1234.5, 7]),
        (["1 234,5", "7"], [1234.5, 7]),
        (["$1,200.50", "-$3.00"], [1200.5, -3]),
        (["70.5 kg", "81 kg"], [70.5, 81]),
        (["1e3", "Inf"], [1000, np.inf]),
        (["TRUE", "false", ""], [True, False, None]),
        (["None", "mild", "-", "NA"], ["None", "mild", "-", None]),
        (["1.5", "about 2", "3.5"], ["1.5", "about 2", "3.5"]),
        (["1,5", "<2", "3,5"], ["1.5", "<2", "3.5"]),
        (["1.5", "2,5", "3.5"], ["1.5", "2,5", "3.5"]),
        (["12 months", "30", "45"], ["12 months", "30", "45"]),
        (["9007199254740993", "9007199254740992", ""], ["9007199254740993", "9007199254740992", None]),
        (["001", "12", ""], ["001", "12", None]),
        (["003.1", "250.5"], ["003.1", "250.5"]),
        (["0x1A", "26"], ["0x1A", "26"]),
        (["NA", "EU", "APAC", ""], ["NA", "EU", "APAC", None]),
        (["NA", "EU", "Other"], ["NA", "EU", "Other"]),
        (["NA", "Europe", "Asia"], ["NA", "Europe", "Asia"]),
        (["NA", "Male", "Female"], [None, "Male", "Female"]),
        (["NA", "M", "F"], [None, "M", "F"]),
        (["NA", "I", "II", "IIIB"], [None, "I", "II", "IIIB"]),
        (["45%", "7,3 %", "-0,5%", "120%", "1e-3%"], [0.45, 0.073, -0.005, 1.2, 1e-5]),
        (["$1,200.50", "call us", "$3.00"], ["1200.50", "call us", "3.00"]),
        (["70 kg", "150 lb", "81 kg"], ["70", "150 lb", "81"]),
        (["3", "[Not Available]", "?", "#DIV/0!"], [3, None, None, None]),
        (["1_2", "12"], ["1_2", "12"]),
        (["basic", "BASIC", "basic.", "basic"], ["basic", "BASIC", "basic.", "basic"]),
        (["AaBb", "AABB", "aabb"], ["AaBb", "AABB", "aabb"]),
    ],
)
def test_cells(read, cells, expected):
    assert read(lines("n;x", *(f"{k};{cell}" for k, cell in enumerate(cells))))["x"] == expected


def test_a_mark_that_may_be_thousands_is_never_guessed(read):
    text = "days;age\n1.234;61\n987;47\n"
    with pytest.raises(hz.InputError, match=r"'days'.*1\.234.*decimal=',' \(--decimal \",\"\)"):
        read(text)
    assert read(text, decimal=",")["days"] == [1234, 987]
    assert read(text, decimal=".")["days"] == [1.234, 987]
    assert read(text.replace("61", "61,5"))["days"] == [1234, 987]
    assert read(text.replace(";", ","))["days"] == [1.234, 987]


def test_late_cells_count_as_much_as_early_ones(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 1 << 15)
    text = "n,town\n" + "1,Madrid\n" * 9000 + "2.5,Cádiz\n"
    found = read(text.encode("cp1252"))
    assert (found["n"][-1], found["town"][-1], len(found["n"])) == (2.5, "Cádiz", 9001)
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 1 << 15)
    with pytest.raises(hz.InputError, match="--encoding cp1252"):
        read(text.encode("cp1252"))
    assert read(text.encode("cp1252"), encoding="cp1252") == read(text) == found


@pytest.mark.parametrize(
    "cell", ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31 Jan 2024", "31JAN2024"]
)
def test_dates(read, cell):
    assert read(f"n,day\n1,{cell}\n2,\n3,9999-12-31\n")["day"] == [pd.Timestamp(2024, 1, 31), None, None]


def test_times_of_day(read):
    found = read("n,day\n1,1/31/2024 2:30 PM\n2,2024-01-31T14:30:00Z\n3,1/31/2024 14:30\n")
    assert found["day"] == [pd.Timestamp("2024-01-31 14:30Z")] * 3
    found = read("n,day\n1,2024-01-31 12:30-01:00\n2,2024-01-31T14:30+01:00\n3,1/31/2024 14:30\n")
    assert found["day"] == [pd.Timestamp("2024-01-31 13:30Z")] * 3


def test_the_order_of_day_and_month_is_never_guessed(read):
    with pytest.raises(hz.InputError, match=r"01/02/2024.*date_order='dmy' \(--date-order dmy\)"):
        read("n,day\n1,01/02/2024\n")
    assert read("n,day\n1,01/02/2024\n", date_order="mdy")["day"] == [pd.Timestamp(2024, 1, 2)]
    assert read("a,b\n01/02/2024,25/02/2024\n")["a"] == [pd.Timestamp(2024, 2, 1)]
    with pytest.raises(hz.InputError, match="mixes dates"):
        read("n,day\n1,13/02/2024\n2,02/13/2024\n")
    with pytest.raises(hz.InputError, match="does not fit"):
        read("n,day\n1,13/02/2024\n", date_order="mdy")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (lines(*ROWS), "no column names"),
        (lines(HEADER, ",days,0/1 flag,", *ROWS), r"Row 2 .* units .*skip_rows=\[2\] \(--skip-rows 2\)"),
        (lines("Title", HEADER, "", *ROWS, "5,1"), "Row 8 .* has 2 cells"),
        (CLEAN.replace("Cáceres", '"Cáceres'), "Row 3 .* opens a quote"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"PAR1 and nothing else", "cannot be read"),
        (b"PK\x03\x04 and nothing else", "cannot be opened as a workbook"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(hz.InputError, match=message):
        read(content)


def test_options_settle_the_layout(read):
    assert read(lines(HEADER, ",days,flag,", *ROWS, "Source: census"), skip_rows=[2, 7]) == EXPECTED
    assert read(lines("a,b,c,d", *ROWS[:2], "", HEADER, *ROWS), header_row=5) == EXPECTED
    assert read("a:b\n1:Ж\n".encode("cp1251"), separator=":", encoding="cp1251") == {"a": [1], "b": ["Ж"]}


def test_markers_of_missing(read):
    text = "n,age,region\n99,99.0,NA\n1,refused,Europe\n"
    found = read(text, na_values={"AGE": [99, "refused"], "region": []})
    assert found == {"n": [99, 1], "age": [None, None], "region": ["NA", "Europe"]}
    assert read(text, na_values=99) == {"n": [None, 1], "age": [None, "refused"], "region": ["NA", "Europe"]}
    assert read(text, na_values="NA")["region"] == [None, "Europe"]
    with pytest.raises(hz.InputError, match="no column 'aeg'"):
        read(text, na_values={"aeg": 99})
    assert read("n,code\n1,1.1\n2,1.10\n", categorical="code")["code"] == ["1.1", "1.10"]


def test_numbers_that_would_merge_stay_text(read):
    text = "n,code\n1,1.1\n2,1.10\n3,2\n"
    with pytest.warns(hz.HazardryWarning, match=r"both 1.1 and 1.10.*categorical.*decimal"):
        assert read(text)["code"] == ["1.1", "1.10", "2"]
    assert read(text, decimal=".")["code"] == [1.1, 1.1, 2]
    assert read(text + "".join(f"4,{k}.5\n" for k in range(60)))["code"][:3] == [1.1, 1.1, 2]


def test_an_unknown_bound_is_no_blank(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,day,end\n1,2,2024-01-01,\n1,,2024-01-01,\n1,?,2024-01-01,?\n")
    frame = hz.read(tmp_path / "a.csv")
    assert frame.b.isna().tolist() == [False, True, True]
    with pytest.raises(hz.InputError, match=r"'b' has text such as '\?'.* row 3"):
        hz.between(frame.a, frame.b)
    with pytest.raises(hz.InputError, match=r"'end' has text such as '\?'.* row 3"):
        hz.durations(frame.day, frame.end, "2024-02-01", "days")
    assert hz.between(frame.a[:2], frame.b[:2])["event"].tolist() == [True, False]
    frame = hz.read(tmp_path / "a.csv", na_values="?")
    assert hz.between(frame.a, frame.b)["event"].tolist() == [True, False, False]


def test_decimal_commas_in_another_column_raise_doubt(read):
    with pytest.raises(hz.InputError, match="--decimal"):
        read("a\tb\n1.234\t2,5\n2.345\t1\n", "a")


def test_the_only_accent_may_be_the_last_byte(read):
    assert read("n,place\n1,Café".encode("cp1252"))["place"] == ["Café"]


def test_true_selects_however_it_is_spelled(read):
    assert read("n,ok\n1,TRUE\n2,FALSE\n3,true\n", "n", where={"ok": True}) == {"n": [1, 3]}


def test_a_missing_file(tmp_path):
    with pytest.raises(hz.InputError, match="There is no file"):
        hz.read(tmp_path / "absent.csv")


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    sheet = book.create_sheet("Data")
    day = datetime.date(2024, 2, 1)
    for row in [
        ["Title"],
        [],
        [None, "Days ", "day", "ok"],
        [None, 1.234, day, True],
        [None, 987, None, False],
    ]:
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    expected = {"Days": [1.234, 987], "day": [pd.Timestamp(day), None], "ok": [True, False]}
    assert values(hz.read(path)) == values(hz.read(path, decimal=",")) == expected

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(hz.InputError, match=r"several sheets.*sheet='Data' \(--sheet Data\)"):
        hz.read(path)
    assert values(hz.read(path, sheet="data")) == expected


def test_parquet_keeps_digits_and_categories(tmp_path):
    columns = {
        "ID ": pa.array([2**53 + 1, None]),
        "fee": pa.array([decimal.Decimal("1.50"), None]),
        "grade": pa.array(pd.Categorical(["low", "low"], ["low", "high"])),
    }
    pq.write_table(pa.table(columns), tmp_path / "data")
    frame = hz.read(tmp_path / "data", ["id", "fee", "grade"])
    assert values(frame) == {"id": [str(2**53 + 1), None], "fee": [1.5, None], "grade": ["low", "low"]}
    assert list(frame.grade.cat.categories) == ["low", "high"]


def test_a_folder_gives_its_files_in_order_with_the_columns_in_their_paths(tmp_path):
    for part in (10, 2):
        (tmp_path / f"year={part}").mkdir()
        pd.DataFrame({"x": [part / 4 if part == 2 else part]}).to_parquet(tmp_path / f"year={part}/0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert values(hz.read(tmp_path)) == {"x": [0.5, 10], "year": [2, 10]}
    (tmp_path / "copy.csv").write_text("x\n1\n")
    with pytest.raises(hz.InputError, match="different formats"):
        hz.read(tmp_path)


@pytest.mark.parametrize(
    ("content", "columns", "expected"),
    [
        ("age\n1\n\n3\n\n", [], {"age": [1, None, 3]}),
        ("plan\nbasic plan\npro plan\n", [], {"plan": ["basic plan", "pro plan"]}),
        ("x\n1,5\n2,5\n", ["x"], {"x": [1.5, 2.5]}),
        (",g\n0,a\n1,b\n", [], {"g": ["a", "b"]}),
        (",g,h\nu,a,b\nv,c,d\n", [], {"g": ["a", "c"], "h": ["b", "d"]}),
        ("# site,north\n# by,me\n# on,paper\nt,e\n1,0\n", [], {"t": [1], "e": [0]}),
        ("#x,y,z\nt,e\n1,0\n", [], {"t": [1], "e": [0]}),
        ("#id,g\na,b\nc,d\n", [], {"#id": ["a", "c"], "g": ["b", "d"]}),
        ("#,g\na,1\nc,2\n", [], {"#": ["a", "c"], "g": [1, 2]}),
        ("#,t\n1,5\n", [], {"#": [1], "t": [5]}),
        ("Study,Lung\nSize,2\n\nt,e\n1,0\n", ["t", "e"], {"t": [1], "e": [0]}),
        ('n,note\n1,"a,b\nc,d"\n', [], {"n": [1], "note": ["a,b\nc,d"]}),
    ],
)
def test_narrow_files(read, content, columns, expected):
    assert read(content, *columns) == expected
