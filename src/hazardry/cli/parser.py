"""The commands and their options. `handler` names the module and function that run each."""

from argparse import SUPPRESS, Action, ArgumentParser, HelpFormatter
from functools import partial
from typing import NoReturn, Protocol

from . import ahead_options as ahead
from . import options as shared
from . import report_options

_OUTCOME = "FILE --time COL --event COL"
_QUANTITIES = (
    "survival, risk, hazard, cumulative_hazard, restricted_mean or expected_count; "
    "for states also state, incidence or transition"
)


class _Parser(ArgumentParser):
    def __init__(
        self, prog: str, description: str, usage: str | None = None, epilog: str | None = None, **_: object
    ) -> None:
        layout = partial(HelpFormatter, max_help_position=28)
        super().__init__(prog, usage, description, epilog, formatter_class=layout, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See '{self.prog} --help'.\n")


class _Command(Protocol):
    def __call__(self, handler: str, text: str, operands: str = "") -> ArgumentParser: ...


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow enough to leave out of --help

        print("hazardry", version("hazardry"))
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="hazardry",
        description="How the risk of an event changes with time and covariates, without assuming its shape.",
        epilog="Try 'hazardry demo'. Each command has its own --help.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, default=SUPPRESS, help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, prog="hazardry")

    def command(handler: str, text: str, operands: str = "") -> ArgumentParser:
        name = handler.split(".")[1].replace("_", "-")
        own = commands.add_parser(
            name,
            help=text,
            description=f"{text[0].upper()}{text[1:]}.",
            usage=f"hazardry {name} {operands} [options]".replace("  ", " "),
        )
        own.add_argument("--quiet", action="store_true", help="show no progress")
        own.set_defaults(handler=handler)
        return own

    for add in (_fitting, _predicting, ahead.commands, _explaining, _checking):
        add(command)
    return parser


def _cohort(parser: ArgumentParser) -> None:
    for add in (shared.data_file, shared.outcome, shared.covariates, shared.reading, shared.large_data):
        add(parser)


def _fitting(command: _Command) -> None:
    parser = command("fitting.fit", "fit a model, and write it with its report", f"{_OUTCOME} --out DIR")
    add = parser.add_argument
    add("--out", metavar="DIR", required=True, help="the folder for model.hz and report.html")
    ahead.model(parser)
    report_options.add_to(parser)
    shared.intervals(parser, 0.95)
    _cohort(parser)
    shared.settings(parser)

    _cohort(command("fitting.check", "audit the data, without fitting", _OUTCOME))

    parser = command("fitting.demo", "fit the bundled veterans' lung cancer trial")
    parser.add_argument("--out", metavar="DIR", default="hazardry-demo", help="(default: %(default)s)")


def _on_rows(parser: ArgumentParser, needed: bool = False) -> None:
    shared.model_file(parser)
    shared.data_file(parser, needed)
    shared.reading(parser)


def _each_row(parser: ArgumentParser) -> None:
    ahead.keep(parser)
    ahead.today(parser)


def _predicting(command: _Command) -> None:
    parser = command("predicting.predict", "predict for each row", "MODEL [FILE] --times T,U")
    ahead.curve(parser)
    parser.add_argument(
        "--what",
        metavar="A,B",
        type=lambda text: shared.words(shared.quantity(text)),
        help=_QUANTITIES,
    )
    _each_row(parser)

    parser = command("predicting.quantiles", "each row's median time, or other quantiles", "MODEL [FILE]")
    parser.add_argument("--shares", metavar="P,Q", type=shared.numbers, default=[0.5], help="(default: 0.5)")
    shared.intervals(parser)
    shared.extrapolate(parser)
    _each_row(parser)

    parser = command(
        "predicting.path",
        "predict for one subject whose covariates change",
        "MODEL FILE --start COL --times T,U",
    )
    parser.add_argument("--start", metavar="COL", required=True, help="when each row begins to hold")
    _one_quantity(parser, _QUANTITIES)
    _on_rows(parser, needed=True)


def _one_quantity(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("--what", metavar="NAME", type=shared.quantity, help=text)
    ahead.curve(parser)
    shared.given(parser)
    ahead.held(parser)


def _explaining(command: _Command) -> None:
    parser = command(
        "explaining.effects", "which covariates matter, and which change with time", "MODEL FILE"
    )
    parser.add_argument("--each-level", action="store_true", help="a line for every level of a category")
    shared.intervals(parser, 0.95)
    shared.extrapolate(parser)
    _on_rows(parser, needed=True)

    parser = command(
        "treatment.treatment_effect",
        "compare the arms of a treatment, adjusted for the covariates",
        f"{_OUTCOME} --treatment COL --times T,U",
    )
    add = parser.add_argument
    add("--treatment", metavar="COL", required=True, help="the column of arms")
    add("--reference", metavar="ARM", help="the arm that the others are compared with")
    add(
        "--what",
        metavar="NAME",
        type=shared.quantity,
        default="survival",
        help="survival (default), risk, restricted_mean or hazard_ratio",
    )
    add(
        "--measure",
        choices=("difference", "ratio", "value"),
        default="difference",
        help="(default: difference)",
    )
    add("--by", metavar="COL", help="a column of subgroups")
    shared.times(parser, needed=False)
    shared.intervals(parser, 0.95)
    for group in (shared.data_file, shared.outcome, shared.reading):
        group(parser)
    shared.covariates(parser, missing=False)
    parser.set_defaults(scheduler=None)

    parser = command(
        "explaining.contrast",
        "compare two settings of the covariates: for a typical subject, or over FILE",
        "MODEL [FILE] --set COL=V --reference COL=W --times T,U",
    )
    shared.setting(parser, "--set", "the setting", needed=True)
    shared.setting(parser, "--reference", "what it is compared with", needed=True)
    parser.add_argument(
        "--measure", choices=("ratio", "difference"), default="ratio", help="(default: ratio)"
    )
    _one_quantity(parser, f"{_QUANTITIES} (default: hazard)")
    parser.add_argument("--weight", metavar="COL", help="of the rows of FILE")
    _on_rows(parser)

    parser = command(
        "explaining.standardise", "average predictions over a population", "MODEL FILE --times T,U"
    )
    shared.setting(parser, "--set", "first give every row this value")
    _one_quantity(parser, _QUANTITIES)
    parser.add_argument("--weight", metavar="COL", help="of the rows")
    _on_rows(parser, needed=True)

    parser = command("explaining.summary", "describe a saved model", "MODEL")
    shared.model_file(parser)
    parser.add_argument(
        "--table", choices=("weights", "coefficients", "covariates", "selection"), help="print this as CSV"
    )
    shared.intervals(parser, 0.95)


def _checking(command: _Command) -> None:
    parser = command("checking.compare", "cross-validate models: does the default beat Cox here?", _OUTCOME)
    parser.add_argument(
        "--models",
        metavar="A,B",
        type=shared.model_names,
        help="the last is the reference (default: hazard,cox; with bounds hazard,accelerated)",
    )
    shared.intervals(parser, 0.95)
    _cohort(parser)
    shared.settings(parser)

    parser = command("checking.score", "score a model on held-out data", f"MODEL {_OUTCOME}")
    shared.outcome(parser)
    _on_rows(parser, needed=True)

    parser = command(
        "checking.validate",
        "AUC, concordance, Brier score and calibration on held-out data, with intervals",
        f"MODEL {_OUTCOME} --times T,U",
    )
    shared.times(parser)
    shared.intervals(parser, 0.95)
    shared.given(parser)
    shared.outcome(parser)
    _on_rows(parser, needed=True)

    parser = command(
        "checking.calibration", "predicted against observed risk, in groups", f"MODEL {_OUTCOME}"
    )
    shared.times(parser, needed=False)
    parser.add_argument("--groups", metavar="N", type=int, default=5, help="(default: 5)")
    shared.intervals(parser, 0.95)
    shared.given(parser)
    shared.outcome(parser)
    _on_rows(parser, needed=True)

    parser = command(
        "checking.observed", "Kaplan-Meier, Turnbull, Nelson-Aalen or Aalen-Johansen, with no model", _OUTCOME
    )
    parser.add_argument(
        "--what",
        type=shared.quantity,
        choices=("survival", "cumulative_hazard", "expected_count", "restricted_mean", "median", "state"),
        metavar="NAME",
        help="%(choices)s (default: what suits the data)",
    )
    shared.times(parser, needed=False)
    parser.add_argument("--by", metavar="COL", help="a column of groups")
    shared.intervals(parser, 0.95)
    shared.given(parser)
    for add in (shared.data_file, shared.outcome, shared.reading):
        add(parser)

    parser = command(
        "checking.proportionality", "test a Cox model's proportional hazards", f"MODEL {_OUTCOME}"
    )
    parser.add_argument("--transform", choices=("km", "identity", "log"), default="km", help="(default: km)")
    shared.outcome(parser)
    _on_rows(parser, needed=True)

    parser = command("checking.residuals", "a Cox model's residuals", f"MODEL {_OUTCOME}")
    parser.add_argument(
        "--kind", default="martingale", help="martingale (default), schoenfeld or scaled_schoenfeld"
    )
    shared.outcome(parser)
    _on_rows(parser, needed=True)

    parser = command("checking.log_rank", "test whether groups share one hazard", f"{_OUTCOME} --by COL")
    parser.add_argument("--by", metavar="COL", required=True, help="a column of groups")
    parser.add_argument("--strata", metavar="A,B", type=shared.words, default=[], help="compare within these")
    for add in (shared.data_file, shared.outcome, shared.reading):
        add(parser)
