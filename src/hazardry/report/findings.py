"""The findings, in plain words. Each says no more than its interval supports, and nothing of causes."""

from typing import Any

import numpy as np

from ..answers.aalen_johansen import aalen_johansen
from ..answers.empirical import count_table, survival_table
from ..answers.excerpt import Excerpt
from ..answers.headlines import hazard_trend, observed_median
from ..answers.populations import standardise
from ..answers.risk_sets import after
from ..data.audit import counted
from ..errors import listing
from ..plots.choices import landmarks, shown_level, time_span
from ..plots.words import number, rate_name, setting, time_number
from .parts import Finding, Wording, percent, ratio

_MOST_TOLD = 5
_MOST_IN_ABSOLUTE_TERMS = 3
_STANDARDISED_ROWS = (200, 3000)  # more in large cohorts, whose intervals are narrow
_NOTABLE_TREND = 1.1  # the draws can agree closely on a change that is shrunk away


def outcome_findings(data: Excerpt, wording: Wording) -> list[Finding]:
    """What was observed, with no model."""
    first, times = time_span(data)[0], landmarks(data)[-2:]
    block = after(data.block, first)
    if data.model.facts.recurrent:
        since = f" from {wording.at(first)}" * (first > 0)
        counts = [
            f"{wording.estimate(row, number)} events{since} {'to' if since else 'by'} "
            f"{wording.at(row['time'])}"
            for _, row in count_table(block, times, wording.level).iterrows()
        ]
        return [
            Finding(
                f"Subjects had on average {counts[-1]}.", "".join(f"Earlier on, {c}." for c in counts[:-1])
            )
        ]
    table = survival_table(block, times, wording.level)
    risks = table.assign(estimate=1 - table["estimate"], lower=1 - table["upper"], upper=1 - table["lower"])
    shares = [f"{wording.estimate(row, percent)} by {wording.at(row['time'])}" for _, row in risks.iterrows()]
    whom = f" of those who reached {wording.at(first)}" if first > 0 else " of the subjects"
    median = observed_median(block, wording.level)
    if np.isinf(median["estimate"]):
        headline = f"The risk of the event{f' for those who reached {wording.at(first)}' * (first > 0)} was"
        earlier = "".join(f"It was {share}. " for share in shares[:-1])
        return [Finding(f"{headline} {shares[-1]}.", f"{earlier}The median time was not reached.")]
    limits = wording.interval(
        median, lambda time: time_number(time) if np.isfinite(time) else "beyond follow-up"
    )
    return [
        Finding(
            f"Half{whom} had the event by {wording.at(median['estimate'])}{limits}.",
            f"Allowing for those still event-free when last seen, the risk was {', and '.join(shares)}.",
        )
    ]


def state_findings(data: Excerpt, wording: Wording) -> list[Finding]:
    findings = []
    for time, table in aalen_johansen(data.y, landmarks(data)[-2:], level=wording.level).groupby("time"):
        (share, state), *others = (
            (wording.estimate(row, percent, "probability"), row["state"])
            for _, row in table.sort_values("probability", ascending=False).iterrows()
        )
        rest = listing((f"{share} in '{state}'" for share, state in others), 8)
        findings.append(
            Finding(f"At {wording.at(time)}, {share} were in the state '{state}'.", f"The others: {rest}.")
        )
    return findings


def trend_findings(data: Excerpt, wording: Wording) -> list[Finding]:
    """Whether the hazard rises or falls, if the interval shows that it does."""
    model, level = data.model, shown_level(data, wording.level)
    edges = np.r_[time_span(data)[0], landmarks(data)]
    if level is None or len(edges) < 3:
        return []
    trend = hazard_trend(model, edges, level)
    if not (trend["lower"] > _NOTABLE_TREND or trend["upper"] < 1 / _NOTABLE_TREND):
        return []
    return [
        Finding(
            f"The {rate_name(model.facts.recurrent)} is {_direction(trend['estimate'])} later than at first.",
            f"For {'a typical' if model.encoding.names else 'a'} subject, from {wording.at(edges[-2])} to "
            f"{wording.at(edges[-1])} it is {wording.estimate(trend, ratio)} times what it is up to "
            f"{wording.at(edges[1])}.",
        )
    ]


def verdict(row: Any) -> str:
    """How strong the evidence is for one line of `effects`."""
    if np.isnan(row.get("lower", np.nan)):
        return "not tested"
    if row["matters"]:
        return "clear, and changes with time" if row["changes"] else "clear"
    return "suggestive" if _excludes_one(row) else "unclear"


