"""`fit`, `check` and `demo`."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import datasets, limits
from ..data.prepare import prepare
from ..errors import InputError, listing, warn
from ..files.paths import find_files
from ..methods.multistate.estimator import MultiState
from ..methods.multistate.transition_data import take_census
from ..report.page import render
from ..report.topic import Wishes
from .inputs import cohort
from .models import estimators
from .outputs import MODEL_NAME, REPORT_NAME, check_folder, write_folder
from .parser import build_parser

_LARGE_BYTES = 100_000_000  # by judgement: a file whose loading is worth a warning


def fit(args: Namespace) -> None:
    folder = Path(args.out).expanduser()
    check_folder(folder)
    if not 0 <= args.draws <= limits.DRAWS:
        raise InputError(f"--draws must be from 0 to {limits.DRAWS:,}, not {args.draws}.")
    (estimator,) = estimators([args.model], args).values()
    estimator.set_params(missing=args.missing, draws=args.draws)
    stream = _may_stream(estimator.streams, args)
    estimator = MultiState(estimator) if args.to_state else estimator
    wishes = _wishes(args)
    with cohort(args, stream) as data:
        record_unit(estimator.fit(data), args)
        report = None if args.no_report else render(estimator, data, None, replace(wishes, notes=args.notes))
    write_folder(folder, estimator.save, report)
    print(estimator.audit_, estimator.summary(), sep="\n\n")
    written = [folder / MODEL_NAME, *[folder / REPORT_NAME] * (report is not None)]
    print(f"\nWrote {' and '.join(map(str, written))}.")


def _wishes(args: Namespace) -> Wishes:
    """Checked before the fit, which a slip in them would waste."""
    if unknown := [repr(name) for name in args.by if name not in args.covariates]:
        raise InputError(f"--by names {listing(unknown)}, which is not among --covariates.")
    return Wishes(
        args.title or f"Hazard report: {Path(args.files[0]).absolute().name}",
        args.unit and _plural(args.unit),
        accuracy=not args.no_accuracy,
        **{
            name: getattr(args, name)
            for name in ("level", "subjects", "event_name", "times", "by", "horizon")
        },
    )


def record_unit(estimator: Any, args: Namespace) -> None:
    """Keep --unit in the fitted model, so that later commands read dates in it."""
    model = estimator.model_
    estimator.model_ = replace(model, facts=replace(model.facts, unit=args.unit and _plural(args.unit)))


def _plural(unit: str) -> str:
    """A word in the plural. A symbol such as "km" stays as it is."""
    return f"{unit}s" if len(unit) > 2 and unit.isalpha() and unit[-1] not in "sS" else unit


def _may_stream(streams: bool, args: Namespace) -> bool | None:
    """Whether to stream, or None to go by the size of the data."""
    if streams:
        return None if args.stream is None else bool(args.stream)
    problem = f"The model {args.model}, as set, needs all rows in memory, so it cannot stream"
    if args.stream or args.scheduler:
        raise InputError(
            f"{problem}. Leave out --stream and --scheduler, or use --model hazard, spline or projection."
        )
    files = find_files(args.files)
    if args.stream is None and (len(files) > 1 or files[0].stat().st_size > _LARGE_BYTES):
        warn(f"{problem}: the data are loaded whole.")
    return False


def check(args: Namespace) -> None:
    with cohort(args, args.stream) as data:
        audit = prepare(data, args.missing, states=bool(args.to_state)).audit
        if not args.to_state:
            return print(audit)
        moves = [f"'{a}' to '{b}'" for a, b in take_census(data, args.missing).transitions]
    print(replace(audit, notes=(*audit.notes, f"The transitions seen are {', '.join(moves)}.")))


def demo(args: Namespace) -> None:
    arguments = [
        *("--time", "time", "--event", "status", "--unit", "days"),
        *("--subjects", "patients", "--event-name", "death"),
        *("--covariates", "karno,celltype,age,trt,diagtime,prior", "--out", args.out),
    ]
    print("Running: hazardry fit veteran.csv", *arguments, file=sys.stderr)
    title = "Survival in the veterans' lung cancer trial"
    own = build_parser().parse_args(["fit", str(datasets.veteran_path()), *arguments, "--title", title])
    own.notes = [datasets.VETERAN_CREDIT]
    fit(own)
    print(f"Open {Path(args.out).expanduser().absolute().joinpath(REPORT_NAME).as_uri()} in a browser.")
