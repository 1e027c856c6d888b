"""A smooth hazard in time alone."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..data.block import Block
from ..model.fit import CellFit
from ..numerics.cells import events_and_exposure
from ..storage import storable
from .baseline import smooth_rates


@storable("baseline-fit")
@dataclass(frozen=True)
class BaselineFit(CellFit):
    """The same hazard for everyone."""

    edges: Floats
    levels: Floats

    @classmethod
    def of(cls, block: Block, edges: Floats) -> "BaselineFit":
        totals = events_and_exposure(
            edges, block.start, block.stop, block.event.astype(np.float64), block.weight
        )
        return cls(edges, smooth_rates(edges, *totals))

    def rates(self, x: Floats) -> Floats:
        return np.tile(self.levels, (len(x), 1))
