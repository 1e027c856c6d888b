"""Fits shared between the members of an aggregate, so that none is made twice."""

from typing import Any, cast

from ..data.source import Source
from .base import Estimator
from .fit import Fit
from .grid import SAMPLE_ROWS


def shared_fit(estimator: Estimator[Any], source: Source) -> Fit:
    key = "fit", identity(estimator)
    if key not in source.memo:
        source.memo[key] = estimator._estimate(source)
    return cast(Fit, source.memo[key])


def shared_fold_fits(estimator: Estimator[Any], sample: Source) -> list[Fit]:
    """For each of the sample's folds, a fit that did not see it."""
    key = "fold fits", identity(estimator)
    if key not in sample.memo:
        sample.memo[key] = list(estimator._fold_fits(sample, shared_fit(estimator, sample), SAMPLE_ROWS))
    return cast(list[Fit], sample.memo[key])


def identity(estimator: Estimator[Any]) -> object:
    """What decides an estimator's fit to a source."""
    settings = estimator.get_params(deep=False)
    return type(estimator), *(
        value if isinstance(value, str | float | int | None) else id(value)
        for name, value in settings.items()
        if name not in ("missing", "draws")
    )
