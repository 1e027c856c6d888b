"""A fitted Markov chain on coded rows: one model for each transition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .. import limits
from ..arrays import Bools, Floats, Ints
from ..data.audit import Audit
from ..data.columns import label
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..data.support import Support, plausible_values
from ..data.windows import Window
from ..errors import InputError, Option, listing
from ..numerics.ties import reached
from .areas import area
from .product_integral import product_integral
from .question import MULTI_STATE, RATES, Lines, Question, Transition
from .reading import OutcomeReader
from .records import expect, storable
from .single import Intensity, Model
from .time_grid import QUANTILE_SPLIT, batches, crossing_times, nodes, with_left_limits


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

    def drawn_answers(self, question: Question, x: Floats) -> Floats:
        if question.what in RATES:
            parts = [each.model.drawn_answers(question, x[:, each.columns]) for each in self.intensities]
            return np.concatenate(parts, axis=-1)
        return np.stack([each.answer(question, x) for each in self.replicates()])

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
        result, grid = np.empty((len(x), len(question.times), question.width)), self._nodes_for(question)
        for rows in batches(len(x), 2 * (len(grid) + len(question.times)) * len(self.models)):
            own = question.take(rows)
            chances = partial(self._probabilities, own, x[rows], grid)
            result[rows] = area(chances, own, grid) if own.what == "restricted_mean" else chances(own.at)
        return np.minimum(result, question.greatest, out=result)

    def answer_in_turn(self, question: Question, periods: Sequence[Floats]) -> Floats:
        """One walk through the nodes for each period in turn, which moves only within that period."""
        grid, count = self._nodes_for(question), len(periods)
        is_jump, ends = np.tile(np.isin(grid, self._jumps), count), len(grid) * np.arange(1, count + 1) - 1
        result = np.empty((len(periods[0]), count, question.width))
        for rows in batches(len(result), len(is_jump) * len(self.models)):
            own, steps = question.take(rows), []
            bounds = np.column_stack([own.given, own.at])
            for k, x in enumerate(periods):
                low, high = np.split(self._totals(x[rows], bounds[:, k : k + 2]), 2, axis=1)
                totals = np.clip(self._totals(x[rows], grid[None]), low, high)
                steps.append(np.diff(totals, axis=1, prepend=low))
            totals = np.cumsum(np.hstack(steps), axis=1)
            result[rows] = self._walked(own, np.hstack([totals, totals[:, ends]]), is_jump, ends)
        return result

    def reach(self, given: Floats) -> Floats:
        return self.models[0].reach(given)

    def refuse_unseen(self, x: Floats) -> None:
        for each in self.intensities:
            each.model.refuse_unseen(x[:, each.columns])

    def quantile_times(self, question: Question, x: Floats, shares: Floats, until: float) -> Floats:
        result = np.full((len(x), len(shares), question.width), np.inf)
        for rows, grid in self._grids(question, len(x), until, QUANTILE_SPLIT):
            risk = self._probabilities(replace(question, given=grid[:1]), x[rows], grid, grid[None])
            risk = np.minimum(risk, np.nextafter(1, 0))
            for k in range(question.width if len(grid) > 1 else 0):
                result[rows, :, k] = crossing_times(-np.log1p(-risk[:, :, k]), grid, self._jumps, shares)
        return result

    @cached_property
    def _jumps(self) -> Floats:
        return np.unique(np.concatenate([model.fit.jump_times() for model in self.models]))

    def _nodes(self, until: float, split: int = 1) -> Floats:
        cuts = np.unique(np.concatenate([self.models[0].breaks, *(model.cuts for model in self.models)]))
        return with_left_limits(nodes(self.facts, cuts, until, split), self._jumps)

    def _nodes_for(self, question: Question) -> Floats:
        """From the last node up to the earliest `given`."""
        grid = self._nodes(max(question.at.max(), question.given.max()))
        return grid[min(int(np.searchsorted(grid, question.given.min(), side="right")), len(grid) - 1) - 1 :]

    def _grids(
        self, question: Question, rows: int, until: float, split: int = 1
    ) -> Iterator[tuple[Ints, Floats]]:
        """Batches of the rows that count from one time, each with the nodes from that time on."""
        whole = self._nodes(until, split)
        given = np.broadcast_to(question.given, rows)
        order = np.argsort(given, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(given[order])) + 1):
            for part in batches(len(group), (len(whole) + len(question.times)) * len(self.models)):
                yield group[part], np.r_[given[group[0]], whole[whole > given[group[0]]]]

    def _totals(self, x: Floats, times: Floats) -> Floats:
        return np.dstack([each.model.at_times(x[:, each.columns], times) for each in self.intensities])

    def _probabilities(self, question: Question, x: Floats, grid: Floats, times: Floats) -> Floats:
        """Shape (rows, times, lines), for times of shape (rows or 1, times).

        All rows walk the same nodes. Holding a row's cumulative hazards at their values at `given` until
        then, and at its own time from then on, keeps it still outside its own stretch.
        """
        low, is_jump = self._totals(x, question.given[:, None]), np.isin(grid, self._jumps)
        if len(times) == 1:
            distinct, position = np.unique(times[0], return_inverse=True)
            totals = np.maximum(self._totals(x, np.r_[grid, distinct][None]), low)
            last_node = reached(grid[1:], distinct, self.facts.origin)
            return self._walked(question, totals, is_jump, last_node)[:, position]
        totals = np.maximum(self._totals(x, np.r_[grid, grid[-1]][None]), low)
        highs, last_node = np.split(self._totals(x, times), times.shape[1], axis=1), np.array([len(grid) - 1])
        return np.hstack([self._walked(question, np.minimum(totals, h), is_jump, last_node) for h in highs])

    def _walked(self, question: Question, totals: Floats, is_jump: Bools, last_node: Ints) -> Floats:
        chances, walks = self._chances(question.what, question.initial), {}
        for start, absorbing in {chance[:2] for chance in chances}:
            weights = self.initial if start is None else np.eye(len(self.states))[start]
            used = slice(None) if absorbing is None else self.ends[:, 0] != absorbing
            walks[start, absorbing] = product_integral(
                weights / weights.sum(), self.ends[used], totals[:, :, used], is_jump, last_node
            )
        return np.dstack([walks[chance[:2]][:, :, chance.state] for chance in chances])


def state_number(state: object, states: Sequence[str]) -> int:
    if label(state) not in states:
        raise InputError(f"There is no state {state!r}. The states are {listing(states, limits.STATES)}.")
    return states.index(label(state))
