"""Batches of rows that remember where they came from, and the pieces of a data set that yield them."""

import signal
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints
from ..data.columns import RowsError
from ..errors import InputError, listing

PLACE = "\0place"  # The column that carries places through a shuffle. No file's column has this name.
_ROW_BITS = 40  # Room in 64 bits for a trillion rows in each of eight million files.


def places(source: int, rows: Ints) -> Ints:
    """One number for each row, that holds both its source's position and its row number there."""
    return rows + (source << _ROW_BITS)


@dataclass(frozen=True)
class Batch:
    """Some rows, and the place of each."""

    frame: pd.DataFrame
    places: Ints


@dataclass(frozen=True)
class Origins:
    """The files or partitions that places refer to."""

    names: Sequence[str]
    numbering: str

    @contextmanager
    def named(self) -> Iterator[None]:
        """Restate an error about places in terms that the user can find."""
        try:
            yield
        except RowsError as error:
            sources, rows = np.divmod(error.rows, 1 << _ROW_BITS)
            parts = [
                f"row{'s' * (len(own) > 1)} {listing(own)} of {self.names[source]}"
                for source in np.unique(sources)[:3]
                if len(own := rows[sources == source])
            ]
            where = " and ".join(parts)
            raise InputError(f"{error.problem} in {where} ({self.numbering}). ", *error.remedy) from None


class Piece(Protocol):
    """A part of a data set that one task reads. It is small, so that it can be sent to a worker."""

    @property
    def rows(self) -> int: ...

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """These columns and `PLACE`, a bounded number of rows at a time."""


@dataclass(frozen=True)
class Held:
    """A piece in memory."""

    table: pa.Table

    @property
    def rows(self) -> int:
        return len(self.table)

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        yield self.table.select([*columns, PLACE])


@dataclass(frozen=True)
class Spilled:
    """A piece in a temporary file."""

    path: Path
    rows: int

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        if not self.path.exists():
            raise InputError(
                f"The temporary file {self.path} is not there. Either the scan was closed, or a worker runs "
                "on another machine: set TMPDIR to a folder that all workers share."
            )
        with pa.OSFile(str(self.path)) as file:
            yield pa.ipc.open_stream(file).read_all().select([*columns, PLACE])


class Scratch:
    """A private temporary folder, removed at the end of a `with` block or when Python exits."""

    def __init__(self) -> None:
        # By default a hang-up ends the process on the spot, and would leave the rows on disk.
        in_main = threading.current_thread() is threading.main_thread()
        if in_main and hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
            signal.signal(signal.SIGHUP, lambda number, _: sys.exit(128 + number))
        self._folder = tempfile.TemporaryDirectory(prefix="hazardry-", ignore_cleanup_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._folder.cleanup()

    def new_path(self) -> Path:
        return Path(self._folder.name, uuid.uuid4().hex)

    def spill(self, table: pa.Table) -> Spilled:
        path = self.new_path()
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        return Spilled(path, len(table))


def to_batch(table: pa.Table, arrow_text: bool = False) -> Batch:
    """The rows as a pandas frame with plain types, in which no whole number has lost a digit.

    With `arrow_text`, text stays in Arrow's memory, where it can be coded without making Python strings.
    """
    values = table.drop_columns(PLACE)
    plain = pa.table([_plain(column) for column in values.columns], names=values.column_names)
    text = {pa.string(): pd.StringDtype("pyarrow")} if arrow_text else {}
    frame = plain.to_pandas(types_mapper=text.get, date_as_object=False, split_blocks=True, use_threads=False)
    return Batch(
        frame if values.num_columns else pd.DataFrame(index=range(len(table))), table[PLACE].to_numpy()
    )


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_decimal(column.type):
        if column.type.scale:
            return column.cast(pa.string()).cast(pa.float64())  # Arrow's own cast may miss the nearest.
        return column.cast(pa.string() if _is_long(column) else pa.int64())
    if pa.types.is_integer(column.type) and column.null_count and _is_long(column):
        return column.cast(pa.string())  # With gaps, pandas would make floats of them.
    return column


def _is_long(column: pa.ChunkedArray) -> bool:
    return any(abs(end or 0) >= 2**53 for end in pc.min_max(column).as_py().values())
