"""The findings on what happened and when. Each says no more than its interval supports."""

import numpy as np
import pandas as pd

from ..answers.headlines import hazard_jumps, hazard_trend, observed_median, spike_shares
from ..answers.observed import observed_table
from ..plots.words import time_number
from .parts import Finding
from .topic import Topic
from .wording import interval, percent, ratio, relative, series, shown, with_interval

_MOST_TOLD = 5  # so that the findings fit on a screen
_NOTABLE_TREND = 1.1  # the draws can agree closely on a change that is shrunk away


def outcome_findings(topic: Topic) -> list[Finding]:
    """What was observed, with no model."""
    what = "state" if topic.process.states and not topic.competing else topic.process.kind.accrued
    table = observed_table(
        topic.process, topic.data.block, what, topic.told_times, topic.level, given=topic.start
    )
    if (table := table.dropna(subset="estimate")).empty:
        return []
    if what == "state":
        return _states(topic, table)
    if topic.competing:
        causes = sorted(table.groupby("state"), key=lambda pair: -pair[1]["estimate"].iloc[-1])
        causes = [pair for pair in causes if topic.shows(pair[0])]
        return [_accrued(topic, part, f"cumulative incidence of '{s}'") for s, part in causes[:_MOST_TOLD]]
    return [_accrued(topic, table, topic.accrued), *(_median(topic) if what == "risk" else ())]


def _accrued(topic: Topic, table: pd.DataFrame, quantity: str) -> Finding:
    show, key = shown(topic.process.kind.accrued), (table["time"] - topic.key_time).abs().idxmin()
    told = {k: f"{with_interval(row, show)} {topic.by(row['time'])}" for k, row in table.iterrows()}
    headline = f"The {quantity} was {told.pop(key)}."
    detail = f"It was {series(told.values())}." * bool(told)
    if topic.data.block.lower is not None:
        detail += " These are Turnbull's estimates, since events are only known to lie between bounds."
    return Finding(headline, detail)


def _median(topic: Topic) -> list[Finding]:
    median = observed_median(topic.data.block, topic.level, topic.start)
    whom = f", for {topic.subjects} who reached {topic.at(topic.start)}," * (topic.start > 0)
    if np.isinf(median["estimate"]):
        return [Finding(f"The median time to {topic.event}{whom} was not reached.")]
    limits = interval(median, lambda time: time_number(time) if np.isfinite(time) else "beyond follow-up")
    value = topic.at(median["estimate"]).removeprefix("time ")
    return [Finding(f"The median time to {topic.event}{whom} was {value}{limits}.")]


def _states(topic: Topic, table: pd.DataFrame) -> list[Finding]:
    findings = []
    for _, part in list(table.groupby("time"))[-2:]:
        top, *others = (row for _, row in part.sort_values("estimate", ascending=False).iterrows())
        rest = series(f"{with_interval(row, percent)} in '{row['state']}'" for row in others)
        share = f"{with_interval(top, percent)} of {topic.subjects}"
        findings.append(
            Finding(f"At {topic.at(top['time'])}, {share} were in '{top['state']}'.", f"The others: {rest}.")
        )
    return findings


def timing_findings(topic: Topic) -> list[Finding]:
    """The spikes, jumps and trend of one hazard."""
    return _spikes(topic) + (_jumps(topic) or _trend(topic))


def _spikes(topic: Topic) -> list[Finding]:
    model = topic.process.intensities[0].model
    times, sizes = model.spike_times, spike_shares(model, topic.data.block)
    if not len(times):
        return []
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_TOLD])
    shares = series(f"{percent(sizes[k])} at {topic.at(times[k])}" for k in largest)
    return [
        Finding(
            f"The {topic.rate} spikes at {series(map(topic.at, times), most=_MOST_TOLD)}.",
            f"Among {topic.subjects} still at risk, the chance is {shares}."
            * (topic.data.block.lower is None),
        )
    ]


def _typical(topic: Topic) -> str:
    return f"For typical {topic.subjects}, it" if topic.process.encoding.names else "It"


def _jumps(topic: Topic) -> list[Finding]:
    if topic.model_level is None:
        return []
    findings = []
    for jump in hazard_jumps(topic.process.intensities[0].model, *topic.data.span, topic.level)[:_MOST_TOLD]:
        change, than = relative(jump["estimate"])
        moves = "jumps" if jump["estimate"] > 1 else "drops"
        detail = f"{change} just after {than} just before: a ratio of {with_interval(jump, ratio)}."
        findings.append(
            Finding(
                f"The {topic.rate} {moves} at about {topic.at(jump['time'])}.",
                f"{_typical(topic)} is {detail}",
            )
        )
    return findings


def _trend(topic: Topic) -> list[Finding]:
    """Whether the hazard rises or falls, if the interval shows that it does."""
    edges = np.r_[topic.data.span[0], topic.data.landmarks]
    if topic.model_level is None or len(edges) < 3:
        return []
    trend = hazard_trend(topic.process, edges, topic.level)
    if not (trend["lower"] > _NOTABLE_TREND or trend["upper"] < 1 / _NOTABLE_TREND):
        return []
    change, than = relative(trend["estimate"])
    apart = ", spikes apart" * bool(len(topic.process.intensities[0].model.atoms))
    return [
        Finding(
            f"The {topic.rate} is {'higher' if trend['estimate'] > 1 else 'lower'} later on than at first.",
            f"{_typical(topic)} is {change} between {topic.at(edges[-2])} and {topic.at(edges[-1])} {than} "
            f"up to {topic.at(edges[1])}{apart}: a ratio of {with_interval(trend, ratio)}.",
        )
    ]
