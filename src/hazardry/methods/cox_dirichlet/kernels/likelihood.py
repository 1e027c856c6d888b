"""The Cox-Dirichlet log likelihood and its derivatives, in one pass over a time grid.

The grid has J cells (z[j], z[j + 1]]. `log_alpha` (J + 1) is the log prior mass beyond each edge. The
constraints of the events that end cell j are `event_c[bounds[j]:bounds[j + 1]]`. `survivors` (J) sums c over
the rows that live through the cell, and `at_risk` (J) adds the events to it.

A row lives through the cells `first <= j < stop`. Sums over such ranges only ever add: taking one running
total from another would lose a small risk set that follows a large one.
"""

import math

import numpy as np

from ....arrays import Floats, Ints, kernel
from .blocks import block_terms
from .gamma import digamma_difference, log_gamma_cross, log_one_minus_exp, scaled_digamma_difference


@kernel
def totals_by_cell(first: Ints, stop: Ints, values: Floats, cells: int) -> Floats:
    """For each cell, the sum of `values` over the rows that live through it. `stop` ascends."""
    # Late entrants go into a binary tree over the cells, whose leaves are tree[cells:].
    tree = np.zeros(2 * cells)
    for i in range(len(values)):
        low, high = first[i] + cells, stop[i] + cells
        while first[i] > 0 and low < high:
            tree[low] += values[i] * (low & 1)
            tree[high - 1] += values[i] * (high & 1)
            low, high = (low + 1) >> 1, high >> 1
    for node in range(2, 2 * cells):
        tree[node] += tree[node >> 1]
    # The others need one compensated sum, from the latest time backward.
    running, lost, i = 0.0, 0.0, len(values) - 1
    for j in range(cells - 1, -1, -1):
        while i >= 0 and stop[i] > j:
            if first[i] == 0:
                term = values[i] - lost
                total = running + term
                lost, running = (total - running) - term, total
            i -= 1
        tree[cells + j] += running
    return tree[cells:]


@kernel
def totals_by_row(first: Ints, stop: Ints, values: Floats) -> Floats:
    """For each row, the sum of `values` over the cells that it lives through."""
    cells = len(values)
    tree, running, out = np.zeros(2 * cells), np.zeros(cells + 1), np.zeros(len(first))
    for j in range(cells):
        tree[cells + j] = values[j]
        running[j + 1] = running[j] + values[j]
    for node in range(cells - 1, 0, -1):
        tree[node] = tree[2 * node] + tree[2 * node + 1]
    for i in range(len(first)):
        if first[i] == 0:
            out[i] = running[stop[i]]
            continue
        low, high = first[i] + cells, stop[i] + cells
        while low < high:
            out[i] += tree[low] * (low & 1) + tree[high - 1] * (high & 1)
            low, high = (low + 1) >> 1, high >> 1
    return out


@kernel
def log_cell_mass(log_before: float, log_after: float) -> float:
    """The log prior mass of a cell, from the log masses beyond its two edges."""
    return log_before + log_one_minus_exp(log_before - log_after) if log_after < log_before else -math.inf


@kernel
def likelihood_terms(
    log_alpha: Floats, at_risk: Floats, survivors: Floats, bounds: Ints, event_c: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each cell's part of the log likelihood, without the base's density at the events, and its derivatives.

    Returns, by cell: that part; minus the derivative of its W in `at_risk`; A E[U] for its block, or 0.
    Then, by event, d ln I / d ln c.
    """
    cells = len(at_risk)
    value, drift, jump, gain = np.zeros(cells), np.zeros(cells), np.zeros(cells), np.zeros(len(event_c))
    for j in range(cells):
        if at_risk[j] == 0.0:
            continue
        log_mass = log_cell_mass(log_alpha[j], log_alpha[j + 1])
        alpha, mass = math.exp(log_alpha[j + 1]), math.exp(log_mass)
        value[j] = -log_gamma_cross(alpha, mass, at_risk[j], log_alpha[j + 1], log_mass)
        drift[j] = digamma_difference(alpha + at_risk[j], mass)
        low, high = bounds[j], bounds[j + 1]
        if high > low:
            outliving = alpha + survivors[j]
            log_integral, jump[j] = block_terms(
                outliving, log_alpha[j + 1], event_c[low:high], gain[low:high]
            )
            value[j] += log_integral
    return value, drift, jump, gain


@kernel
def prior_slopes(log_alpha: Floats, at_risk: Floats, survivors: Floats, jump: Floats) -> Floats:
    """The derivative of the summed `likelihood_terms` in each `log_alpha`, given their A E[U]."""
    slope = np.zeros(len(log_alpha))
    for j in range(len(at_risk)):
        alpha = math.exp(log_alpha[j + 1])
        share = alpha / (alpha + survivors[j]) if survivors[j] > 0.0 else 1.0
        slope[j] -= scaled_digamma_difference(math.exp(log_alpha[j]), at_risk[j])
        slope[j + 1] += scaled_digamma_difference(alpha, at_risk[j]) - share * jump[j]
    return slope
