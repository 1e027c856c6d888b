"""What happened over time: the model's curves, with the model-free ones and the numbers at risk."""

from itertools import cycle
from typing import Any

import numpy as np

from ..answers.aalen_johansen import aalen_johansen
from ..answers.empirical import count_table, survival_table
from ..answers.excerpt import Excerpt
from ..answers.overlays import expected_curve, expected_states
from ..answers.quantities import check_single_event, model_of
from ..answers.risk_sets import after, count_at_risk
from ..arrays import Floats
from ..data.block import Block
from ..errors import InputError
from .choices import find_covariate, groups, round_times, shown_level, time_grid, time_span, well_entered
from .style import COLOURS, axes, band, legend, risk_table, steps, time_label
from .words import moment

_MOST_STEPS = 400
_MOST_JUMPS = 150
_PRIOR_ROWS = 500
_MOST_STATE_COUNTS = 6


def survival(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    by: str | None = None,
    level: float | None = 0.95,
    until: float | None = None,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """The model's survival against Kaplan-Meier's, for everyone or in groups of the covariate `by`."""
    check_single_event(model_of(estimator), "survival curve")
    return _outcome(estimator, Excerpt.of(estimator, X, y), by, level, until, unit, ax)


def expected_count(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    by: str | None = None,
    level: float | None = 0.95,
    until: float | None = None,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """As `survival`, for recurrent events: the expected count against Nelson-Aalen's mean count."""
    if not model_of(estimator).facts.recurrent:
        raise InputError("These events happen at most once, so there is no count. Use plots.survival.")
    return _outcome(estimator, Excerpt.of(estimator, X, y), by, level, until, unit, ax)


def prior_posterior(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    level: float | None = 0.95,
    until: float | None = None,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """A `CoxDirichlet`'s prior and posterior survival, averaged over the subjects, against Kaplan-Meier's."""
    if not hasattr(estimator, "predict_prior_survival"):
        raise InputError(f"A {type(estimator).__name__} has no prior to show. This needs a CoxDirichlet.")
    data = Excerpt.of(estimator, X, y)
    ax = _outcome(estimator, data, None, level, until, unit, ax)
    posterior, observed = ax.lines[-2:]
    (x, shares), times = data.entrants(_PRIOR_ROWS), time_grid(*time_span(data, until))
    prior = shares @ estimator.predict_prior_survival(data.model.encoding.decode(x), times)
    (line,) = ax.plot(times, prior / max(prior[0], 1e-300), color=COLOURS[1], linestyle="--")
    legend(ax, [(line, "Prior"), (posterior, "Posterior"), (observed, "Kaplan-Meier")])
    return ax


def _outcome(
    estimator: Any,
    data: Excerpt,
    by: str | None,
    level: float | None,
    until: float | None,
    unit: str | None,
    ax: Any,
) -> Any:
    model, (first, last) = data.model, time_span(data, until)
    parts = {"": data}
    if by is not None:
        j = find_covariate(estimator, data, by)[0]
        parts = {name: data.take(rows) for name, rows in groups(data, j).items()}
        entered = max(first, *(well_entered(part.block) for part in parts.values()))
        first = entered if entered < (first + last) / 2 else first
        parts = {name: part for name, part in parts.items() if part.block.stop.max() > first}
    recurrent, ticks = model.facts.recurrent, round_times(first, last)
    quantity = "Events per subject" if recurrent else "Survival"
    ax = axes(ax, time_label(unit), quantity + f" from {moment(first, unit)}" * (first > 0))
    entries, counts = [], {}
    for (name, part), colour in zip(parts.items(), cycle(COLOURS)):
        block = after(part.block, first)
        times = _curve_times(data, first, min(last, block.stop.max()))
        entries.append(
            (band(ax, times, expected_curve(model, block, times, shown_level(data, level)), colour), name)
        )
        seen = (count_table if recurrent else survival_table)(block, _step_times(block, first, last), None)
        steps(ax, seen, "#222222" if by is None else colour)
        counts[name] = colour, count_at_risk(block, ticks)
    observed = "Nelson-Aalen" if recurrent else "Kaplan-Meier"
    legend(ax, entries if by else [(entries[0][0], "Model"), (ax.lines[-1], observed)], by)
    risk_table(ax, ticks, counts, data.complete)
    ax.set_xlim(first, last)
    if recurrent:
        ax.set_ylim(bottom=0)
    elif (lowest := ax.dataLim.y0) < 0.7:
        ax.set_ylim(0, 1.02)
    else:  # rare events would leave a flat line at the top
        ax.set_ylim(lowest - 0.05 * (1 - lowest) - 1e-9, 1 + 0.02 * (1 - lowest))
        ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def _curve_times(data: Excerpt, first: float, last: float) -> Floats:
    """A grid that splits no recording step, and shows each jump of the fit if they are few."""
    jumps = data.model.fit.jump_times()
    jumps = jumps[(jumps > first) & (jumps <= last)]
    if 0 < len(jumps) <= _MOST_JUMPS:
        before = np.maximum(jumps - 1e-7 * (last - first), first)
        return np.unique(np.r_[time_grid(first, last, 30), before, jumps])
    return np.asarray(data.model.facts.recording.edges(time_grid(first, last)))


def _step_times(block: Block, first: float, last: float) -> Floats:
    times = np.unique(block.stop[block.event & (block.stop <= last)])
    if len(times) > _MOST_STEPS:
        times = time_grid(first, last, _MOST_STEPS)
    return np.unique(np.r_[first, times, min(last, block.stop.max())])


def states(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    level: float | None = 0.95,
    until: float | None = None,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """A `MultiState`'s chance of being in each state, averaged over subjects, against Aalen-Johansen's."""
    if not hasattr(estimator, "state_probabilities"):
        raise InputError(f"This needs a MultiState, not a {type(estimator).__name__}.")
    data = Excerpt.of(estimator, X, y)
    first, last = data.model.facts.origin, time_span(data, until)[1]
    times, ticks = time_grid(first, last, 50), round_times(first, last)
    expected = expected_states(estimator, data, times, shown_level(data, level))
    seen = aalen_johansen(data.y, _step_times(data.block, first, last), level=None)
    ax = axes(ax, time_label(unit), "Chance of being in the state")
    entries = []
    counts: dict[str, tuple[str, Floats]] = {}
    for state, colour in zip(estimator.states_, cycle(COLOURS)):
        entries.append((band(ax, times, expected[expected["state"] == state], colour, "probability"), state))
        steps(ax, seen[seen["state"] == state], colour, "probability")
        stays = data.take(data.outcome["from_state"] == state)
        if len(stays.x) and len(stays.block) and len(counts) < _MOST_STATE_COUNTS:
            counts[state] = colour, count_at_risk(stays.block, ticks)
    legend(ax, entries)
    risk_table(ax, ticks, counts, data.complete)
    ax.set(xlim=(first, last), ylim=(0, 1.02))
    return ax
