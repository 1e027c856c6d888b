"""The findings on covariates. Each says no more than its interval supports, and nothing of causes."""

import numpy as np
import pandas as pd

from ..answers.headlines import standardised_pairs
from ..plots.words import setting
from .associations import Association
from .parts import Finding
from .topic import Topic
from .wording import p_value, ratio, relative, series, shown, with_interval

_MOST_TOLD, _MOST_IN_ABSOLUTE_TERMS = 5, 3  # so that the findings fit on a screen
# By judgement. A turn needs this ratio on both sides, and this share of the larger side on the smaller.
_LEAST_TURN, _TURN_SHARE = 1.25, 0.25
_STEP_SHARE, _LEVELLED_SHARE = 0.6, 0.85  # of the whole change: in a tenth of the range, and in half of it


def effect_findings(topic: Topic, associations: list[Association]) -> list[Finding]:
    apart = [each for each in associations if np.isnan(each.main["hazard_ratio"])]
    return _compared(topic, [each for each in associations if not np.isnan(each.main["hazard_ratio"])]) + [
        Finding(
            f"The values of {each.name} were never observed at the same time, so they cannot be compared."
        )
        for each in apart
    ]


def _compared(topic: Topic, associations: list[Association]) -> list[Finding]:
    rate = topic.rate
    if not associations:
        return []
    if "matters" not in (top := associations[0]).main:
        detail = f"{_comparison(top)} The model has no intervals, so this could be chance."
        return [Finding(f"In the model, the {rate} varies most with {top.name}.", detail)]
    # Those that the user picked are told first, whatever their evidence. Others need a place in the few.
    picked = [each for each in associations if each.name in topic.wishes.by]
    others = [each for each in associations if each.name not in topic.wishes.by]
    clear, hinted = ([each for each in others if each.verdict == v] for v in ("clear", "suggestive"))
    told = [*picked, *[*clear, *hinted][:_MOST_TOLD]]
    pairs = {
        each.name: (each.main["value"], each.main["reference"])
        for each in told[:_MOST_IN_ABSOLUTE_TERMS]
        if each.verdict == "clear" and each.excludes_one and not topic.ends
    }
    risks = standardised_pairs(
        topic.process, topic.data.block, pairs, topic.start, topic.key_time, topic.model_level
    )
    findings = [_finding(topic, each, risks.get(each.name)) for each in told]
    if more := [each.name for each in clear[_MOST_TOLD:]]:
        findings.append(Finding(f"The {rate} also varies with {series(more, most=25)}."))
    if more := [each.name for each in hinted[max(_MOST_TOLD - len(clear), 0) :]]:
        findings.append(Finding(f"There is weaker evidence for {series(more)}."))
    if rest := [each.name for each in others if each.verdict in ("unclear", "not tested")]:
        detail = "That does not show that there is none: see the intervals in the table."
        findings.append(Finding(f"The {rate} shows no clear link with {series(rest, 'or')}.", detail))
    return findings


def _finding(topic: Topic, each: Association, risks: pd.DataFrame | None) -> Finding:
    if each.verdict == "suggestive":
        detail = f"{_comparison(each)} Allowing for the number of covariates tested, this could be chance."
        return Finding(f"The {topic.rate} may differ with {each.name}.", detail)
    if each.verdict != "clear":
        return Finding(f"The {topic.rate} shows no clear link with {each.name}.", _comparison(each))
    if each.shape is not None and each.main["matters"] and (turn := _turn(each.shape)):
        p = p_value(each.main["plain_p_matters"], prefix=True)
        details = [
            f"No one ratio sums this up: see its shape below{f' ({p})' * bool(p)}.",
            _interaction(each),
        ]
        headline = (
            f"The {topic.rate} is {turn[0]} with {each.name} near {turn[1]}, and {turn[2]} on either side."
        )
    else:
        details = [_comparison(each), _change(topic, each), _interaction(each)]
        details += [] if risks is None else [_in_absolute_terms(topic, each, risks)]
        headline = _headline(each, topic.rate)
    return Finding(headline, " ".join(filter(None, details)))


def _headline(each: Association, rate: str) -> str:
    name, row, lines = each.name, each.main, each.lines.dropna(subset="estimate")
    average = " on average" * each.changes
    if not each.measured and len(lines) > 2:
        steps = np.sign(np.diff(lines["estimate"].to_numpy(float)))
        if not isinstance(row["value"], str) and abs(steps.sum()) == len(steps):
            return f"The {rate} {'rises' if steps[0] > 0 else 'falls'} with {name}."
        low, high = (
            each.label(lines["value"].iloc[k]) for k in np.argsort(lines["estimate"].to_numpy())[[0, -1]]
        )
        return f"The {rate} differs by {name}: it is highest for {high} and lowest for {low}."
    if each.changes and not each.excludes_one:
        return f"The link between {name} and the {rate} changes with time."
    if not each.excludes_one:
        return f"The {rate} varies with {name}, but no one ratio sums it up."
    if each.measured and row["value"] != "missing":
        extent = "" if each.shape is None else _extent(each.shape)
        return f"The {rate} {'rises' if row['hazard_ratio'] > 1 else 'falls'} with {name}{average}{extent}."
    change, than = relative(row["hazard_ratio"])
    if (row["value"], row["reference"]) == (1, 0):
        return f"The {rate} is {change}{average} with {name} {than} without."
    value, reference = each.label(row["value"]), each.label(row["reference"])
    return f"The {rate} is {change}{average} for {name} {value} {than} for {reference}."


