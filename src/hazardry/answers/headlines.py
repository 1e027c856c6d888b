"""Single figures that sum up a cohort: its median, trend, spikes and jumps, and risk at two settings."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.block import Block
from ..errors import InputError
from ..model.grounds import check_strata
from ..model.intervals import estimates
from ..model.process import Process, ask
from ..model.single import Model
from ..model.tail import hazard_between_spikes
from ..numerics.ties import rounding
from .effect_limits import for_effects
from .empirical import FLOAT_ERROR, survival_table
from .excerpt import entrants
from .populations import coded_setting
from .risk_sets import after

_STANDARDISED_ROWS = (200, 3000)  # more in large cohorts, whose intervals are narrow
_DRAW_ROWS = 60
_JUMP_CELLS, _JUMP_WINDOW = 240, 12  # steps of the time shown, and those compared on each side of a jump
_LEAST_JUMP = 1.3  # a ratio, by judgement: less would not change what anyone does
_SUDDEN = 0.6  # of the change from one window to the other, which a jump makes within three steps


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


def hazard_jumps(model: Model, first: float, last: float, level: float) -> list[pd.Series]:
    """Where a typical subject's hazard moves at once to a lasting new level: the time, and after over before.

    A fit that is a step function throughout has none.
    """
    edges = model.facts.recording.edges(np.linspace(first, last, _JUMP_CELLS + 1))
    window = max(_JUMP_WINDOW * (len(edges) - 1) // _JUMP_CELLS, 3)
    if len(model.fit.jump_times()) or len(edges) <= 2 * window:
        return []
    rates = hazard_between_spikes(model.fit, model.encoding.typical[None, :], model.atoms, edges)[0]
    logs = np.log(pd.Series(rates).where(rates > 0).bfill().ffill().to_numpy())  # a spike may fill a step
    steps, found = np.abs(np.diff(logs, prepend=logs[0])), []
    for k in np.argsort(-steps, kind="stable"):
        if not steps[k] >= np.log(_LEAST_JUMP) / 3:
            break
        if not window <= k <= len(logs) - window or steps[k] < steps[k - window : k + window].max():
            continue
        sudden, whole = logs[k + 1] - logs[k - 2], logs[k + window - 1] - logs[k - window]
        change = hazard_trend(model, edges[[k - window, k, k + window]], level)
        clear = change["lower"] > 1 or change["upper"] < 1
        if (
            clear
            and _SUDDEN * abs(whole) <= abs(sudden)
            and min(abs(whole), abs(sudden)) > np.log(_LEAST_JUMP)
        ):
            found.append(pd.Series({"time": edges[k], **change}))
    return sorted(found, key=lambda jump: jump["time"])


def spike_shares(model: Model, block: Block) -> Floats:
    """For each spike, the events observed in it over the number at risk."""

    def share(begins: float, ends: float) -> float:
        at_risk = block.take((block.stop > begins + rounding(ends, begins)) & (block.start < ends))
        events = at_risk.weight @ (at_risk.event & (at_risk.stop <= ends + rounding(ends, begins)))
        return float(events / max(at_risk.weight[at_risk.opens].sum(), 1e-300))

    shares = []
    for (begins, ends), time in zip(model.atoms, model.spike_times, strict=True):
        if time == model.facts.origin:  # events of zero length are read as half a recording step long
            ends = max(ends, time + model.facts.recording.step / 2)
        shares.append(share(begins, ends))
    return np.array(shares)


def standardised_pairs(
    process: Process,
    block: Block,
    pairs: Mapping[str, Sequence[object]],
    given: float,
    time: float,
    level: float | None,
) -> dict[str, pd.DataFrame]:
    """For each covariate, the risk or count at each of its values, over the same subjects.

    Covariates that change have no such risk.
    """
    if not pairs or not np.array_equal(block.x, block.x[block.first][block.subject], equal_nan=True):
        return {}
    fine = entrants(block, int(np.clip(len(block.first) // 5, *_STANDARDISED_ROWS)))
    coarse, process = entrants(block, _DRAW_ROWS), for_effects(process)
    settings = [
        (name, coded_setting(process.encoding, {name: value}))
        for name, values in pairs.items()
        if "missing" not in values and all(_in_seen_strata(process, fine[0], {name: v}) for v in values)
        for value in values
    ]
    if not settings:
        return {}
    question = ask(process, 1, process.kind.accrued, time, given=given)

    def means(each: Process, x: Floats, shares: Floats) -> Floats:
        rows = np.tile(x, (len(settings), 1, 1))
        for own, (_, fixed) in zip(rows, settings, strict=True):
            own[:, list(fixed)] = list(fixed.values())
        return np.asarray(each.answer(question, np.vstack(list(rows))).reshape(len(settings), -1) @ shares)

    # A draw moves the mean of many rows as it moves that of a few.
    scale, most = (
        means(process, *fine) / np.maximum(means(process, *coarse), 1e-300),
        question.greatest.item(),
    )
    found = estimates(
        lambda each, _: np.minimum(scale * means(each, *coarse), most)[None],
        *(process, (1, len(settings)), (0.0, most), level, False),
    )
    table = pd.DataFrame({name: values[0] for name, values in found.items()})
    return {str(name): part for name, part in table.groupby(np.array([name for name, _ in settings]))}


def _in_seen_strata(process: Process, x: Floats, setting: object) -> bool:
    """Whether the rows still have baselines under the setting. With nested strata they may not."""
    fixed, moved = coded_setting(process.encoding, setting), x.copy()
    moved[:, list(fixed)] = list(fixed.values())
    try:
        check_strata(process, moved, extrapolate=False)
    except InputError:
        return False
    return True
