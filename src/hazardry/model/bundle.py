"""All the draws of a fit, read at once."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .fit import Fit, SharingFit
from .shared_rows import SharedRows


@dataclass(frozen=True)
class Bundle(SharingFit):
    """Draws without jumps. Unlike those of other fits, its results have a first axis, for the draws."""

    draws: tuple[Fit, ...]

    @property
    def open_ended(self) -> bool:  # type: ignore[override]
        return self.draws[0].open_ended

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        result = np.empty((len(self.draws), len(rows.x), times.shape[-1]))
        for k, draw in enumerate(self.draws):
            result[k] = draw.read(rows, times, cumulative)
        return result
