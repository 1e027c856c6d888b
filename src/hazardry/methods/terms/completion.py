"""Exact times in place of recording steps, for what cannot use the likelihood of an interval."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...arrays import Floats
from ...data.block import PIECE_ROWS, Block
from ...fitting.likelihood import PooledRows, completed, life_table_rates
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import CellFit
from ...numerics.cells import cell_of
from .start import first_spline

_HEAVY_STEP = 0.12  # past this chance of leaving within one step, ignoring covariates would bias rates by 1%


def completion(sample: Subsample) -> Callable[[Block], Block]:
    """The function that moves each exit, by whatever cause, to its expected place in its recording step."""
    exits = sample.of_exits()
    if sample.block.competing is not None:  # the other causes have spikes too
        exits = exits.with_atoms(exits.sample.block)
    totals = PooledRows(exits.edges, exits.sample.block).totals()
    heavy = (
        np.average(totals.within / np.maximum(totals.exposure, 1e-300), weights=totals.events) > _HEAVY_STEP
    )
    if sample.encoding.covariates and (heavy or len(exits.facts.atoms)):
        return partial(completed, rates=partial(_rates_at_stops, _pilot(exits.sample)))
    return partial(completed, rates=life_table_rates(exits.edges, exits.sample.block))


def _pilot(sample: Subsample) -> CellFit:
    search = first_spline(sample, additive=False)
    search.run(screens=3)
    return search.fit()


def _rates_at_stops(fit: CellFit, block: Block) -> Floats:
    parts = (fit.rates(p.x)[np.arange(len(p)), cell_of(fit.edges, p.stop)] for p in block.pieces(PIECE_ROWS))
    return np.concatenate(list(parts))


def for_likelihood(workspace: Workspace) -> Workspace:
    """The data examined. Where causes compete within a step, each one's likelihood needs its exits placed."""
    data = workspace.examined()
    block = data.sample.block
    if block.lower is not None and block.competing is not None and block.competing.any():
        data = data.changed(completion(data.sample), replace(data.facts, intervals=False))
    return data.by_rows()
