"""Single figures that sum up a cohort: its observed median, its trend, and its risk at two settings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.block import Block
from ..errors import InputError
from ..model.grounds import check_strata
from ..model.intervals import estimates
from ..model.process import Fitted, Process, ask
from ..model.tables import standardised
from ..model.tail import hazard_between_spikes
from .effect_limits import for_effects
from .empirical import FLOAT_ERROR, survival_table
from .excerpt import entrants
from .populations import coded_setting
from .risk_sets import after

_STANDARDISED_ROWS = (200, 3000)  # more in large cohorts, whose intervals are narrow


def observed_median(block: Block, level: float, given: float | None = None) -> pd.Series:
    """When observed survival, its lower and upper limit first reach one half. Infinite if they never do."""
    table = survival_table(after(block, given), None, level, given)
    halved = table[["estimate", "lower", "upper"]] <= 0.5 + FLOAT_ERROR
    halved.loc[table["estimate"] == 0, "lower"] = True  # where there are no limits
    if block.lower is not None:  # the fall may have come at the very start of its interval
        halved["lower"] |= halved["lower"].shift(-1, fill_value=False)
    return pd.Series(
        {name: table["time"][rows].to_numpy().min(initial=np.inf) for name, rows in halved.items()}
    )


def hazard_trend(process: Process, edges: Floats, level: float | None) -> pd.Series:
    """A typical subject's mean hazard between the last two `edges`, over that between the first two.

    Spikes are left out.
    """

    def ratio(each: Process, _: slice) -> Floats:
        model = each.intensities[0].model
        rates = hazard_between_spikes(model.fit, process.encoding.typical[None, :], model.atoms, edges)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(rates[:, -1:] / rates[:, :1])

    found = estimates(ratio, process, (1, 1), (0.0, np.inf), level, simultaneous=False)
    return pd.Series({name: values.item() for name, values in found.items()})


def standardised_pair(
    estimator: Fitted,
    block: Block,
    name: str,
    values: Sequence[object],
    given: float,
    time: float,
    level: float,
) -> list[pd.Series]:
    """The risk or count at each value, over the same subjects. Covariates that change have no such risk."""
    if "missing" in values or not np.array_equal(
        block.x, block.x[block.first][block.subject], equal_nan=True
    ):
        return []
    x, shares = entrants(block, int(np.clip(len(block.first) // 5, *_STANDARDISED_ROWS)))
    if not all(_in_seen_strata(estimator.model_, x, {name: value}) for value in values):
        return []
    process = for_effects(estimator.model_)
    question = ask(process, len(x), process.kind.accrued, time, level=level, given=given)
    settings = (coded_setting(process.encoding, {name: value}) for value in values)
    return [standardised(process, question, x, shares, fixed).iloc[0] for fixed in settings]


def _in_seen_strata(process: Process, x: Floats, setting: object) -> bool:
    """Whether the rows still have baselines under the setting. With nested strata they may not."""
    fixed, moved = coded_setting(process.encoding, setting), x.copy()
    moved[:, list(fixed)] = list(fixed.values())
    try:
        check_strata(process, moved, extrapolate=False)
    except InputError:
        return False
    return True
