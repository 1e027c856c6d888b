"""Score tests of every term in the dictionary at once, to find the few worth fitting."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...numerics.slabs import log_factors, slab_variances
from .axes import SHAPES, Axis
from .dictionary import PAIR_SHAPES, Clock, Dictionary, TermPattern, shape_roughness
from .priors import Beliefs, slab_of
from .sums import Residuals
from .terms import Term

_PER_PATTERN = 6  # proposed by one screen; the next screen brings more
_PROMISING = -4.5  # log odds. A score test ignores overlap with the fitted terms, and so understates.


class Scores(NamedTuple):
    """Scores (first entry of the leading axis) and their information (second)."""

    singles: Floats  # (2, axes, shapes, functions of time)
    pairs: Floats  # (2, functions of time, axes * PAIR_SHAPES, the same)


@dataclass(frozen=True)
class Screen:
    clock: Clock
    axes: tuple[Axis, ...]

    @cached_property
    def _pair_times(self) -> list[int]:
        return sorted({pattern.times[0] for pattern in self.clock.pairs}) if len(self.axes) > 1 else []

    def sums(self, residuals: Residuals) -> Scores:
        count, rows = len(self.axes), len(residuals.block)
        shapes = np.zeros((count, SHAPES, rows))
        for k, axis in enumerate(self.axes):
            shapes[k, : len(axis.roughness[:SHAPES])] = residuals.rows.values(
                axis.part(0, SHAPES), residuals.index
            )
        times = self.clock.matrix
        score, information = residuals.score @ times, residuals.information @ times**2
        flat, low = shapes.reshape(-1, rows), shapes[:, :PAIR_SHAPES].reshape(-1, rows)
        singles = np.array([flat @ score, flat**2 @ information]).reshape(2, count, SHAPES, times.shape[1])
        pairs = [
            [(values * weight[:, k]) @ values.T for k in self._pair_times]
            for values, weight in ((low, score), (low**2, information))
        ]
        return Scores(singles, np.array(pairs))

    def proposals(
        self, scores: Scores, dictionary: Dictionary, beliefs: Beliefs
    ) -> Iterator[tuple[float, Term]]:
        """Promising terms, each with its posterior log odds."""
        count, columns = len(self.axes), np.array([axis.column for axis in self.axes])
        roughness = np.full((count, SHAPES), np.inf)
        for k, axis in enumerate(self.axes):
            roughness[k, : len(axis.roughness[:SHAPES])] = axis.roughness[:SHAPES]
        for pattern in self.clock.singles:
            shapes = shape_roughness(pattern, roughness, 1)
            both = shapes[:, :, None] * (1.0 + np.arange(len(pattern.times)))
            odds = _log_factors(pattern, scores.singles[..., list(pattern.times)], both)
            yield from self._best(
                pattern, odds + beliefs.log_odds(pattern.kind, columns), dictionary, np.arange(count)
            )
        first, second = np.triu_indices(count, 1)
        for pattern in self.clock.pairs if count > 1 else ():
            shapes = shape_roughness(pattern, roughness, 2)[:, :PAIR_SHAPES]
            square = scores.pairs[:, self._pair_times.index(pattern.times[0])]
            blocks = square.reshape(2, count, PAIR_SHAPES, count, PAIR_SHAPES).swapaxes(2, 3)[
                :, first, second
            ]
            odds = _log_factors(pattern, blocks, shapes[first, :, None] * shapes[second, None, :])
            odds += beliefs.log_odds(pattern.kind, columns[first], columns[second])
            yield from self._best(pattern, odds, dictionary, first, second)

    def _best(
        self, pattern: TermPattern, odds: Floats, dictionary: Dictionary, *axes: Ints
    ) -> Iterator[tuple[float, Term]]:
        for k in np.argsort(-odds.round(6), kind="stable")[:_PER_PATTERN]:
            if odds[k] > _PROMISING:
                term = dictionary.term(pattern, *(self.axes[which[k]] for which in axes))
                if term is not None:
                    yield float(odds[k]), term


def _log_factors(pattern: TermPattern, sums: Floats, roughness: Floats) -> Floats:
    """The Bayes factor of each candidate (the first axis of `roughness`), or minus infinity if it is idle."""
    roughness = roughness.reshape(len(roughness), -1)
    used = np.isfinite(roughness).any(axis=0)
    score, information = sums.reshape(2, len(roughness), -1)[:, :, used]
    roughness = roughness[:, used]
    distinct, position = np.unique(roughness, return_inverse=True)
    variances = slab_variances(distinct)[position.reshape(roughness.shape)]
    factors = log_factors(score, np.maximum(information, 0.0), variances, slab_of(pattern.kind))
    # A curved pattern on a covariate without curves would only repeat a plainer pattern.
    curved = np.where(np.isfinite(roughness), roughness, 0.0).max(axis=1, initial=0.0) > len(pattern.times)
    return np.where(
        np.isfinite(roughness).any(axis=1) & (curved | (pattern.shapes[1] == 1) | (pattern.shapes[0] > 1)),
        factors,
        -np.inf,
    )
