"""CSV, TSV and their relatives, as batches of text cells."""

import codecs
import csv
import io
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from ..errors import InputError, Option, with_options
from .layout import HEAD_ROWS, RawRows, RawTable, data_rows, find_header, is_value
from .names import names_held, tidy
from .options import Reading
from .paths import open_bytes
from .pieces import Scratch
from .spelling import SPACES, matches

_BATCH_BYTES = 1 << 22  # Four times Arrow's default, since each batch also passes through Python.
_BYTES_PER_COLUMN = 1 << 12  # Wide files take larger batches, since each column of a batch has a fixed cost.
_HEAD_BYTES = 1 << 20  # Enough for `HEAD_ROWS` rows of 5 kB.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DECIMAL_COMMA = re.compile(r"\D?[\d.]+,(\d\d?|\d{4,})( ?[%€]| \w+)?")
_NAMED_ROWS = 10  # Of the usual width, among which a header is sought: few titles are so wide.
_SEPARATORS = "\t;|, "  # In a tie the first wins: commas and spaces also occur inside cells.


def open_delimited(path: Path, reading: Reading, columns: Sequence[str] | None) -> RawTable:
    """Work out a text file's encoding, separator and header. Its rows are parsed as they are asked for."""
    with open_bytes(path) as stream:
        start = stream.read(_HEAD_BYTES)
    if len(start) == _HEAD_BYTES:
        start = start.rstrip(bytes(range(128, 256)))  # The cut may have split a character.
    # Judging one tiny chunk leaves only validity to decide: by its look, UTF-8 can lose to Windows-1252.
    found = from_bytes(start, steps=1, chunk_size=4, threshold=1, cp_isolation=_ENCODINGS).best()
    if not (encoding := reading.encoding or (found and found.encoding)):
        raise _not_text(path)
    text = start.decode(encoding, errors="replace").removeprefix("\ufeff")
    if text.count("\0") > len(text) / 4:
        raise _not_text(path)
    declared = re.match(r'"?sep=(.)"?\s', text)  # Excel's own way to name the separator.
    separator = reading.separator or (declared[1] if declared else _separator(text, columns))
    head = _head(text, separator, HEAD_ROWS + (reading.header_row or 0))
    commas = separator == ";" or any(_DECIMAL_COMMA.fullmatch(cell) for row in head for cell in row)
    reading = replace(reading, encoding=encoding, separator=separator, shows_commas=commas)
    if declared:
        head[0] = []
    header = find_header(head, columns, reading, str(path))
    names = _names(head[header], head[header + 1 :])
    padded = f'{separator} "' in text and f'{separator}"' not in text
    batches = _parse(path, reading, header, len(names), padded)
    return RawTable(names, data_rows(batches, reading, str(path)), reading)


@contextmanager
def _as_utf8(path: Path, encoding: str) -> Iterator[pa.NativeFile]:
    """Arrow reads ahead on threads of its own. Were they to call Python's codecs, the exit could hang."""
    with open_bytes(path) as stream:
        if codecs.lookup(encoding).name == "utf-8":
            yield stream
            return
        with Scratch() as scratch:
            with (copy := scratch.new_path()).open("w", encoding="utf-8", newline="") as file:
                shutil.copyfileobj(io.TextIOWrapper(stream, encoding, newline=""), file)
            with open_bytes(copy) as recoded:
                yield recoded


def _not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not text in one encoding throughout. Save it as UTF-8, or name its encoding, such as ",
        *(Option("encoding", "cp1252"), "."),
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
        widths = Counter(len(row) for row in rows if row and not row[0].startswith("# "))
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
        elif not ragged:
            ragged.append(row)
        return "skip"  # After "error", Arrow may drop this function on its own thread as Python exits.

    places = [str(place) for place in range(width)]
    count = 0
    size = max(_BATCH_BYTES, width * _BYTES_PER_COLUMN)
    try:
        with (
            _as_utf8(path, str(reading.encoding)) as stream,
            pyarrow.csv.open_csv(
                stream,
                # Without threads, Arrow knows the number of each row.
                pyarrow.csv.ReadOptions(column_names=places, block_size=size, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=reading.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged_row,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
            ) as reader,
        ):
            for batch in reader:
                if ragged:
                    break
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
        if "UTF8" in str(error):
            raise _not_text(path) from None
        raise InputError(f"{path} cannot be read past row {count}. Is a quote left open? {error}") from None
    for row in ragged:
        raise InputError(
            f"Row {row.number} of {path} has {row.actual_columns} cells where the header (row "
            f"{header + 1}) has {width}: {row.text[:80]!r}. Mend it, or leave it out with ",
            Option("skip_rows", [row.number]),
            f". If the header or the separator ({reading.separator!r}) is the wrong one, pass ",
            *with_options("{header_row} or, say, {separator}.", header_row=row.number, separator=";"),
        )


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
