"""A hazard in time cells whose log is a weighted sum of networks."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...model.fit import SharingCellFit
from ...model.records import expect, increasing, storable
from ...model.shared_rows import SharedRows
from ..terms.links import relative_rates
from ..terms.structure import FactorValues
from ..terms.terms import INDEX, Factor
from .kernels import Shape, forward

_ROWS_AT_ONCE = 512  # so that the layers stay in the cache


def inputs_of(factors: tuple[Factor, ...], x: Floats) -> Floats:
    """Shape (rows, inputs). The first is 1."""
    values = FactorValues(x)
    return np.ascontiguousarray(np.vstack([np.ones(len(x)), *map(values.values, factors)]).T)


@dataclass(frozen=True, eq=False)
class Networks:
    """Several of one shape, on the same functions of the covariates."""

    factors: tuple[Factor, ...]
    width: int
    outputs: int
    weights: Floats  # (networks, weights)

    @property
    def shape(self) -> Shape:
        return Shape(1 + sum(factor.width for factor in self.factors), self.width, self.outputs)

    def evaluate(self, x: Floats) -> Floats:
        """Shape (networks, rows, outputs)."""
        inputs, shape = inputs_of(self.factors, x), self.shape
        result = np.empty((len(self.weights), len(x), self.outputs))
        for first in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            for k, weights in enumerate(np.ascontiguousarray(self.weights)):
                result[k, rows] = forward(weights, shape, inputs[rows])[0]
        return result

    def check(self, covariates: int) -> None:
        expect(self.width > 0, self.outputs > 0, self.weights.shape[1:] == (self.shape.size,))
        expect(*(factor.column != INDEX for factor in self.factors))


@storable("network")
@dataclass(frozen=True)
class NetworkFit(SharingCellFit):
    edges: Floats
    levels: Floats  # by cell: the hazard where all outputs are zero
    ceiling: Floats  # by cell, as a fit of terms has
    times: Floats  # (outputs, cells)
    networks: Networks
    mix: Floats  # each network's part, adding up to 1. Draws share their networks, and differ in this.

    def rates_on(self, rows: SharedRows) -> Floats:
        outputs = np.tensordot(self.mix, rows.part(self.networks, self.networks.evaluate), 1)
        rates = relative_rates(outputs @ self.times, False)
        rates *= self.levels
        return np.minimum(rates, self.ceiling, out=rates)

    def check(self, covariates: int) -> None:
        expect(increasing(self.edges), self.mix.shape == self.networks.weights.shape[:1])
        cells = len(self.edges) - 1
        expect(self.levels.shape == self.ceiling.shape == (cells,))
        expect(self.times.shape == (self.networks.outputs, cells))
