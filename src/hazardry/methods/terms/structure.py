"""A predictor as a sum of terms, and its evaluation on rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...model.records import expect
from ...numerics.shapes import locate, look_up, nearest
from .kinds import Role
from .terms import INDEX, Factor, Term


class FactorValues:
    """Coded covariates that remember the factors evaluated on them."""

    def __init__(self, x: Floats) -> None:
        self.x = x
        self._positions: dict[tuple[int, bytes], Floats] = {}
        self._values: dict[Factor, Floats] = {}

    def positions(self, column: int, knots: Floats) -> Floats:
        key = column, knots.tobytes()
        if key not in self._positions:
            self._positions[key] = locate(knots, self.x[:, column])
        return self._positions[key]

    def values(self, factor: Factor, index: Floats | None = None) -> Floats:
        """Shape (functions, rows)."""
        if factor.column == INDEX and index is not None:
            knots = factor.knots  # evenly spaced, so no search is needed
            scale = (len(knots) - 1) / (knots[-1] - knots[0])
            return look_up(factor.table, np.clip((index - knots[0]) * scale, 0, len(knots) - 1))
        if factor in self._values:
            return self._values[factor]
        values = look_up(factor.table, self.positions(factor.column, factor.knots))
        self._values[factor] = values
        return values

    def product(self, factors: tuple[Factor, ...], index: Floats | None = None) -> Floats:
        """Every product of one function from each factor, with shape (products, rows)."""
        if not factors:
            return np.ones((1, len(self.x)))
        product = self.values(factors[0], index)
        for factor in factors[1:]:
            product = (product[:, None] * self.values(factor, index)).reshape(-1, len(self.x))
        return product

    def levels(self, factor: Factor) -> Ints:
        return nearest(self.positions(factor.column, factor.knots))


@dataclass(frozen=True, eq=False)
class Structure:
    """Terms in the order of their roles, and how their coefficients lie in one vector."""

    terms: tuple[Term, ...]
    anchor: Factor | None = None  # the index's leading part, whose coefficient is 1

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(term.roughness) for term in self.terms])

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's coefficients."""
        ends = np.cumsum(self.sizes).tolist()
        return [slice(end - size, end) for end, size in zip(ends, self.sizes.tolist(), strict=True)]

    @cached_property
    def ends(self) -> list[int]:
        """Where the coefficients of each role end."""
        roles = np.array([term.traits.role for term in self.terms])
        return [int(self.sizes[roles <= role].sum()) for role in Role]

    def parts(self, role: Role | None = None) -> Iterator[tuple[Term, slice]]:
        """Each term, or each with this role, and its coefficients."""
        parts = zip(self.terms, self.spans, strict=True)
        return ((term, span) for term, span in parts if role in (None, term.traits.role))

    @cached_property
    def by_levels(self) -> list[tuple[Term, slice]]:
        return list(self.parts(Role.LEVELS))

    @cached_property
    def layout(self) -> "FeatureLayout":
        return FeatureLayout([term for term in self.terms if term.traits.role <= Role.EFFECT])

    @cached_property
    def time_pairs(self) -> "TimePairs":
        time = self.layout.time
        order = self.ends[Role.BASELINE] + np.argsort(time[self.ends[Role.BASELINE] :], kind="stable")
        used, group = np.unique(time[order], return_inverse=True)
        (first, second), pair = np.triu_indices(len(used)), np.zeros((len(used), len(used)), np.int64)
        pair[first, second], times = np.arange(len(first)), self.layout.times.T[used]
        return TimePairs(order, group, pair, times[first] * times[second])

    def check(self, covariates: int) -> None:
        roles = [term.traits.role for term in self.terms]
        expect(roles == sorted(roles), roles[0] is Role.BASELINE)
        expect(self.anchor or not any(INDEX in term.columns for term in self.terms))

    def features(self, rows: FactorValues, index: Floats | None) -> Floats:
        """Every function of the covariates that the terms use, with shape (features, rows)."""
        return np.concatenate([rows.product(factors, index) for factors in self.layout.products])

    def direction_features(self, rows: FactorValues) -> Floats:
        parts = [rows.product(term.factors) for term, _ in self.parts(Role.DIRECTION)]
        return np.concatenate([np.empty((0, len(rows.x))), *parts])

    def index(self, coefficients: Floats, rows: FactorValues) -> Floats | None:
        if self.anchor is None:
            return None
        direction = coefficients[self.ends[Role.EFFECT] : self.ends[Role.DIRECTION]]
        return np.asarray(rows.values(self.anchor)[0] + direction @ self.direction_features(rows))

    def combine(self, coefficients: Floats, features: Floats) -> Floats:
        """The predictor from these features, with shape (rows, channels)."""
        layout, size = self.layout, self.layout.times.shape[1]
        flat = np.bincount(layout.place, coefficients[: self.ends[Role.EFFECT]], len(features) * size)
        flat = flat.reshape(-1, size)
        # The baseline has most of the functions of time, and one feature: they make one curve first.
        weights, curves = flat[:, layout.varying], layout.times.T[layout.varying]
        weights[0], weights[:, 0], curves[0] = 0.0, 0.0, layout.times @ flat[0]
        weights[0, 0] = 1.0
        return (weights.T @ features).T @ curves

    def predictor(self, coefficients: Floats, rows: FactorValues, features: Floats | None = None) -> Floats:
        if features is None:
            features = self.features(rows, self.index(coefficients, rows))
        predictor = self.combine(coefficients, features)
        for term, span in self.by_levels:
            predictor += np.outer(coefficients[span][rows.levels(term.factors[0])], term.times[0])
        return predictor


class TimePairs(NamedTuple):
    """The effects' coefficients in groups, one for each function of time, and the products of those."""

    order: Ints
    group: Ints  # of each coefficient in that order
    pair: Ints  # by group and later group: the line of `products`
    products: Floats  # (pairs, channels)


class FeatureLayout:
    """The distinct functions that some terms use, and the feature and time function of each coefficient."""

    def __init__(self, terms: list[Term]) -> None:
        starts: dict[tuple[Factor, ...], int] = {}
        times: dict[bytes, tuple[int, Floats]] = {}
        feature, time, count = [], [], 0
        for term in terms:
            width = len(term.roughness) // len(term.times)
            if term.factors not in starts:
                starts[term.factors], count = count, count + width
            columns = [times.setdefault(values.tobytes(), (len(times), values))[0] for values in term.times]
            feature += [starts[term.factors] + k for k in range(width) for _ in columns]
            time += columns * width
        self.products = list(starts)
        self.times = np.column_stack([values for _, values in times.values()])  # (channels, functions)
        self.feature, self.time = np.array(feature), np.array(time)
        self.place = self.feature * len(times) + self.time
        self.varying = np.r_[0, np.unique(self.time[self.feature > 0])]  # after a spare, those of the effects
