"""`predict`, `quantiles` and `path`."""

import logging
from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ..answers import predictions
from ..model.grounds import BEYOND, check_values
from ..model.process import Asking, Process, ask
from ..model.question import RATES
from .inputs import AskedRows, asking, saved_model, setting_of
from .outputs import by_transition, print_tables

_BATCH_LINES, _BATCH_VALUES = 1 << 19, 1 << 23  # written and read at once: some tens of megabytes each
_log = logging.getLogger(__name__)


def quantity(word: str) -> tuple[str, str]:
    """The quantity that a word of --what asks for, and the name of its column."""
    return ("risk", "probability") if word == "incidence" else (word, predictions.column_name(word))


def arranged(table: pd.DataFrame, what: str) -> pd.DataFrame:
    return by_transition(table) if what in RATES else table


def predict(args: Namespace) -> None:
    process = saved_model(args).model_
    wanted = [quantity(word) for word in dict.fromkeys(args.what or process.kind.columns)]

    def answer(X: pd.DataFrame, options: Asking) -> pd.DataFrame:
        questions = [(column, ask(process, len(X), what, args.times, **options)) for what, column in wanted]
        return arranged(
            predictions.side_by_side(process, process.encoding.encode(X), questions), wanted[0][0]
        )

    lines = len(args.times) * max(len(process.states) ** 2, 1)
    print_tables(_for_each_row(args, process, answer, lines), args.out)


def quantiles(args: Namespace) -> None:
    estimator = saved_model(args)

    def answer(X: pd.DataFrame, options: Asking) -> pd.DataFrame:
        table = predictions.quantiles(estimator, X, args.shares, **options).drop(columns="reached")
        for name, times in table.filter(["estimate", "lower", "upper"]).items():
            if np.isinf(times).any():
                table[name] = times.astype(object).mask(np.isinf(times), "not reached")
        return table.rename(columns={"estimate": "time"})

    lines = len(args.shares) * max(len(estimator.model_.states), 1)
    print_tables(_for_each_row(args, estimator.model_, answer, lines), args.out)


def _for_each_row(
    args: Namespace, process: Process, answer: Callable[[pd.DataFrame, Asking], pd.DataFrame], lines: int
) -> Iterator[pd.DataFrame]:
    """`answer` of a bounded number of rows at a time, where each row gives about `lines` lines."""
    try:
        given, columns = None if args.given is None else float(args.given), []
    except ValueError:
        given, columns = None, [args.given]
    encoding = process.encoding
    rows = AskedRows(args, encoding, setting_of(args.set, encoding), columns, args.keep)
    size = max(min(_BATCH_LINES // lines, _BATCH_VALUES // max(len(encoding.names), 1)), 1)

    def table(frame: pd.DataFrame) -> pd.DataFrame:
        result = answer(frame, asking(args) | {"given": frame[columns[0]] if columns else given})
        position = result["row"].to_numpy()
        result["row"] = frame.index.to_numpy()[position]
        for name in args.keep:
            result.insert(
                result.shape[1] - (BEYOND in result),
                name,
                frame[name].array.take(position),
                allow_duplicates=True,
            )
        _log.info("Predicted for %s rows", f"{frame.index[-1] + 1:,}")
        return result

    def check(frame: pd.DataFrame) -> None:
        check_values(process, encoding.encode(rows.checked(frame)), args.extrapolate)
        if columns:  # the extremes are the ones that may be out of range
            ends = frame.loc[[frame[columns[0]].idxmin(), frame[columns[0]].idxmax()]]
            answer(ends, asking(args) | {"given": ends[columns[0]]})

    # Standard output cannot be taken back, so a bad row must be found before any is written.
    list(rows.map(check, size))
    return rows.map(table, size)


def path(args: Namespace) -> None:
    estimator = saved_model(args)
    what, column = quantity(args.what or estimator.model_.kind.default)
    frame = AskedRows(args, estimator.model_.encoding, numbers=[args.start]).whole()
    table = predictions.predict_path(
        estimator, frame, args.times, what, start=frame[args.start], **asking(args)
    )
    print_tables([arranged(table, what).rename(columns={"estimate": column})])
