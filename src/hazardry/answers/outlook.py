"""What is ahead for the subjects of a fit who had not had their last event when last seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.block import Block
from ..model.tables import tidy_table
from .active import are_pieces
from .excerpt import Excerpt
from .forecasts import Book


@dataclass(frozen=True)
class Active:
    """The last row of each such subject."""

    data: Excerpt
    rows: Block

    @classmethod
    def of(cls, data: Excerpt) -> "Active":
        """Nobody, if subjects seem to have several rows and no id tells which is the last."""
        block, process = data.block, data.process
        unknown = block.opens.all() and are_pieces(process, block.start, block.stop, block.event)
        return cls(data, block.take(block.closes & (~block.event | process.facts.recurrent) & (not unknown)))

    @property
    def count(self) -> float:
        return float(self.rows.weight.sum())

    def share_past_follow_up(self, horizons: Floats) -> Floats:
        """For each horizon, how much of the time up to it is later than any that was observed."""
        room = self.data.process.reach(self.rows.stop) - self.rows.stop
        return np.asarray(self.rows.weight @ np.clip(1 - room[:, None] / horizons, 0, 1) / self.count)

    def forecast(self, horizons: Floats, level: float | None) -> pd.DataFrame:
        """As `hazardry.forecast` gives it."""
        process, rows = self.data.process, self.rows
        state = None if rows.from_state is None else np.array(process.states)[rows.from_state]
        book = Book.of(process, process.kind.accrued, [rows.x], rows.stop, horizons, state)
        ones, everyone = np.ones(len(rows)), np.zeros(len(rows), np.int64)
        weight, values = (rows.weight, ones) if self.data.complete else (ones, rows.weight)  # of a sample
        table = book.totals(process, level, weight, values, everyone, extrapolate=True)
        return tidy_table(table, {}, {"horizon": horizons}, book.lines)
