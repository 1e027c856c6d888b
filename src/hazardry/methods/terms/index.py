"""Searches over functions of a single index: a weighted sum of the covariates."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from .axes import Axis
from .kinds import Role, TermKind
from .passes import residuals_of
from .search import Search
from .start import ROUGH_FIT
from .structure import FactorValues, Structure
from .sums import Point
from .terms import Factor, Term

_WHITENING_RIDGE = 0.05  # keeps nearly collinear covariates from taking over the first guess
_LINE_NOISE, _CURVE_NOISE = 1.0, 1.5  # standard errors taken off each score; curves are many more
_TRACE = 0.02  # of each score stays, so that there is a direction even in pure noise


@dataclass(frozen=True)
class Direction:
    """The index is the sum of each factor's values times its weights."""

    factors: tuple[Factor, ...]
    weights: tuple[Floats, ...]

    @classmethod
    def guess(cls, pilot: Search) -> "Direction | None":
        """From a search with linear effects: the direction that best explains them and the curvature left."""
        straight = TermKind.LINEAR, TermKind.LEVELS
        plain = ([factor for kind, factor in axis.plain if kind in straight] for axis in pilot.axes)
        factors = tuple(options[-1] for options in plain if options)  # the last is in its own scale
        if not factors:
            return None
        residuals, mass = residuals_of(pilot.point, pilot.sample.block), pilot.shared.mass
        rows, times = residuals.rows, pilot.dictionary.clock.matrix[:, :3]
        features = np.concatenate([*map(rows.values, factors)])
        values, vectors = np.linalg.eigh((features * mass) @ features.T)
        whiten = (vectors / np.sqrt(values + _WHITENING_RIDGE)) @ vectors.T
        white, score = whiten @ features, residuals.score @ times
        spread = np.sqrt(np.abs((residuals.information @ times**2).sum(axis=0)) + 1e-9)
        effect = pilot.point.structure.predictor(pilot.point.coefficients, rows)[:, 0]
        lines = white @ score / spread
        lines[:, 0] += white @ (mass * (effect - mass @ effect)) * spread[0]
        curves = (white * score[:, 0]) @ white.T / spread[0]
        lines, curves = _denoised(lines, _LINE_NOISE), _denoised(curves, _CURVE_NOISE)
        best = whiten @ np.linalg.eigh(lines @ lines.T + curves @ curves / 2)[1][:, -1]
        return cls(factors, tuple(np.split(best, np.cumsum([factor.width for factor in factors])[:-1])))

    @classmethod
    def of(cls, point: Point) -> "Direction | None":
        structure = point.structure
        if structure.anchor is None:
            return None
        parts = [
            (term.factors[0], point.coefficients[span]) for term, span in structure.parts(Role.DIRECTION)
        ]
        return cls(*zip((structure.anchor, np.ones(1)), *parts, strict=True))

    def impose(self, search: Search) -> None:
        """Turn a search that holds only a baseline into one over functions of this index, and fit it."""
        rows, mass = FactorValues(search.sample.block.x), search.shared.mass
        parts = list(zip(self.factors, self.weights, strict=True))
        spreads = np.array(
            [np.sqrt(mass @ (weights @ rows.values(factor)) ** 2) for factor, weights in parts]
        )
        lead, weights = parts.pop(int(spreads.round(9).argmax()))
        scale = spreads.max() * np.sign(weights[np.abs(weights).round(9).argmax()]) or 1.0
        anchor = replace(lead, table=lead.table @ weights[:, None] / scale)
        search.solver.point = replace(search.point, structure=Structure(search.point.structure.terms, anchor))
        terms = [Term(TermKind.DIRECTION, (factor,), (), np.ones(factor.width)) for factor, _ in parts]
        search.change(terms, start=np.concatenate([np.empty(0), *(weights for _, weights in parts)]) / scale)
        index = search.point.structure.index(search.point.coefficients, rows)
        assert index is not None
        axis, dictionary = Axis.of_index(index, mass), search.dictionary
        search.axes = (axis,)
        curve = dictionary.term(dictionary.clock.singles[0], axis)
        search.change([*dictionary.plain(axis), *([curve] if curve else [])])
        search.solver.hold_direction()
        search.settle(4, tolerance=ROUGH_FIT)


def _denoised(z: Floats, cut: float) -> Floats:
    return np.asarray(np.sign(z) * np.maximum(np.abs(z) - cut, _TRACE * np.abs(z)))
