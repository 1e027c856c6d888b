"""V for dependent data: the sum over subjects, or clusters, of each one's residual score times itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...data.source import Source
from ...fitting.units import score_variance
from .fit import ProjectionFit
from .piecewise import Piecewise, common_edges, nodes, quadrature, row_products

Spaces = tuple[Piecewise, ...]  # of one model, time first


@dataclass(frozen=True)
class ResidualScores:
    """The integral of b (dN - pilot Y dt) over each row, for several models side by side."""

    pilot: ProjectionFit
    models: Sequence[Spaces]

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
        ).T


def score_products(source: Source, pilot: ProjectionFit, models: Sequence[Spaces]) -> tuple[Floats, ...]:
    """V of each model, with residuals from `pilot`. One pass."""
    cuts = np.cumsum([prod(map(len, model)) for model in models])[:-1].tolist()
    return score_variance(
        source, ResidualScores(pilot, models), lambda roots: tuple(r @ r.T for r in np.split(roots, cuts))
    )
