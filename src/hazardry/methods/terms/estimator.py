"""What the estimators that search for terms share."""

from ...errors import listing
from ...fitting.estimator import Estimator
from ...fitting.workspace import Subsample, Workspace
from .completion import for_likelihood
from .fit import TermsFit
from .search import Search
from .trained import TrainedTerms


class TermEstimator(Estimator[TermsFit]):
    """Searches on a bounded sample, then continues the search on all the data."""

    takes_intervals = True

    def _begin(self, sample: Subsample) -> Search:
        """A search taken just far enough to judge whether this kind of model suits the data."""
        raise NotImplementedError

    def _finish(self, search: Search) -> Search:
        search.run(screens=4)
        return search

    def _resume(self, search: Search) -> TrainedTerms:
        """From `_begin` to a fit on the sample."""
        return TrainedTerms(self._train, search.sample, self._finish(search))

    def _train(self, workspace: Workspace) -> TrainedTerms:
        workspace = for_likelihood(workspace)
        trained = self._resume(self._begin(workspace.sample))
        return trained if workspace.is_small else trained.extended(workspace)

    def _describe(self) -> list[str]:
        fit, names = self._state, self._model.encoding.names
        likely = (term for term, chance in zip(fit.structure.terms, fit.present, strict=True) if chance > 0.5)
        found = dict.fromkeys(term.describe(names) for term in likely if term.factors)
        return [f"It found {listing(found, 12)}." if found else "It found no clear effect of any covariate."]
