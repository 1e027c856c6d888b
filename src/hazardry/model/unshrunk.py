"""What a model keeps for statements about effects: a fit that does not shrink them, and its tests."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .fit import CellFit, Fit, SharingCellFit
from .records import expect, positions
from .shared_rows import SharedRows

ASPECTS = ("matters", "changes", "interacts")


@dataclass(frozen=True)
class Unshrunk:
    fit: CellFit
    draws: tuple[CellFit, ...]  # their spread is the standard error; none if the model has none
    tilts: bool  # whether `fit` is a factor on the predicted hazard, rather than a hazard of its own
    freedom: float  # of Student's t, for limits: finite if there are clusters
    p: Floats  # (covariates, ASPECTS): plain p-values, and NaN where there was no test
    partners: Ints  # the covariate with which each one interacts most clearly, or -1

    def check(self, covariates: int) -> None:
        expect(self.p.shape == (covariates, len(ASPECTS)), self.partners.shape == (covariates,))
        expect(positions(self.partners, covariates, least=-1), self.freedom > 0)

    def applied(self, fit: Fit, draws: tuple[Fit, ...]) -> tuple[Fit, tuple[Fit, ...]]:
        """What takes the place of the fit and the draws that predict."""
        if not self.tilts:
            return self.fit, self.draws
        return Tilted(fit, self.fit), tuple(Tilted(*pair) for pair in zip(draws, self.draws, strict=True))


@dataclass(frozen=True)
class Tilted(SharingCellFit):
    base: Fit
    factor: CellFit

    @property
    def edges(self) -> Floats:  # type: ignore[override]
        return self.factor.edges

    def rates_on(self, rows: SharedRows) -> Floats:
        return np.multiply(self.base.mean_on(rows, self.edges), self.factor.rates_on(rows))
