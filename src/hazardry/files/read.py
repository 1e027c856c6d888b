"""Reading files into pandas frames: whole, or a batch at a time in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, Unpack

import pandas as pd

from ..data.columns import in_order, restating
from ..errors import InputError, listing
from .dataset import open_dataset
from .names import as_names
from .options import Reading, ReadingOptions
from .paths import Paths
from .pieces import Scratch

_Result = TypeVar("_Result")


def read(
    path: Paths,
    columns: Sequence[str] | None = None,
    *,
    categorical: Sequence[str] = (),
    **options: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Stata or SAS file as people save them.

    Encoding, separator, decimal mark, title rows, empty rows and spellings of missing are worked out from
    the file. Where it leaves something open, the error names the option that settles it. A column of numbers
    with stray text stays text, and so do codes such as 001 and whole numbers of more than 15 digits.

    Parameters
    ----------
    path : path
        A file, or a folder or glob of files with the same columns. Text may be compressed (``.gz``).
    columns : list of str, optional
        The columns to keep, matched despite letter case and stray spaces. The frame spells them as given.
    categorical : list of str, optional
        Columns of codes, to keep as they are written and give a categorical type.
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
    na_values : value, list of values, or dict of those by column, optional
        More markers of missing, such as ``"refused"`` or ``{"nodes": 99}``.
    where : dict, optional
        Keep only the rows with this value, or one of these values, in each of these columns.
    """
    reading = Reading(**options, categorical=as_names(categorical), untyped=None)
    return with_categories(open_dataset(path, columns, reading).whole().frame, reading.categorical)


def read_batches(
    source: Paths,
    columns: Sequence[str] | None = None,
    rows: int = 100_000,
    *,
    categorical: Sequence[str] = (),
    **options: Unpack[ReadingOptions],
) -> Iterator[pd.DataFrame]:
    """Yield the frame that `read` would give, at most `rows` rows at a time. Its index runs on from 0."""
    reading = Reading(**options, categorical=as_names(categorical), untyped=None)
    return map_batches(
        lambda frame: with_categories(frame, reading.categorical), source, columns, reading, rows
    )


def map_batches(
    function: Callable[[pd.DataFrame], _Result],
    source: Paths,
    columns: Sequence[str] | None,
    reading: Reading,
    rows: int,
) -> Iterator[_Result]:
    """Yield `function` of each frame of `read_batches`. An error about its rows names the file and row."""
    if rows < 1:
        raise InputError(f"A batch needs at least one row, not rows={rows}.")
    with Scratch() as scratch:
        dataset, done = open_dataset(source, columns, reading, scratch), 0
        for table in dataset.tables():
            for first in range(0, len(table), rows):
                batch = dataset.batch(table.slice(first, rows))
                batch.frame.index += done
                done += len(batch.frame)
                with dataset.origins.named(), restating(batch.places):
                    result = function(batch.frame)
                yield result


def with_categories(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A copy, since Arrow's buffers are read-only and people edit the frames that they read."""
    if absent := [name for name in names if name not in frame]:
        raise InputError(
            f"categorical names {absent[0]!r}, but the columns are {listing(frame.columns, 30)}."
        )
    words = [name for name in names if pd.api.types.infer_dtype(frame[name]) == "string"]
    ordered = {name: pd.CategoricalDtype([*in_order(frame[name].dropna().unique())]) for name in words}
    return frame.copy().astype({name: ordered.get(name, "category") for name in names})
