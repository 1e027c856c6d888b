"""`effects`, `contrast`, `standardise` and `summary`."""

from argparse import Namespace

import pandas as pd

from ..answers import populations
from ..answers.effects import effects as effect_table
from ..data.encoding import Encoding
from ..errors import InputError, warn
from ..methods.aggregate.estimator import Hazard
from ..methods.linear.cox import CoxHazard
from ..methods.multistate.estimator import labelled_estimators
from ..model.tables import stacked
from .inputs import AskedRows, asking, saved_model, setting_of
from .outputs import by_transition, print_tables
from .predicting import arranged, quantity


def effects(args: Namespace) -> None:
    estimator = saved_model(args)
    level = args.level if estimator.model_.has_draws else None
    if level is None:
        warn(
            "This model has no draws, so there are no intervals or tests. Fit it with --draws 200 for those."
        )
    X = AskedRows(args, estimator.model_.encoding).whole()
    table = effect_table(estimator, X, level=level, each_level=args.each_level, extrapolate=args.extrapolate)
    print_tables([by_transition(table)])


def _population(
    args: Namespace, encoding: Encoding, setting: dict[str, float | str]
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The rows of the files, and their weights."""
    X = AskedRows(args, encoding, setting, [args.weight] if args.weight else []).whole()
    return X, X[args.weight] if args.weight else None


def contrast(args: Namespace) -> None:
    estimator, (what, column) = saved_model(args), quantity(args.what or "hazard")
    encoding = estimator.model_.encoding
    first, second = (setting_of(pairs, encoding) for pairs in (args.set, args.reference))
    if args.weight and not args.files:
        raise InputError("--weight names a column of FILE, so it needs a FILE.")
    on_both = {name: value for name, value in first.items() if name in second}
    X, weight = _population(args, encoding, on_both) if args.files else (None, None)
    table = populations.contrast(
        estimator, first, second, args.times, what, args.measure, X=X, weight=weight, **asking(args)
    )
    print_tables([arranged(table, what).rename(columns={"estimate": f"{column}_{args.measure}"})])


def standardise(args: Namespace) -> None:
    estimator = saved_model(args)
    encoding, (what, column) = estimator.model_.encoding, quantity(args.what or estimator.model_.kind.default)
    X, weight = _population(args, encoding, setting_of(args.set, encoding))
    table = populations.standardise(estimator, X, args.times, what, weight=weight, **asking(args))
    print_tables([arranged(table, what).rename(columns={"estimate": column})])


def summary(args: Namespace) -> None:
    estimator = saved_model(args)
    if args.table is None:
        return print(estimator.model_.audit, estimator.summary(), sep="\n\n")
    parts = labelled_estimators(estimator)
    print_tables(
        [by_transition(stacked([(k, _own_table(each, args.table, args.level)) for k, each in parts]))]
    )


def _own_table(estimator: object, name: str, level: float) -> pd.DataFrame:
    table: pd.DataFrame
    if name == "weights" and isinstance(estimator, Hazard):
        table = estimator.weights_.rename_axis("member").reset_index()
        return table.assign(failure=table["member"].map(estimator.failures_))
    if name == "coefficients" and hasattr(estimator, "coefficient_table"):
        table = estimator.coefficient_table(level)
        return table
    if name == "covariates" and isinstance(estimator, CoxHazard):
        return estimator.covariate_table()
    if name == "selection" and hasattr(estimator, "selection_"):
        table = estimator.selection_
        return table.assign(dimensions=["x".join(map(str, model)) for model in table["dimensions"]])
    raise InputError(
        f"A {type(estimator).__name__} has no table of {name}. Weights come from --model hazard, "
        "selection from projection, covariates from cox, "
        "and coefficients from cox, additive, accelerated and cox-dirichlet."
    )
