"""The shape of a covariate's effect: the hazard at each of its values, as a ratio to that at a reference."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..model.intervals import replicates_of
from ..model.single import Model
from ..numerics.significance import ratio_limits
from ..parallel import single_threaded_blas
from .effect_limits import limits_and_p
from .probes import Probe, log_ratios, periods_together, probes_of, spread_rows

_BACKGROUND_ROWS, _AVERAGED_ROWS = 16, 256  # on which each draw is evaluated, and on which the fit is


def has_ratio_limits(model: Model) -> bool:
    """Whether its hazard ratios have intervals: from draws, or from coefficients for every covariate."""
    ends = np.reshape([(c.low, c.high) for c in model.encoding.covariates], (-1, 2)).T
    return model.has_draws or (ends.size > 0 and model.fit.log_ratio(*ends) is not None)


def effect_shapes(
    model: Model, x: Floats, values: Mapping[int, Floats], level: float | None
) -> dict[int, pd.DataFrame]:
    """For the covariate at each position, a frame of value and estimate (lower, upper, p).

    The reference is that of `effects`, and comes first. The ratios are averaged as they are there, over the
    coded rows `x` and over time. A covariate whose values were never observed together is left out.
    """
    model, background = model.for_effects(), spread_rows(x, _BACKGROUND_ROWS)
    probes = []
    for usual in probes_of(model, x, background, each_level=False) if values else ():
        if usual.column in values and usual.periods.size:
            own = np.r_[usual.values[0], values[usual.column][values[usual.column] != usual.values[0]]]
            periods = periods_together(model, background, usual.column, usual.values[:2])[:, :1]
            probes.append(Probe(usual.column, own, np.repeat(periods, len(own), axis=1), np.empty(0)))
    if not probes:
        return {}

    def means(each: Model, rows: Floats) -> Floats:
        return np.concatenate([ratios.mean(axis=(0, 2)) for ratios in log_ratios(each, probes, rows)])

    with single_threaded_blas():
        estimate = means(model, spread_rows(x, _AVERAGED_ROWS))
        table = {"value": np.concatenate([probe.values for probe in probes]), "estimate": np.exp(estimate)}
        if level is not None and (errors := _standard_errors(model, probes)) is not None:
            with np.errstate(invalid="ignore"):  # the reference against itself
                table |= ratio_limits(estimate, errors, level)
        elif level is not None:
            draws = np.array([means(each, background) for each in replicates_of(model)])
            draws += estimate - means(model, background)
            table |= limits_and_p(model, np.exp(estimate), np.exp(draws), (0.0, np.inf), level)
    columns = np.concatenate([[probe.column] * len(probe.values) for probe in probes])
    return {probe.column: pd.DataFrame(table)[columns == probe.column] for probe in probes}


def _standard_errors(model: Model, probes: list[Probe]) -> Floats | None:
    """Of each log ratio, if all have a closed form."""
    errors = []
    for probe in probes:
        rows = np.tile(model.encoding.typical, (len(probe.values), 1))
        rows[:, probe.column] = probe.values
        for row in rows:
            if (found := model.fit.log_ratio(row, rows[0])) is None:
                return None
            errors.append(found[1])
    return np.array(errors)
