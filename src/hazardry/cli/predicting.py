"""`predict`, `quantiles` and `path`."""

import logging
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..answers import predictions
from ..answers.quantities import QUANTITIES
from ..errors import InputError, listing
from .inputs import Rows, by_transition, curve_options, encoding_of, is_multi_state, saved_model, setting_of
from .outputs import print_tables

STATE_TABLES = {
    "state": "state_probabilities",
    "incidence": "cumulative_incidence",
    "transition": "transition_probabilities",
}
RATES = ("hazard", "cumulative_hazard")  # all that one transition of several can say alone
_BATCH_LINES = 1 << 19
_BATCH_VALUES = 1 << 23
_log = logging.getLogger(__name__)


def check_quantities(estimator: Any, wanted: list[str], states: bool = True) -> None:
    """Refuse what this kind of model has no meaning for."""
    if is_multi_state(estimator):
        known, kind = [*(STATE_TABLES if states else ()), *RATES], "This is a multi-state model"
    elif estimator.model_.facts.recurrent:
        known, kind = ["expected_count", *RATES], "These events recur"
    else:
        known, kind = [q for q in QUANTITIES if q != "expected_count"], "These events happen at most once"
    if unknown := [what for what in wanted if what not in known]:
        raise InputError(f"{kind}, so --what takes {listing(known, 9)}; not {listing(unknown)}.")


def state_table(estimator: Any, what: str, X: Any, args: Namespace, **options: Any) -> Any:
    if what != "transition":
        options["initial"] = args.initial
    elif args.initial is not None:
        raise InputError("--what transition starts from every state in turn, so leave out --initial.")
    return getattr(estimator, STATE_TABLES[what])(X, args.times, **options)


def predict(args: Namespace) -> None:
    estimator = saved_model(args)
    options, several = curve_options(args, estimator), is_multi_state(estimator)
    usual = [*RATES, usual_quantity(estimator)]
    wanted = list(dict.fromkeys(args.what or (["state"] if several else usual)))
    check_quantities(estimator, wanted)
    of_states = bool(STATE_TABLES.keys() & wanted)
    if of_states and len(wanted) > 1:
        raise InputError(
            f"--what takes one of {listing(STATE_TABLES)} at a time: their tables differ in shape."
        )

    def side_by_side(each: Any, X: Any, given: Any) -> Any:
        tables = {
            what: predictions.predict(each, X, args.times, what, given=given, **options) for what in wanted
        }
        columns = {what: table["estimate"] for what, table in tables.items()}
        if args.level is not None:
            columns |= {f"{w}_{end}": table[end] for w, table in tables.items() for end in ("lower", "upper")}
        return tables[wanted[0]][["row", "time"]].assign(**columns)

    def answer(X: Any, given: Any) -> Any:
        if of_states:
            return state_table(estimator, wanted[0], X, args, given=given, **options)
        return by_transition(estimator, lambda each: side_by_side(each, X, given))

    lines = len(args.times) * (len(estimator.states_) ** 2 if several else 1)
    print_tables(_for_each_row(args, estimator, answer, lines), args.out)


def quantiles(args: Namespace) -> None:
    estimator = saved_model(args)
    if is_multi_state(estimator) or estimator.model_.facts.recurrent:
        raise InputError(
            "Quantiles need one event that happens at most once. Use 'hazardry predict' instead."
        )
    options = curve_options(args, estimator)

    def answer(X: Any, given: Any) -> Any:
        table = predictions.quantiles(estimator, X, args.shares, given=given, **options).drop(
            columns="reached"
        )
        for name, times in table.filter(["estimate", "lower", "upper"]).items():
            if np.isinf(times).any():
                table[name] = times.astype(object).mask(np.isinf(times), "not reached")
        return table.rename(columns={"estimate": "time"})

    print_tables(_for_each_row(args, estimator, answer, len(args.shares)), args.out)


def _for_each_row(
    args: Namespace, estimator: Any, answer: Callable[[Any, Any], Any], lines: int
) -> Iterator[Any]:
    """`answer(X, given)` of a bounded number of rows at a time, where each row gives about `lines` lines."""
    encoding = encoding_of(estimator)
    try:
        given, columns = None if args.given is None else float(args.given), []
    except ValueError:
        given, columns = None, [args.given]
    rows = Rows(args, encoding, setting_of(args.set, encoding), columns, args.keep)
    size = max(min(_BATCH_LINES // lines, _BATCH_VALUES // max(len(encoding.names), 1)), 1)

    def table(frame: Any) -> Any:
        result = answer(frame, frame[columns[0]] if columns else given)
        position = result["row"].to_numpy()
        result["row"] = frame.index.to_numpy()[position]
        for name in args.keep:
            result.insert(result.shape[1], name, frame[name].array.take(position), allow_duplicates=True)
        _log.info("Predicted for %s rows", f"{frame.index[-1] + 1:,}")
        return result

    def check(frame: Any) -> None:
        rows.checked(frame)
        if columns:  # the extremes are the ones that may be out of range
            ends = frame.loc[[frame[columns[0]].idxmin(), frame[columns[0]].idxmax()]]
            answer(ends, ends[columns[0]])

    # Standard output cannot be taken back, so a bad row must be found before any is written.
    list(rows.map(check, size))
    return rows.map(table, size)


def path(args: Namespace) -> None:
    estimator = saved_model(args)
    if is_multi_state(estimator):
        raise InputError("A path needs a model of one kind of event, and this is a multi-state model.")
    what = args.what or usual_quantity(estimator)
    check_quantities(estimator, [what])
    options = curve_options(args, estimator)
    frame = Rows(args, encoding_of(estimator), numbers=[args.start]).whole()
    table = predictions.predict_path(
        estimator, frame, args.times, what, start=frame[args.start], given=args.given, **options
    )
    print_tables([table.rename(columns={"estimate": what})])


def usual_quantity(estimator: Any) -> str:
    if is_multi_state(estimator):
        return "state"
    return "expected_count" if estimator.model_.facts.recurrent else "survival"
