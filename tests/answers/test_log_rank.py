"""The log-rank test and the Kaplan-Meier median, against R and by hand."""

import numpy as np
import pytest
from inference_cases import NAMES, R, case
from numpy.testing import assert_allclose
from scipy.stats import chi2

import hazardry as hz


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("stratified", [False, True])
def test_the_log_rank_test_is_rs(name, stratified):
    d, y, _, by, strata = case(name)
    (expected,) = R[f"{name}{' stratified' * stratified} log_rank"]["statistic"]
    df = d[by].nunique() - 1
    found = hz.log_rank(y, d[by], d[strata] if stratified else None)
    assert_allclose(found[["statistic", "df", "p"]], [[expected, df, chi2.sf(expected, df)]], rtol=1e-6)


def test_a_group_that_is_never_at_risk_adds_nothing():
    plain = hz.log_rank(hz.events([2, 3, 4, 5], [1, 1, 1, 1]), list("abab"))
    assert_allclose(plain.statistic, (2 / 3) ** 2 / (1 / 4 + 2 / 9 + 1 / 4))
    assert_allclose(hz.log_rank(hz.events([2, 3, 4, 5, 1], [1, 1, 1, 1, 0]), list("ababc")), plain)


@pytest.mark.parametrize("name", NAMES[:-1])
def test_the_median_is_rs(name):
    d, y, _, by, _ = case(name)
    found = hz.kaplan_meier_median(y, by=d[by])
    for ours, theirs in {"estimate": "quantile", "lower": "lower", "upper": "upper"}.items():
        assert_allclose(found[ours], R[f"{name} median"][theirs], err_msg=ours)


@pytest.mark.parametrize(
    ("events", "median"), [([1, 1, 1, 1], 3), ([1, 1, 0, 0], 5), ([1, 0, 0, 0], np.inf), ([0] * 4, np.inf)]
)
def test_a_median_on_a_flat_stretch_or_never_reached(events, median):
    found = hz.kaplan_meier_median(hz.events([1, 2, 4, 8], events), level=None)
    assert found.to_dict("records") == [{"subjects": 4, "events": sum(events), "estimate": median}]


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("2 to", lambda y: hz.log_rank(y, list("aaaa"))),
        ("'strata' is missing in row 2", lambda y: hz.log_rank(y, list("abab"), [1, None, 1, 1])),
        ("strata has 2 rows", lambda y: hz.log_rank(y, list("abab"), [1, 2])),
        ("nothing to compare", lambda y: hz.log_rank(y, list("abab"), list("abab"))),
        ("nothing to compare", lambda y: hz.log_rank(hz.events([1, 2], [0, 0]), list("ab"))),
        ("between bounds", lambda y: hz.log_rank(hz.between([1, 2], [3, 4]), list("ab"))),
        ("between bounds", lambda y: hz.kaplan_meier_median(hz.between([1, 2], [3, 4]))),
    ],
)
def test_refusals(message, call):
    with pytest.raises(hz.InputError, match=message):
        call(hz.events([1, 2, 3, 4], [1, 1, 0, 1]))
