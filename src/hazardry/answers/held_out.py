"""Rows with an outcome, on which a fitted model is judged."""

from dataclasses import replace

import numpy as np
from sklearn.pipeline import Pipeline

from ..arrays import Ints
from ..data.block import Block
from ..data.chunks import Partitions, as_partitions
from ..data.encoding import Covariate
from ..data.reader import BlockReader
from ..errors import InputError
from ..model.process import Fitted, Process, process_of
from ..model.single import Model
from .excerpt import Excerpt
from .risk_sets import with_copies

_ROW_NUMBER = "\0row"  # a name that no column has


def final_step(estimator: Fitted, X: object) -> tuple[Fitted, object]:
    """The hazardry estimator inside any search or pipeline, and the covariates as they reach it."""
    inner = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(inner, Pipeline):
        return inner, X
    return final_step(inner[-1], inner[:-1].transform(X) if len(inner) > 1 else X)


def held_out(estimator: Fitted, X: object, y: object) -> tuple[Process, Block]:
    """The model, and the clean rows in its coding."""
    if isinstance(X, Excerpt):
        return X.process, X.block
    estimator, X = final_step(estimator, X)
    process = process_of(estimator)
    partitions = as_partitions(X, y, process.encoding.required)
    return process, _read(process.reader, partitions)


def numbered_rows(model: Model, X: object, y: object) -> tuple[Block, Ints]:
    """The clean rows, none of them merged, and the position of each in `X`."""
    encoding = model.encoding
    partitions = as_partitions(X, y, encoding.required)
    # First without the numbers, so that an error about the columns speaks only of the user's.
    list(partitions.map(lambda chunk: encoding.recode(chunk.table.take(slice(0)))))
    # As one more covariate, the number follows its row through sorting and dropping, and stops any merging.
    number = Covariate(_ROW_NUMBER, len(encoding.columns), 0.0, np.inf, 0.0, 0)
    wider = replace(
        encoding, covariates=(*encoding.covariates, number), columns=(*encoding.columns, number.name)
    )
    block = _read(replace(model.reader, encoding=wider), partitions.numbered(number.name))
    return replace(block, x=block.x[:, :-1]), block.x[:, -1].astype(np.int64)


def _read(reader: BlockReader, partitions: Partitions) -> Block:
    if not partitions.in_memory:
        raise InputError("This needs all rows in memory. Read the data with hz.read instead of hz.scan.")
    block = Block.join(list(partitions.map(lambda chunk: with_copies(reader(chunk), chunk.outcome))))
    if not len(block):
        raise InputError("There are no usable rows to score.")
    return block
