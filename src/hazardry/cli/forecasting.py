"""`forecast`, `backtest`, `explain`, `episodes` and `landmark`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..answers import backtests, forecasts, reasons
from ..answers.active import has_histories, sign_of_histories
from ..answers.episodes import episodes as start_stop_rows
from ..arrays import Bools, Floats
from ..data.columns import Column
from ..data.outcome import events
from ..errors import InputError
from ..files.cohort import Loaded
from ..files.dataset import open_dataset
from ..files.read import with_categories
from ..methods.landmark.estimator import Landmark
from ..methods.multistate.estimator import MultiState
from ..model.process import Process
from .fitting import record_unit
from .inputs import asking, cohort, last_change, last_written, reading_of, roles_of, setting_of
from .models import estimators
from .outputs import MODEL_NAME, check_folder, print_tables, write_folder
from .predicting import with_kept
from .today import ActiveRows, served_model


def forecast(args: Namespace) -> None:
    model = served_model(args)
    if args.given is None and not args.start_date:
        raise InputError("Say how long each row has lasted: --given COL, or --start-date COL with --as-of.")
    scenario = _scenario(args.scenario or (), model.model_)
    # FILE need not have the columns that a scenario sets.
    args.set = [*(args.set or ()), *(text.split(",")[0] for text in args.scenario or ())]
    groups = [args.by, args.from_state]
    active = ActiveRows(args, model.model_, [args.value], groups)
    frame, given = active.whole(groups)
    ages = np.broadcast_to(np.asarray(given), len(frame))
    counted = _one_for_each_subject(args, model.model_, frame.index, ages, active.column)
    frame = frame[counted]
    table = forecasts.forecast(
        model,
        frame,
        events(ages[counted], np.zeros(len(frame))),
        args.horizon,
        args.value,
        args.by,
        args.level if model.model_.has_draws else None,
        scenario=scenario,
        initial=frame[args.from_state] if args.from_state else args.initial,
        what=args.what,
        held=args.held,
        extrapolate=args.extrapolate,
    )
    print_tables([table], args.out, last_change(args))


def _one_for_each_subject(
    args: Namespace, process: Process, rows: pd.Index, ages: Floats, column: str | None
) -> Bools:
    """Which of these rows of the file, which have not ended, are their subjects' last."""
    reading = reading_of(args)
    if not args.id:
        if has_histories(process) and args.files:
            others = open_dataset(args.files, None, replace(reading, as_written=True)).whole().frame
            if sign := sign_of_histories(process, others.loc[rows], ages, len(rows)):
                raise InputError(f"{sign}, and each would be counted. Name the subjects' column with --id.")
        return np.ones(len(rows), dtype=bool)
    timed = [column] if column else []
    reading = replace(reading.for_model(process.encoding), labels={args.id: ()})
    whole = open_dataset(args.files, [args.id, *timed], reading).whole().frame
    subject = pd.Series(Column.of(whole[args.id], args.id).coded()[0])
    if (subject < 0).any():
        raise InputError(f"Column '{args.id}' has missing values. Fill in or remove those rows.")
    if not (subject if timed else subject[rows]).duplicated().any():
        return np.ones(len(rows), dtype=bool)
    if not timed or not (args.active or process.facts.recurrent):
        raise InputError(
            f"Some subjects of '{args.id}' have several rows. Name the column of their stop times with "
            "--given, and say which last rows are still at risk, as in --active event=0."
        )
    stops = pd.Series(Column.of(whole[args.given], args.given).numbers()).fillna(np.inf)
    return np.asarray(rows.isin(stops[::-1].groupby(subject).idxmax()))


def _scenario(texts: list[str] | tuple[()], process: Process) -> dict[str, Any]:
    scenario: dict[str, Any] = {}
    for text in texts:
        name, equals, values = text.partition("=")
        steps = [setting_of([f"{name}{equals}{value}"], process.encoding) for value in values.split(",")]
        (name,) = steps[0]
        scenario[name] = [step[name] for step in steps] if len(steps) > 1 else steps[0][name]
    return scenario


def explain(args: Namespace) -> None:
    model = served_model(args)
    frame, given = ActiveRows(args, model.model_, kept=args.keep).whole()
    table = reasons.explain(model, frame, args.time, what=args.what, **asking(args) | {"given": given})
    print_tables([with_kept(table, frame, args.keep)], args.out, last_change(args))


def _estimator(args: Namespace) -> Any:
    (estimator,) = estimators([args.model], args).values()
    return estimator.set_params(missing=args.missing, draws=args.draws)


def landmark(args: Namespace) -> None:
    folder = Path(args.out).expanduser()
    check_folder(folder)
    model = Landmark(_estimator(args), args.window, args.landmarks)
    with cohort(args, stream=False) as data:
        record_unit(model.fit(data), args)
    write_folder(folder, model.save, None)
    print(model.audit_, model.summary(), f"Wrote {folder / MODEL_NAME}.", sep="\n\n")


def backtest(args: Namespace) -> None:
    began = args.start_date or args.began
    if not began:
        raise InputError("A backtest needs each row's place in the calendar: --start-date or --began.")
    roles = roles_of(args, args.covariates, [*args.categorical, *(args.strata or ())])
    columns = list(dict.fromkeys([*roles.columns, *filter(None, (began, args.value, args.by))]))
    reading = replace(reading_of(args), untyped=roles.covariates, labels={args.by: ()} if args.by else {})
    data = Loaded(open_dataset(args.files, columns, roles.reading(reading)), roles)
    frame, roles = data.frame, data.roles
    X = with_categories(frame[list(roles.covariates)], roles.categorical)
    try:
        back_to = args.back_to if args.start_date else float(args.back_to)
    except ValueError:
        raise InputError("With --began, --back-to is a number on the same calendar.") from None
    with data.naming_rows():
        table = backtests.backtest(
            MultiState(_estimator(args)) if args.to_state else _estimator(args),
            X,
            roles.outcome(frame),
            frame[began],
            back_to,
            args.horizon,
            frame[args.value] if args.value else None,
            frame[args.by] if args.by else None,
            args.level if args.draws else None,
            unit=args.unit if args.start_date else None,
            date_order=roles.date_order,
            held=args.held,
            unseen=args.unseen,
            extrapolate=args.extrapolate,
        )
    print_tables([table], args.out, last_written(args.files))


def episodes(args: Namespace) -> None:
    def read(path: str | None) -> pd.DataFrame | None:
        if path is None:
            return None
        reading = replace(reading_of(args), labels={args.id: ()}, untyped=None)
        return open_dataset(path, None, reading).whole().frame

    names = ("id", "stop", "time", "start", "event", "count", "as_of", "unit", "date_order")
    roles = {name: getattr(args, name) for name in names}
    paths = args.subjects, args.visits, args.events
    table = start_stop_rows(*map(read, paths), **roles)
    print_tables([table], args.out, last_written([path for path in paths if path]))
