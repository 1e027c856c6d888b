"""Writing tables and folders: whole or not at all, and never over what is not ours."""

import csv
import filecmp
import io
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..data.columns import label
from ..errors import InputError
from ..model import file as storage

MODEL_NAME, REPORT_NAME = "model.hz", "report.html"
# What a spreadsheet would run as a formula. A plain signed number is harmless.
_FORMULA = re.compile(r"(?![+-][\d.]+(e[+-]?\d+)?\Z)\s*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def print_tables(tables: Iterable[pd.DataFrame], out: str | None = None, changed: int = 0) -> None:
    """Write frames with the same columns as one CSV table, to standard output or to a file.

    The only file that is replaced is an earlier answer to the same question. It has the same header and
    times, and is either equal or from before `changed`, when the model or the data were last written.
    """
    rest = iter(tables)
    first = next(rest)
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(_as_text, first.columns))
    header = line.getvalue().encode()
    if out is None:
        sys.stdout.flush()
        return _write(sys.stdout.buffer, header, chain([first], rest))
    path = Path(out).expanduser()
    if os.path.lexists(path) and not (path.is_file() and _begins(path, header)):
        raise _not_ours(path)
    _check_writable(path.parent, path)
    with storage.replacing(path) as scratch:
        with scratch.open("wb") as file:
            _write(file, header, chain([first], rest))
        if path.exists() and not filecmp.cmp(path, scratch, shallow=False):
            asked = [name for name in ("share", "horizon", "time") if name in first][:1]
            before, now = (
                set(pd.read_csv(one, usecols=asked, nrows=len(first)).to_numpy().flat)
                for one in (path, scratch)
            )
            if before != now or path.stat().st_mtime_ns >= changed:
                raise InputError(
                    f"{path} answers another question, so it was left alone. "
                    "Choose another --out, or remove it."
                )


def by_transition(table: pd.DataFrame) -> pd.DataFrame:
    """If a table has lines for transitions, each one's go together, after from_state and to_state."""
    if "from_state" not in table:
        return table
    table, ends = table.rename(columns={"state": "to_state"}), ["from_state", "to_state"]
    order = np.argsort(table.groupby(ends, sort=False).ngroup().to_numpy(), kind="stable")
    return table.iloc[order][[*ends, *table.columns.drop(ends)]]


def _begins(path: Path, header: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(header)) == header


def _write(file: BinaryIO, header: bytes, tables: Iterable[pd.DataFrame]) -> None:
    file.write(header)
    for table in tables:
        columns, quoted = zip(*(_column(values) for _, values in table.items()), strict=True)
        # Arrow quotes all text or none.
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if any(quoted) else "none"
        )
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(list(columns), [str(k) for k in range(len(columns))]), text, options)
        file.write(text.getvalue())


def _column(values: pd.Series) -> tuple[pa.Array, bool]:
    """A column for Arrow, with blanks for what is missing, and whether any cell needs quotes."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        cells = pa.array(values.to_numpy(), from_pandas=True)
        if values.dtype.kind == "f" and ((values.dropna() % 1 == 0) & (values.dropna().abs() < 2**53)).all():
            return cells.cast(pa.int64()), False  # or an id from a column with gaps would get an exponent
        return cells, False
    codes, distinct = pd.factorize(values)
    texts = [_as_text(value) for value in distinct]
    cells = pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))
    return cells, any(map(_NEEDS_QUOTES.search, texts))


def _as_text(value: object) -> str:
    text = label(value)
    return f"'{text}" if _FORMULA.match(text) else text


def check_folder(folder: Path) -> None:
    """Refuse a folder that `write_folder` could not write to, or in which it would replace others' files."""
    from ..report.page import is_report  # which loads every answer and estimator

    for path, ours in ((folder / MODEL_NAME, _is_model), (folder / REPORT_NAME, is_report)):
        if os.path.lexists(path) and not ours(path):
            raise _not_ours(path)
    _check_writable(
        next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path)), folder
    )


def _check_writable(folder: Path, wanted: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = f"{folder} is a file, not a folder" if folder.is_file() else error.strerror
        raise InputError(f"Cannot write to {wanted}: {reason}. Choose another --out.") from None


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"{path} exists, and is not earlier output of this command, so it was left alone. "
        "Choose another --out, or remove it."
    )


def _is_model(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    try:
        with zipfile.ZipFile(path) as archive, archive.open("model.json") as description:
            return storage.FORMAT.encode() in description.read(100)
    except (KeyError, zipfile.BadZipFile, zlib.error, RuntimeError):
        return False


def write_folder(folder: Path, save: Callable[[Path], None], report: bytes | None) -> None:
    """Both files are written in full before either takes its place. Other files in the folder are left."""
    check_folder(folder)  # again, since a fit may be long
    folder.mkdir(parents=True, exist_ok=True)
    if report is None:
        save(folder / MODEL_NAME)
        (folder / REPORT_NAME).unlink(missing_ok=True)  # it would describe another model
        return
    with storage.replacing(folder / REPORT_NAME) as scratch:
        scratch.write_bytes(report)
        save(folder / MODEL_NAME)
