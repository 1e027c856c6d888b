"""V for dependent data: the sum over subjects, or clusters, of each one's residual score times itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Floats, Keys
from ..data.block import Block
from ..data.source import Source
from ..numerics.piecewise import Piecewise, row_products
from .projection_fit import Dimensions, ProjectionFit
from .projection_sums import Layout

_PIECE_ROWS = 4096


@dataclass(frozen=True)
class _Scorer:
    """The integral of b (dN - pilot Y dt) over each row, for several models side by side."""

    pilot: ProjectionFit
    models: Sequence[tuple[Piecewise, ...]]
    integrals: dict[int, Piecewise]  # by time dimension: of its functions times the pilot's

    def __call__(self, block: Block) -> Floats:
        pilot = self.pilot
        start, stop = ((times - pilot.origin) / pilot.span for times in (block.start, block.stop))
        hazard, residuals = pilot.time_coefficients(block.x), {}
        for size, space in {len(model[0]): model[0] for model in self.models}.items():
            exposure = (self.integrals[size](stop) - self.integrals[size](start)).reshape(
                len(block), size, -1
            )
            residual = space(stop) * block.event[:, None] - np.einsum("ikp,ip->ik", exposure, hazard)
            residuals[size] = residual * block.weight[:, None]
        places = [scale(block.x) for scale in pilot.scales]
        spaces = {(k, len(space)): space for model in self.models for k, space in enumerate(model[1:])}
        values = {(k, size): space(places[k]) for (k, size), space in spaces.items()}
        return np.hstack(
            [
                row_products([residuals[len(time)], *(values[k, len(space)] for k, space in enumerate(rest))])
                for time, *rest in self.models
            ]
        )


def score_products(
    source: Source, layout: Layout, pilot: ProjectionFit, groups: Sequence[Sequence[Dimensions]]
) -> tuple[Floats, ...]:
    """For each group of models, V of their bases side by side, with residuals from `pilot`. One pass."""
    models = [layout.spaces(model) for group in groups for model in group]
    in_time = {len(spaces[0]): spaces[0] for spaces in models}
    scorer = _Scorer(pilot, models, {d: s.product_integrals(pilot.spaces[0]) for d, s in in_time.items()})
    cuts = np.cumsum([np.prod(group, axis=1).sum() for group in groups])[:-1].tolist()
    if source.facts.clustered:
        # A cluster may lie in several blocks, so its score is only whole at the end.
        return _products(_by_cluster(source.map(partial(_cluster_scores, scorer)))[1], cuts)
    return source.total(partial(_subject_products, scorer, cuts, not source.facts.fractional_weights))


def _subject_products(
    scorer: _Scorer, cuts: list[int], frequencies: bool, block: Block
) -> tuple[Floats, ...]:
    totals = [np.zeros(())] * (len(cuts) + 1)
    for piece in block.pieces(_PIECE_ROWS):
        scores = piece.by_subject(scorer(piece))
        if frequencies:  # a weight of w stands for w independent subjects
            scores /= np.sqrt(piece.weight[piece.first])[:, None]
        totals = [total + product for total, product in zip(totals, _products(scores, cuts), strict=True)]
    return tuple(totals)


def _products(scores: Floats, cuts: list[int]) -> tuple[Floats, ...]:
    return tuple(part.T @ part for part in np.split(scores, cuts, axis=1))


def _cluster_scores(scorer: _Scorer, block: Block) -> tuple[Keys, Floats]:
    return _by_cluster((np.asarray(piece.cluster), scorer(piece)) for piece in block.pieces(_PIECE_ROWS))


def _by_cluster(parts: Iterable[tuple[Keys, Floats]]) -> tuple[Keys, Floats]:
    held: list[tuple[Keys, Floats]] = []
    for part in parts:
        held.append(part)
        # Merging only when the rows held have doubled keeps the work linear.
        if sum(len(keys) for keys, _ in held) > 2 * len(held[0][0]):
            held = [_merged(held)]
    return _merged(held)


def _merged(parts: list[tuple[Keys, Floats]]) -> tuple[Keys, Floats]:
    keys, cluster = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
    membership = csr_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster)))))
    return keys, membership @ np.vstack([scores for _, scores in parts])
