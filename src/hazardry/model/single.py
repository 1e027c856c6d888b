"""One fitted hazard with its time range and covariate coding."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .. import limits
from ..arrays import Floats
from ..data.audit import Audit
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..data.prepare import BlockReader
from ..errors import InputError
from ..parallel import thread_map
from ..storage import storable
from .fit import Fit

_HELD_EVENTS = 10  # the fewest behind the hazard that a step fit holds
_BATCH_ROWS = 2048
_BATCH_CELLS = 1 << 19


@storable("model")
@dataclass(frozen=True)
class Model:
    """A fit with its time range and covariate coding: all that prediction needs, on coded arrays."""

    fit: Fit
    encoding: Encoding
    facts: Facts
    audit: Audit
    draws: tuple[Fit, ...] = ()

    @property
    def reader(self) -> BlockReader:
        """Cleans and codes new rows as the training rows were."""
        return BlockReader(self.encoding, self.facts.recording.step / 2)

    def replicates(self) -> list["Model"]:
        """One model for each draw. An interval is a summary of one function over these."""
        return [replace(self, fit=draw, draws=()) for draw in self.draws]

    def hazard(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        """Shape (rows, times), for times in any order. It is 0 before the origin."""

        def evaluate(x: Floats, times: Floats) -> Floats:
            inside, position = np.unique(self._in_range(times), return_inverse=True)
            hazard = self.fit.hazard(x, inside)[:, position]
            hazard[:, times < self.facts.origin] = 0.0
            if (late := times > inside[position]).any():
                hazard[:, late] = self._held(x)
            return hazard

        return self._evaluate(evaluate, x, times, extrapolate)

    def cumulative(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        """Shape (rows, times), for times in any order. It is 0 up to the origin."""

        def evaluate(x: Floats, times: Floats) -> Floats:
            inside, position = np.unique(self._in_range(times), return_inverse=True)
            total = self.fit.cumulative(x, inside)[:, position]
            beyond = np.maximum(times - inside[position], 0.0)
            return total + self._held(x) * beyond if beyond.any() else total

        return self._evaluate(evaluate, x, times, extrapolate)

    def survival(
        self, x: Floats, times: Floats, given: Floats | None = None, extrapolate: bool = False
    ) -> Floats:
        """The chance of no event by each time, having had none by `given` (one time, or one for each row)."""
        if self.facts.recurrent:
            raise InputError(
                "These events recur, so there is no survival curve. The cumulative hazard "
                "(predict_cumulative_hazard) is the expected number of events."
            )
        total = self.cumulative(x, times, extrapolate)
        if given is not None:
            total = np.maximum(total - self.cumulative_at(x, given, extrapolate)[:, None], 0.0)
        return np.exp(np.negative(total, out=total), out=total)

    def cumulative_at(self, x: Floats, given: Floats, extrapolate: bool) -> Floats:
        """Each row's cumulative hazard at `given`: one time, or one for each row."""
        check_given(given, len(x), self.facts.origin)
        if len(given) == 1:
            return self.cumulative(x, given, extrapolate)[:, 0]
        batches = [slice(k, k + 128) for k in range(0, len(x), 128)]
        return np.concatenate([self.cumulative(x[b], given[b], extrapolate).diagonal() for b in batches])

    def _in_range(self, times: Floats) -> Floats:
        return np.clip(times, self.facts.origin, np.inf if self.fit.open_ended else self.facts.end)

    def _held(self, x: Floats) -> Floats:
        """The last well-supported hazard.

        One jump is mere noise, so a step fit gives its mean over the last quarter of the supported time, or
        over longer if that holds few events.
        """
        facts, jumps = self.facts, self.fit.jump_times()
        if not len(jumps):
            return self.fit.hazard(x, np.array([facts.supported_end]))
        end = max(facts.supported_end, jumps[0])
        count = int(np.ceil(_HELD_EVENTS * len(jumps) / max(facts.events, 1)))
        earlier = jumps[jumps <= end][:-count]
        earlier = earlier[earlier <= end - (end - facts.origin) / 4 * (1 - 1e-9)]
        return self.fit.mean_hazard(x, np.array([earlier.max(initial=facts.origin), end]))

    def _evaluate(
        self, evaluate: Callable[[Floats, Floats], Floats], x: Floats, times: Floats, extrapolate: bool
    ) -> Floats:
        times = self.checked_times(times, extrapolate)
        limits.check_prediction(rows=len(x), times=len(times))
        result = np.empty((len(x), len(times)))
        size = int(np.clip(_BATCH_CELLS // max(len(times), 1), 16, _BATCH_ROWS))

        def fill(first: int) -> None:
            result[first : first + size] = evaluate(x[first : first + size], times)

        list(thread_map(fill, range(0, len(x) if len(times) else 0, size)))
        return result

    def checked_times(self, times: Floats, extrapolate: bool) -> Floats:
        """Refuse times that cannot be predicted at, and move those within rounding of the end onto it."""
        if not (np.isfinite(times) & (times >= 0)).all():
            raise InputError("Times to predict at must be finite and not negative.")
        end = self.facts.end
        times = np.where(np.abs(times - end) <= 1e-12 * end, end, times)
        if (times > end).any() and not (extrapolate or self.fit.open_ended):
            raise InputError(
                f"Time {times.max():.10g} is past the last follow-up: the fitted range is "
                f"{self.facts.origin:.10g} to {end:.10g}. Ask for times within it, or use extrapolate=True "
                "(--extrapolate) to hold the last well-supported hazard."
            )
        return times


def check_given(given: Floats, rows: int, origin: float) -> None:
    if len(given) not in (1, rows):
        raise InputError(f"given must be one time, or one for each of the {rows:,} rows.")
    if not (np.isfinite(given) & (given >= origin)).all():
        raise InputError(f"given must be a finite time, no earlier than the start at {origin:.10g}.")
