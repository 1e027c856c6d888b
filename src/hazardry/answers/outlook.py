"""What is ahead for the subjects of a fit who had not had their last event when last seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.block import Block
from ..model.intervals import replicates_of
from ..model.process import Process, ask
from ..model.tables import tidy_table
from .excerpt import Excerpt
from .totals import limits_of_total, sample_by_size

_DRAW_ROWS = 80  # a multi-state model takes a product integral for each, in every draw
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

    def forecast(self, horizons: Floats, level: float | None) -> pd.DataFrame:
        """As `hazardry.forecast` gives it, but with each draw read on fewer rows."""
        process, rows = self.data.process, self.rows
        means = _means(process, rows, horizons)
        table = {"estimate": np.tensordot(rows.weight, means, 1)}
        if level is not None:
            chances = means.sum(axis=(1, 2))
            taken, factor = sample_by_size(rows.weight * (chances + chances.mean()), _DRAW_ROWS)
            some, weight = rows.take(taken), rows.weight[taken] * factor
            scale = table["estimate"] / np.maximum(np.tensordot(weight, means[taken], 1), 1e-300)
            draws = scale * [
                np.tensordot(weight, _means(each, some, horizons), 1) for each in replicates_of(process)
            ]
            copies = (
                np.rint(rows.weight).astype(np.int64) if self.are_counted else np.ones(len(rows), np.int64)
            )
            sizes = np.ones(copies.sum()) if self.are_counted else rows.weight
            table["lower"], table["upper"] = ends = np.empty((2, *scale.shape))
            for k, line in np.ndindex(scale.shape):
                own = means[:, k, line].repeat(copies)
                ends[:, k, line] = limits_of_total(
                    own, sizes, draws[:, k, line], level, process.facts.recurrent
                )
        return tidy_table(table, {"horizon": horizons}, process.lines(process.kind.accrued))


def _means(process: Process, rows: Block, horizons: Floats) -> Floats:
    """Each row's chance or expected count from where it stops, with shape (rows, horizons, lines)."""
    what, present = (
        process.kind.accrued,
        np.zeros(len(rows), np.int64) if rows.from_state is None else rows.from_state,
    )
    entered = np.array(process.lines(what).get("state", [""]))
    result = np.empty((len(rows), len(horizons), len(entered)))
    for k in np.unique(present):
        own, state = present == k, process.states[k] if process.states else None
        question = ask(
            process,
            int(own.sum()),
            what,
            None,
            given=rows.stop[own],
            horizon=horizons,
            initial=state,
            extrapolate=True,
        )
        result[own] = process.answer(question, rows.x[own]) * (
            entered != state
        )  # being there already is no event
    return result
