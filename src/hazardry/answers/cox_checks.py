"""A Cox model against its data: residuals, and the test of proportional hazards.

A model keeps no rows, so these take `X` and `y` again: as a rule, those that it was fitted to.
"""

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.block import Block
from ..errors import InputError, Option, check_choice
from ..fitting.units import Units
from ..methods.linear.cox import CoxHazard
from ..methods.linear.design_matrix import chi_squared, independent_columns, inverse_on
from ..methods.linear.fits import CoxFit
from ..methods.linear.partial_likelihood import CoxRiskSets, PartialLikelihood
from ..model.process import Fitted, process_of
from ..model.tables import tidy_table
from ..numerics.risk_sets import RiskSets
from ..numerics.searching import search_sorted
from .held_out import final_step, held_out, numbered_rows
from .risk_sets import as_recorded, dependent, units_of
from .serving import serving

_OVERALL = "(all)"


@serving
def residuals(estimator: Fitted, X: object, y: object = None, kind: str = "martingale") -> pd.DataFrame:
    """The residuals of a `CoxHazard`. `row` is the position in `X`; rows that a fit drops have no line.

    "martingale" gives row and residual: the row's events less those expected. "schoenfeld" gives row, time,
    term and residual for each event: its value less the risk-weighted mean of those at risk.
    "scaled_schoenfeld" rescales that, so that its local mean over time shows the coefficient at that time.
    """
    check_choice("kind", kind, ("martingale", "schoenfeld", "scaled_schoenfeld"))
    cox, X = _cox_model(estimator, X)
    block, rows = numbered_rows(cox.model_, X, y)
    fit, point = _likelihood(cox, block)
    if kind == "martingale":
        order = np.argsort(rows)
        return pd.DataFrame(
            {"row": rows[order], "residual": (block.event - point.expected / block.weight)[order]}
        )
    sets, scale = point.sets, fit.terms.scale
    moment = search_sorted(np.unique(sets.times), sets.times)[sets.position]  # strata repeat their times
    order = np.argsort(moment * (rows.max() + 1) + rows[sets.events])
    events, position = sets.events[order], sets.position[order]
    values = point.x.in_batches(lambda z: z.take(events, axis=1) - point.means(z).take(position, axis=1)).T
    if kind == "schoenfeld":
        values = values * scale
    else:
        values = (fit.coef + sets.deaths.sum() * values @ _inverse_information(point)) / scale
    axes = {"row": rows[events], "time": sets.times[position]}, {"term": cox.coef_names_}
    return tidy_table({"residual": values}, *axes)


@serving
def proportional_hazards_test(
    estimator: Fitted, X: object, y: object = None, transform: str = "km"
) -> pd.DataFrame:
    """Whether the effects in a `CoxHazard` change with time: Grambsch and Therneau's score test.

    It tests for a coefficient that is linear in a `transform` of time: "km" (one less Kaplan-Meier),
    "identity" or "log". The frame has covariate, statistic, df and p, and a last line for all together.
    These take rows as independent and weights as counts. With clusters, sampling weights or recurrent events,
    read the further columns robust_statistic, robust_df and robust_p.
    """
    check_choice("transform", transform, ("km", "identity", "log"))
    cox, X = _cox_model(estimator, X)
    block = held_out(cox, X, y)[1]
    fit, point = _likelihood(cox, block)
    if not len(fit.terms):
        raise InputError("This model has no coefficients to test. Fit it with a covariate.")
    trend = _transformed(point.sets.times, transform, block)
    trend = trend - np.average(trend, weights=point.sets.deaths)
    linear, squared = point.counted(trend), point.counted(trend**2)
    # Only the part of the trend's score that the coefficients cannot take up is evidence.
    cross = linear.information()
    slopes = cross @ _inverse_information(point)
    score = linear.gradient() - slopes @ point.gradient()
    variances = {"": (squared.information() - slopes @ cross, point.x.squares(squared.expected))}
    if dependent(block):
        variance = _robust_variance(point, linear, slopes, units_of(block))
        variances["robust_"] = variance, point.x.squares(block.weight * squared.expected)

    def tests(columns: Ints) -> dict[str, float]:
        return {
            prefix + name: value
            for prefix, (variance, size) in variances.items()
            for name, value in chi_squared(
                score[columns], variance[np.ix_(columns, columns)], size[columns]
            ).items()
        }

    groups = [*fit.terms.by_covariate(), (_OVERALL, np.arange(len(score)))]
    return pd.DataFrame([{"covariate": name, **tests(columns)} for name, columns in groups])


def _cox_model(estimator: Fitted, X: object) -> tuple[CoxHazard, object]:
    estimator, X = final_step(estimator, X)
    process_of(estimator)
    if not isinstance(estimator, CoxHazard):
        raise InputError(
            f"This checks a Cox model, not a {type(estimator).__name__}. Fit ",
            Option("model", "cox", python="CoxHazard"),
            ", or use hz.effects. Of a MultiState of Cox models, take one of its estimators_.",
        )
    return estimator, X


def _likelihood(cox: CoxHazard, block: Block) -> tuple[CoxFit, PartialLikelihood]:
    """The partial likelihood of these rows, at the fitted coefficients."""
    fit, facts = cox.model_.fit, cox.model_.facts
    assert isinstance(fit, CoxFit)
    if as_recorded(block, facts).lower is not None or not block.event.any():
        raise InputError("This needs events with known times. Give the data that the model was fitted to.")
    stratum = fit.terms.stratum(block.x) if fit.terms.strata else None
    sets = CoxRiskSets(block, block.start.min(), cox.ties == "efron", stratum)
    return fit, PartialLikelihood(sets, fit.terms.matrix(block.x), np.log(fit.risk(block.x)[:, 0]))


def _inverse_information(point: PartialLikelihood) -> Floats:
    information = point.information()
    return inverse_on(information, independent_columns(information, point.x.squares(point.expected)))


def _transformed(times: Floats, transform: str, block: Block) -> Floats:
    if transform != "km":
        return np.log(times) if transform == "log" else times
    # As in R, the curve only spaces out the times, so it pools all rows and takes no weights.
    sets = RiskSets(block.start, block.stop, block.event, np.ones(len(block)), block.start.min())
    survival = np.cumprod(1 - sets.deaths / sets.spans.at_risk(sets.weight[None])[0])
    return np.asarray(1 - np.r_[1.0, survival][sets.passed(times) - 1])


def _robust_variance(
    point: PartialLikelihood, linear: PartialLikelihood, slopes: Floats, units: Units
) -> Floats:
    """Of the trend's score less `slopes` times the coefficients' score."""
    shared = slopes @ point.robust_variance(units, linear)
    own = slopes @ point.robust_variance(units) @ slopes.T
    return np.asarray(linear.robust_variance(units) - shared - shared.T + own)
