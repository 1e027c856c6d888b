"""`effects`, `contrast`, `standardise` and `summary`."""

from argparse import Namespace
from typing import Any

from ..answers import populations
from ..answers.effects import effects as effect_table
from ..errors import InputError, warn
from ..plots.choices import has_draws
from .inputs import Rows, by_transition, curve_options, encoding_of, saved_model, setting_of
from .outputs import print_tables
from .predicting import STATE_TABLES, check_quantities, state_table, usual_quantity


def effects(args: Namespace) -> None:
    estimator = saved_model(args)
    level = args.level if has_draws(estimator.model_) else None
    if level is None:
        warn(
            "This model has no draws, so there are no intervals or tests. Fit it with --draws 200 for those."
        )
    X = Rows(args, encoding_of(estimator)).whole()
    print_tables([by_transition(estimator, lambda each: effect_table(each, X, level=level))])


def _population(args: Namespace, estimator: Any, setting: dict[str, Any]) -> tuple[Any, Any]:
    """The rows of the files, and their weights."""
    X = Rows(args, encoding_of(estimator), setting, [args.weight] if args.weight else []).whole()
    return X, X[args.weight] if args.weight else None


def contrast(args: Namespace) -> None:
    estimator, what = saved_model(args), args.what or "hazard"
    check_quantities(estimator, [what], states=False)
    options = curve_options(args, estimator) | {"given": args.given}
    sides = [setting_of(pairs, encoding_of(estimator)) for pairs in (args.set, args.reference)]
    if args.files:
        on_both = {name: value for name, value in sides[0].items() if name in sides[1]}
        options["X"], options["weight"] = _population(args, estimator, on_both)
    elif args.weight:
        raise InputError("--weight names a column of FILE, so it needs a FILE.")

    def table(each: Any) -> Any:
        # A transition leaves out a covariate that is constant among those at risk of it.
        first, second = ({k: v for k, v in side.items() if k in each.model_.encoding.names} for side in sides)
        found = populations.contrast(each, first, second, args.times, what, args.measure, **options)
        return found.rename(columns={"estimate": f"{what}_{args.measure}"})

    print_tables([by_transition(estimator, table)])


def standardise(args: Namespace) -> None:
    estimator = saved_model(args)
    what = args.what or usual_quantity(estimator)
    check_quantities(estimator, [what])
    options = curve_options(args, estimator) | {"given": args.given}
    X, weight = _population(args, estimator, setting_of(args.set, encoding_of(estimator)))
    if what in STATE_TABLES:
        if args.weight:
            raise InputError(
                "State probabilities are averaged over rows of equal weight. Leave out --weight."
            )
        return print_tables([state_table(estimator, what, X, args, standardise=True, **options)])
    table = by_transition(
        estimator, lambda each: populations.standardise(each, X, args.times, what, weight=weight, **options)
    )
    print_tables([table.rename(columns={"estimate": what})])


def summary(args: Namespace) -> None:
    estimator = saved_model(args)
    if args.table is None:
        return print(estimator.audit_, estimator.summary(), sep="\n\n")
    print_tables([by_transition(estimator, lambda each: _own_table(each, args.table, args.level))])


def _own_table(estimator: Any, name: str, level: float) -> Any:
    if name == "weights" and hasattr(estimator, "weights_"):
        table = estimator.weights_.rename_axis("member").reset_index()
        return table.assign(failure=table["member"].map(estimator.failures_))
    if name == "coefficients" and hasattr(estimator, "coefficient_table"):
        return estimator.coefficient_table(level)
    if name == "selection" and hasattr(estimator, "selection_"):
        table = estimator.selection_
        return table.assign(dimensions=["x".join(map(str, model)) for model in table["dimensions"]])
    raise InputError(
        f"A {type(estimator).__name__} has no table of {name}. Weights come from --model hazard, "
        "selection from projection, and coefficients from cox, additive and cox-dirichlet."
    )
