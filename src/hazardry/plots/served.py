"""The public forms of the plots of a model, which take pipelines and searches too."""

from ..answers.serving import serving
from . import checks, hazards, lifetimes, outcomes, ratios

calibration = serving(checks.calibration)
selection = serving(checks.selection)
hazard_over_covariate = serving(hazards.hazard_over_covariate)
hazard_over_time = serving(hazards.hazard_over_time)
surface = serving(hazards.surface)
probability = serving(lifetimes.probability)
expected_count = serving(outcomes.expected_count)
prior_posterior = serving(outcomes.prior_posterior)
states = serving(outcomes.states)
survival = serving(outcomes.survival)
effects = serving(ratios.effects)
hazard_ratio = serving(ratios.hazard_ratio)
