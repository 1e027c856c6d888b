"""What a block of rows adds to a surface's log-likelihood, gradient and information."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, sum_by
from ...data.block import Block
from ...numerics.products import weighted_products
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
        self._found = point.link.derivatives(predictor, block)
        self.log_likelihood, self.score, self.information = self._found[:3]
        self._in_time: dict[bytes, tuple[Floats, Floats]] = {}

    def in_time(self, function: Floats) -> tuple[Floats, Floats]:
        """Each row's score and information for a change by this function of time."""
        if (key := function.tobytes()) not in self._in_time:
            self._in_time[key] = self.score @ function, self.information @ function**2
        return self._in_time[key]

    @cached_property
    def _slope(self) -> Floats:
        """The predictor's derivative along the index."""
        assert self.index is not None
        moved = self.structure.features(self.rows, self.index + _INDEX_STEP)
        return self.structure.combine(self.point.coefficients, (moved - self.features) / _INDEX_STEP)

    def _along_direction(self, values: Floats) -> Floats:
        direction = self.structure.direction_features(self.rows)
        return direction * np.einsum("ic,ic->i", values, self._slope) if len(direction) else direction

    def _along(self, values: Floats) -> Floats:
        """From shape (rows, channels) to (coefficients, rows) by the chain rule, without huge categories."""
        layout = self.structure.layout
        plain = self.features[layout.feature] * (layout.times.T @ values.T)[layout.time]
        return np.vstack([plain, self._along_direction(values)])

    def row_scores(self) -> Floats:
        """Each row's part in the gradient."""
        return self._along(self.score)

    def channel_information(self, rows: Bools) -> Floats:
        """Minus the Hessian of some rows in the channels, where intervals span several of them."""
        assert self._found.coupling is not None
        coupling, slopes = (
            self._found.coupling[rows],
            np.broadcast_to(self._found.slopes, self.score.shape)[rows],
        )
        own = self.information[rows] - coupling * coupling.sum(axis=1, keepdims=True) * slopes**2
        lines = coupling * slopes
        return np.asarray(np.diag(own.sum(axis=0)) + lines.T @ lines)

    def sums(self) -> NewtonSums:
        structure = self.structure
        information, coupling, diagonal = self.information, self._found.coupling, [np.empty(0)]
        if coupling is not None:
            information = information - coupling * coupling.sum(axis=1, keepdims=True) * self._found.slopes**2
        plain, dense = self._in_features(np.ascontiguousarray(information))
        gradient = [plain]
        if structure.ends[Role.DIRECTION] > structure.ends[Role.EFFECT]:
            gradient.append(self._along_direction(self.score).sum(axis=1))
            dense = self._with_direction(dense, information)
        if coupling is not None:
            lines = self._along(coupling * self._found.slopes)
            dense += lines @ lines.T
        for term, _ in structure.parts(Role.LEVELS):
            levels = self.rows.levels(term.factors[0])
            totals = sum_by(levels, *self.in_time(term.times[0]), groups=len(term.roughness))
            gradient.append(totals[0])
            diagonal.append(totals[1])
        return NewtonSums(self.log_likelihood, np.concatenate(gradient), dense, np.concatenate(diagonal))

    def _in_features(self, information: Floats) -> tuple[Floats, Floats]:
        """The gradient and information of the baseline and the effects."""
        layout, (base, size) = self.structure.layout, self.structure.ends[: Role.DIRECTION]
        pairs, times = self.structure.time_pairs, layout.times.T
        # Covariate effects have many features but few functions of time, so they sum over channels first.
        weights, scores = pairs.products @ information.T, times[layout.varying] @ self.score.T
        square, cross = weighted_products(
            self.features, layout.feature[pairs.order], pairs.group, weights, pairs.pair, information, scores
        )
        gradient, dense = np.empty((len(cross), len(times))), np.empty((size, size))
        by_channel, gradient[:, layout.varying] = np.hsplit(cross, [times.shape[1]])
        dense[pairs.order[:, None], pairs.order] = square
        # The baseline has many functions of time but one feature, so it sums over rows first.
        gradient[0] = times @ (self.features[0] @ self.score)
        dense[:, :base] = (by_channel[layout.feature] * times[layout.time]) @ times[layout.time[:base]].T
        dense[:base] = dense[:, :base].T
        return gradient[layout.feature, layout.time], dense

    def _with_direction(self, dense: Floats, information: Floats) -> Floats:
        layout, direction = self.structure.layout, self.structure.direction_features(self.rows)
        sloped = information * self._slope
        cross = direction @ (self.features[layout.feature] * (layout.times.T @ sloped.T)[layout.time]).T
        own = (direction * np.einsum("ic,ic->i", sloped, self._slope)) @ direction.T
        return np.block([[dense, cross.T], [cross, own]])
