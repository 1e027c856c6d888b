"""Reading a whole file into a pandas frame."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrays import Ints
from .kinds import Tally, convert, decide, tally
from .names import find_columns, tidy
from .options import Reading, ReadingOptions
from .tables import file_format, first_tallies, open_grid, reading_errors, to_frame


def read(
    path: str | os.PathLike[str], columns: Sequence[str] | None = None, **options: Unpack[ReadingOptions]
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file as people save them.

    Encoding, separator, decimal mark, title rows, empty rows and spellings of missing are worked out from
    the file. Where it leaves something open, the error names the option that settles it. A column of numbers
    with stray text stays text, and so do whole numbers of more than 15 digits.

    Parameters
    ----------
    path : path
        The file. Text may be compressed (``.gz``, ``.bz2``, ``.zst``).
    columns : list of str, optional
        The columns to keep, matched despite letter case and stray spaces. The frame spells them as given.
    separator : str, optional
        One character, or ``"tab"``.
    decimal : {".", ","}, optional
    date_order : {"dmy", "mdy"}, optional
        Whether 01/02/2024 has the day or the month first.
    encoding : str, optional
        Needed for anything but UTF-8, UTF-16 and Windows-1252.
    sheet : str, optional
        The name of a workbook's sheet.
    header_row : int, optional
        The row of column names, counting from 1.
    skip_rows : list of int, optional
        Rows to leave out, such as units or footnotes, counting from 1.
    """
    wanted = [columns] if isinstance(columns, str) else columns
    return to_frame(read_table(Path(path).expanduser(), wanted, Reading(**options))[0])


def read_table(
    path: Path, columns: Sequence[str] | None, reading: Reading, labels: Collection[str] = ()
) -> tuple[pa.Table, Ints]:
    """A file's typed columns, and each row's number in the file. `labels` are columns of identifiers."""
    with reading_errors(path):
        if file_format(path) == "parquet":
            with pq.ParquetFile(path) as file:
                stored = parquet_columns(file.schema_arrow.names, columns, str(path))
                table = file.read(list(stored.values()))
            return pa.table({name: table[stored[name]] for name in stored}), np.arange(len(table)) + 1
        grid = open_grid(path, reading, columns)
        places = find_columns(columns, grid.names, str(path))
        batches = list(grid.batches)
    text = {name: [batch.columns[place] for batch in batches] for name, place in places.items()}
    tallies = {name: sum(map(tally, pieces), Tally()) for name, pieces in text.items()}
    kinds = decide(tallies, grid.reading, labels, first_tallies(batches[0]))
    typed = {name: pa.chunked_array([convert(piece, kinds[name]) for piece in text[name]]) for name in text}
    return pa.table(typed), np.concatenate([batch.rows for batch in batches])


def parquet_columns(stored: Sequence[str], columns: Sequence[str] | None, where: str) -> dict[str, str]:
    """The stored name of each wanted column. An unnamed pandas index is not a column."""
    names = ["" if name.startswith("__index_level_") else tidy(name) for name in stored]
    return {name: stored[place] for name, place in find_columns(columns, names, where).items()}
