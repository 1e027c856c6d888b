"""Rows with an outcome, on which a fitted model is judged."""

from sklearn.pipeline import Pipeline

from ..data.block import Block
from ..data.chunks import as_partitions
from ..errors import InputError
from ..model.process import Fitted, Process, process_of
from .excerpt import Excerpt
from .risk_sets import with_copies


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
    if not partitions.in_memory:
        raise InputError("This needs all rows in memory. Read the data with hz.read instead of hz.scan.")
    block = Block.join(list(partitions.map(lambda chunk: with_copies(process.reader(chunk), chunk.outcome))))
    if not len(block):
        raise InputError("There are no usable rows to score.")
    return process, block
