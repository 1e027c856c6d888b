"""Opening saved models."""

import os
from importlib import import_module
from typing import Any, cast

from .model import file as storage
from .model.process import Process
from .model.records import storable_kinds

# A file can name these and nothing else. Each one's module is imported only if a file does.
ESTIMATOR_MODULES = {
    "AcceleratedHazard": "methods.terms.accelerated",
    "AdditiveHazard": "methods.linear.additive",
    "BoostedHazard": "methods.trees.estimator",
    "CoxDirichlet": "methods.cox_dirichlet.estimator",
    "CoxHazard": "methods.linear.cox",
    "Hazard": "methods.aggregate.estimator",
    "Landmark": "methods.landmark.estimator",
    "MultiState": "methods.multistate.estimator",
    "NeuralHazard": "methods.network.estimator",
    "ProjectionHazard": "methods.projection.estimator",
    "SingleIndexHazard": "methods.terms.single_index",
    "SplineHazard": "methods.terms.spline",
}
PROCESS_MODULES = {
    "landmark-model": "model.landmark",
    "model": "model.single",
    "multi-state-model": "model.chain",
}
MODULES = {
    **ESTIMATOR_MODULES,
    **PROCESS_MODULES,
    "additive": "methods.linear.fits",
    "adjusted": "methods.aggregate.adjusted",
    "base-distribution": "methods.cox_dirichlet.prior",
    "dirichlet": "methods.cox_dirichlet.fits",
    "dirichlet-path": "methods.cox_dirichlet.fits",
    "law": "methods.terms.law",
    "mixture": "methods.aggregate.fit",
    "network": "methods.network.fit",
    "proportional": "methods.linear.fits",
    "steps": "methods.linear.fits",
    "stratified": "methods.linear.strata",
    "tensor": "methods.projection.fit",
    "terms": "methods.terms.fit",
    "trees": "methods.trees.fit",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. The file is data only: opening it runs no code."""
    return storage.read(path, _class_of, lambda root: _fitted(root, path))


def load_process(path: str | os.PathLike[str]) -> Process:
    """The `model_` of a saved estimator, which predicts without the slow import of scikit-learn."""
    return cast(Process, storage.read(path, _class_of, lambda root: _fitted(root, path)["model"]))


def _class_of(kind: str) -> type:
    if kind not in storable_kinds():
        import_module(f".{MODULES[kind]}", __package__)
    return storable_kinds()[kind]


def _fitted(root: Any, path: object) -> Any:
    if not (
        getattr(root, "kind", None) in ESTIMATOR_MODULES
        and getattr(root["model"], "kind", None) in PROCESS_MODULES
    ):
        raise storage.Refusal(
            f"{path} does not hold a fitted hazardry model. Write it with a model's save method."
        )
    return root
