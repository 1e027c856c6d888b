"""The groups of options that commands share. Each option is named as its Python argument is."""

import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction

MODELS = {
    "hazard": "Hazard",
    "projection": "ProjectionHazard",
    "spline": "SplineHazard",
    "cox": "CoxHazard",
    "single-index": "SingleIndexHazard",
    "additive": "AdditiveHazard",
    "boosted": "BoostedHazard",
    "neural": "NeuralHazard",
    "accelerated": "AcceleratedHazard",
    "cox-dirichlet": "CoxDirichlet",
}


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ArgumentTypeError(f"{text!r} is not a number")
    return value


def numbers(text: str) -> list[float]:
    return [number(word) for word in words(text) or [text]]


def whole_numbers(text: str) -> list[int]:
    if any(value != int(value) for value in numbers(text)):
        raise ArgumentTypeError(f"{text!r} should be whole numbers")
    return [int(value) for value in numbers(text)]


def level(text: str) -> float:
    if not 0 < (value := number(text)) < 1:
        raise ArgumentTypeError(f"it must lie between 0 and 1, such as 0.95, not {text}")
    return value


def quantity(text: str) -> str:
    return text.replace("-", "_")


def model_names(text: str) -> list[str]:
    names = list(dict.fromkeys(words(text)))
    if not names or not set(names) <= set(MODELS):
        raise ArgumentTypeError(f"{text!r} should be some of {', '.join(MODELS)}")
    return names


def model_file(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.hz from fit, or its folder")


def data_file(parser: ArgumentParser, needed: bool = True) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+" if needed else "*",
        help="CSV, TSV, Excel, Parquet, Stata or SAS; or a folder or glob of them",
    )


def outcome(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the outcome").add_argument
    add("--time", metavar="COL", help="when each row's follow-up stops")
    add("--event", metavar="COL", help="whether it ended in the event: 0/1, true/false or yes/no")
    add("--event-value", metavar="V", type=words, help="the event's value, for any other coding")
    add("--censored", metavar="V,W", type=words, help="the values that mean no event")
    add("--start", metavar="COL", help="when each row's follow-up starts, if not at 0")
    add("--id", metavar="COL", help="the subject, where subjects have several rows")
    add("--weight", metavar="COL", help="frequencies or sampling weights")
    add("--weight-kind", choices=("frequency", "sampling"), help="counts of subjects, or survey weights")
    add("--cluster", metavar="COL", help="groups of dependent subjects")
    add("--drop-missing-outcome", action="store_true", help="leave out and count rows with no time or status")
    add("--unit", metavar="UNIT", help="of time, such as days: a label for --time, or the unit for dates")
    add = parser.add_argument_group("bounds, in place of --time (--event is then optional)").add_argument
    add("--lower", metavar="COL", help="the last time seen without the event; blank if never")
    add("--upper", metavar="COL", help="the first time seen with it; blank if never")
    add = parser.add_argument_group("dates, in place of --time").add_argument
    add("--start-date", metavar="COL", help="when each subject's time began")
    add("--end-date", metavar="COL", help="when it ended; blank while still active")
    add("--entry-date", metavar="COL", help="when observation began, if later")
    add("--as-of", metavar="DATE", help="the last day observed, such as 2023-12-31")
    add = parser.add_argument_group("states, in place of --event (with --censored)").add_argument
    add("--to-state", metavar="COL", help="the state or cause in which each row ends")
    add("--from-state", metavar="COL", help="the state that it starts in; omit for competing risks")


def covariates(parser: ArgumentParser, missing: bool = True) -> None:
    add = parser.add_argument_group("covariates").add_argument
    add("--covariates", metavar="A,B", type=words, action="extend", default=[], help="none are assumed")
    add("--categorical", metavar="A,B", type=words, default=[], help="covariates whose numbers are codes")
    if not missing:
        return
    add(
        "--missing",
        choices=("indicator", "drop", "error"),
        default="indicator",
        help="what to do with a row that lacks one (default: indicator, which keeps it)",
    )


def reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where a file leaves it open").add_argument
    add("--separator", metavar="CHAR", help="between cells; 'tab' for a tab")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--date-order", choices=("dmy", "mdy"), help="whether 01/02/2024 has the day or the month first")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--header-row", metavar="N", type=int, help="the row of column names, from 1")
    add("--skip-rows", metavar="N,M", type=whole_numbers, default=(), help="rows to leave out, from 1")
    add(
        "--na-values",
        metavar="[COL=]V,W",
        help="more markers of missing; repeatable",
        action="append",
        default=[],
    )
    add(
        "--where",
        metavar="COL=V,W",
        help="keep only the rows with such a value; repeatable",
        action="append",
        default=[],
    )


def large_data(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("large data").add_argument
    add(
        "--stream",
        action=BooleanOptionalAction,
        help="read in bounded memory (default: for large files, folders and globs)",
    )
    add("--scheduler", metavar="ADDRESS", help="the Dask cluster to run on")


def settings(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("settings of particular models").add_argument
    add("--members", metavar="A,B", type=model_names, help="hazard: the models to weigh")
    add("--weighting", metavar="RULE", help="hazard: stacking or exponential")
    add("--basis", help="projection: polynomial, histogram, trigonometric, wavelet, spline or laguerre")
    add("--penalty", help="projection: trace or sup; additive: lasso or none")
    add("--k0", type=number, help="projection: the penalty's constant")
    add("--dimensions", metavar="N,M", type=whole_numbers, help="projection: a fixed model, time first")
    add("--link", help="spline: log or identity")
    add("--ties", help="cox: efron or breslow")
    add("--strata", metavar="A,B", type=words, help="cox: columns that get a baseline each, and no effect")
    add("--baseline", help="cox: smooth or step")
    add("--distribution", metavar="NAME", help="accelerated, single-index: lognormal, loglogistic or weibull")
    add("--boost-from", choices=("spline", "baseline"), help="boosted: the first fit")
    add("--mass", help="cox-dirichlet: the prior's weight in subjects, or empirical")
    add("--base", metavar="LAW", help="cox-dirichlet: a SciPy distribution, as weibull_min:c=1.2,scale=90")


def times(parser: ArgumentParser, needed: bool = True) -> None:
    parser.add_argument("--times", metavar="T,U", type=numbers, required=needed, help="such as 30,90,365")


def intervals(parser: ArgumentParser, default: float | None = None) -> None:
    text = f"of the intervals (default: {default})" if default else "add intervals, such as 0.95"
    parser.add_argument("--level", metavar="P", type=level, default=default, help=text)


def given(parser: ArgumentParser) -> None:
    parser.add_argument("--given", metavar="T", type=number, help="count from this time, already reached")
    initial(parser)


def extrapolate(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--extrapolate", action="store_true", help="go past follow-up, and take values far outside those seen"
    )


def curve(parser: ArgumentParser) -> None:
    """What every question about some times takes."""
    times(parser)
    intervals(parser)
    parser.add_argument(
        "--simultaneous", action="store_true", help="limits that hold at all the times at once"
    )
    extrapolate(parser)


def setting(parser: ArgumentParser, option: str, text: str, needed: bool = False) -> None:
    parser.add_argument(option, metavar="COL=V", action="append", required=needed, help=f"{text}; repeatable")


def initial(parser: ArgumentParser) -> None:
    parser.add_argument("--initial", metavar="STATE", help="the state at the start, or at --given")
