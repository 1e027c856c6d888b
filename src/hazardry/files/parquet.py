"""Parquet files as pieces, read in place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..data.chunks import chunk_rows
from ..errors import InputError, listing
from .names import find_columns, tidy
from .paths import reading_errors
from .pieces import PLACE, places

_BUFFER_BYTES = 1 << 18  # With a buffer, Arrow reads a row group of any size a page at a time.
_CHUNKS_READ = 2  # At once, which halves the fixed cost of making pandas frames.


@dataclass(frozen=True)
class RowGroups:
    """A run of row groups in one file."""

    path: Path
    source: int
    groups: range
    first_row: int
    rows: int
    stored: dict[str, str]  # The file's spelling of each column that it holds.
    constants: dict[str, str | None]  # Columns that the file's folders give, as in region=north/.
    types: dict[str, pa.DataType]  # Those that all the files share.

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        stored = list({self.stored[name] for name in columns if name in self.stored})
        first, size = self.first_row, _CHUNKS_READ * chunk_rows(len(columns))
        with (
            reading_errors(self.path),
            pq.ParquetFile(self.path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(size, self.groups, stored, use_threads=False):
                values = {name: self._column(batch, name).cast(self.types[name]) for name in columns}
                yield pa.table(values | {PLACE: places(self.source, np.arange(first, first + len(batch)))})
                first += len(batch)

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        if name in self.stored:
            return batch[self.stored[name]]
        return pa.repeat(pa.scalar(self.constants[name], pa.string()), len(batch))


def parquet_pieces(paths: Sequence[Path], columns: Sequence[str] | None) -> tuple[list[RowGroups], list[str]]:
    """The pieces of some Parquet files, and the names of the columns found. Only footers are read."""
    files = []
    types: dict[str, list[pa.DataType]] = {}
    for source, path in enumerate(paths):
        with reading_errors(path), pq.ParquetFile(path) as file:
            schema, footer = file.schema_arrow, file.metadata
        # An unnamed pandas index is not a column.
        names = ["" if name.startswith("__index_level_") else tidy(name) for name in schema.names]
        folders = {key: value for key, value in _folder_values(path).items() if key not in names}
        found = find_columns(columns, [*names, *folders], str(path))
        columns = list(found)
        stored = {name: schema.names[place] for name, place in found.items() if place < len(names)}
        values = list(folders.values())
        constants = {name: values[place - len(names)] for name, place in found.items() if name not in stored}
        sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
        if sum(sizes):
            files.append((source, path, sizes, stored, constants))
            for name in found:
                own = schema.field(stored[name]).type if name in stored else _folder_type(constants[name])
                types.setdefault(name, []).append(own)
    if not files:
        raise InputError(f"{listing(paths, 3)} has column names but no rows of data.")
    shared = {name: _common_type(name, found) for name, found in types.items()}
    pieces = [
        RowGroups(path.absolute(), source, groups, first, rows, stored, constants, shared)
        for source, path, sizes, stored, constants in files
        for groups, first, rows in _runs(sizes, _CHUNKS_READ * chunk_rows(len(shared)))
    ]
    return pieces, list(shared)


def _runs(sizes: list[int], least: int) -> Iterator[tuple[range, int, int]]:
    """Join small row groups. Yield the groups, the first row's number and the count of rows."""
    start, first, rows = 0, 1, 0
    for group, size in enumerate(sizes, 1):
        rows += size
        if rows >= least or (group == len(sizes) and rows):
            yield range(start, group), first, rows
            start, first, rows = group, first + rows, 0


def _folder_values(path: Path) -> dict[str, str | None]:
    pairs = (unquote(folder).partition("=") for folder in path.parent.parts if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, _, value in pairs}


def _folder_type(value: str | None) -> pa.DataType:
    return pa.null() if value is None else pa.int64() if value.removeprefix("-").isdecimal() else pa.string()


def _common_type(name: str, types: list[pa.DataType]) -> pa.DataType:
    distinct = set(types) - {pa.null()} or {pa.null()}
    if not all(map(pa.types.is_dictionary, distinct)):
        distinct = {own.value_type if pa.types.is_dictionary(own) else own for own in distinct}
    try:
        schemas = [pa.schema({name: own}) for own in distinct]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowTypeError:
        raise InputError(
            f"Column {name!r} has different types in different files: {listing(sorted(map(str, distinct)))}. "
            "Save it with one type in all of them."
        ) from None
