"""Opening saved models."""

import os
from typing import Any

from .errors import InputError
from .methods.aggregate.estimator import Hazard
from .methods.cox_dirichlet.estimator import CoxDirichlet
from .methods.landmark.estimator import Landmark
from .methods.linear.additive import AdditiveHazard
from .methods.linear.cox import CoxHazard
from .methods.multistate.estimator import MultiState
from .methods.projection.estimator import ProjectionHazard
from .methods.terms.accelerated import AcceleratedHazard
from .methods.terms.single_index import SingleIndexHazard
from .methods.terms.spline import SplineHazard
from .methods.trees.estimator import BoostedHazard
from .model import file as storage

# Importing these registers the classes that they are built from. A file can name those and nothing else.
_KINDS = (
    AcceleratedHazard,
    AdditiveHazard,
    BoostedHazard,
    CoxDirichlet,
    CoxHazard,
    Hazard,
    Landmark,
    MultiState,
    ProjectionHazard,
    SingleIndexHazard,
    SplineHazard,
)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. The file is data only: opening it runs no code."""
    model = storage.read(path)
    if not (isinstance(model, _KINDS) and hasattr(model, "model_")):
        raise InputError(
            f"{path} does not hold a fitted hazardry model. Write it with a model's save method."
        )
    return model
