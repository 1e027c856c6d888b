"""Opening saved models."""

import importlib.util
import os
from typing import Any

from . import storage
from .errors import InputError

# Importing a module registers its classes. A file can name those classes and nothing else.
_MODULES = (
    "answers.multistate",
    "estimators.accelerated",
    "estimators.additive",
    "estimators.aggregate",
    "estimators.boosted",
    "estimators.cox",
    "estimators.cox_dirichlet",
    "estimators.projection",
    "estimators.single_index",
    "estimators.spline",
)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. The file is data only: opening it runs no code."""
    for module in _MODULES:
        if importlib.util.find_spec(f"{__package__}.{module}"):  # TEMPORARY: until all exist
            importlib.import_module(f"{__package__}.{module}")
    model = storage.read(path)
    if not hasattr(model, "save"):
        raise InputError(f"{path} does not hold a hazardry model.")
    return model
