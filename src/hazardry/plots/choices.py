"""What to show: the span of time, and a covariate's values and groups."""

from typing import Any

import numpy as np

from ..answers.effects import effects
from ..answers.excerpt import Excerpt
from ..arrays import Bools, Floats
from ..data.block import Block
from ..data.encoding import Covariate
from ..errors import InputError, listing
from .words import setting

FEW_VALUES = 5  # a number with no more values than this is shown like a category
_FAIR_SHARE = 0.2  # of the largest risk set
_FAIR_COUNT = 100


def shown_level(data: Excerpt, level: float | None) -> float | None:
    return level if has_draws(data.model) else None


def has_draws(model: Any) -> bool:
    return bool(model.has_draws)


def time_span(data: Excerpt, until: float | None = None) -> tuple[float, float]:
    """From when a fair number have entered, to a little past when few are left."""
    facts, block = data.model.facts, data.block
    first = max(well_entered(block), facts.origin)
    if until is not None:
        if not first < until <= facts.end:
            raise InputError(f"until must be later than {first:.10g}, and no later than {facts.end:.10g}.")
        return first, until
    ends = [facts.end, first + 1.3 * (facts.supported_end - first), quantile(block.stop, block.weight, 0.995)]
    return first, min((end for end in ends if end > first), default=facts.end)


def well_entered(block: Block) -> float:
    """The first entry at which the risk set is of a fair size. Before it, one event can sink Kaplan-Meier."""
    entries = np.unique(block.start)
    inside = [np.searchsorted(np.sort(times), entries, side="right") for times in (block.start, block.stop)]
    followed = inside[0] - inside[1]
    return float(entries[np.argmax(followed >= min(_FAIR_SHARE * followed.max(), _FAIR_COUNT))])


def round_times(first: float, last: float, most: int = 6) -> Floats:
    from matplotlib.ticker import MaxNLocator

    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(first, last))
    slack = 1e-9 * (last - first)
    return np.asarray(np.clip(ticks[(ticks >= first - slack) & (ticks <= last + slack)], first, last))


def time_grid(first: float, last: float, count: int = 80) -> Floats:
    """Times that lie closer together at the start, where curves change fastest."""
    return np.append(first + (last - first) * np.linspace(0, 1, count)[:-1] ** 1.5, last)


def landmarks(data: Excerpt) -> Floats:
    """Up to three round times: early, midway and late among the events."""
    block, (first, last) = data.block, time_span(data)
    events = block.event & (block.stop > first) & (block.stop <= last)
    if not events.any():
        return np.array([last])
    times = quantile(block.stop[events], block.weight[events], [0.2, 0.5, 0.85])
    step = 10.0 ** np.floor(np.log10((times - first) / 2))
    rounded = data.model.facts.recording.snap(np.round(times / step) * step)
    return np.unique(np.where((rounded > first) & (rounded <= last), rounded, times))


def quantile(values: Floats, weights: Floats, shares: Any) -> Any:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def find_covariate(estimator: Any, data: Excerpt, name: str | None) -> tuple[int, Covariate]:
    """A covariate and its position. By default, the most important."""
    encoding = data.model.encoding
    if not encoding.names:
        raise InputError("This plot needs a covariate, and the model has none.")
    name = effects(estimator, data.representative, level=None)["covariate"][0] if name is None else name
    if name not in encoding.names:
        raise InputError(
            f"The model does not use {name!r}. Its covariates are {listing(encoding.names, 30)}."
        )
    j = encoding.names.index(name)
    return j, encoding.covariates[j]


def distinct_values(data: Excerpt, j: int, most: int) -> Floats | None:
    """A category's commonest codes, or a number's values if they are few. None for a measurement."""
    column = data.x[:, j]
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if data.model.encoding.covariates[j].levels is None and len(values) > FEW_VALUES:
        return None
    return np.asarray(values[np.sort(np.argsort(-counts, kind="stable")[:most])])


def percentiles(data: Excerpt, j: int, shares: Any) -> Floats:
    column = data.block.x[:, j]
    present = ~np.isnan(column)
    return np.unique(quantile(column[present], data.block.weight[present], shares))


def value_name(covariate: Covariate, value: float) -> str:
    return setting(value) if covariate.levels is None else covariate.levels[int(value)]


def rows_at(data: Excerpt, j: int, values: Floats) -> Any:
    """A frame of typical rows, with one covariate at each of these coded values."""
    x = np.tile(data.model.encoding.typical, (len(values), 1))
    x[:, j] = values
    return data.model.encoding.decode(x)


def groups(data: Excerpt, j: int) -> dict[str, Bools]:
    """The rows of each of a few groups: a category's commonest levels, or thirds of a measurement."""
    covariate, column = data.model.encoding.covariates[j], data.x[:, j]
    if (values := distinct_values(data, j, FEW_VALUES)) is not None:
        found = {value_name(covariate, value): column == value for value in values}
        found["(others)"] = ~np.isin(column, values) & ~np.isnan(column)
    else:
        cuts = [float(setting(cut)) for cut in percentiles(data, j, [1 / 3, 2 / 3])]
        found = {f"≤ {setting(cuts[0])}": column <= cuts[0]}
        found[f"{setting(cuts[0])} to {setting(cuts[-1])}"] = (column > cuts[0]) & (column <= cuts[-1])
        found[f"> {setting(cuts[-1])}"] = column > cuts[-1]
    found["(missing)"] = np.isnan(column)
    lasting = data.outcome["time"] > data.outcome.get("start", 0.0)
    return {name: rows for name, rows in found.items() if (rows & lasting).any()}
