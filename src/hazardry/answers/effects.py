"""Which covariates matter, whose effect changes with time, and which interact."""

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError, check_level
from ..model.grounds import check_values
from ..model.process import Fitted, Process, process_of
from ..model.single import Model
from ..model.tables import stacked
from ..model.unshrunk import ASPECTS
from ..numerics.significance import smallest_of
from ..parallel import single_threaded_blas
from .effect_evidence import MOST_DRAWN, Effect, Line, evidence
from .effect_limits import for_effects
from .probes import Probe, log_ratios, probes_of, spread_rows
from .serving import serving

_BACKGROUND_ROWS = 32  # on which every draw is evaluated
_AVERAGED_ROWS = 8192  # on which the fit is, since an interaction makes the average depend on the rows
_PROBED_CELLS, _AVERAGED_CELLS = 2000, 200_000  # with many covariates or levels, these cut both
_COLUMNS = (
    *("covariate", "importance", "value", "reference", "hazard_ratio"),
    *("early_ratio", "late_ratio", "early_until", "late_from"),
)
_TEST_COLUMNS = (
    *("lower", "upper", "p_matters", "p_changes", "matters", "changes", "p", "p_interacts", "interacts"),
    *("interacts_with", *(f"plain_p_{aspect}" for aspect in ASPECTS)),
)


@serving
def effects(
    estimator: Fitted,
    X: object,
    *,
    level: float | None = 0.95,
    each_level: bool = False,
    extrapolate: bool = False,
) -> pd.DataFrame:
    """One line for each covariate, the most important first. `X` is the data, or rows like them.

    Each covariate is moved over its usual values while the others keep theirs, and hazards are compared
    within each row, in three periods with about equal numbers of events. The hazards are those of a fit that
    does not shrink effects. Two values are compared only while both were observed; if they never were, the
    line's figures are NaN. A multi-state model has these lines for the hazard of each transition, after the
    columns from_state and state. `each_level` gives a line to every level of a category but the reference.
    `extrapolate` lets `X` hold values implausibly far from those seen.

    Returns
    -------
    A frame with the columns:

    - covariate, and importance: the standard deviation of the log hazard as it moves.
    - value, reference, hazard_ratio: the 90th against the 10th percentile, or the level that differs most
      against the reference of `CoxHazard`, averaged over the periods.
    - early_ratio, late_ratio: the same up to the time early_until, and after late_from.
    - with a level: lower, upper and p for hazard_ratio.
    - plain_p_matters, plain_p_changes, plain_p_interacts: tests of the covariate as a whole, for any effect,
      a change with time, and an interaction with any other. interacts_with names the likeliest partner.
    - p_matters, p_changes, p_interacts: the same, adjusted for the number of covariates; and their verdicts
      matters, changes and interacts.
    """
    process = process_of(estimator)
    x = check_values(process, process.encoding.encode(X), extrapolate)
    if not len(x):
        raise InputError("X has no rows. Give the data that the model was fitted to, or rows like them.")
    return effect_table(process, x, level, each_level)


def effect_table(process: Process, x: Floats, level: float | None, each_level: bool = False) -> pd.DataFrame:
    """`effects`, on coded rows."""
    parts = for_effects(process).intensities
    with single_threaded_blas():
        return stacked(
            [(each.labels, _table(each.model, x[:, each.columns], level, each_level)) for each in parts]
        )


def _table(model: Model, x: Floats, level: float | None, each_level: bool) -> pd.DataFrame:
    covariates = model.encoding.covariates
    width = max(len(covariates), *(each_level * len(c.levels or ()) // 8 for c in covariates), 1)
    background = spread_rows(x, int(np.clip(_PROBED_CELLS // width, 1, _BACKGROUND_ROWS)))
    population = spread_rows(x, int(np.clip(_AVERAGED_CELLS // width, 1, _AVERAGED_ROWS)))
    probes = probes_of(model, x, background, each_level)
    found = _effects(model, [p for p in probes if p.periods.size], background, population, each_level)
    lines = [_figures(model, effect, k) for effect in found for k in effect.shown]
    if level is not None:
        lines = [
            line | more for line, more in zip(lines, evidence(model, found, background, level), strict=True)
        ]
    lines.sort(key=lambda line: -float(line["importance"]))
    for probe in probes:
        several = each_level and covariates[probe.column].levels is not None
        apart = probe.apart if several else probe.apart[: int(not probe.periods.size)]
        lines += [_named(model, probe, value) for value in apart]
    table = pd.DataFrame(lines, columns=[*_COLUMNS, *_TEST_COLUMNS * (level is not None)])
    if level is None:
        return table
    for aspect in ASPECTS:
        table[f"p_{aspect}"] = smallest_of(table[f"plain_p_{aspect}"].to_numpy(float), len(covariates))
        table[aspect] = table[f"p_{aspect}"] < 1 - check_level(level)
    return table


def _effects(
    model: Model, probes: list[Probe], background: Floats, population: Floats, each_level: bool
) -> list[Effect]:
    """The most important first. Those at the top are averaged over the whole population."""
    pairs, found = zip(probes, log_ratios(model, probes, background), strict=True), []
    for rank, (probe, ratios) in enumerate(sorted(pairs, key=lambda pair: -_importance(pair[1]))):
        if rank < MOST_DRAWN:
            ratios += log_ratios(model, [probe], population)[0].mean(axis=0) - ratios.mean(axis=0)
        shown = list(range(1, len(probe.values))) or [0]
        if model.encoding.covariates[probe.column].levels is None:
            shown = shown[:1]
        elif not each_level:
            shown = [shown[np.abs(ratios.mean(axis=(0, 2))[shown]).argmax()]]
        found.append(Effect(probe, ratios, shown))
    return found


def _importance(ratios: Floats) -> float:
    return float((ratios - ratios.mean(axis=1, keepdims=True)).std())


def _named(model: Model, probe: Probe, value: float) -> Line:
    covariate = model.encoding.covariates[probe.column]

    def shown(value: float) -> float | str:
        if np.isnan(value):
            return "missing"
        return value if covariate.levels is None else covariate.levels[int(value)]

    return {"covariate": covariate.name, "value": shown(value), "reference": shown(probe.values[0])}


def _figures(model: Model, effect: Effect, k: int) -> Line:
    ratios, periods = effect.ratios[:, k].mean(axis=0), effect.probe.periods[:, k]
    return _named(model, effect.probe, effect.probe.values[k]) | {
        "importance": _importance(effect.ratios),
        "hazard_ratio": np.exp(ratios.mean()),
        "early_ratio": np.exp(ratios[0]),
        "late_ratio": np.exp(ratios[-1]),
        "early_until": periods[1, 0],
        "late_from": periods[0, -1],
    }
