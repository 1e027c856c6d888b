"""Some files of any format, opened as one table in pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ..data.conventions import Conventions
from ..errors import InputError, Option, listing
from .names import as_names
from .options import Reading
from .parquet import parquet_pieces
from .paths import Paths, file_format, find_files
from .pieces import Batch, Held, Origins, Piece, Scratch, to_batch
from .text import text_pieces


@dataclass(frozen=True)
class Dataset:
    pieces: Sequence[Piece]
    columns: list[str]
    conventions: Conventions
    origins: Origins

    def tables(self) -> Iterator[pa.Table]:
        """All the rows in order, a bounded number at a time."""
        return (table for piece in self.pieces for table in piece.tables(self.columns))

    def whole(self) -> Batch:
        return self.batch(pa.concat_tables(self.tables()))

    def batch(self, table: pa.Table) -> Batch:
        self.conventions.mark((batch := to_batch(table)).frame)
        return batch


def open_dataset(
    source: Paths, columns: Sequence[str] | None, reading: Reading, scratch: Scratch | None = None
) -> Dataset:
    """Open the files. Parsed text is held, or goes to `scratch`."""
    paths, columns = find_files(source), None if columns is None else as_names(columns)
    examples = {file_format(path) == "parquet": path for path in paths}
    if len(examples) > 1:
        raise InputError(
            f"The files are of different formats ({examples[True]}, {examples[False]}), and may be copies of "
            'each other. Choose one format with a glob, such as "*.parquet".'
        )
    reading = replace(reading, categorical=(*reading.categorical, *reading.fitted.categorical))
    pieces, found, conventions = (
        (*parquet_pieces(paths, columns, reading), Conventions())
        if True in examples
        else text_pieces(paths, columns, reading, scratch.spill if scratch else Held)
    )
    conventions = replace(
        conventions,
        categorical=tuple(reading.categorical),
        na_values=reading.markers,
        first_release=reading.fitted.first_release,
        date_order=conventions.date_order or reading.fitted.date_order,
    )
    numbering = (
        "as a spreadsheet numbers them"
        if file_format(paths[0]) in ("text", "workbook")
        else "counting from 1"
    )
    dataset = Dataset(pieces, found, conventions, Origins(list(map(str, paths)), numbering))
    if reading.where and next(dataset.tables(), None) is None:
        raise InputError(
            f"No row of {listing(paths, 3)} has the values {dict(reading.where)} that ",
            *(Option("where"), " asks for. Check their spelling and letter case."),
        )
    return dataset
