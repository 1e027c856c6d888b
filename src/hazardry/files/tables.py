"""What reading a file whole and scanning it share: its format, and the way from Arrow to pandas."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .delimited import open_delimited
from .kinds import Tally, tally
from .layout import HEAD_ROWS, Cells, Grid
from .options import Reading
from .workbook import open_workbook

_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    """Report an absent, locked or damaged file as bad input."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def file_format(path: Path) -> str:
    """One of "parquet", "workbook" and "text", by the first bytes: exports often have the wrong extension."""
    with reading_errors(path), path.open("rb") as stream:
        return _SIGNATURES.get(stream.read(4), "text")


def open_grid(path: Path, reading: Reading, columns: Sequence[str] | None) -> Grid:
    """The text cells of a workbook or a delimited file."""
    if file_format(path) == "workbook":
        return open_workbook(path, reading, columns)
    return open_delimited(path, reading)


def first_tallies(batch: Cells) -> Callable[[], list[Tally]]:
    """Tallies of every column's first cells, on demand, for a convention that wanted columns leave open."""
    return cache(lambda: [tally(column[: 10 * HEAD_ROWS]) for column in batch.columns])


def to_frame(table: pa.Table) -> pd.DataFrame:
    """A pandas frame with plain types, in which no whole number has lost a digit."""
    columns = [_plain(column) for column in table.columns]
    return pa.table(columns, names=table.column_names).to_pandas(
        date_as_object=False, split_blocks=True, use_threads=False
    )


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_decimal(column.type):
        if column.type.scale:
            return column.cast(pa.float64())
        return column.cast(pa.string() if _is_long(column) else pa.int64())
    if pa.types.is_integer(column.type) and column.null_count and _is_long(column):
        return column.cast(pa.string())  # With gaps, pandas would make floats of them.
    return column


def _is_long(column: pa.ChunkedArray) -> bool:
    return any(abs(end or 0) >= 2**53 for end in pc.min_max(column).as_py().values())
