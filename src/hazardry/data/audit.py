"""The audit: what the data hold, and everything that was dropped or changed on the way in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Audit:
    """Counts of the data as given. `print` it for the same in words. Weights are as the user gave them."""

    subjects: int
    rows: int
    events: int
    weighted_subjects: float
    weighted_events: float
    exposure: float
    origin: float
    end: float
    late_entries: float  # weighted subjects who enter after the origin
    thin_before: float  # few are at risk before this time
    thin_after: float  # and after this one
    dropped_empty: int
    dropped_weightless: int
    dropped_incomplete: int
    same_day_events: int
    missing: dict[str, int]  # rows kept without each covariate
    ignored: dict[str, str]  # why each unused covariate is unused
    notes: tuple[str, ...]

    def table(self) -> list[tuple[str, str]]:
        """The headline counts, as (label, text)."""
        lines = [
            ("Subjects", f"{self.subjects:,}"),
            ("Rows", f"{self.rows:,}"),
            ("Events", f"{self.events:,}"),
        ]
        if self.weighted_subjects != self.subjects:
            weighted = f"{figure(self.weighted_subjects)} subjects, {figure(self.weighted_events)} events"
            lines.append(("Weighted", weighted))
        return [
            *lines,
            ("Exposure", f"{figure(self.exposure)} time units at risk"),
            ("Follow-up", f"{figure(self.origin)} to {figure(self.end)}"),
            ("Late entries", figure(self.late_entries)),
        ]

    def __str__(self) -> str:
        table = [f"{name:<13}{text}" for name, text in self.table()]
        return "\n".join(table + [f"- {note}" for note in self.notes])


def figure(value: float) -> str:
    """A number for a sentence: grouped thousands, or four significant digits."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def counted(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'' if count == 1 else 's'}"
