"""Hazard ratios: of every covariate, and of one over its values or over time."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from ..answers.effects import effect_table
from ..answers.excerpt import Excerpt
from ..answers.populations import coded_setting, contrast
from ..answers.serving import serving
from ..answers.shapes import effect_shapes, has_ratio_limits
from ..arrays import Floats
from ..errors import InputError
from ..model.process import Fitted
from ..model.question import Kind
from . import words
from .choices import Showing, View, distinct_values, find_covariate, time_grid, usual_range
from .style import COLOURS, GREY, axes, band, legend, line_names, ratio_axis, split

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST = 1e6  # stands in for a ratio to a hazard of 0
_SHAPE_POINTS = 41


def _ratio_label(kind: Kind) -> str:
    return f"{kind.rate.split()[-1].capitalize()} ratio"


@serving
def effects(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    most: int = 12,
    level: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The hazard ratios of `hazardry.effects`, for the `most` important covariates."""
    view = View.of(estimator, X, y, level)
    if not view.process.encoding.names:
        raise InputError("This plot needs a covariate, and the model has none.")
    table = effect_table(view.process, view.data.representative, view.level)
    return forest(table.nlargest(most, "importance").sort_index(), view.process.kind, ax)


def forest(table: pd.DataFrame, kind: Kind, ax: Axes | None) -> Axes:
    """Draw a table from `hazardry.effects`."""
    ax, places = axes(ax, _ratio_label(kind), ""), np.arange(len(table))
    ax.axvline(1, color=GREY, linewidth=0.8)
    if "lower" in table:
        ax.hlines(places, table["lower"].clip(1 / _WIDEST), table["upper"], color=COLOURS[0])
    ax.plot(table["hazard_ratio"], places, "o", color=COLOURS[0])
    labels = [
        f"{words.joined(words.literal(line), words.literal(row.covariate, 28))}: "
        f"{words.literal(words.setting(row.value), 18)} against "
        f"{words.literal(words.setting(row.reference), 18)}"
        for line, row in zip(line_names(table), table.itertuples(), strict=True)
    ]
    ax.set_yticks(places, labels)
    ax.set_ylim(len(table) - 0.5, -0.5)
    shown = table.filter(["hazard_ratio", "lower", "upper"]).to_numpy(float)
    ratio_axis(ax.xaxis, np.nanmin(shown, initial=1.0), np.nanmax(shown, initial=1.0))
    return ax


@serving
def shape(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    covariate: str | None = None,
    level: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The hazard ratio at each value of a measurement, against the reference of `hazardry.effects`."""
    data = Excerpt.of(estimator, X, y)
    if len(data.process.intensities) > 1:
        raise InputError("A shape is that of one hazard. Give one transition: model.estimators_[a, b].")
    model, (j, chosen) = data.process.intensities[0].model, find_covariate(data, covariate)
    if chosen.levels is not None:
        raise InputError(f"'{chosen.name}' is a category. hz.effects(each_level=True) compares its levels.")
    level = level if has_ratio_limits(model) else None
    if not (found := effect_shapes(model, data.representative, {j: shape_values(data, j)}, level)):
        raise InputError(f"The values of '{chosen.name}' were never observed at the same time.")
    return ratio_curve(found[j], data, j, ax)


def shape_values(data: Excerpt, j: int) -> Floats:
    """Where a number's effect is drawn: only at whole numbers, if it has no others."""
    if (values := distinct_values(data, j)) is not None:
        return values
    values = usual_range(data, j, _SHAPE_POINTS)
    return values if np.nansum(data.block.x[:, j] % 1) else np.unique(np.rint(values))


def ratio_curve(table: pd.DataFrame, data: Excerpt, j: int, ax: Axes | None) -> Axes:
    """Draw a table from `effect_shapes`, over ticks at each twentieth of the subjects."""
    reference, table = table["value"].iloc[0], table.sort_values("value")
    label = f"{_ratio_label(data.process.kind)} against {words.rounded(reference, np.ptp(table['value']))}"
    ax = axes(ax, data.process.encoding.names[j], label)
    ax.axhline(1, color=GREY, linewidth=0.8)
    band(ax, table["value"], table, COLOURS[0])
    ax.plot(reference, 1, "o", color=COLOURS[0], markerfacecolor="white")
    marks = data.percentiles(j, np.linspace(0.05, 0.95, 19).tolist())
    ax.plot(marks, np.full(len(marks), 0.02), "|", color=GREY, transform=ax.get_xaxis_transform())
    shown, estimate = table.filter(["estimate", "lower", "upper"]).to_numpy(float), table["estimate"]
    ratio_axis(ax.yaxis, max(np.nanmin(shown), estimate.min() / 3), min(np.nanmax(shown), estimate.max() * 3))
    return ax


def _both_observed(view: View, *settings: object) -> tuple[float, float]:
    """The part of the view's span in which both settings were at risk of some transition."""
    process, spans = view.process, []
    coded = [coded_setting(process.encoding, each) for each in settings]
    for each in process.intensities:
        model, columns = each.model, np.arange(len(process.encoding.names))[each.columns].tolist()
        values = {k: np.array([side[j] for side in coded if j in side]) for k, j in enumerate(columns)}
        spans.append(model.support.observed_together(model.encoding, values) if model.support else view.span)
    return max(view.span[0], min(s[0] for s in spans)), min(view.span[1], max(s[1] for s in spans))


@serving
def hazard_ratio(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    setting: object,
    reference: object,
    extrapolate: bool = False,
    **options: Unpack[Showing],
) -> Axes:
    """The hazard ratio over time between two settings, as `hazardry.contrast` takes them.

    It is drawn only where both were observed.
    """
    view = View.of(estimator, X, y, **options)
    first, last = _both_observed(view, setting, reference)
    times = time_grid(first, last)[2:] if first < last else np.empty(0)
    table = contrast(estimator, setting, reference, times, level=view.level, extrapolate=extrapolate)
    shown = table.filter(["estimate", "lower", "upper"]).clip(1 / _WIDEST, _WIDEST)
    table[shown.columns] = shown
    ax = view.time_axes(_ratio_label(view.process.kind))
    ax.axhline(1, color=GREY, linewidth=0.8)
    entries = [
        (band(ax, times, part, colour), name) for (name, part), colour in zip(split(table), cycle(COLOURS))
    ]
    if not entries:
        ax.text(
            0.5, 0.6, "The two were never observed at the same time.", ha="center", transform=ax.transAxes
        )
        return ax
    if entries[0][1]:
        legend(ax, entries)
    ax.set_xlim(*view.span)
    known = shown.fillna(1.0)
    low, high = known["estimate"].quantile([0.02, 0.98])
    ratio_axis(ax.yaxis, max(known.to_numpy().min(), low / 4), min(known.to_numpy().max(), high * 4))
    return ax
