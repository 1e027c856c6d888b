"""What the user is told of visits and repeats, which are only found in fitting."""

from collections.abc import Iterable
from dataclasses import replace

from ..data.audit import Audit
from ..data.facts import Facts

_REPEATS = (
    "Many subjects are identical, more than chance explains, as when a join repeats rows. "
    "The copies of each were counted as one piece of evidence."
)


def _visits(period: float) -> str:
    return (
        f"Times bunch around visits about {float(f'{period:.2g}'):,g} apart, "
        "so each event was fitted as lying between the visit that found it and the one before."
    )


def with_remarks(facts: Facts, audit: Audit, found: Iterable[Facts]) -> tuple[Facts, Audit]:
    """The facts and audit of the data as given, with what the fits of one or more hazards `found` in them."""
    found = list(found)
    period = next((each.visit_period for each in found if each.visit_period), None)
    repeats = any(each.repeats for each in found)
    notes = ([_visits(period)] if period else []) + [_REPEATS] * repeats
    facts = replace(facts, visit_period=period, repeats=repeats)
    return facts, replace(audit, notes=(*audit.notes, *notes))


def visit_cautions(facts: Facts) -> list[str]:
    if not facts.visit_period:
        return []
    return [
        f"{_visits(facts.visit_period)} That assumes no visit was missed. If you know when each subject was "
        "last seen without the event, give both bounds: hz.between(lower, upper), or --lower and --upper."
    ]
