"""What `Hazard` does to the data before any member sees them: tame wild values, and ungroup coarse times."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...arrays import Bools, Floats, sum_by
from ...data.block import Block
from ...data.recording import Recording
from ...data.source import Source
from ...fitting.baseline_fit import BaselineFit
from ...fitting.grid import SAMPLE_ROWS, time_edges
from ...model.fit import CellFit, Fit
from ...numerics.cells import cell_of, events_and_exposure, time_at_risk
from ...numerics.shapes import usual_range
from ..terms.spline import SplineHazard
from .fit import RegroupedFit

_COARSE = 0.12  # past this chance of leaving within one step, covariates affect where in it


def covariate_bounds(source: Source) -> Floats:
    """Each covariate's range, with shape (2, covariates), without values wildly far from the rest."""
    covariates, x = source.encoding.covariates, source.sample(SAMPLE_ROWS).block.x
    bounds = np.array([[c.low for c in covariates], [c.high for c in covariates]]).reshape(2, -1)
    for j in (j for j, covariate in enumerate(covariates) if covariate.levels is None):
        distinct = np.unique(x[:, j])
        distinct = distinct[~np.isnan(distinct)]
        if len(distinct):
            low, high = usual_range(distinct)
            beyond = np.abs(bounds[:, j] - (low, high)) > 0.5 * (high - low)  # may have escaped the sample
            wild = beyond | (distinct[[0, -1]] != (low, high))
            bounds[:, j] = np.where(wild & (high > low), (low, high), bounds[:, j])
    return bounds


def tamed(source: Source, bounds: Floats) -> Source:
    """The source with its covariates held within bounds."""
    covariates = source.encoding.covariates
    if all((c.low, c.high) == tuple(limits) for c, limits in zip(covariates, bounds.T, strict=True)):
        return source
    sample = source.sample(SAMPLE_ROWS).block
    held = []
    for j, (covariate, (low, high)) in enumerate(zip(covariates, bounds.T.tolist(), strict=True)):
        if (covariate.low, covariate.high) != (low, high):
            present = ~np.isnan(sample.x[:, j])
            mean = np.average(np.clip(sample.x[present, j], low, high), weights=sample.weight[present])
            covariate = replace(covariate, low=low, high=high, typical=float(mean))
        held.append(covariate)
    changed = source.changed(lambda block: replace(block, x=np.clip(block.x, *bounds)))
    return replace(changed, encoding=replace(source.encoding, covariates=tuple(held)))


def ungrouped(source: Source) -> Source:
    """The source with each event moved from the end of its recording step to its expected place in the step.

    Events over exposure then estimates the hazard without the bias of counting whole steps, and survival
    agrees with Kaplan-Meier at the recorded times. After a recurrent event the subject stays at risk, so
    there is nothing to correct.
    """
    recording = source.facts.recording
    if not recording.grouped or source.facts.recurrent:
        return source
    sample = source.sampled(SAMPLE_ROWS)
    block, edges = sample.sample().block, time_edges(sample)
    leaving = _leaving(block).astype(np.float64)
    events, exposure = events_and_exposure(edges, block.start, block.stop, leaving, block.weight)
    cells, lengths = cell_of(edges, block.stop), recording.lengths(block.start, block.stop)
    steps = sum_by(cells, block.weight * leaving * lengths, groups=len(events))[0] / np.maximum(events, 1e-12)
    chances = np.minimum(events * steps / np.maximum(exposure, 1e-300), 0.99)  # of leaving within one step
    pilot: CellFit = BaselineFit(edges, -np.log1p(-chances) / np.where(steps > 0, steps, 1.0))
    if block.x.shape[1] and np.average(chances, weights=events) > _COARSE:
        for _ in range(2):  # rounds of expectation and maximisation
            moved = _moved(recording, pilot, block)
            pilot = SplineHazard()._estimate(sample.holding(replace(moved, event=_leaving(moved))))
    return source.changed(partial(_moved, recording, pilot))


def regrouped(fit: Fit, source: Source) -> Fit:
    """A member's fit to `ungrouped` data, made fit for use between the recorded times.

    One that was not fitted cell by cell takes the moved events at face value, and may smooth across steps
    that differ. So each cell is corrected by its observed over expected events, as far as those differ by
    more than chance.
    """
    if isinstance(fit, CellFit) or not source.facts.recording.grouped:
        return fit
    edges = time_edges(source)
    observed, expected = source.total(partial(_observed_and_expected, fit, edges))
    excess = ((observed - expected) ** 2 / (expected + 1)).sum() - 1.5 * len(expected)
    strength = expected.sum() / max(excess, 1e-9) + 1e-9
    return RegroupedFit(fit, edges, (observed + strength) / (expected + strength))


def _observed_and_expected(fit: Fit, edges: Floats, block: Block) -> tuple[Floats, Floats]:
    expected = np.zeros(len(edges) - 1)
    for piece in block.pieces(4096):
        exposure = time_at_risk(edges, piece.start, piece.stop)
        expected += piece.weight @ (fit.mean_hazard(piece.x, edges) * exposure)
    return sum_by(cell_of(edges, block.stop), block.weight * block.event, groups=len(expected))[0], expected


def _leaving(block: Block) -> Bools:
    return block.event if block.competing is None else block.event | block.competing


def _moved(recording: Recording, pilot: CellFit, block: Block) -> Block:
    rows = np.flatnonzero(_leaving(block))
    lengths, cells = (
        recording.lengths(block.start[rows], block.stop[rows]),
        cell_of(pilot.edges, block.stop[rows]),
    )
    if isinstance(pilot, BaselineFit):
        rates = pilot.levels[cells]
    else:
        rates = pilot.rates(block.x[rows])[np.arange(len(rows)), cells]
    mass = np.clip(rates * lengths, 1e-4, 30.0)
    stop = block.stop.copy()
    stop[rows] -= lengths * (1 - (1 / mass - 1 / np.expm1(mass)))  # the mean of a truncated exponential
    return replace(block, stop=stop)
