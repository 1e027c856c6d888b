"""The section on what happened over time: to everyone, and in groups."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .. import plots
from ..answers.observed import observed_table
from ..arrays import Floats
from ..data.block import Block
from ..methods.cox_dirichlet.estimator import CoxDirichlet
from ..plots.choices import IN_A_YEAR, curve_names, find_covariate, groups
from ..plots.style import split
from ..plots.words import literal, number
from .associations import Association
from .parts import HALF, WHOLE, Gallery, Part, Picture, Section, TextTable, picture
from .topic import Topic
from .wording import opening, shown, whole, with_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STATES, _MOST_CAUSES, _MOST_SPLITS, _MOST_GROUPS = 8, 4, 3, 12  # what a page holds legibly
_PLOTS = {"survival": plots.survival, "expected_count": plots.expected_count, "state": plots.states}


def outcome_sections(topic: Topic, ranked: Mapping[tuple[str, ...], list[Association]]) -> list[Section]:
    """`ranked` has each hazard's associations, by its `ends`."""
    what = topic.process.kind.default
    splits = {ends: _splits(topic, each) for ends, each in ranked.items()}
    title = {"survival": f"Time to {topic.event}", "state": "States over time"}.get(
        what, f"{topic.events} over time"
    )
    overall: list[Part] = [*_shown_span(topic), Gallery([_overall(topic)]), _observed_table(topic)]
    if topic.process.states:
        counts = [
            (" → ".join(each.ends), whole(audit.weighted_subjects), whole(audit.weighted_events))
            for each in topic.hazards
            for audit in [each.process.audit]
        ]
        overall.append(
            TextTable("Transitions", ("", f"{opening(topic.subjects)} at risk", "Times seen"), counts)
        )
    return [
        Section(opening(title), overall),
        *([_group_section(topic, splits)] if any(splits.values()) else []),
    ]


def _splits(topic: Topic, associations: list[Association]) -> list[str]:
    """The covariates to group by: those asked for, or the first that stay fixed and have some evidence."""
    covariates = {each.name: each for each in topic.process.encoding.covariates}
    fixed = [each for each in associations if not covariates[each.name].changes]
    chosen = [each.name for each in [each for each in fixed if each.worth_a_plot][:_MOST_SPLITS] or fixed[:1]]
    return [
        name
        for name in topic.wishes.by or chosen
        if len(groups(topic.data, find_covariate(topic.data, name)[0])) > 1
    ]


def _curves(
    topic: Topic, plot: Callable[..., "Axes"], label: str, **options: object
) -> Callable[["Axes"], None]:
    def draw(ax: "Axes") -> None:
        topic.plot(plot, **options)(ax)
        _, late, start = ax.get_ylabel().partition(" from ")  # a group may start later than the whole
        ax.set_ylabel(literal(label, 40) + late + start)
        if not topic.process.facts.recurrent:
            ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")

    return draw


def _quantity(topic: Topic) -> str:
    if topic.process.states:
        return f"Share of {topic.subjects}"
    if topic.process.facts.recurrent:
        return opening(topic.accrued)
    return f"Free of {topic.event}" if topic.wishes.event_name else "Survival"


def _overall(topic: Topic) -> Picture:
    what = topic.process.kind.default
    thin = "the steps" if topic.data.block.lower is None else "thin lines"
    caption = (
        f"Thick lines are what the model expects of these {topic.subjects}, and {thin} are what was observed "
        f"({curve_names(topic.data, what)[1]}). {topic.bands()}"
    )
    name, plot = f"All {topic.subjects}", _PLOTS[what]
    if isinstance(topic.estimator, CoxDirichlet):
        name, plot = "Prior, posterior and Kaplan-Meier", plots.prior_posterior
        caption = (
            "The prior is the belief before the data, the posterior that after them, and Kaplan-Meier the "
            f"data alone. {topic.bands('credible interval')}"
        )
    return picture(
        name, caption, _curves(topic, plot, _quantity(topic)), WHOLE, 4.4 if topic.process.states else 3.8
    )


def _observed(topic: Topic, block: Block, what: str, times: Floats) -> pd.DataFrame:
    return observed_table(topic.process, block, what, times, topic.level, given=topic.start)


