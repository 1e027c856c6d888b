"""Which rows stand for a subject who is at risk today. A subject's earlier rows must not count again."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..data.outcome import Fields
from ..errors import InputError, Option
from ..model.process import Process

_FEWEST_LINKS = 8  # from one row to the next: by chance so many all rise once in 256 tables
_MOST_LINKED = 0.9  # of the late entries, which would seldom each meet another subject's exit


def latest_active(process: Process, fields: Fields) -> Ints:
    """The last row of each subject of an outcome whose event may yet come, in the order given."""
    if (
        "id" not in fields
        and "start" in fields
        and are_pieces(process, fields["start"], fields["time"], fields["event"])
    ):
        raise InputError(
            "These rows start where others stop, so a subject would be counted once for each of its rows. "
            "Build the outcome with ",
            Option("id"),
            ".",
        )
    subject = pd.factorize(fields["id"])[0] if "id" in fields else np.arange(len(fields["time"]))
    order = np.lexsort((fields["event"], fields["time"], subject))
    last: Ints = np.sort(order[np.diff(subject[order], append=-1) != 0])
    goes_on: Bools = ~fields["event"] | process.facts.recurrent
    if "to_state" in fields and process.states:
        goes_on |= np.isin(fields["to_state"], [each.labels["from_state"] for each in process.intensities])
    return last[goes_on[last]]


def are_pieces(process: Process, start: Floats, stop: Floats, event: Bools) -> bool:
    """Whether rows without an id seem cut from longer histories: those that start late go on from another."""
    entries = pd.Series(start[start > process.facts.origin]).value_counts()
    goes_on = ~event | process.facts.recurrent | bool(process.states)
    exits = pd.Series(stop[goes_on]).value_counts().reindex(entries.index, fill_value=0)
    return bool(np.minimum(entries, exits).sum() >= max(_MOST_LINKED * entries.sum(), _FEWEST_LINKS))


def has_histories(process: Process) -> bool:
    """Whether the fitted data may have had several rows for a subject."""
    return process.audit.rows > process.audit.subjects or process.facts.late_entry


def sign_of_histories(process: Process, X: Any, ages: Floats, rows: int) -> str | None:
    """Why these rows seem to be several for each subject, like those of the fit, if they do."""
    if not has_histories(process):
        return None
    for name in getattr(X, "column_names", getattr(X, "columns", ())):
        if name not in process.encoding.names and _names_subjects(name, np.asarray(X[name]), ages):
            return f"Column '{name}' shows several rows for one subject"
    audit = process.audit
    if (
        audit.rows > audit.subjects
        and rows > audit.subjects
        and rows in (audit.rows, audit.rows - audit.events)
    ):
        return f"These {rows:,} rows seem to be those of the fit, which had {audit.subjects:,} subjects"
    return None


def _names_subjects(name: object, values: Any, ages: Floats) -> bool:
    """Whether it is called id and repeats, or each of its values has one run of rows in order of time."""
    codes = pd.factorize(pd.Series(values).map(str) if values.dtype == object else values)[0]
    repeats, linked = len(codes) - len(np.unique(codes)), codes[1:] == codes[:-1]
    if str(name).lower() == "id":
        return repeats > 0
    if len(ages) != len(codes) or not _FEWEST_LINKS <= repeats == linked.sum():
        return False
    steps = np.diff(ages)
    return bool((steps[linked] > 0).all() and (steps[~linked] < 0).any())  # not just sorted by age
