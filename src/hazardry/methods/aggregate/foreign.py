"""A user's own estimator as a member."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ...arrays import Floats
from ...data.encoding import Encoding
from ...data.outcome import events
from ...errors import InputError, listing
from ...fitting.estimator import Estimator
from ...fitting.trained import Trained
from ...fitting.workspace import Workspace
from ...model.fit import Fit


@dataclass(frozen=True)
class ForeignFit(Fit):
    estimator: object
    encoding: Encoding
    end: float  # of the rows that it saw; past this its mean hazard over the last tenth is held

    def hazard(self, x: Floats, times: Floats) -> Floats:
        hazard = self._ask("predict_hazard", x, times)
        return np.where(times > self.end, self._held(x), hazard) if times[-1] > self.end else hazard

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        total = self._ask("predict_cumulative_hazard", x, times)
        return total + self._held(x) * np.maximum(times - self.end, 0.0) if times[-1] > self.end else total

    def _held(self, x: Floats) -> Floats:
        edges = self.end * np.array([0.9, 1.0])
        return np.diff(self._ask("predict_cumulative_hazard", x, edges)) / float(np.ptp(edges))

    def _ask(self, method: str, x: Floats, times: Floats) -> Floats:
        X = _matrix(self.encoding, x)
        values = np.asarray(getattr(self.estimator, method)(X, np.minimum(times, self.end)), dtype=np.float64)
        values = np.broadcast_to(values, (len(x), len(times))).copy()
        if not (np.isfinite(values) & (values >= 0)).all():
            raise InputError(f"{type(self.estimator).__name__}.{method} gave a negative or infinite value.")
        return values


class ForeignMember(Estimator[ForeignFit]):
    """Wraps any object with these `METHODS`, which take the same arguments as ours.

    Its `X` is a NumPy matrix with categories as indicators and no missing values, or None.
    """

    METHODS = ("fit", "predict_hazard", "predict_cumulative_hazard")
    streams, needs_exact_times = False, True
    description = "your own estimator"

    def __init__(self, estimator: Any) -> None:
        methods = self.METHODS
        if isinstance(estimator, type) or not all(hasattr(estimator, method) for method in methods):
            raise InputError(
                f"{estimator!r} cannot be a member. Give an object with the methods {listing(methods)}."
            )
        self.estimator = estimator

    def _train(self, workspace: Workspace) -> Trained[ForeignFit]:
        block, encoding = workspace.rows, workspace.encoding
        y = events(
            block.stop,
            block.event,
            start=block.start if block.start.any() else None,
            id=None if block.opens.all() else block.subject,
            weight=block.weight if (block.weight != 1).any() else None,
            cluster=block.cluster,
        )
        estimator = clone(self.estimator, safe=False)
        estimator.fit(_matrix(encoding, block.x), y)
        return Trained(self._train, workspace, ForeignFit(estimator, encoding, float(block.stop.max())), 0.0)


def _matrix(encoding: Encoding, x: Floats) -> Floats | None:
    return encoding.design.matrix(encoding.held(x)) if x.shape[1] else None