def effect_findings(
    estimator: Any, data: Excerpt, table: Any, wording: Wording, transition: str | None = None
) -> list[Finding]:
    """From a table of `effects`. `transition` is like "moving from 'a' to 'b'"."""
    rate = f"rate of {transition}" if transition else rate_name(data.model.facts.recurrent)
    rows = [row for _, row in table.iterrows()]
    if not rows:
        return []
    if "matters" not in table:
        top = rows[0]
        return [
            Finding(
                f"In the model, the {rate} varies most with {top['covariate']}.",
                f"{_comparison(top, wording)} The model has no intervals, so this could be chance.",
            )
        ]
    clear = [row for row in rows if row["matters"]]
    hinted = [row for row in rows if verdict(row) == "suggestive"]
    findings = []
    for rank, row in enumerate(clear[:_MOST_TOLD]):
        absolute = transition is None and rank < _MOST_IN_ABSOLUTE_TERMS and has_direction(row)
        details = [
            _comparison(row, wording),
            _change(row, wording),
            _in_absolute_terms(estimator, data, row, wording) if absolute else "",
        ]
        findings.append(Finding(_headline(row, rate), " ".join(filter(None, details))))
    if more := [row["covariate"] for row in clear[_MOST_TOLD:]]:
        findings.append(Finding(f"The {rate} is also associated with {listing(more, 25)}."))
    findings += [
        Finding(
            f"The {rate} may differ with {row['covariate']}.",
            f"{_comparison(row, wording)} A stricter test, which allows for all the comparisons made, "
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


def _excludes_one(row: Any) -> bool:
    return bool(row["lower"] > 1 or row["upper"] < 1)


def has_direction(row: Any) -> bool:
    """Whether the two values compared differ, on average or at some time."""
    return "matters" not in row or _excludes_one(row) or bool(row["changes"])


def _direction(value: float) -> str:
    return "higher" if value > 1 else "lower"


def _headline(row: Any, rate: str) -> str:
    name, value, reference = row["covariate"], setting(row["value"]), setting(row["reference"])
    if not _excludes_one(row):
        return f"The {rate} is associated with {name}, but no one ratio sums it up."
    average = " on average" * bool(row["changes"])
    direction = _direction(row["hazard_ratio"])
    return f"The {rate} is {direction}{average} where {name} is {value} than where it is {reference}."


def _comparison(row: Any, wording: Wording) -> str:
    return (
        f"The ratio for {setting(row['value'])} against {setting(row['reference'])} is "
        f"{wording.estimate(row, ratio, 'hazard_ratio')}."
    )


def _change(row: Any, wording: Wording) -> str:
    if not has_direction(row):
        return "Other values may differ more, or the association may depend on other covariates."
    if not row["changes"]:
        return ""
    return (
        f"The association changes with time: the ratio is about {ratio(row['early_ratio'])} up to "
        f"{wording.at(row['early_until'])}, and about {ratio(row['late_ratio'])} "
        f"after {wording.at(row['late_from'])}."
    )


def _in_absolute_terms(estimator: Any, data: Excerpt, row: Any, wording: Wording) -> str:
    """Both values' risks over the same subjects. A covariate that changes in follow-up has no such risk."""
    block, encoding, recurrent = data.block, data.model.encoding, data.model.facts.recurrent
    name, values = row["covariate"], (row["value"], row["reference"])
    if "missing" in values or not np.array_equal(
        block.x, block.x[block.first][block.subject], equal_nan=True
    ):
        return ""
    x, shares = data.entrants(int(np.clip(len(block.first) // 5, *_STANDARDISED_ROWS)))
    first, times = time_span(data)[0], landmarks(data)
    time, sides = times[len(times) // 2], []
    for value in values:
        found = standardise(
            estimator,
            encoding.decode(x),
            time,
            "expected_count" if recurrent else "risk",
            setting={name: value},
            weight=shares,
            level=wording.level,
            given=first,
        )
        sides.append(
            f"{wording.estimate(found.iloc[0], number if recurrent else percent)} with {setting(value)}"
        )
    span = f"from {wording.at(first)} to" if first > 0 else "by"
    quantity = "expected number of events" if recurrent else "risk"
    both = ", and ".join(sides)
    return f"For otherwise like subjects, the model puts the {quantity} {span} {wording.at(time)} at {both}."
