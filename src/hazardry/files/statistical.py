"""Stata and SAS files, through pandas, as text cells that are then read as a CSV file's are."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError, Option
from .layout import RawRows, RawTable
from .names import tidy
from .options import Reading
from .paths import file_format

_BATCH_ROWS = 50_000
_SAS_DATES = (b"DATE", b"YYMMDD", b"MMDDYY", b"DDMMYY", b"E8601DA", b"IS8601DA")  # Days since 1960.


def open_statistical(path: Path, reading: Reading, columns: Sequence[str] | None) -> RawTable:
    frames = _frames(path, reading.encoding or "utf-8")
    if (first := next(frames, None)) is None:
        raise InputError(f"{path} has no rows of data.")
    batches = (
        RawRows([_text(column) for _, column in frame.items()], frame.index.to_numpy() + 1)
        for frame in chain([first], frames)
    )
    return RawTable([tidy(name) for name in first.columns], batches, replace(reading, decimal="."))


def _frames(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    form: Any = file_format(path)
    try:
        with (
            pd.read_stata(path, chunksize=_BATCH_ROWS)
            if form == "stata"
            else pd.read_sas(path, format=form, encoding=encoding, chunksize=_BATCH_ROWS)
        ) as reader:
            for frame in reader:
                # Of transport files, pandas leaves dates as numbers and reads zero as 5.4e-79.
                for name, field in zip(frame, getattr(reader, "fields", ()), strict=False):
                    if field["ntype"] == "numeric":
                        frame[name] = frame[name].replace(16.0**-65, 0.0)
                    if field["ntype"] == "numeric" and field["nform"] in _SAS_DATES:
                        frame[name] = pd.to_datetime(frame[name], unit="D", origin="1960-01-01")
                yield frame
    except UnicodeError:
        raise InputError(
            f"{path} is not in {encoding}. Name its encoding, such as ", Option("encoding", "cp1252"), "."
        ) from None
    except (ValueError, LookupError, AssertionError, struct.error) as error:
        raise InputError(f"{path} cannot be read as a Stata or SAS file: {error}") from None


def _text(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pa.array(column.to_numpy(), from_pandas=True).cast(pa.string()).fill_null("")
    return pa.array(
        column.astype(str).to_numpy(object), pa.string(), mask=column.isna().to_numpy()
    ).fill_null("")
