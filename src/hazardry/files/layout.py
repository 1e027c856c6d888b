"""Where the table lies in a sheet or text file: below titles, above totals, and around empty rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints
from ..errors import InputError, Option, listing, warn
from .names import names_held, tidy
from .options import Reading
from .spelling import ERROR_CELLS, MISSING, SPACES

HEAD_ROWS = 200  # The column names are looked for among this many rows: more than any usual preamble.
_FEWEST_ROWS, _NUMBER_ROWS = 4, 20  # To tell a row of units from the numbers below it. Set by judgement.
_GAPS = {*MISSING, *ERROR_CELLS}
_NOTHING = pa.array(["", *ERROR_CELLS])  # Formulas filled down past the data leave rows of errors.
_VALUE = re.compile(r"[-+\u2212(]?[$€£¥]?[.,]?\d[\d.,:/ TZeE+-]*[%)]?")
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean):?")


@dataclass(frozen=True)
class RawRows:
    """A batch of a table's rows as text, with their row numbers as a spreadsheet would show them."""

    columns: list[pa.Array]
    rows: Ints

    def take(self, places: Ints) -> "RawRows":
        return RawRows([column.take(places) for column in self.columns], self.rows[places])


@dataclass(frozen=True)
class RawTable:
    """A table of text. An unnamed column has the name ""; `reading` holds what was worked out so far."""

    names: list[str]
    batches: Iterator[RawRows]
    reading: Reading


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a column's name."""
    return _VALUE.fullmatch(cell) is not None


def find_header(
    head: Sequence[Sequence[str]], wanted: Sequence[str] | None, reading: Reading, where: str
) -> int:
    """The index of the row of column names among the first rows of a table."""
    rows = {
        index: [cell.strip(SPACES) for cell in row]
        for index, row in enumerate(head)
        if index + 1 not in reading.skip_rows and any(cell.strip(SPACES) for cell in row)
    }
    if not rows:
        raise InputError(f"{where} is empty.")
    if reading.header_row:
        if reading.header_row - 1 not in rows:
            raise InputError(
                f"{where} has no column names at ", Option("header_row", reading.header_row), "."
            )
        return reading.header_row - 1
    named = (index for index, row in rows.items() if wanted and names_held(row, wanted) == len(wanted))
    header = next(named, None) if wanted and len(wanted) > 1 else None  # One name may be a title's word.
    if header is None:
        header = _likeliest_header(_without_comments(rows), where)
    _refuse_units_row({index: row for index, row in rows.items() if index > header}, where)
    return header


def _without_comments(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """Lines that start with # are comments if a row of words follows that can only be the names."""
    plain = {index: row for index, row in rows.items() if not row[0].startswith("#")}
    names, *body = plain.values() or [[]]
    alone = all(len(row) != len(names) for index, row in rows.items() if index not in plain)
    above_values = any(is_value(cell) for row in body for cell in row)
    return plain if names and not any(map(is_value, names)) and (alone or above_values) else rows


def _likeliest_header(rows: dict[int, list[str]], where: str) -> int:
    """Of the rows above the first row of data, the one with the most distinct words."""
    # The first column of a pandas export has no name, so an empty first cell counts as filled.
    filled = {index: row[:1] + [cell for cell in row[1:] if cell] for index, row in rows.items()}
    usual = np.median([len(cells) for cells in list(filled.values())[len(filled) // 2 :]])
    wide = [index for index, cells in filled.items() if len(cells) > usual / 2]  # Titles are not.
    start = next((place for place, index in enumerate(wide) if _looks_like_names(filled[index])), None)
    if start is None or any(len(filled[index]) >= usual > 2 for index in wide[:start]):
        raise InputError(
            f"{where} seems to have no column names: row {wide[0] + 1} holds {listing(filled[wide[0]])}. "
            f"Add a row of names, or say which row has them: ",
            Option("header_row", wide[0] + 1),
            ".",
        )
    candidates = [wide[start]]
    for index in wide[start + 1 :]:
        if any(map(is_value, filled[index])) and len(filled[index]) >= usual:
            break
        candidates.append(index)
    return max(candidates, key=lambda index: len({cell for cell in filled[index] if not is_value(cell)}))


def _looks_like_names(cells: Sequence[str]) -> bool:
    """Names may be numbers, such as years, but not all of them nor the first."""
    values = [is_value(cell) for cell in cells]
    return not any(values) or (not values[0] and all(cell.isdigit() for cell in filter(is_value, cells)))


def _refuse_units_row(body: dict[int, list[str]], where: str) -> None:
    if len(body) < _FEWEST_ROWS:
        return
    (index, first), *rest = body.items()
    above_numbers = [
        cell
        for cell, *below in zip(first, *(row for _, row in rest[:_NUMBER_ROWS]), strict=False)
        if any(map(is_value, below)) and all(is_value(other) or other in _GAPS for other in below)
    ]
    words = [cell for cell in above_numbers if cell not in _GAPS]
    if words and not any(map(is_value, first)) and len(above_numbers) > 1:
        raise InputError(
            f"Row {index + 1} of {where} holds words ({listing(words)}) above columns of numbers, as a row "
            f"of units does. Delete it, or leave it out with ",
            Option("skip_rows", [index + 1]),
            ".",
        )


def data_rows(batches: Iterable[RawRows], reading: Reading, where: str) -> Iterator[RawRows]:
    """The batches without empty rows, skipped rows or a closing row of totals."""
    held = None
    for batch in batches:
        unwanted = np.flatnonzero(np.isin(batch.rows, reading.skip_rows))
        if len(batch.columns) > 1:  # In a single column, an empty row is a missing value.
            unwanted = np.union1d(unwanted, _empty_rows(batch))
        if len(unwanted):
            batch = batch.take(np.delete(np.arange(len(batch.rows)), unwanted))
        if len(batch.rows):
            if held is not None:
                yield held
            held = batch
    if held is None or not len(filled := np.delete(np.arange(len(held.rows)), _empty_rows(held))):
        raise InputError(f"{where} has column names but no rows of data.")
    if filled[-1] + 1 < len(held.rows):
        held = held.take(np.arange(filled[-1] + 1))
    while len(held.rows) > 1 and (label := _totals_label(held)):
        warn(f"Row {held.rows[-1]} of {where} is a summary ({label!r}), and was left out.")
        held = held.take(np.arange(len(held.rows) - 1))
    yield held


def _empty_rows(batch: RawRows) -> Ints:
    places = np.arange(len(batch.rows))
    for column in batch.columns:
        cells = column if len(places) == len(column) else column.take(places)
        places = places[pc.is_in(pc.utf8_trim(cells, SPACES), _NOTHING).to_numpy(zero_copy_only=False)]
        if not len(places):
            break
    return places


def _totals_label(batch: RawRows) -> str | None:
    """The word that marks the last row as a summary: its only word, and no level of its column."""
    last = [(column, tidy(column[-1].as_py())) for column in batch.columns]
    words = [(column, cell) for column, cell in last if cell not in _GAPS and not is_value(cell)]
    if len(words) != 1:
        return None
    column, word = words[0]
    alone = pc.sum(pc.equal(column, column[-1])).as_py() == 1
    return word if alone and _TOTAL.fullmatch(word) else None
