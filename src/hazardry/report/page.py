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

from ..answers.excerpt import Excerpt
from ..data.audit import counted
from ..errors import InputError, check_level, listing
from ..fitting.estimator import FEW_EVENTS
from ..fitting.remarks import visit_cautions
from ..model.file import replacing
from ..model.process import Fitted, process_of
from ..parallel import single_threaded_blas
from . import findings, sections
from .parts import Finding, Section, percent
from .topic import Topic

_SIGNATURE = b'<meta name="generator" content="hazardry'
_MOST_TRANSITIONS = 8  # each takes a section, and a pass over its draws
_log = logging.getLogger(__name__)


def write_report(
    estimator: Fitted,
    X: object,
    y: object = None,
    path: str | os.PathLike[str] = "report.html",
    *,
    title: str = "Hazard report",
    unit: str | None = None,
    level: float = 0.95,
    notes: Sequence[str] = (),
) -> Path:
    """Write one self-contained HTML file about a fitted estimator or `MultiState`, and give its path.

    Parameters
    ----------
    X, y : the data that it was fitted to, or a `scan` in place of both.
    path : an earlier report there is replaced, in one step. Any other file is left alone.
    unit : the unit of time, as a plural such as "days".
    level : that of the intervals. The model's own need it to have been fitted with `draws`.
    notes : sentences to add to those about the data.
    """
    path = Path(path)
    if os.path.lexists(path) and not is_report(path):
        raise InputError(f"{path} exists and is not a hazardry report. Choose another name, or remove it.")
    page = render(estimator, X, y, title, unit, level, notes)
    with replacing(path) as scratch:
        scratch.write_bytes(page)
    return path


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNATURE in file.read(300)


def render(
    estimator: Fitted, X: object, y: object, title: str, unit: str | None, level: float, notes: Sequence[str]
) -> bytes:
    """The page of `write_report`."""
    import jinja2

    kind = process_of(estimator).kind
    kind.require(kind.default, "report of its own")
    _log.info("Drawing the report")
    with single_threaded_blas():
        data, held = _within_reach(Excerpt.of(estimator, X, y))
        topic = Topic(estimator, data, unit, check_level(level))
        found, parts = _contents(topic)
    audit, noun = topic.process.audit, "transition" if topic.hazards[0].ends else "event"
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        title=title,
        version=version("hazardry"),
        lead=f"{counted(audit.subjects, 'subject')} and {counted(audit.events, noun)}, "
        f"with follow-up to {topic.at(audit.end)}.",
        cautions=_cautions(topic) + held,
        findings=found,
        level=percent(level),
        has_covariates=bool(topic.process.encoding.names),
        sections=[*parts, sections.audit_section(topic, list(notes))],
    )
    return page.encode("utf-8", "replace")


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
        cautions.append("The model was fitted without draws, so its curves and ratios have no intervals.")
    failed = dict.fromkeys(
        name for each in topic.hazards for name in getattr(each.estimator, "failures_", ())
    )
    return cautions + [f"The model's member '{name}' failed, and was left out." for name in failed]


def _contents(topic: Topic) -> tuple[list[Finding], list[Section]]:
    found, parts = findings.outcome_findings(topic), [sections.outcome_section(topic)]
    commonest = sorted(topic.hazards, key=lambda each: -each.process.audit.events)
    for each in commonest[:_MOST_TRANSITIONS]:
        if not each.ends or each.data.block.event.any():  # a transition may be too rare to be in a sample
            found += findings.spike_findings(each) + findings.trend_findings(each)
            found += findings.effect_findings(each)
            parts += sections.hazard_sections(each)
    if len(commonest) > _MOST_TRANSITIONS:
        found.append(
            Finding(f"Only the {_MOST_TRANSITIONS} commonest of {len(commonest)} transitions are shown.")
        )
    checks = sections.checks_section(topic)
    return found, [*parts, checks] if checks.pictures else parts
