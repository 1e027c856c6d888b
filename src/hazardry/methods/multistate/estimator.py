"""Competing risks and Markov multi-state models."""

import logging
from dataclasses import replace
from functools import cached_property
from textwrap import indent
from typing import Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from ...data.audit import counted
from ...data.chunks import as_partitions
from ...data.prepare import prepare
from ...data.scarce import pooled_like, pooling_scarce
from ...errors import InputError, listing, warn
from ...fitting.estimator import FEW_EVENTS, Estimator, check_streams
from ...fitting.remarks import visit_cautions, with_remarks
from ...fitting.saveable import Saveable
from ...model.arguments import row_shares
from ...model.chain import Chain
from ...model.fit import Fit
from ...model.grounds import check_question, followed_until, marked
from ...model.process import Asking, CurveOptions, Fitted, ask
from ...model.question import Transition
from ...model.records import storable
from ...model.tables import by_row, standardised
from ...parallel import single_threaded_blas
from ..aggregate.estimator import Hazard
from .transition_data import of_transition, take_census

_log = logging.getLogger(__name__)


class _Tabulating(CurveOptions, total=False):
    standardise: bool


@storable("MultiState")
class MultiState(Saveable[Chain]):
    """One hazard for each transition that the data show, over one shared time range.

    Parameters
    ----------
    estimator : the estimator to copy for each transition; by default `Hazard()`.
    missing, draws : as for any estimator. Left at their defaults, the estimator's own apply.

    Every answer, such as `hazardry.predict`, takes the fitted model. Its own three tables have the options of
    `predict`, and `standardise`, which averages over the rows of `X` and leaves out the row column. In
    `audit_`, every transition counts as an event.
    """

    def __init__(
        self, estimator: Estimator[Fit] | None = None, missing: str = "indicator", draws: int = 0
    ) -> None:
        self.estimator = estimator
        self.missing = missing
        self.draws = draws

    def fit(self, X: object, y: object = None) -> Self:
        """Fit to covariates `X` and an outcome from `transitions`, or to a `scan` that names the states."""
        template, partitions = self.template(), as_partitions(X, y)
        check_streams(template, partitions)
        with single_threaded_blas():
            census = take_census(partitions, template.missing)
            whole = prepare(partitions, template.missing, states=True)
            whole = pooling_scarce(whole) if template.pools_scarce_labels else whole
            estimators = {}
            for k, transition in enumerate(census.transitions):
                _log.info("Fitting the transition from %s to %s", *transition)
                source = prepare(of_transition(partitions, transition), template.missing, within=whole)
                source = pooled_like(source, whole.encoding)
                each = estimators[transition] = clone(template).fit_source(source, stream=k + 1)
                each.model_ = replace(each.model_, transition=transition)
        initial = census.initial * whole.facts.weight_scale
        self.estimators_ = estimators
        self.model_ = Chain(
            census.states,
            census.transitions,
            tuple(each.model_ for each in estimators.values()),
            initial,
            np.random.default_rng(0).standard_gamma(np.tile(initial, (template.draws, 1))),
            whole.encoding,
            *with_remarks(whole.facts, whole.audit, (each.model_.facts for each in estimators.values())),
        )
        rare = [f"{a} to {b}" for (a, b), e in self.estimators_.items() if e.model_.facts.events < FEW_EVENTS]
        if rare:
            warn(f"With fewer than {FEW_EVENTS} events, the hazard from {listing(rare)} is very uncertain.")
        support = self.model_.support.cautions() if self.model_.support else []
        for caution in support + visit_cautions(self.model_.facts):
            warn(caution)
        return self

    def template(self) -> Estimator[Fit]:
        """An unfitted estimator like those of the transitions."""
        if not isinstance(self.estimator, Estimator | None):
            raise InputError(
                f"estimator must be a hazardry estimator, such as Hazard(), not {self.estimator!r}."
            )
        template: Estimator[Fit] = Hazard() if self.estimator is None else clone(self.estimator)
        missing = template.missing if self.missing == "indicator" else self.missing
        template.set_params(missing=missing, draws=self.draws or template.draws)
        return template

    @property
    def states_(self) -> tuple[str, ...]:
        """The states: those never entered, those passed through, then the final ones."""
        return self._model.states

    @cached_property
    def estimators_(self) -> dict[Transition, Estimator[Fit]]:
        """The fitted estimator of each (from, to) transition. It gives hazards, and no probabilities."""
        estimators = {transition: self.template() for transition in self._model.transitions}
        for each, model in zip(estimators.values(), self._model.models, strict=True):
            each.model_ = model
        return estimators

    @property
    def initial_(self) -> dict[str, float]:
        """The share of subjects in each state before anyone moved."""
        initial = self._model.initial
        return dict(zip(self.states_, (initial / initial.sum()).tolist(), strict=True))

    def state_probabilities(
        self,
        X: object,
        times: ArrayLike | None = None,
        initial: object = None,
        **options: Unpack[_Tabulating],
    ) -> pd.DataFrame:
        """The chance of being in each state: a frame of row, time, state and probability (lower, upper)."""
        return self._table("state", X, times, initial=initial, **options)

    def cumulative_incidence(
        self,
        X: object,
        times: ArrayLike | None = None,
        initial: object = None,
        **options: Unpack[_Tabulating],
    ) -> pd.DataFrame:
        """The chance of having been in each state that can be entered, even if it was left again."""
        return self._table("risk", X, times, initial=initial, **options)

    def transition_probabilities(
        self, X: object, times: ArrayLike | None = None, **options: Unpack[_Tabulating]
    ) -> pd.DataFrame:
        """`state_probabilities` from each state that can be left, which the column from_state names."""
        return self._table("transition", X, times, **options)

    def _table(
        self,
        what: str,
        X: object,
        times: ArrayLike | None,
        standardise: bool = False,
        **options: Unpack[Asking],
    ) -> pd.DataFrame:
        chain = replace(
            self._model, encoding=self._model.encoding.with_unseen(options.get("unseen", "error"))
        )
        x = chain.encoding.encode(X)
        question = ask(chain, len(x), what, times, **options)
        check_question(chain, question, x)
        if standardise:
            table = standardised(chain, question, x, row_shares(len(x), None))
        else:
            table = marked(by_row(chain, question, x), followed_until(chain, x))
        return table.rename(columns={"estimate": "probability"})

    def summary(self) -> str:
        """The states, and each transition's model, in plain sentences."""
        starts = listing((f"{share:.0%} in '{s}'" for s, share in self.initial_.items() if share), 12)
        lines = [
            f"MultiState: {counted(len(self.states_), 'state')} ({listing(self.states_, 12)}) and "
            f"{counted(len(self.estimators_), 'transition')}. Subjects start {starts}."
        ]
        for (origin, target), estimator in self.estimators_.items():
            audit = estimator.audit_
            lines += [
                f"From '{origin}' to '{target}': {counted(audit.events, 'event')} among "
                f"{counted(audit.subjects, 'subject')}.",
                indent(estimator.summary(), "  "),
            ]
        return "\n".join(lines)


def labelled_estimators(estimator: Fitted) -> list[tuple[dict[str, str], Fitted]]:
    """The estimator of each of a model's hazards, after the labels that its lines have in a table."""
    parts: list[Fitted] = (
        [*estimator.estimators_.values()] if isinstance(estimator, MultiState) else [estimator]
    )
    return [(each.labels, part) for each, part in zip(estimator.model_.intensities, parts, strict=True)]
