"""Parquet files as pieces, read in place."""

import re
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
from .options import Reading
from .paths import reading_errors
from .pieces import PLACE, places

_BUFFER_BYTES = 1 << 18  # With a buffer, Arrow reads a row group of any size a page at a time.
_WIDE_DATES = {"coerce_int96_timestamp_unit": "us"}  # In nanoseconds, Spark's 9999-12-31 wraps to 1816.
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
    reading: Reading

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        needed = self.reading.needed(columns)
        stored = list({self.stored[name] for name in needed if name in self.stored})
        first, size = self.first_row, _CHUNKS_READ * chunk_rows(len(columns))
        with (
            reading_errors(self.path),
            pq.ParquetFile(self.path, buffer_size=_BUFFER_BYTES, pre_buffer=False, **_WIDE_DATES) as file,
        ):
            for batch in file.iter_batches(size, self.groups, stored, use_threads=False):
                values = {name: self._column(batch, name).cast(self.types[name]) for name in needed}
                values[PLACE] = places(self.source, np.arange(first, first + len(batch)))
                first += len(batch)
                if len(table := self.reading.selected(pa.table(values), columns)):
                    yield table.select([*columns, PLACE])

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        if name not in self.stored:
            return pa.repeat(pa.scalar(self.constants[name], pa.string()), len(batch))
        cells = batch[self.stored[name]]
        if _is_bytes(cells.type):
            return pa.array(map(_spelled, cells.to_pylist()), pa.string())
        return cells


def parquet_pieces(
    paths: Sequence[Path], columns: Sequence[str] | None, reading: Reading
) -> tuple[list[RowGroups], list[str]]:
    """The pieces of some Parquet files, and the names of the columns found. Only footers are read."""
    files = []
    types: dict[str, list[pa.DataType]] = {}
    folder_values: dict[str, set[str]] = {}
    for source, path in enumerate(paths):
        with reading_errors(path), pq.ParquetFile(path, **_WIDE_DATES) as file:
            schema, footer = file.schema_arrow, file.metadata
        # An unnamed pandas index is not a column.
        names = ["" if name.startswith("__index_level_") else tidy(name) for name in schema.names]
        folders = {key: value for key, value in _folder_values(path).items() if key not in names}
        columns = list(find_columns(columns, [*names, *folders], str(path)))
        found = reading.find(columns, [*names, *folders], str(path))
        stored = {name: schema.names[place] for name, place in found.items() if place < len(names)}
        values = list(folders.values())
        constants = {name: values[place - len(names)] for name, place in found.items() if name not in stored}
        sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
        if sum(sizes):
            files.append((source, path, sizes, stored, constants))
            for name in found:
                if name in stored:
                    types.setdefault(name, []).append(_usable(schema.field(stored[name]).type))
                else:
                    folder_values.setdefault(name, set()).add(constants[name] or "0")
    if not files:
        raise InputError(f"{listing(paths, 3)} has column names but no rows of data.")
    for name, texts in folder_values.items():  # Numbers only if that changes none of them.
        whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts)
        types.setdefault(name, []).append(pa.int64() if whole else pa.string())
    shared = {name: _common_type(name, found) for name, found in types.items()}
    for name in reading.labels.keys() & shared.keys():
        if pa.types.is_nested(shared[name]):
            raise InputError(
                f"Column {name!r} holds lists or records, where one value is needed in each cell."
            )
    pieces = [
        RowGroups(path.absolute(), source, groups, first, rows, stored, constants, shared, reading)
        for source, path, sizes, stored, constants in files
        for groups, first, rows in _runs(sizes, _CHUNKS_READ * chunk_rows(len(shared)))
    ]
    return pieces, list(columns or ())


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


def _is_bytes(own: pa.DataType) -> bool:
    """A UUID, with or without its logical type, or text that its writer did not mark as such."""
    return "binary" in str(getattr(own, "storage_type", own)) and not pa.types.is_nested(own)


def _spelled(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").replace("\0", r"\x00")  # pandas stops at a NUL.
    return None if value is None else str(value)


def _usable(own: pa.DataType) -> pa.DataType:
    """Few of Arrow's functions take UUIDs or views of text."""
    return pa.string() if _is_bytes(own) or pa.types.is_string_view(own) else own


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
