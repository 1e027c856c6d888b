"""Where searches start: which covariates to look at, and the first fit on them."""

import numpy as np

from ...arrays import Floats, Ints
from ...fitting.workspace import Subsample
from ...numerics.shapes import standardised
from .dictionary import Clock, SharedAxes
from .links import CellLink
from .passes import residuals_of
from .search import Search
from .terms import Term

_BATCH = 24  # covariates opened at once, so that later ones are judged on what earlier ones leave
SHORTLIST = 6 * _BATCH  # the most that a surface takes up: its Newton steps grow with their square
ROUGH_FIT = 2.0  # the gain in log-likelihood at which a fit is good enough to screen from
_CLIP = 4.0  # standard deviations: further values would let one row decide a score test
_PARABOLA = 0.7  # the weight of its test against the line's, since lines are commoner


def cell_search(sample: Subsample, additive: bool, edges: Floats | None = None) -> Search:
    """A search over time cells, holding only the baseline."""
    edges = sample.edges if edges is None else edges
    clock = sample.part(SharedAxes).clock if edges is sample.edges else Clock.for_cells(sample, edges)
    link = CellLink(edges, clock.crude_rate, additive, clock.scales, sample.facts.intervals)
    return Search(sample, link, clock)


def first_spline(sample: Subsample, additive: bool, edges: Floats | None = None) -> Search:
    """A search over time cells, with every covariate's plain effect and the terms of one screen."""
    search = cell_search(sample, additive, edges)
    open_covariates(search)
    search.grow()
    return search


def open_covariates(search: Search) -> None:
    """Give every covariate its plain terms. Of very many, take in turn those that best fit what is left."""
    covariates = len(search.sample.encoding.covariates)
    if covariates <= SHORTLIST:
        _open(search, search.sample.order)
        return
    for _ in range(SHORTLIST // _BATCH):
        added = _open(search, _most_promising(search, _BATCH))
        if sum(map(search.present.__getitem__, added)) < 2:
            break


def _open(search: Search, columns: Ints) -> list[Term]:
    axes = [search.shared.axis(column) for column in columns.tolist()]
    terms = [term for axis in axes for term in search.dictionary.plain(axis)]
    search.axes += tuple(each for axis in axes if axis.plain for each in (axis, *axis.groups))
    search.change(terms)
    search.settle(6, tolerance=ROUGH_FIT)
    return terms


def _most_promising(search: Search, count: int) -> Ints:
    """The unopened covariates with the largest score tests for a line or a parabola."""
    search.settle(3)
    block, design = search.sample.block, search.sample.encoding.design
    residuals, steady = (
        residuals_of(search.point, block),
        search.dictionary.clock.functions[0],
    )
    score, information = residuals.score @ steady, np.maximum(residuals.information @ steady**2, 0.0)
    matrix, mass = design.matrix(block.x), information / information.sum()
    gains = np.zeros(matrix.shape[1])
    for first in range(0, len(gains), 256):
        line = np.clip(standardised(matrix[:, first : first + 256], mass), -_CLIP, _CLIP)
        curve = standardised(line**2, mass)
        gains[first : first + 256] = np.maximum((score @ line) ** 2, _PARABOLA * (score @ curve) ** 2)
    best: Floats = np.zeros(block.x.shape[1])
    np.maximum.at(best, design.covariate, gains / information.sum())
    best[[axis.column for axis in search.axes]] = -1.0
    order = search.sample.order
    return order[np.argsort(-best[order].round(6), kind="stable")[:count]]
