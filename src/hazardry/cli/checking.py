"""`compare`, `score`, `validate`, `calibration`, `observed` and `log-rank`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from ..answers import calibration_table, comparison, cox_checks, empirical, log_rank_test, scores, validation
from ..answers.aalen_johansen import aalen_johansen
from ..answers.median import kaplan_meier_median
from ..data.facts import Facts
from ..data.prepare import prepare
from ..errors import InputError
from ..files.cohort import Loaded, open_cohort
from ..files.read import with_categories
from ..model.question import MULTI_STATE, RECURRENT, SINGLE_EVENT
from .inputs import cohort, held_out, reading_of, roles_of, saved_model
from .models import estimators
from .outputs import by_transition, print_tables

_CURVES = {
    "survival": empirical.kaplan_meier,
    "restricted_mean": empirical.kaplan_meier_mean,
    "cumulative_hazard": empirical.nelson_aalen,
    "expected_count": empirical.nelson_aalen,
}


def compare(args: Namespace) -> None:
    if args.models is None:
        args.models = ["hazard", "accelerated" if args.lower else "cox"]
        args.distribution = args.distribution or ("weibull" if args.lower else None)
    if len(args.models) < 2:
        raise InputError("--models needs two or more, with the reference last, as in hazard,cox.")
    named = estimators(args.models, args)
    with cohort(args, args.stream) as data:
        found = by_transition(comparison.compare(data, None, named, missing=args.missing, level=args.level))
    print_tables([found])
    sys.stdout.flush()
    for _, row in found[found["model"] != args.models[-1]].iterrows():
        where = f"From '{row['from_state']}' to '{row['to_state']}': " if args.to_state else ""
        print(where + row["verdict"], file=sys.stderr)


def score(args: Namespace) -> None:
    estimator = saved_model(args)
    with held_out(args, estimator) as data:
        print_tables([by_transition(scores.score_table(estimator, data))])


def validate(args: Namespace) -> None:
    estimator = saved_model(args)
    options = {name: getattr(args, name) for name in ("level", "given", "initial")}
    with held_out(args, estimator) as data:
        print_tables([validation.validate(estimator, data, None, args.times, **options)])


def calibration(args: Namespace) -> None:
    estimator = saved_model(args)
    options = {name: getattr(args, name) for name in ("groups", "level", "given", "initial")}
    with held_out(args, estimator) as data:
        print_tables([calibration_table.calibration(estimator, data, None, args.times, **options)])


def proportionality(args: Namespace) -> None:
    estimator = saved_model(args)
    with held_out(args, estimator) as data:
        print_tables([cox_checks.proportional_hazards_test(estimator, data, None, args.transform)])


def residuals(args: Namespace) -> None:
    estimator = saved_model(args)
    with held_out(args, estimator) as data:
        print_tables([cox_checks.residuals(estimator, data, None, args.kind)])


@contextmanager
def _outcome(args: Namespace, columns: list[str]) -> Iterator[tuple[object, pd.DataFrame, Facts]]:
    """The outcome in the files, a frame with these columns, and the facts. Errors name the file's rows."""
    roles = roles_of(args, (), columns)  # groups are codes
    with open_cohort(args.files, roles, reading_of(args), stream=False) as data:
        assert isinstance(data, Loaded)
        facts = prepare(data, "indicator", states=bool(args.to_state)).facts
        with data.naming_rows():
            yield data.roles.outcome(data.frame), with_categories(data.frame, roles.categorical), facts


def log_rank(args: Namespace) -> None:
    with _outcome(args, [args.by, *args.strata]) as (y, frame, _):
        print_tables([log_rank_test.log_rank(y, frame[args.by], frame[list(dict.fromkeys(args.strata))])])


def observed(args: Namespace) -> None:
    with _outcome(args, [args.by] if args.by else []) as found:
        _print_observed(args, *found)


def _print_observed(args: Namespace, y: object, frame: pd.DataFrame, facts: Facts) -> None:
    options = empirical.Observing(by=frame[args.by] if args.by else None, level=args.level, given=args.given)
    kind = MULTI_STATE if args.to_state else RECURRENT if facts.recurrent else SINGLE_EVENT
    what = args.what or kind.default
    if (what == "state") != bool(args.to_state) or (args.initial and not args.to_state):
        raise InputError(
            "--what state and --initial go with --to-state, and the other quantities with --event."
        )
    if what == "state":
        return print_tables([aalen_johansen(y, args.times, args.initial, **options)])
    if what == "median":
        if args.times is not None:
            raise InputError("A median takes no --times. Leave them out, or use --what survival.")
        return print_tables([kaplan_meier_median(y, **options).rename(columns={"estimate": what})])
    if what not in kind.quantities:
        raise InputError(f"{kind.nature}, so there is no {what}. Use --what {kind.default}.")
    if what == "restricted_mean" and args.times is None:
        raise InputError("A restricted mean needs the times to restrict it to: --times 365.")
    print_tables([_CURVES[what](y, args.times, **options).rename(columns={"estimate": what})])
