"""Plots of a fitted model. Each draws on the Matplotlib `ax` that it is given, or a new one, and returns it.

They share their arguments. `X` and `y` are the data, or `X` is a `scan`; past 100,000 rows a weighted sample
is shown. `level` is that of the bands, which appear if the model has draws. `until` is the last time shown,
by default where few are left at risk. `unit` names the unit of time, such as "days".
"""

from .ahead import explanation, forecast
from .checks import calibration, selection
from .hazards import hazard_over_covariate, hazard_over_time, surface
from .lifetimes import probability
from .outcomes import expected_count, prior_posterior, states, survival
from .ratios import effects, hazard_ratio, shape
from .style import curves

__all__ = [
    "calibration",
    "curves",
    "effects",
    "expected_count",
    "explanation",
    "forecast",
    "hazard_over_covariate",
    "hazard_over_time",
    "hazard_ratio",
    "prior_posterior",
    "probability",
    "selection",
    "shape",
    "states",
    "surface",
    "survival",
]
