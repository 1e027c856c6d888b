"""The randomness behind draws. It is seeded, so that a fit and its intervals are repeatable."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, Keys
from ..data.block import Block
from ..data.source import Source
from .units import RowScores, Units, cluster_scores, score_variance


@dataclass(frozen=True)
class Draws:
    """The draws that are wanted of a fit.

    Models that are drawn together, as the transitions of a chain are, each have their own `stream`. Their
    draws are then independent, except that those with one number move each cluster alike.
    """

    numbers: Ints
    stream: int = 0

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, which: Ints | slice) -> "Draws":
        return replace(self, numbers=self.numbers[which])

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.stream] if self.stream else seed)

    def multipliers(self, block: Block) -> Iterator[Floats]:
        """For each draw, bootstrap factors on the rows' weights: mean 1, and shared within a unit."""
        units, rng = Units.of(block), self.rng(1)
        if units.clusters is not None:
            return (factors[units.index] for factors in self._of_clusters(units.clusters))
        return ((rng.standard_gamma(units.copies) / units.copies)[units.index] for _ in self.numbers)

    def _of_clusters(self, clusters: Keys) -> Iterator[Floats]:
        for number in self.numbers.tolist():
            yield np.random.default_rng([0, 0, number]).standard_exponential(int(clusters[-1]) + 1)[clusters]

    def normal(self, covariance: Floats, rng: np.random.Generator) -> Floats:
        """Shape (draws, size)."""
        return rng.standard_normal((len(self), len(covariance))) @ symmetric_root(covariance)

    def prior_noise(self, precision: Floats) -> Floats:
        """A normal prior's part in a perturbed score, with shape (draws, columns)."""
        noise, used = np.zeros((len(self), len(precision))), np.flatnonzero(precision.diagonal())
        noise[:, used] = self.normal(precision[np.ix_(used, used)], self.rng(2))
        return noise

    def robust_noise(self, source: Source, scores: RowScores, rng: np.random.Generator) -> Floats:
        """Changes in the total of the scores, with shape (draws, scores), that vary as the units' do."""
        if source.facts.clustered and len((found := cluster_scores(source, scores))[0]) > 1:
            clusters, totals = found
            totals = (totals - totals.mean(axis=1, keepdims=True)) * np.sqrt(1 + 1 / (len(clusters) - 1))
            return np.array([totals @ factors for factors in self._of_clusters(clusters)])
        return self.normal(score_variance(source, scores)[0], rng)


def symmetric_root(covariance: Floats) -> Floats:
    """Unlike other roots, it does not depend on the signs that the eigenvectors happen to have."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-12 * values.max(initial=0)
    return np.asarray((vectors * np.sqrt(np.where(kept, values, 0.0))) @ vectors.T)
