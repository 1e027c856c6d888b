"""A fitted surface."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...model.fit import CellFit
from ...storage import storable
from .families import Family
from .sums import Point
from .terms import FactorValues, Structure


@storable("surface-findings")
@dataclass(frozen=True)
class Findings:
    """What the search learned besides the coefficients, from which folds and draws start."""

    variances: Floats  # the ridge prior that gives the coefficients
    log_odds: Floats  # each term's, a priori
    weights: Floats  # of each term's slab states, a priori
    present: Floats  # each term's posterior chance
    freedom: float


@storable("surface-fit")
@dataclass(frozen=True)
class SurfaceFit(CellFit):
    family: Family
    structure: Structure
    coefficients: Floats
    ceiling: float  # products of effects can run away where no event was seen, so the hazard stops here
    findings: Findings

    @property
    def edges(self) -> Floats:  # type: ignore[override]
        return self.family.edges

    @property
    def point(self) -> Point:
        return Point(self.family, self.structure, self.coefficients)

    def rates(self, x: Floats) -> Floats:
        rates = self.family.rates(self.structure.predictor(self.coefficients, FactorValues(x)))
        return np.minimum(rates, self.ceiling, out=rates)

    def relevance(self, covariates: int) -> Floats:
        """For each covariate, the posterior chance of its likeliest term."""
        chances = np.zeros(covariates + 1)  # the last is the index's
        for term, present in zip(self.structure.terms, self.findings.present, strict=True):
            for column in term.columns:
                chances[column] = max(chances[column], present)
        return chances[:-1]

    def effective_parameters(self) -> float:
        return self.findings.freedom
