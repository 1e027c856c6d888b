"""Where searches start: which covariates to look at, and the first fit on them."""

from functools import partial

import numpy as np

from ...arrays import Floats, Ints
from ...data.source import Source
from ...fitting.grid import time_edges
from ...numerics.shapes import standardised
from .dictionary import Clock, Dictionary
from .families import CellFamily
from .search import Search
from .sums import Residuals
from .terms import FactorValues, Term

SHORTLIST = 144  # the most covariates that a surface takes up
_BATCH = 24


def cell_search(sample: Source, linear: bool, edges: Floats | None = None) -> Search:
    """A search over time cells, holding only the baseline."""
    edges = time_edges(sample) if edges is None else edges
    clock = sample.remember(("clock", edges.tobytes()), partial(Clock.for_cells, sample, edges))
    return Search(sample, CellFamily(edges, sample.facts.crude_rate, linear), Dictionary(sample, clock))


def open_covariates(search: Search) -> None:
    """Give every covariate its plain terms. Of very many, take in turn those that best fit what is left."""
    covariates = len(search.sample.encoding.covariates)
    if covariates <= SHORTLIST:
        _open(search, np.arange(covariates))
        return
    for _ in range(SHORTLIST // _BATCH):
        added = _open(search, _most_promising(search, _BATCH))
        if sum(search.present[term] for term in added) < 2:
            break


def _open(search: Search, columns: Ints) -> list[Term]:
    axes = [search.dictionary.axis(column) for column in columns.tolist()]
    terms = [term for axis in axes for term in search.dictionary.plain(axis)]
    search.axes += tuple(axis for axis in axes if axis.plain)
    search.change(terms)
    search.settle(6, tolerance=2.0)
    return terms


def _most_promising(search: Search, count: int) -> Ints:
    """The unopened covariates with the largest score tests for a line or a parabola."""
    search.settle(3)
    block, design = search.sample.sample().block, search.sample.encoding.design
    residuals, steady = (
        Residuals(search.point, block, FactorValues(block.x)),
        search.dictionary.clock.functions[0],
    )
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
