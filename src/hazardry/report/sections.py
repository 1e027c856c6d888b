"""The sections that follow the findings."""

from dataclasses import replace
from functools import partial
from typing import Any

from .. import plots
from ..answers.aalen_johansen import aalen_johansen
from ..answers.empirical import count_table, survival_table
from ..answers.excerpt import Excerpt
from ..answers.risk_sets import after
from ..data.audit import Audit, counted
from ..fitting.estimator import FEW_EVENTS
from ..plots.choices import has_draws, round_times, time_span
from ..plots.ratios import forest
from ..plots.words import number, per_unit, rate_name, setting
from .findings import has_direction, verdict
from .parts import WHOLE, Picture, Section, TextTable, Wording, percent, picture, ratio

_MOST_PLOTTED = 12
_MOST_LISTED = 30
_SIZEABLE = 0.05  # a standard deviation of the log hazard
_MOST_STATES_LISTED = 8


def _bands(data: Excerpt, wording: Wording, kind: str = "interval") -> str:
    return f"With {percent(wording.level)} {kind}s at each point." if has_draws(data.model) else ""


def outcome_section(estimator: Any, data: Excerpt, table: Any, wording: Wording) -> Section:
    recurrent, options = data.model.facts.recurrent, wording.options
    draw = partial(plots.expected_count if recurrent else plots.survival, estimator, data, **options)
    title, observed = ("Events per subject", "Nelson-Aalen") if recurrent else ("Survival", "Kaplan-Meier")
    caption = (
        f"The thick line is what the model expects of these subjects, and the steps are what was observed "
        f"({observed}). {_bands(data, wording)}"
    )
    if hasattr(estimator, "predict_prior_survival"):
        caption = (
            "The prior is the belief before the data, the posterior that after them, and Kaplan-Meier the "
            f"data alone. {_bands(data, wording, 'credible interval')}"
        )
        whole = partial(plots.prior_posterior, estimator, data, **options)
        pictures = [picture("Prior, posterior and Kaplan-Meier", caption, whole, height=4.2)]
    else:
        pictures = [picture(f"{title}, all subjects", caption, draw, height=4.2)]
    if len(table):
        name = table["covariate"][0]
        caption = "The same in groups, which may differ in other ways too."
        pictures.append(picture(f"{title} by {name}", caption, partial(draw, by=name), height=4.2))
    first, last = time_span(data)
    times = round_times(first, last)
    seen = (count_table if recurrent else survival_table)(
        after(data.block, first), times[times > first], wording.level
    )
    rows = [
        (
            number(row["time"], 6),
            f"{row['at_risk']:,.0f}",
            wording.estimate(row, number if recurrent else percent),
        )
        for _, row in seen.dropna(subset="estimate").iterrows()
    ]
    header = (_time_header(wording), "At risk", title if recurrent else "Still event-free")
    grid = TextTable(f"As observed ({observed})" + f", from {wording.at(first)}" * (first > 0), header, rows)
    return Section(
        "Events over time" if recurrent else "Survival",
        _shown_span(data, wording),
        pictures=pictures,
        grids=[grid],
    )


def _time_header(wording: Wording) -> str:
    return wording.unit.capitalize() if wording.unit else "Time"


def _shown_span(data: Excerpt, wording: Wording) -> list[str]:
    last, end = time_span(data)[1], data.model.facts.end
    if last > end - 0.02 * (end - data.model.facts.origin):
        return []
    return [
        f"Follow-up runs to {wording.at(end)}. "
        f"The plots stop at {wording.at(last)}, when few are left at risk."
    ]


