"""How well a model fits, and how it was chosen."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..answers import calibration_table
from ..answers.excerpt import Excerpt
from ..answers.serving import serving
from ..errors import InputError
from ..methods.projection.estimator import ProjectionHazard
from ..model.process import Fitted
from .style import COLOURS, GREY, axes, legend, split
from .words import moment, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@serving
def calibration(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    times: ArrayLike | None = None,
    groups: int = 5,
    level: float | None = 0.95,
    unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Observed against predicted, as `hazardry.calibration` gives them. Held-out rows are the fair test."""
    data = Excerpt.of(estimator, X, y)
    table = calibration_table.calibration(estimator, data, None, times, groups=groups, level=level)
    quantity = data.process.kind.accrued.replace("expected_count", "events per subject")
    ax = axes(ax, f"Predicted {quantity}", f"Observed {quantity}")
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    span = f"from {number(given)} to" if (given := table["given"][0]) > 0 else "by"
    entries, names = [], [f"{span} {moment(time, unit)}" for time in table["time"].unique()]
    for (name, part), colour in zip(split(table, "time", names), cycle(COLOURS)):
        if level is not None:
            ax.vlines(part["predicted"], part["lower"], part["upper"], color=colour, alpha=0.5)
        (marks,) = ax.plot(part["predicted"], part["observed"], "o", color=colour)
        entries.append((marks, name))
    legend(ax, entries)
    top = 1.05 * np.nanmax(table.filter(["predicted", "observed", "upper"]).to_numpy(float)) or 1.0
    ax.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    return ax


@serving
def selection(estimator: Fitted, *, ax: Axes | None = None) -> Axes:
    """A `ProjectionHazard`'s contrast and penalised criterion for each model compared, by its dimension."""
    if not isinstance(estimator, ProjectionHazard):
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
