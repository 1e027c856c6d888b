"""The six bases of the projection estimator, on the unit interval. Each function has unit norm."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.polynomial.legendre import legvander

from ...arrays import Floats
from .piecewise import Piecewise, locate, nodes, quadrature, row_products

# The most terms of a polynomial before its range is halved: round numbers, set by judgement.
_ONE_PIECE_TERMS = 8
_PIECE_TERMS = 6  # once there are several pieces
_SKEWED_TERMS = 4  # when the centre is more than `_SKEW` from the middle
_SKEW = 0.25 + 1e-9  # a hair off the round number, which whole-number data can hit exactly
_SMOOTH_TERMS = 12  # enough to match half a period of a cosine to about 1e-10
_NEAREST_END = 1 / 32  # how near an end the knots may centre, so that no piece shrinks to nothing
_UNIT = np.array([0.0, 1.0])


@dataclass(frozen=True)
class Basis(ABC):
    """A space of every dimension."""

    centre: float = 0.5  # where the data are: bases with free knots put half their pieces on each side
    detail: int = 64  # on how many cells, at least, a wavelet is tabulated

    #: The dimensions that selection tries.
    ladder: ClassVar[tuple[int, ...]]

    def space(self, dimension: int) -> Piecewise:
        return self._functions(dimension).normalised()

    @abstractmethod
    def _functions(self, dimension: int) -> Piecewise: ...

    def family(self, dimension: int) -> int:
        """Within a family, a smaller space is the first functions of a larger one."""
        return dimension

    @abstractmethod
    def resolution(self, dimension: int) -> float:
        """The width of the narrowest feature that the space can show."""

    def _knots(self, pieces: int) -> Floats:
        centre, even = np.clip(self.centre, _NEAREST_END, 1 - _NEAREST_END), np.linspace(0, 1, pieces + 1)
        return np.asarray(centre * even / (centre * even + (1 - centre) * (1 - even)))


class Histogram(Basis):
    """Indicators of cells of equal width."""

    ladder = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)

    def _functions(self, dimension: int) -> Piecewise:
        return Piecewise(np.linspace(0, 1, dimension + 1), np.eye(dimension)[:, None, :])

    def resolution(self, dimension: int) -> float:
        return 1 / dimension


class Polynomial(Basis):
    """Legendre polynomials on 1, 2, 4, ... pieces, ordered by degree and then by piece."""

    ladder = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96)

    def _functions(self, dimension: int) -> Piecewise:
        return _legendre(self._knots(self.family(dimension)), dimension)

    def family(self, dimension: int) -> int:
        if abs(self.centre - 0.5) > _SKEW:  # high degrees would swing in the long, thinly visited tail
            return _power_of_two(dimension / _SKEWED_TERMS)
        return 1 if dimension <= _ONE_PIECE_TERMS else _power_of_two(dimension / _PIECE_TERMS)

    def resolution(self, dimension: int) -> float:
        pieces = self.family(dimension)
        return _polynomial_resolution(-(-dimension // pieces)) * float(np.diff(self._knots(pieces)).min())


class OnePiece(Basis):
    """Polynomials of any degree on one piece. In cos(pi u), these span the cosines."""

    ladder: ClassVar[tuple[int, ...]] = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32)

    def _functions(self, dimension: int) -> Piecewise:
        return _legendre(_UNIT, dimension)

    def family(self, dimension: int) -> int:
        return 1

    def resolution(self, dimension: int) -> float:
        return _polynomial_resolution(dimension)


class Trigonometric(OnePiece):
    """cos(pi k u) for k = 0, 1, ... Half periods leave the two ends free to differ."""

    def _functions(self, dimension: int) -> Piecewise:
        edges = np.linspace(0, 1, _power_of_two(dimension) + 1)
        frequencies = np.pi * np.arange(dimension)
        return Piecewise.through(lambda u: np.cos(np.outer(u, frequencies)), edges, _SMOOTH_TERMS)

    def resolution(self, dimension: int) -> float:
        return 1 / (2 * dimension - 1)


class Laguerre(OnePiece):
    """The span of L_k(2 s) exp(-s) for k = 0, 1, ..., where s is u over `centre`, or 4 u if that is less."""

    ladder = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12)

    def _functions(self, dimension: int) -> Piecewise:
        rate = 1 / max(self.centre, 0.25)

        # Laguerre polynomials are nearly collinear on a bounded range; Legendre's span the same space.
        def damped(u: Floats) -> Floats:
            return np.asarray(legvander(2 * u - 1, dimension - 1) * np.exp(-rate * u)[:, None])

        functions = Piecewise.through(damped, np.linspace(0, 1, 5), dimension + _SMOOTH_TERMS - 3)
        edges, terms = functions.edges, 2 * functions.terms
        values = functions(nodes(edges, terms))
        gram = (values.T * quadrature(edges, terms, edges[-1:])) @ values
        orthogonal = functions.coefficients @ np.linalg.inv(np.linalg.cholesky(gram)).T
        return replace(functions, coefficients=orthogonal)


class Spline(Basis):
    """Cubic B-splines; up to dimension 4, polynomials."""

    ladder = (1, 2, 3, 4, 5, 6, 7, 9, 11, 15, 19, 27, 35, 51, 67)

    def _functions(self, dimension: int) -> Piecewise:
        from scipy.interpolate import BSpline

        if dimension <= 4:
            return _legendre(_UNIT, dimension)
        edges = self._knots(dimension - 3)
        return Piecewise.through(BSpline(np.pad(edges, 3, "edge"), np.eye(dimension), 3), edges, 4)

    def family(self, dimension: int) -> int:
        return max(dimension, 4)

    def resolution(self, dimension: int) -> float:
        if dimension <= 4:
            return _polynomial_resolution(dimension)
        return float(np.diff(self._knots(dimension - 3)).min()) / 4


class Wavelet(Basis):
    """The translates of Daubechies' four-tap scaling function that meet the interval; up to 2, polynomials.

    Dimension 2^j + 2 spans the wavelets up to level j. The functions have no closed form, so they are exact
    at dyadic points and linear between.
    """

    ladder = (1, 2, 3, 4, 6, 10, 18, 34, 66)

    def _functions(self, dimension: int) -> Piecewise:
        if dimension <= 2:
            return _legendre(_UNIT, dimension)
        shifts = dimension - 2
        steps = _power_of_two(self.detail / shifts)
        table = _daubechies(steps)

        def translates(u: Floats) -> Floats:
            places = shifts * u[:, None] - np.arange(-2, shifts)
            return np.asarray(np.interp(places, np.linspace(0, 3, len(table)), table))

        return Piecewise.through(translates, np.linspace(0, 1, shifts * steps + 1), 2)

    def family(self, dimension: int) -> int:
        return max(dimension, 2)

    def resolution(self, dimension: int) -> float:
        return _polynomial_resolution(dimension) if dimension <= 2 else 0.25 / (dimension - 2)


BASES: dict[str, type[Basis]] = {
    "histogram": Histogram,
    "polynomial": Polynomial,
    "trigonometric": Trigonometric,
    "wavelet": Wavelet,
    "spline": Spline,
    "laguerre": Laguerre,
}


def _legendre(edges: Floats, dimension: int) -> Piecewise:
    pieces = len(edges) - 1
    terms = -(-dimension // pieces)

    def functions(u: Floats) -> Floats:
        cells, local = locate(edges, u)
        return row_products([np.asarray(legvander(local, terms - 1)), np.eye(pieces)[cells]])[:, :dimension]

    return Piecewise.through(functions, edges, terms)


def _polynomial_resolution(terms: int) -> float:
    """Polynomials are sharpest at the ends, where their zeros crowd."""
    return min(1.0, 2 / terms**2)


def _power_of_two(least: float) -> int:
    return 1 << max(int(np.ceil(np.log2(least))), 0)


@cache
def _daubechies(steps: int) -> Floats:
    """The scaling function at 0, 1 / steps, ..., 3, by its two-scale relation."""
    if steps == 1:
        return np.array([0, (1 + np.sqrt(3)) / 2, (1 - np.sqrt(3)) / 2, 0])
    taps = np.zeros(3 * steps // 2 + 1)
    taps[:: steps // 2] = (np.array([1, 3, 3, 1]) + np.sqrt(3) * np.array([1, 1, -1, -1])) / 4  # db2
    return np.asarray(np.convolve(_daubechies(steps // 2), taps), np.float64)
