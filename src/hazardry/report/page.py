"""Putting a report together, and writing it."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from importlib.resources import files
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..answers.excerpt import Excerpt
from ..answers.serving import unwrapped
from ..data.audit import counted
from ..errors import InputError, listing
from ..fitting.estimator import FEW_EVENTS
from ..fitting.remarks import visit_cautions
from ..model.file import replacing
from ..model.process import process_of
from ..parallel import single_threaded_blas
from ..plots.choices import find_covariate
from . import ahead, checks, findings
from .associations import associations_of
from .effect_findings import effect_findings
from .hazards import hazard_sections
from .outcomes import outcome_sections
from .parts import Finding, Section
from .privacy import not_naming, with_scarce_states_unnamed
from .topic import Topic, Wishes
from .wording import series, whole

_SIGNATURE = b'<meta name="generator" content="hazardry'
_MOST_TRANSITIONS = 8  # each takes a section, and a pass over its draws
_log = logging.getLogger(__name__)


def write_report(
    estimator: object,
    X: object,
    y: object = None,
    path: str | os.PathLike[str] = "report.html",
    *,
    title: str = "Hazard report",
    unit: str | None = None,
    subjects: str = "subjects",
    event_name: str | None = None,
    times: ArrayLike | None = None,
    by: str | Sequence[str] = (),
    horizon: ArrayLike | None = None,
    accuracy: bool = True,
    level: float = 0.95,
    notes: Sequence[str] = (),
) -> Path:
    """Write one self-contained HTML file about a fitted model, pipeline or search, and give its path.

    Parameters
    ----------
    X, y : the data that it was fitted to, or a `scan` in place of both.
    path : an earlier report there is replaced, in one step. Any other file is left alone.
    unit : the unit of time, as a plural such as "days". By default, any that the model records.
    subjects, event_name : the reader's words: a plural such as "customers", and a noun such as "churn".
    times : at which risks are stated. By default they are round.
    by : the covariates whose groups are shown. By default, the most important.
    horizon : how far ahead to forecast for those still active.
    accuracy : whether to test the method on held-out subjects, which takes one more fit.
    level : that of the intervals. The model's own need it to have been fitted with `draws`.
    notes : sentences to add to those about the data.
    """
    path = Path(path)
    if os.path.lexists(path) and not is_report(path):
        raise InputError(f"{path} exists and is not a hazardry report. Choose another name, or remove it.")
    groups = [by] if isinstance(by, str) else by
    wishes = Wishes(title, unit, level, notes, subjects, event_name, times, groups, horizon, accuracy)
    page = render(estimator, X, y, wishes)
    with replacing(path) as scratch:
        scratch.write_bytes(page)
    return path


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNATURE in file.read(300)


def render(model: object, X: object, y: object, wishes: Wishes) -> bytes:
    """The page of `write_report`."""
    import jinja2

    estimator, transform = unwrapped(model)
    process = process_of(estimator)
    process.kind.require(process.kind.default, "report of its own")
    _log.info("Drawing the report")
    with single_threaded_blas():
        data, held = _within_reach(Excerpt.of(estimator, transform(X) if transform else X, y))
        for name in wishes.by:
            find_covariate(data, name)
        inner, data, unnamed = with_scarce_states_unnamed(estimator, data)
        competing = (
            bool(process.states) and len({each.labels["from_state"] for each in process.intensities}) == 1
        )
        topic = Topic(
            inner, data, replace(wishes, unit=wishes.unit or process.facts.unit), competing=competing
        )
        found, sections = _contents(topic, after_steps=estimator is not model)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["kind"] = lambda part: type(part).__name__
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        title=wishes.title,
        version=version("hazardry"),
        lead=_lead(topic),
        cautions=_cautions(topic) + held,
        findings=found,
        level=topic.confidence,
        has_covariates=bool(process.encoding.names),
        sections=[*sections, checks.data_section(topic, not_naming(unnamed, wishes.notes))],
    )
    return page.encode("utf-8", "replace")


def _lead(topic: Topic) -> str:
    audit, sampled = topic.process.audit, topic.process.facts.fractional_weights
    subjects, events = (
        (audit.subjects, audit.events) if sampled else (audit.weighted_subjects, audit.weighted_events)
    )
    counted_events = topic.events if events != 1 else topic.events.removesuffix("s")
    return (
        f"{whole(subjects)} {topic.subjects} and {whole(events)} {counted_events}, "
        f"with follow-up to {topic.at(audit.end)}."
    )


def _within_reach(data: Excerpt) -> tuple[Excerpt, list[str]]:
    """With implausible values held at the farthest that an answer takes, and a caution if there were any."""
    x, (low, high) = data.block.x, data.process.plausible
    if not (names := listing(compress(data.process.encoding.names, ((x < low) | (x > high)).any(axis=0)))):
        return data, []
    caution = f"Values of {names} lie far outside the fitted range, and were moved nearer. Check their unit."
    return replace(data, block=replace(data.block, x=np.clip(x, low, high))), [caution]


def _cautions(topic: Topic) -> list[str]:
    process = topic.process
    cautions = process.support.cautions() if process.support else []
    cautions = cautions + visit_cautions(process.facts)
    if process.facts.events < FEW_EVENTS:
        cautions.append(f"With only {counted(process.audit.events, 'event')}, all of this is very uncertain.")
    if not process.has_draws:
        cautions.append("The model was fitted without draws, so its curves have no intervals.")
    if outside := sorted(set(topic.wishes.listed_times.tolist()) - set(topic.given_times.tolist())):
        span = f"from {topic.at(topic.data.span[0])} to {topic.at(process.facts.end)}"
        cautions.append(f"Nothing is stated for {series(map(topic.at, outside))}: follow-up runs {span}.")
    failed = dict.fromkeys(
        name for each in topic.hazards for name in getattr(each.estimator, "failures_", ())
    )
    return cautions + [f"The model's member '{name}' failed, and was left out." for name in failed]


def _contents(topic: Topic, after_steps: bool) -> tuple[list[Finding], list[Section]]:
    hazards = topic.shown_hazards[:_MOST_TRANSITIONS]
    ranked = {each.ends: associations_of(each) for each in hazards}
    found, sections = findings.outcome_findings(topic), outcome_sections(topic, ranked)
    for each in hazards:
        found += findings.timing_findings(each) + effect_findings(each, ranked[each.ends])
        sections += hazard_sections(each, ranked[each.ends])
    if len(hazards) < len(topic.hazards):
        found.append(
            Finding(f"Only the commonest {len(hazards)} of {len(topic.hazards)} transitions are shown.")
        )
    for more, parts in (ahead.forecast(topic), checks.accuracy(topic, after_steps)):
        found, sections = found + more, sections + parts
    return found, [*sections, checks.model_section(hazards)]
