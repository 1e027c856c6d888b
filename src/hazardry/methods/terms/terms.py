"""A term: a product of functions of covariates and of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ...arrays import Floats
from ...model.records import expect, increasing
from ...numerics.shrinkage import UNSHRUNK_VARIANCE
from ...numerics.slabs import opening_variances
from .kinds import Role, Status, TermKind, Traits

INDEX = -1  # the column of a factor that is a function of the single index
# The posterior chance below which a term is set aside. A step's is higher: a screen can find its place anew.
_NEGLIGIBLE, _NEGLIGIBLE_STEP = 0.01, 0.1
_UNNOTICED = 0.1  # coefficients this small in all can go without another Newton step


@dataclass(frozen=True, eq=False)
class Factor:
    """Functions of one column of `x`, linear between the knots and constant beyond them."""

    column: int
    knots: Floats
    table: Floats  # (knots + 1, functions); the last row holds the values for a missing covariate

    @property
    def width(self) -> int:
        return len(self.table[0])

    def check(self, covariates: int) -> None:
        expect(increasing(self.knots, 1), self.table.ndim == 2, len(self.table) == len(self.knots) + 1)
        expect(0 <= self.column < covariates or (self.column == INDEX and len(self.knots) > 1))


@dataclass(frozen=True, eq=False)
class Term:
    """One coefficient for each product of a function from every factor and a function of time."""

    kind: TermKind
    factors: tuple[Factor, ...]
    times: tuple[Floats, ...]  # each with one value a channel; none for a part of the index's direction
    roughness: Floats  # of each coefficient, with time varying fastest
    cost: float = 0.0  # log prior odds lost by having chosen where its steps lie
    status: Status = Status.SELECTED

    @property
    def traits(self) -> Traits:
        return self.kind.value

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(factor.column for factor in self.factors)

    @property
    def changes(self) -> bool:
        """Whether it differs between the channels: in time, if those are cells."""
        return len(self.times) > 1 or bool(np.ptp(self.times[0]))

    @property
    def steps(self) -> list[int | None]:
        """Its parts that are steps: a factor's position, or None for time."""
        in_factors = range(len(self.factors)) if self.traits.steps_in_factors else ()
        return [*in_factors, *[None] * self.traits.steps_in_time]

    def step(self, part: int | None) -> Floats:
        """That part's value at each knot or cell."""
        return self.times[0] if part is None else self.factors[part].table[:-1, 0]

    def with_step(self, part: int | None, step: Floats) -> "Term":
        if part is None:
            return replace(self, times=(step,))
        factors = list(self.factors)
        factors[part] = replace(factors[part], table=np.append(step, step[len(step) // 2])[:, None])
        return replace(self, factors=tuple(factors))

    def opening_variances(self) -> Floats:
        """A ridge prior under which the term is on, at its kind's typical size."""
        if self.status is Status.UNSHRUNK:
            return np.full(len(self.roughness), UNSHRUNK_VARIANCE)
        return opening_variances(self.traits.amplitude**2, self.roughness)

    def is_idle(self, chance: float, coefficients: Floats) -> bool:
        """Whether it is unlikely, and already so small that the fit will not notice its going."""
        unlikely = chance < (_NEGLIGIBLE_STEP if self.steps else _NEGLIGIBLE)
        optional = self.status is Status.SELECTED and not self.traits.lasting
        return unlikely and optional and bool(np.abs(coefficients).sum() < _UNNOTICED)

    def check(self, covariates: int) -> None:
        widths, role = [factor.width for factor in self.factors], self.traits.role
        size = len(self.factors[0].table) if role is Role.LEVELS else prod(widths) * max(len(self.times), 1)
        expect(self.roughness.shape == (size,), size, bool(self.times) != (role is Role.DIRECTION))

    def describe(self, names: Sequence[str]) -> str:
        return self.traits.words.format(*(f"'{names[column]}'" for column in sorted(self.columns)))
