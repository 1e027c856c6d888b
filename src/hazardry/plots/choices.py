"""What to show: the span of time, and a covariate's values and groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from ..answers.effects import effect_table
from ..answers.excerpt import Excerpt
from ..arrays import Bools, Floats
from ..data.encoding import Covariate
from ..errors import InputError, listing
from ..model.process import Fitted, Process
from .ordering import natural_order
from .style import axes, time_label
from .words import CURVES, per_unit, rounded, setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW_VALUES = 5  # a number with no more values than this is shown like a category
IN_A_YEAR = {"days": 365.25, "weeks": 365.25 / 7, "months": 12.0}
_CALENDAR_STEPS = {
    "days": (1, 2, 7, 14, 30, 90, 180, 365, 730, 1825),
    "weeks": (1, 2, 4, 8, 13, 26, 52, 104),
    "months": (1, 3, 6, 12, 24, 36, 60, 120),
    "years": (1, 2, 5, 10),
}


class Showing(TypedDict, total=False):
    """The options of every plot over time. `hazardry.plots` describes them."""

    level: float | None
    until: float | None
    unit: str | None
    ax: Axes | None


@dataclass(frozen=True)
class View:
    """What a plot looks at, and how."""

    data: Excerpt
    level: float | None  # None if the model has no draws
    until: float | None
    unit: str | None
    ax: Axes | None

    @classmethod
    def of(
        cls,
        estimator: Fitted,
        X: object,
        y: object,
        level: float | None = 0.95,
        until: float | None = None,
        unit: str | None = None,
        ax: Axes | None = None,
    ) -> View:
        data = Excerpt.of(estimator, X, y)
        return cls(data, level if data.process.has_draws else None, until, unit, ax)

    @property
    def process(self) -> Process:
        return self.data.process

    @property
    def span(self) -> tuple[float, float]:
        (first, last), end = self.data.span, self.process.facts.end
        if self.until is not None and not first < self.until <= end:
            raise InputError(f"until must be later than {first:.10g}, and no later than {end:.10g}.")
        return first, self.until or last

    @property
    def rate_label(self) -> str:
        return f"{self.process.kind.rate.capitalize()} ({per_unit(self.unit)})"

    def time_axes(self, label: str) -> Axes:
        return axes(self.ax, time_label(self.unit), label)


def curve_names(data: Excerpt, what: str) -> tuple[str, str]:
    """What a curve of outcomes is called, and its model-free estimate on these data."""
    quantity, method = CURVES[what]
    return quantity, method if data.block.lower is None else "Turnbull"


def round_times(first: float, last: float, unit: str | None = None, most: int = 7) -> Floats:
    """A few even steps: of the calendar if the unit has one, such as 90 days or 12 months."""
    span = last - first
    steps = [step * 10 ** np.floor(np.log10(span / most)) for step in (1, 2, 2.5, 5, 10)]
    year = int(IN_A_YEAR.get(unit or "", 0))
    least = year if span >= 2 * year else 0
    calendar = [step for step in _CALENDAR_STEPS.get(unit or "", ()) if least <= step <= span / 2]
    step = next(step for step in (*calendar, *steps) if span / step < most + 1 - 1e-9)
    ticks = step * np.arange(np.ceil(first / step - 1e-9), np.floor(last / step + 1e-9) + 1)
    return np.asarray(np.clip([float(f"{tick:.12g}") for tick in ticks], first, last))


def round_horizons(reach: float, unit: str | None, most: int = 4) -> Floats:
    """A few lengths of time up to `reach`."""
    calendar = [step for step in _CALENDAR_STEPS.get(unit or "", ()) if step <= reach]
    return (
        np.array(calendar[-most:], dtype=np.float64) if calendar else round_times(0.0, reach, None, most)[1:]
    )


def time_grid(first: float, last: float, count: int = 80) -> Floats:
    """Times that lie closer together at the start, where curves change fastest."""
    return np.append(first + (last - first) * np.linspace(0, 1, count)[:-1] ** 1.5, last)


def find_covariate(data: Excerpt, name: str | None) -> tuple[int, Covariate]:
    """A covariate and its position. By default, the most important."""
    encoding = data.process.encoding
    if not encoding.names:
        raise InputError("This plot needs a covariate, and the model has none.")
    if name is None:
        name = (
            effect_table(data.process, data.representative, None)
            .nlargest(1, "importance")["covariate"]
            .item()
        )
    if name not in encoding.names:
        raise InputError(
            f"The model does not use {name!r}. Its covariates are {listing(encoding.names, 30)}."
        )
    j = encoding.names.index(name)
    return j, encoding.covariates[j]


def distinct_values(data: Excerpt, j: int, most: int | None = None) -> Floats | None:
    """A category's commonest codes, or a number's values if they are few, in their natural order.

    None for a measurement. What only one or two subjects hold is left out.
    """
    covariate, column = data.process.encoding.covariates[j], data.block.x[:, j]
    present = ~np.isnan(column)
    values, position = np.unique(column[present], return_inverse=True)
    if covariate.levels is None and len(values) > FEW_VALUES:
        return None
    values = values[np.argsort(-np.bincount(position, data.block.weight[present]), kind="stable")]
    if covariate.levels is None:
        return np.sort([value for value in values if data.has_enough(column == value)][:most])
    codes = values[~np.isin(values, data.scarce[covariate.name])][:most]
    return np.array([code for code in natural_order(covariate.levels) if code in codes], dtype=np.float64)


def usual_range(data: Excerpt, j: int, count: int) -> Floats:
    """Even steps over all but a measurement's wildest values."""
    ends = data.percentiles(j, [0.01, 0.99])
    ends = ends if len(ends) > 1 else data.percentiles(j, [0, 1])
    return np.linspace(ends[0], ends[-1], count)


def value_name(covariate: Covariate, value: float) -> str:
    return setting(value) if covariate.levels is None else covariate.levels[int(value)]


def rows_at(data: Excerpt, j: int, values: Floats) -> Floats:
    """Typical rows, with one covariate at each of these coded values."""
    x = np.tile(data.process.encoding.typical, (len(values), 1))
    x[:, j] = values
    return x


def groups(data: Excerpt, j: int, most: int = FEW_VALUES) -> dict[str, Bools]:
    """The rows of each of a few groups: a category's commonest levels, or thirds of a measurement."""
    covariate, column = data.process.encoding.covariates[j], data.block.x[:, j]
    if (values := distinct_values(data, j, most)) is not None:
        found = {value_name(covariate, value): column == value for value in values}
        found["(others)"] = ~np.isin(column, values) & ~np.isnan(column)
    else:
        spread = float(np.ptp(data.percentiles(j, [0.1, 0.9])))
        low, high = (rounded(cut, spread) for cut in data.percentiles(j, [1 / 3, 2 / 3])[[0, -1]].tolist())
        found = {f"≤ {low}": column <= float(low)}
        found[f"> {low} to {high}"] = (column > float(low)) & (column <= float(high))
        found[f"> {high}"] = column > float(high)
        found = {
            setting(column[rows][0]) if rows.any() and not np.ptp(column[rows]) else name: rows
            for name, rows in found.items()
        }
    found["(missing)"] = np.isnan(column)
    return {name: rows for name, rows in found.items() if data.has_enough(rows)}
