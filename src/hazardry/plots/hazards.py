"""The hazard in time and one covariate, and slices of it. The other covariates are held at typical values."""

from itertools import cycle
from typing import Any

import numpy as np

from ..answers.excerpt import Excerpt
from ..answers.overlays import exposure_map
from ..answers.predictions import predict
from ..answers.quantities import model_of
from ..arrays import Floats
from ..model.arguments import as_times
from .choices import (
    FEW_VALUES,
    distinct_values,
    find_covariate,
    landmarks,
    percentiles,
    rows_at,
    shown_level,
    time_grid,
    time_span,
    value_name,
)
from .style import COLOURS, axes, band, from_zero, legend, rate_label, time_label
from .words import literal, moment, number

THIN = 5  # subjects at risk in a band of the covariate, below which the surface is dimmed
_MOST_LEVELS = 12
_BANDS = 6
_LINES_PER_BAND = 10


def surface(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    covariate: str | None = None,
    until: float | None = None,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """The hazard as a colour, over time and `covariate`: by default the most important.

    It is dimmed where fewer than five are at risk at that level, or in that sixth of the covariate's range.
    """
    from matplotlib.colors import ListedColormap, LogNorm

    model, data = model_of(estimator), Excerpt.of(estimator, X, y)
    j, chosen = find_covariate(estimator, data, covariate)
    column, edges = data.block.x[:, j], np.linspace(*time_span(data, until), 121)
    times = (edges[1:] + edges[:-1]) / 2
    ax = axes(ax, time_label(unit), chosen.name)
    if (values := distinct_values(data, j, _MOST_LEVELS)) is not None:
        bands = heights = np.arange(len(values) + 1) - 0.5
        member = np.where(np.isin(column, values), np.searchsorted(values, column), -1)
        ax.set_yticks(range(len(values)), [literal(value_name(chosen, value), 24) for value in values])
    else:
        heights = _usual_range(data, j, _BANDS * _LINES_PER_BAND + 1)
        values, bands = (heights[1:] + heights[:-1]) / 2, heights[::_LINES_PER_BAND]
        inside = (column >= bands[0]) & (column <= bands[-1])
        member = np.where(inside, np.searchsorted(bands[1:-1], column), -1)
    hazard = estimator.predict_hazard(rows_at(data, j, values), times)
    thin = exposure_map(data.block, member, len(bands) - 1, times) < THIN
    low, high = _colour_range(hazard, ~np.repeat(thin, len(values) // len(thin), axis=0))
    colours = np.clip(hazard, low, high)
    mesh = ax.pcolormesh(edges, heights, colours, norm=LogNorm(low, high), cmap="viridis", rasterized=True)
    veil = np.ma.masked_array(np.ones(thin.shape), ~thin)
    ax.pcolormesh(edges, bands, veil, cmap=ListedColormap(["white"]), alpha=0.65, rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label=literal(rate_label(model.facts.recurrent, unit), 70))
    ticks = np.geomspace(low, high, 5)
    bar.set_ticks(ticks, labels=[number(tick, 2) for tick in ticks])
    bar.minorticks_off()
    ax.grid(visible=False)
    return ax


def _colour_range(hazard: Floats, supported: Any) -> tuple[float, float]:
    """At least twofold, so that a flat hazard looks flat, and at most three hundredfold."""
    low, high = np.quantile(hazard[supported] if supported.any() else hazard, [0.01, 0.99])
    high = high or hazard.max() or 1.0
    low = max(low, high / 300)
    widen = np.sqrt(max(2 * low / high, 1.0))
    return low / widen, high * widen


def _usual_range(data: Excerpt, j: int, count: int) -> Floats:
    """Even steps over all but a measurement's wildest values."""
    ends = percentiles(data, j, [0.01, 0.99])
    ends = ends if len(ends) > 1 else percentiles(data, j, [0, 1])
    return np.linspace(ends[0], ends[-1], count)


def hazard_over_time(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    covariate: str | None = None,
    level: float | None = 0.95,
    until: float | None = None,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """Slices at fixed `covariate`: its commonest levels, or its 10th, 50th and 90th percentiles.

    By default the covariate is the most important. A model without covariates has one curve.
    """
    model, data = model_of(estimator), Excerpt.of(estimator, X, y)
    rows, names, title = None, [""], None
    if model.encoding.names or covariate is not None:
        j, chosen = find_covariate(estimator, data, covariate)
        values = distinct_values(data, j, FEW_VALUES)
        values = percentiles(data, j, [0.1, 0.5, 0.9]) if values is None else values
        rows, names, title = rows_at(data, j, values), [value_name(chosen, v) for v in values], chosen.name
    first, last = time_span(data, until)
    times = time_grid(first, last, 120)[3:]  # a hazard may have no limit at the very start
    table = predict(estimator, rows, times, "hazard", level=shown_level(data, level))
    parts = [part for _, part in table.groupby("row")]
    ax = axes(ax, time_label(unit), rate_label(model.facts.recurrent, unit))
    lines = [band(ax, times, part, colour) for part, colour in zip(parts, cycle(COLOURS))]
    if title is not None:
        legend(ax, list(zip(lines, names, strict=True)), title)
    ax.set_xlim(first, last)
    from_zero(ax, parts)
    return ax


def hazard_over_covariate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    covariate: str | None = None,
    times: Any = None,
    level: float | None = 0.95,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """Slices at fixed `times`: by default early, midway and late among the events."""
    model, data = model_of(estimator), Excerpt.of(estimator, X, y)
    j, chosen = find_covariate(estimator, data, covariate)
    at = landmarks(data) if times is None else np.unique(as_times(times))
    levels = distinct_values(data, j, _MOST_LEVELS)
    values = _usual_range(data, j, 60) if levels is None else levels
    table = predict(estimator, rows_at(data, j, values), at, "hazard", level=shown_level(data, level))
    parts = [part for _, part in table.groupby("time")]
    ax = axes(ax, chosen.name, rate_label(model.facts.recurrent, unit))
    marks = []
    for k, (part, colour) in enumerate(zip(parts, cycle(COLOURS))):
        if levels is None:
            marks.append(band(ax, values, part, colour))
            continue
        places = np.arange(len(values)) + (k - (len(at) - 1) / 2) * 0.5 / len(at)
        marks += ax.plot(places, part["estimate"], "o", color=colour)
        if "lower" in part:
            ax.vlines(places, part["lower"], part["upper"], color=colour, alpha=0.5)
    if levels is not None:
        names = [literal(value_name(chosen, value), 24) for value in values]
        slanted = {"rotation": 35, "ha": "right"} if len(names) * max(map(len, names), default=0) > 45 else {}
        ax.set_xticks(range(len(values)), names, **slanted)
        ax.set_xlim(-0.5, len(values) - 0.5)
    legend(ax, [(mark, f"at {moment(time, unit)}") for mark, time in zip(marks, at, strict=True)])
    from_zero(ax, parts)
    return ax
