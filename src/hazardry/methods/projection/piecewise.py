"""Sets of piecewise polynomials: the one form in which every projection basis is held."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from ...arrays import Floats, Ints
from ...model.records import expect, increasing

EDGE_SLACK = 1e-10  # so that rounding never moves a point on an edge into the next cell


@dataclass(frozen=True)
class Piecewise:
    """Functions that are polynomials in each cell (edges[c], edges[c + 1]]. Call it to evaluate them."""

    edges: Floats
    coefficients: Floats  # (cells, terms, functions), of Chebyshev polynomials on the cell

    @classmethod
    def through(cls, functions: Callable[[Floats], Floats], edges: Floats, terms: int) -> "Piecewise":
        """Interpolate `functions`, which maps points to an array of shape (points, functions)."""
        values = functions(nodes(edges, terms)).reshape(len(edges) - 1, terms, -1)
        return cls(edges, values_to_coefficients(terms) @ values)

    def __len__(self) -> int:
        return int(self.coefficients.shape[2])

    @property
    def terms(self) -> int:
        return int(self.coefficients.shape[1])

    def __call__(self, points: Floats) -> Floats:
        """Shape (points, functions)."""
        cells, local = locate(self.edges, points)
        powers = chebyshev.chebvander(local, self.terms - 1)
        if len(self.coefficients) == 1:
            return np.asarray(powers @ self.coefficients[0])
        values = np.empty((len(points), len(self)))
        for cell, coefficients in enumerate(self.coefficients):
            inside = np.flatnonzero(cells == cell)
            values[inside] = powers[inside] @ coefficients
        return values

    def check(self, covariates: int) -> None:
        expect(increasing(self.edges), self.coefficients.ndim == 3, self.coefficients.size)
        expect(len(self.coefficients) == len(self.edges) - 1)

    def normalised(self) -> "Piecewise":
        """Each function scaled so that its square integrates to 1."""
        weights = cell_integrals(2 * self.terms) @ values_to_coefficients(2 * self.terms)
        values = chebyshev.chebvander(chebyshev.chebpts1(2 * self.terms), self.terms - 1) @ self.coefficients
        squares = np.diff(self.edges) @ (weights @ values**2)
        return replace(self, coefficients=self.coefficients / np.sqrt(squares))


def locate(edges: Floats, points: Floats) -> tuple[Ints, Floats]:
    """Each point's cell, and its place there from -1 to 1."""
    cells = np.searchsorted(edges[1:-1] + EDGE_SLACK, points)
    return cells, 2 * (points - edges[cells]) / np.diff(edges)[cells] - 1


def nodes(edges: Floats, terms: int) -> Floats:
    """The Chebyshev points of each cell in turn."""
    return (edges[:-1, None] + np.outer(np.diff(edges), (chebyshev.chebpts1(terms) + 1) / 2)).ravel()


def quadrature(edges: Floats, terms: int, limits: Floats) -> Floats:
    """Weights on `nodes(edges, terms)` for the integral up to each limit, with shape (limits, nodes)."""
    cells, local = locate(edges, limits)
    to_coefficients = values_to_coefficients(terms)
    passed = np.arange(len(edges) - 1) < cells[:, None]
    weights = passed[:, :, None] * (cell_integrals(terms) @ to_coefficients)
    partial = chebyshev.chebvander(local, terms) @ (antiderivative(terms) @ to_coefficients)
    weights[np.arange(len(limits)), cells] = partial
    return np.asarray(weights.reshape(len(limits), -1) * np.repeat(np.diff(edges), terms))


def common_edges(edges: list[Floats]) -> Floats:
    merged = np.sort(np.concatenate(edges))
    return merged[np.diff(merged, prepend=-np.inf) > EDGE_SLACK]


def row_products(factors: list[Floats]) -> Floats:
    """The tensor product within each row: shapes (rows, a) and (rows, b) give (rows, a * b)."""
    product = factors[0]
    for factor in factors[1:]:
        width = product.shape[1] * factor.shape[1]
        product = (product[:, :, None] * factor[:, None, :]).reshape(len(factor), width)
    return product


@cache
def values_to_coefficients(terms: int) -> Floats:
    """The matrix that takes a polynomial's values at a cell's nodes to its coefficients."""
    return np.asarray(np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(terms), terms - 1)), np.float64)


@cache
def antiderivative(terms: int) -> Floats:
    """Takes coefficients to those of the integral from the left edge, in a cell of width 1."""
    return np.asarray(chebyshev.chebint(np.eye(terms), lbnd=-1, scl=0.5), np.float64)


def cell_integrals(terms: int) -> Floats:
    """The integral of each Chebyshev polynomial over a cell of width 1."""
    return np.asarray(antiderivative(terms).sum(axis=0))
