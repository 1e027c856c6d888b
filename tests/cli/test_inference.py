"""The commands for tests, medians and strata give what Python does."""

from inference_cases import R
from numpy.testing import assert_allclose
from support import REFERENCE

TRIAL = REFERENCE / "veteran.csv", "--time time --event status"


def test_log_rank_and_median(cli):
    assert_allclose(
        cli("log-rank", *TRIAL, "--by celltype").table.statistic, R["ties log_rank"]["statistic"], rtol=1e-5
    )
    within = cli("log-rank", *TRIAL, "--by celltype --strata trt,prior").table
    assert_allclose(within.statistic, R["ties stratified log_rank"]["statistic"], rtol=1e-5)
    medians = cli("observed", *TRIAL, "--by celltype --what median").table
    assert_allclose(medians["median"], R["ties median"]["quantile"])
