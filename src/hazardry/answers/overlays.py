"""What a model expects of the very subjects observed, to lay over model-free curves, and where they were."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.block import Block
from ..model.process import Process, ask
from ..model.question import Question
from ..model.tables import curve, population_mean
from .excerpt import entrants, stand_ins
from .risk_sets import count_at_risk

# The rows that stand for all in the estimate, and in each draw, where only the change from the estimate is
# wanted. They are fewer for states, where each row takes a product integral.
_ROWS, _DRAW_ROWS = 1500, 60
_STATE_ROWS, _STATE_DRAW_ROWS = 300, 8


def curve_start(process: Process, well_entered: float) -> float:
    """When an observed curve starts. The shares in several states are known only at the origin."""
    return process.facts.origin if process.states else well_entered


def expected_curve(
    process: Process, block: Block, times: Floats, level: float | None = None, what: str | None = None
) -> pd.DataFrame:
    """The model-free curve that the model expects of these rows: survival, the mean count or the states."""
    question = ask(process, 1, what, times, level=level, extrapolate=True)
    evaluate = (_of_entrants if process.states else _of_risk_sets)(process, question, block)
    return curve(evaluate, process, question, (0.0, question.greatest))


def _of_entrants(process: Process, question: Question, block: Block) -> Callable[[Process], Floats]:
    """The mean over the subjects as they entered."""
    fine, coarse = entrants(block, _STATE_ROWS), entrants(block, _STATE_DRAW_ROWS)
    shift = population_mean(process, question, *fine) - population_mean(process, question, *coarse)
    return lambda each: np.clip(population_mean(each, question, *coarse) + shift, 0.0, 1.0)


def _of_risk_sets(process: Process, question: Question, block: Block) -> Callable[[Process], Floats]:
    """Between consecutive times, the mean over the rows then at risk.

    So it compares with the observed curve under late entry, changing covariates, and censoring that depends
    on covariates.
    """
    times, recurrent = question.times, process.facts.recurrent
    block = block.take((block.stop > times[0]) & (block.start < times[-1]))
    fine, coarse = (_increments(process, block, times, count) for count in (_ROWS, _DRAW_ROWS))
    wanted, seen = fine(process), coarse(process)

    def evaluate(each: Process) -> Floats:
        change = np.divide(coarse(each), seen, out=np.ones(len(seen)), where=seen > 0)
        total = np.r_[0.0, np.cumsum(wanted * change)][:, None]
        return np.asarray(total if recurrent else np.exp(-total))

    return evaluate


def _increments(process: Process, block: Block, times: Floats, count: int) -> Callable[[Process], Floats]:
    """The cumulative hazard that a model gives those at risk in each cell, from `count` of the rows."""
    if not len(block):
        return lambda _: np.zeros(len(times) - 1)
    length = np.minimum(block.stop, times[-1]) - np.maximum(block.start, times[0])
    rows, factor = stand_ins(block.weight * (length + length.mean()), count, np.argsort(block.stop))
    part, recurrent = block.take(rows), process.facts.recurrent
    # As in a life table, a row whose life ends in a cell was at risk for all of it.
    cell_end = times[np.minimum(np.searchsorted(times, part.stop), len(times) - 1)]
    stop = part.stop if recurrent else np.where(part.event, cell_end, part.stop)
    shares = _overlap(part.start, stop, times) * (part.weight * factor)[:, None]
    if part.lower is not None:
        shares *= _chance_still_at_risk(process, part, times[:-1])
    # Rows that stand for many can leave a cell empty that was not. It borrows from the nearest.
    occupied = np.flatnonzero(shares.sum(axis=0) > 0)
    shares = shares[:, occupied[np.abs(np.arange(len(times) - 1)[:, None] - occupied).argmin(axis=1)]]
    shares /= shares.sum(axis=0)

    def increments(each: Process) -> Floats:
        steps = np.maximum(np.diff(each.intensities[0].model.cumulative(part.x, times)), 0.0)
        if recurrent:
            return np.asarray((shares * steps).sum(axis=0))
        return np.asarray(-np.log(np.clip((shares * np.exp(-steps)).sum(axis=0), 1e-300, 1.0)))

    return increments


def _chance_still_at_risk(process: Process, block: Block, times: Floats) -> Floats:
    """Under the model, that each row's event comes after each time, given its interval: (rows, times)."""
    model, chances = process.intensities[0].model, np.ones((len(block), len(times)))
    if (wide := block.survived_to < block.stop).any():
        x, bounds = (
            block.x[wide],
            np.maximum([block.survived_to[wide], block.stop[wide]], process.facts.origin),
        )
        low, high = (model.cumulative_at(x, bound, extrapolate=True)[:, None] for bound in bounds)
        passed = np.clip(model.cumulative(x, times, extrapolate=True), low, high) - low
        chances[wide] -= np.expm1(-passed) / np.minimum(np.expm1(low - high), -1e-300)
    return chances


def _overlap(start: Floats, stop: Floats, edges: Floats) -> Floats:
    """The time that each row spends in each cell."""
    return np.diff(np.clip(edges, start[:, None], stop[:, None]))


def exposure_map(block: Block, band: Ints, bands: int, times: Floats) -> Floats:
    """The number at risk at each time in each band of rows, with shape (bands, times)."""
    counts = np.zeros((bands, len(times)))
    for k in pd.unique(band[band >= 0]):
        counts[k] = count_at_risk(block.take(band == k), times)
    return counts
