"""Boosted trees in time and the covariates, for jumps and interactions."""

from ...errors import check_choice
from ...fitting.draws import Draws
from ...fitting.estimator import Drawable, Estimator
from ...fitting.workspace import Workspace
from ...model.fit import Fit
from ...model.records import storable
from ...model.unshrunk import Unshrunk
from ..terms.completion import for_likelihood
from ..terms.spline import SplineHazard
from ..unshrunk.fitting import unshrink
from .boosting import TREE_ROWS, TrainedTrees
from .fit import TreesFit


@storable("BoostedHazard")
class BoostedHazard(Estimator[TreesFit]):
    """Boosted trees in (t, x), which add jumps and interactions to a first fit.

    The number of trees is chosen by cross-validation, and the folds' trees are averaged.

    Parameters
    ----------
    start : "spline" to begin from `SplineHazard`, or "baseline" to begin from a smooth hazard in time alone.
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    takes_intervals = True

    def __init__(self, start: str = "spline", missing: str = "indicator", draws: int = 0) -> None:
        self.start = start
        self.missing = missing
        self.draws = draws

    @property
    def description(self) -> str:  # type: ignore[override]
        return "boosted trees" + " that correct the smooth effects" * (self.start == "spline")

    @property
    def n_trees_(self) -> int:
        return len(self._state.splits[0])

    def _describe(self) -> list[str]:
        lines = [f"Held-out data supported {self.n_trees_} trees."]
        if self._model.facts.rows > TREE_ROWS:
            lines.append(f"The trees were grown on a weighted sample of about {TREE_ROWS:,} rows.")
        return lines

    def _unshrunk(self, trained: Drawable, draws: Draws, drawn: tuple[Fit, ...]) -> Unshrunk | None:
        assert isinstance(trained, TrainedTrees)
        return unshrink(
            trained, (trained.spline or SplineHazard()._train(trained.workspace)).fit, draws, drawn
        )

    def _train(self, workspace: Workspace) -> TrainedTrees:
        check_choice("start", self.start, ("spline", "baseline"))
        workspace = for_likelihood(workspace)
        return TrainedTrees(workspace, SplineHazard()._train(workspace) if self.start == "spline" else None)
