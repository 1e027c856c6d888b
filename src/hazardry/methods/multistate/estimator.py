"""Competing risks and Markov multi-state models."""

import logging
from dataclasses import dataclass
from textwrap import indent
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ...arrays import Floats
from ...data.audit import Audit, counted
from ...data.chunks import as_partitions
from ...data.encoding import Encoding
from ...data.facts import Facts
from ...data.prepare import prepare
from ...errors import InputError, listing, warn
from ...fitting.estimator import FEW_EVENTS, Estimator, check_streams
from ...fitting.saveable import Saveable
from ...model.arguments import as_times, for_rows, given_times, row_shares
from ...model.chain import Chain
from ...model.intervals import estimates, tidy_table
from ...model.time_grid import batches
from ...parallel import single_threaded_blas
from ...storage import storable
from ..aggregate.estimator import Hazard
from .states import Transition, state_number
from .transition_data import of_transition, take_census

_log = logging.getLogger(__name__)


@storable("multi-state-model")
@dataclass(frozen=True)
class MultiStateModel:
    states: tuple[str, ...]
    transitions: tuple[Transition, ...]
    estimators: tuple[Estimator[Any], ...]
    initial: Floats  # the weighted subjects who start in each state
    encoding: Encoding
    facts: Facts
    audit: Audit

    @property
    def chain(self) -> Chain:
        ends = np.array([[self.states.index(state) for state in pair] for pair in self.transitions])
        models = tuple(estimator.model_ for estimator in self.estimators)
        return Chain(models, ends, self.initial, self.encoding, self.facts)


