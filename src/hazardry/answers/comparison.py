"""Which estimator predicts these data best, by cross-validation."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone

from ..arrays import Floats
from ..data.audit import counted
from ..data.chunks import as_partitions
from ..data.prepare import prepare
from ..data.sample import Sample
from ..data.source import Source
from ..errors import InputError, check_level
from ..fitting.estimator import FEW_EVENTS, Estimator
from ..fitting.scoring import log_likelihood
from ..fitting.units import Units
from ..methods.aggregate.estimator import Hazard
from ..methods.linear.cox import CoxHazard
from ..parallel import single_threaded_blas
from .scores import brier, concordance, row_contrasts

_MOST_ROWS = 200_000
_log = logging.getLogger(__name__)


def compare(
    X: Any, y: Any = None, estimators: Any = None, *, missing: str = "indicator", level: float = 0.95
) -> Any:
    """Five-fold cross-validation by subject or cluster, of `Hazard` against `CoxHazard` by default.

    `estimators` maps names to estimators, and the last is the reference. `X` may be a `scan`. Past 200,000
    rows, a weighted sample of subjects is used.

    Returns
    -------
    A frame with a line for each model: log_likelihood per subject; its difference from the reference, with
    se, lower and upper; contrast and brier (lower is better; NaN for recurrent events); concordance; and
    verdict, a sentence. The standard error is that of the held-out scores, with the fits taken as given.
    """
    check_level(level)
    named = _named(estimators)
    with single_threaded_blas():
        source = prepare(as_partitions(X, y), missing)
        sample = source.sample(_MOST_ROWS)
        _check_folds(sample, source)
        results = {name: _cross_validate(name, each, source, sample) for name, each in named.items()}
    block, reference = sample.block, list(named)[-1]
    lines = []
    for name, (rows, others) in results.items():
        difference, se, freedom = _mean_per_subject(rows - results[reference][0], sample)
        reach = stdtrit(freedom, (1 + level) / 2) * se
        lines.append(
            {
                "model": name,
                "log_likelihood": block.weight @ rows / (block.weight @ block.opens),
                "difference": difference,
                "se": se,
                "lower": difference - reach,
                "upper": difference + reach,
                **others,
                "verdict": _verdict(name, reference, difference, reach),
            }
        )
    return pd.DataFrame(lines)


def _named(estimators: Any) -> Mapping[str, Any]:
    if estimators is None:
        return {"Hazard": Hazard(), "Cox": CoxHazard()}
    if not (
        isinstance(estimators, Mapping)
        and len(estimators) > 1
        and all(isinstance(each, Estimator) for each in estimators.values())
    ):
        raise InputError(
            "estimators must map two or more names to hazardry estimators, with the reference last: "
            "{'Spline': hz.SplineHazard(), 'Cox': hz.CoxHazard()}."
        )
    return estimators


def _check_folds(sample: Sample, source: Source) -> None:
    if source.audit.weighted_events < FEW_EVENTS and source.audit.events < FEW_EVENTS:
        raise InputError(
            f"With {counted(source.audit.events, 'event')}, models cannot be told apart. "
            f"A comparison needs at least {FEW_EVENTS}."
        )
    clusters = sample.block.cluster
    if len(np.unique(sample.fold[sample.block.event])) < 2 or (clusters is not None and not np.ptp(clusters)):
        raise InputError(
            "The events must come from several subjects and clusters, so that some can be held out."
        )


def _cross_validate(
    name: str, estimator: Any, source: Source, sample: Sample
) -> tuple[Floats, dict[str, float]]:
    """Each row's held-out log-likelihood, and the other scores."""
    block, folds = sample.block, np.unique(sample.fold)
    likelihood, contrasts, by_fold = np.empty(len(block)), np.empty(len(block)), []
    for number, fold in enumerate(folds, start=1):
        _log.info("Comparing: %s, fold %d of %d", name, number, len(folds))
        held = sample.fold == fold
        fitted = clone(estimator).set_params(draws=0).fit_source(source.holding(block.take(~held)))
        model, test = fitted.model_, block.take(held)
        likelihood[held] = log_likelihood(model.fit, test, model.facts)
        contrasts[held] = row_contrasts(model, test)
        by_fold.append((np.nan if model.facts.recurrent else brier(model, test), concordance(fitted, test)))
    means = pd.DataFrame(by_fold, columns=["brier", "concordance"]).mean()
    return likelihood, {"contrast": block.weight @ contrasts / (block.weight @ block.opens), **means}


def _mean_per_subject(values: Floats, sample: Sample) -> tuple[float, float, float]:
    """The mean of the rows' values per subject, its standard error, and the degrees of freedom."""
    block = sample.block
    units, subjects = Units.of(block), block.weight @ block.opens
    mean, count = block.weight @ values / subjects, units.copies.sum()
    variance = (units.roots((block.weight * (values - mean * block.opens))[None]) ** 2).sum()
    return float(mean), np.sqrt(variance * count / (count - 1)) / subjects, count - 1


def _verdict(name: str, reference: str, difference: float, reach: float) -> str:
    if name == reference:
        return f"{name} is the reference."
    if abs(difference) <= max(reach, 1e-9):
        return f"{name} and {reference} predict about equally well: the difference could be chance."
    return f"{name} predicts {'better' if difference > 0 else 'worse'} than {reference}, by more than chance."
