"""The predictive cumulative hazard, -ln E[G(t)^c], for many constraints c at once.

Grid arrays are as in `dirichlet_likelihood`. One c costs a pass over the grid, so many are interpolated from
a few, to about 1e-13. A cell's term is analytic in c except near -A, where A is the mass that outlives the
cell. So where A dwarfs every c asked for, as in most cells of a large cohort, a short polynomial in c does.
The other cells are interpolated in ln c, panel by panel.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from ..arrays import Floats, Ints, kernel
from .dirichlet_blocks import add_jump_hazards
from .dirichlet_gamma import log_gamma_cross
from .dirichlet_likelihood import log_cell_mass

_DWARFS = 250.0
_POLYNOMIAL_POINTS = 5
_PANEL_WIDTH = 4.0
_PANEL_POINTS = 28


@kernel
def _hazard_steps(
    log_alpha: Floats,
    at_risk: Floats,
    survivors: Floats,
    bounds: Ints,
    event_c: Floats,
    asked: Ints,
    cells: Ints,
    new_c: Floats,
) -> Floats:
    """What `cells` add before (row 2q) and at (row 2q + 1) the end of cell asked[q]. All three ascend."""
    out = np.zeros((2 * len(asked), len(new_c)))
    q = 0
    for j in cells:
        while asked[q] < j:
            q += 1
        log_mass = log_cell_mass(log_alpha[j], log_alpha[j + 1])
        alpha, mass = math.exp(log_alpha[j + 1]), math.exp(log_mass)
        for k in range(len(new_c)):
            out[2 * q, k] += log_gamma_cross(alpha + at_risk[j], mass, new_c[k], log_alpha[j + 1], log_mass)
        if bounds[j + 1] > bounds[j]:
            members, row = event_c[bounds[j] : bounds[j + 1]], 2 * q + (asked[q] == j)
            add_jump_hazards(alpha + survivors[j], log_alpha[j + 1], members, new_c, out[row])
    return out


def _interpolate(
    hazards: Callable[[Floats], Floats], c: Floats, x: Floats, c_at: Callable[[Floats], Floats], points: int
) -> Floats:
    """`hazards(c)`, interpolated in x on [-1, 1], where c = c_at(x). A few c are evaluated outright."""
    if len(c) <= points:
        return hazards(c)
    nodes = chebyshev.chebpts1(points)
    node_c = c_at(nodes)
    basis = chebyshev.chebvander(x, points - 1) @ np.linalg.inv(chebyshev.chebvander(nodes, points - 1))
    return (basis * c[:, None] / node_c) @ hazards(node_c)


def predictive_hazards(
    log_alpha: Floats,
    at_risk: Floats,
    survivors: Floats,
    bounds: Ints,
    event_c: Floats,
    asked: Ints,
    new_c: Floats,
    before: bool,
) -> Floats:
    """The cumulative hazard at, or just `before`, the ends of the cells `asked`: (len(new_c), len(asked)).

    `asked` and `new_c` strictly ascend and are not empty. The prior has mass beyond every cell asked.
    """

    def hazards(cells: Ints, c: Floats) -> Floats:
        steps = _hazard_steps(log_alpha, at_risk, survivors, bounds, event_c, asked, cells, c)
        return np.cumsum(steps, axis=0)[0 if before else 1 :: 2].T

    reach, largest = asked[-1] + 1, new_c[-1]
    dwarfing = np.exp(log_alpha[1 : reach + 1]) + survivors[:reach] > _DWARFS * largest
    out = _interpolate(
        partial(hazards, np.flatnonzero(dwarfing)),
        new_c,
        2 * new_c / largest - 1,
        lambda x: (x + 1) * largest / 2,
        _POLYNOMIAL_POINTS,
    )
    others = partial(hazards, np.flatnonzero(~dwarfing))
    position = np.log(new_c) / _PANEL_WIDTH
    panels, starts = np.unique(np.round(position), return_index=True)
    for panel, low, high in zip(panels, starts, [*starts[1:], len(new_c)], strict=True):
        x = 2 * (position[low:high] - panel)
        out[low:high] += _interpolate(others, new_c[low:high], x, partial(_panel_c, panel), _PANEL_POINTS)
    # Interpolation must not let a curve fall, even by a rounding error.
    return np.maximum.accumulate(np.maximum(out, 0.0), axis=1)


def _panel_c(panel: float, x: Floats) -> Floats:
    return np.exp((panel + x / 2) * _PANEL_WIDTH)
