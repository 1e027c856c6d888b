"""Exact times in place of recording steps, for what cannot use the likelihood of an interval."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...arrays import Floats
from ...data.block import PIECE_ROWS, Block
from ...fitting.likelihood import PooledRows, completed, life_table_rates
from ...fitting.workspace import Subsample
from ...model.fit import CellFit
from ...numerics.cells import cell_of
from .spline import SplineHazard

_HEAVY_STEP = 0.12  # past this chance of leaving within one step, ignoring covariates would bias rates by 1%


def completion(sample: Subsample) -> Callable[[Block], Block]:
    """The function that moves each exit, by whatever cause, to its expected place in its recording step."""
    exits = replace(sample.block, event=sample.block.leaves, competing=None)
    totals = PooledRows(sample.edges, exits).totals()
    chances = totals.within / np.maximum(totals.exposure, 1e-300)
    if exits.x.shape[1] and np.average(chances, weights=totals.events) > _HEAVY_STEP:
        return partial(
            completed, rates=partial(_rates_at_stops, SplineHazard()._train(sample.holding(exits)).fit)
        )
    return partial(completed, rates=partial(life_table_rates, sample.edges, totals))


def _rates_at_stops(fit: CellFit, block: Block) -> Floats:
    parts = (fit.rates(p.x)[np.arange(len(p)), cell_of(fit.edges, p.stop)] for p in block.pieces(PIECE_ROWS))
    return np.concatenate(list(parts))
