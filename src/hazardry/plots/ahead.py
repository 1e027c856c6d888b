"""Plots of forecasts, and of the reasons for one row's risk."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import pandas as pd

from ..errors import InputError
from .style import COLOURS, GREY, axes, band, legend
from .words import joined, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS, _MOST_NAMED = 12, 12  # more cannot be read


def forecast(
    table: pd.DataFrame, *, label: str = "Events", unit: str | None = None, ax: Axes | None = None
) -> Axes:
    """The table of `hazardry.forecast` or `backtest`: totals with their intervals, and what was observed."""
    if not {"horizon", "estimate"} <= set(table):
        raise InputError("This needs the table that hz.forecast or hz.backtest gives.")
    ax = axes(ax, f"Horizon ({unit})" if unit else "Horizon", label)
    keys, entries = [key for key in ("group", "state") if key in table], []
    for (names, part), colour in zip(
        table.groupby(keys, sort=False) if keys else [((), table)], cycle(COLOURS)
    ):
        entries.append((band(ax, part["horizon"], part, colour), joined(*names) or "Forecast"))
        if "lower" in part:
            ax.vlines(part["horizon"], part["lower"], part["upper"], color=colour, linewidth=1)
        ax.plot(part["horizon"], part["estimate"], ".", color=colour)
        if "observed" in part:
            ax.plot(part["horizon"], part["observed"], "x", color=colour, markersize=8)
    if "observed" in table:
        entries.append((ax.plot([], [], "x", color=GREY)[0], "Observed"))
    if 1 < len(entries) <= _MOST_NAMED:
        legend(ax, entries)
    ax.set_ylim(bottom=0)
    return ax


def explanation(
    table: pd.DataFrame, row: int = 0, *, state: str | None = None, ax: Axes | None = None
) -> Axes:
    """One row of the table of `hazardry.explain`, largest shares first. With states, name the `state`."""
    if not {"row", "covariate", "contribution"} <= set(table):
        raise InputError("This needs the table that hz.explain gives.")
    own = table[table["row"] == row]
    if "state" in own and state is not None:
        own = own[own["state"] == state]
    if own.empty or own["covariate"].duplicated().any():
        raise InputError("Choose one row that is in the table and, if it has several states, one state.")
    shares = own.set_index("covariate")["contribution"].sort_values(key=abs, ascending=False)
    if len(shares) > _MOST_BARS:
        rest = shares.iloc[_MOST_BARS - 1 :]
        shares = pd.concat([shares.iloc[: _MOST_BARS - 1], pd.Series({f"{len(rest)} others": rest.sum()})])
    ax = axes(ax, "Contribution to the difference from the mean", "")
    ax.barh(range(len(shares)), shares, color=[COLOURS[int(share > 0)] for share in shares])
    ax.set_yticks(range(len(shares)), [literal(name, 30) for name in shares.index])
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.yaxis.set_inverted(True)
    return ax
