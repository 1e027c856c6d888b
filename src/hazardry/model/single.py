"""One fitted hazard with its time range and covariate coding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import limits
from ..arrays import Bools, Floats, Ints
from ..data.audit import Audit
from ..data.block import Block
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..data.support import Support, plausible_values
from ..errors import InputError, Option
from ..numerics.ties import rounding
from ..parallel import thread_map
from .areas import area
from .arguments import check_given, checked_times
from .bundle import Bundle
from .edges import Edges, Trending
from .fit import Fit
from .question import ONE_TRANSITION, RECURRENT, SINGLE_EVENT, Kind, Lines, Question, Transition
from .reading import OutcomeReader
from .records import expect, increasing, storable
from .tail import Tail
from .time_grid import QUANTILE_SPLIT, batches, crossing_times, nodes, with_left_limits
from .unseen import Averaging
from .unshrunk import Unshrunk

_LEAST_HAZARD = 1e-6  # of the crude rate: stands in for 0 where a trend is measured
BATCH_ROWS, _BATCH_CELLS = 2000, 1 << 19  # one thread's share: at most 4 MB of results
_LAW_SPLIT = 12  # a law's quantiles get checked against its formula, so they hold to about five digits


class Intensity(NamedTuple):
    """One of the hazards that a process is made of."""

    model: "Model"
    columns: list[int] | slice  # its covariates, among those of the process
    labels: dict[str, str]  # the columns that tell it from the others in a table
    ends: tuple[int, int] | None = None  # the numbers of the states that it leaves and enters

    def rows(self, block: Block) -> Block:
        """Those of the process's rows that are at risk of it, with it as their event."""
        if self.ends is None:
            return block
        stays = block.take(np.asarray(block.from_state == self.ends[0]))
        event = stays.event & (stays.to_state == self.ends[1])
        own = replace(stays, x=stays.x[:, self.columns], from_state=None, to_state=None)
        return replace(own, event=event, competing=stays.event & ~event)


