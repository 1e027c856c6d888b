"""Doubly robust chances of each state, had everyone been in one arm.

Time is cut into steps. A subject's value in each state moves on by the fitted chances q of that arm; and if
the subject was in the arm and still followed, by the events less q, over the chance of being so. The mean of
the values is right if either the fit of the events is, or those of the treatment and of censoring are.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints, sum_by
from ...errors import InputError, Option
from ...model.time_grid import batches
from ...numerics.cells import cell_of
from ...numerics.ties import rounding
from .arms import Arms
from .crossfit import CrossFit

_QUANTILE_STEPS, _EVEN_STEPS = 100, 50  # where there are more distinct times than these together
_FEW_CENSORED = 10  # too few to tell who is censored sooner
_BOUND = 10.0  # weights are held within root(n) log(n) over this of their arm's usual one, as Gruber advises


@dataclass(frozen=True)
class Steps:
    """Step k ends at `edges[k]`. Its events count as at one time, and those followed to it as at risk."""

    edges: Floats
    when: Floats  # of each step's events, on average
    reached: Ints  # each row's last step at risk

    @classmethod
    def of(cls, arms: Arms, edges: Floats) -> "Steps":
        block = arms.block
        slack = rounding(block.stop, edges[0])
        step, events = cell_of(edges, block.stop - slack), block.weight * block.event
        counts, totals = sum_by(step, events, events * block.stop, groups=len(edges) - 1)
        when = np.where(counts > 0, totals / np.maximum(counts, 1e-300), (edges[1:] + edges[:-1]) / 2)
        return cls(edges, when, step + (block.event | (block.stop + slack >= when[step])))


def check_curves(arms: Arms, times: Floats) -> None:
    """Refuse data for which the formula does not hold, and times of which some arm says nothing."""
    block, facts = arms.block, arms.source.facts
    flaws = {
        "events recur": facts.recurrent,
        "subjects go on after a move, or start from several states": arms.census is not None
        and len({origin for origin, _ in arms.census.transitions}) > 1,
        "covariates change during follow-up, or it has gaps": len(block.first) < len(block),
        "some subjects enter late": facts.late_entry,
        "events are only known to lie between bounds": facts.intervals,
    }
    if flaw := next((text for text, found in flaws.items() if found), None):
        raise InputError(
            f"A doubly robust curve needs each subject's time from the start to a first event, but here "
            f"{flaw}. Ask for ",
            Option("what", "hazard_ratio"),
            ", or use a fitted model's contrast over the population.",
        )
    for name, rows in arms.cells():
        last = block.stop[rows].max()
        settled = block.event[rows][block.stop[rows] == last].all()
        if times.max() > (end := facts.end if settled else last) + rounding(last, facts.origin):
            raise InputError(
                f"The arms cannot be compared at time {times.max():.10g}: the follow-up of {name} ends at "
                f"{last:.10g}. Ask for times up to {end:.10g}."
            )


def subject_values(arms: Arms, chances: Floats, times: Floats, area: bool) -> Floats:
    """Shape (arms, times, states, rows), with the first state first. With `area`, the time spent in each."""
    block, origin = arms.block, arms.source.facts.origin
    usual = _usual_edges(arms)
    steps = Steps.of(arms, np.union1d(usual, np.clip(times, origin, usual[-1])))
    places = np.searchsorted(steps.edges, np.clip(times, origin, usual[-1]))
    edges, last = steps.edges[: places.max() + 1], int(places.max())
    cause = block.event.astype(np.int64) if block.to_state is None else block.to_state * block.event
    fits = _event_fits(arms, cause)
    censoring = _Censoring.of(arms, Steps.of(arms, usual), steps, last)
    shares = np.bincount(arms.arm, block.weight) / block.weight.sum()
    subjects = max(block.subject_copies.sum(), 3.0)
    least = min(_BOUND / np.sqrt(subjects) / np.log(subjects), 0.5)
    result = np.zeros((len(shares), len(times), len(fits) + 1, len(block)))
    for rows in batches(len(block), 4 * (last + 1) * len(fits)):
        arm, reached = arms.arm[rows], steps.reached[rows]
        own = np.take_along_axis(chances[rows], arm[:, None], 1)[:, 0] / shares[arm]
        relative, typical = censoring.followed(rows)
        weight = 1 / (np.maximum(own * relative, least) * shares[arm] * typical)
        weight *= np.arange(last)[:, None] < reached
        ends = (cause[rows] == np.arange(1, len(fits) + 1)[:, None])[:, None] & (
            np.arange(1, last + 1)[:, None] == reached
        )
        for k in range(len(shares)):
            x = arms.treated(block.x[rows], k)
            masses = np.array([fit.increments(x, rows, edges).T for fit in fits])
            total = np.maximum(masses.sum(axis=0), 1e-300)
            moves = masses * (-np.expm1(-total) / total)
            values = _walk(moves, weight * (arm == k) * (ends - moves))
            if area:
                before, after = steps.when[:last] - edges[:-1], edges[1:] - steps.when[:last]
                values[1:] = np.cumsum(
                    values[:-1] * before[:, None, None] + values[1:] * after[:, None, None], axis=0
                )
                values[0] = 0.0
            result[k, ..., rows] = values[places]
    return result


def _walk(moves: Floats, corrections: Floats) -> Floats:
    """From shape (causes, steps, rows) to the values after 0, 1, 2, ... steps: (steps + 1, states, rows)."""
    values = np.zeros((moves.shape[1] + 1, len(moves) + 1, moves.shape[2]))
    values[0, 0] = 1.0
    for k in range(moves.shape[1]):
        moved = values[k, 0] * moves[:, k] + corrections[:, k]
        values[k + 1, 0], values[k + 1, 1:] = values[k, 0] - moved.sum(axis=0), values[k, 1:] + moved
    return values


def _usual_edges(arms: Arms) -> Floats:
    block, facts = arms.block, arms.source.facts
    if len(times := np.unique(block.stop)) > _QUANTILE_STEPS + _EVEN_STEPS:
        shares = np.arange(1, _QUANTILE_STEPS + 1) / _QUANTILE_STEPS - 1e-9
        even = np.searchsorted(
            times, np.linspace(facts.origin, times[-1], _EVEN_STEPS + 1)[1:-1] * (1 - 1e-9)
        )
        times = np.r_[
            np.quantile(block.stop, shares, weights=block.weight, method="inverted_cdf"),
            times[even],
            times[-1],
        ]
    return np.unique(np.r_[facts.origin, times])


def _event_fits(arms: Arms, cause: Ints) -> list[CrossFit]:
    block, fits = replace(arms.block, from_state=None, to_state=None), []
    for k in range(1, len(arms.census.states) if arms.census else 2):
        rows = replace(block, event=cause == k, competing=block.event & (cause != k) if arms.census else None)
        fits.append(CrossFit.of(arms.evidence.holding(rows), arms.fold))
    return fits


@dataclass(frozen=True)
class _Censoring:
    """A fit says who is censored sooner than others. How many are, in each arm and step, is as observed."""

    arms: Arms
    fit: CrossFit | None
    places: Ints  # the step of the fit that each step's censoring falls in
    typical: Floats  # (steps, arms): the hazard of censoring before each step
    scales: Floats  # the same, over the mean of the fit's for those at risk

    @classmethod
    def of(cls, arms: Arms, usual: Steps, steps: Steps, last: int) -> "_Censoring":
        block, count = arms.block, len(usual.when)
        censored = ~block.event & (usual.reached < count)
        fit = None
        if block.subject_copies @ censored >= _FEW_CENSORED:
            fit = CrossFit.of_steps(
                arms.evidence.holding(block), arms.fold, usual.reached + censored, censored
            )
        places = cell_of(usual.edges, (steps.edges[1 : last + 1] + steps.edges[:last]) / 2)
        rough = cls(arms, fit, places, np.empty(0), np.empty(0))
        totals = np.zeros((3, last, len(arms.treatment.labels)))
        for rows in batches(len(block), 4 * count):
            ahead = steps.reached[rows] - np.arange(last)[:, None]
            leaves = (ahead == 0) & ~block.event[rows]
            at_risk = (ahead > 0) | leaves
            weight = np.eye(totals.shape[2])[arms.arm[rows]] * block.weight[rows, None]
            totals += np.array([at_risk, leaves, at_risk * rough._relative(rows)]) @ weight
        typical = -np.log1p(-np.minimum(totals[1] / np.maximum(totals[0], 1e-300), 1 - 1e-12))
        return replace(rough, typical=typical, scales=typical * totals[0] / np.maximum(totals[2], 1e-300))

    def _relative(self, rows: slice) -> Floats:
        x = self.arms.block.x[rows]
        if self.fit is None or not len(self.places):
            return np.ones((len(self.places), len(x)))
        return np.maximum(
            self.fit.increments(x, rows, np.arange(self.places[-1] + 2.0)).T[self.places], 1e-12
        )

    def followed(self, rows: slice) -> tuple[Floats, Floats]:
        """The chance of being followed to each step: each row's over its arm's, and its arm's."""
        arm = self.arms.arm[rows]
        own, typical = (
            np.cumsum(self._relative(rows) * self.scales[:, arm], axis=0),
            np.cumsum(self.typical, axis=0)[:, arm],
        )
        return np.exp(typical - own), np.exp(-typical)
