"""Theorem 2.1: the density, on any face, of a law given by its piecewise regular joint survival function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ... import limits
from ...errors import InputError, listing, require
from .pattern import Pattern, decompose

if TYPE_CHECKING:
    from sympy import Expr, Symbol

# The terms cancel by many digits, so they are evaluated and added with far more than float64 has.
_DIGITS = 60


@dataclass(frozen=True)
class FaceTerm:
    """One signed term: `sign` times a mixed derivative of the smooth piece on which subjects keep `order`.

    Subjects and ranks count from 0.
    """

    sign: int
    bits: tuple[int, ...]  # for each tied event but the last of its block: 1 if just below it, 0 if above
    order: tuple[int, ...]  # the paper's sigma: the subjects by increasing rank
    ranks: tuple[int, ...]  # the paper's s: the ranks of the subjects whose times are differentiated
    piece: Expr = field(repr=False)  # the survival function on that order, in SymPy

    def derivative(self, point: dict[Symbol, Expr], symbols: Sequence[Symbol]) -> Expr:
        """The signed derivative, with each subject's symbol set to its value in `point` afterwards."""
        sympy = require("sympy", "sympy")
        pivots = [symbols[self.order[rank]] for rank in self.ranks]
        # Fixing each variable as soon as it is done with keeps the expression from swelling.
        result = self.piece.xreplace({s: value for s, value in point.items() if s not in pivots})
        for pivot in pivots:
            result = result.diff(pivot).xreplace({pivot: point[pivot]})
            numbers = (f for f in result.atoms(sympy.Function) if f.is_number and f.has(sympy.Float))
            result = result.xreplace({number: number.evalf(_DIGITS) for number in numbers})
        return self.sign * result


@dataclass(frozen=True)
class FaceDensity:
    """A density as a list of signed terms. `float()` of it is its `value`."""

    pattern: Pattern
    symbols: tuple[Symbol, ...]  # each subject's time
    terms: tuple[FaceTerm, ...]

    @property
    def value(self) -> float:
        """The density at the observed times."""
        return float(sum(self._values))

    @property
    def term_values(self) -> list[float]:
        """Each signed term at the observed times. They cancel, so take their sum from `value`."""
        return [float(value) for value in self._values]

    @cached_property
    def expression(self) -> Expr:
        """The density in SymPy, with each block's time written as its last member's symbol."""
        sympy = require("sympy", "sympy")
        # Stand-ins keep a tied subject's time from being differentiated along with its pivot's.
        last = {sympy.Dummy(): self.symbols[block[-1]] for block in self.pattern.blocks}
        point = self._point(list(last))
        return sympy.Add(*(term.derivative(point, self.symbols) for term in self.terms)).xreplace(last)

    def __float__(self) -> float:
        return self.value

    def _point(self, times: Sequence[Expr]) -> dict[Symbol, Expr]:
        return {
            self.symbols[i]: t for block, t in zip(self.pattern.blocks, times, strict=True) for i in block
        }

    @cached_property
    def _values(self) -> list[Expr]:
        sympy = require("sympy", "sympy")
        point = self._point([sympy.Float(float(time), _DIGITS) for time in self.pattern.times])
        values = [term.derivative(point, self.symbols).evalf(_DIGITS) for term in self.terms]
        if unknown := set().union(*(value.free_symbols for value in values)):
            raise InputError(
                f"The survival function still has the symbols {listing(sorted(map(str, unknown)))}. Give "
                "them values, or use the density's `expression`."
            )
        if not all(value.is_real for value in values):
            raise InputError("The survival function has no finite real derivative at these times.")
        return values