def _observed_table(topic: Topic) -> TextTable:
    process = topic.process
    what = "state" if process.states else process.kind.accrued
    seen = _observed(topic, topic.data.block, what, topic.times)
    names = [name or opening(topic.accrued) for name, _ in split(seen)][:_MOST_STATES]
    rows = [
        (
            number(part["time"].iloc[0], 6),
            whole(part["at_risk"].sum()),
            *(with_interval(row, shown(what)) for _, row in part[: len(names)].iterrows()),
        )
        for _, part in seen.dropna(subset="estimate").groupby("time")
    ]
    method = curve_names(topic.data, process.kind.default)[1]
    caption = f"As observed ({method})" + f", from {topic.at(topic.start)}" * (topic.start > 0)
    counts = "At risk" if topic.data.block.lower is None else "Known to be at risk"
    return TextTable(caption, (opening(topic.unit or "time"), counts, *names), rows)


def _shown_span(topic: Topic) -> list[str]:
    last, end = max(topic.data.span[1], topic.times[-1]), topic.process.facts.end
    if last > end - 0.02 * (end - topic.process.facts.origin):
        return []
    return [
        f"Follow-up runs to {topic.at(end)}. The plots stop at {topic.at(last)}, when few are left at risk."
    ]


def _group_section(topic: Topic, splits: Mapping[tuple[str, ...], list[str]]) -> Section:
    text = (
        "The groups may differ in other ways too, which the hazard ratios further down allow for. As above, "
        "thick lines are the model's, and the rest is as observed."
    )
    by_state: dict[str | None, list[str]] = {}
    for ends, names in splits.items():
        if names:
            by_state.setdefault(ends[1] if ends else None, names)
    left, pictures, tables = {each.ends[0] for each in topic.hazards if each.ends}, [], []
    for state, names in list(by_state.items())[:_MOST_CAUSES]:
        label, options = _quantity(topic), {}
        if state is not None:
            label, options = f"{'Share in' if state in left else 'Incidence of'} '{state}'", {"state": state}
        for name in names[: len(topic.wishes.by) or (2 if state is None else 1)]:
            draw = _curves(topic, _PLOTS[topic.process.kind.default], label, by=name, level=None, **options)
            pictures.append(picture(f"{label}, by {name}", "", draw, HALF, 4.2))
        tables.append(_group_table(topic, names, state))
    return Section("By group", [text, Gallery(pictures), *tables])


def _group_table(topic: Topic, names: list[str], state: str | None) -> TextTable:
    """The incidence of the event, or of entering this state."""
    data, what, (length, unit) = topic.data, topic.process.kind.accrued, _exposure_unit(topic)
    rows: list[list[str] | tuple[str, ...]] = []
    for name in names:
        rows.append([name])
        for label, own in groups(data, find_covariate(data, name)[0], _MOST_GROUPS).items():
            if (block := data.block.take(own)).stop.max() <= topic.start:
                continue
            seen, event = _observed(topic, block, what, topic.told_times), block.event
            if state is not None:
                seen = seen[seen["state"] == state]
                event = event & (block.to_state == topic.process.states.index(state))
            events, exposure = block.weight[event].sum(), float(block.weight @ (block.stop - block.start))
            counts = whole(block.weight[block.opens].sum()), whole(events), number(length * events / exposure)
            rows.append((label, *counts, *(with_interval(row, shown(what)) for _, row in seen.iterrows())))
    times = (opening(topic.by(time)) for time in topic.told_times)
    caption = opening(topic.accrued) + f" of '{state}'" * (state is not None)
    return TextTable(
        caption,
        ("", opening(topic.subjects), "Events", f"Per {unit}", *times),
        rows,
        "Rates count only the time spent at risk.",
    )


def _exposure_unit(topic: Topic) -> tuple[float, str]:
    """A round length of time at risk, in which there are usually from 1 to 100 events, and its name."""
    size = IN_A_YEAR.get(topic.unit or "", 1.0)
    count = 100.0 ** np.ceil(-np.log10(topic.process.facts.crude_rate * size) / 2)
    name = "years" if topic.unit in IN_A_YEAR else topic.unit or "time units"
    return (
        size * count,
        f"{number(count)} {name}" if count != 1 else name.removesuffix("s"),
    )