@storable("model")
@dataclass(frozen=True)
class Model:
    """A fit with its time range and covariate coding: all that prediction needs, on coded arrays."""

    fit: Fit
    encoding: Encoding
    facts: Facts
    audit: Audit
    draws: tuple[Fit, ...] = ()
    transition: Transition | None = None  # set if it is one of a multi-state model's
    support: Support | None = None  # without it, no value is refused and nothing follows a trend
    edges: Edges | None = None  # set if the fit itself stops at the ends of the covariates' ranges
    # The bounds of the cells that hold a spike. `facts` has none, so that all estimators are scored alike.
    atoms: Floats = field(default_factory=lambda: np.empty((0, 2)))
    unshrunk: Unshrunk | None = None  # set if `fit` shrinks effects, to predict better
    draw: int | Ints | None = (
        None  # the number of a replicate, or those of all the draws if `fit` bundles them
    )

    @property
    def kind(self) -> Kind:
        return ONE_TRANSITION if self.transition else RECURRENT if self.facts.recurrent else SINGLE_EVENT

    @property
    def has_draws(self) -> bool:
        return len(self.draws) > 1

    @property
    def states(self) -> tuple[str, ...]:
        return ()

    @property
    def intensities(self) -> list[Intensity]:
        return [Intensity(self, slice(None), {})]

    @property
    def breaks(self) -> Floats:
        """The times at which the covariates change, for a model that follows a path."""
        return np.empty(0)

    @property
    def reader(self) -> OutcomeReader:
        return OutcomeReader(self.encoding, self.facts, transition=self.transition)

    @property
    def spike_times(self) -> Floats:
        """When the spikes are, as those times were recorded: events of zero length are at the origin."""
        upper, facts = self.atoms[:, 1], self.facts
        instant = (upper < facts.origin + max(facts.recording.step, 2 * facts.instant)) & (
            self.audit.same_day_events > 0
        )
        return np.where(instant, facts.origin, facts.recording.snap(upper))

    @property
    def cuts(self) -> Floats:
        """The times at which an integral must be cut: jumps, and the bounds of spikes."""
        return np.union1d(self.fit.jump_times(), self.atoms)

    @cached_property
    def plausible(self) -> Floats:
        return plausible_values(self.support, self.encoding, self.facts)

    @cached_property
    def extended(self) -> Fit:
        """The fit, for any values of the covariates."""
        fit = Trending(self.fit, self.edges, self.draw) if self.edges else self.fit
        return Averaging(fit, self.encoding) if self.encoding.categories else fit

    @property
    def well_entered(self) -> float:
        """From when a fair number are at risk."""
        first = max(self.audit.thin_before, (self.support and self.support.sound_from) or 0.0)
        return first if first < self.facts.supported_end else self.facts.origin

    def with_trends(self) -> "Model":
        """Going on past the ends of the covariates' ranges, by the trend up to the mean time of an event."""
        assert self.support is not None
        facts, first = self.facts, self.well_entered
        period = np.array([first, facts.mean_event_time if facts.mean_event_time > first else facts.end])
        floor = _LEAST_HAZARD * facts.crude_rate * float(np.ptp(period))
        return replace(self, edges=Edges.of(self.encoding, self.support, period, floor))

    def check(self, covariates: int) -> None:
        facts, visits = self.facts, self.facts.recording.visits
        expect(
            0 <= facts.origin < facts.end < np.inf,
            facts.recording.step > 0,
            self.atoms.shape[1:] == (2,),
            visits is None or increasing(visits, 1),
        )
        if self.edges:
            levels = np.array([c.levels is not None for c in self.encoding.covariates], dtype=np.bool_)
            expect(self.edges.ends.shape == (2, len(levels)))
            low, high = self.edges.ends[:, levels]
            expect(np.isneginf(low).all(), np.isposinf(high).all())
        if self.support:
            expect(*(w.suits(c) for w, c in zip(self.support.windows, self.encoding.covariates, strict=True)))
        for each in self.encoding.covariates:
            tallies = [
                None if tally is None else tally.shape for tally in (each.level_rows, each.level_events)
            ]
            expect(
                tallies == [each.levels and (len(each.levels) + 1,)] * 2,
                0 <= each.column < len(self.encoding.columns),
            )

    def replicates(self) -> list["Model"]:
        return [replace(self, fit=draw, draws=(), draw=k) for k, draw in enumerate(self.draws)]

    def drawn_answers(self, question: Question, x: Floats) -> Floats:
        # An area takes hundreds of times for each row: too many to hold for all the draws at once.
        if self._bundled is None or question.what == "restricted_mean":
            return np.stack([each.answer(question, x) for each in self.replicates()])
        return self._bundled.answer(question, x)

    @cached_property
    def _bundled(self) -> "Model | None":
        """All the replicates in one, whose results have a first axis for them. Jumps can differ by draw."""
        if len(self.fit.jump_times()):
            return None
        return replace(self, fit=Bundle(self.draws), draws=(), draw=np.arange(len(self.draws)))

    @property
    def _draw_axis(self) -> tuple[int, ...]:
        return self.draw.shape if isinstance(self.draw, np.ndarray) else ()

    def for_effects(self, moved: Bools | None = None) -> "Model":
        """With the fit that statements about effects come from. See `Unshrunk.applied` for `moved`."""
        if self.unshrunk is None:
            return self
        fit, draws = self.unshrunk.applied(self.fit, self.draws, moved)
        return replace(self, fit=fit, draws=draws)

    def with_models(self, models: Sequence["Model"]) -> "Model":
        return models[0]

    def starting_state(self, what: str, initial: object, later: bool) -> None:
        if initial is not None:
            raise InputError(Option("initial"), " names a state, and this is not a multi-state model.")

    def lines(self, what: str) -> Lines:
        return {}

    def reach(self, given: Floats) -> Floats:
        return np.array([np.inf if self.fit.open_ended else self.facts.end])

    def refuse_unseen(self, x: Floats) -> None:
        self.fit.refuse_unseen(x)

    def answer(self, question: Question, x: Floats) -> Floats:
        if question.what == "hazard":
            return self.at_times(x, question.at, cumulative=False)[..., None]
        if question.what == "restricted_mean":
            return np.clip(self._restricted_mean(question, x), 0.0, question.greatest)
        return _quantity(question.what, self.accrued(x, question.given, question.at))

    def answer_in_turn(self, question: Question, periods: Sequence[Floats]) -> Floats:
        bounds = np.column_stack([question.given, question.at])
        parts = [self.accrued(x, bounds[:, k], bounds[:, k + 1, None]) for k, x in enumerate(periods)]
        return _quantity(question.what, np.cumsum(np.hstack(parts), axis=1))

    def accrued(self, x: Floats, given: Floats, times: Floats) -> Floats:
        """The cumulative hazard from `given` to times of shape (rows or 1, times)."""
        if not (given > self.facts.origin).any():
            return self.at_times(x, times)
        if len(given) == len(times):  # in one pass, since most of the work is the same at any time
            totals = self.at_times(x, np.column_stack([given, times]))
            return np.maximum(totals[..., 1:] - totals[..., :1], 0.0)
        return np.maximum(self.at_times(x, times) - self.at_times(x, given[:, None]), 0.0)

    def at_times(self, x: Floats, times: Floats, cumulative: bool = True) -> Floats:
        """The cumulative hazard, or the hazard, at times of shape (rows or 1, times), in range or past it."""
        if len(times) == 1:
            return self.cumulative(x, times[0], True) if cumulative else self.hazard(x, times[0], True)

        def evaluate(rows: slice) -> Floats:
            own = self._snapped(times[rows])
            inside = self._in_range(own)
            values = self.extended.at_own_times(x[rows], inside, cumulative)
            if (late := (own > inside).any(axis=1)).any():
                tail, past = self._tail(x[rows][late]), np.maximum(own[late], self.facts.end)
                if cumulative:
                    values[..., late, :] += tail.cumulative(past)
                else:
                    held = np.where(past > self.facts.end, tail.hazard(past), values[..., late, :])
                    values[..., late, :] = held
            return values

        return _in_batches(evaluate, (*self._draw_axis, len(x), times.shape[1]))

    def _restricted_mean(self, question: Question, x: Floats) -> Floats:
        grid = nodes(self.facts, self.cuts, max(question.at.max(), question.given.max()))

        def of(part: Floats, own: Question) -> Floats:
            return area(lambda at: _quantity("survival", self.accrued(part, own.given, at)), own, grid)

        parts = batches(len(x), 2 * (len(grid) + len(question.times)))
        return np.concatenate([of(x[rows], question.take(rows)) for rows in parts])

    def quantile_times(self, question: Question, x: Floats, shares: Floats, until: float) -> Floats:
        jumps = self.fit.jump_times()
        split = _LAW_SPLIT if self.fit.open_ended and not len(jumps) else QUANTILE_SPLIT
        grid = with_left_limits(nodes(self.facts, self.cuts, until, split), jumps)
        result = np.empty((len(x), len(shares), 1))
        for rows in batches(len(x), len(grid)):
            start = question.take(rows).given
            total = self.cumulative(x[rows], grid, True) - self.cumulative_at(x[rows], start, True)[:, None]
            result[rows, :, 0] = np.maximum(crossing_times(total, grid, jumps, shares), start[:, None])
        return result

    def hazard(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        """Shape (rows, times), for times in any order. It is 0 before the origin."""

        def evaluate(x: Floats, times: Floats) -> Floats:
            inside, position = np.unique(self._in_range(times), return_inverse=True)
            hazard = _spread(self.extended.hazard(x, inside), position)
            hazard[..., times < self.facts.origin] = 0.0
            if (late := times > inside[position]).any():
                hazard[..., late] = self._tail(x).hazard(times[late])
            return hazard

        return self._evaluate(evaluate, x, times, extrapolate)

    def cumulative(self, x: Floats, times: Floats, extrapolate: bool = False) -> Floats:
        """Shape (rows, times), for times in any order. It is 0 up to the origin."""

        def evaluate(x: Floats, times: Floats) -> Floats:
            inside, position = np.unique(self._in_range(times), return_inverse=True)
            total = _spread(self.extended.cumulative(x, inside), position)
            if (late := times > inside[position]).any():
                total[..., late] += self._tail(x).cumulative(times[late])
            return total

        return self._evaluate(evaluate, x, times, extrapolate)

    def survival(
        self, x: Floats, times: Floats, given: Floats | None = None, extrapolate: bool = False
    ) -> Floats:
        """The chance of no event by each time, having had none by `given` (one time, or one for each row)."""
        self.kind.require("survival", "survival curve")
        total = self.cumulative(x, times, extrapolate)
        if given is not None:
            total = np.maximum(total - self.cumulative_at(x, given, extrapolate)[:, None], 0.0)
        return np.exp(np.negative(total, out=total), out=total)

    def risk_score(self, x: Floats) -> Floats:
        """The mean cumulative hazard over time."""
        times = np.minimum(self.facts.scoring_edges()[1:], self.facts.supported_end)
        return np.asarray(self.cumulative(x, times).mean(axis=1))

    def cumulative_at(self, x: Floats, given: Floats, extrapolate: bool) -> Floats:
        """Each row's cumulative hazard at `given`: one time, or one for each row."""
        check_given(given, len(x), self.facts.origin)
        return self.at_times(x, self.checked_times(given, extrapolate)[:, None])[:, 0]

    def _in_range(self, times: Floats) -> Floats:
        return np.clip(times, self.facts.origin, np.inf if self.fit.open_ended else self.facts.end)

    def _tail(self, x: Floats) -> Tail:
        draw = self.draw if self.support else None
        return Tail.of(self.extended, x, self.facts, self.atoms, self.well_entered, draw)

    def _evaluate(
        self, evaluate: Callable[[Floats, Floats], Floats], x: Floats, times: Floats, extrapolate: bool
    ) -> Floats:
        times = self.checked_times(times, extrapolate)
        return _in_batches(lambda rows: evaluate(x[rows], times), (*self._draw_axis, len(x), len(times)))

    def _snapped(self, times: Floats) -> Floats:
        end = self.facts.end
        return np.where(np.abs(times - end) <= rounding(end, self.facts.origin), end, times)

    def checked_times(self, times: Floats, extrapolate: bool) -> Floats:
        """Refuse times that cannot be predicted at, and move those within rounding of the end onto it."""
        times, end = self._snapped(checked_times(times)), self.facts.end
        if (times > end).any() and not (extrapolate or self.fit.open_ended):
            raise past_follow_up(times.max(), self.facts)
        return times


def past_follow_up(time: float, facts: Facts) -> InputError:
    return InputError(
        f"Time {time:.10g} is past the last follow-up: the fitted range is "
        f"{facts.origin:.10g} to {facts.end:.10g}. Ask for times within it, or use ",
        Option("extrapolate", True),
        " to hold the last well-supported hazard.",
    )


def _spread(values: Floats, position: Ints) -> Floats:
    """From the distinct times in order to the times asked for, which are mostly the same."""
    return values if np.array_equal(position, np.arange(len(position))) else values[..., position]


def _quantity(what: str, total: Floats) -> Floats:
    """From the cumulative hazard, with an axis for its one line."""
    total = total[..., None]
    return np.exp(-total) if what == "survival" else -np.expm1(-total) if what == "risk" else total


def _in_batches(evaluate: Callable[[slice], Floats], shape: tuple[int, ...]) -> Floats:
    rows, times = shape[-2:]
    limits.check_prediction(rows=rows, times=times)
    size = int(np.clip(_BATCH_CELLS // max(times, 1), 16, BATCH_ROWS))
    if 0 < rows <= size and times:
        return evaluate(slice(None))
    result = np.empty(shape)

    def fill(first: int) -> None:
        result[..., first : first + size, :] = evaluate(slice(first, first + size))

    list(thread_map(fill, range(0, rows if times else 0, size)))
    return result
