"""V for dependent data: the sum over subjects, or clusters, of each one's residual score times itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Keys
from ...data.block import Block
from ...data.source import Source
from .fit import Dimensions, ProjectionFit
from .piecewise import Piecewise, common_edges, nodes, quadrature, row_products
from .sums import TensorPlan

_PIECE_ROWS = 4096


@dataclass(frozen=True)
class _Scorer:
    """The integral of b (dN - pilot Y dt) over each row, for several models side by side."""

    pilot: ProjectionFit
    models: Sequence[tuple[Piecewise, ...]]

    def __call__(self, block: Block) -> Floats:
        pilot, in_time = self.pilot, {len(model[0]): model[0] for model in self.models}
        edges = common_edges([space.edges for space in (pilot.spaces[0], *in_time.values())])
        terms = pilot.spaces[0].terms + max(space.terms for space in in_time.values()) - 1
        start, stop = ((times - pilot.origin) / pilot.span for times in (block.start, block.stop))
        times = nodes(edges, terms)
        expected = quadrature(edges, terms, stop) - quadrature(edges, terms, start)
        expected *= pilot.time_coefficients(block.x) @ pilot.spaces[0](times).T
        residuals = {
            size: (space(stop) * block.event[:, None] - expected @ space(times)) * block.weight[:, None]
            for size, space in in_time.items()
        }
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
    source: Source, layout: TensorPlan, pilot: ProjectionFit, groups: Sequence[Sequence[Dimensions]]
) -> tuple[Floats, ...]:
    """For each group of models, V of their bases side by side, with residuals from `pilot`. One pass."""
    scorer = _Scorer(pilot, [layout.spaces(model) for group in groups for model in group])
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
