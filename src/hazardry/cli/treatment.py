"""`treatment-effect`."""

from argparse import Namespace

from ..answers.treatment import effect
from .inputs import cohort
from .outputs import print_tables


def treatment_effect(args: Namespace) -> None:
    splits = [name for name in (args.treatment, args.by) if name]
    args.categorical = [*splits, *args.categorical]  # which reads them as written, among the covariates
    with cohort(args, stream=False) as data:
        table = effect.treatment_effect(
            data,
            None,
            args.treatment,
            args.times,
            args.what,
            args.measure,
            args.reference,
            args.by,
            args.level,
        )
    name = (
        "hazard_ratio"
        if args.what.startswith("hazard")
        else f"{args.what}_{args.measure}".removesuffix("_value")
    )
    print_tables([table.dropna(axis=1, how="all").rename(columns={"estimate": name})])
