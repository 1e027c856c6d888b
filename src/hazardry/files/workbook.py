"""Excel and OpenDocument workbooks, as text cells that are then read as a CSV file's are."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from ..errors import InputError, Option, listing
from .layout import HEAD_ROWS, RawRows, RawTable, data_rows, find_header, is_value
from .names import folded, names_held, tidy
from .options import Reading
from .spelling import ERROR_CELL


def open_workbook(path: Path, reading: Reading, columns: Sequence[str] | None) -> RawTable:
    """The sheet that `reading` names, or else the only one with a table of the wanted columns."""
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            titles = [
                title
                for title in book.sheet_names
                if reading.sheet is None or folded(title) == folded(str(reading.sheet))
            ]
            if not titles:
                known = listing(map(repr, book.sheet_names), 20)
                raise InputError(f"{path} has no sheet {reading.sheet!r}. Its sheets are {known}.")
            sheets = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for title in titles
            }
    except CalamineError as error:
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
    body = sheets[title][header + 1 :]
    text = [pa.array([_text(value, mark) for value in column]) for column in zip(*body, strict=True)]
    cells = RawRows(text, np.arange(len(body)) + header + 2)
    return RawTable(
        [tidy(name) for name in heads[title][header]], data_rows([cells], reading, where), reading
    )


def _text(value: object, decimal: str) -> str:
    if isinstance(value, CellError):
        return ERROR_CELL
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
