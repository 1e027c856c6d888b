"""What a report, or its part on one transition, is about."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from ..answers.effects import effect_table
from ..answers.excerpt import Excerpt
from ..methods.multistate.estimator import labelled_estimators
from ..model.process import Fitted, Process
from ..plots.words import moment
from .parts import percent


@dataclass(frozen=True)
class Topic:
    estimator: Fitted
    data: Excerpt
    unit: str | None
    level: float
    ends: tuple[str, ...] = ()  # a transition's two states

    @property
    def process(self) -> Process:
        return self.data.process

    @cached_property
    def hazards(self) -> list["Topic"]:
        """One topic for each hazard of the model."""
        pairs = zip(labelled_estimators(self.estimator), self.process.intensities, strict=True)
        return [
            replace(self, estimator=own, data=self.data.of_intensity(each), ends=tuple(labels.values()))
            for (labels, own), each in pairs
        ]

    @property
    def model_level(self) -> float | None:
        return self.level if self.process.has_draws else None

    @cached_property
    def effects(self) -> pd.DataFrame:
        return effect_table(self.process, self.data.representative, self.model_level)

    @property
    def rate(self) -> str:
        return "rate of moving from '{}' to '{}'".format(*self.ends) if self.ends else self.process.kind.rate

    def at(self, time: float) -> str:
        return moment(time, self.unit)

    def plot(self, plot: Callable[..., object], **options: object) -> Callable[..., object]:
        """One of `hazardry.plots`, lacking only its axes."""
        return partial(plot, self.estimator, self.data, level=self.level, unit=self.unit, **options)

    def bands(self, kind: str = "interval") -> str:
        return f"With {percent(self.level)} {kind}s at each point." if self.process.has_draws else ""
