"""The look that all plots share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError
from .words import joined, literal, number

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import XAxis, YAxis

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#555555")
GREY = "#666666"
_MOST_IN_LEGEND = 12  # more would hide the curves
_LINE_POINTS = 12  # the height of a line of small text
# For a logarithmic axis that spans less than each ratio, the marks in a decade.
_RATIO_MARKS = (
    (3, (1, 1.25, 1.5, 2, 5, 6.7, 8)),
    (12, (1, 1.5, 2, 3, 5, 7)),
    (300, (1, 2, 5)),
    (np.inf, (1,)),
)


def axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """The given axes or new ones, labelled."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4.5), layout="constrained")[1]
    ax.set_xlabel(literal(x_label, 70))
    ax.set_ylabel(literal(y_label, 70))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e9e9e9", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def time_label(unit: str | None) -> str:
    return f"Time ({unit})" if unit else "Time"


def line_names(table: pd.DataFrame) -> pd.Series:
    """The state or transition of each line of a table, or "" if it has none."""
    if "from_state" in table:
        return table["from_state"] + " → " + table["state"]
    return table["state"] if "state" in table else pd.Series("", table.index)


def split(
    table: pd.DataFrame, key: str | None = None, names: Iterable[object] = ()
) -> list[tuple[str, pd.DataFrame]]:
    """The curves in a table, each with its name. `names` are those of the values in the column `key`."""
    named = dict(zip(table[key].unique(), names, strict=True)) if key else {}
    parts = table.groupby([table[key] if key else np.zeros(len(table)), line_names(table)], sort=False)
    return [(joined(named.get(value, ""), line), part) for (value, line), part in parts]


def band(ax: Axes, x: ArrayLike, table: pd.DataFrame, colour: str) -> Artist:
    """Draw a table's estimate, with its limits if it has them, and give the line."""
    if "lower" in table:
        ax.fill_between(x, table["lower"], table["upper"], color=colour, alpha=0.16, linewidth=0)
    return ax.plot(x, table["estimate"], color=colour, linewidth=2)[0]


def steps(ax: Axes, table: pd.DataFrame, colour: str, sloping: bool = False) -> Artist:
    """Draw a model-free curve."""
    style = "default" if sloping else "steps-post"
    return ax.plot(
        table["time"], table["estimate"], drawstyle=style, color=colour, linewidth=0.9, alpha=0.85
    )[0]


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]], title: str | None = None) -> None:
    # The space keeps Matplotlib from hiding a label that starts with an underscore.
    handles, labels = zip(*((handle, f" {literal(text)}") for handle, text in entries), strict=True)
    ax.legend(
        handles,
        labels,
        title=title and literal(title),
        fontsize="small",
        title_fontsize="small",
        edgecolor="none",
        framealpha=0.7,
        alignment="left",
    )


def from_zero(ax: Axes, parts: Sequence[tuple[str, pd.DataFrame]]) -> None:
    """Scale to the estimates, so that a wide band or a spike at the start does not flatten them."""
    top = max(np.nanquantile(table["estimate"], 0.99) for _, table in parts)
    widest = max(table.get("upper", table["estimate"]).max() for _, table in parts)
    ax.set_ylim(0, 1.05 * min(widest, 1.7 * top) or 1.0)


def ratio_axis(axis: XAxis | YAxis, low: float, high: float) -> None:
    """Make an axis logarithmic, with plain round labels. It always holds 1."""
    low, high = np.clip(low / 1.1, 1e-3, 0.8), np.clip(high * 1.1, 1.25, 1e3)
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})
    rounds = next(marks for widest, marks in _RATIO_MARKS if high / low < widest)
    ticks = [tick for k in range(-3, 4) for r in rounds if low <= (tick := r * 10.0**k) <= high]
    axis.set_ticks(ticks, [number(tick) for tick in ticks])
    axis.set_ticks([], minor=True)


def risk_table(ax: Axes, times: Floats, rows: Mapping[str, tuple[str, Floats]], complete: bool) -> None:
    """Write numbers at risk under the time axis. `rows` maps each label to its colour and its numbers."""
    ax.set_xticks(times, [number(time, 6) for time in times])

    write = partial(ax.annotate, textcoords="offset points", fontsize="small", annotation_clip=False)
    title = "Number at risk" + " (estimated)" * (not complete)
    write(title, (0, 0), (-22, -42), "axes fraction", color=GREY)
    for line, (label, (colour, counts)) in enumerate(rows.items(), start=1):
        name, depth = literal(f"{label}:" if label else "", 22), -42 - _LINE_POINTS * line
        write(name, (0, 0), (-24, depth), "axes fraction", color=colour, ha="right", weight="bold")
        for time, count in zip(times, counts, strict=True):
            write(_count(count), (time, 0), (0, depth), ax.get_xaxis_transform(), color=colour, ha="center")


def _count(count: float) -> str:
    if count >= 1e6:
        return f"{number(count / 1e6)}M"
    return f"{count / 1e3:.0f}k" if count >= 1e5 else f"{count:,.0f}"


def curves(table: pd.DataFrame, *, label: str = "", unit: str | None = None, ax: Axes | None = None) -> Axes:
    """Any table over time, such as those of `predict`, `standardise`, `contrast` or `MultiState`.

    There is one curve for each row, group and state in it. `label` names the quantity.
    """
    table = table.rename(columns={"probability": "estimate"})
    if "time" not in table or "estimate" not in table:
        raise InputError("This needs a table with the columns time and estimate, such as hz.predict gives.")
    ax = axes(ax, time_label(unit), label)
    keys = [key for key in ("row", "group", "from_state", "state") if key in table]
    table = table.sort_values("time", kind="stable")
    parts = list(table.groupby(keys, sort=False)) if keys else [((), table)]
    entries = [
        (band(ax, part["time"], part, colour), joined(*names))
        for (names, part), colour in zip(parts, cycle(COLOURS))
    ]
    if 1 < len(entries) <= _MOST_IN_LEGEND:
        legend(ax, entries, joined(*keys))
    return ax
