"""A fitted Markov chain on coded rows: one model for each transition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import limits
from ..arrays import Floats, Ints
from ..data.audit import Audit
from ..data.columns import label
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..data.support import Support, plausible_values
from ..data.windows import Window
from ..errors import InputError, Option, listing
from ..numerics.ties import reached
from .product_integral import product_integral
from .question import MULTI_STATE, RATES, Lines, Question, Transition
from .reading import OutcomeReader
from .records import expect, storable
from .single import Intensity, Model
from .time_grid import QUANTILE_SPLIT, batches, crossing_times, gauss_points, nodes, with_left_limits


class _Chance(NamedTuple):
    """One line of an answer: the chance of being in `state`."""

    start: int | None  # the state at `given`, or None for the observed ones
    absorbing: int | None  # a state that is treated as never left
    state: int


@storable("multi-state-model")
@dataclass(frozen=True)
class Chain:
    states: tuple[str, ...]
    transitions: tuple[Transition, ...]
    models: tuple[Model, ...]
    initial: Floats  # the weighted subjects who start in each state
    initial_draws: Floats  # (draws, states): the same in each draw
    encoding: Encoding  # of the whole data; a transition may use fewer covariates
    facts: Facts
    audit: Audit

    kind = MULTI_STATE

    def check(self, covariates: int) -> None:
        expect(self.ends.shape == (len(self.models), 2), self.intensities)
        expect(self.initial.shape == self.initial_draws.shape[1:] == (len(self.states),))

    @property
    def has_draws(self) -> bool:
        return all(model.has_draws for model in self.models)

    @cached_property
    def ends(self) -> Ints:
        """Shape (transitions, 2): the states that each leaves and enters."""
        return np.array([[self.states.index(state) for state in pair] for pair in self.transitions])

    @cached_property
    def transient(self) -> list[int]:
        """The states that can be left."""
        return sorted(set(self.ends[:, 0].tolist()))

    @cached_property
    def intensities(self) -> list[Intensity]:
        position = {name: j for j, name in enumerate(self.encoding.names)}
        return [
            Intensity(
                model,
                [position[name] for name in model.encoding.names],
                {"from_state": a, "state": b},
                (i, j),
            )
            for model, (a, b), (i, j) in zip(self.models, self.transitions, self.ends.tolist(), strict=True)
        ]

    @cached_property
    def support(self) -> Support | None:
        """A group is observed while it is in any state. Only the state in which most start must be filled."""
        parts = [(model.encoding, model.support) for model in self.models if model.support]
        if len(parts) < len(self.models):
            return None
        seen = defaultdict(list)
        for encoding, support in parts:
            for covariate, window in zip(encoding.covariates, support.windows, strict=True):
                seen[covariate.name].append((covariate, window))
        return Support(
            tuple(Window.union(covariate, seen[covariate.name]) for covariate in self.encoding.covariates),
            parts[int(self.initial[self.ends[:, 0]].argmax())][1].sound_from,
            tuple(sorted({names for _, support in parts for names in support.giveaways})),
        )

    @cached_property
    def plausible(self) -> Floats:
        return plausible_values(self.support, self.encoding, self.facts)

    @property
    def reader(self) -> OutcomeReader:
        return OutcomeReader(self.encoding, self.facts, self.states)

    def with_models(self, models: Sequence[Model]) -> "Chain":
        return replace(self, models=tuple(models))

    def replicates(self) -> list["Chain"]:
        """Draws pair up in order: draw k of every transition gave each cluster the same multiplier."""
        together = zip(self.initial_draws, *(model.replicates() for model in self.models), strict=False)
        return [replace(self, models=tuple(models), initial=initial) for initial, *models in together]

    def starting_state(self, what: str, initial: object, later: bool) -> int | None:
        if initial is not None:
            if what == "transition":
                raise InputError("Transitions start from every state in turn: leave out ", Option("initial"))
            return state_number(initial, self.states)
        if not later or what in (*RATES, "transition"):
            return None
        if len(self.transient) > 1:
            choices = f", one of {listing(self.states[k] for k in self.transient)}."
            raise InputError("Say which state the subject is in at that time: ", Option("initial"), choices)
        return self.transient[0]

    def lines(self, what: str) -> Lines:
        if what in RATES:
            return dict(zip(("from_state", "state"), zip(*self.transitions, strict=True), strict=True))
        chances = self._chances(what, None)
        starts = [self.states[each.start] for each in chances if each.start is not None]
        return ({"from_state": starts} if starts else {}) | {"state": [self.states[c.state] for c in chances]}

    def _chances(self, what: str, start: int | None) -> list[_Chance]:
        every = range(len(self.states))
        if what == "transition":
            return [_Chance(origin, None, state) for origin in self.transient for state in every]
        if what == "risk":
            entered = sorted(set(self.ends[:, 1].tolist()))
            return [_Chance(start, state if state in self.transient else None, state) for state in entered]
        return [_Chance(start, None, state) for state in (self.transient if what == "survival" else every)]

    def answer(self, question: Question, x: Floats) -> Floats:
        if question.what in RATES:
            return np.dstack([each.model.answer(question, x[:, each.columns]) for each in self.intensities])
        evaluate = self._time_spent if question.what == "restricted_mean" else self._probabilities
        result = np.empty((len(x), len(question.times), question.width))
        for rows, grid in self._grids(question, len(x), question.times.max()):
            result[rows] = evaluate(question, x[rows], grid, np.maximum(question.times, grid[0]))
        return np.minimum(result, question.greatest, out=result)

    def quantile_times(self, question: Question, x: Floats, shares: Floats, until: float) -> Floats:
        result = np.full((len(x), len(shares), question.width), np.inf)
        for rows, grid in self._grids(question, len(x), until, QUANTILE_SPLIT):
            risk = np.minimum(self._probabilities(question, x[rows], grid, grid), np.nextafter(1, 0))
            for k in range(question.width if len(grid) > 1 else 0):
                result[rows, :, k] = crossing_times(-np.log1p(-risk[:, :, k]), grid, self._jumps, shares)
        return result

    @cached_property
    def _jumps(self) -> Floats:
        return np.unique(np.concatenate([model.fit.jump_times() for model in self.models]))

    def _grids(
        self, question: Question, rows: int, until: float, split: int = 1
    ) -> Iterator[tuple[Ints, Floats]]:
        """Batches of the rows that count from one time, each with the nodes from that time on."""
        cuts = np.unique(np.concatenate([self.models[0].breaks, *(model.cuts for model in self.models)]))
        whole = with_left_limits(nodes(self.facts, cuts, until, split), self._jumps)
        given = np.broadcast_to(question.given, rows)
        order = np.argsort(given, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(given[order])) + 1):
            for part in batches(len(group), (len(whole) + len(question.times)) * len(self.models)):
                yield group[part], np.r_[given[group[0]], whole[whole > given[group[0]]]]

    def _probabilities(self, question: Question, x: Floats, grid: Floats, times: Floats) -> Floats:
        """Shape (rows, times, lines), from the first node of the grid."""
        distinct, position = np.unique(times, return_inverse=True)
        at, chances = np.r_[grid, distinct], self._chances(question.what, question.initial)
        totals = np.dstack([each.model.cumulative(x[:, each.columns], at, True) for each in self.intensities])
        is_jump, last_node = np.isin(grid, self._jumps), reached(grid[1:], distinct, self.facts.origin)
        walks = {}
        for start, absorbing in {chance[:2] for chance in chances}:
            weights = self.initial if start is None else np.eye(len(self.states))[start]
            used = slice(None) if absorbing is None else self.ends[:, 0] != absorbing
            walks[start, absorbing] = product_integral(
                weights / weights.sum(), self.ends[used], totals[:, :, used], is_jump, last_node
            )
        return np.dstack([walks[chance[:2]][:, position, chance.state] for chance in chances])

    def _time_spent(self, question: Question, x: Floats, grid: Floats, times: Floats) -> Floats:
        """The area under the probabilities: that of whole cells, and of the start of each time's own cell."""
        cells, last = len(grid) - 1, np.searchsorted(grid, times, side="right") - 1
        left, right = np.r_[grid[:-1], grid[last]], np.r_[grid[1:], times]
        heights = self._probabilities(question, x, grid, gauss_points(left, right))
        areas = heights.reshape(len(x), 2, len(left), -1).mean(axis=1) * (right - left)[:, None]
        whole = np.cumsum(np.pad(areas[:, :cells], ((0, 0), (1, 0), (0, 0))), axis=1)
        return np.asarray(whole[:, last] + areas[:, cells:])


def state_number(state: object, states: Sequence[str]) -> int:
    if label(state) not in states:
        raise InputError(f"There is no state {state!r}. The states are {listing(states, limits.STATES)}.")
    return states.index(label(state))
