"""The hazard in time and one covariate, and slices of it. The other covariates are held at typical values.

These show an effect, so they come from the fit that does not shrink it.
"""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..answers.effect_limits import for_effects
from ..answers.overlays import exposure_map
from ..answers.serving import serving
from ..arrays import Bools, Floats
from ..errors import InputError
from ..model.arguments import as_times
from ..model.process import Fitted, ask
from ..model.tables import by_row
from ..model.time_grid import in_atoms, outside_atoms
from . import choices
from .choices import Showing, View
from .style import COLOURS, axes, band, from_zero, legend, split
from .words import literal, moment, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

THIN = 5  # subjects at risk in a band of the covariate, below which the surface is dimmed
_MOST_LEVELS = 12  # whose names fit along an axis
_ABOUT_A_SPIKE = np.array([-0.01, 0.01, 0.99, 1.01])  # shares of its cell, so that its sides are upright
_BANDS, _LINES_PER_BAND = 6, 10  # bands wide enough to count in, and lines fine enough to look smooth


@serving
def surface(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    covariate: str | None = None,
    **options: Unpack[Showing],
) -> Axes:
    """The hazard as a colour, over time and `covariate`: by default the most important.

    It is dimmed where fewer than five are at risk at that level, or in that sixth of the covariate's range.
    """
    from matplotlib.colors import ListedColormap, LogNorm

    view = View.of(estimator, X, y, **options)
    if len(view.process.intensities) > 1:
        raise InputError("A surface shows one hazard. Give one transition: model.estimators_[a, b].")
    data = view.data.of_intensity(view.process.intensities[0])
    j, chosen = choices.find_covariate(data, covariate)
    column, edges = data.block.x[:, j], np.linspace(*view.span, 121)
    times = (edges[1:] + edges[:-1]) / 2
    ax = view.time_axes(chosen.name)
    if (values := choices.distinct_values(data, j, _MOST_LEVELS)) is not None:
        bands = heights = np.arange(len(values) + 1) - 0.5
        member = pd.Index(values).get_indexer(pd.Index(column))
        ax.set_yticks(
            range(len(values)), [literal(choices.value_name(chosen, value), 24) for value in values]
        )
    else:
        heights = choices.usual_range(data, j, _BANDS * _LINES_PER_BAND + 1)
        values, bands = (heights[1:] + heights[:-1]) / 2, heights[::_LINES_PER_BAND]
        inside = (column >= bands[0]) & (column <= bands[-1])
        member = np.where(inside, np.searchsorted(bands[1:-1], column), -1)
    hazard = data.process.intensities[0].model.for_effects().hazard(choices.rows_at(data, j, values), times)
    thin = exposure_map(data.block, member, len(bands) - 1, times) < THIN
    usual = ~np.repeat(thin, len(values) // len(thin), axis=0) & ~in_atoms(times, _atoms(view))
    low, high = _colour_range(hazard, usual)
    colours = np.clip(hazard, low, high)
    mesh = ax.pcolormesh(edges, heights, colours, norm=LogNorm(low, high), cmap="viridis", rasterized=True)
    veil = np.ma.masked_array(np.ones(thin.shape), ~thin)
    ax.pcolormesh(edges, bands, veil, cmap=ListedColormap(["white"]), alpha=0.65, rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label=literal(view.rate_label, 70))
    ticks = np.geomspace(low, high, 5).tolist()
    bar.set_ticks(ticks, labels=[number(tick, 2) for tick in ticks])
    bar.minorticks_off()
    ax.grid(visible=False)
    return ax


def _colour_range(hazard: Floats, supported: Bools) -> tuple[float, float]:
    """At least twofold, so that a flat hazard looks flat, and at most a hundredfold."""
    low, high = np.quantile(hazard[supported] if supported.any() else hazard, [0.05, 0.99])
    high = high or hazard.max() or 1.0
    low = max(low, high / 100)
    widen = np.sqrt(max(2 * low / high, 1.0))
    return low / widen, high * widen


def _atoms(view: View) -> Floats:
    return np.vstack([each.model.atoms for each in view.process.intensities])


def _hazards(view: View, x: Floats, times: Floats) -> pd.DataFrame:
    process = for_effects(view.process, (x != x[:1]).any(axis=0))
    return by_row(process, ask(process, len(x), "hazard", times, level=view.level), x)


@serving
def hazard_over_time(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    covariate: str | None = None,
    **options: Unpack[Showing],
) -> Axes:
    """Slices at fixed `covariate`: its commonest levels, or its 10th, 50th and 90th percentiles.

    By default the covariate is the most important. A multi-state model has slices of each transition.
    The axis suits the hazard between spikes, which may run off its top.
    """
    view = View.of(estimator, X, y, **options)
    data, rows, names, title = view.data, np.empty((1, 0)), [""], None
    if view.process.encoding.names or covariate is not None:
        j, chosen = choices.find_covariate(data, covariate)
        values = choices.distinct_values(data, j, choices.FEW_VALUES)
        values = data.percentiles(j, [0.1, 0.5, 0.9]) if values is None else values
        rows, names, title = (
            choices.rows_at(data, j, values),
            [choices.value_name(chosen, v) for v in values],
            chosen.name,
        )
    first, last = view.span
    times = choices.time_grid(first, last, 120)[3:]  # a hazard may have no limit at the very start
    atoms = _atoms(view)
    spikes = (atoms[:, :1] + np.diff(atoms) * _ABOUT_A_SPIKE).ravel()
    times = np.union1d(times, spikes[(spikes > first) & (spikes <= last)])
    parts = split(_hazards(view, rows, times), "row", names)
    ax = view.time_axes(view.rate_label)
    entries = [(band(ax, times, part, colour), name) for (name, part), colour in zip(parts, cycle(COLOURS))]
    if parts[0][0]:
        legend(ax, entries, title)
    ax.set_xlim(first, last)
    usual = ~in_atoms(times, atoms)
    from_zero(ax, [(name, part[usual]) for name, part in parts] if usual.any() else parts)
    return ax


@serving
def hazard_over_covariate(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    covariate: str | None = None,
    times: ArrayLike | None = None,
    level: float | None = 0.95,
    unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Slices at fixed `times`: by default early, midway and late among the events."""
    view = View.of(estimator, X, y, level, unit=unit)
    data = view.data
    j, chosen = choices.find_covariate(data, covariate)
    at = np.unique(outside_atoms(data.landmarks, _atoms(view)) if times is None else as_times(times))
    levels = choices.distinct_values(data, j, _MOST_LEVELS)
    values = choices.usual_range(data, j, 60) if levels is None else levels
    table = _hazards(view, choices.rows_at(data, j, values), at)
    parts = split(table, "time", [f"at {moment(time, unit)}" for time in at])
    ax = axes(ax, chosen.name, view.rate_label)
    marks = []
    for k, ((_, part), colour) in enumerate(zip(parts, cycle(COLOURS))):
        if levels is None:
            marks.append(band(ax, values, part, colour))
            continue
        places = np.arange(len(values)) + (k - (len(parts) - 1) / 2) * 0.5 / len(parts)
        marks += ax.plot(places, part["estimate"], "o", color=colour)
        if "lower" in part:
            ax.vlines(places, part["lower"], part["upper"], color=colour, alpha=0.5)
    if levels is not None:
        names = [literal(choices.value_name(chosen, value), 24) for value in values]
        crowded = len(names) * max(map(len, names), default=0) > 45
        ax.set_xticks(range(len(values)), names, rotation=35 * crowded, ha="right" if crowded else "center")
        ax.set_xlim(-0.5, len(values) - 0.5)
    legend(ax, [(mark, name) for mark, (name, _) in zip(marks, parts, strict=True)])
    from_zero(ax, parts)
    return ax
