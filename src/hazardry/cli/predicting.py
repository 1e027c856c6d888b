"""`predict`, `quantiles` and `path`."""

import logging
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..answers import predictions
from ..loading import load_process
from ..model.arguments import before, refuse_passed
from ..model.grounds import BEYOND, check_values
from ..model.process import Asking, Process, ask
from ..model.question import RATES
from .inputs import AskedRows, asking, last_change, saved_model, saved_path
from .outputs import by_transition, print_tables
from .today import ActiveRows, Ages, served_model

_BATCH_LINES, _BATCH_VALUES = 1 << 19, 1 << 23  # written and read at once: some tens of megabytes each
_log = logging.getLogger(__name__)


def quantity(word: str) -> tuple[str, str]:
    """The quantity that a word of --what asks for, and the name of its column."""
    return ("risk", "probability") if word == "incidence" else (word, predictions.column_name(word))


def arranged(table: pd.DataFrame, what: str) -> pd.DataFrame:
    return by_transition(table) if what in RATES else table


def _saved_process(args: Namespace) -> Process:
    process = load_process(saved_path(args))
    return replace(process, encoding=process.encoding.with_unseen(args.unseen))  # type: ignore[type-var]


def predict(args: Namespace) -> None:
    process = _saved_process(args)
    wanted = [quantity(word) for word in dict.fromkeys(args.what or process.kind.columns)]
    has_mean = "restricted_mean" in dict(wanted)

    def answer(X: pd.DataFrame, options: Asking) -> pd.DataFrame:
        questions = []
        for what, column in wanted:
            # Beside other quantities, a discount is for the mean alone.
            own = options | Asking(discount=0.0) if what != "restricted_mean" and has_mean else options
            questions.append((column, replace(ask(process, len(X), what, args.times, **own), partial=True)))
        return arranged(predictions.side_by_side(process, X, questions), wanted[0][0])

    lines = len(args.times or args.horizon or [0]) * max(len(process.states) ** 2, 1)
    times = () if {what for what, _ in wanted} == {"hazard"} else args.times or ()
    print_tables(_for_each_row(args, process, answer, lines, times), args.out, last_change(args))


def quantiles(args: Namespace) -> None:
    estimator = served_model(args)

    def answer(X: pd.DataFrame, options: Asking) -> pd.DataFrame:
        table = predictions.quantiles(estimator, X, args.shares, **options).drop(columns="reached")
        for name, times in table.filter(["estimate", "lower", "upper"]).items():
            if np.isinf(times).any():
                table[name] = times.astype(object).mask(np.isinf(times), "not reached")
        return table.rename(columns={"estimate": "time"})

    lines = len(args.shares) * max(len(estimator.model_.states), 1)
    print_tables(_for_each_row(args, estimator.model_, answer, lines), args.out, last_change(args))


def _for_each_row(
    args: Namespace,
    process: Process,
    answer: Callable[[pd.DataFrame, Asking], pd.DataFrame],
    lines: int,
    times: Sequence[float] = (),
) -> Iterator[pd.DataFrame]:
    """`answer` of a bounded number of rows at a time, where each row gives about `lines` lines."""
    encoding, rows = process.encoding, ActiveRows(args, process, kept=args.keep)
    size = max(min(_BATCH_LINES // lines, _BATCH_VALUES // max(len(encoding.names), 1)), 1)

    def table(frame: pd.DataFrame, given: Ages) -> pd.DataFrame:
        result = with_kept(answer(frame, asking(args) | {"given": given}), frame, args.keep)
        _log.info("Predicted for %s rows", f"{frame.index[-1] + 1:,}")
        return result

    def check(frame: pd.DataFrame, given: Ages) -> float:
        check_values(process, encoding.encode(frame), args.extrapolate)
        if isinstance(given, np.ndarray):
            options = asking(args) | Asking(given=given, discount=0.0)
            ask(process, len(frame), "hazard", vars(args).get("times", []), **options)
        return -np.inf if given is None else float(np.min(given))

    # Standard output cannot be taken back, so a bad row must be found before any is written.
    earliest, at = np.array([min(rows.map(check, size))]), np.array(times, dtype=np.float64)
    if np.isfinite(earliest).all():
        refuse_passed(at, before(at, earliest)[0])
    return rows.map(table, size)


def with_kept(table: pd.DataFrame, frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """With each row numbered as in the file, and these columns of it."""
    position = table["row"].to_numpy()
    table["row"] = frame.index.to_numpy()[position]
    for name in names:
        place = table.shape[1] - (BEYOND in table)
        table.insert(place, name, frame[name].array.take(position), allow_duplicates=True)
    return table


def path(args: Namespace) -> None:
    estimator = saved_model(args)
    what, column = quantity(args.what or estimator.model_.kind.default)
    frame = AskedRows(args, estimator.model_.encoding, numbers=[args.start]).whole()
    table = predictions.predict_path(
        estimator, frame, args.times, what, start=frame[args.start], **asking(args)
    )
    print_tables([arranged(table, what).rename(columns={"estimate": column})])
