"""Sizes past which input is refused at once. docs/limits.md lists them for users."""

import math

from .errors import InputError

# Data
COVARIATES = 50_000
CATEGORY_LEVELS = 5_000
STATES = 50

# Results
DRAWS = 10_000
PREDICTION_CELLS = 250_000_000  # rows by times in one array: 2 GB
ANSWER_CELLS = 50_000_000  # lines in one table of predictions, or draws by times for one row
FORECAST_GROUPS = 1_000

# Model files, unpacked
MODEL_FILE_BYTES = 1_000_000_000
MODEL_DESCRIPTION_BYTES = 100_000_000  # the JSON part, which takes far more room once parsed

# Linear models
LINEAR_COLUMNS = 6_000  # with a coefficient each: CoxHazard, and AdditiveHazard without a penalty
LASSO_COLUMNS = 1_000  # let in at once; the path stops there
DIRICHLET_COLUMNS = 2_000  # CoxDirichlet takes a pass over the data for each, to find standard errors

# ProjectionHazard
PROJECTION_COVARIATES = 3
PROJECTION_LEVELS = 12  # of one category: each has a whole surface of its own
PROJECTION_DIMENSION = 2048  # of a tensor model: the product over its axes
PROJECTION_AXIS_DIMENSION = 512
PROJECTION_COSINE_DIMENSION = 64
PROJECTION_LAGUERRE_DIMENSION = 16  # higher powers would lose digits in the cumulative hazard
PROJECTION_MOMENTS = 4_000_000  # numbers kept for each block of rows

# face_density
FACE_EVENTS = 10  # each tied event doubles the terms
FACE_SUBJECTS = 30


def check_prediction(**sizes: int) -> None:
    """Refuse a result that is too large, given the length of each of its axes by name."""
    if math.prod(sizes.values()) > PREDICTION_CELLS:
        shape = " by ".join(f"{size:,} {name}" for name, size in sizes.items())
        raise InputError(
            f"{shape} is past the limit of {PREDICTION_CELLS:,} values in one result. Ask in batches."
        )