@storable("MultiState")
class MultiState(Saveable[MultiStateModel]):
    """One hazard for each transition that the data show, over one shared time range.

    Parameters
    ----------
    estimator : the estimator to copy for each transition; by default `Hazard()`.
    missing, draws : as for any estimator. Left at their defaults, the estimator's own apply.

    The three tables share their arguments with `hazardry.predict`, and add two. `initial` names the state
    at the start, or at `given`; by default subjects start as they did in the data. `standardise` averages
    over the rows of `X`, and leaves out the row column. In `audit_`, every transition counts as an event.
    """

    def __init__(self, estimator: Any = None, missing: str = "indicator", draws: int = 0) -> None:
        self.estimator = estimator
        self.missing = missing
        self.draws = draws

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to covariates `X` and an outcome from `transitions`, or to a `scan` that names the states."""
        template, partitions = self._template(), as_partitions(X, y)
        check_streams(template, partitions)
        with single_threaded_blas():
            census = take_census(partitions, template.missing)
            whole = prepare(partitions, template.missing, states=True)
            estimators = []
            for transition in census.transitions:
                _log.info("Fitting the transition from %s to %s", *transition)
                source = prepare(of_transition(partitions, transition), template.missing, within=whole)
                estimators.append(clone(template).fit_source(source))
        self.model_ = MultiStateModel(
            census.states,
            census.transitions,
            tuple(estimators),
            census.initial * whole.facts.weight_scale,
            whole.encoding,
            whole.facts,
            whole.audit,
        )
        rare = [f"{a} to {b}" for (a, b), e in self.estimators_.items() if e.model_.facts.events < FEW_EVENTS]
        if rare:
            warn(f"With fewer than {FEW_EVENTS} events, the hazard from {listing(rare)} is very uncertain.")
        return self

    def _template(self) -> Any:
        if not isinstance(self.estimator, Estimator | None):
            raise InputError(
                f"estimator must be a hazardry estimator, such as Hazard(), not {self.estimator!r}."
            )
        template = Hazard() if self.estimator is None else clone(self.estimator)
        missing = template.missing if self.missing == "indicator" else self.missing
        return template.set_params(missing=missing, draws=self.draws or template.draws)

    @property
    def states_(self) -> tuple[str, ...]:
        """The states: those never entered, those passed through, then the final ones."""
        return self._model.states

    @property
    def estimators_(self) -> dict[Transition, Any]:
        """The fitted estimator of each (from, to) transition."""
        return dict(zip(self._model.transitions, self._model.estimators, strict=True))

    @property
    def initial_(self) -> dict[str, float]:
        """The share of subjects in each state before anyone moved."""
        initial = self._model.initial
        return dict(zip(self.states_, (initial / initial.sum()).tolist(), strict=True))

    def state_probabilities(
        self,
        X: Any,
        times: Any,
        initial: Any = None,
        *,
        standardise: bool = False,
        level: float | None = None,
        simultaneous: bool = False,
        given: Any = None,
        extrapolate: bool = False,
    ) -> Any:
        """The chance of being in each state: a frame of row, time, state and probability (lower, upper)."""
        starts = [(self._initial_state(initial, given), None)]
        options = standardise, level, simultaneous, given, extrapolate
        return self._table(X, times, starts, (0, slice(None)), {"state": self.states_}, *options)

    def cumulative_incidence(
        self,
        X: Any,
        times: Any,
        initial: Any = None,
        *,
        standardise: bool = False,
        level: float | None = None,
        simultaneous: bool = False,
        given: Any = None,
        extrapolate: bool = False,
    ) -> Any:
        """The chance of having been in each state that can be entered, even if it was left again.

        The frame is like that of `state_probabilities`.
        """
        start, ends = self._initial_state(initial, given), self._model.chain.ends
        entered = np.unique(ends[:, 1])
        kept = [int(state) if state in ends[:, 0] else None for state in entered]
        variants = list(dict.fromkeys(kept))  # final states need no variant of their own
        cells = (np.array([variants.index(state) for state in kept]), entered)
        labels = {"state": [self.states_[state] for state in entered]}
        options = standardise, level, simultaneous, given, extrapolate
        return self._table(X, times, [(start, state) for state in variants], cells, labels, *options)

    def transition_probabilities(
        self,
        X: Any,
        times: Any,
        *,
        standardise: bool = False,
        level: float | None = None,
        simultaneous: bool = False,
        given: Any = None,
        extrapolate: bool = False,
    ) -> Any:
        """`state_probabilities` from each state that can be left, which the column from_state names."""
        left = np.unique(self._model.chain.ends[:, 0]).tolist()
        labels = {"from_state": [self.states_[state] for state in left], "state": self.states_}
        options = standardise, level, simultaneous, given, extrapolate
        return self._table(X, times, [(state, None) for state in left], (slice(None),), labels, *options)

    def _initial_state(self, initial: Any, given: Any) -> int | None:
        if initial is not None:
            return state_number(initial, self.states_)
        left = sorted({origin for origin, _ in self._model.transitions})
        if given is not None and len(left) > 1:
            raise InputError(f"Say which state the subject is in at the time given: initial={listing(left)}.")
        return None if given is None else self.states_.index(left[0])

    def _table(
        self,
        X: Any,
        times: Any,
        starts: Any,
        cells: tuple[Any, ...],
        labels: dict[str, Any],
        standardise: bool,
        level: float | None,
        simultaneous: bool,
        given: Any,
        extrapolate: bool,
    ) -> Any:
        """`cells` picks from the (starts, states) of `Chain.probabilities`, and `labels` names them."""
        chain = self._model.chain
        x, in_range = chain.encoding.encode(X), chain.models[0].checked_times
        at = in_range(as_times(times), extrapolate)
        begin = in_range(given_times(given, len(x), chain.facts.origin), extrapolate)
        shares = row_shares(len(x), None) if standardise else np.empty(0)

        def by_row(each: Chain, rows: slice) -> Floats:
            return each.probabilities(x[rows], at, for_rows(begin, rows), starts)[:, :, *cells]

        def mean(each: Chain, _: slice) -> Floats:
            parts = batches(len(x), len(at) * len(starts) * len(self.states_))
            total = sum(np.tensordot(shares[None, rows], by_row(each, rows), 1) for rows in parts)
            return np.asarray(np.minimum(total, 1.0))

        shape = (1 if standardise else len(x), len(at), *map(len, labels.values()))
        values = estimates(mean if standardise else by_row, chain, shape, (0.0, 1.0), level, simultaneous)
        rows = {} if standardise else {"row": np.arange(len(x))}
        return tidy_table(values, **rows, time=at, **labels).rename(columns={"estimate": "probability"})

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
