"""Maximum likelihood for given terms, and the sums that tests and standard errors need."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...data.source import Source
from ...fitting.likelihood import Derivatives
from ...fitting.units import score_variance
from ...model.fit import Fit
from ...model.shared_rows import SharedRows
from ..terms.links import CellLink
from ..terms.passes import Passes, residuals_of
from ..terms.sums import NewtonSums, Point, Residuals

_MOST_STEPS, _RETREAT = 40, 0.3
_SETTLED = 0.05  # a step's square over its standard error: Newton's error is then a fortieth of that error
_LEAST_HAZARD = 1e-6  # of the crude rate, where a prediction is 0


@dataclass(frozen=True)
class OffsetLink(CellLink):
    """Terms multiply the hazard of another fit."""

    base: Fit | None = None

    def offsets(self, fit: Fit, rows: SharedRows) -> Floats:
        """The predictor that would give this fit's hazard."""
        unit = self.rates(np.zeros((1, self.channels)))
        return np.log(np.maximum(fit.mean_on(rows, self.edges) / unit, _LEAST_HAZARD))

    def derivatives(self, predictor: Floats, block: Block) -> Derivatives:
        if self.base is not None:
            predictor += self.offsets(self.base, SharedRows(block.x))
        return super().derivatives(predictor, block)


def is_settled(step: Floats, inverse: Floats, tolerance: float = _SETTLED) -> bool:
    return bool((step**2 <= tolerance * np.sqrt(inverse.diagonal())).all())


def maximise(passes: Passes, point: Point, precision: Floats) -> tuple[Point, Floats]:
    """The best coefficients under a ridge prior, and the inverse of their information."""
    best, accepted = -np.inf, point.coefficients
    inverse: Floats = np.diag(1 / precision)
    for _ in range(_MOST_STEPS):
        sums, here = NewtonSums(*passes.total(point, Residuals.sums)), point.coefficients
        value = float(sums.log_likelihood - precision @ here**2 / 2)
        if not value > best - 1e-9 * abs(best):
            point = replace(point, coefficients=accepted + _RETREAT * (here - accepted))
            continue
        dense = sums.quadratic(point.structure, here).dense
        best, accepted, inverse = (
            value,
            here,
            np.asarray(np.linalg.inv(dense + np.diag(precision)), np.float64),
        )
        step = inverse @ (sums.gradient - precision * here)
        point = replace(point, coefficients=here + step)
        if is_settled(step, inverse):
            return point, inverse
    return replace(point, coefficients=accepted), inverse


class Crowding(NamedTuple):
    """How much the data have to go on."""

    subjects: float  # of equal information, that would be as telling
    # Maximum likelihood overstates all effects by this share for each coefficient that it fits: in all, by
    # about a tenth where there are five events for each.
    overstatement: float

    @classmethod
    def of(cls, point: Point, block: Block) -> "Crowding":
        """The share is the first-order bias in the scale of the log cumulative hazard, L.

        It is the slope of exp(L) on L at the events, over their number. Where events recur there is none.
        """
        weight, events = block.weight[block.first], block.by_subject(block.weight * block.event)
        totals = np.maximum(
            block.by_subject(residuals_of(point, block).information.sum(axis=1)) / weight, 1e-9
        )
        subjects, logs = (weight @ totals) ** 2 / (weight @ totals**2), np.log(totals)
        logs -= np.average(logs, weights=events)
        slope = (events @ (logs * totals)) / max(events @ logs**2, events.sum())
        return cls(
            float(subjects),
            float(np.clip(slope, 0.0, 1.0) / events.sum()) * (not block.event[~block.closes].any()),
        )


def row_scores(point: Point, block: Block) -> Floats:
    return residuals_of(point, block).row_scores()


def robust_variance(source: Source, point: Point) -> Floats:
    return score_variance(source, partial(row_scores, point))[0]
