"""What can be read off one fitted hazard, on coded rows. Each result has shape (rows, times)."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..fitting.estimator import Estimator
from ..model.single import Model


def model_of(estimator: Any) -> Model:
    if not isinstance(estimator, Estimator):
        raise InputError(
            f"This needs a fitted hazardry estimator, not a {type(estimator).__name__}. "
            "Of a search or pipeline, take its final estimator."
        )
    check_is_fitted(estimator)
    return estimator.model_


def check_single_event(model: Model, what: str) -> None:
    model.kind.require("survival", what)
