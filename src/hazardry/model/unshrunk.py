"""What a model keeps for statements about effects: a fit that does not shrink them, and its tests."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .fit import CellFit, Fit, SharingCellFit
from .records import expect, positions
from .shared_rows import SharedRows

ASPECTS = ("matters", "changes", "interacts")
_WIDEST_DEPARTURE = 20.0  # of a draw from the terms, as a ratio: some members can predict a hazard of 0


@dataclass(frozen=True)
class OtherForms:
    """An effect that changes with time is given one form of many that the data allow.

    The draws that predict show the others, by how they depart from what the chosen terms can follow.
    """

    columns: Ints  # of the covariates with such effects
    draws: tuple[CellFit, ...]  # the terms' best match to each draw that predicts

    def check(self, covariates: int) -> None:
        expect(positions(self.columns, covariates))


@dataclass(frozen=True)
class Unshrunk:
    fit: CellFit
    draws: tuple[CellFit, ...]  # their spread is the standard error; none if the model has none
    tilts: bool  # whether `fit` is a factor on the predicted hazard, rather than a hazard of its own
    freedom: float  # of Student's t, for limits: finite if there are clusters
    p: Floats  # (covariates, ASPECTS): plain p-values, and NaN where there was no test
    partners: Ints  # the covariate with which each one interacts most clearly, or -1
    forms: OtherForms | None = None

    def check(self, covariates: int) -> None:
        expect(self.p.shape == (covariates, len(ASPECTS)), self.partners.shape == (covariates,))
        expect(positions(self.partners, covariates, least=-1), self.freedom > 0)
        expect(self.forms is None or len(self.forms.draws) == len(self.draws))

    def applied(self, fit: Fit, draws: tuple[Fit, ...], moved: Bools | None) -> tuple[Fit, tuple[Fit, ...]]:
        """What takes the place of the fit and the draws that predict.

        `moved` marks the covariates whose effect is wanted at single times, where its form matters.
        """
        if self.tilts:
            return Tilted(fit, self.fit), tuple(Tilted(*pair) for pair in zip(draws, self.draws, strict=True))
        if moved is not None and self.forms and moved[self.forms.columns].any():
            return self.fit, tuple(map(Departing, self.draws, draws, self.forms.draws))
        return self.fit, self.draws


@dataclass(frozen=True)
class Departing(SharingCellFit):
    """A draw of the terms, times what they cannot follow of a draw that predicts."""

    terms: CellFit
    predicted: Fit
    match: CellFit

    @property
    def edges(self) -> Floats:  # type: ignore[override]
        return self.terms.edges

    def rates_on(self, rows: SharedRows) -> Floats:
        departure = self.predicted.mean_on(rows, self.edges) / self.match.rates_on(rows)
        return self.terms.rates_on(rows) * np.clip(departure, 1 / _WIDEST_DEPARTURE, _WIDEST_DEPARTURE)


@dataclass(frozen=True)
class Tilted(SharingCellFit):
    base: Fit
    factor: CellFit

    @property
    def edges(self) -> Floats:  # type: ignore[override]
        return self.factor.edges

    def rates_on(self, rows: SharedRows) -> Floats:
        return np.multiply(self.base.mean_on(rows, self.edges), self.factor.rates_on(rows))
