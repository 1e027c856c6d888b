"""What happened over time: the model's curves, with the model-free ones and the numbers at risk."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Unpack

import numpy as np

from ..answers.excerpt import entrants
from ..answers.observed import observed_table
from ..answers.overlays import curve_start, expected_curve
from ..answers.risk_sets import after, well_entered
from ..answers.serving import serving
from ..arrays import Floats
from ..data.block import Block
from ..errors import InputError, check_choice
from ..methods.cox_dirichlet.estimator import CoxDirichlet
from ..model.process import Fitted, Process
from .choices import Showing, View, curve_names, find_covariate, groups, round_times, time_grid
from .style import COLOURS, band, legend, risk_table, split, steps
from .words import joined, moment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS, _MOST_JUMPS = 400, 150  # more would not show at a plot's width
_PRIOR_ROWS = 500  # that stand for all
_MOST_COUNTS = 7  # lines of numbers at risk: enough for every group of a covariate
_RARE = 0.7  # survival that stays above this would leave a flat line at the top of the whole range


@serving
def survival(
    estimator: Fitted, X: object, y: object = None, *, by: str | None = None, **options: Unpack[Showing]
) -> Axes:
    """The model's survival against Kaplan-Meier's, for everyone or in groups of the covariate `by`.

    With events in intervals, Turnbull's estimate takes Kaplan-Meier's place.

    For a `MultiState` it is `states`, without those that are never left.
    """
    return outcome(View.of(estimator, X, y, **options), "survival", by)


@serving
def expected_count(
    estimator: Fitted, X: object, y: object = None, *, by: str | None = None, **options: Unpack[Showing]
) -> Axes:
    """As `survival`, for recurrent events: the expected count against Nelson-Aalen's mean count."""
    return outcome(View.of(estimator, X, y, **options), "expected_count", by)


@serving
def states(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    by: str | None = None,
    state: str | None = None,
    **options: Unpack[Showing],
) -> Axes:
    """A `MultiState`'s chance of being in each state, averaged over subjects, against Aalen-Johansen's.

    `state` picks one. For a state that is never left, that is its cumulative incidence.
    """
    view = View.of(estimator, X, y, **options)
    if state is not None:
        check_choice("state", state, view.process.states)
    return outcome(view, "state", by, state)


@serving
def prior_posterior(estimator: Fitted, X: object, y: object = None, **options: Unpack[Showing]) -> Axes:
    """A `CoxDirichlet`'s prior and posterior survival, averaged over the subjects, against Kaplan-Meier's."""
    if not isinstance(estimator, CoxDirichlet):
        raise InputError(f"A {type(estimator).__name__} has no prior to show. This needs a CoxDirichlet.")
    view = View.of(estimator, X, y, **options)
    ax = outcome(view, "survival")
    posterior, observed = ax.lines[-2:]
    (x, shares), times = entrants(view.data.block, _PRIOR_ROWS), time_grid(*view.span)
    prior = shares @ estimator.predict_prior_survival(view.process.encoding.decode(x), times)
    (line,) = ax.plot(times, prior / (prior[0] or 1.0), color=COLOURS[1], linestyle="--")
    legend(ax, [(line, "Prior"), (posterior, "Posterior"), (observed, "Kaplan-Meier")])
    return ax


def outcome(view: View, what: str, by: str | None = None, state: str | None = None) -> Axes:
    process, data, (first, last) = view.process, view.data, view.span
    process.kind.require(what)
    parts = {"": data}
    if by is not None:
        parts = {name: data.take(rows) for name, rows in groups(data, find_covariate(data, by)[0]).items()}
        entered = max(first, *(well_entered(part.block) for part in parts.values()))
        first = entered if entered < (first + last) / 2 else first
    first = curve_start(process, first)
    ticks, (quantity, method) = round_times(first, last, view.unit), curve_names(data, what)
    ax = view.time_axes(quantity + f" from {moment(first, view.unit)}" * (first > 0))
    entries, colours = [], cycle(COLOURS)
    counts: dict[str, tuple[str, Floats]] = {}
    for group, part in parts.items():
        if part.block.stop.max() <= first:
            continue
        block = after(part.block, first)
        times = _curve_times(process, first, min(last, block.stop.max()))
        expected = expected_curve(process, block, times, view.level, what)
        shown = np.r_[ticks, _step_times(block, first, last)]
        seen = observed_table(process, block, what, shown, None, given=first)
        if state is not None:  # those who are in any state are still at risk of this one
            seen["at_risk"] = (
                seen["at_risk"].to_numpy().reshape(len(shown), -1).sum(1).repeat(len(process.states))
            )
            expected, seen = (t[t["state"] == state].drop(columns="state") for t in (expected, seen))
        for (line, model), (_, observed) in zip(split(expected), split(seen), strict=True):
            name, colour, at_risk = joined(group, line), next(colours), observed["at_risk"][: len(ticks)]
            entries.append((band(ax, times, model, colour), name))
            steps(ax, observed[len(ticks) :], colour if name else "#222222", sloping=block.lower is not None)
            if observed["at_risk"].any() and len(counts) < _MOST_COUNTS:
                counts[name] = colour, at_risk.to_numpy()
    if not entries:
        raise InputError(f"No group of {by!r} has more than two subjects.")
    legend(ax, entries if entries[0][1] else [(entries[0][0], "Model"), (ax.lines[-1], method)], by)
    risk_table(ax, ticks, counts, data.complete)
    ax.set_xlim(first, last)
    if what == "expected_count":
        ax.set_ylim(bottom=0)
    elif state is not None:
        ax.set_ylim(0, min(ax.get_ylim()[1], 1.02))
    elif (lowest := ax.dataLim.y0) < _RARE:
        ax.set_ylim(0, 1.02)
    else:
        ax.set_ylim(lowest - 0.05 * (1 - lowest) - 1e-9, 1 + 0.02 * (1 - lowest))
        ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def _curve_times(process: Process, first: float, last: float) -> Floats:
    """A grid that splits no recording step, and shows each jump of the fit if they are few."""
    jumps = np.concatenate([each.model.fit.jump_times() for each in process.intensities])
    jumps = np.unique(jumps[(jumps > first) & (jumps <= last)])
    if 0 < len(jumps) <= _MOST_JUMPS:
        before = np.maximum(jumps - 1e-7 * (last - first), first)
        return np.unique(np.r_[time_grid(first, last, 30), before, jumps])
    return np.asarray(process.facts.recording.edges(time_grid(first, last)))


def _step_times(block: Block, first: float, last: float) -> Floats:
    times = np.unique(block.stop[block.event & (block.stop <= last)])
    if block.lower is not None:  # a line through these, so an exact event needs the moment before it too
        times = np.r_[block.lower - 1e-7 * (last - first), times]
        times = np.unique(times[(times > first) & (times <= last)])
    if len(times) > _MOST_STEPS:
        times = time_grid(first, last, _MOST_STEPS)
    return np.unique(np.r_[first, times, min(last, block.stop.max())])
