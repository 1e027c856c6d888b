"""Fits judged by their mean hazards on a common time grid, where smooth fits and jumps compare fairly."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..data.block import PIECE_ROWS, Block
from ..data.chunks import Chunk, as_partitions
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..errors import InputError
from ..model.fit import Fit
from ..model.process import Process
from ..model.shared_rows import SharedRows
from ..model.single import Model
from ..numerics.cells import integrate_rows
from ..numerics.ties import rounding
from ..parallel import single_threaded_blas, thread_map
from .likelihood import RowHazards

_HAZARD_FLOOR = 1e-3  # of the crude rate: one event where a fit has none costs 7, not infinity


def mean_hazards(fit: Fit, x: Floats, edges: Floats, facts: Facts) -> Floats:
    """By row and cell, and never quite zero."""
    return _floored(fit, SharedRows(x), edges, facts)


def _floored(fit: Fit, rows: SharedRows, edges: Floats, facts: Facts) -> Floats:
    return np.maximum(fit.mean_on(rows, edges), _HAZARD_FLOOR * facts.crude_rate)


def _by_piece(fit: Fit, block: Block, edges: Floats, facts: Facts) -> Iterator[tuple[Floats, Block]]:
    for piece in block.pieces(PIECE_ROWS):
        yield mean_hazards(fit, piece.x, edges, facts), piece


def row_hazards(fit: Fit, block: Block, edges: Floats, facts: Facts) -> RowHazards:
    """For rows that lie within the edges."""
    return row_hazards_of_each([fit], block, edges, facts)[0]


def row_hazards_of_each(fits: Sequence[Fit], block: Block, edges: Floats, facts: Facts) -> list[RowHazards]:
    """Members that start from one fit share the work on it."""

    def of_piece(piece: Block) -> list[RowHazards]:
        rows = SharedRows(piece.x)
        return [RowHazards.of(_floored(fit, rows, edges, facts), edges, piece) for fit in fits]

    parts = list(thread_map(of_piece, block.pieces(PIECE_ROWS)))
    return [RowHazards(*each) for each in np.concatenate(parts, axis=2)]


def contrast_terms(fit: Fit, block: Block, edges: Floats, facts: Facts) -> Floats:
    """Each row's least-squares contrast, and the integrals of its hazard and of the square: (3, rows)."""
    parts = []
    for rates, piece in _by_piece(fit, replace(block, lower=None), edges, facts):
        found, squared = (
            RowHazards.of(rates, edges, piece),
            integrate_rows(rates**2, edges, piece.start, piece.stop),
        )
        parts.append([squared - 2 * found.rate * piece.event, found.survived, squared])
    return np.hstack(parts)


def within_range(block: Block, facts: Facts) -> Block:
    """The part of each row that lies in the fitted range; a row wholly outside keeps no length or event."""
    inside = (block.stop > facts.origin) & (block.stop <= facts.end + rounding(facts.end, facts.origin))
    known = np.where(inside, block.stop, block.survived_to)  # an event that may be later is censored before
    start, stop = (np.clip(times, facts.origin, facts.end) for times in (block.start, known))
    lower = None if block.lower is None else np.clip(block.lower, start, stop)
    return replace(block, start=start, stop=stop, lower=lower, event=block.event & inside)


def held_within(block: Block, encoding: Encoding, seen: Floats | None = None) -> Block:
    """The rows with each number held within the range of the encoding, or of the coded rows `seen`.

    The likelihood and the contrast have no bound, so a fit that followed its coefficients out to one mistyped
    value would be judged by that row alone.
    """
    ends = np.reshape([(c.low, c.high) for c in encoding.covariates], (-1, 2)).T
    if seen is not None:
        ends = np.array([np.fmin.reduce(seen), np.fmax.reduce(seen)])
    free = np.isnan(ends) | np.array([c.levels is not None for c in encoding.covariates], dtype=np.bool_)
    return replace(block, x=np.clip(block.x, *np.where(free, [[-np.inf], [np.inf]], ends)))


def log_likelihood(model: Model, block: Block) -> Floats:
    """Each new row's, without its weight."""
    facts = model.facts
    block = within_range(held_within(block, model.encoding), facts)
    return row_hazards(model.fit, block, facts.scoring_edges(), facts).log_likelihood(block)


def contrast(model: Model, block: Block) -> Floats:
    """As `log_likelihood`, for the least-squares contrast."""
    facts = model.facts
    block = within_range(held_within(block, model.encoding), facts)
    return np.asarray(contrast_terms(model.fit, block, facts.scoring_edges(), facts)[0])


def at_risk_of_each(process: Process, block: Block) -> list[tuple[Model, Block]]:
    """The model of each hazard that some of these rows are at risk of, with those rows."""
    return [(each.model, rows) for each in process.intensities if len(rows := each.rows(block))]


def mean_log_likelihood(process: Process, X: object, y: object) -> float:
    """Per subject, in one pass over data of any size. It adds up over a multi-state model's transitions."""

    def sums(chunk: Chunk) -> tuple[float, float]:
        block = process.reader(chunk)
        parts = (rows.weight @ log_likelihood(m, rows) for m, rows in at_risk_of_each(process, block))
        return float(sum(parts)), float(block.weight @ block.opens)

    with single_threaded_blas():
        total, subjects = np.sum(list(as_partitions(X, y, process.encoding.required).map(sums)), axis=0)
    if not subjects:
        raise InputError("There are no usable rows to score.")
    return float(total / subjects)
