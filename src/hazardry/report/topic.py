"""What a report, or its part on one transition, is about, and the reader's words for it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..answers.excerpt import Excerpt
from ..answers.overlays import curve_start
from ..arrays import Floats
from ..errors import InputError, Option, check_level
from ..methods.multistate.estimator import labelled_estimators
from ..model.arguments import as_times, checked_times
from ..model.process import Fitted, Process
from ..plots.choices import round_times
from ..plots.words import literal, moment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TOLD_TIMES = 3  # in one sentence, or across a table
_FOLLOWED = 0.1  # of the subjects, up to a time that is told


@dataclass(frozen=True)
class Wishes:
    """The options of `write_report`, which describes them."""

    title: str
    unit: str | None = None
    level: float = 0.95
    notes: Sequence[str] = ()
    subjects: str = "subjects"
    event_name: str | None = None
    times: ArrayLike | None = None
    by: Sequence[str] = ()
    horizon: ArrayLike | None = None
    accuracy: bool = True

    def __post_init__(self) -> None:
        check_level(self.level)
        checked_times(self.listed_times)
        if self.horizon is not None and not (checked_times(as_times(self.horizon, "horizon")) > 0).all():
            raise InputError(Option("horizon"), " must be lengths of time above 0.")

    @property
    def listed_times(self) -> Floats:
        return np.empty(0) if self.times is None else np.unique(as_times(self.times))


@dataclass(frozen=True)
class Topic:
    estimator: Fitted
    data: Excerpt
    wishes: Wishes
    ends: tuple[str, ...] = ()  # a transition's two states
    competing: bool = False  # whether all transitions leave one state

    @property
    def process(self) -> Process:
        return self.data.process

    @cached_property
    def hazards(self) -> list["Topic"]:
        """One topic for each hazard of the model, the commonest first."""
        pairs = zip(labelled_estimators(self.estimator), self.process.intensities, strict=True)
        topics = [
            replace(self, estimator=own, data=self.data.of_intensity(each), ends=tuple(labels.values()))
            for (labels, own), each in pairs
        ]
        return sorted(topics, key=lambda each: -each.process.audit.weighted_events)

    @cached_property
    def shown_hazards(self) -> list["Topic"]:
        """Without any transition that one or two subjects made, whose course would be their own history."""
        return [each for each in self.hazards if not each.ends or each.data.has_enough(each.data.block.event)]

    def shows(self, state: object) -> bool:
        """Whether there is something to tell of entering this state. It is "" where there are none."""
        return not state or any(each.ends[1] == state for each in self.shown_hazards)

    @property
    def level(self) -> float:
        return self.wishes.level

    @property
    def confidence(self) -> str:
        return f"{100 * self.level:.10g}%"

    @property
    def model_level(self) -> float | None:
        return self.level if self.process.has_draws else None

    @property
    def unit(self) -> str | None:
        return self.wishes.unit

    @property
    def subjects(self) -> str:
        return self.wishes.subjects

    @property
    def event(self) -> str:
        return self.wishes.event_name or "the event"

    @property
    def events(self) -> str:
        """What is counted."""
        name = self.wishes.event_name
        if self.process.states:
            return "events" if self.competing else "transitions"
        return f"{name} events" if name else "events"

    @property
    def rate(self) -> str:
        if self.ends:
            return ("rate of '{1}'" if self.competing else "rate of moving from '{0}' to '{1}'").format(
                *self.ends
            )
        return f"rate of {self.event}" if self.wishes.event_name else "event rate"

    @property
    def accrued(self) -> str:
        """What grows as events happen."""
        if self.process.facts.recurrent:
            return f"mean number of {self.events}"
        return "cumulative incidence" if self.process.states else f"risk of {self.event}"

    @cached_property
    def start(self) -> float:
        """The time that risks are counted from."""
        return float(curve_start(self.process, self.data.span[0]))

    @cached_property
    def given_times(self) -> Floats:
        """Those of the user's times that lie within follow-up."""
        times = self.wishes.listed_times
        return times[(times > self.data.span[0]) & (times <= self.process.facts.end)]

    @cached_property
    def times(self) -> Floats:
        """Those given, or else round ones. Between inspections, only some times have an observed risk."""
        if len(self.given_times):
            return self.given_times
        first, last = self.data.span
        times = round_times(first, last, self.unit)
        times = times[(times > first) & (times <= self.process.facts.supported_end)]
        recorded = np.isclose(self.process.facts.recording.snap(times), times, rtol=1e-9, atol=0)
        times = times[recorded] if recorded.sum() > 1 else times
        return times if len(times) and self.data.block.lower is None else self.data.landmarks

    @cached_property
    def told_times(self) -> Floats:
        """A few of them, from first to last. Round ones stop before the thin end of follow-up."""
        block, times = self.data.block, self.times
        followed = (
            block.weight @ (block.closes[:, None] & (block.stop[:, None] >= times))
        ) >= _FOLLOWED * block.weight[block.opens].sum()
        times = times if len(self.given_times) or not followed.any() else times[followed]
        return times[np.linspace(0, len(times) - 1, min(len(times), _MOST_TOLD_TIMES)).astype(np.int64)]

    @cached_property
    def key_time(self) -> float:
        """The one that single figures are for."""
        return float(self.told_times[(len(self.told_times) - 1) // 2])

    def worded(self, text: str) -> str:
        """A sentence of the model's or the audit's, in the reader's words."""
        text = text.replace("time units", self.unit or "time units")
        return re.sub(r"(?<= )subjects(?=[ ,.])|^Subjects$", lambda _: self.subjects, text)

    def at(self, time: float) -> str:
        return moment(time, self.unit)

    def by(self, time: float) -> str:
        return f"from {self.at(self.start)} to {self.at(time)}" if self.start > 0 else f"by {self.at(time)}"

    def plot(
        self, plot: Callable[..., "Axes"], label: str = "", /, **options: object
    ) -> Callable[["Axes"], "Axes"]:
        """One of `hazardry.plots` over time, lacking only its axes. `label` replaces that of the y axis."""
        options = {"level": self.level, "unit": self.unit, **options}
        if self.times[-1] > self.data.span[1]:
            options["until"] = self.times[-1]

        def draw(ax: "Axes") -> "Axes":
            plot(self.estimator, self.data, ax=ax, **options)
            ax.set_ylabel(literal(label, 50) if label else ax.get_ylabel())
            return ax

        return draw

    def bands(self, kind: str = "interval") -> str:
        return f"Bands are {self.confidence} {kind}s at each point." if self.process.has_draws else ""
