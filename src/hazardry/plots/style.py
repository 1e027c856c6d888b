"""The look that all plots share."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from ..errors import InputError
from .words import literal, number, per_unit, rate_name

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#555555")
GREY = "#666666"
_MOST_IN_LEGEND = 12
_LINE_POINTS = 12


def axes(ax: Any, x_label: str, y_label: str) -> Any:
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


def rate_label(recurrent: bool, unit: str | None) -> str:
    return f"{rate_name(recurrent).capitalize()} ({per_unit(unit)})"


def band(ax: Any, x: Any, table: Any, colour: str, column: str = "estimate") -> Any:
    """Draw a table's estimate, with its limits if it has them, and give the line."""
    if "lower" in table:
        ax.fill_between(x, table["lower"], table["upper"], color=colour, alpha=0.16, linewidth=0)
    return ax.plot(x, table[column], color=colour, linewidth=2)[0]


def steps(ax: Any, table: Any, colour: str, column: str = "estimate") -> Any:
    """Draw a model-free curve."""
    return ax.step(table["time"], table[column], where="post", color=colour, linewidth=0.9, alpha=0.85)[0]


def legend(ax: Any, entries: Sequence[tuple[Any, object]], title: str | None = None) -> None:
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


def from_zero(ax: Any, tables: Sequence[Any]) -> None:
    """Scale to the estimates, so that a wide band or a spike at the start does not flatten them."""
    top = max(np.nanquantile(table["estimate"], 0.99) for table in tables)
    widest = max(table.get("upper", table["estimate"]).max() for table in tables)
    ax.set_ylim(0, 1.05 * min(widest, 1.7 * top) or 1.0)


def ratio_axis(axis: Any, low: float, high: float) -> None:
    """Make an axis logarithmic, with plain round labels. It always holds 1."""
    low, high = np.clip(low / 1.1, 1e-3, 0.8), np.clip(high * 1.1, 1.25, 1e3)
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})
    rounds = (1, 1.25, 1.5, 2, 3, 5, 6.7, 8) if high / low < 5 else (1, 2, 5) if high / low < 300 else (1,)
    ticks = [tick for k in range(-3, 4) for r in rounds if low <= (tick := r * 10.0**k) <= high]
    axis.set_ticks(ticks, [number(tick) for tick in ticks])
    axis.set_ticks([], minor=True)


def risk_table(ax: Any, times: Any, rows: Mapping[str, tuple[str, Any]], complete: bool) -> None:
    """Write numbers at risk under the time axis. `rows` maps each label to its colour and its numbers."""
    ax.set_xticks(times, [number(time, 6) for time in times])

    def write(text: str, x: float, system: Any, line: int, shift: float = 0, **style: Any) -> None:
        offset = (shift, -42 - _LINE_POINTS * line)
        ax.annotate(
            text, (x, 0), offset, system, "offset points", fontsize="small", annotation_clip=False, **style
        )

    write("Number at risk" + " (estimated)" * (not complete), 0, "axes fraction", 0, -22, color=GREY)
    for line, (label, (colour, counts)) in enumerate(rows.items(), start=1):
        name = literal(f"{label}:" if label else "", 22)
        write(name, 0, "axes fraction", line, -24, color=colour, ha="right", weight="bold")
        for time, count in zip(times, counts, strict=True):
            write(_count(count), time, ax.get_xaxis_transform(), line, color=colour, ha="center")


def _count(count: float) -> str:
    if count >= 1e6:
        return f"{number(count / 1e6)}M"
    return f"{count / 1e3:.0f}k" if count >= 1e5 else f"{count:,.0f}"


def curves(table: Any, *, label: str = "", unit: str | None = None, ax: Any = None) -> Any:
    """Any table over time, such as those of `predict`, `standardise`, `contrast` or `MultiState`.

    There is one curve for each row, group and state in it. `label` names the quantity.
    """
    column = "probability" if "probability" in table else "estimate"
    if "time" not in table or column not in table:
        raise InputError("This needs a table with the columns time and estimate, such as hz.predict gives.")
    ax = axes(ax, time_label(unit), label)
    keys = [key for key in ("row", "group", "from_state", "state") if key in table]
    parts = [(names, part.sort_values("time")) for names, part in _split(table, keys)]
    entries = [
        (band(ax, part["time"], part, colour, column), ", ".join(map(str, names)))
        for (names, part), colour in zip(parts, cycle(COLOURS))
    ]
    if 1 < len(entries) <= _MOST_IN_LEGEND:
        legend(ax, entries, ", ".join(keys))
    return ax


def _split(table: Any, keys: list[str]) -> Any:
    return table.groupby(keys, sort=False) if keys else [((), table)]
