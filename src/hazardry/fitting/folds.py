"""Fits shared between the members of an aggregate, so that none is made twice."""

from typing import Any

from ..data.source import Source
from ..model.fit import Fit
from .estimator import Estimator
from .grid import SAMPLE_ROWS


def shared_fit(estimator: Estimator[Any], source: Source) -> Fit:
    fit: Fit = source.remember(("fit", identity(estimator)), lambda: estimator._estimate(source))
    return fit


def shared_fold_fits(estimator: Estimator[Any], sample: Source) -> list[Fit]:
    """For each of the sample's folds, a fit that did not see it."""
    fit = shared_fit(estimator, sample)
    key = "fold fits", identity(estimator)
    return sample.remember(key, lambda: list(estimator._fold_fits(sample, fit, SAMPLE_ROWS)))


def identity(estimator: Estimator[Any]) -> object:
    """What decides an estimator's fit to a source."""
    settings = estimator.get_params(deep=False)
    return type(estimator), *(
        value if isinstance(value, str | float | int | None) else id(value)
        for name, value in settings.items()
        if name not in ("missing", "draws")
    )
