"""A question's answers as long tables: for each row, or over a population."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Floats
from .arguments import refuse_passed
from .intervals import Bounds, Summary, estimates, percentiles
from .process import Process
from .question import Question
from .time_grid import batches


def row_values(process: Process, question: Question, x: Floats) -> dict[str, Floats]:
    values = estimates(
        lambda each, rows: each.answer(question.take(rows), x[rows]),
        process,
        (len(x), len(question.times), question.width),
        (0.0, question.greatest),
        question.level,
        question.simultaneous,
        drawn=lambda rows: process.drawn_answers(question.take(rows), x[rows]),
    )
    if (passed := question.passed).any():
        return {name: np.where(passed[:, :, None], np.nan, array) for name, array in values.items()}
    return values


def row_table(values: Mapping[str, Floats], question: Question) -> pd.DataFrame:
    """A line for each row and time. After a horizon comes the time that it reaches."""
    shape = next(iter(values.values())).shape
    table = tidy_table(values, {"row": np.arange(shape[0])}, question.axis, question.lines)
    if question.ahead:
        table.insert(2, "time", np.broadcast_to(question.at[:, :, None], shape).ravel())
    return table


def by_row(process: Process, question: Question, x: Floats) -> pd.DataFrame:
    return row_table(row_values(process, question, x), question)


def standardised(
    process: Process, question: Question, x: Floats, shares: Floats, fixed: Mapping[int, float] | None = None
) -> pd.DataFrame:
    bounds = (0.0, question.greatest.max(axis=0))
    return curve(lambda each: population_mean(each, question, x, shares, fixed), process, question, bounds)


def curve(
    evaluate: Callable[[Process], Floats],
    process: Process,
    question: Question,
    bounds: Bounds,
    summary: Summary = percentiles,
) -> pd.DataFrame:
    """A table of one function of the process, whose values have shape (times, lines)."""
    shape, level = (1, len(question.times), question.width), question.level
    values = estimates(
        lambda each, _: evaluate(each)[None], process, shape, bounds, level, question.simultaneous, summary
    )
    return tidy_table(values, {}, question.axis, question.lines)


def population_mean(
    process: Process, question: Question, x: Floats, shares: Floats, fixed: Mapping[int, float] | None = None
) -> Floats:
    """The mean answer over the rows, once the columns in `fixed` have been given its values."""
    refuse_passed(question.times, question.passed.any(axis=0))  # a mean of the other rows would mislead
    total = np.zeros((len(question.times), question.width))
    for rows in batches(len(x), total.size + x.shape[1]):
        part = x[rows].copy()
        if fixed:
            part[:, list(fixed)] = list(fixed.values())
        total += np.tensordot(shares[rows], process.answer(question.take(rows), part), 1)
    return np.asarray(np.minimum(total, question.greatest.max(axis=0)))


def tidy_table(values: Mapping[str, Floats], *axes: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """A long table of arrays. Each axis has its columns of labels, and the last varies fastest."""
    shape, columns = next(iter(values.values())).shape, {}
    for k, axis in enumerate(axes):
        for name, labels in axis.items():
            each = np.asarray(labels)
            each = each.astype(object) if each.dtype.kind == "U" else each  # or pandas makes a string a line
            columns[name] = np.tile(np.repeat(each, math.prod(shape[k + 1 :])), math.prod(shape[:k]))
    return pd.DataFrame(columns | {name: array.ravel() for name, array in values.items()}, copy=False)


def stacked(tables: Sequence[tuple[Mapping[str, str], pd.DataFrame]]) -> pd.DataFrame:
    """Tables one under another, each after the columns of its own labels."""
    filled = [pair for pair in tables if len(pair[1])] or tables
    return pd.concat([t.assign(**labels)[[*labels, *t.columns]] for labels, t in filled], ignore_index=True)
