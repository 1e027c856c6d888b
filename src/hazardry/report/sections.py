"""The sections that follow the findings."""

from dataclasses import replace
from functools import partial

import pandas as pd

from .. import plots
from ..answers.observed import observed_table
from ..answers.overlays import curve_start
from ..data.audit import counted
from ..fitting.estimator import FEW_EVENTS
from ..methods.cox_dirichlet.estimator import CoxDirichlet
from ..methods.projection.estimator import ProjectionHazard
from ..model.process import Fitted
from ..plots.choices import curve_names, round_times
from ..plots.ratios import forest
from ..plots.style import split
from ..plots.words import number, per_unit, setting
from .findings import has_direction, shown, verdict
from .parts import HALF, WHOLE, Picture, Section, TextTable, picture, ratio, with_interval
from .topic import Topic

_MOST_PLOTTED, _MOST_LISTED, _MOST_STATES_LISTED = 12, 30, 8  # what a page holds legibly
_SIZEABLE = 0.05  # a standard deviation of the log hazard: by judgement, the least that shows in a plot
# For each curve of outcomes: its section's title, its column's heading, and its plot.
_OUTCOMES = {
    "survival": ("Survival", "Still event-free", plots.survival),
    "expected_count": ("Events over time", "Events per subject", plots.expected_count),
    "state": ("States over time", "", plots.states),
}


def outcome_section(topic: Topic) -> Section:
    what = topic.process.kind.default
    (title, heading, plot), (quantity, method) = _OUTCOMES[what], curve_names(topic.data, what)
    thin = "the steps" if topic.data.block.lower is None else "thin lines"
    caption = (
        f"Thick lines are what the model expects of these subjects, and {thin} are what was observed "
        f"({method}). {topic.bands()}"
    )
    name, draw = f"{quantity}, all subjects", topic.plot(plot)
    if isinstance(topic.estimator, CoxDirichlet):
        name, draw = "Prior, posterior and Kaplan-Meier", topic.plot(plots.prior_posterior)
        caption = (
            "The prior is the belief before the data, the posterior that after them, and Kaplan-Meier the "
            f"data alone. {topic.bands('credible interval')}"
        )
    moves = [each for each in topic.hazards if each.ends]
    pictures = [picture(name, caption, draw, *((WHOLE, 4.8) if moves else (HALF, 4.2)))]
    for name in [] if moves else topic.hazards[0].effects["covariate"][:1]:
        caption = "The same in groups, which may differ in other ways too."
        pictures.append(picture(f"{quantity} by {name}", caption, topic.plot(plot, by=name), height=4.2))
    grids = [_observed_grid(topic, what, heading)]
    if moves:
        rows = [
            (" → ".join(m.ends), f"{m.process.audit.subjects:,}", f"{m.process.audit.events:,}")
            for m in moves
        ]
        grids.append(TextTable("Transitions", ("Transition", "Subjects at risk", "Times seen"), rows))
    return Section(title, _shown_span(topic), pictures=pictures, grids=grids)


def _observed_grid(topic: Topic, what: str, heading: str) -> TextTable:
    first, last = topic.data.span
    start, times = curve_start(topic.process, first), round_times(first, last)
    seen = observed_table(
        topic.process, topic.data.block, what, times[times > first], topic.level, given=start
    )
    names = [name or heading for name, _ in split(seen)][:_MOST_STATES_LISTED]
    rows = [
        (
            number(part["time"].iloc[0], 6),
            f"{part['at_risk'].sum():,.0f}",
            *(with_interval(row, shown(what)) for _, row in part[: len(names)].iterrows()),
        )
        for _, part in seen.dropna(subset="estimate").groupby("time")
    ]
    caption = f"As observed ({curve_names(topic.data, what)[1]})" + f", from {topic.at(start)}" * (start > 0)
    counts = "At risk" if topic.data.block.lower is None else "Known to be at risk"
    return TextTable(caption, ((topic.unit or "time").capitalize(), counts, *names), rows)


def _shown_span(topic: Topic) -> list[str]:
    last, end = topic.data.span[1], topic.process.facts.end
    if last > end - 0.02 * (end - topic.process.facts.origin):
        return []
    return [
        f"Follow-up runs to {topic.at(end)}. The plots stop at {topic.at(last)}, when few are left at risk."
    ]


def _rate_over_time(topic: Topic) -> Picture:
    name = next(iter(topic.effects["covariate"]), None)
    title = f"The {topic.process.kind.rate} over time" + f", by {name}" * (name is not None)
    return picture(title, topic.bands(), topic.plot(plots.hazard_over_time, covariate=name))


def hazard_section(topic: Topic) -> Section:
    rate, table, names = topic.rate, topic.effects, list(topic.effects["covariate"])
    text = f"The {rate} is the number of events {per_unit(topic.unit)} for one subject who is still at risk."
    if len(names) > 1:
        text += " Covariates that a plot does not name are held at their mean, or their commonest level."
    pictures = [_rate_over_time(topic)]
    if names:
        caption = "Pale where fewer than five such subjects were at risk."
        draw = topic.plot(plots.surface, covariate=names[0])
        pictures.append(picture(f"The {rate} over time and {names[0]}", caption, draw))
    # A slice shows the shape of an effect, which one ratio cannot.
    for name in [*names[:1], *(row["covariate"] for _, row in table[1:4].iterrows() if _has_evidence(row))]:
        draw = topic.plot(plots.hazard_over_covariate, covariate=name)
        pictures.append(picture(f"The {rate} against {name}, at fixed times", topic.bands(), draw))
    return Section(f"The {rate}", [text], pictures=pictures)


