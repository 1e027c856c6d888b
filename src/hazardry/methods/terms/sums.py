"""What a block of rows adds to a surface's log-likelihood, gradient and information."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, sum_by
from ...data.block import Block
from ...numerics.shrinkage import Quadratic
from .kinds import Role
from .links import Link
from .structure import FactorValues, Structure

_INDEX_STEP = 0.001  # for the predictor's slope along the index, which has a spread of 1 or more


class NewtonSums(NamedTuple):
    log_likelihood: float
    gradient: Floats
    dense: Floats
    diagonal: Floats

    def quadratic(self, structure: Structure, point: Floats) -> Quadratic:
        gradient, size = self.gradient.copy(), structure.ends[Role.DIRECTION]
        for _, span in structure.parts(Role.LEVELS):  # what all the levels share is the intercept's to fit
            information = self.diagonal[span.start - size : span.stop - size]
            gradient[span] -= information * gradient[span].sum() / information.sum()
        return Quadratic.around(point, gradient, self.dense, self.diagonal)


@dataclass(frozen=True)
class Point:
    """A surface with given coefficients."""

    link: Link
    structure: Structure
    coefficients: Floats


class Residuals:
    """A surface evaluated on one block."""

    def __init__(self, point: Point, block: Block, rows: FactorValues) -> None:
        self.point, self.block, self.rows = point, block, rows
        structure = self.structure = point.structure
        self.index = structure.index(point.coefficients, rows)
        self.features = structure.features(rows, self.index)
        predictor = structure.predictor(point.coefficients, rows, self.features)
        self.log_likelihood, self.score, self.information = point.link.derivatives(predictor, block)

    @cached_property
    def time_scores(self) -> Floats:
        """Each row's score for each function of time, with shape (functions, rows)."""
        return self.structure.layout.times.T @ self.score.T

    @cached_property
    def _slope(self) -> Floats:
        """The predictor's derivative along the index."""
        assert self.index is not None
        moved = self.structure.features(self.rows, self.index + _INDEX_STEP)
        return self.structure.combine(self.point.coefficients, (moved - self.features) / _INDEX_STEP)

    def _direction_scores(self) -> Floats:
        direction = self.structure.direction_features(self.rows)
        return direction * np.einsum("ic,ic->i", self.score, self._slope) if len(direction) else direction

    def row_scores(self) -> Floats:
        """Each row's part in the gradient, without huge categories. The shape is (coefficients, rows)."""
        layout = self.structure.layout
        return np.vstack(
            [self.features[layout.feature] * self.time_scores[layout.time], self._direction_scores()]
        )

    def sums(self) -> NewtonSums:
        structure, layout = self.structure, self.structure.layout
        gradient = [(self.features @ self.time_scores.T)[layout.feature, layout.time]]
        dense, diagonal = self._information(), [np.empty(0)]
        if structure.ends[Role.DIRECTION] > structure.ends[Role.EFFECT]:
            gradient.append(self._direction_scores().sum(axis=1))
            dense = self._with_direction(dense)
        for term, _ in structure.parts(Role.LEVELS):
            levels, time = self.rows.levels(term.factors[0]), term.times[0]
            totals = sum_by(levels, self.score @ time, self.information @ time**2, groups=len(term.roughness))
            gradient.append(totals[0])
            diagonal.append(totals[1])
        return NewtonSums(self.log_likelihood, np.concatenate(gradient), dense, np.concatenate(diagonal))

    def _information(self) -> Floats:
        layout, (base, size) = self.structure.layout, self.structure.ends[: Role.DIRECTION]
        dense = np.empty((size, size))
        # The baseline has many functions of time but one feature, so it sums over rows first.
        by_channel = (self.features @ self.information)[layout.feature] * layout.times.T[layout.time]
        dense[:, :base] = by_channel @ layout.times[:, layout.time[:base]]
        dense[:base] = dense[:, :base].T
        # Covariate effects have many features but few functions of time, so they sum over channels first.
        order = base + np.argsort(layout.time[base:], kind="stable")
        used, firsts, position = np.unique(layout.time[order], return_index=True, return_inverse=True)
        features, times = self.features[layout.feature[order]], layout.times.T[used]
        sorted_block = np.empty((len(order), len(order)))
        for k, (first, last) in enumerate(zip(firsts, [*firsts[1:], len(order)], strict=False)):
            weighted = ((times[k:] * times[k]) @ self.information.T)[position[first:] - k]
            weighted *= features[first:]
            sorted_block[first:, first:last] = weighted @ features[first:last].T
            sorted_block[first:last, first:] = sorted_block[first:, first:last].T
        dense[np.ix_(order, order)] = sorted_block
        return dense

    def _with_direction(self, dense: Floats) -> Floats:
        layout, direction = self.structure.layout, self.structure.direction_features(self.rows)
        sloped = self.information * self._slope
        cross = direction @ (self.features[layout.feature] * (layout.times.T @ sloped.T)[layout.time]).T
        own = (direction * np.einsum("ic,ic->i", sloped, self._slope)) @ direction.T
        return np.block([[dense, cross.T], [cross, own]])
