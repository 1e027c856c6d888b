"""CSV, TSV and their relatives, as batches of text cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError, Option, with_options
from .layout import HEAD_ROWS, RawRows, RawTable, data_rows, find_header, is_value
from .names import names_held, tidy
from .options import Reading
from .spelling import SPACES, matches

_BATCH_BYTES = 1 << 22  # Four times Arrow's default, since each batch also passes through Python.
_BYTES_PER_COLUMN = 1 << 12  # Wide files take larger batches, since each column of a batch has a fixed cost.
_HEAD_BYTES = 1 << 20  # Enough for `HEAD_ROWS` rows of 5 kB.
_NAMED_ROWS = 10  # Of the usual width, among which a header is sought: few titles are so wide.
_SEPARATORS = "\t;|, "  # In a tie the first wins: commas and spaces also occur inside cells.


def open_delimited(path: Path, reading: Reading, columns: Sequence[str] | None) -> RawTable:
    """Work out a text file's encoding, separator and header. Its rows are parsed as they are asked for."""
    encoding = reading.encoding or _encoding(path)
    with pa.input_stream(path) as stream:
        text = stream.read(_HEAD_BYTES).decode(encoding, errors="replace").removeprefix("\ufeff")
    if text.count("\0") > len(text) / 4:
        raise _not_text(path)
    declared = re.match(r'"?sep=(.)"?\s', text)  # Excel's own way to name the separator.
    separator = reading.separator or (declared[1] if declared else _separator(text, columns))
    reading = replace(reading, encoding=encoding, separator=separator)
    head = _head(text, separator, HEAD_ROWS + (reading.header_row or 0))
    if declared:
        head[0] = []
    header = find_header(head, columns, reading, str(path))
    names = _names(head[header], head[header + 1 :])
    padded = f'{separator} "' in text and f'{separator}"' not in text
    batches = _parse(path, reading, header, len(names), padded)
    return RawTable(names, data_rows(batches, reading, str(path)), reading)


def _encoding(path: Path) -> str:
    """The encoding, judged on the first lines that are not plain ASCII, however late they come."""
    from charset_normalizer import from_bytes

    with io.BufferedReader(pa.input_stream(path)) as stream:
        while (block := stream.read(1 << 16) + stream.readline(_HEAD_BYTES)).isascii():
            if not block:
                return "utf-8"
    if block.startswith((b"\xff\xfe", b"\xfe\xff")):  # A cut through UTF-16 text may split a character.
        return "utf-16"
    fits = from_bytes(block, cp_isolation=["utf_8", "cp1252"], threshold=1.0)
    names = {name for fit in fits for name in fit.could_be_from_charset}
    if not names:
        raise _not_text(path)
    return "utf-8" if "utf_8" in names else "cp1252"  # Almost any bytes pass as cp1252; few as UTF-8.


def _not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not a workbook, a Parquet file, or text in one encoding throughout (UTF-8, UTF-16 or "
        f"Windows-1252). Save it as UTF-8, or name its encoding, such as ",
        Option("encoding", "cp1251"),
        ".",
    )


def _head(text: str, separator: str, count: int) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != " ")
    rows: list[list[str]] = []
    try:
        rows.extend(islice(reader, count))
    except csv.Error:  # An endless cell. The parser proper reports it, with its row.
        return rows or [[text[:80]]]
    return rows


def _separator(text: str, columns: Sequence[str] | None) -> str:
    """The separator that brings out the wanted columns, and cuts most rows into the same number of cells."""

    def merit(separator: str) -> tuple[int, float]:
        rows = _head(text, separator, HEAD_ROWS) if separator in text or separator == _SEPARATORS[0] else []
        widths = Counter(len(row) for row in rows if row)
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        rows = [row for row in rows if len(row) == width]
        if separator == " " and not any(sum(map(is_value, row)) > 1 for row in rows):
            return 0, 0  # These spaces lie between words.
        named = max((names_held(row, columns) for row in rows[:_NAMED_ROWS]), default=0)
        return named, 0 if width == 1 else count / 2 if separator == " " else count

    return max(_SEPARATORS, key=merit)


