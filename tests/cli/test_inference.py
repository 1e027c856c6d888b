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


def test_checks_of_a_saved_cox_model(cli):
    assert (
        cli("fit", *TRIAL, "--covariates karno,age,celltype --model cox --draws 0 --no-report --out m").status
        == 0
    )
    expected = R["ties efron"]
    assert_allclose(cli("summary m --table covariates").table.statistic, expected["wald"], rtol=1e-4)
    assert_allclose(cli("proportionality m", *TRIAL).table.statistic, expected["zph_km"], rtol=1e-4)
    assert_allclose(cli("residuals m", *TRIAL).table.residual[::5], expected["martingale"], atol=1e-4)


def test_a_stratified_fit_with_its_report(cli):
    done = cli(
        "fit",
        *TRIAL,
        "--covariates karno,age,celltype --strata trt,prior --model cox --baseline step --draws 5 --out m",
    )
    assert done.status == 0, done.err
    assert_allclose(
        cli("summary m --table coefficients").table.coef, R["ties stratified efron"]["coef"], rtol=1e-4
    )
    assert len(cli("predict m", TRIAL[0], "--times 30").table) == 137
