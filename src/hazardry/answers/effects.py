"""Which covariates matter, whose effect changes with time, and which interact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError, check_level
from ..methods.linear.cox import covariate_tests
from ..methods.linear.fits import CoxFit
from ..model.grounds import check_values
from ..model.intervals import replicates_of
from ..model.process import Fitted, Process, process_of
from ..model.single import Model
from ..model.tables import stacked
from ..model.unshrunk import ASPECTS
from ..numerics.significance import ratio_limits, smallest_of
from ..parallel import single_threaded_blas
from .drawn_tests import drawn_tests
from .effect_limits import for_effects, limits_and_p
from .probes import Probe, log_ratios, probes_of, spread_rows

_BACKGROUND_ROWS = 32  # on which every draw is evaluated
_AVERAGED_ROWS = 8192  # on which the fit is, since an interaction makes the average depend on the rows
_PROBED_CELLS, _AVERAGED_CELLS = 2000, 200_000  # with many covariates or levels, these cut both
_MOST_DRAWN = 30  # covariates without tests in the model: each needs all its values on every draw
_COLUMNS = (
    *("covariate", "importance", "value", "reference", "hazard_ratio"),
    *("early_ratio", "late_ratio", "early_until", "late_from"),
)
_TEST_COLUMNS = (
    *("lower", "upper", "p_matters", "p_changes", "matters", "changes", "p", "p_interacts", "interacts"),
    *("interacts_with", *(f"plain_p_{aspect}" for aspect in ASPECTS)),
)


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
        return stacked([(each.labels, _table(each.model, x[:, each.columns], level, each_level)) for each in parts])


@dataclass(frozen=True)
class _Effect:
    probe: Probe
    ratios: Floats  # log hazard ratios on the background rows, moved to their mean over the population
    shown: Sequence[int]  # the positions of the values that get a line

    @cached_property
    def importance(self) -> float:
        return float((self.ratios - self.ratios.mean(axis=1, keepdims=True)).std())


def _table(model: Model, x: Floats, level: float | None, each_level: bool) -> pd.DataFrame:
    covariates = model.encoding.covariates
    width = max(len(covariates), *(each_level * len(c.levels or ()) // 8 for c in covariates), 1)
    background = spread_rows(x, int(np.clip(_PROBED_CELLS // width, 1, _BACKGROUND_ROWS)))
    probes = probes_of(model, x, background, each_level)
    compared = [probe for probe in probes if probe.periods.size]
    found = [_Effect(*pair, ()) for pair in zip(compared, log_ratios(model, compared, background), strict=True)]
    found.sort(key=lambda effect: -effect.importance)
    population = spread_rows(x, min(_AVERAGED_ROWS, max(_AVERAGED_CELLS // width, 1)))
    for k, effect in enumerate(found):
        ratios = effect.ratios
        if k < _MOST_DRAWN:
            ratios = ratios + log_ratios(model, [effect.probe], population)[0].mean(axis=0) - ratios.mean(axis=0)
        ordered = covariates[effect.probe.column].levels is None
        found[k] = _Effect(effect.probe, ratios, _shown(ratios, ordered, each_level))
    evidence = [[{}] * len(each.shown) for each in found] if level is None else _evidence(model, found, background, level)
    lines = [
        _figures(model, effect, k) | tests
        for effect, own in zip(found, evidence, strict=True)
        for k, tests in zip(effect.shown, own, strict=True)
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


def _shown(ratios: Floats, ordered: bool, each_level: bool) -> Sequence[int]:
    if ordered or ratios.shape[1] < 2:
        return [min(1, ratios.shape[1] - 1)]
    return range(1, ratios.shape[1]) if each_level else [int(np.abs(ratios.mean(axis=(0, 2))[1:]).argmax()) + 1]


def _named(model: Model, probe: Probe, value: float) -> dict[str, float | str]:
    covariate = model.encoding.covariates[probe.column]

    def shown(value: float) -> float | str:
        if np.isnan(value):
            return "missing"
        return value if covariate.levels is None else covariate.levels[int(value)]

    return {"covariate": covariate.name, "value": shown(value), "reference": shown(probe.values[0])}


def _figures(model: Model, effect: _Effect, k: int) -> dict[str, float | str]:
    ratios, periods = effect.ratios[:, k].mean(axis=0), effect.probe.periods[:, k]
    return _named(model, effect.probe, effect.probe.values[k]) | {
        "importance": effect.importance,
        "hazard_ratio": np.exp(ratios.mean()),
        "early_ratio": np.exp(ratios[0]),
        "late_ratio": np.exp(ratios[-1]),
        "early_until": periods[1, 0],
        "late_from": periods[0, -1],
    }


def _evidence(
    model: Model, found: list[_Effect], background: Floats, level: float
) -> list[list[dict[str, float | str]]]:
    """For each effect, the limits and tests of each of its lines."""
    kept, partners = _kept_tests(model)
    tested = [not np.isnan(kept[effect.probe.column, 0]) for effect in found]
    closed = [_from_coefficients(model, effect, level) for effect in found]
    probes = {
        n: effect.probe.only([0, *effect.shown]) if tested[n] else effect.probe
        for n, effect in enumerate(found)
        if not closed[n] and (tested[n] or n < _MOST_DRAWN)
    }
    models = [model, *replicates_of(model)] if probes or not any(closed) else []
    drawn = dict(zip(probes, zip(*(log_ratios(m, [*probes.values()], background) for m in models), strict=True), strict=True))
    results = []
    for n, effect in enumerate(found):
        column, limits = effect.probe.column, closed[n]
        p = kept[column]
        if n in drawn:
            ratios = np.stack(drawn.pop(n))
            ratios += (effect.ratios[:, [0, *effect.shown]] if tested[n] else effect.ratios) - ratios[0]
            means = np.exp((ratios[:, :, 1:] if tested[n] else ratios[:, :, effect.shown]).mean(axis=(1, 3)))
            limits = limits_and_p(model, means[0], means[1:], (0.0, np.inf), level)
            if not tested[n]:
                p = drawn_tests(ratios, ordered=model.encoding.covariates[column].levels is None)
        whole: dict[str, float | str] = {f"plain_p_{name}": each for name, each in zip(ASPECTS, p, strict=True)}
        whole |= {"interacts_with": partners[column]} if column in partners else {}
        results.append([whole | {name: values[k] for name, values in limits.items()} for k in range(len(effect.shown))])
    return results


def _kept_tests(model: Model) -> tuple[Floats, dict[int, str]]:
    """The plain p-values that the model has of its own, by covariate and aspect, and the likeliest partners."""
    names = model.encoding.names
    if kept := model.unshrunk:
        return kept.p, {j: names[other] for j, other in enumerate(kept.partners.tolist()) if other >= 0}
    p = np.full((len(names), len(ASPECTS)), np.nan)
    if isinstance(model.fit, CoxFit):
        p[:, 0] = covariate_tests(model.fit).set_index("covariate")["p"].reindex(names)
    return p, {}


def _from_coefficients(model: Model, effect: _Effect, level: float) -> dict[str, Floats]:
    """Wald's limits and p for each line, if the ratios have a closed form."""
    rows = np.tile(model.encoding.typical, (len(effect.probe.values), 1))
    rows[:, effect.probe.column] = effect.probe.values
    if None in (found := [model.fit.log_ratio(rows[k], rows[0]) for k in effect.shown]):
        return {}
    return ratio_limits(*np.array(found).T, level)
