"""From start-stop rows to a stack: everyone at risk at each landmark, followed on from there."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...data.histories import History, as_outcome, censored_at, spread
from ...numerics.ties import rounding

_LANDMARKS = 10, 40  # the fewest and most: a subject's neighbouring landmarks say nearly the same
_STACK_ROWS = 200_000  # within those, as many as keep the stack to about this size
_VISITS, _ON_VISITS, _VISIT_ROWS = 5, 0.8, 10  # so many times, with this share of the rows, and so many each


def choose_landmarks(history: History) -> Floats:
    """Any scheduled visits, when values are fresh. Otherwise even shares of the exposure."""
    start, stop = history.start, history.stop
    count = int(np.clip(_STACK_ROWS // (history.subject[-1] + 1), *_LANDMARKS))
    times, rows = np.unique(start, return_counts=True)
    usual = rows >= _VISIT_ROWS
    if usual.sum() >= _VISITS and rows[1:][usual[1:]].sum() >= _ON_VISITS * rows[1:].sum():
        return np.unique(np.quantile(times[usual], np.linspace(0, 1, count), method="nearest"))
    ends = np.r_[start, stop]
    order = np.argsort(ends, kind="stable")
    exposure = np.r_[0, np.cumsum(np.cumsum(np.where(order < len(start), 1, -1))[:-1] * np.diff(ends[order]))]
    # Landmarks at observed times keep the recording step of the waits.
    shares = np.r_[np.arange(count) / count, 1 - 0.25 / count]
    return np.unique(ends[order][np.searchsorted(exposure, exposure[-1] * shares * (1 - 1e-9))])


def stack(history: History, landmarks: Floats, window: float) -> tuple[Ints, Floats, NDArray[Any]]:
    """For each line of the stack, the row whose covariates it has, its landmark, and its outcome."""
    fields, start, stop, subject = history.fields, history.start, history.stop, history.subject
    slack = rounding(landmarks, 0.0)
    known = np.where(fields["event"], fields.get("lower", stop), stop)  # to be free of the event until then
    row, mark = spread(*(np.searchsorted(landmarks + slack, ends) for ends in (start, known)))
    # A spell is unbroken follow-up, up to an event or a gap. Each case goes on through its subject's spells.
    goes_on = (subject[1:] == subject[:-1]) & ~fields["event"][:-1]
    goes_on &= np.abs(start[1:] - stop[:-1]) <= rounding(stop[:-1], 0.0)
    heads, tails = np.flatnonzero(np.r_[True, ~goes_on]), np.flatnonzero(np.r_[~goes_on, True])
    case, spell = spread(np.searchsorted(tails, row), np.searchsorted(subject[tails], subject[row], "right"))
    at, last = landmarks[mark[case]], tails[spell]
    lines = {name: values[last] for name, values in fields.items()}
    for name in {"time", "lower"} & lines.keys():
        lines[name] = np.maximum(lines[name] - at, 0.0)
    lines["start"], lines["id"] = np.maximum(start[heads[spell]] - at, 0.0), case
    lines["cluster"] = pd.factorize(fields["cluster"])[0][last] if "cluster" in fields else subject[last]
    lines = censored_at(lines, window)
    kept = lines["start"] < window
    return row[case][kept], at[kept], as_outcome(lines)[kept]
