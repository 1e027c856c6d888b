"""The findings, in plain words. Each says no more than its interval supports, and nothing of causes."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..answers.headlines import hazard_trend, observed_median, standardised_pair
from ..answers.observed import observed_table
from ..answers.overlays import curve_start
from ..data.audit import counted
from ..errors import listing
from ..plots.words import number, setting, time_number
from .parts import Finding, interval, percent, ratio, with_interval
from .topic import Topic

_MOST_TOLD, _MOST_IN_ABSOLUTE_TERMS = 5, 3  # so that the findings fit on a screen
_NOTABLE_TREND = 1.1  # the draws can agree closely on a change that is shrunk away


def shown(what: str) -> Callable[[float], str]:
    return number if what == "expected_count" else percent


def outcome_findings(topic: Topic) -> list[Finding]:
    """What was observed, with no model."""
    first = curve_start(topic.process, topic.data.span[0])
    what, tell = _OUTCOMES[topic.process.kind.default]
    block, times = topic.data.block, topic.data.landmarks[-2:]
    return tell(topic, observed_table(topic.process, block, what, times, topic.level, given=first), first)


def _counts(topic: Topic, table: pd.DataFrame, first: float) -> list[Finding]:
    span = f"from {topic.at(first)} to" if first > 0 else "by"
    counts = [
        f"{with_interval(row, number)} events {span} {topic.at(row['time'])}" for _, row in table.iterrows()
    ]
    return [
        Finding(f"Subjects had on average {counts[-1]}.", "".join(f"Earlier on, {c}." for c in counts[:-1]))
    ]


def _risks(topic: Topic, table: pd.DataFrame, first: float) -> list[Finding]:
    shares = [f"{with_interval(row, percent)} by {topic.at(row['time'])}" for _, row in table.iterrows()]
    whom = f" of those who reached {topic.at(first)}" if first > 0 else " of the subjects"
    median = observed_median(topic.data.block, topic.level, first)
    source = " These are Turnbull's estimates, since events are only known to lie between bounds."
    source *= topic.data.block.lower is not None
    if np.isinf(median["estimate"]):
        headline = f"The risk of the event{f' for those who reached {topic.at(first)}' * (first > 0)} was"
        earlier = "".join(f"It was {share}. " for share in shares[:-1])
        return [Finding(f"{headline} {shares[-1]}.", f"{earlier}The median time was not reached.{source}")]
    limits = interval(median, lambda time: time_number(time) if np.isfinite(time) else "beyond follow-up")
    return [
        Finding(
            f"Half{whom} had the event by {topic.at(median['estimate'])}{limits}.",
            f"Allowing for those still event-free when last seen, the risk was {', and '.join(shares)}."
            + source,
        )
    ]


def _states(topic: Topic, table: pd.DataFrame, first: float) -> list[Finding]:
    findings = []
    for _, part in table.groupby("time"):
        top, *others = (row for _, row in part.sort_values("estimate", ascending=False).iterrows())
        rest = listing((f"{with_interval(row, percent)} in '{row['state']}'" for row in others), 8)
        headline = (
            f"At {topic.at(top['time'])}, {with_interval(top, percent)} were in the state '{top['state']}'."
        )
        findings.append(Finding(headline, f"The others: {rest}."))
    return findings


_OUTCOMES = {
    "survival": ("risk", _risks),
    "expected_count": ("expected_count", _counts),
    "state": ("state", _states),
}


def spike_findings(topic: Topic) -> list[Finding]:
    if not len(times := topic.process.intensities[0].model.spike_times):
        return []
    return [
        Finding(
            f"The {topic.rate} has a spike at {listing(map(topic.at, times), _MOST_TOLD)}.",
            "Far more events happen then than just before or after. Any trend is told without them.",
        )
    ]


def trend_findings(topic: Topic) -> list[Finding]:
    """Whether the hazard rises or falls, if the interval shows that it does."""
    model, level = topic.process, topic.model_level
    edges = np.r_[topic.data.span[0], topic.data.landmarks]
    if level is None or len(edges) < 3:
        return []
    trend = hazard_trend(model, edges, level)
    if not (trend["lower"] > _NOTABLE_TREND or trend["upper"] < 1 / _NOTABLE_TREND):
        return []
    return [
        Finding(
            f"The {topic.rate} is {_direction(trend['estimate'])} later than at first.",
            f"For {'a typical' if model.encoding.names else 'a'} subject, from {topic.at(edges[-2])} to "
            f"{topic.at(edges[-1])} it is {with_interval(trend, ratio)} times what it is up to "
            f"{topic.at(edges[1])}.",
        )
    ]


def verdict(row: pd.Series) -> str:
    """How strong the evidence is for one line of `effects`."""
    if np.isnan(row.get("lower", np.nan)):
        return "not tested"
    if row["changes"]:
        return "clear, and changes with time"
    if row["matters"] or row["interacts"]:
        return "clear"
    return "suggestive" if _excludes_one(row) else "unclear"


def effect_findings(topic: Topic) -> list[Finding]:
    apart = topic.effects["hazard_ratio"].isna()
    return _compared(topic, topic.effects[~apart]) + [
        Finding(f"The values of {name} were never observed at the same time, so they cannot be compared.")
        for name in topic.effects["covariate"][apart]
    ]


def _compared(topic: Topic, table: pd.DataFrame) -> list[Finding]:
    rate = topic.rate
    rows = [row for _, row in table.iterrows()]
    if not rows:
        return []
    if "matters" not in table:
        top = rows[0]
        return [
            Finding(
                f"In the model, the {rate} varies most with {top['covariate']}.",
                f"{_comparison(top)} The model has no intervals, so this could be chance.",
            )
        ]
    clear = [row for row in rows if verdict(row).startswith("clear")]
    hinted = [row for row in rows if verdict(row) == "suggestive"]
    findings = []
    for rank, row in enumerate(clear[:_MOST_TOLD]):
        absolute = not topic.ends and rank < _MOST_IN_ABSOLUTE_TERMS and has_direction(row)
        details = [
            _comparison(row),
            _change(topic, row),
            _interaction(row),
            _in_absolute_terms(topic, row) if absolute else "",
        ]
        findings.append(Finding(_headline(row, rate), " ".join(filter(None, details))))
    if more := [row["covariate"] for row in clear[_MOST_TOLD:]]:
        findings.append(Finding(f"The {rate} is also associated with {listing(more, 25)}."))
    findings += [
        Finding(
            f"The {rate} may differ with {row['covariate']}.",
            f"{_comparison(row)} A stricter test, which allows for all the comparisons made, "
            "does not rule out chance.",
        )
        for row in hinted[: max(_MOST_TOLD - len(clear), 0)]
    ]
    if rest := [row["covariate"] for row in rows if verdict(row) in ("unclear", "not tested")]:
        names = listing(rest, 8) if len(rest) <= 8 else f"{counted(len(rest), 'other covariate')}"
        findings.append(
            Finding(
                f"No clear association with the {rate} was found for {names}.",
                "That does not show that there is none.",
            )
        )
    return findings


def _excludes_one(row: pd.Series) -> bool:
    return bool(row["lower"] > 1 or row["upper"] < 1)


def has_direction(row: pd.Series) -> bool:
    """Whether the two values compared differ, on average or at some time."""
    return "matters" not in row or _excludes_one(row) or bool(row["changes"])


def _direction(value: float) -> str:
    return "higher" if value > 1 else "lower"


def _headline(row: pd.Series, rate: str) -> str:
    name, value, reference = row["covariate"], setting(row["value"]), setting(row["reference"])
    if not _excludes_one(row):
        return f"The {rate} is associated with {name}, but no one ratio sums it up."
    average = " on average" * bool(row["changes"])
    direction = _direction(row["hazard_ratio"])
    return f"The {rate} is {direction}{average} where {name} is {value} than where it is {reference}."


def _comparison(row: pd.Series) -> str:
    return (
        f"The ratio for {setting(row['value'])} against {setting(row['reference'])} is "
        f"{with_interval(row, ratio, 'hazard_ratio')}."
    )


def _change(topic: Topic, row: pd.Series) -> str:
    if not has_direction(row):
        return "Other values may differ more, or the association may depend on other covariates."
    if not row["changes"]:
        return ""
    return (
        f"The association changes with time: the ratio is about {ratio(row['early_ratio'])} up to "
        f"{topic.at(row['early_until'])}, and about {ratio(row['late_ratio'])} "
        f"after {topic.at(row['late_from'])}."
    )


def _interaction(row: pd.Series) -> str:
    partner = row["interacts_with"] if isinstance(row["interacts_with"], str) else "other covariates"
    return f"The ratio depends on {partner}." * bool(row["interacts"])


def _in_absolute_terms(topic: Topic, row: pd.Series) -> str:
    name, values, what = row["covariate"], (row["value"], row["reference"]), topic.process.kind.accrued
    first, times = topic.data.span[0], topic.data.landmarks
    time = times[len(times) // 2]
    if not (
        found := standardised_pair(topic.estimator, topic.data.block, name, values, first, time, topic.level)
    ):
        return ""
    both = ", and ".join(
        f"{with_interval(side, shown(what))} with {setting(v)}" for side, v in zip(found, values, strict=True)
    )
    span = f"from {topic.at(first)} to" if first > 0 else "by"
    quantity = what.replace("expected_count", "expected number of events")
    return f"For otherwise like subjects, the model puts the {quantity} {span} {topic.at(time)} at {both}."
