"""Opening saved models."""

import os
from typing import Any

from . import storage
from .answers.multistate import MultiState
from .errors import InputError
from .estimators.accelerated import AcceleratedHazard
from .estimators.additive import AdditiveHazard
from .estimators.aggregate import Hazard
from .estimators.boosted import BoostedHazard
from .estimators.cox import CoxHazard
from .estimators.cox_dirichlet import CoxDirichlet
from .estimators.projection import ProjectionHazard
from .estimators.single_index import SingleIndexHazard
from .estimators.spline import SplineHazard

# Importing these registers the classes that they are built from. A file can name those and nothing else.
_KINDS = (
    AcceleratedHazard,
    AdditiveHazard,
    BoostedHazard,
    CoxDirichlet,
    CoxHazard,
    Hazard,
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
