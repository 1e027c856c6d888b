"""The log-rank test of whether groups share one hazard."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import Floats
from ..errors import InputError, Option
from ..limits import CATEGORY_LEVELS
from ..methods.linear.design_matrix import DesignMatrix, chi_squared
from ..methods.linear.partial_likelihood import CoxRiskSets, PartialLikelihood
from .empirical import check_one_origin
from .risk_sets import clean_rows, coded_groups, dependent, units_of


def log_rank(y: object, by: object, strata: object = None) -> pd.DataFrame:
    """Whether the groups in the column `by` share one hazard: a frame of one line, with statistic, df and p.

    With `strata`, a column or a frame of columns, groups are compared only within each stratum. The variance
    is the hypergeometric one, or is summed by subject or cluster if there are clusters, sampling weights or
    recurrent events. Competing risks are pooled into one event.
    """
    check_one_origin(y)
    group, labels = coded_groups(y, by, "by")
    if not 2 <= len(labels) <= CATEGORY_LEVELS:
        raise InputError(
            Option("by"),
            f" must be a column with 2 to {CATEGORY_LEVELS:,} groups, and this has {len(labels):,}. "
            "For a measurement, use CoxHazard.",
        )
    columns = [strata[name] for name in strata] if isinstance(strata, pd.DataFrame) else [strata]
    block = clean_rows(y, [group, *(coded_groups(y, c, "strata")[0] for c in columns if c is not None)])
    if block.lower is not None:
        raise InputError(
            "The log-rank test needs the time of each event, and these are only known to lie between bounds. "
            "Compare the groups with AcceleratedHazard."
        )
    stratum = None
    if block.x.shape[1] > 1:
        by_stratum = pd.DataFrame(block.x[:, 1:])
        stratum = np.asarray(by_stratum.groupby(list(by_stratum), dropna=False).ngroup(), np.int64)
    sets, rows = CoxRiskSets(block, block.start.min(), efron=False, stratum=stratum), np.arange(len(block))
    members = sparse.csr_array(
        (np.ones(len(rows)), (block.x[:, 0].astype(np.int64), rows)), (len(labels), len(rows))
    )
    x = DesignMatrix(np.zeros(len(labels), dtype=bool), np.empty((0, len(rows))), members)
    point = PartialLikelihood(sets, x, np.zeros(len(rows)))
    if dependent(block):
        variance, size = point.robust_variance(units_of(block)), x.squares(block.weight * point.expected)
    else:
        variance, size = point.counted(_finite_correction(sets)).information(), x.squares(point.expected)
    test = chi_squared(point.gradient(), variance, size)
    if not test["df"]:
        raise InputError(
            "No event happens while two of the groups are at risk, in one stratum if there are strata, so "
            "there is nothing to compare. Check the events, and that the strata do not fix the group."
        )
    return pd.DataFrame([test])


def _finite_correction(sets: CoxRiskSets) -> Floats:
    """At each time, the hypergeometric variance over the multinomial: tied events are distinct subjects."""
    at_risk = sets.spans.at_risk(sets.weight[None])[0]
    return np.asarray((at_risk - sets.deaths) / np.maximum(at_risk - 1, 1))
