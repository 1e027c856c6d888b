"""Where searches start: which covariates to look at, and the first fit on them."""

import numpy as np

from ...arrays import Floats, Ints
from ...data.source import Source
from ...numerics.shapes import standardised
from ..grid import time_edges
from .dictionary import Clock, Dictionary
from .families import CellFamily
from .search import Search
from .sums import Residuals
from .terms import Rows

SHORTLIST = 48  # covariates open to terms at one time


def cell_search(sample: Source, linear: bool, edges: Floats | None = None) -> Search:
    """A search over time cells, holding only the baseline."""
    edges = time_edges(sample) if edges is None else edges
    if ("clock", edges.tobytes()) not in sample.memo:
        sample.memo.setdefault(("clock", edges.tobytes()), Clock.for_cells(sample, edges))
    clock = sample.memo["clock", edges.tobytes()]
    return Search(sample, CellFamily(edges, sample.facts.crude_rate, linear), Dictionary(sample, clock))


def open_covariates(search: Search) -> None:
    """Give every covariate its plain terms. Of very many, take in turn those that best fit what is left."""
    covariates = len(search.sample.encoding.covariates)
    batches = [covariates] if covariates <= SHORTLIST else [SHORTLIST // 3] * 3
    for size in batches:
        columns = np.arange(covariates) if size == covariates else _most_promising(search, size)
        axes = [search.dictionary.axis(column) for column in columns.tolist()]
        search.axes += tuple(axis for axis in axes if axis.plain)
        search.change(term for axis in axes for term in search.dictionary.plain(axis))
        search.settle(6, tolerance=2.0)


def _most_promising(search: Search, count: int) -> Ints:
    """The unopened covariates with the largest score tests for a line or a parabola."""
    search.settle(3)
    block, design = search.sample.sample().block, search.sample.encoding.design
    residuals, steady = Residuals(search.point, block, Rows(block.x)), search.dictionary.clock.functions[0]
    score, information = residuals.score @ steady, np.maximum(residuals.information @ steady**2, 0.0)
    matrix, mass = design.matrix(block.x), information / information.sum()
    gains = np.zeros(matrix.shape[1])
    for first in range(0, len(gains), 256):
        line = np.clip(standardised(matrix[:, first : first + 256], mass), -4, 4)
        curve = standardised(line**2, mass)
        gains[first : first + 256] = np.maximum((score @ line) ** 2, 0.7 * (score @ curve) ** 2)
    best: Floats = np.zeros(block.x.shape[1])
    np.maximum.at(best, design.covariate, gains / information.sum())
    best[[axis.column for axis in search.axes]] = -1.0
    return np.argsort(-best.round(6), kind="stable")[:count]