def _names(header: list[str], body: list[list[str]]) -> list[str]:
    """One name for each cell of a data row, whether or not the header ends in a separator as they do."""
    names = [tidy(name) for name in header]
    widths = Counter(len(row) for row in body if len(row) > 1)
    width = max(widths, key=widths.__getitem__, default=len(names))
    if width == len(names) + 1:
        rows = [row for row in body if len(row) == width]
        if not any(row[-1].strip() for row in rows):
            return [*names, ""]
        if [row[0] for row in rows] == [str(number + 1) for number in range(len(rows))] and len(rows) > 2:
            return ["", *names]  # R's write.table gives its row numbers no name.
    return names if any(names[width:]) else names[:width]


def _parse(path: Path, reading: Reading, header: int, width: int, padded: bool) -> Iterator[RawRows]:
    passed_over: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        empty = not row.text.strip(f"{SPACES}{reading.separator}`\x1a")
        if empty or row.number <= header + 1 or row.number in reading.skip_rows:
            passed_over.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    places = [str(place) for place in range(width)]
    count = 0
    size = max(_BATCH_BYTES, width * _BYTES_PER_COLUMN)
    try:
        with pyarrow.csv.open_csv(
            path,
            # Without threads, Arrow knows the number of each row.
            pyarrow.csv.ReadOptions(
                column_names=places, encoding=reading.encoding, block_size=size, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=reading.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        ) as reader:
            for batch in reader:
                parsed = np.arange(count, count + len(batch)) + 1
                count += len(batch)
                before = np.array(passed_over, dtype=np.int64) - np.arange(len(passed_over))
                cells = RawRows(batch.columns, parsed + np.searchsorted(before, parsed, side="right"))
                if len(batch) and cells.rows[0] <= header + 1:
                    cells = cells.take(np.flatnonzero(cells.rows > header + 1))
                _refuse_open_quote(cells, str(reading.separator), path)
                yield RawRows(list(map(_unquoted, cells.columns)), cells.rows) if padded else cells
    except UnicodeError:
        raise _not_text(path) from None
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise InputError(
                f"Row {row.number} of {path} has {row.actual_columns} cells where the header (row "
                f"{header + 1}) has {width}: {row.text[:80]!r}. Mend it, or leave it out with ",
                Option("skip_rows", [row.number]),
                f". If the header or the separator ({reading.separator!r}) is the wrong one, pass ",
                *with_options("{header_row} or, say, {separator}.", header_row=row.number, separator=";"),
            ) from None
        if "UTF8" in str(error):
            raise _not_text(path) from None
        raise InputError(f"{path} cannot be read past row {count}. Is a quote left open? {error}") from None


def _unquoted(cells: pa.Array) -> pa.Array:
    """Arrow keeps the quotes of a cell that starts with a space."""
    return pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")


def _refuse_open_quote(batch: RawRows, separator: str, path: Path) -> None:
    """A quote that is never closed swallows the rows after it, and can leave a well-formed row."""
    if not len(batch.rows) or len(batch.columns) == 1:
        return
    mark, opening = re.escape(separator), r'["\d]' if is_value(batch.columns[0][0].as_py()) else ""
    whole_row = rf"[\r\n]{opening}([^\r\n{mark}]*{mark}){{{min(len(batch.columns) - 1, 100)}}}"
    for column in batch.columns:
        if b"\n" in column.buffers()[2].to_pybytes():
            # Prose has commas too, but a space follows them.
            swallowed = matches(column, whole_row) & ~matches(column, rf"{mark} ")
            if swallowed.any():
                raise InputError(
                    f'Row {batch.rows[swallowed.argmax()]} of {path} opens a quote (") and does not close '
                    "it, so the rows below it run into one cell. Close or remove the quote."
                )
