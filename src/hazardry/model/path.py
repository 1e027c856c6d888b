"""A process for one subject whose covariates change at set times."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..arrays import Floats
from .process import Process
from .single import Model


def along(process: Process, path: Floats, starts: Floats) -> Process:
    """The process in which row k of `path` holds after `starts[k]`. Ask it about any one row."""
    models = []
    for each in process.intensities:
        models.append(_PathModel(**_fields(each.model), path=path[:, each.columns], starts=starts))
    return process.with_models(models)


def _fields(model: Model) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(Model)}


@dataclass(frozen=True, kw_only=True)
class _PathModel(Model):
    path: Floats
    starts: Floats

    @property
    def breaks(self) -> Floats:
        return self.starts[self.starts > self.facts.origin]

    @property
    def _bundled(self) -> None:
        """With one row, there is little to share."""

    def hazard(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        return np.where(times < self.starts[0], 0.0, self._current(super().hazard, times))

    def cumulative(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        changes = self.starts[1:]
        offsets = np.zeros(len(self.path))  # keep the total continuous where the row changes
        if len(changes):
            whole = Model(**_fields(self))
            at = np.maximum(changes, self.facts.origin)
            before, after = (whole.cumulative_at(rows, at, True) for rows in (self.path[:-1], self.path[1:]))
            offsets[1:] = np.cumsum(before - after)
        return np.asarray(self._current(super().cumulative, times) + offsets[np.searchsorted(changes, times)])

    def _current(self, evaluate: Callable[[Floats, Floats, bool], Floats], times: Floats) -> Floats:
        """Evaluate each time on the row that holds then. The question has already checked the range."""
        row, result = np.searchsorted(self.starts[1:], times), np.empty((1, len(times)))
        for k in np.unique(row):
            result[:, row == k] = evaluate(self.path[k : k + 1], times[row == k], True)
        return result
