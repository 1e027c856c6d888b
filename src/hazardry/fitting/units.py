"""Independent units, which are clusters or else subjects: all robust variances and draws go by them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, Keys, sum_by
from ..data.block import PIECE_ROWS, Block
from ..data.source import Source, add_totals
from ..numerics.risk_sets import RiskSets
from ..parallel import thread_map

RowScores = Callable[[Block], Floats]  # each row's weighted scores, with shape (scores, rows)


@dataclass(frozen=True)
class Units:
    index: Ints  # each row's unit, from 0
    copies: Floats  # how many identical independent ones each unit stands for
    clusters: Keys | None = None  # each unit's key, in order, if they are clusters

    @classmethod
    def of(cls, block: Block) -> "Units":
        """A lone cluster says nothing about how clusters vary, so its subjects take its place."""
        if block.cluster is not None and len(block) and np.ptp(block.cluster):
            return cls.of_clusters(block.cluster)
        return cls(block.subject, block.subject_copies)

    @classmethod
    def of_clusters(cls, keys: Keys) -> "Units":
        index, clusters = pd.factorize(keys, sort=True)
        return cls(index, np.ones(len(clusters)), np.asarray(clusters))

    def totals(self, scores: Floats) -> Floats:
        """From shape (scores, rows) to (scores, units)."""
        if len(self.copies) == len(self.index) and (np.diff(self.index) == 1).all():
            return scores  # each row is a unit
        return sum_by(self.index, *scores).reshape(len(scores), len(self.copies))

    def roots(self, scores: Floats) -> Floats:
        """Totals whose squares and products, added over the units, are the scores' covariances."""
        return self.totals(scores) / np.sqrt(self.copies)

    def running_variance(self, sets: RiskSets, hazard: Floats, gain: Floats) -> Floats:
        """After 0, 1, 2, ... event times: the squared `roots` of the sums of gain (dN - Y hazard), added up.

        Between the entries and exits of its rows, a unit's sum is offset - weight * drift, where the drift is
        common to all. So three running totals give every time's variance, without a table of units by times.
        """
        drift = np.r_[0.0, np.cumsum(gain * hazard)]
        step, unit = np.r_[sets.entry, sets.exit], np.tile(self.index, 2)
        weight = np.r_[sets.weight, -sets.weight]
        offset = weight * drift[step]
        offset[len(self.index) :] += sets.observed * np.r_[0.0, gain][sets.exit]
        order = np.lexsort((step, unit))
        step, unit = step[order], unit[order]
        opens = np.flatnonzero(np.diff(unit, prepend=-1))

        def so_far(values: Floats) -> Floats:
            total = np.cumsum(values)
            return np.asarray(total - (total - values)[opens][unit])

        offset, weight = so_far(offset[order]), so_far(weight[order])
        terms = np.array([offset**2, offset * weight, weight**2]) / self.copies[unit]
        changes = np.diff(terms, prepend=0.0)
        changes[:, opens] = terms[:, opens]
        offsets, products, weights = np.cumsum(sum_by(step, *changes, groups=len(drift)), axis=1)
        return np.where(drift > 0, np.maximum(offsets - 2 * drift * products + drift**2 * weights, 0.0), 0.0)


def outer_products(roots: Floats) -> tuple[Floats]:
    return (roots @ roots.T,)


def squares(roots: Floats) -> tuple[Floats]:
    return (np.einsum("ij,ij->i", roots, roots),)


def score_variance(
    source: Source, scores: RowScores, products: Callable[[Floats], tuple[Floats, ...]] = outer_products
) -> tuple[Floats, ...]:
    """The `products` of `Units.roots`, added over all of a source's units in one pass."""
    if source.facts.clustered and len((found := cluster_scores(source, scores))[0]) > 1:
        return products(found[1])

    def by_subject(block: Block) -> tuple[Floats, ...]:
        pieces = replace(block, cluster=None).pieces(PIECE_ROWS)
        return reduce(
            add_totals, thread_map(lambda piece: products(Units.of(piece).roots(scores(piece))), pieces)
        )

    return source.total(by_subject)


def cluster_scores(source: Source, scores: RowScores) -> tuple[Keys, Floats]:
    """The clusters and their totals. A cluster may lie in several blocks, so it is only whole at the end."""

    def of_block(block: Block) -> tuple[Keys, Floats]:
        return _joined((np.asarray(piece.cluster), scores(piece)) for piece in block.pieces(PIECE_ROWS))

    return _joined(source.map(of_block))


def _joined(parts: Iterator[tuple[Keys, Floats]]) -> tuple[Keys, Floats]:
    def merge() -> tuple[Keys, Floats]:
        units = Units.of_clusters(np.concatenate([keys for keys, _ in held]))
        return np.asarray(units.clusters), units.totals(np.hstack([scores for _, scores in held]))

    held: list[tuple[Keys, Floats]] = []
    for part in parts:
        held.append(part)
        # Merging only when what is held has doubled keeps the work linear.
        if sum(len(keys) for keys, _ in held) > 2 * len(held[0][0]):
            held = [merge()]
    return merge()


def freedom_of(source: Source) -> float:
    """The degrees of freedom of a variance that is summed by cluster: infinite without clusters.

    They are two less than the number of clusters of equal size that would hold as much.
    """
    if not source.facts.clustered or len(events := cluster_scores(source, _events)[1][0]) < 2:
        return np.inf
    return max(float(events.sum() ** 2 / (events @ events)) - 2, 1.0)


def _events(block: Block) -> Floats:
    return (block.weight * block.event)[None]
