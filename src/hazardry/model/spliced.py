"""One fit up to a time, and another from there."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from .fit import Fit, SharingFit
from .shared_rows import SharedRows
from .single import Model


@dataclass(frozen=True)
class Spliced(SharingFit):
    early: Fit
    late: Fit
    seam: float

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        early = self.early.read(rows, np.minimum(times, self.seam), cumulative)
        if not (times > self.seam).any():
            return early
        if not cumulative:
            return np.where(times <= self.seam, early, self.late.read(rows, times, cumulative))
        late = self.late.read(rows, np.insert(np.maximum(times, self.seam), 0, self.seam, -1), cumulative)
        return np.asarray(early + late[:, 1:] - late[:, :1])

    def jump_times(self) -> Floats:
        early, late = self.early.jump_times(), self.late.jump_times()
        return np.append(early[early <= self.seam], late[late > self.seam])


def spliced(early: Model, late: Model) -> Model:
    """`late`, with the hazard of `early` for as long as that was followed. They share their covariates."""
    seam = early.facts.end
    draws = tuple(Spliced(a, b, seam) for a, b in zip(early.draws, late.draws, strict=True))
    atoms = np.r_[early.atoms, late.atoms[late.atoms[:, 0] >= seam]]
    return replace(late, fit=Spliced(early.fit, late.fit, seam), draws=draws, atoms=atoms)
