"""Putting a report together, and writing it."""

import logging
import os
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..answers.effects import effects
from ..answers.excerpt import Excerpt
from ..data.audit import counted
from ..errors import InputError, check_level
from ..fitting.estimator import FEW_EVENTS
from ..model.file import replacing
from ..parallel import single_threaded_blas
from ..plots.choices import has_draws, shown_level
from . import findings, sections
from .parts import Finding, Section, Wording, percent

_SIGNATURE = b'<meta name="generator" content="hazardry'
_MOST_TRANSITIONS = 8
_log = logging.getLogger(__name__)


def write_report(
    estimator: Any,
    X: Any,
    y: Any = None,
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
    estimator: Any, X: Any, y: Any, title: str, unit: str | None, level: float, notes: Sequence[str]
) -> bytes:
    """The page of `write_report`."""
    import jinja2

    _log.info("Drawing the report")
    wording = Wording(unit, check_level(level))
    with single_threaded_blas():
        data = Excerpt.of(estimator, X, y)
        build = _multi_state if hasattr(estimator, "estimators_") else _one_hazard
        found, parts = build(estimator, data, wording)
    audit = estimator.audit_
    parts.append(sections.audit_section(audit, data, list(notes), wording))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    kind = "transition" if hasattr(estimator, "estimators_") else "event"
    page = template.render(
        title=title,
        version=version("hazardry"),
        lead=f"{counted(audit.subjects, 'subject')} and {counted(audit.events, kind)}, "
        f"with follow-up to {wording.at(audit.end)}.",
        cautions=_cautions(estimator, data),
        findings=found,
        level=percent(level),
        has_covariates=bool(data.model.encoding.names),
        sections=parts,
    )
    return page.encode("utf-8", "replace")


def _cautions(estimator: Any, data: Excerpt) -> list[str]:
    cautions = []
    if data.model.facts.events < FEW_EVENTS:
        cautions.append(
            f"With only {counted(estimator.audit_.events, 'event')}, all of this is very uncertain."
        )
    if not has_draws(data.model):
        cautions.append("The model was fitted without draws, so its curves and ratios have no intervals.")
    for each in getattr(estimator, "estimators_", {"": estimator}).values():
        failures = getattr(each, "failures_", {})
        cautions += [f"The model's member '{name}' failed, and was left out." for name in failures]
    return list(dict.fromkeys(cautions))


def _effects(estimator: Any, data: Excerpt, wording: Wording) -> Any:
    return effects(estimator, data.representative, level=shown_level(data, wording.level))


def _one_hazard(estimator: Any, data: Excerpt, wording: Wording) -> tuple[list[Finding], list[Section]]:
    table = _effects(estimator, data, wording)
    found = [
        *findings.outcome_findings(data, wording),
        *findings.trend_findings(data, wording),
        *findings.effect_findings(estimator, data, table, wording),
    ]
    parts = [sections.outcome_section(estimator, data, table, wording)]
    if len(table):
        parts.append(sections.effects_section(estimator, data, table, wording))
    parts += [sections.hazard_section(estimator, data, table, wording), sections.model_section(estimator)]
    checks = sections.checks_section(estimator, data, wording)
    return found, [*parts, checks] if checks.pictures else parts


def _multi_state(estimator: Any, data: Excerpt, wording: Wording) -> tuple[list[Finding], list[Section]]:
    found, parts = findings.state_findings(data, wording), [sections.states_section(estimator, data, wording)]
    commonest = sorted(estimator.estimators_.items(), key=lambda item: -item[1].audit_.events)
    for (origin, target), each in commonest[:_MOST_TRANSITIONS]:
        stays = data.of_transition((origin, target), each)
        if not stays.outcome["event"].any():  # too rare to be in a sample
            continue
        table = _effects(each, stays, wording)
        found += findings.effect_findings(
            each, stays, table, wording, f"moving from '{origin}' to '{target}'"
        )
        parts.append(sections.transition_section(f"{origin} → {target}", each, stays, table, wording))
    if len(commonest) > _MOST_TRANSITIONS:
        found.append(
            Finding(f"Only the {_MOST_TRANSITIONS} commonest of {len(commonest)} transitions are shown.")
        )
    return found, parts
