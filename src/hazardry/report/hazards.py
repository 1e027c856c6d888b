"""The sections on one hazard: its ratios, their shapes, and its course in time."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from .. import plots
from ..fitting.estimator import FEW_EVENTS
from ..plots.ratios import ratio_curve
from ..plots.words import per_unit, setting
from .associations import MOST_LISTED, Association
from .parts import THIRD, Gallery, Mark, MarkScale, Part, Picture, Section, TextTable, picture
from .topic import Topic
from .wording import opening, p_value, ratio, whole, with_interval

_MOST_SHAPES, _MOST_CHANGES = 6, 3  # pictures; a transition gets half as many
_MOST_LEVELS = 25  # with more, a category gets a folded table of its own
_SCALE_ENDS = (2, 5, 10, 20)  # ratios: longer intervals run off their cell
_Row = list[str | Mark] | tuple[str | Mark, ...]


def hazard_sections(topic: Topic, associations: list[Association]) -> list[Section]:
    """In one section, if the hazard is one transition of several."""
    tables: list[Part] = [_explanation(topic), *_tables(topic, associations)] if associations else []
    share = 2 if topic.ends else 1
    ratios = [
        *_shapes(topic, associations, _MOST_SHAPES // share),
        *_changes(topic, associations, _MOST_CHANGES // share),
    ]
    name = associations[0].name if associations else None
    if topic.ends:
        audit = topic.process.audit
        events, subjects = whole(audit.weighted_events), whole(audit.weighted_subjects)
        seen = f"Seen {events} times among {subjects} {topic.subjects} at risk."
        seen += " With so few, its estimate is very uncertain." * (audit.events < FEW_EVENTS)
        title = opening(topic.rate) if topic.competing else " → ".join(topic.ends)
        return [Section(title, [seen, *tables, Gallery([*_over_time(topic, name), *ratios])])]
    text = f"This is the hazard: the rate {per_unit(topic.unit)} among the {topic.subjects} still at risk."
    if len(topic.process.encoding.names) > 1:
        text += " Covariates that a plot does not name are held at their mean, or their commonest level."
    pictures = _over_time(topic, name)
    if associations and associations[0].measured:
        caption = f"Pale where fewer than five such {topic.subjects} were at risk."
        pictures.append(picture(f"Over time and {name}", caption, topic.plot(plots.surface, covariate=name)))
    over_time = Section(f"The {topic.rate} over time", [text, Gallery(pictures)])
    return [Section("Covariates", [*tables, Gallery(ratios)]), over_time] if tables else [over_time]


def _over_time(topic: Topic, name: str | None) -> list[Picture]:
    if name is None and topic.process.encoding.names:  # they have only scarce labels
        return []
    draw = topic.plot(plots.hazard_over_time, f"Rate {per_unit(topic.unit)}", covariate=name)
    return [
        picture(
            opening(topic.rate) + f", by {name}" * (name is not None),
            topic.bands(),
            draw,
            *((THIRD, 2.9) if topic.ends else ()),
        )
    ]


def _explanation(topic: Topic) -> str:
    return (
        f"Each hazard ratio compares the {topic.rate} at one value of a covariate with that at its "
        "reference, with the others unchanged: 1 is no difference. A measurement is compared at its 90th and "
        "10th percentiles."
    )


def _shapes(topic: Topic, associations: list[Association], most: int) -> Iterator[Picture]:
    measured = [(each, each.shape) for each in associations if each.shape is not None]
    for each, shape in ([pair for pair in measured if pair[0].worth_a_plot] or measured[:1])[:most]:
        caption = f"Ticks mark every 5% of {topic.subjects}."
        draw = partial(ratio_curve, shape, topic.data, each.column)
        yield picture(f"Hazard ratio by {each.name}", caption, draw, THIRD, 2.9)


def _changes(topic: Topic, associations: list[Association], most: int) -> Iterator[Picture]:
    changing = [each for each in associations if each.changes and each.main["value"] != "missing"]
    for each in changing[:most]:
        value, reference = each.main["value"], each.main["reference"]
        draw = topic.plot(
            plots.hazard_ratio,
            setting={each.name: value},
            reference={each.name: reference},
            extrapolate=True,  # values that were each seen may together make a stratum that was not
        )
        caption = f"{each.label(value)} against {each.label(reference)}, for typical {topic.subjects}."
        yield picture(f"The ratio for {each.name} over time", caption, draw, THIRD, 2.9)


def _tables(topic: Topic, associations: list[Association]) -> list[TextTable]:
    listed, tested = associations[:MOST_LISTED], "matters" in associations[0].main
    ratios = pd.concat([each.lines.filter(["estimate", "lower", "upper"]) for each in listed]).to_numpy(float)
    farthest = np.nanmax(np.maximum(ratios, 1 / ratios.clip(1e-9)))
    end = next((each for each in _SCALE_ENDS if farthest <= each), _SCALE_ENDS[-1])
    header: list[str | MarkScale] = ["", opening(topic.subjects), "Events", "Hazard ratio"]
    header += [MarkScale((f"{1 / end:g}", "1", f"{end:g}")), *("p", "Evidence") * tested]
    rows: list[_Row] = []
    folded = []
    for each in listed:
        own = list(_lines(topic, each, np.log(end)))
        head: list[str | Mark] = [each.name, "", "", "", "", *(_evidence(topic, each) if tested else ())]
        if len(own) > _MOST_LEVELS:
            folded.append(TextTable(f"All {len(own):,} levels of {each.name}", header, own, folded=True))
            head[3], own = "by level below", []
        rows += [head, *own]
    if not any(row[1] for row in rows):  # measurements have no counts
        header, rows = [header[0], *header[3:]], [row[:1] + row[3:] for row in rows]  # type: ignore[operator]
    note = (
        "Beside a covariate's name, p tests it as a whole. Evidence is clear if it survives allowing for the "
        "number of covariates, and suggestive if it does only on its own."
    )
    some = f" (the first {MOST_LISTED} of {len(associations):,})" * (len(associations) > MOST_LISTED)
    return [TextTable(f"The most important first{some}", header, rows, note * tested), *folded]


def _evidence(topic: Topic, each: Association) -> tuple[str, str]:
    row, words = each.main, [each.verdict]
    if each.changes:
        words.append(f"changes with time ({p_value(row['plain_p_changes'], prefix=True)})")
    if row["interacts"]:
        partner = row["interacts_with"] if isinstance(row["interacts_with"], str) else "others"
        words.append(f"depends on {partner} ({p_value(row['plain_p_interacts'], prefix=True)})")
    return p_value(row["plain_p_matters"]), "; ".join(words)


def _lines(topic: Topic, each: Association, widest: float) -> Iterator[_Row]:
    block, reference, tested = topic.data.block, each.main["reference"], "matters" in each.main
    column = block.x[:, each.column]
    for _, line in each.lines.iterrows():
        label, is_reference = setting(line["value"]), line["value"] == reference
        if each.measured and label != "missing":
            if is_reference:
                continue
            label, counts = f"{each.label(line['value'])} against {each.label(reference)}", ("", "")
        else:
            own = block.take(np.isnan(column) if np.isnan(line["code"]) else column == line["code"])
            counts = whole(own.weight[own.opens].sum()), whole(own.weight[own.event].sum())
        if np.isnan(line["estimate"]):
            yield label, *counts, "not comparable", "", *("", "") * tested
            continue
        ends = line.reindex(["lower", "estimate", "upper"]).astype(float).fillna(line["estimate"])
        mark = Mark(*(np.log(ends.clip(1e-9)) / (2 * widest) + 0.5).clip(0, 1))
        text = "reference" if is_reference else with_interval(line, ratio)
        yield (
            label,
            *counts,
            text,
            mark,
            *("" if is_reference else p_value(line.get("p", np.nan)), "") * tested,
        )