def _has_evidence(row: pd.Series) -> bool:
    """Without draws there are no tests, so a sizeable effect stands in."""
    return bool(verdict(row) != "unclear" and row["importance"] > _SIZEABLE) or bool(
        row.get("matters", False)
    )


def effects_grid(topic: Topic) -> TextTable:
    table = topic.effects
    rows = [
        (
            row["covariate"],
            f"{setting(row['value'])} against {setting(row['reference'])}",
            with_interval(row, ratio, "hazard_ratio"),
            f"{ratio(row['early_ratio'])} up to {topic.at(row['early_until'])}",
            f"{ratio(row['late_ratio'])} after {topic.at(row['late_from'])}",
            verdict(row),
        )
        for _, row in table.dropna(subset="hazard_ratio").head(_MOST_LISTED).iterrows()
    ]
    some = f" (the first {_MOST_LISTED} of {len(table):,})" * (len(table) > _MOST_LISTED)
    header = ("Covariate", "Comparison", "Ratio", "Early", "Late", "Evidence")
    return TextTable(f"Covariates, the most important first{some}", header, rows)


def ratio_pictures(topic: Topic, count: int) -> list[Picture]:
    """Ratios over time for the first few covariates that have some evidence, or else for the first."""
    rows = [row for _, row in topic.effects.iterrows() if "missing" not in (row["value"], row["reference"])]
    told = [row for row in rows if _has_evidence(row) and has_direction(row)] or rows[:1]
    return [
        picture(
            f"{row['covariate']}: {setting(row['value'])} against {setting(row['reference'])}, over time",
            "The ratio for a typical subject. " + topic.bands(),
            topic.plot(
                plots.hazard_ratio,
                setting={row["covariate"]: row["value"]},
                reference={row["covariate"]: row["reference"]},
                extrapolate=True,  # values that were each seen may together make a stratum that was not
            ),
        )
        for row in told[:count]
    ]


def effects_section(topic: Topic) -> Section:
    top = topic.effects.head(_MOST_PLOTTED)
    text = (
        f"Each ratio compares the {topic.rate} at two values of one covariate, with the others "
        "unchanged: 1 is no difference. A measurement is compared at its 90th and 10th percentiles, and a "
        "category at its most different level and its reference."
    )
    if topic.process.has_draws:
        text += (
            ' Evidence is "clear" if it survives allowing for all the comparisons made, and "suggestive" if '
            "only the one interval leaves out 1."
        )
    overview = picture(
        "Ratios averaged over time", "", partial(forest, top, topic.process.kind), WHOLE, 0.9 + 0.3 * len(top)
    )
    pictures = [overview] * (len(top) > 1) + ratio_pictures(topic, 4)
    return Section("Covariates", [text], pictures=pictures, grids=[effects_grid(topic)])


def transition_section(topic: Topic) -> Section:
    audit = topic.process.audit
    seen = f"Seen {counted(audit.events, 'time')} among {counted(audit.subjects, 'subject')} at risk."
    if audit.events < FEW_EVENTS:
        seen += " With so few, its estimate is very uncertain."
    model = model_section(topic.estimator)
    return replace(
        model,
        title=" → ".join(topic.ends),
        text=[f"{seen} Its model is {model.text[0]}"],
        pictures=[_rate_over_time(topic), *ratio_pictures(topic, 1)],
        grids=[effects_grid(topic)] if len(topic.effects) else [],
    )


def hazard_sections(topic: Topic) -> list[Section]:
    """On one hazard: in short if it is one transition of several."""
    if topic.ends:
        return [transition_section(topic)]
    covariates = [effects_section(topic)] if len(topic.effects) else []
    return [*covariates, hazard_section(topic), model_section(topic.estimator)]


def model_section(estimator: Fitted) -> Section:
    """The estimator's own summary, with an aggregate's weights as bars."""
    first, *lines = estimator.summary().splitlines()
    shares = sorted(
        getattr(estimator.model_.intensities[0].model.fit, "shares", ()), key=lambda share: -share.weight
    )
    weights = {f"{s.description} ({s.name})": s.weight for s in shares if s.weight >= 0.005}
    untold = [line for line in lines if not any(member in line for member in weights)]
    return Section("The model", [first], untold, weights=weights)


def checks_section(topic: Topic) -> Section:
    pictures = []
    if topic.process.encoding.names:
        caption = (
            "Subjects in up to five groups, from low predictions to high. Points near the line agree. "
            "On the data used for the fit, agreement looks better than it would on new data."
        )
        pictures.append(picture("Predicted against observed", caption, topic.plot(plots.calibration)))
    if isinstance(topic.estimator, ProjectionHazard):
        caption = "Larger models fit more closely, and pay a larger penalty. The lowest sum is chosen."
        pictures.append(
            picture("The choice of dimensions", caption, partial(plots.selection, topic.estimator))
        )
    return Section("Checks", pictures=pictures)


def audit_section(topic: Topic, notes: list[str]) -> Section:
    audit, data = topic.process.audit, topic.data
    rows = [(name, text.replace("time units", topic.unit or "time units")) for name, text in audit.table()]
    if not data.complete:
        notes = [
            *notes,
            "The plots and observed figures come from a weighted sample of "
            f"{counted(len(data.block), 'row')}, so their intervals are wider than all the data would give.",
        ]
    return Section("The data", points=[*audit.notes, *notes], grids=[TextTable("", (), rows)])
