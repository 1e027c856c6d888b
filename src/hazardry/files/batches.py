"""Going through large files a batch at a time, and predicting for their rows in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, Unpack

import numpy as np
import pandas as pd

from ..data.columns import Column, level_numbers
from ..data.encoding import Encoding
from ..errors import InputError
from .dataset import open_dataset
from .kinds import Labels
from .names import as_names
from .options import Reading, ReadingOptions
from .paths import Paths, find_files
from .pieces import Scratch, to_batch

_Result = TypeVar("_Result")
_PREDICTED_CELLS = 1 << 20  # Rows by times, in one batch of predictions.


def read_batches(
    source: Paths,
    columns: Sequence[str] | None = None,
    rows: int = 100_000,
    **options: Unpack[ReadingOptions],
) -> Iterator[pd.DataFrame]:
    """Yield the frame that `read` would give, at most `rows` rows at a time. Its index runs on from 0."""
    wanted = None if columns is None else as_names(columns)
    return map_batches(pd.DataFrame.copy, source, wanted, Reading(**options), rows)


def predict_batches(
    model: Any,
    source: Paths,
    times: Any,
    given: float | None = None,
    extrapolate: bool = False,
    **options: Unpack[ReadingOptions],
) -> Iterator[pd.DataFrame]:
    """Yield a fitted model's predictions for the rows of a file, folder or glob, in bounded memory.

    Each frame has one line for each row and time, with the columns ``row`` (its position in the data, from
    0), ``time``, ``hazard``, ``cumulative_hazard`` and, unless events recur, ``survival``. `given` and
    `extrapolate` are those of `predict_survival`, and `options` those of `read`.
    """
    grid = Column.of(np.atleast_1d(times), "times").numbers()
    encoding = model.model_.encoding
    if encoding.required is None and encoding.covariates:
        raise InputError(
            "The model was fitted without column names, so it cannot find its covariates in a file. "
            "Fit it to a data frame, or pass it the columns of each frame from hz.read_batches."
        )

    def predict(frame: pd.DataFrame) -> pd.DataFrame:
        curves = {
            "hazard": model.predict_hazard(frame, grid, extrapolate=extrapolate),
            "cumulative_hazard": model.predict_cumulative_hazard(frame, grid, extrapolate=extrapolate),
        }
        if given is not None or not model.model_.facts.recurrent:
            curves["survival"] = model.predict_survival(frame, grid, given=given, extrapolate=extrapolate)
        keys = {"row": np.repeat(frame.index.to_numpy(), len(grid)), "time": np.tile(grid, len(frame))}
        return pd.DataFrame(keys | {name: values.ravel() for name, values in curves.items()}, copy=False)

    rows = max(_PREDICTED_CELLS // max(len(grid), 1), 1)
    return map_batches(predict, source, encoding.names, Reading(**options), rows, model_labels(encoding))


def model_labels(encoding: Encoding) -> Labels:
    """Categories to read as they are written, since a few of their levels alone may look like numbers."""
    levels = {c.name: c.levels for c in encoding.covariates if c.levels and set(c.levels) - {"True", "False"}}
    return {name: known for name, known in levels.items() if np.isnan(level_numbers(known)).any()}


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
        dataset = open_dataset(find_files(source), columns, reading, labels, scratch)
        done = 0
        for table in dataset.tables():
            for first in range(0, len(table), rows):
                batch = to_batch(table.slice(first, rows))
                batch.frame.index += done
                done += len(batch.frame)
                with dataset.origins.named(), batch.placed():
                    result = function(batch.frame)
                yield result