def _curve(shape: pd.DataFrame) -> tuple[list[float], "pd.Series[float]"]:
    ordered = shape.sort_values("value", ignore_index=True)
    return ordered["value"].tolist(), ordered["estimate"].apply(np.log)


def _about(value: float, values: list[float]) -> str:
    """To no more digits than a curve over this range can be read to."""
    return setting(round(value, -int(np.floor(np.log10((values[-1] - values[0]) / 5)))))


def _turn(shape: pd.DataFrame) -> tuple[str, str, str] | None:
    """The words for a trough or a peak, and where it lies."""
    values, logs = _curve(shape)
    for heights, extreme, sides in ((logs, "lowest", "higher"), (-logs, "highest", "lower")):
        k = int(heights.argmin())
        less, more = sorted(side.max() - heights[k] for side in (heights[: k + 1], heights[k:]))
        if less > max(np.log(_LEAST_TURN), _TURN_SHARE * more):
            return extreme, _about(values[k], values), sides
    return None


def _extent(shape: pd.DataFrame) -> str:
    """Where most of a rise or fall happens, if not all along."""
    values, logs = _curve(shape)
    if len(values) < 10 or abs(change := logs.iloc[-1] - logs.iloc[0]) < np.log(_LEAST_TURN):
        return ""
    done, reach = ((logs - logs.iloc[0]) / change).to_numpy(), len(values) // 10
    if (steps := done[reach:] - done[:-reach]).max() > _STEP_SHARE and 0 < steps.argmax() < len(steps) - 1:
        return f", mostly in one step at about {_about(values[np.diff(done).argmax() + 1], values)}"
    middle = (values[0] + values[-1]) / 2
    if (ends := values[int(np.argmax(done >= _LEVELLED_SHARE))]) <= middle:
        return f", mostly up to about {_about(ends, values)}"
    begins = values[int(np.flatnonzero(done <= 1 - _LEVELLED_SHARE)[-1])]
    return f", mostly above about {_about(begins, values)}" * (begins >= middle)


def _comparison(each: Association) -> str:
    row, several = each.main, not each.measured and len(each.lines) > 2
    value, reference = each.label(row["value"]), each.label(row["reference"])
    figure, p = with_interval(row, ratio, "hazard_ratio"), p_value(row.get("p", np.nan), prefix=True)
    if several:  # the pair that differs most was picked, so its own p would flatter it
        p = p_value(row.get("plain_p_matters", np.nan), prefix=True)
        tested = f" Over all {len(each.lines)} values, {p}." * bool(p)
        return f"The hazard ratio for {each.name} {value} against {reference} is {figure}.{tested}"
    figure = ", ".join(filter(None, (figure, p)))
    if each.measured and each.excludes_one and row["value"] != "missing":
        change, than = relative(row["hazard_ratio"])
        return f"It is {change} at {value} {than} at {reference}: a hazard ratio of {figure}."
    pair = f" for {value} against {reference}" * (
        each.measured or each.verdict != "clear" or each.changes or not each.excludes_one
    )
    return f"The hazard ratio{pair} is {figure}."


def _change(topic: Topic, each: Association) -> str:
    row = each.main
    return (
        f"The ratio goes from about {ratio(row['early_ratio'])} up to {topic.at(row['early_until'])} "
        f"to about {ratio(row['late_ratio'])} after {topic.at(row['late_from'])}."
    ) * each.changes


def _interaction(each: Association) -> str:
    partner = each.main["interacts_with"]
    partner = partner if isinstance(partner, str) else "other covariates"
    return f"The ratio depends on {partner}." * bool(each.main["interacts"])


def _in_absolute_terms(topic: Topic, each: Association, risks: pd.DataFrame) -> str:
    values, time = (each.main["value"], each.main["reference"]), topic.key_time
    show, word = shown(topic.process.kind.accrued), "at" if each.measured else "for"
    flag = values == (1, 0) and len(each.lines) == 2 and not each.measured
    sides = ["with it", "without"] if flag else [f"{word} {each.label(value)}" for value in values]
    both = [
        f"{with_interval(figure, show)} {side}"
        for (_, figure), side in zip(risks.iterrows(), sides, strict=True)
    ]
    return f"All else equal, the {topic.accrued} {topic.by(time)} is {', against '.join(both)}."
