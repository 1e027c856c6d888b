"""Hazard ratios: of every covariate, and of one over time."""

from typing import Any

import numpy as np

from ..answers.effects import effects as effect_table
from ..answers.excerpt import Excerpt
from ..answers.populations import contrast
from ..answers.quantities import model_of
from ..errors import InputError
from . import words
from .choices import shown_level, time_grid, time_span
from .style import COLOURS, GREY, axes, band, ratio_axis, time_label


def _ratio_label(recurrent: bool) -> str:
    return "Rate ratio" if recurrent else "Hazard ratio"


def effects(
    estimator: Any, X: Any, y: Any = None, *, most: int = 12, level: float | None = 0.95, ax: Any = None
) -> Any:
    """The hazard ratios of `hazardry.effects`, for the `most` important covariates."""
    model, data = model_of(estimator), Excerpt.of(estimator, X, y)
    if not model.encoding.names:
        raise InputError("This plot needs a covariate, and the model has none.")
    table = effect_table(estimator, data.representative, level=shown_level(data, level))
    return forest(table.head(most), model.facts.recurrent, ax)


def forest(table: Any, recurrent: bool, ax: Any) -> Any:
    """Draw a table from `hazardry.effects`."""
    ax, places = axes(ax, _ratio_label(recurrent), ""), np.arange(len(table))
    ax.axvline(1, color=GREY, linewidth=0.8)
    if "lower" in table:
        ax.hlines(places, table["lower"].clip(1e-6), table["upper"], color=COLOURS[0])
    ax.plot(table["hazard_ratio"], places, "o", color=COLOURS[0])
    labels = [
        f"{words.literal(row.covariate, 28)}: {words.literal(words.setting(row.value), 18)} against "
        f"{words.literal(words.setting(row.reference), 18)}"
        for row in table.itertuples()
    ]
    ax.set_yticks(places, labels)
    ax.set_ylim(len(table) - 0.5, -0.5)
    shown = table.filter(["hazard_ratio", "lower", "upper"]).to_numpy(float)
    ratio_axis(ax.xaxis, np.nanmin(shown), np.nanmax(shown))
    return ax


def hazard_ratio(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    setting: Any,
    reference: Any,
    level: float | None = 0.95,
    until: float | None = None,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """The hazard ratio over time between two settings, as `hazardry.contrast` takes them."""
    model, data = model_of(estimator), Excerpt.of(estimator, X, y)
    first, last = time_span(data, until)
    times = time_grid(first, last)[2:]
    table = contrast(estimator, setting, reference, times, level=shown_level(data, level))
    ax = axes(ax, time_label(unit), _ratio_label(model.facts.recurrent))
    ax.axhline(1, color=GREY, linewidth=0.8)
    table = table.drop(columns="time").clip(1e-6, 1e6)  # a hazard may be 0
    band(ax, times, table, COLOURS[0])
    ax.set_xlim(first, last)
    known = table.fillna(1.0)
    low, high = known["estimate"].quantile([0.02, 0.98])
    ratio_axis(ax.yaxis, max(known.min(axis=None), low / 4), min(known.max(axis=None), high * 4))
    return ax
