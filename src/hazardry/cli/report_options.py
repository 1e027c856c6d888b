"""The options of `fit` that shape its report. Each is named as the argument of `write_report` is."""

from argparse import ArgumentParser

from .options import numbers, words


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the report").add_argument
    add("--title", help="its heading")
    add("--subjects", metavar="PLURAL", default="subjects", help="the word for them, such as customers")
    add("--event-name", metavar="NOUN", help="the word for the event, such as churn")
    add("--times", metavar="T,U", type=numbers, help="at which to state risks (default: round times)")
    add("--by", metavar="A,B", type=words, default=[], help="covariates whose groups to show")
    add("--horizon", metavar="H,I", type=numbers, help="how far ahead to forecast for those still active")
    add("--no-accuracy", action="store_true", help="skip the test on held-out subjects, and its refit")
    add("--no-report", action="store_true", help="write only the model")
