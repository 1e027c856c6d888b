"""Predictions for the rows of a large file, in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import Unpack

import pandas as pd
from numpy.typing import ArrayLike

from ..files.names import as_names
from ..files.options import Reading, ReadingOptions
from ..files.paths import Paths
from ..files.read import map_batches
from ..model.process import Asking, Fitted, ask, process_of
from ..model.question import RATES
from .predictions import column_name, side_by_side
from .serving import serving

_BATCH_LINES = 1 << 20  # keeps a batch's frame to some tens of megabytes


@serving
def predict_batches(
    model: Fitted,
    source: Paths,
    times: ArrayLike | None = None,
    given: float | None = None,
    extrapolate: bool = False,
    *,
    what: str | Sequence[str] | None = None,
    level: float | None = None,
    simultaneous: bool = False,
    initial: object = None,
    horizon: ArrayLike | None = None,
    discount: float = 0.0,
    held: bool = False,
    **options: Unpack[ReadingOptions],
) -> Iterator[pd.DataFrame]:
    """Yield a fitted model's predictions for the rows of a file, folder or glob, in bounded memory.

    Each frame has one line for each row and time, with the columns ``row`` (its position in the data, from
    0), ``time``, ``hazard``, ``cumulative_hazard`` (from the origin) and, unless events recur, ``survival``.
    A multi-state model gives ``state`` and ``probability``. `what` names other quantities. It and the
    arguments beside it are those of `predict`, and `options` those of `read`.
    """
    process = process_of(model)
    encoding, reading = process.encoding, Reading(**options).for_model(process.encoding)
    asking = Asking(level=level, simultaneous=simultaneous, initial=initial, extrapolate=extrapolate)
    asking |= Asking(horizon=horizon, discount=discount, held=held)
    # Counted from the origin, the expected count would repeat the cumulative hazard.
    usual = [name for name in process.kind.columns if name != "expected_count" or given is not None]
    questions = []
    for name in as_names(what) if what else usual:
        asking["given"] = given if what or horizon is not None or name not in RATES else None
        question = ask(process, 1, name, times, **asking)
        questions.append((column_name(name), question))

    def predict(frame: pd.DataFrame) -> pd.DataFrame:
        table = side_by_side(process, frame, questions)
        table["row"] += frame.index[0]
        return table

    rows = max(_BATCH_LINES // max(len(question.times) * question.width, 1), 1)
    return map_batches(predict, source, encoding.names, reading, rows)
