"""The likelihood on a common time grid, on which smooth fits and fits with jumps compare fairly."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..data.block import Block
from ..data.facts import Facts
from ..model.fit import Fit
from ..numerics.cells import cell_of, integrate_rows

HAZARD_FLOOR = 1e-3  # as a share of the crude rate
_PIECE_ROWS = 4096


@dataclass(frozen=True)
class RowScores:
    """What the likelihood and the least-squares contrast need to know about a fit, for each row."""

    rate: Floats  # the hazard in the cell where the row stops
    expected: Floats  # the integral of the hazard over the row
    squared: Floats  # the integral of its square

    def log_likelihood(self, block: Block) -> Floats:
        return np.where(block.event, np.log(self.rate), 0.0) - self.expected

    def contrast(self, block: Block) -> Floats:
        return self.squared - 2 * self.rate * block.event


def score_rates(rates: Floats, block: Block, edges: Floats, facts: Facts) -> RowScores:
    """Score mean hazards of shape (rows, cells). The rows must lie within the edges."""
    rates = np.maximum(rates, HAZARD_FLOOR * facts.crude_rate)
    expected, squared = integrate_rows(rates, edges, block.start, block.stop)
    return RowScores(rates[np.arange(len(block)), cell_of(edges, block.stop)], expected, squared)


def score_rows(fit: Fit, block: Block, edges: Floats, facts: Facts) -> RowScores:
    """Score a fit by the increments of its cumulative hazard between the edges."""
    parts = [score_rates(fit.mean_hazard(p.x, edges), p, edges, facts) for p in block.pieces(_PIECE_ROWS)]
    return RowScores(
        *(np.concatenate([getattr(p, name) for p in parts]) for name in RowScores.__annotations__)
    )


def within_range(block: Block, facts: Facts) -> Block:
    """The part of each row that lies in the fitted range; a row wholly outside keeps no length or event."""
    inside = (block.stop > facts.origin) & (block.stop <= facts.end * (1 + 1e-12))
    start, stop = (np.clip(times, facts.origin, facts.end) for times in (block.start, block.stop))
    return replace(block, start=start, stop=stop, event=block.event & inside)


def log_likelihood(fit: Fit, block: Block, facts: Facts) -> Floats:
    """Each row's unweighted log-likelihood, for new rows. `facts` are those of the training data."""
    block = within_range(block, facts)
    scores = score_rows(fit, block, facts.scoring_edges(), facts)
    value = scores.log_likelihood(block)
    if facts.recording.grouped and not facts.recurrent:
        # An event is only known to lie in its recording step, so it has the chance 1 - exp(-mass).
        step = facts.recording.lengths(block.start, block.stop)
        mass = np.maximum(scores.rate * step, 1e-12)
        value += block.event * (mass + np.log(-np.expm1(-mass) / mass))
    return value
