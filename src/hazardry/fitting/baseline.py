"""Shapes in time, and the smooth hazard of one group from its events and exposure in each cell."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..data.block import Block
from ..data.facts import Facts
from ..numerics.cells import cell_of
from ..numerics.shapes import smooth_shapes, standardised, warped
from ..numerics.shrinkage import Quadratic, SlabPrior, shrink, solve
from ..numerics.slabs import opening_variances, slab_weights
from .atoms import atom_cells
from .likelihood import CellTotals, PooledRows, at_midpoints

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
    def of(cls, edges: Floats, events: Floats, atoms: Ints) -> "TimeShapes":
        """The cells `atoms` have no say in them, and take the values of the cell before."""
        ordinary = np.delete(np.arange(len(events)), atoms)
        middles, widths, events = (
            ((edges[1:] + edges[:-1]) / 2)[ordinary],
            np.diff(edges)[ordinary],
            events[ordinary],
        )
        like = np.maximum(np.searchsorted(ordinary, np.arange(len(edges) - 1), side="right") - 1, 0)
        if len(middles) == 1:
            return cls(np.zeros(len(like)), np.zeros(len(like)), np.zeros((len(like), 1)))
        mass = (
            (1 - _EVEN_MASS) * events / events.sum() + _EVEN_MASS / len(events)
            if events.any()
            else widths / widths.sum()
        )
        count = int(np.clip(len(middles) // _CELLS_PER_SHAPE, _FEWEST_SHAPES, _MOST_SHAPES))
        position = warped(middles, mass)
        smooth = smooth_shapes(middles if position is None else position, mass, count)
        return cls(standardised(np.log(middles), mass)[like], standardised(middles, mass)[like], smooth[like])


def rough_totals(edges: Floats, block: Block, facts: Facts, multiples: Floats | None = None) -> CellTotals:
    """To start a fit from. They are exact unless intervals span several cells."""
    if facts.intervals:
        long = block.stop - block.survived_to > np.diff(edges)[cell_of(edges, block.stop)] * (1 + 1e-3)
        middle = np.where(long, at_midpoints(block).stop, block.stop)
        block = replace(block, stop=middle, lower=np.where(long, middle, block.survived_to))
    return PooledRows(edges, block).totals(multiples=multiples)


def starting_rates(totals: CellTotals, atoms: Ints) -> tuple[float, Floats]:
    """The crude rate outside the atoms, and each cell's multiple of it: its own for an atom, else 1."""
    crude = max(np.delete(totals.events, atoms).sum(), 0.5) / max(
        np.delete(totals.exposure, atoms).sum(), 1e-3 * totals.exposure.sum()
    )
    multiples = np.ones(len(totals.events))
    multiples[atoms] = totals.life_table()[atoms] / crude
    return crude, multiples


def smooth_rates(edges: Floats, totals: CellTotals, atom_bounds: Floats) -> Floats:
    """Each cell's hazard, with the smoothness of its log chosen from the data. Atoms stand alone."""
    atoms = atom_cells(edges, atom_bounds)
    shapes, own = TimeShapes.of(edges, totals.events, atoms), np.eye(len(edges) - 1)[:, atoms]
    smooth = np.c_[np.ones(len(edges) - 1), shapes.log, shapes.line, shapes.smooth]
    basis, rough = np.c_[smooth * (1 - own.sum(axis=1, keepdims=True)), own], shapes.smooth.shape[1]
    roughness = np.r_[1.0, 1.0, 1.0, 1.0 + np.arange(rough), np.ones(len(atoms))]
    prior = SlabPrior.of(
        sizes=np.array([1, 1, 1, rough, *[1] * len(atoms)]),
        roughness=roughness,
        log_odds=np.array([*_LOG_ODDS, *_LOG_ODDS[:1] * len(atoms)]),
        weights=np.array(
            [slab_weights(typical) for typical in (*_AMPLITUDES, *_AMPLITUDES[1:2] * len(atoms))]
        ),
    )
    level = np.multiply(*starting_rates(totals, atoms))
    coefficients, variances = np.zeros(basis.shape[1]), opening_variances(_OPENING_VARIANCE, roughness)

    def rates(point: Floats) -> Floats:
        return np.asarray(level * np.exp(np.clip(basis @ point, -50, 50)))

    found = totals.derivatives(rates(coefficients))
    for _ in range(_STEPS):
        curvature = basis.T @ (basis * found.information[:, None])
        quadratic = Quadratic.around(coefficients, found.score @ basis, curvature, np.empty(0))
        variances = shrink(quadratic, prior, variances, 1).variances
        mean = solve(quadratic, variances)[0]
        floor = found.log_likelihood - (coefficients**2 / variances).sum() / 2 - 1e-3
        for size in 0.5 ** np.arange(20):
            trial = coefficients + size * (mean - coefficients)
            if (there := totals.derivatives(rates(trial))).log_likelihood - trial**2 @ (
                0.5 / variances
            ) >= floor:
                coefficients, found = trial, there
                break
    return rates(coefficients)
