"""What a model expects of the very subjects observed, to lay over model-free curves, and where they were."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.block import Block
from ..model.intervals import estimates
from ..model.process import ask
from ..model.single import Model
from ..model.tables import tidy_table
from .excerpt import Excerpt, stand_ins
from .risk_sets import count_at_risk

_ROWS = 1500  # that stand for all in the estimate
_DRAW_ROWS = 60  # and in each draw, where only the change from the estimate is wanted
_STATE_ROWS = 300
_STATE_DRAW_ROWS = 8


def expected_curve(model: Model, block: Block, times: Floats, level: float | None = None) -> Any:
    """The Kaplan-Meier curve that the model expects of these rows; for recurrent events, the mean count.

    Between consecutive `times`, it averages over the rows then at risk. So it compares with the observed
    curve under late entry, changing covariates, and censoring that depends on covariates.
    """
    block = block.take((block.stop > times[0]) & (block.start < times[-1]))
    fine, coarse = (_increments(model, block, times, count) for count in (_ROWS, _DRAW_ROWS))
    wanted, seen = fine(model), coarse(model)

    def curve(each: Model, _: slice) -> Floats:
        change = np.divide(coarse(each), seen, out=np.ones(len(seen)), where=seen > 0)
        total = np.r_[0.0, np.cumsum(wanted * change)][None, :]
        return np.asarray(total if model.facts.recurrent else np.exp(-total))

    bounds = (0.0, np.inf if model.facts.recurrent else 1.0)
    return tidy_table(estimates(curve, model, (1, len(times)), bounds, level, False), {}, {"time": times})


def _increments(model: Model, block: Block, times: Floats, count: int) -> Callable[[Model], Floats]:
    """The cumulative hazard that a model gives those at risk in each cell, from `count` of the rows."""
    if not len(block):
        return lambda _: np.zeros(len(times) - 1)
    length = np.minimum(block.stop, times[-1]) - np.maximum(block.start, times[0])
    rows, factor = stand_ins(block.weight * (length + length.mean()), count, np.argsort(block.stop))
    part, recurrent = block.take(rows), model.facts.recurrent
    # As in a life table, a row whose life ends in a cell was at risk for all of it.
    cell_end = times[np.minimum(np.searchsorted(times, part.stop), len(times) - 1)]
    stop = part.stop if recurrent else np.where(part.event, cell_end, part.stop)
    shares = _overlap(part.start, stop, times) * (part.weight * factor)[:, None]
    # Rows that stand for many can leave a cell empty that was not. It borrows from the nearest.
    occupied = np.flatnonzero(shares.sum(axis=0) > 0)
    shares = shares[:, occupied[np.abs(np.arange(len(times) - 1)[:, None] - occupied).argmin(axis=1)]]
    shares /= shares.sum(axis=0)

    def increments(each: Model) -> Floats:
        steps = np.maximum(np.diff(each.cumulative(part.x, times)), 0.0)
        if recurrent:
            return np.asarray((shares * steps).sum(axis=0))
        return np.asarray(-np.log(np.clip((shares * np.exp(-steps)).sum(axis=0), 1e-300, 1.0)))

    return increments


def _overlap(start: Floats, stop: Floats, edges: Floats) -> Floats:
    """The time that each row spends in each cell."""
    return np.diff(np.clip(edges, start[:, None], stop[:, None]))


def expected_states(estimator: Any, data: Excerpt, times: Floats, level: float | None = None) -> Any:
    """A `MultiState`'s probabilities, averaged over the subjects as they entered, from a bounded number."""
    chain = estimator.model_
    question = ask(chain, 1, "state", times)

    def mean(count: int) -> Callable[[Any], Floats]:
        x, shares = data.entrants(count)
        return lambda each: np.tensordot(shares[None], each.answer(question, x), 1)

    coarse = mean(_STATE_DRAW_ROWS)
    wanted, seen = mean(_STATE_ROWS)(chain), coarse(chain)
    values = estimates(
        lambda each, _: np.clip(wanted + coarse(each) - seen, 0.0, 1.0),
        chain,
        wanted.shape,
        (0.0, 1.0),
        level,
        False,
    )
    return tidy_table(values, {}, {"time": times}, question.lines).rename(columns={"estimate": "probability"})


def exposure_map(block: Block, band: Ints, bands: int, times: Floats) -> Floats:
    """The number at risk at each time in each band of rows, with shape (bands, times)."""
    counts = np.zeros((bands, len(times)))
    for k in pd.unique(band[band >= 0]):
        counts[k] = count_at_risk(block.take(band == k), times)
    return counts
