"""A fitted tensor model, and the table from which it was chosen."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...model.fit import Fit
from ...model.records import expect, positions, storable
from .axes import Scale
from .clipped import positive_integral
from .piecewise import Piecewise, row_products

Dimensions = tuple[int, ...]  # of each axis, time first

_TIE = 1e-10


@dataclass(frozen=True)
class Selection:
    """The models compared, smallest first. Contrasts and penalties are per subject, in the hazard's unit."""

    dimensions: Ints  # (models, axes)
    contrast: Floats
    penalty: Floats
    subjects: float

    @property
    def criterion(self) -> Floats:
        return self.contrast + self.penalty

    @property
    def models(self) -> list[Dimensions]:
        return [tuple(row) for row in self.dimensions.tolist()]

    @property
    def best(self) -> Dimensions:
        return self.models[first_minimum(self.criterion)]

    def take(self, rows: Ints) -> "Selection":
        return Selection(self.dimensions[rows], self.contrast[rows], self.penalty[rows], self.subjects)


def first_minimum(criterion: Floats) -> int:
    """Models that differ only where there are no data tie, and then rounding must not choose."""
    least = criterion.min()
    return int(np.argmax(criterion <= least + _TIE * abs(least)))


@storable("tensor")
@dataclass(frozen=True)
class ProjectionFit(Fit):
    """max(0, sum of a[k, j] psi_k(t) phi_j(x)). It reads only the columns of `x` that its scales name."""

    origin: float
    span: float
    scales: tuple[Scale, ...]
    spaces: tuple[Piecewise, ...]  # time first
    coefficients: Floats  # (time functions, covariate functions), in events per span
    selection: Selection | None = None  # draws and fold fits have none

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(scale.column for scale in self.scales)

    @property
    def dimensions(self) -> Dimensions:
        return tuple(map(len, self.spaces))

    def hazard(self, x: Floats, times: Floats) -> Floats:
        in_time = self.spaces[0]((times - self.origin) / self.span)
        return np.maximum(self.time_coefficients(x) @ (in_time.T / self.span), 0.0)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return positive_integral(self.spaces[0], self.time_coefficients(x), (times - self.origin) / self.span)

    def check(self, covariates: int) -> None:
        in_time, *others = self.dimensions
        expect(self.span > 0, len(others) == len(self.scales), positions(self.columns, covariates))
        expect(self.coefficients.shape == (in_time, np.prod(others)))

    def time_coefficients(self, x: Floats) -> Floats:
        """Each row's unclipped hazard in the time basis, with shape (rows, time functions)."""
        factors = [space(scale(x)) for space, scale in zip(self.spaces[1:], self.scales, strict=True)]
        return row_products(factors or [np.ones((len(x), 1))]) @ self.coefficients.T
