"""The one protocol through which single-event, recurrent and multi-state models answer questions."""

from collections.abc import Sequence
from typing import Protocol, TypedDict

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..arrays import Floats
from ..data.audit import Audit
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..data.reader import BlockReader
from ..data.support import Support
from ..errors import InputError
from .arguments import as_times, given_times
from .question import Kind, Lines, Question
from .single import Intensity, Model


class Process(Protocol):
    """A fitted counting process, on coded rows `x`. `Model` and `Chain` are the two that there are."""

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

    def quantile_times(self, question: Question, x: Floats, shares: Floats, until: float) -> Floats:
        """When the risk first reaches each share, or infinity if not by `until`: (rows, shares, lines)."""


class Fitted(Protocol):
    """A fitted estimator or `MultiState`."""

    @property
    def model_(self) -> Process: ...
    def summary(self) -> str: ...


def process_of(estimator: Fitted) -> Process:
    if not hasattr(type(estimator), "audit_"):
        raise InputError(
            f"This needs a fitted hazardry estimator, not a {type(estimator).__name__}. "
            "Of a search or pipeline, take its final estimator."
        )
    check_is_fitted(estimator)
    return estimator.model_


class CurveOptions(TypedDict, total=False):
    """The options of every question about a curve. `hazardry.predict` describes them."""

    level: float | None
    simultaneous: bool
    given: ArrayLike | None
    extrapolate: bool


class Asking(CurveOptions, total=False):
    initial: object


def ask(
    process: Process,
    rows: int,
    what: str | None,
    times: ArrayLike,
    *,
    level: float | None = None,
    simultaneous: bool = False,
    given: ArrayLike | None = None,
    initial: object = None,
    extrapolate: bool = False,
) -> Question:
    """Check a question about this many rows, and refuse one that has no meaning for the process."""
    what = process.kind.default if what is None else what
    process.kind.require(what)
    origin, in_range = process.facts.origin, process.intensities[0].model.checked_times
    start = in_range(given_times(given, rows, origin), extrapolate)
    state = process.starting_state(what, initial, later=bool((start > origin).any()))
    at = in_range(as_times(times), extrapolate)
    return Question(
        what, at, start, state, process.lines(what), level, simultaneous, extrapolate, given is None
    )
