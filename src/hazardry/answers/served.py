"""The public forms of answers whose own modules see only an estimator."""

from . import calibration_table, cox_checks, populations, scores, validation
from . import effects as _effects
from .serving import serving

calibration = serving(calibration_table.calibration)
concordance_score = serving(scores.concordance_score)
contrast = serving(populations.contrast)
effects = serving(_effects.effects)
likelihood_score = serving(scores.likelihood_score)
neg_brier_score = serving(scores.neg_brier_score)
neg_contrast_score = serving(scores.neg_contrast_score)
proportional_hazards_test = serving(cox_checks.proportional_hazards_test)
residuals = serving(cox_checks.residuals)
standardise = serving(populations.standardise)
validate = serving(validation.validate)
