"""The forecast for the subjects who are still active."""

import numpy as np
import pandas as pd

from ..answers.outlook import Active
from ..arrays import Floats
from ..plots.choices import round_horizons
from ..plots.style import split
from ..plots.words import number
from .parts import Finding, Section, TextTable
from .topic import Topic
from .wording import interval, opening, series, whole

_FEWEST_ACTIVE = 10
_REACH, _MOST_STATES = 1 / 3, 8  # of the time shown; and what a table holds legibly
_NOTED_SHARE, _MOST_SHARE = 0.1, 0.5  # of the time ahead that lies past follow-up


def forecast(topic: Topic) -> tuple[list[Finding], list[Section]]:
    """Nothing if few are active, or if their covariates change, as today's values would not last."""
    active = Active.of(topic.data)
    if active.count < _FEWEST_ACTIVE or any(c.changes for c in topic.process.encoding.covariates):
        return [], []
    if not len(horizons := _horizons(topic, active)):
        return [], []
    table = active.forecast(horizons, topic.model_level)
    parts = [(name, part) for name, part in split(table) if topic.shows(name) and part["estimate"].any()][
        :_MOST_STATES
    ]
    if not parts:
        return [], []
    whom = f"the {whole(active.count)} {topic.subjects} still at risk when last seen"
    text = (
        f"What the model expects of {whom}, each counted from that time. It takes them all to be still "
        "active, and the future to be like the past."
    )
    if (past := active.share_past_follow_up(horizons)[-1]) > _NOTED_SHARE:
        text += (
            f" At the last horizon, {past:.0%} of the time lies past all follow-up. There the last "
            "well-supported rate is held, and no spike is foreseen."
        )
    note = "The ranges allow for chance, as well as for the model's uncertainty." * ("lower" in table)
    header = [f"{opening(topic.unit or 'time')} ahead", *(name or opening(topic.events) for name, _ in parts)]
    rows = [(number(h, 6), *(_count(part.iloc[k]) for _, part in parts)) for k, h in enumerate(horizons)]
    counts = series(
        _count(part.iloc[-1]) + (f" to reach '{s}'" if s else f" more {topic.events}") for s, part in parts
    )
    within = (
        f"the next {topic.at(horizons[-1])}" if topic.unit else f"a further time of {number(horizons[-1])}"
    )
    finding = Finding(
        f"Within {within}, expect about {counts}.", f"That is among {whom}, if all are still active."
    )
    return [finding], [
        Section("Forecast", [text, TextTable("Expected in all, by each horizon", header, rows, note)])
    ]


def _horizons(topic: Topic, active: Active) -> Floats:
    if topic.wishes.horizon is not None:
        return np.unique(np.asarray(topic.wishes.horizon, dtype=np.float64))
    first, last = topic.data.span
    steps = round_horizons(_REACH * (last - first), topic.unit)
    steps = steps[steps >= topic.process.facts.recording.step]
    return steps[active.share_past_follow_up(steps) <= _MOST_SHARE]


def _count(row: pd.Series) -> str:
    return (whole if row["estimate"] >= 10 else "{:.1f}".format)(row["estimate"]) + interval(row, whole)
