"""How well a model fits, and how it was chosen."""

from itertools import cycle
from typing import Any

import numpy as np

from ..answers import calibration_table
from ..answers.excerpt import Excerpt
from ..answers.quantities import model_of
from ..errors import InputError
from .style import COLOURS, GREY, axes, legend
from .words import moment, number


def calibration(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    times: Any = None,
    groups: int = 5,
    level: float | None = 0.95,
    unit: str | None = None,
    ax: Any = None,
) -> Any:
    """Observed against predicted, as `hazardry.calibration` gives them. Held-out rows are the fair test."""
    model, data = model_of(estimator), Excerpt.of(estimator, X, y)
    table = calibration_table.calibration(estimator, data.X, data.y, times, groups=groups, level=level)
    quantity = "events per subject" if model.facts.recurrent else "risk"
    ax = axes(ax, f"Predicted {quantity}", f"Observed {quantity}")
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    entries = []
    for ((given, time), part), colour in zip(table.groupby(["given", "time"]), cycle(COLOURS)):
        if level is not None:
            ax.vlines(part["predicted"], part["lower"], part["upper"], color=colour, alpha=0.5)
        span = f"from {number(given)} to" if given > 0 else "by"
        (marks,) = ax.plot(part["predicted"], part["observed"], "o", color=colour)
        entries.append((marks, f"{span} {moment(time, unit)}"))
    legend(ax, entries)
    top = 1.05 * np.nanmax(table.filter(["predicted", "observed", "upper"]).to_numpy(float)) or 1.0
    ax.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    return ax


def selection(estimator: Any, *, ax: Any = None) -> Any:
    """A `ProjectionHazard`'s contrast and penalised criterion for each model compared, by its dimension."""
    model_of(estimator)
    if not hasattr(estimator, "selection_"):
        raise InputError(f"This needs a ProjectionHazard, not a {type(estimator).__name__}.")
    table = estimator.selection_
    best = table[table["chosen"]].iloc[0]
    ax = axes(ax, "Dimension of the model", "Criterion (lower is better)")
    (contrasts,) = ax.plot(table["size"], table["contrast"], ".", color="#b5b5b5")
    (criteria,) = ax.plot(table["size"], table["criterion"], ".", color=COLOURS[0])
    (chosen,) = ax.plot(
        best["size"], best["criterion"], "o", color=COLOURS[1], fillstyle="none", markersize=11
    )
    shape = " by ".join(map(str, best["dimensions"]))
    legend(ax, [(contrasts, "Contrast"), (criteria, "Contrast + penalty"), (chosen, f"Chosen: {shape}")])
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    return ax
