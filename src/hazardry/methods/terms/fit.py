"""A fitted sum of terms."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, vector_kernel
from ...model.fit import SharingCellFit
from ...model.records import expect, increasing, storable
from ...model.shared_rows import SharedRows
from .links import Link
from .structure import FactorValues, Structure
from .sums import Point

KEPT = 0.9  # the `relevance` from which a fit counts as having kept a covariate


@storable("terms")
@dataclass(frozen=True)
class TermsFit(SharingCellFit):
    link: Link
    structure: Structure
    coefficients: Floats
    ceiling: Floats  # by cell: the hazard goes no higher
    present: Floats  # each term's posterior chance

    @property
    def edges(self) -> Floats:  # type: ignore[override]
        return self.link.edges

    @property
    def point(self) -> Point:
        return Point(self.link, self.structure, self.coefficients)

    def rates_on(self, rows: SharedRows) -> Floats:
        structure, values = self.structure, rows.part(FactorValues, FactorValues)
        # Each draw has an index of its own, and so features of its own.
        features = (
            None if structure.anchor else rows.part(structure, lambda _: structure.features(values, None))
        )
        rates = self.link.rates(structure.predictor(self.coefficients, values, features))
        return _capped(rates, self.ceiling)

    def check(self, covariates: int) -> None:
        structure, channels = self.structure, self.link.channels
        expect(increasing(self.edges), structure.layout.times.shape[0] == channels)
        by_cell = self.ceiling, getattr(self.link, "scales", None)
        expect(*(values.shape == (len(self.edges) - 1,) for values in by_cell if values is not None))
        expect(self.coefficients.shape == (structure.ends[-1],), self.present.shape == structure.sizes.shape)

    def relevance(self, covariates: int) -> Floats:
        """For each covariate, the posterior chance of its likeliest term."""
        chances = np.zeros(covariates + 1)  # the last is the index's
        for term, present in zip(self.structure.terms, self.present, strict=True):
            for column in term.columns:
                chances[column] = max(chances[column], present)
        return chances[:-1]


@vector_kernel
def _capped(rates: Floats, ceiling: Floats) -> Floats:
    """In place. NumPy's broadcasting is slow along so short an axis."""
    for i in range(len(rates)):
        for c in range(len(ceiling)):
            rates[i, c] = ceiling[c] if rates[i, c] > ceiling[c] else rates[i, c]
    return rates
