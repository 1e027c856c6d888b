"""The Aalen-Johansen estimate of state probabilities, with infinitesimal jackknife standard errors."""

from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import limits
from ..arrays import Floats, sum_by
from ..data.block import Block
from ..data.outcome import outcome_fields
from ..errors import InputError
from ..fitting.units import squares
from ..methods.multistate.states import check_chain, in_order, state_pairs
from ..model.chain import state_number
from ..model.product_integral import running_products
from ..numerics.risk_sets import RiskSets
from .empirical import Observing, curve_table, curve_times, observe
from .risk_sets import count_at_risk, open_weight, risk_sets, units_of

_DEFAULT_TIMES = 200  # each time's standard error takes a pass over the rows


def aalen_johansen(
    y: object, times: ArrayLike | None = None, initial: object = None, **options: Unpack[Observing]
) -> pd.DataFrame:
    """The chance of being in each state, for an outcome from `transitions`.

    The frame has the columns time, state, at_risk (in that state), probability, se, lower and upper.
    `initial` names the state at the start, or at `given`; by default subjects start as they were observed.
    The other arguments are those of `kaplan_meier`, but with a level, the default times are at most 200.
    """
    outcome = outcome_fields(y)
    check_chain(outcome)
    states = in_order(state_pairs(outcome))
    start = None if initial is None else state_number(initial, states)
    table = observe(partial(state_table, states=states, start=start), y, times, states, **options)
    return table.rename(columns={"estimate": "probability"})


def state_table(
    block: Block, times: ArrayLike | None, level: float | None, states: tuple[str, ...], start: int | None
) -> pd.DataFrame:
    sets = risk_sets(block)
    at = curve_times(block, sets, times)
    if times is None and level is not None and len(at) > _DEFAULT_TIMES:
        at = at[np.linspace(0, len(at) - 1, _DEFAULT_TIMES).round().astype(np.int64)]
    estimate, passed = _ProductLimit(block, sets, len(states), start), sets.passed(at)
    se = np.zeros((len(at), len(states)))
    for steps in np.unique(passed) if level is not None else ():
        se[passed == steps] = estimate.standard_error(steps)
    probability = np.minimum(estimate.probability[passed], 1.0)
    table = curve_table(block, np.repeat(at, len(states)), probability.ravel(), se.ravel(), level, 1.0)
    table.insert(1, "state", np.tile(states, len(at)))
    counts = [count_at_risk(block, at, estimate.origin == state) for state in range(len(states))]
    table["at_risk"] = np.column_stack(counts).ravel()
    return table


class _ProductLimit:
    """`probability` has a row after each of 0, 1, 2, ... event times."""

    def __init__(self, block: Block, sets: RiskSets, states: int, start: int | None) -> None:
        count = len(sets.times)
        if count * states**2 > limits.ANSWER_CELLS:
            raise InputError(
                f"{count:,} distinct times with {states} states is past the limit of "
                f"{limits.ANSWER_CELLS:,} times by states squared. Round the times, or group the states."
            )
        self.block, self.sets, self.units = block, sets, units_of(block)
        self.origin, self.target = np.asarray(block.from_state), np.asarray(block.to_state)
        risk = np.column_stack(
            [
                open_weight(sets.entry, sets.exit, block.weight * (self.origin == k), count)
                for k in range(states)
            ]
        )
        self.gain = np.divide(1, risk, out=np.zeros_like(risk), where=risk > 0)
        cell = (((sets.exit - 1) * states + self.origin) * states + self.target)[block.event]
        moves = sum_by(cell, block.weight[block.event], groups=count * states**2).reshape(
            count, states, states
        )
        self.steps = moves * self.gain[:, :, None]
        self.steps += np.eye(states) * np.maximum(1 - self.steps.sum(axis=2), 0.0)[:, :, None]
        founders = block.weight * (block.opens & (sets.entry == 0))
        self.founders = founders / founders.sum() * (start is None)
        initial = (
            sum_by(self.origin, self.founders, groups=states)[0] if start is None else np.eye(states)[start]
        )
        self.probability = initial @ running_products(self.steps)

    def standard_error(self, steps: int) -> Floats:
        """After this many event times, from the derivative of the probabilities in each unit's weight."""
        sets, block, origin = self.sets, self.block, self.origin
        # onward[s] takes the state after s event times to the state at the end.
        reverse = np.ascontiguousarray(self.steps[:steps][::-1].transpose(0, 2, 1))
        onward = running_products(reverse)[::-1].transpose(0, 2, 1)
        lever = (self.probability[:steps] * self.gain[:steps])[:, :, None]
        staying = np.zeros_like(onward)
        np.cumsum(lever * np.diff(onward, axis=0), axis=0, out=staying[1:])
        influence = (
            staying[np.minimum(sets.exit, steps), origin] - staying[np.minimum(sets.entry, steps), origin]
        )
        moved = np.flatnonzero(block.event & (sets.exit <= steps))
        when, left = sets.exit[moved], origin[moved]
        influence[moved] += lever[when - 1, left] * (onward[when, self.target[moved]] - onward[when, left])
        influence *= block.weight[:, None]
        influence += self.founders[:, None] * (onward[0, origin] - self.probability[steps])
        return np.sqrt(squares(self.units.roots(influence.T))[0])
