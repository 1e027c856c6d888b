"""The kinds of term: what each is made of, how likely it is a priori, and how it is told."""

from dataclasses import dataclass
from enum import Enum, IntEnum


class Role(IntEnum):
    """How a term enters the predictor. Terms are kept in this order."""

    BASELINE = 0  # a function of time alone
    EFFECT = 1
    DIRECTION = 2  # a part of the single index
    LEVELS = 3  # one coefficient for each level of a huge category


@dataclass(frozen=True, eq=False)  # or kinds with the same traits would be one
class Traits:
    chance: float  # that such a term is present, if its covariates matter
    amplitude: float  # its typical root mean square, if present
    words: str = ""  # for summaries, with a place for each covariate
    role: Role = Role.EFFECT
    lasting: bool = False  # whether it stays in the fit however unlikely, as no screen would bring it back
    # If not 0, it is open to every covariate (1) or pair (2), so its chance can be learned from how often
    # it occurs.
    open_to: int = 0
    steps_in_factors: bool = False
    steps_in_time: bool = False
    box: bool = False  # whether it is found on a coarse grid of two axes, and a further step can narrow it


_BASE, _EFFECT = Role.BASELINE, "an effect of {}"
_CHANGING = "an effect of {} that changes with time"
_AT_SPIKES = "an effect of {} that differs at spikes"
_INTERACTION = "an interaction of {} and {}"


class TermKind(Enum):
    """A fit adapts the chances and amplitudes to its data. `benchmarks/constants.py` tries other values.

    Model files hold these names, so a kind can be added freely but not renamed.
    """

    # Functions of time alone.
    INTERCEPT = Traits(1 - 1e-9, 3.0, role=_BASE, lasting=True)
    LOG_TIME = Traits(0.5, 0.5, role=_BASE, lasting=True)
    TIME = Traits(0.3, 0.5, role=_BASE, lasting=True)
    SMOOTH_TIME = Traits(0.4, 0.4, role=_BASE, lasting=True)
    RIPPLE = Traits(0.05, 0.3, role=_BASE)  # each cell its own level, as when contracts end in certain months
    TIME_STEP = Traits(0.08, 1.0, role=_BASE, steps_in_time=True)
    COMMON_BURST = Traits(0.1, 1.5, role=_BASE)
    ATOM = Traits(1 - 1e-9, 1.0, role=_BASE, lasting=True)  # each spike its own level
    # One covariate.
    LINEAR = Traits(0.7, 0.3, _EFFECT, lasting=True, open_to=1)
    LEVELS = Traits(0.85, 0.4, _EFFECT, lasting=True)
    MANY_LEVELS = Traits(0.85, 0.3, _EFFECT, Role.LEVELS, lasting=True)
    MISSING = Traits(0.3, 0.2, "an effect of lacking {}", lasting=True)
    APART = Traits(0.5, 1.5, _EFFECT, lasting=True)  # a level or value that stands apart from all the rest
    CURVE = Traits(0.35, 0.16, "a curved effect of {}", open_to=1)
    STEP = Traits(0.08, 0.8, "a threshold in {}", steps_in_factors=True)
    DIRECTION = Traits(0.9, 0.6, role=Role.DIRECTION, lasting=True)
    # One covariate and time.
    TREND = Traits(0.1, 0.17, _CHANGING, open_to=1)
    DRIFT = Traits(0.08, 0.21, _CHANGING, open_to=1)
    CURVED_TREND = Traits(0.03, 0.17, _CHANGING)
    SURFACE = Traits(0.06, 0.24, _CHANGING, open_to=1)
    FINE_SURFACE = Traits(0.02, 0.24, _CHANGING)
    SWITCH = Traits(0.006, 0.4, _CHANGING, steps_in_time=True)
    WINDOW = Traits(
        0.04,
        1.0,
        "a threshold in {} that matters for a time only",
        steps_in_factors=True,
        steps_in_time=True,
        box=True,
    )
    OWN_CURVE = Traits(0.05, 0.5, _CHANGING)  # of one level, as fine as the baseline
    BURST = Traits(0.1, 1.5, _CHANGING)  # or a lull: in one level, for a stretch of time
    ATOM_EFFECT = Traits(0.2, 0.8, _AT_SPIKES)
    ATOM_CURVE = Traits(0.05, 0.8, _AT_SPIKES)
    # Two covariates.
    ATOM_PRODUCT = Traits(0.03, 0.5, "an interaction of {} and {} that differs at spikes")
    PRODUCT = Traits(0.1, 0.21, _INTERACTION, open_to=2)
    PAIR = Traits(0.05, 0.21, _INTERACTION, open_to=2)
    PRODUCT_TREND = Traits(0.01, 0.17, "an interaction of {} and {} that changes with time", open_to=2)
    CORNER = Traits(0.03, 1.0, "a joint threshold in {} and {}", open_to=2, steps_in_factors=True, box=True)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return getattr, (TermKind, self.name)


class Status(Enum):
    """How far a term is left to the selection."""

    SELECTED = "the data decide whether it is present, and shrink it by their doubt"
    FORCED = "it is present, and shrunk by one amount with all the others that are forced"
    UNSHRUNK = "it is present, with a flat prior"
