"""How well a fitted model's method predicts subjects whom it has not seen, beside a customary model."""

import logging
import warnings
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone

from ..arrays import Bools, Floats
from ..data.block import Block
from ..data.sample import Sample
from ..data.source import SAMPLE_ROWS, Source
from ..errors import HazardryWarning, InputError
from ..fitting.estimator import Estimator
from ..fitting.scoring import held_within, log_likelihood
from ..methods.linear.cox import CoxHazard
from ..methods.multistate.estimator import labelled_estimators
from ..methods.terms.accelerated import AcceleratedHazard
from ..model.fit import Fit
from ..model.process import Fitted, Process
from .comparison import mean_per_subject
from .excerpt import Excerpt
from .risk_sets import as_recorded
from .scores import concordance
from .validation import validate

_ENOUGH_EVENTS = 150  # held out: a concordance is then within about 0.05. With fewer, two folds are held out
_FEWEST_EVENTS = 10  # on each side of the split
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Accuracy:
    """The model comes first in each tuple. The rival follows, unless it is the same or cannot be fitted."""

    rival: str  # its name, or ""
    held: Excerpt  # the subjects held out, with the refitted model
    subjects: tuple[float, float]  # fitted to, and held out
    concordances: tuple[float, ...]
    measures: tuple[pd.DataFrame, ...]  # of `validate`, for outcomes that it takes
    gain: tuple[float, float, float] | None  # in log-likelihood per subject over the rival, and its limits


def held_out_accuracy(estimator: Fitted, data: Excerpt, time: float, level: float) -> Accuracy:
    """From one split by subject or cluster, and a refit with the same settings on the larger part.

    It raises InputError if the events are too few for that.
    """
    _log.info("Checking accuracy on held-out subjects")
    assert data.source is not None
    process, sample = data.process, data.source.sample(SAMPLE_ROWS)
    if (source := data.source.discounting_repeats(sample)).facts.repeats:  # or copies would be on both sides
        sample = source.sample(SAMPLE_ROWS)
    block = sample.block
    held = sample.fold < (1 if _events(block, sample.fold == 0) >= _ENOUGH_EVENTS else 2)
    if min(_events(block, held), _events(block, ~held)) < _FEWEST_EVENTS:
        raise InputError("There are too few events to hold some out.")
    training, test = block.take(~held), block.take(held)
    test = held_within(test, process.encoding, training.x)
    own = [cast(Estimator[Fit], each) for _, each in labelled_estimators(estimator)]
    name, rival = _rival(own[0], process)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HazardryWarning)  # they would speak of fits that the user never sees
        models = [_refitted(own, process, source, training)]
        try:
            models += [_refitted([rival] * len(own), process, source, training)] if rival else []
        except InputError:  # too many columns for it
            name = ""
        rows = [Excerpt(each, _standing_for_all(test, sample, each), True, data.scarce) for each in models]
        measures = _validated(estimator, rows, time, level)
    return Accuracy(
        name,
        rows[0],
        (_subjects(training, sample), _subjects(test, sample)),
        tuple(concordance(each, test) for each in models),
        measures,
        _gain(models, test, level) if name else None,
    )


def _subjects(block: Block, sample: Sample) -> float:
    return float(block.subject_copies.sum() if sample.complete else len(block.first))


def _events(block: Block, rows: Bools) -> float:
    return float(block.subject_copies[block.subject] @ (block.event & rows))


def _standing_for_all(block: Block, sample: Sample, process: Process) -> Block:
    copies = block.copies if sample.complete else block.subject_copies[block.subject]
    return as_recorded(replace(block, copies=copies), process.facts)


def _rival(own: Estimator[Fit], process: Process) -> tuple[str, Estimator[Fit] | None]:
    """Cox's model, or for events in intervals, which that cannot take, Weibull's."""
    rival = AcceleratedHazard(distribution="weibull") if process.facts.intervals else CoxHazard()
    if isinstance(own, type(rival)):
        return "", None
    return "Weibull" if process.facts.intervals else "Cox", rival


def _refitted(estimators: list[Estimator[Fit]], process: Process, source: Source, block: Block) -> Process:
    models = []
    for estimator, each in zip(estimators, process.intensities, strict=True):
        rows, model = each.rows(block), each.model
        if _events(rows, rows.event) < _FEWEST_EVENTS:  # a rare transition, which stays as it is for both
            models.append(model)
            continue
        facts = replace(model.facts, visit_period=None, bunch_period=None, repeats=source.facts.repeats)
        part = Source(rows, model.reader, facts, model.audit).holding(rows)
        fitted = clone(estimator).set_params(draws=0).fit_source(part).model_
        models.append(replace(fitted, transition=model.transition))
    return process.with_models(models)


def _validated(
    estimator: Fitted, parts: list[Excerpt], time: float, level: float
) -> tuple[pd.DataFrame, ...]:
    block = parts[0].block
    entries = block.start[block.opens]
    given = float(np.median(entries)) if np.ptp(entries) and np.median(entries) < time else None
    try:
        return tuple(
            validate(estimator, each, None, [time], level, given=given).assign(given=given or 0.0)
            for each in parts
        )
    except InputError:  # recurrent events and intervals have no such risks, nor has a time that few reach
        return ()


def _gain(models: list[Process], block: Block, level: float) -> tuple[float, float, float]:
    first, second = (_row_likelihoods(each, block) for each in models)
    with np.errstate(all="ignore"):  # one cluster has no interval
        mean, se, freedom = mean_per_subject(first - second, block)
    reach = stdtrit(freedom, (1 + level) / 2) * se
    return float(mean), float(mean - reach), float(mean + reach)


def _row_likelihoods(process: Process, block: Block) -> Floats:
    total = np.zeros(len(block))
    for each in process.intensities:
        at_risk = (
            np.ones(len(block), bool) if each.ends is None else np.asarray(block.from_state == each.ends[0])
        )
        if at_risk.any():
            total[at_risk] += log_likelihood(each.model, each.rows(block))
    return total