def face_density(
    survival: Expr | Callable[..., Expr],
    time: ArrayLike,
    event: ArrayLike | None = None,
    symbols: Sequence[Symbol] | None = None,
) -> FaceDensity:
    """The density of a sample, with its ties and fixed censoring, from the joint survival function alone.

    The function must have a continuous mixed derivative on each closed region where the times keep one order.
    Each tied event doubles the number of terms, so at most `limits.FACE_EVENTS` events are taken.

    Parameters
    ----------
    survival : P(T_i > t_i for every i), in one of three forms. A SymPy expression in `symbols`, or a function
        `survival(t)` of a tuple of symbols; either may use Max, Min, Abs and Piecewise. Or a function
        `survival(t, order)` that gives the smooth piece on which t[order[0]] <= t[order[1]] <= ...
    time, event : the sample. `event` is 1, or 0 for a censored time; None means that all are events.
    symbols : each subject's SymPy symbol. Needed only with an expression.

    Examples
    --------
    >>> import sympy
    >>> shocks = lambda t: sympy.exp(-t[0] - t[1] - 2 * sympy.Max(*t))
    >>> face_density(shocks, [0.5, 0.5]).expression
    2*exp(-4*t1)
    """
    sympy = require("sympy", "sympy")
    pattern = decompose(time, event)
    subjects, events = len(pattern.order), int(pattern.sizes[~pattern.censored].sum())
    if events > limits.FACE_EVENTS or subjects > limits.FACE_SUBJECTS:
        raise InputError(
            f"face_density takes at most {limits.FACE_EVENTS} events among {limits.FACE_SUBJECTS} subjects, "
            f"as its cost is exponential; this sample has {events:,} among {subjects:,}. CoxDirichletLaw "
            "has no such limit."
        )
    if symbols is None and isinstance(survival, sympy.Expr):
        raise InputError("With a SymPy expression, give symbols=, the symbol of each subject's time.")
    symbols = tuple(sympy.symbols(f"t:{subjects}", real=True) if symbols is None else symbols)
    if len(set(symbols)) != subjects or not all(isinstance(symbol, sympy.Symbol) for symbol in symbols):
        raise InputError(f"symbols must be {subjects} different SymPy symbols, one for each time.")

    function, times = _as_function(survival, symbols), np.repeat(pattern.times, pattern.sizes)
    terms = []
    for bits, order, ranks in _arrangements(pattern):
        # A point inside the region, nearer to the sample than any two floats are to each other.
        inside = {
            symbols[subject]: sympy.Rational(times[rank]) + sympy.Rational(rank + 1, 10**400)
            for rank, subject in enumerate(order)
        }
        piece = _smooth_piece(function(order), inside)
        terms.append(FaceTerm((-1) ** (events - sum(bits)), bits, order, ranks, piece))
    return FaceDensity(pattern, symbols, tuple(terms))


def _arrangements(pattern: Pattern) -> Iterator[tuple[tuple[int, ...], ...]]:
    """Each way to set the tied events just below or above their pivots: bits, order and pivots' ranks."""
    blocks = [block.tolist() for block in pattern.blocks]
    for bits in product((0, 1), repeat=len(pattern.order) - len(blocks)):
        order: list[int] = []
        ranks, unread = [], iter(bits)
        for (*others, pivot), censored in zip(blocks, pattern.censored, strict=True):
            below = [subject for subject in others if next(unread)]
            if not censored:
                ranks.append(len(order) + len(below))
            order += [*below, pivot, *(subject for subject in reversed(others) if subject not in below)]
        yield bits, tuple(order), tuple(ranks)


def _as_function(
    survival: Expr | Callable[..., Expr], symbols: tuple[Symbol, ...]
) -> Callable[[tuple[int, ...]], Expr]:
    """The survival function as a SymPy expression, for each order."""
    if not callable(survival):
        return lambda order: _checked(survival)
    parameters = inspect.signature(survival).parameters.values()
    if sum(p.default is p.empty for p in parameters) > 1:
        return lambda order: _checked(survival(symbols, order))
    expression = _checked(survival(symbols))
    return lambda order: expression


def _checked(expression: Expr) -> Expr:
    """The expression with its floats widened, so that its terms can cancel."""
    sympy = require("sympy", "sympy")
    if not isinstance(expression, sympy.Expr):
        raise InputError(f"survival must be, or return, a SymPy expression, not {type(expression).__name__}.")
    return expression.xreplace({x: sympy.Float(x, _DIGITS) for x in expression.atoms(sympy.Float)})


def _smooth_piece(expression: Expr, inside: dict[Symbol, Expr]) -> Expr:
    """The expression with each choice between branches made as it is at the point `inside`."""
    sympy = require("sympy", "sympy")

    def at(part: Expr) -> Expr:
        return part.xreplace({x: sympy.Rational(x) for x in part.atoms(sympy.Float)}).xreplace(inside)

    def choose(node: Expr) -> Expr:
        if isinstance(node, sympy.Piecewise):
            return next((value for value, condition in node.args if at(condition)), sympy.nan)
        if isinstance(node, sympy.Max | sympy.Min):
            return (max if isinstance(node, sympy.Max) else min)(node.args, key=at)
        return sympy.sign(at(node.args[0])) * node.args[0] if isinstance(node, sympy.Abs) else at(node)

    branching = (sympy.Piecewise, sympy.Max, sympy.Min, sympy.Abs, sympy.Heaviside, sympy.sign)
    try:
        return expression.replace(lambda node: isinstance(node, branching) and node.has(*inside), choose)
    except TypeError as error:
        raise InputError(
            "A branch of the survival function depends on a symbol that is not a time. Give it a value."
        ) from error
