"""The one protocol through which single-event, recurrent and multi-state models answer questions."""

from collections.abc import Sequence
from numbers import Real
from typing import Protocol, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..data.audit import Audit
from ..data.columns import refuse_rows
from ..data.encoding import UNSEEN_RULES, Encoding
from ..data.facts import Facts
from ..data.reader import BlockReader
from ..data.support import Support
from ..errors import InputError, Option, check_choice, with_options
from ..numerics.ties import rounding
from .arguments import as_times, checked_times, given_times
from .question import Kind, Lines, Question
from .single import Intensity, Model, past_follow_up


class Process(Protocol):
    """A fitted counting process, on coded rows `x`. There are `Model`, `Chain` and `LandmarkModel`."""

    @property
    def encoding(self) -> Encoding: ...
    @property
    def facts(self) -> Facts: ...
    @property
    def audit(self) -> Audit: ...
    @property
    def support(self) -> Support | None: ...
    @property
    def plausible(self) -> Floats: ...
    @property
    def kind(self) -> Kind: ...
    @property
    def has_draws(self) -> bool: ...
    @property
    def states(self) -> tuple[str, ...]: ...
    @property
    def reader(self) -> BlockReader: ...
    @property
    def intensities(self) -> Sequence[Intensity]: ...

    def with_models(self, models: Sequence[Model]) -> "Process":
        """The same process with another model for each of its intensities."""

    def replicates(self) -> Sequence["Process"]:
        """One process for each draw. An interval is a summary of one function over these."""

    def starting_state(self, what: str, initial: object, later: bool) -> int | None:
        """The number of the state to count from. `later` says that counting starts after the origin."""

    def lines(self, what: str) -> Lines:
        """The labels of the last axis of this quantity's answers. It has length 1 if there are none."""

    def answer(self, question: Question, x: Floats) -> Floats:
        """Shape (rows, times, lines)."""

    def drawn_answers(self, question: Question, x: Floats) -> Floats:
        """Each replicate's answer, along a first axis. It is quicker than asking them in turn."""

    def answer_in_turn(self, question: Question, periods: Sequence[Floats]) -> Floats:
        """As `answer` for a chance or a count, where each of these rows holds up to its increasing time."""

    def reach(self, given: Floats) -> Floats:
        """The last time that needs no extrapolation: one, or one for each `given`."""

    def refuse_unseen(self, x: Floats) -> None:
        """Refuse rows in a stratum that has no baseline of its own."""

    def quantile_times(self, question: Question, x: Floats, shares: Floats, until: float) -> Floats:
        """When the risk first reaches each share, or infinity if not by `until`: (rows, shares, lines)."""


class Fitted(Protocol):
    """A fitted estimator or `MultiState`."""

    @property
    def model_(self) -> Process: ...
    def summary(self) -> str: ...


def process_of(estimator: Fitted) -> Process:
    from sklearn.utils.validation import check_is_fitted  # slow to load, and a bare process needs none

    if not hasattr(type(estimator), "audit_"):
        raise InputError(
            f"This needs a fitted hazardry estimator, not a {type(estimator).__name__}. "
            "A search or pipeline must be fitted, and end in one."
        )
    check_is_fitted(estimator)
    return estimator.model_


class CurveOptions(TypedDict, total=False):
    """The options of every question about a curve. `hazardry.predict` describes them."""

    level: float | None
    simultaneous: bool
    given: ArrayLike | None
    extrapolate: bool
    horizon: ArrayLike | None
    discount: float
    held: bool
    unseen: str


class Asking(CurveOptions, total=False):
    initial: object


def ask(
    process: Process,
    rows: int,
    what: str | None,
    times: ArrayLike | None,
    *,
    level: float | None = None,
    simultaneous: bool = False,
    given: ArrayLike | None = None,
    initial: object = None,
    extrapolate: bool = False,
    horizon: ArrayLike | None = None,
    discount: float = 0.0,
    held: bool = False,
    unseen: str = "error",
) -> Question:
    """Check a question about this many rows, and refuse one that has no meaning for the process."""
    what = process.kind.default if what is None else what
    process.kind.require(what)
    check_choice("unseen", unseen, UNSEEN_RULES)  # it has done its work in the encoding
    if (times is None) == (horizon is None):
        raise InputError(
            *with_options(
                "Give either {times}, on the model's own scale, or {horizon}, counted from {given}."
            )
        )
    if not (isinstance(discount, Real) and 0 <= discount < np.inf) or (
        discount and what != "restricted_mean"
    ):
        raise InputError(
            *with_options(
                "{discount} is a rate of 0 or more per unit of time, for {what}.", what="restricted_mean"
            )
        )
    origin, ahead = process.facts.origin, horizon is not None
    start = _within(process, checked_times(given_times(given, rows, origin)), extrapolate)
    state = process.starting_state(what, initial, later=bool((start > origin).any()))
    at = checked_times(
        as_times(horizon, "horizon") if horizon is not None else as_times(cast(ArrayLike, times))
    )
    at = at if ahead else _within(process, at, extrapolate)
    if len(at) and not extrapolate:
        reach = process.reach(start)
        refuse_rows(
            at.max() + start * ahead > reach + rounding(process.facts.end, origin),
            f"The {'horizon' if ahead else 'time'} {at.max():.10g} reaches past the last follow-up",
            f"The fitted range is {origin:.10g} to {process.facts.end:.10g}. Look less far ahead, or use ",
            Option("extrapolate", True),
            " to hold the last well-supported hazard.",
        )
    asked = what, at, start, state, process.lines(what), level, simultaneous, extrapolate
    return Question(*asked, from_origin=given is None, ahead=ahead, discount=float(discount), held=held)


def _within(process: Process, times: Floats, extrapolate: bool) -> Floats:
    """Refuse times past the range, and move those within rounding of its end onto it."""
    facts = process.facts
    times = np.where(np.abs(times - facts.end) <= rounding(facts.end, facts.origin), facts.end, times)
    if not extrapolate and (times > process.reach(times)).any():
        raise past_follow_up(times.max(), facts)
    return times
