"""Going through large files a batch at a time, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar, Unpack

import pandas as pd

from ..data.columns import label, level_numbers
from ..data.encoding import Encoding
from ..errors import InputError
from .dataset import open_dataset
from .names import as_names
from .options import Labels, Reading, ReadingOptions
from .paths import Paths, find_files
from .pieces import Scratch, to_batch
from .read import with_categories

_Result = TypeVar("_Result")


def read_batches(
    source: Paths,
    columns: Sequence[str] | None = None,
    rows: int = 100_000,
    *,
    categorical: Sequence[str] = (),
    **options: Unpack[ReadingOptions],
) -> Iterator[pd.DataFrame]:
    """Yield the frame that `read` would give, at most `rows` rows at a time. Its index runs on from 0."""
    wanted, coded = None if columns is None else as_names(columns), as_names(categorical)
    return map_batches(
        partial(with_categories, names=coded), source, wanted, Reading(**options, categorical=coded), rows
    )


def check_named(encoding: Encoding) -> Encoding:
    if encoding.covariates and not encoding.named:
        raise InputError(
            "The model was fitted without column names, so it cannot find its covariates in a file. "
            "Fit it to a data frame, or pass it the columns of each frame from hz.read_batches."
        )
    return encoding


def model_labels(encoding: Encoding) -> Labels:
    """Categories to read as they are written: all but those whose levels are plain numbers or booleans."""
    levels = {c.name: c.levels for c in encoding.covariates if c.levels and set(c.levels) - {"True", "False"}}
    return {name: known for name, known in levels.items() if tuple(map(label, level_numbers(known))) != known}


def map_batches(
    function: Callable[[pd.DataFrame], _Result],
    source: Paths,
    columns: Sequence[str] | None,
    reading: Reading,
    rows: int,
    labels: Labels | None = None,
) -> Iterator[_Result]:
    """Yield `function` of each frame of at most `rows` rows. An error about its rows names the file and row.

    A frame's index is its rows' positions in the whole data, from 0. To predict, pass `model_labels`.
    """
    if rows < 1:
        raise InputError(f"A batch needs at least one row, not rows={rows}.")
    with Scratch() as scratch:
        dataset = open_dataset(find_files(source), columns, replace(reading, labels=labels or {}), scratch)
        done = 0
        for table in dataset.tables():
            for first in range(0, len(table), rows):
                batch = to_batch(table.slice(first, rows))
                batch.frame.index += done
                done += len(batch.frame)
                with dataset.origins.named(), batch.placed():
                    result = function(batch.frame)
                yield result
