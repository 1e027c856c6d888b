"""Reading whole files into a pandas frame."""

from collections.abc import Sequence
from typing import Unpack

import pandas as pd

from ..errors import InputError, listing
from .dataset import open_dataset
from .names import as_names
from .options import Reading, ReadingOptions
from .paths import Paths, find_files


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
    wanted, coded = None if columns is None else as_names(columns), as_names(categorical)
    dataset = open_dataset(find_files(path), wanted, Reading(**options, categorical=coded))
    return with_categories(dataset.whole().frame, coded)


def with_categories(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A copy, since Arrow's buffers are read-only and people edit the frames that they read."""
    if absent := [name for name in names if name not in frame]:
        raise InputError(
            f"categorical names {absent[0]!r}, but the columns are {listing(frame.columns, 30)}."
        )
    return frame.copy().astype(dict.fromkeys(names, "category"))
