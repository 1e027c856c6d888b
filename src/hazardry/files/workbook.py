"""Excel and OpenDocument workbooks, as text cells that are then read as a CSV file's are."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from ..errors import InputError, Option, listing, warn
from .layout import HEAD_ROWS, RawRows, RawTable, data_rows, find_header, is_value
from .names import folded, names_held, tidy
from .options import Reading
from .spelling import ERROR_CELLS

# A sheet takes about 70 bytes for each cell of its range, and the file takes at least 15 for a filled one.
_HARMLESS_CELLS = 2_000_000
_RANGE = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
# A formula whose result is empty text has t="str".
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def open_workbook(path: Path, reading: Reading, columns: Sequence[str] | None) -> RawTable:
    """The sheet that `reading` names, or else the only visible one with a table of the wanted columns."""
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            titles = [
                sheet.name
                for sheet in book.sheets_metadata
                if (
                    sheet.visible == SheetVisibleEnum.Visible
                    if reading.sheet is None
                    else folded(sheet.name) == folded(str(reading.sheet))
                )
            ]
            if not titles:
                known = listing(map(repr, book.sheet_names), 20)
                raise InputError(f"{path} has no sheet {reading.sheet!r}. Its sheets are {known}.")
            sparse, uncomputed = _flaws(path, titles)
            for title, corner in sparse.items():
                problem = f"Sheet {title!r} of {path} is nearly empty, yet reaches to cell {corner}"
                if len(sparse) == len(titles):
                    raise InputError(f"{problem}, and would fill the memory. Delete its stray cells.")
                warn(f"{problem}. It was passed over.")
            sheets = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for title in titles
                if title not in sparse
            }
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(f"{path} cannot be opened as a workbook: {error}") from None

    mark = reading.decimal or "."
    heads = {
        title: [
            [_text(value, mark) for value in row] for row in rows[: HEAD_ROWS + (reading.header_row or 0)]
        ]
        for title, rows in sheets.items()
    }
    title = _choose_sheet(heads, columns, path)
    where = f"{path} (sheet {title!r})"
    header = find_header(heads[title], columns, reading, where)
    names = [tidy(name) for name in heads[title][header]]
    for letters, row in uncomputed.get(title, ()):
        name = names[_column_number(letters) - 1 :][:1]
        if (
            int(row) > header + 1
            and int(row) not in reading.skip_rows
            and names_held(name, columns or filter(None, names))
        ):
            raise InputError(
                f"Cell {letters.decode()}{int(row)} of {where}, in column {name[0]!r}, has a formula with no "
                "stored value. Open the file in a spreadsheet program, and save it again."
            )
    body = sheets[title][header + 1 :]
    text = [pa.array([_text(value, mark) for value in column]) for column in zip(*body, strict=True)]
    cells = RawRows(text, np.arange(len(body)) + header + 2)
    return RawTable(names, data_rows([cells], reading, where), reading)


def _flaws(path: Path, titles: Sequence[str]) -> tuple[dict[str, str], dict[str, list[tuple[bytes, bytes]]]]:
    """What Calamine cannot tell of an xlsx file: far corners, and formulas that it reads as blank."""
    sparse: dict[str, str] = {}
    uncomputed: dict[str, list[tuple[bytes, bytes]]] = {}
    if not zipfile.is_zipfile(path) or not zipfile.Path(path, "xl/workbook.xml").exists():
        return sparse, uncomputed
    with zipfile.ZipFile(path) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): "xl/" + link.get("Target", "").split("xl/")[-1] for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            part = next(parts.get(value) for key, value in sheet.items() if key.endswith("}id"))
            if (title := sheet.get("name", "")) in titles and part in archive.namelist():
                xml = archive.read(part)
                uncomputed[title] = _UNCOMPUTED.findall(xml) if b"<f" in xml else []
                end = _RANGE.search(xml[:2000])
                if end and _column_number(end[1]) * int(end[2]) > _HARMLESS_CELLS + len(xml):
                    sparse[title] = (end[1] + end[2]).decode()
    return sparse, uncomputed


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(value: object, decimal: str) -> str:
    if isinstance(value, CellError):
        return value.value if value.value in ERROR_CELLS else ERROR_CELLS[0]
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    text = repr(value)
    # A stored number is never in doubt, so 1.234 is written 1.2340, which cannot be thousands.
    return (text + "0" * (text[-4:-3] == "." and "e" not in text)).replace(".", decimal)


def _choose_sheet(heads: dict[str, list[list[str]]], columns: Sequence[str] | None, path: Path) -> str:
    def suits(head: list[list[str]]) -> bool:
        if columns:
            return any(names_held(row, columns) == len(columns) for row in head)
        return sum(any(map(is_value, row)) and sum(map(bool, row)) > 1 for row in head) > 1

    suitable = [title for title, head in heads.items() if suits(head)]
    if len(suitable) > 1:
        raise InputError(
            f"{path} has tables on several sheets: {listing(map(repr, suitable), 20)}. Name one, such as ",
            Option("sheet", suitable[0]),
            ".",
        )
    # With none suitable, the longest sheet gives the most useful message about what it lacks.
    return suitable[0] if suitable else max(heads, key=lambda title: len(heads[title]))