def states_section(estimator: Any, data: Excerpt, wording: Wording) -> Section:
    caption = (
        "Thick lines are the model's, averaged over the subjects, and the steps are what was observed "
        f"(Aalen-Johansen). {_bands(data, wording)}"
    )
    draw = partial(plots.states, estimator, data, level=wording.level, unit=wording.unit)
    first, last = time_span(data)
    times, states = round_times(first, last), estimator.states_[:_MOST_STATES_LISTED]
    seen = aalen_johansen(data.y, times[times > first], level=wording.level).dropna(subset="probability")
    rows = []
    for time, part in seen.groupby("time"):
        shares = {row["state"]: wording.estimate(row, percent, "probability") for _, row in part.iterrows()}
        rows.append((number(time, 6), *(shares.get(state, "") for state in states)))
    moves = [
        (f"{origin} → {target}", f"{each.audit_.subjects:,}", f"{each.audit_.events:,}")
        for (origin, target), each in estimator.estimators_.items()
    ]
    return Section(
        "States over time",
        _shown_span(data, wording),
        pictures=[picture("The chance of being in each state", caption, draw, WHOLE, 4.8)],
        grids=[
            TextTable("As observed (Aalen-Johansen)", (_time_header(wording), *states), rows),
            TextTable("Transitions", ("Transition", "Subjects at risk", "Times seen"), moves),
        ],
    )


def _rate_over_time(estimator: Any, data: Excerpt, name: str | None, wording: Wording) -> Picture:
    return picture(
        f"The {rate_name(data.model.facts.recurrent)} over time" + f", by {name}" * (name is not None),
        _bands(data, wording),
        partial(plots.hazard_over_time, estimator, data, covariate=name, **wording.options),
    )


def hazard_section(estimator: Any, data: Excerpt, table: Any, wording: Wording) -> Section:
    rate, names = rate_name(data.model.facts.recurrent), list(table["covariate"])
    text = (
        f"The {rate} is the number of events {per_unit(wording.unit)} for one subject who is still at risk."
    )
    if len(names) > 1:
        text += " Covariates that a plot does not name are held at their mean, or their commonest level."
    pictures = [_rate_over_time(estimator, data, names[0] if names else None, wording)]
    if names:
        caption = "Pale where fewer than five such subjects were at risk."
        draw = partial(plots.surface, estimator, data, covariate=names[0], unit=wording.unit)
        pictures.append(picture(f"The {rate} over time and {names[0]}", caption, draw))
    # A slice shows the shape of an effect, which one ratio cannot.
    for name in [*names[:1], *(row["covariate"] for _, row in table[1:4].iterrows() if _has_evidence(row))]:
        draw = partial(plots.hazard_over_covariate, estimator, data, covariate=name, **wording.options)
        pictures.append(picture(f"The {rate} against {name}, at fixed times", _bands(data, wording), draw))
    return Section(f"The {rate}", [text], pictures=pictures)


def _has_evidence(row: Any) -> bool:
    """Without draws there are no tests, so a sizeable effect stands in."""
    return bool(verdict(row) != "unclear" and row["importance"] > _SIZEABLE) or bool(
        row.get("matters", False)
    )


def effects_grid(table: Any, wording: Wording) -> TextTable:
    rows = [
        (
            row["covariate"],
            f"{setting(row['value'])} against {setting(row['reference'])}",
            wording.estimate(row, ratio, "hazard_ratio"),
            ratio(row["early_ratio"]),
            ratio(row["late_ratio"]),
            verdict(row),
        )
        for _, row in table.head(_MOST_LISTED).iterrows()
    ]
    early, late = (wording.at(table[column][0]) for column in ("early_until", "late_from"))
    some = f" (the first {_MOST_LISTED} of {len(table):,})" * (len(table) > _MOST_LISTED)
    header = ("Covariate", "Comparison", "Ratio", f"Up to {early}", f"After {late}", "Evidence")
    return TextTable(f"Covariates, the most important first{some}", header, rows)


