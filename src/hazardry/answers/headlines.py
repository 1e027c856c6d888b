"""Single figures that sum up a cohort: its observed median, and whether its hazard rises or falls."""

import numpy as np

from ..arrays import Floats
from ..data.block import Block
from ..model.intervals import estimates
from ..model.single import Model
from .empirical import survival_table


def observed_median(block: Block, level: float) -> dict[str, float]:
    """When Kaplan-Meier's estimate, lower and upper limit first reach one half. Infinite if they never do."""
    table = survival_table(block, None, level)
    ended = table["estimate"] == 0  # where there are no limits
    return {
        name: float(
            table["time"][(table[name] <= 0.5 + 1e-12) | (ended & (name != "upper"))]
            .to_numpy()
            .min(initial=np.inf)
        )
        for name in ("estimate", "lower", "upper")
    }


def hazard_trend(model: Model, edges: Floats, level: float | None) -> dict[str, float]:
    """A typical subject's mean hazard between the last two `edges`, over that between the first two."""

    def ratio(each: Model, _: slice) -> Floats:
        rates = np.diff(each.cumulative(model.encoding.typical[None, :], edges)) / np.diff(edges)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(rates[:, -1:] / rates[:, :1])

    found = estimates(ratio, model, (1, 1), (0.0, np.inf), level, simultaneous=False)
    return {name: float(values[0, 0]) for name, values in found.items()}
