"""Shapes in time, and the smooth hazard of one group from its events and exposure in each cell."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..numerics.shapes import smooth_shapes, standardised, warped
from ..numerics.shrinkage import Quadratic, SlabPrior, shrink, slab_weights

_FEWEST_SHAPES, _MOST_SHAPES = 12, 22


@dataclass(frozen=True)
class TimeShapes:
    """Functions of time at the cells' middles, centred and scaled over the events."""

    log: Floats  # Weibull hazards are linear in this, on the log scale
    line: Floats  # and Gompertz hazards in this
    smooth: Floats  # (cells, shapes), from plain to rough
    mass: Floats  # each cell's share of the weight

    @classmethod
    def of(cls, edges: Floats, events: Floats) -> "TimeShapes":
        middles = (edges[1:] + edges[:-1]) / 2
        mass = (
            0.9 * events / events.sum() + 0.1 / len(events)
            if events.any()
            else np.diff(edges) / np.ptp(edges)
        )
        if len(middles) == 1:
            return cls(np.zeros(1), np.zeros(1), np.zeros((1, 1)), mass)
        count = int(np.clip(len(middles) // 2.6, _FEWEST_SHAPES, _MOST_SHAPES))
        position = warped(middles, mass)
        smooth = smooth_shapes(middles if position is None else position, mass, count)
        return cls(standardised(np.log(middles), mass), standardised(middles, mass), smooth, mass)


def smooth_rates(edges: Floats, events: Floats, exposure: Floats) -> Floats:
    """Each cell's hazard, smooth on the log scale, with the smoothness chosen from the data."""
    shapes = TimeShapes.of(edges, events)
    basis = np.c_[np.ones(len(events)), shapes.log, shapes.line, shapes.smooth]
    rough = shapes.smooth.shape[1]
    prior = SlabPrior(
        sizes=np.array([1, 1, 1, rough]),
        roughness=np.r_[1.0, 1.0, 1.0, 1.0 + np.arange(rough)],
        log_odds=np.array([30.0, 0.0, -0.5, 0.0]),
        weights=np.array([slab_weights(typical) for typical in (3.0, 0.5, 0.5, 0.4)]),
    )
    level = max(events.sum(), 1e-3) / exposure.sum()
    coefficients, variances = np.zeros(basis.shape[1]), 0.3 * prior.roughness**-3.0

    def objective(point: Floats) -> float:
        log_rate = np.clip(basis @ point, -50, 50)
        return float(
            events @ log_rate - level * exposure @ np.exp(log_rate) - (point**2 / variances).sum() / 2
        )

    for _ in range(12):
        expected = level * exposure * np.exp(np.clip(basis @ coefficients, -50, 50))
        curvature = basis.T @ (basis * expected[:, None])
        quadratic = Quadratic.around(coefficients, (events - expected) @ basis, curvature, np.empty(0))
        posterior = shrink(quadratic, prior, variances, rounds=1)
        variances, step = posterior.variances, posterior.mean - coefficients
        floor = objective(coefficients) - 1e-3
        size = next((s for s in 0.5 ** np.arange(20) if objective(coefficients + s * step) >= floor), 0.0)
        coefficients = coefficients + size * step
    return np.asarray(level * np.exp(np.clip(basis @ coefficients, -50, 50)))
