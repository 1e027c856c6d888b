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
from .style import axes, time_label
from .words import CURVES, per_unit, setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW_VALUES = 5  # a number with no more values than this is shown like a category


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


def round_times(first: float, last: float, most: int = 6) -> Floats:
    from matplotlib.ticker import MaxNLocator

    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(first, last))
    slack = 1e-9 * (last - first)
    return np.asarray(np.clip(ticks[(ticks >= first - slack) & (ticks <= last + slack)], first, last))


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


def distinct_values(data: Excerpt, j: int, most: int) -> Floats | None:
    """A category's commonest codes, or a number's values if they are few. None for a measurement."""
    present = ~np.isnan(data.block.x[:, j])
    values, position = np.unique(data.block.x[present, j], return_inverse=True)
    if data.process.encoding.covariates[j].levels is None and len(values) > FEW_VALUES:
        return None
    return np.asarray(
        values[np.sort(np.argsort(-np.bincount(position, data.block.weight[present]), kind="stable")[:most])]
    )


def value_name(covariate: Covariate, value: float) -> str:
    return setting(value) if covariate.levels is None else covariate.levels[int(value)]


def rows_at(data: Excerpt, j: int, values: Floats) -> Floats:
    """Typical rows, with one covariate at each of these coded values."""
    x = np.tile(data.process.encoding.typical, (len(values), 1))
    x[:, j] = values
    return x


def groups(data: Excerpt, j: int) -> dict[str, Bools]:
    """The rows of each of a few groups: a category's commonest levels, or thirds of a measurement."""
    covariate, column = data.process.encoding.covariates[j], data.block.x[:, j]
    if (values := distinct_values(data, j, FEW_VALUES)) is not None:
        found = {value_name(covariate, value): column == value for value in values}
        found["(others)"] = ~np.isin(column, values) & ~np.isnan(column)
    else:
        cuts = [float(setting(cut)) for cut in data.percentiles(j, [1 / 3, 2 / 3])]
        found = {f"≤ {setting(cuts[0])}": column <= cuts[0]}
        found[f"{setting(cuts[0])} to {setting(cuts[-1])}"] = (column > cuts[0]) & (column <= cuts[-1])
        found[f"> {setting(cuts[-1])}"] = column > cuts[-1]
    found["(missing)"] = np.isnan(column)
    return {name: rows for name, rows in found.items() if rows.any()}
