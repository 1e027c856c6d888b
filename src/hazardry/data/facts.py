"""What is known about a data set once it has been read through."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats
from ..numerics.ties import rounding
from .recording import Recording

# An instant, as a share of the range and in rounding errors: too narrow to hold other times, yet not lost.
_INSTANT, _INSTANT_ROUNDINGS = 1e-6, 1e3

_SCORING_CELLS = 3, 64  # the root of the events, within these: a step fit then has many jumps in each
_MIDDLE_EDGE = 1 / 16, 0.7  # lies at the mean event time, within these shares of the range


@dataclass(frozen=True)
class Facts:
    """Totals are weighted, on the scale of the weights in blocks (see `weight_scale`)."""

    rows: int  # in blocks, after dropping and merging
    subjects: float
    events: float
    exposure: float
    origin: float  # the earliest entry
    end: float  # the last follow-up
    supported_end: float  # the last time with a fair number still followed
    mean_event_time: float
    recording: Recording
    late_entry: bool  # some subject enters after the origin
    recurrent: bool  # some subject stays at risk after an event
    several_events: bool  # some subject has more than one event
    clustered: bool
    fractional_weights: bool  # sampling weights, not frequencies
    # Sampling weights are multiplied by this, so that they add up to the effective sample size.
    weight_scale: float
    intervals: bool = False  # some events are only known to lie between bounds that the data give
    repeats: bool = False  # set in fitting, if subjects too alike to be chance count as one piece of evidence
    # Set in fitting too: the bounds of each time cell that holds a spike, and the period of visits at which
    # events seem to have been found.
    atoms: Floats = field(default_factory=lambda: np.empty((0, 2)))
    visit_period: float | None = None
    bunch_period: float | None = None  # that of events which bunch as at visits, but were fitted as given
    unit: str | None = None  # of time, if the command line was told it

    @property
    def crude_rate(self) -> float:
        return self.events / self.exposure

    @property
    def dependent(self) -> bool:
        """Whether model-based variances are in doubt, so that they must be summed by subject or cluster."""
        return self.clustered or self.fractional_weights or self.several_events or self.repeats

    @property
    def coarse(self) -> bool:
        """Whether an event is only known to lie in its recording step. A recurrent one ends no exposure."""
        return self.recording.grouped and not self.recurrent

    @property
    def instant(self) -> float:
        """The width of the cell of a spike at an exact time."""
        return max(
            _INSTANT * (self.end - self.origin), _INSTANT_ROUNDINGS * float(rounding(self.end, self.end))
        )

    def scoring_edges(self) -> Floats:
        """The time cells on which all models of these data are scored, finer where the events are."""
        cells = int(np.clip(np.sqrt(self.events) + 1e-6, *_SCORING_CELLS))
        span = self.end - self.origin
        centre = np.clip((self.mean_event_time - self.origin) / span, *_MIDDLE_EDGE)
        steps = np.linspace(0, 1, cells + 1) ** (np.log(centre) / np.log(0.5))
        return self.recording.edges(np.append(self.origin + span * steps[:-1], self.end))
