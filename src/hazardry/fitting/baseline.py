"""Shapes in time, and the smooth hazard of one group from its events and exposure in each cell."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..numerics.shapes import smooth_shapes, standardised, warped
from ..numerics.shrinkage import Quadratic, SlabPrior, opening_variances, shrink, slab_weights
from .likelihood import CellTotals

_FEWEST_SHAPES, _MOST_SHAPES, _CELLS_PER_SHAPE = 12, 22, 2.6  # a shape needs a few cells for each bend
_EVEN_MASS = 0.1  # the share of the weight that is spread evenly, so that cells without events have shapes
# For the level, log time, time and a curve. They follow those kinds of term in the spline's prior.
_LOG_ODDS, _AMPLITUDES = (30.0, 0.0, -0.5, 0.0), (3.0, 0.5, 0.5, 0.4)
_OPENING_VARIANCE = 0.3  # of the plainest shapes: all start switched on
_STEPS = 12  # a fixed number, so that the result is a smooth function of the data


@dataclass(frozen=True)
class TimeShapes:
    """Functions of time at the cells' middles, centred and scaled over the events."""

    log: Floats  # Weibull hazards are linear in this, on the log scale
    line: Floats  # and Gompertz hazards in this
    smooth: Floats  # (cells, shapes), from plain to rough

    @classmethod
    def of(cls, edges: Floats, events: Floats) -> "TimeShapes":
        middles = (edges[1:] + edges[:-1]) / 2
        mass = (
            (1 - _EVEN_MASS) * events / events.sum() + _EVEN_MASS / len(events)
            if events.any()
            else np.diff(edges) / np.ptp(edges)
        )
        if len(middles) == 1:
            return cls(np.zeros(1), np.zeros(1), np.zeros((1, 1)))
        count = int(np.clip(len(middles) // _CELLS_PER_SHAPE, _FEWEST_SHAPES, _MOST_SHAPES))
        position = warped(middles, mass)
        smooth = smooth_shapes(middles if position is None else position, mass, count)
        return cls(standardised(np.log(middles), mass), standardised(middles, mass), smooth)


def smooth_rates(edges: Floats, totals: CellTotals) -> Floats:
    """Each cell's hazard, smooth on the log scale, with the smoothness chosen from the data."""
    shapes = TimeShapes.of(edges, totals.events)
    basis = np.c_[np.ones(len(edges) - 1), shapes.log, shapes.line, shapes.smooth]
    rough = shapes.smooth.shape[1]
    prior = SlabPrior(
        sizes=np.array([1, 1, 1, rough]),
        roughness=np.r_[1.0, 1.0, 1.0, 1.0 + np.arange(rough)],
        log_odds=np.array(_LOG_ODDS),
        weights=np.array([slab_weights(typical) for typical in _AMPLITUDES]),
    )
    level = max(totals.events.sum(), 1e-3) / totals.exposure.sum()
    coefficients, variances = np.zeros(basis.shape[1]), opening_variances(_OPENING_VARIANCE, prior.roughness)

    def rates(point: Floats) -> Floats:
        return np.asarray(level * np.exp(np.clip(basis @ point, -50, 50)))

    found = totals.derivatives(rates(coefficients))
    for _ in range(_STEPS):
        curvature = basis.T @ (basis * found.information[:, None])
        quadratic = Quadratic.around(coefficients, found.score @ basis, curvature, np.empty(0))
        posterior = shrink(quadratic, prior, variances, rounds=1)
        variances = posterior.variances
        floor = found.log_likelihood - (coefficients**2 / variances).sum() / 2 - 1e-3
        for size in 0.5 ** np.arange(20):
            trial = coefficients + size * (posterior.mean - coefficients)
            if (there := totals.derivatives(rates(trial))).log_likelihood - trial**2 @ (
                0.5 / variances
            ) >= floor:
                coefficients, found = trial, there
                break
    return rates(coefficients)
