"""What is ahead for the subjects of a fit who had not had their last event when last seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.block import Block
from ..model.process import Fitted
from .excerpt import Excerpt
from .forecasts import forecast

_MOST_COPIES = 200_000  # subjects that a table of counts is spelled out into


@dataclass(frozen=True)
class Active:
    """The last row of each such subject."""

    data: Excerpt
    rows: Block

    @classmethod
    def of(cls, data: Excerpt) -> "Active":
        block = data.block
        return cls(data, block.take(block.closes & (~block.event | data.process.facts.recurrent)))

    @property
    def count(self) -> float:
        return float(self.rows.weight.sum())

    def share_past_follow_up(self, horizons: Floats) -> Floats:
        """For each horizon, how much of the time up to it is later than any that was observed."""
        room = self.data.process.reach(self.rows.stop) - self.rows.stop
        return np.asarray(self.rows.weight @ np.clip(1 - room[:, None] / horizons, 0, 1) / self.count)

    @property
    def are_counted(self) -> bool:
        """Whether each row is so many known subjects. If not, its weight is taken as one subject's size."""
        return self.data.complete and self.rows.copies is None and self.count <= _MOST_COPIES

    def forecast(self, estimator: Fitted, horizons: Floats, level: float | None) -> pd.DataFrame:
        process, rows = self.data.process, self.rows
        whole = np.rint(rows.weight).astype(np.int64) if self.are_counted else np.ones(len(rows), np.int64)
        each = np.repeat(np.arange(len(rows)), whole)
        return forecast(
            estimator,
            process.encoding.decode(rows.x[each]) if process.encoding.names else None,
            rows.stop[each],
            horizons,
            value=None if self.are_counted else rows.weight,
            level=level,
            initial=None if rows.from_state is None else np.array(process.states)[rows.from_state[each]],
            extrapolate=True,
        )
