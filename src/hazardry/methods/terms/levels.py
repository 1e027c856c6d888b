"""Screening for what one level does alone: a curve in time of its own, or a burst or lull."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...numerics.slabs import log_factors, slab_variances
from .axes import Axis
from .dictionary import Dictionary
from .kinds import TermKind
from .priors import Beliefs, slab_of
from .stretches import Stretch, likeliest_blurred_stretch, likeliest_stretch
from .sums import Point, Residuals
from .terms import Factor, Term

_PROMISING = -2.0  # log odds: as for a ripple, since a curve brings many coefficients
_IN_USE, _YIELDING = 0.05, 8  # a term with a coefficient this large can give way, in its plainest shapes


class LevelScores(NamedTuple):
    cells: Floats  # (2, levels, cells): the score and the information
    blurred: Floats  # (levels, cells, cells): all the information, if intervals span several cells


@dataclass(frozen=True)
class LevelScreen:
    dictionary: Dictionary
    axes: tuple[Axis, ...]  # with indicators
    blurred: bool  # whether events lie in intervals that span several cells

    @cached_property
    def _levels(self) -> list[tuple[tuple[Factor, ...], float]]:
        """Each with the cost of choosing it. Everyone is one too where blurring hides bursts from steps."""
        levels = [((factor,), np.log(len(a.indicators))) for a in self.axes for factor in a.indicators]
        return [*levels, *[((), 0.0)] * self.blurred]

    def sums(self, residuals: Residuals) -> LevelScores:
        rows = residuals.rows
        table = np.concatenate([np.empty((0, len(rows.x))), *(rows.product(f) for f, _ in self._levels)])
        blurred = [residuals.channel_information(inside > 0.5) for inside in table] if self.blurred else []
        return LevelScores(
            np.array([table @ residuals.score, table @ residuals.information]), np.array(blurred)
        )

    def proposals(self, scores: LevelScores, beliefs: Beliefs, point: Point) -> Iterator[tuple[float, Term]]:
        """Promising terms, each with its rough posterior log odds."""
        best = _PROMISING
        for k, (level, cost) in enumerate(self._levels):
            found = [self._burst(level, cost, self._stretch(scores, k, point))]
            curves = (self._curve(factor, cost, scores.cells[:, k]) for factor in level)
            found += [(factor, term) for factor, term in curves if term not in point.structure.terms]
            odds = [factor + float(beliefs.log_odds(t.kind, *t.columns)) - t.cost for factor, t in found]
            # Only the likelier: once a curve has bent to a burst, the burst could no longer show its worth.
            # Likewise a burst in everyone, which comes last, must be likelier than any in one level.
            if max(odds) > (_PROMISING if level else best):
                best = max(best, *odds)
                yield max(odds), found[np.argmax(odds)][1]

    def _curve(self, level: Factor, cost: float, sums: Floats) -> tuple[float, Term]:
        curve = self.dictionary.own_curve(level, cost)
        shapes = np.array(curve.times)
        score, information = sums[:1] @ shapes.T, sums[1:] @ shapes.T**2
        factor = log_factors(score, information, slab_variances(curve.roughness), slab_of(curve.kind))
        return float(factor[0]), curve

    def _stretch(self, scores: LevelScores, k: int, point: Point) -> Stretch:
        clock, level = self.dictionary.clock, self._levels[k][0]
        if not self.blurred:
            return likeliest_stretch(scores.cells[:, k], clock.atoms)
        columns = tuple(factor.column for factor in level)
        fitted = [
            time
            for term, span in point.structure.parts()
            if term.columns == columns and np.abs(point.coefficients[span]).max() > _IN_USE
            for time in term.times[:_YIELDING]
        ]
        functions = np.array([clock.functions[0], *fitted])
        return likeliest_blurred_stretch(scores.cells[0, k], scores.blurred[k], functions, clock.atoms)

    @staticmethod
    def _burst(level: tuple[Factor, ...], cost: float, stretch: Stretch) -> tuple[float, Term]:
        kind = TermKind.BURST if level else TermKind.COMMON_BURST
        when = stretch.cells.astype(np.float64)
        return stretch.evidence, Term(kind, level, (when,), np.ones(1), cost + stretch.cost)
