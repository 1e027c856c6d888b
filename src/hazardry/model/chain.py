"""A fitted Markov chain on coded rows: one model for each transition."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..numerics.spans import reached
from .product_integral import product_integral
from .single import Model
from .time_grid import batches, nodes, with_left_limits


@dataclass(frozen=True)
class Chain:
    models: tuple[Model, ...]
    ends: Ints  # (transitions, 2): the states that each leaves and enters
    initial: Floats  # the weighted subjects who start in each state
    encoding: Encoding  # of the whole data; a transition may use fewer covariates
    facts: Facts

    def replicates(self) -> list["Chain"]:
        """One chain for each draw. Transitions are independent, as their likelihood factorises."""
        rng = np.random.default_rng(0)
        # Estimators seed their draws alike, so pairing them in order would tie the transitions together.
        drawn = [[each[k] for k in rng.permutation(len(each))] for each in map(Model.replicates, self.models)]
        return [
            replace(self, models=models, initial=rng.standard_gamma(self.initial))
            for models in zip(*drawn, strict=False)
        ]

    def probabilities(
        self, x: Floats, times: Floats, given: Floats, starts: list[tuple[int | None, int | None]]
    ) -> Floats:
        """Shape (rows, times, starts, states), from the time `given`: one, or one for each row.

        Each start is a pair: the state at `given` (None for the observed ones), and a state that is never
        left once entered (or None). Times before `given` keep the starting probabilities.
        """
        result = np.empty((len(x), len(times), len(starts), len(self.initial)))
        jumps = np.unique(np.concatenate([model.fit.jump_times() for model in self.models]))
        whole = with_left_limits(nodes(self.facts, jumps, times.max()), jumps)
        distinct, position = np.unique(times, return_inverse=True)
        for begin in np.unique(given):
            group = np.flatnonzero(np.broadcast_to(given == begin, len(x)))
            grid, asked = np.r_[begin, whole[whole > begin]], np.maximum(distinct, begin)
            is_jump, last_node = np.isin(grid, jumps), reached(grid[1:], asked, self.facts.origin)
            for part in batches(len(group), (len(grid) + len(asked)) * len(self.models)):
                totals = self._cumulative(x[group[part]], np.r_[grid, asked])
                for k, (state, kept) in enumerate(starts):
                    used = slice(None) if kept is None else self.ends[:, 0] != kept
                    found = product_integral(
                        self._distribution(state), self.ends[used], totals[:, :, used], is_jump, last_node
                    )
                    result[group[part], :, k] = found[:, position]
        return result

    def _distribution(self, state: int | None) -> Floats:
        weights = self.initial if state is None else np.eye(len(self.initial))[state]
        return np.asarray(weights / weights.sum())

    def _cumulative(self, x: Floats, times: Floats) -> Floats:
        position = {name: j for j, name in enumerate(self.encoding.names)}
        totals = [
            model.cumulative(x[:, [position[name] for name in model.encoding.names]], times, extrapolate=True)
            for model in self.models
        ]
        return np.stack(totals, axis=2)