def ratio_pictures(estimator: Any, data: Excerpt, table: Any, wording: Wording, count: int) -> list[Picture]:
    """Ratios over time for the first few covariates that have some evidence, or else for the first."""
    rows = [row for _, row in table.iterrows() if "missing" not in (row["value"], row["reference"])]
    told = [row for row in rows if _has_evidence(row) and has_direction(row)] or rows[:1]
    return [
        picture(
            f"{row['covariate']}: {setting(row['value'])} against {setting(row['reference'])}, over time",
            "The ratio for a typical subject. " + _bands(data, wording),
            partial(
                plots.hazard_ratio,
                estimator,
                data,
                setting={row["covariate"]: row["value"]},
                reference={row["covariate"]: row["reference"]},
                level=wording.level,
                unit=wording.unit,
            ),
        )
        for row in told[:count]
    ]


def effects_section(estimator: Any, data: Excerpt, table: Any, wording: Wording) -> Section:
    recurrent, top = data.model.facts.recurrent, table.head(_MOST_PLOTTED)
    text = (
        f"Each ratio compares the {rate_name(recurrent)} at two values of one covariate, with the others "
        "unchanged: 1 is no difference. A measurement is compared at its 90th and 10th percentiles, and a "
        "category at its most different and its commonest level."
    )
    if has_draws(data.model):
        text += (
            ' Evidence is "clear" if it survives allowing for all the comparisons made, and "suggestive" if '
            "only the one interval leaves out 1."
        )
    overview = picture(
        "Ratios averaged over time", "", partial(forest, top, recurrent), WHOLE, 0.9 + 0.3 * len(top)
    )
    pictures = [overview] * (len(table) > 1) + ratio_pictures(estimator, data, table, wording, 4)
    return Section("Covariates", [text], pictures=pictures, grids=[effects_grid(table, wording)])


def transition_section(title: str, estimator: Any, data: Excerpt, table: Any, wording: Wording) -> Section:
    audit, name = estimator.audit_, table["covariate"][0] if len(table) else None
    seen = f"Seen {counted(audit.events, 'time')} among {counted(audit.subjects, 'subject')} at risk."
    if audit.events < FEW_EVENTS:
        seen += " With so few, its estimate is very uncertain."
    model = model_section(estimator)
    return replace(
        model,
        title=title,
        text=[f"{seen} Its model is {model.text[0]}"],
        pictures=[
            _rate_over_time(estimator, data, name, wording),
            *ratio_pictures(estimator, data, table, wording, 1),
        ],
        grids=[effects_grid(table, wording)] if name else [],
    )


def model_section(estimator: Any) -> Section:
    """The estimator's own summary, with an aggregate's weights as bars."""
    first, *lines = estimator.summary().splitlines()
    shares = sorted(getattr(estimator.model_.fit, "shares", ()), key=lambda share: -share.weight)
    weights = {f"{s.description} ({s.name})": s.weight for s in shares if s.weight >= 0.005}
    untold = [line for line in lines if not any(member in line for member in weights)]
    return Section("The model", [first], untold, weights=weights)


def checks_section(estimator: Any, data: Excerpt, wording: Wording) -> Section:
    pictures = []
    if data.model.encoding.names:
        caption = (
            "Subjects in up to five groups, from low predictions to high. Points near the line agree. "
            "On the data used for the fit, agreement looks better than it would on new data."
        )
        draw = partial(plots.calibration, estimator, data, **wording.options)
        pictures.append(picture("Predicted against observed", caption, draw))
    if hasattr(estimator, "selection_"):
        caption = "Larger models fit more closely, and pay a larger penalty. The lowest sum is chosen."
        pictures.append(picture("The choice of dimensions", caption, partial(plots.selection, estimator)))
    return Section("Checks", pictures=pictures)


def audit_section(audit: Audit, data: Excerpt, notes: list[str], wording: Wording) -> Section:
    rows = [(name, text.replace("time units", wording.unit or "time units")) for name, text in audit.table()]
    if not data.complete:
        notes = [
            *notes,
            f"The plots and observed figures come from a weighted sample of {counted(len(data.x), 'row')}, "
            "so their own intervals are wider than all the data would give.",
        ]
    return Section("The data", points=[*audit.notes, *notes], grids=[TextTable("", (), rows)])
