"""Reading whole files into a pandas frame."""

from collections.abc import Sequence
from typing import Unpack

import pandas as pd

from .dataset import open_dataset
from .names import as_names
from .options import Reading, ReadingOptions
from .paths import Paths, find_files


def read(
    path: Paths, columns: Sequence[str] | None = None, **options: Unpack[ReadingOptions]
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file as people save them.

    Encoding, separator, decimal mark, title rows, empty rows and spellings of missing are worked out from
    the file. Where it leaves something open, the error names the option that settles it. A column of numbers
    with stray text stays text, and so do whole numbers of more than 15 digits.

    Parameters
    ----------
    path : path
        A file, or a folder or glob of files with the same columns. Text may be compressed (``.gz``).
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
    wanted = None if columns is None else as_names(columns)
    # Arrow's buffers are read-only, and people edit the frames that they read.
    return open_dataset(find_files(path), wanted, Reading(**options)).whole().frame.copy()
