"""A neural network, for covariates that act together."""

from ...fitting.draws import Draws
from ...fitting.estimator import Drawable, Estimator
from ...fitting.workspace import Workspace
from ...model.fit import Fit
from ...model.records import storable
from ...model.unshrunk import Unshrunk
from ..terms.completion import for_likelihood
from ..terms.spline import SplineHazard
from ..terms.start import first_spline
from ..trees.boosting import TREE_ROWS
from ..unshrunk.fitting import unshrink
from .fit import NetworkFit
from .trained import TrainedNetwork, train_network


@storable("NeuralHazard")
class NeuralHazard(Estimator[NetworkFit]):
    """The log hazard as a small network of the covariates, whose outputs weigh smooth functions of time.

    How much each covariate and each function of time matters is judged from the data. Nothing needs tuning.

    Parameters
    ----------
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    description = "a neural network of time and the covariates"
    takes_intervals = True

    def __init__(self, missing: str = "indicator", draws: int = 0) -> None:
        self.missing = missing
        self.draws = draws

    def _describe(self) -> list[str]:
        networks = self._state.networks
        mean = f", averaged over {len(networks.weights)} sets of weights" * (len(networks.weights) > 1)
        lines = [f"It has two hidden layers of {networks.width} units{mean}."]
        if self._model.facts.rows > TREE_ROWS:
            lines.append(f"It was fitted to a weighted sample of about {TREE_ROWS:,} rows.")
        return lines

    def _unshrunk(self, trained: Drawable, draws: Draws, drawn: tuple[Fit, ...]) -> Unshrunk | None:
        assert isinstance(trained, TrainedNetwork)
        return unshrink(trained, SplineHazard()._train(trained.workspace.sample).fit, draws, drawn)

    def _train_alone(self, workspace: Workspace) -> TrainedNetwork:
        return self._train(workspace).reinforced()

    def _train(self, workspace: Workspace) -> TrainedNetwork:
        workspace = for_likelihood(workspace)
        return train_network(workspace, first_spline(workspace.sample, additive=False).fit()).extended(
            workspace
        )
