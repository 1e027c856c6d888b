"""The pieces that a report is made of. The template shows each by its class's name, and escapes all text."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Text stays text in the pictures, so the reader's own fonts supply any script that Matplotlib's lack.
_STYLE: dict[str, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hazardry",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9.5,
}
THIRD, HALF, WHOLE = 2, 3, 6  # widths of pictures, in the page's six columns
_COLUMN_INCHES = 1.73


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str = ""


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str  # a data URL
    columns: int


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Mark:
    """A cell with a point and its interval, as in a forest plot. Places are shares of the cell's width."""

    lower: float
    point: float
    upper: float


@dataclass(frozen=True)
class MarkScale:
    """The heading of a column of marks."""

    labels: Sequence[str]  # evenly spread


@dataclass(frozen=True)
class TextTable:
    """A row that is a list begins a group of rows. A `folded` table opens on a click."""

    caption: str
    header: Sequence[str | MarkScale]
    rows: Sequence[Sequence[str | Mark]]
    note: str = ""
    folded: bool = False


@dataclass(frozen=True)
class Bars:
    caption: str
    shares: Mapping[str, float]


@dataclass(frozen=True)
class Points:
    sentences: Sequence[str]


Part = str | Gallery | TextTable | Bars | Points


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


def picture(
    title: str, caption: str, draw: Callable[["Axes"], object], columns: int = HALF, height: float = 3.5
) -> Picture:
    """Call `draw` on the axes of a figure of its own, whatever Matplotlib's settings are."""
    from matplotlib import style
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    svg = io.BytesIO()
    with style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((columns * _COLUMN_INCHES, height), dpi=150, layout=TightLayoutEngine(pad=1.0))
        draw(figure.subplots())
        # Straight from the canvas: savefig would draw everything once more, to lay it out.
        undated = dict.fromkeys(("Date", "Creator"))
        FigureCanvasSVG(figure).print_svg(svg, metadata=undated)  # type: ignore[no-untyped-call]
    return Picture(
        title, caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode(), columns
    )
