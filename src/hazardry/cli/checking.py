"""`compare`, `score`, `calibration` and `observed`."""

import sys
from argparse import Namespace
from typing import Any

import pandas as pd

from ..answers import calibration_table, comparison, empirical, scores
from ..answers.aalen_johansen import aalen_johansen
from ..data.prepare import prepare
from ..errors import InputError
from ..files.cohort import Loaded, open_cohort
from ..methods.multistate.transition_data import of_transition, take_census
from .inputs import cohort, held_out, reading_of, roles_of, saved_model
from .models import estimators
from .outputs import print_tables


def joined(tables: dict[tuple[str, str], Any]) -> Any:
    return pd.concat(tables, names=["from_state", "to_state"]).reset_index([0, 1])


def compare(args: Namespace) -> None:
    if len(args.models) < 2:
        raise InputError("--models needs two or more, with the reference last, as in hazard,cox.")
    named = estimators(args.models, args)

    def table(data: Any) -> Any:
        return comparison.compare(data, None, named, missing=args.missing, level=args.level)

    with cohort(args, args.stream) as data:
        if args.to_state:
            moves = take_census(data, args.missing).transitions
            found = joined({move: table(of_transition(data, move)) for move in moves}).drop(columns="brier")
        else:
            found = table(data)
    print_tables([found])
    sys.stdout.flush()
    for _, row in found[found["model"] != args.models[-1]].iterrows():
        where = f"From '{row['from_state']}' to '{row['to_state']}': " if args.to_state else ""
        print(where + row["verdict"], file=sys.stderr)


def score(args: Namespace) -> None:
    estimator: Any = saved_model(args)
    with held_out(args, estimator) as data:
        if not bool(estimator.model_.states):
            return print_tables([_scores(estimator, data, brier=not estimator.model_.facts.recurrent)])
        parts = estimator.estimators_.items()
        print_tables(
            [joined({move: _scores(each, of_transition(data, move), False) for move, each in parts})]
        )


def _scores(estimator: Any, data: Any, brier: bool) -> Any:
    line = {
        "log_likelihood": scores.likelihood_score(estimator, data),
        "contrast": -scores.neg_contrast_score(estimator, data),
        **({"brier": -scores.neg_brier_score(estimator, data)} if brier else {}),
        "concordance": scores.concordance_score(estimator, data),
    }
    return pd.DataFrame([line])


def calibration(args: Namespace) -> None:
    estimator: Any = saved_model(args)
    if bool(estimator.model_.states):
        raise InputError(
            "Calibration needs a model of one kind of event. For states, set 'hazardry standardise' beside "
            "'hazardry observed'."
        )
    options = {"groups": args.groups, "level": args.level, "given": args.given}
    with held_out(args, estimator) as data:
        print_tables([calibration_table.calibration(estimator, data, None, args.times, **options)])


def observed(args: Namespace) -> None:
    roles = roles_of(args, [args.by] if args.by else [], {})
    with open_cohort(args.files, roles, reading_of(args), stream=False) as data:
        assert isinstance(data, Loaded)
        recurrent = prepare(
            data, "indicator", states=bool(args.to_state)
        ).facts.recurrent  # its errors name the file's own rows
        y, by = roles.outcome(data.frame), data.frame[args.by] if args.by else None
    options = {"by": by, "level": args.level, "given": args.given}
    what = args.what or ("state" if args.to_state else "expected_count" if recurrent else "survival")
    if (what == "state") != bool(args.to_state) or (args.initial and not args.to_state):
        raise InputError(
            "--what state and --initial go with --to-state, and the other quantities with --event."
        )
    if what == "state":
        return print_tables([aalen_johansen(y, args.times, args.initial, **options)])
    if what != "cumulative_hazard" and recurrent != (what == "expected_count"):
        kind, usual = ("recur", "expected_count") if recurrent else ("happen at most once", "survival")
        raise InputError(f"These events {kind}, so there is no {what}. Use --what {usual}.")
    if what == "restricted_mean" and args.times is None:
        raise InputError("A restricted mean needs the times to restrict it to: --times 365.")
    estimates: dict[str, Any] = {
        "survival": empirical.kaplan_meier,
        "restricted_mean": empirical.kaplan_meier_mean,
    }
    table = estimates.get(what, empirical.nelson_aalen)(y, args.times, **options)
    print_tables([table.rename(columns={"estimate": what})])
