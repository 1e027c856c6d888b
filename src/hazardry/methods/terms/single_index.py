"""A hazard that depends on the covariates through one weighted sum of them."""

import numpy as np
import pandas as pd

from ...fitting.workspace import Subsample
from ...model.records import storable
from .accelerated import accelerated_search
from .estimator import TermEstimator
from .index import Direction
from .kinds import TermKind
from .search import Search
from .start import ROUGH_FIT, cell_search, open_covariates
from .terms import Term

_CLEARLY_APART = (
    0.9  # the chance from which a group keeps its own term, and the model is no longer a pure index
)


@storable("SingleIndexHazard")
class SingleIndexHazard(TermEstimator):
    """alpha(t, v'x), with the direction v and the surface both estimated.

    Parameters
    ----------
    distribution : None for any surface in time and the index; or "lognormal", "loglogistic" or "weibull",
        whose location and scale are then smooth functions of the index.
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    def __init__(self, distribution: str | None = None, missing: str = "indicator", draws: int = 0) -> None:
        self.distribution = distribution
        self.missing = missing
        self.draws = draws

    @property
    def description(self) -> str:  # type: ignore[override]
        target = "the hazard" if self.distribution is None else f"a {self.distribution} lifetime"
        return f"one risk score, made of the covariates, that shapes {target}"

    @property
    def direction_(self) -> "pd.Series[float]":
        """The direction v as a pandas series of length 1, in the covariates' own units.

        A category has an entry for each level but its first. The largest entry is positive.
        """
        direction = Direction.of(self._state.point)
        parts = zip(direction.factors, direction.weights, strict=True) if direction else ()
        tables = {factor.column: (factor.knots, factor.table[:-1] @ weights) for factor, weights in parts}
        entries = {}
        for column, covariate in enumerate(self._model.encoding.covariates):
            unused = np.arange(2.0), np.zeros(len(covariate.levels) if covariate.levels else 2)
            knots, values = tables.get(column, unused)
            if covariate.levels is None:
                entries[covariate.name] = (values[-1] - values[0]) / (knots[-1] - knots[0])
            else:
                names = (f"{covariate.name}={level}" for level in covariate.levels[1:])
                entries |= dict(zip(names, values[1:] - values[0], strict=True))
        series = pd.Series(entries, name="direction", dtype=np.float64)
        if not series.any():
            return series
        return series / float(np.linalg.norm(series) * np.sign(max(series, key=abs)))

    def _describe(self) -> list[str]:
        direction = self.direction_
        largest = direction.abs().nlargest(8).index
        return [
            f"The score is {' '.join(f'{direction[name]:+.3g} {name}' for name in largest) or 'constant'}."
        ]

    def _begin(self, sample: Subsample) -> Search:
        pilot = self._empty_search(sample)
        open_covariates(pilot)
        search = self._along(Direction.guess(pilot), pilot)
        search.grow()
        return search

    def _finish(self, search: Search) -> Search:
        """Start again from the direction found, with shapes that suit its index."""
        lag, search = search.lag, self._along(Direction.of(search.point), search)
        search.lag = lag
        search.run(screens=2)
        return search

    def _along(self, direction: Direction | None, otherwise: Search) -> Search:
        if direction is None:  # no covariate can be part of an index
            return otherwise
        search = self._empty_search(otherwise.sample)
        direction.impose(search)
        if groups := _groups_apart(otherwise):
            search.change(groups)
            search.settle(2, tolerance=ROUGH_FIT)
        return search

    def _empty_search(self, sample: Subsample) -> Search:
        if self.distribution is None:
            return cell_search(sample, additive=False)
        return accelerated_search(sample, self.distribution)


def _groups_apart(search: Search) -> list[Term]:
    """The far values, and outlying levels of huge categories, that matter. No index can hold them."""
    in_index = {term.columns for term in search.present if term.kind is TermKind.LEVELS}
    return [
        term
        for term, chance in search.present.items()
        if term.kind is TermKind.APART and chance > _CLEARLY_APART and term.columns not in in_index
    ]
