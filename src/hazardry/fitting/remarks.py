"""What the user is told of visits and repeats, which are only found in fitting."""

from collections.abc import Iterable
from dataclasses import replace

from ..data.audit import Audit, figure
from ..data.facts import Facts

_REPEATS = (
    "Many subjects are identical, more than chance explains, as when a join repeats rows. "
    "The copies of each were counted as one piece of evidence."
)


_BOUNDS = "give both bounds: hz.between(lower, upper), or --lower and --upper."


def _rounded(period: float) -> str:
    return figure(float(f"{period:.2g}"))


def _visits(period: float) -> str:
    return (
        f"Times bunch around visits about {_rounded(period)} apart, "
        "so each event was fitted as lying between the visit that found it and the one before."
    )


def with_remarks(facts: Facts, audit: Audit, found: Iterable[Facts]) -> tuple[Facts, Audit]:
    """The facts and audit of the data as given, with what the fits of one or more hazards `found` in them."""
    found = list(found)
    period = next((each.visit_period for each in found if each.visit_period), None)
    bunching = next((each.bunch_period for each in found if each.bunch_period), None)
    repeats = any(each.repeats for each in found)
    notes = ([_visits(period)] if period else []) + [_REPEATS] * repeats
    facts = replace(facts, visit_period=period, bunch_period=bunching, repeats=repeats)
    return facts, replace(audit, notes=(*audit.notes, *notes))


def visit_cautions(facts: Facts) -> list[str]:
    if facts.visit_period:
        return [
            f"{_visits(facts.visit_period)} That assumes no visit was missed. "
            f"If you know when each subject was last seen without the event, {_BOUNDS}"
        ]
    if facts.bunch_period:
        return [
            f"Events bunch around times about {_rounded(facts.bunch_period)} apart, and were taken to have "
            f"happened then. If they were only found then, at scheduled visits, {_BOUNDS}"
        ]
    return []
