"""The quantities that can be asked for, and which of them each kind of process has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import InputError, Option, Part, check_choice
from .arguments import before

RATES = ("hazard", "cumulative_hazard")
STATE_TABLES = ("state", "transition")
_CHANCES = ("survival", "risk", *STATE_TABLES)
QUANTITIES = ("survival", "risk", *RATES, "expected_count", "restricted_mean", *STATE_TABLES)

Transition = tuple[str, str]
Lines = Mapping[str, Sequence[str]]  # the columns that tell apart the values at one row and time


@dataclass(frozen=True)
class Kind:
    """What one kind of process can be asked."""

    quantities: tuple[str, ...]
    default: str
    accrued: str  # the quantity that grows as events happen, which calibration checks
    columns: tuple[str, ...]  # the quantities of a table of predictions, unless others are asked for
    rate: str  # what its intensity is called
    nature: str  # why it lacks the other quantities
    remedy: tuple[Part, ...]

    def require(self, what: str, noun: str | None = None) -> None:
        """Refuse a quantity that has no meaning here, or the `noun` that is made from it."""
        check_choice("what", what, QUANTITIES)
        if what not in self.quantities:
            name = noun or (f"{what} probability" if what in STATE_TABLES else what.replace("_", " "))
            raise InputError(f"{self.nature}, so there is no {name}. ", *self.remedy, ".")


SINGLE_EVENT = Kind(
    quantities=("survival", "risk", "restricted_mean", *RATES),
    default="survival",
    accrued="risk",
    columns=(*RATES, "survival"),
    rate="hazard",
    nature="These events are of one kind and happen at most once",
    remedy=("Ask for ", Option("what", "risk"), " or ", Option("what", "survival")),
)
RECURRENT = Kind(
    quantities=("expected_count", *RATES),
    default="expected_count",
    accrued="expected_count",
    columns=(*RATES, "expected_count"),
    rate="event rate",
    nature="These events recur, and are not of a kind that happens at most once",
    remedy=(
        "Ask for their expected number, ",
        Option("what", "expected_count"),
        ", or their intensity, ",
        Option("what", "hazard"),
    ),
)
MULTI_STATE = Kind(
    quantities=(*SINGLE_EVENT.quantities, *STATE_TABLES),
    default="state",
    accrued="risk",
    columns=("state",),
    rate="hazard",
    nature="This is a multi-state model",
    remedy=("For the chance of entering each state, ask for ", Option("what", "risk")),
)
# Its default is one that it refuses, since a caller who names no quantity expects survival.
ONE_TRANSITION = replace(
    SINGLE_EVENT,
    quantities=RATES,
    columns=RATES,
    nature="This is one transition of a multi-state model, and has only a hazard and a cumulative hazard",
    remedy=(
        "Chances depend on the other transitions too, so give the whole MultiState to the same call, or use "
        "hz.predict(model, X, times, 'risk') for the cumulative incidence",
    ),
)


@dataclass(frozen=True)
class Question:
    """A checked request for one quantity. `process.ask` makes it."""

    what: str
    times: Floats
    given: Floats  # one time, or one for each row
    initial: int | None  # the state at `given`; None for the states in which subjects were seen to start
    lines: Lines
    level: float | None
    simultaneous: bool
    extrapolate: bool
    from_origin: bool = False  # whether `given` was left out
    ahead: bool = False  # whether `times` are horizons, which count from each row's own `given`
    discount: float = 0.0
    held: bool = False  # whether covariates that changed in the fit are said to stay as they are
    partial: bool = False  # whether these rows are one batch of those asked about
    own_times: Floats | None = None  # shape (rows or 1, times), in place of `times`

    def take(self, rows: slice | Ints) -> "Question":
        if self.own_times is not None and len(self.own_times) > 1:
            return replace(self, own_times=self.own_times[rows])
        return self if len(self.given) == 1 else replace(self, given=self.given[rows])

    @property
    def at(self) -> Floats:
        """The times on the model's own scale, with shape (rows, times), or (1, times) if rows share them."""
        if self.own_times is not None:
            return self.own_times
        return self.given[:, None] + self.times if self.ahead else self.times[None, :]

    @property
    def axis(self) -> dict[str, Floats]:
        """The column that labels the times in a table."""
        return {"horizon" if self.ahead else "time": self.times}

    @property
    def passed(self) -> Bools:
        """Which times lie before `given`, and so have no answer. It broadcasts to (rows, times)."""
        if self.ahead or self.from_origin or self.what == "hazard":
            return np.zeros((1, len(self.times)), dtype=bool)
        return before(self.times, self.given)

    @property
    def width(self) -> int:
        """How many values there are at one row and time."""
        return max(map(len, self.lines.values()), default=1)

    @property
    def greatest(self) -> Floats:
        """The largest possible value, which broadcasts to (rows, times, lines)."""
        if self.what == "restricted_mean":
            return np.maximum(self.at - self.given[:, None], 0.0)[:, :, None]
        return np.full((1, 1, 1), 1.0 if self.what in _CHANCES else np.inf)
