"""A fit together with what it takes to go on from it: to folds, to draws, and from a sample to all rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ..data.sample import FOLDS
from ..model.fit import Fit
from .draws import Draws
from .workspace import Workspace

_Fit = TypeVar("_Fit", bound=Fit, covariant=True)


@dataclass(eq=False)
class Trained(Generic[_Fit]):
    """It refits for everything. A method with quicker ways overrides `refit`, `_fold_fits` or `draws`."""

    train: Callable[[Workspace], "Trained[Fit]"]
    workspace: Workspace
    fit: _Fit
    #: By about how much its log-likelihood on these data overstates that on new data.
    parameters: float
    _folds: Sequence[Fit] | None = field(default=None, init=False)

    def refit(self, workspace: Workspace) -> Fit:
        """The same kind of model on a part or a reweighting of the data."""
        return self.train(workspace).fit

    def fold_fits(self) -> Sequence[Fit]:
        """For each fold of the workspace's sample, a fit that did not see it."""
        if self._folds is None:  # not a cached property, whose lock would keep members from running at once
            self._folds = self._fold_fits()
        return self._folds

    def _fold_fits(self) -> Sequence[Fit]:
        return [self.refit(self.workspace.sample.without(fold)) for fold in range(FOLDS)]

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """Replicates of the fit that show its uncertainty: here, a bootstrap by subject or cluster."""
        block = self.workspace.sampled(self.workspace.facts.rows).block
        return [self.refit(self.workspace.holding(block.scaled(m))) for m in draws.multipliers(block)]

    def extended(self, whole: Workspace) -> "Trained[Fit]":
        """For one that was trained on the sample of `whole`: the same method on all the rows."""
        return self.train(whole)
