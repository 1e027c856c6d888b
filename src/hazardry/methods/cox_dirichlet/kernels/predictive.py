"""The predictive cumulative hazard, -ln E[G(t)^c], for many constraints c at once.

Grid arrays are as in `likelihood`. One c costs a pass over the grid, so many are interpolated from
a few, to about 1e-13. A cell's term is analytic in c except near -A, where A is the mass that outlives the
cell. So where A dwarfs every c asked for, as in most cells of a large cohort, a short polynomial in c does.
The other cells are interpolated in ln c, panel by panel.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import chebyshev

from ....arrays import Floats, Ints, kernel
from .blocks import add_jump_hazards
from .gamma import log_gamma_cross
from .likelihood import log_cell_mass

_DWARFS = 200.0  # with the singularity this far off, each further point gains a factor of about 800
_POLYNOMIAL_POINTS = 5  # 800^-5 is 3e-15
_PANEL_WIDTH = 4.0  # in ln c, where the singularities lie pi off the real axis: a factor of 3.4 a point
_PANEL_POINTS = 28  # 3.4^-28 is 1e-15
_CEILING_STEP = 64.0  # wider than the hazard ratios of ordinary subjects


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


@dataclass(frozen=True)
class PredictiveHazards:
    """The cumulative hazard at, or just `before`, the ends of the cells `asked`, as a function of c.

    `asked` strictly ascends and is not empty, and the prior has mass beyond each. Passes over the grid at the
    interpolation points are kept, so that further batches of subjects cost none.
    """

    log_alpha: Floats
    at_risk: Floats
    survivors: Floats
    bounds: Ints
    event_c: Floats
    asked: Ints
    before: bool
    _series: dict[tuple[float, float | None], Floats] = field(default_factory=dict)

    def __call__(self, c: Floats) -> Floats:
        """Shape (len(c), len(asked)), for `c` that strictly ascends and is not empty."""
        # Batches of ordinary subjects get the same ceiling, and so share their passes.
        ceiling = _CEILING_STEP ** max(math.ceil(math.log(c[-1], _CEILING_STEP)), 1)
        out = self._part(c, ceiling, None)
        panels, starts = np.unique(np.round(np.log(c) / _PANEL_WIDTH), return_index=True)
        for panel, low, high in zip(panels, starts, [*starts[1:], len(c)], strict=True):
            out[low:high] += self._part(c[low:high], ceiling, panel)
        # Interpolation must not let a curve fall, even by a rounding error.
        return np.maximum.accumulate(np.maximum(out, 0.0), axis=1)

    def _part(self, c: Floats, ceiling: float, panel: float | None) -> Floats:
        """What the cells that dwarf `ceiling` add, if `panel` is None; otherwise what the others add."""
        if panel is None:
            nodes = chebyshev.chebpts1(_POLYNOMIAL_POINTS)
            x, node_c = 2 * c / ceiling - 1, (nodes + 1) * ceiling / 2
        else:
            nodes = chebyshev.chebpts1(_PANEL_POINTS)
            x, node_c = 2 * (np.log(c) / _PANEL_WIDTH - panel), np.exp((panel + nodes / 2) * _PANEL_WIDTH)
        if (ceiling, panel) not in self._series:
            values = self._pass(node_c, ceiling, dwarfing=panel is None) / node_c[:, None]
            series = chebyshev.chebfit(nodes, values, len(nodes) - 1)
            self._series[ceiling, panel] = np.asarray(series, dtype=np.float64)
        basis: Floats = chebyshev.chebvander(x, len(nodes) - 1) * c[:, None]
        return basis @ self._series[ceiling, panel]

    def _pass(self, c: Floats, ceiling: float, dwarfing: bool) -> Floats:
        reach = self.asked[-1] + 1
        outliving = np.exp(self.log_alpha[1 : reach + 1]) + self.survivors[:reach]
        cells = np.flatnonzero((outliving > _DWARFS * ceiling) == dwarfing)
        grid = self.log_alpha, self.at_risk, self.survivors, self.bounds, self.event_c
        steps = _hazard_steps(*grid, self.asked, cells, c)
        return np.cumsum(steps, axis=0)[0 if self.before else 1 :: 2].T
