"""Which estimator predicts these data best, by cross-validation."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone

from ..arrays import Floats
from ..data.audit import counted
from ..data.block import Block
from ..data.chunks import as_partitions
from ..data.prepare import prepare
from ..data.sample import Sample
from ..data.source import Source
from ..errors import InputError, check_level
from ..fitting.estimator import FEW_EVENTS, Estimator
from ..fitting.scoring import contrast, held_within, log_likelihood
from ..fitting.units import Units
from ..methods.aggregate.estimator import Hazard
from ..methods.linear.cox import CoxHazard
from ..methods.multistate.estimator import MultiState
from ..methods.multistate.transition_data import of_transition, take_census
from ..methods.terms.accelerated import AcceleratedHazard
from ..model.fit import Fit
from ..model.question import Transition
from ..model.reading import has_states
from ..model.tables import stacked
from ..parallel import single_threaded_blas
from .brier import brier_scores
from .scores import concordance

_MOST_ROWS = 200_000  # by judgement: more rows seldom change the verdict, and each model is fitted five times
_log = logging.getLogger(__name__)


def compare(
    X: object,
    y: object = None,
    estimators: Mapping[str, object] | None = None,
    *,
    missing: str = "indicator",
    level: float = 0.95,
) -> pd.DataFrame:
    """Five-fold cross-validation by subject or cluster, of `Hazard` against `CoxHazard` by default.

    `estimators` maps names to estimators, and the last is the reference. `X` may be a `scan`. Past 200,000
    rows, a weighted sample of subjects is used. With events in intervals, the default reference is a Weibull
    `AcceleratedHazard`, and contrast and brier are NaN.

    Returns
    -------
    A frame with a line for each model: log_likelihood per subject; its difference from the reference, with
    se, lower and upper; contrast and brier (lower is better; NaN for recurrent events); concordance; and
    verdict, a sentence. The standard error is that of the held-out scores, with the fits taken as given.
    A `transitions` outcome has these lines for each transition, after from_state and state, without brier.
    """
    check_level(level)
    named, partitions = None if estimators is None else _named(estimators), as_partitions(X, y)
    with single_threaded_blas():
        if not next(partitions.map(has_states)):
            return _compare(named, prepare(partitions, missing), level)
        tables = []
        for move in take_census(partitions, missing).transitions:
            table = _compare(named, prepare(of_transition(partitions, move), missing), level, move)
            tables.append(({"from_state": move[0], "state": move[1]}, table.drop(columns="brier")))
    return stacked(tables)


def _compare(
    named: Mapping[str, Estimator[Fit]] | None, source: Source, level: float, move: Transition | None = None
) -> pd.DataFrame:
    if named is None and source.facts.intervals:
        named = {"Hazard": Hazard(), "Weibull": AcceleratedHazard(distribution="weibull")}
    source = source.discounting_repeats()  # or a copy of a held-out subject would be in the training folds
    named, sample = named or {"Hazard": Hazard(), "Cox": CoxHazard()}, source.sample(_MOST_ROWS)
    _check_folds(sample, source)
    results = {name: _cross_validate(name, each, source, sample, move) for name, each in named.items()}
    block, reference = sample.block, list(named)[-1]
    lines = []
    for name, (rows, others) in results.items():
        difference, se, freedom = mean_per_subject(rows - results[reference][0], block)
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


def _named(estimators: object) -> Mapping[str, Estimator[Fit]]:
    given = estimators.items() if isinstance(estimators, Mapping) else ()
    named = {name: each.template() if isinstance(each, MultiState) else each for name, each in given}
    if len(named) < 2 or not all(isinstance(each, Estimator) for each in named.values()):
        raise InputError(
            "estimators must map two or more names to hazardry estimators, with the reference last: "
            "{'Spline': hz.SplineHazard(), 'Cox': hz.CoxHazard()}."
        )
    return named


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
    name: str, estimator: Estimator[Fit], source: Source, sample: Sample, move: Transition | None
) -> tuple[Floats, dict[str, float]]:
    """Each row's held-out log-likelihood, and the other scores."""
    block, folds = sample.block, np.unique(sample.fold)
    likelihood, contrasts, by_fold = np.empty(len(block)), np.empty(len(block)), []
    for number, fold in enumerate(folds, start=1):
        _log.info("Comparing: %s, fold %d of %d", name, number, len(folds))
        held = sample.fold == fold
        fitted = clone(estimator).set_params(draws=0).fit_source(source.holding(block.take(~held)))
        model, test = replace(fitted.model_, transition=move), block.take(held)
        tame = held_within(test, model.encoding, block.x[~held])  # the encoding's range takes in this fold
        likelihood[held] = log_likelihood(model, tame)
        contrasts[held] = np.nan if source.facts.intervals else contrast(model, tame)
        brier = brier_scores(model, test).item() if "risk" in model.kind.quantities else np.nan
        by_fold.append((brier, concordance(model, test)))
    means = pd.DataFrame(by_fold, columns=["brier", "concordance"]).mean()
    return likelihood, {"contrast": block.weight @ contrasts / (block.weight @ block.opens), **dict(means)}


def mean_per_subject(values: Floats, block: Block) -> tuple[float, float, float]:
    """The mean of the rows' values per subject, its standard error, and the degrees of freedom."""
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
