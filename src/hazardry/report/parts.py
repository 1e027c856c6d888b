"""The pieces that a report is made of, and how it words numbers. The template escapes all their text."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ..plots.words import number

# Text stays text in the pictures, so the reader's own fonts supply any script that Matplotlib's lack.
_STYLE: dict[str, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hazardry",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9.5,
}
HALF, WHOLE = 5.2, 10.4  # widths of pictures, in inches


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str  # a data URL
    wide: bool


@dataclass(frozen=True)
class TextTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    points: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    grids: Sequence[TextTable] = ()
    weights: Mapping[str, float] = field(default_factory=dict)


def picture(
    title: str, caption: str, draw: Callable[..., object], width: float = HALF, height: float = 3.5
) -> Picture:
    """Call `draw(ax=...)` on a figure of its own, whatever Matplotlib's settings are."""
    from matplotlib import style
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator")))
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return Picture(title, caption, source, width > HALF)


def percent(share: float) -> str:
    """To a tenth of a percent, or finer where it would round to none or all."""
    for digits in range(3 if share >= 0.1 else 2, 8):
        if (text := number(100 * share, digits)) != "100" or share >= 1:
            break
    return f"{text}.0%" if 0 < share < 1 and "." not in text else f"{text}%"


def ratio(value: float) -> str:
    if 0.095 <= value < 10:
        return f"{value:.2f}"
    return "under 0.001" if value < 1e-3 else "over 1,000" if value > 1e3 else number(value, 2 + (value > 1))


def with_interval(found: pd.Series, show: Callable[[float], str], column: str = "estimate") -> str:
    """An estimate, then its interval if it has one."""
    return show(found[column]) + interval(found, show)


def interval(found: pd.Series, show: Callable[[float], str]) -> str:
    if not found.get("lower", 0.0) < found.get("upper", 0.0):  # absent, unknown or of no width
        return ""
    return f" ({show(found['lower'])} to {show(found['upper'])})"
