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
from .probes import Probe, log_ratios, probes_of, spread_rows

# The rows on which each draw is evaluated, and on which the fit is. With many values, the cells cut both.
_BACKGROUND_ROWS, _BACKGROUND_CELLS = 32, 1500
_AVERAGED_ROWS, _AVERAGED_CELLS = 8192, 50_000


def has_ratio_limits(model: Model) -> bool:
    """Whether its hazard ratios have intervals: from draws, or from coefficients for every covariate."""
    ends = np.reshape([(c.low, c.high) for c in model.encoding.covariates], (-1, 2)).T
    return model.has_draws or (ends.size > 0 and model.fit.log_ratio(*ends) is not None)


def effect_shapes(
    model: Model, x: Floats, values: Mapping[int, Floats], level: float | None
) -> dict[int, pd.DataFrame]:
    """For the covariate at each position, a frame of value and estimate (lower, upper, p).

    The reference is that of `effects`, and comes first. The ratios are averaged as they are there, over the
    coded rows `x` and over time. A covariate or level that was never observed with its reference is left out.
    """
    model, background = model.for_effects(), spread_rows(x, _BACKGROUND_ROWS)
    probes = [
        _at_values(model, probe, values[probe.column])
        for probe in (probes_of(model, x, background, each_level=True) if values else ())
        if probe.column in values and probe.periods.size
    ]
    if not probes:
        return {}

    count = sum(len(probe.values) for probe in probes)
    background = spread_rows(background, max(_BACKGROUND_CELLS // count, 2))

    def means(each: Model, rows: Floats) -> Floats:
        return np.concatenate([ratios.mean(axis=(0, 2)) for ratios in log_ratios(each, probes, rows)])

    with single_threaded_blas():
        estimate = means(model, spread_rows(x, min(max(_AVERAGED_CELLS // count, 2), _AVERAGED_ROWS)))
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


def _at_values(model: Model, probe: Probe, values: Floats) -> Probe:
    """Each level has its own periods. A number's values all take those of the pair in `effects`."""
    if model.encoding.covariates[probe.column].levels is not None:
        wanted = np.isin(probe.values, values) | np.isnan(probe.values)
        return probe.only([0, *(np.flatnonzero(wanted[1:]) + 1)])
    own = np.r_[probe.values[0], values[values != probe.values[0]]]
    return Probe(probe.column, own, np.repeat(probe.periods[:, :2][:, -1:], len(own), axis=1), np.empty(0))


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
