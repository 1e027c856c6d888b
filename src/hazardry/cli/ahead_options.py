"""The options of commands that look ahead from today, and the commands that only do that."""

from argparse import ArgumentParser
from collections.abc import Callable

from . import options as shared


def horizon(parser: ArgumentParser, needed: bool = False) -> None:
    text = "lengths of time, counted from --given"
    parser.add_argument("--horizon", metavar="H,K", type=shared.numbers, required=needed, help=text)


def curve(parser: ArgumentParser) -> None:
    """What a question about some times or horizons takes."""
    shared.times(parser, needed=False)
    horizon(parser)
    add = parser.add_argument
    add(
        "--discount",
        metavar="RATE",
        type=shared.number,
        default=0.0,
        help="of restricted_mean, per unit of time",
    )
    shared.intervals(parser)
    add("--simultaneous", action="store_true", help="limits that hold at all the times at once")
    shared.extrapolate(parser)


def held(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--held", action="store_true", help="covariates that changed in the fit now stay fixed"
    )


def unseen(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--unseen", choices=("error", "average"), default="error", help="for a new category (default: error)"
    )


def today(parser: ArgumentParser) -> None:
    """Which rows of a file are asked about, and how long each has lasted."""
    add = parser.add_argument_group("the rows at risk today").add_argument
    add("--given", metavar="T", help="count from this time, already reached; or from those in this column")
    add("--start-date", metavar="COL", help="with --as-of, in place of --given: when each row's time began")
    add("--as-of", metavar="DATE", help="today, such as 2023-12-31")
    add("--unit", metavar="UNIT", help="of the model's times, if it does not record it")
    add("--end-date", metavar="COL", help="take only the rows active on --as-of")
    add("--active", metavar="COL=V", help="take only the rows with this value, such as churned=no")
    shared.initial(parser)
    held(parser)
    unseen(parser)
    shared.setting(parser, "--set", "give every row this value; if all are set, no FILE is needed")
    out(parser)
    shared.model_file(parser)
    shared.data_file(parser, needed=False)
    shared.reading(parser)


def out(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="CSV", help="write to this file, in one step, instead of standard output"
    )


def keep(parser: ArgumentParser) -> None:
    text = "columns of FILE to copy, such as an id"
    parser.add_argument("--keep", metavar="A,B", type=shared.words, default=[], help=text)


def model(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model",
        metavar="NAME",
        choices=shared.MODELS,
        default="hazard",
        help="%(choices)s (default: %(default)s)",
    )
    add("--draws", metavar="N", type=int, default=200, help="kept for intervals; 0 for none (default: 200)")


def _totals(parser: ArgumentParser) -> None:
    horizon(parser, needed=True)
    parser.add_argument("--value", metavar="COL", help="what each row's event costs")
    parser.add_argument("--by", metavar="COL", help="a column of groups")
    shared.intervals(parser, 0.95)
    shared.extrapolate(parser)


def _refitting(parser: ArgumentParser) -> None:
    for add in (model, shared.data_file, shared.outcome, shared.covariates, shared.reading, shared.settings):
        add(parser)
    parser.set_defaults(scheduler=None)


def commands(command: Callable[[str, str, str], ArgumentParser]) -> None:
    parser = command(
        "forecasting.forecast", "how many active rows have the event", "MODEL FILE --given COL --horizon H,K"
    )
    _totals(parser)
    shared.setting(
        parser, "--scenario", "a covariate's value from now on, or one for each horizon: price=9,9,12"
    )
    parser.add_argument("--id", metavar="COL", help="of start-stop rows: count only each subject's last")
    parser.add_argument("--from-state", metavar="COL", help="each row's present state")
    parser.add_argument(
        "--what", choices=("risk", "state"), help="count entries to states, or who is in them"
    )
    today(parser)

    parser = command(
        "forecasting.backtest",
        "refit as of an earlier date, and set the forecast beside what happened",
        "FILE --start-date COL --end-date COL --as-of DATE --back-to DATE --horizon H,K",
    )
    parser.add_argument("--back-to", metavar="DATE", required=True, help="when the forecast is made")
    parser.add_argument(
        "--began", metavar="COL", help="without dates: the calendar time of each row's time 0"
    )
    for add in (_totals, held, unseen, out, _refitting):
        add(parser)

    parser = command(
        "forecasting.explain", "each covariate's share of each row's risk", "MODEL FILE --time T"
    )
    parser.add_argument("--time", metavar="T", type=shared.number, help="by which the risk counts")
    parser.add_argument("--what", metavar="NAME", type=shared.quantity, help="another quantity than the risk")
    for add in (horizon, shared.extrapolate, keep, today):
        add(parser)

    parser = command(
        "forecasting.landmark",
        "fit a model that predicts from the latest values",
        "FILE --id COL --start COL --time COL --event COL --out DIR",
    )
    parser.add_argument("--out", metavar="DIR", required=True, help="the folder for model.hz")
    parser.add_argument("--window", metavar="H", type=shared.number, help="the longest horizon needed")
    parser.add_argument("--landmarks", metavar="T,U", type=shared.numbers, help="(default: from the data)")
    _refitting(parser)
    _episodes(command("forecasting.episodes", "build start-stop rows from logs", "SUBJECTS --visits FILE"))


def _episodes(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("subjects", metavar="SUBJECTS", help="a file with one row for each subject")
    add("--visits", metavar="FILE", help="a log of id, time and measured values")
    add("--events", metavar="FILE", help="a log of id and time")
    add("--id", metavar="COL", default="id", help="the subject, in every file (default: id)")
    add("--stop", metavar="COL", default="stop", help="when follow-up ends (default: stop)")
    add("--time", metavar="COL", default="time", help="of each line of a log (default: time)")
    add("--start", metavar="COL", help="when follow-up starts, if not at 0")
    add("--event", metavar="COL", help="whether it ends in the event")
    add("--count", metavar="NAME", help="add a column for the number of earlier events")
    add("--as-of", metavar="DATE", help="if the times are dates: the last day observed")
    add("--unit", metavar="UNIT", help="if the times are dates: that of the result, such as days")
    out(parser)
    shared.reading(parser)
