"""Penalised splines, with the terms and their smoothness chosen from the data."""

import numpy as np

from ...arrays import Floats
from ...errors import check_choice
from ...fitting.atoms import with_atom_edges
from ...fitting.draws import Draws
from ...fitting.estimator import Drawable
from ...fitting.workspace import Subsample
from ...model.fit import Fit
from ...model.records import storable
from ...model.unshrunk import Unshrunk
from ..unshrunk.fitting import unshrink
from .estimator import TermEstimator
from .places import edges_around_steps
from .search import Search
from .start import first_spline
from .trained import TrainedTerms


@storable("SplineHazard")
class SplineHazard(TermEstimator):
    """The log hazard as a sum of smooth, time-varying, pairwise and stepwise effects.

    Each effect has its own smoothness and its own chance of being present, both judged from the data.

    Parameters
    ----------
    link : "log", where effects multiply the hazard, or "identity", where they add to it.
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    def __init__(self, link: str = "log", missing: str = "indicator", draws: int = 0) -> None:
        self.link = link
        self.missing = missing
        self.draws = draws

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"smooth effects that {'add to' if self.link == 'identity' else 'multiply'} the hazard"

    def _begin(self, sample: Subsample, edges: Floats | None = None) -> Search:
        check_choice("link", self.link, ("log", "identity"))
        return first_spline(sample, self.link == "identity", edges)

    def _unshrunk(self, trained: Drawable, draws: Draws, drawn: tuple[Fit, ...]) -> Unshrunk | None:
        assert isinstance(trained, TrainedTerms)
        return unshrink(trained, trained.fit, draws, drawn) if self.link == "log" else None

    def _finish(self, search: Search) -> Search:
        """If the hazard jumps in time, search again with finer cells around the jump."""
        search.run(screens=3)
        edges, extra = search.point.link.edges, edges_around_steps(search.point, search.present)
        facts = search.sample.facts
        finer = with_atom_edges(facts.recording.edges(np.sort(np.r_[edges, extra])), facts.atoms)
        if len(extra) and search.lag <= 0 and len(finer) > len(edges):
            search = self._begin(search.sample, finer)
            search.run(screens=3)
        return search
