"""Some files of any format, opened as one table in pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ..errors import InputError
from .kinds import Labels
from .options import Reading
from .parquet import parquet_pieces
from .paths import file_format
from .pieces import Batch, Held, Origins, Piece, Scratch, to_batch
from .text import text_pieces


@dataclass(frozen=True)
class Dataset:
    pieces: Sequence[Piece]
    columns: list[str]
    origins: Origins

    def tables(self) -> Iterator[pa.Table]:
        """All the rows in order, a bounded number at a time."""
        return (table for piece in self.pieces for table in piece.tables(self.columns))

    def whole(self) -> Batch:
        return to_batch(pa.concat_tables(self.tables()))


def open_dataset(
    paths: Sequence[Path],
    columns: Sequence[str] | None,
    reading: Reading,
    labels: Labels | None = None,
    scratch: Scratch | None = None,
) -> Dataset:
    """Open the files. Parsed text is held, or goes to `scratch`."""
    names = [str(path) for path in paths]
    examples = {file_format(path) == "parquet": path for path in paths}
    if len(examples) > 1:
        raise InputError(
            f"The files are of different formats ({examples[True]}, {examples[False]}), and may be copies of "
            'each other. Choose one format with a glob, such as "*.parquet".'
        )
    if True in examples:
        return Dataset(*parquet_pieces(paths, columns), Origins(names, "counting from 1"))
    pieces, found = text_pieces(paths, columns, reading, labels or {}, scratch.spill if scratch else Held)
    return Dataset(pieces, found, Origins(names, "as a spreadsheet numbers them"))
