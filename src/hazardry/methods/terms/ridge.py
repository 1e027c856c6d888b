"""Cox's model under a ridge: the default's member for many small effects, and for very few subjects."""

from dataclasses import replace

from ...fitting.workspace import Subsample
from .estimator import TermEstimator
from .kinds import Status, TermKind
from .search import Search
from .start import cell_search

_POOLED = TermKind.LINEAR, TermKind.LEVELS, TermKind.MISSING


class RidgeCox(TermEstimator):
    """Every covariate's plain effect on a smooth baseline, with one penalty whose size the data set."""

    description = "proportional hazards with all effects shrunk alike"
    missing, draws = "indicator", 0

    def _begin(self, sample: Subsample) -> Search:
        search = cell_search(sample, additive=False)
        plain = (t for j in sample.order.tolist() for t in search.dictionary.plain(search.shared.axis(j)))
        search.change([replace(t, status=Status.FORCED) if t.kind in _POOLED else t for t in plain])
        search.settle(6)
        return search

    def _finish(self, search: Search) -> Search:
        """No covariate is open to new terms, so this screens only for jumps in the baseline."""
        search.run(screens=1)
        return search
