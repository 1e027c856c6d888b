"""Scores, calibration, plots and the report, with events known only to intervals."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support import inspected

import hazardry as hz
from hazardry.answers.scores import score_table

ROWS = inspected(1500)
X, Y = ROWS[["x"]], hz.between(ROWS.lower, ROWS.upper)


@pytest.fixture(scope="module")
def model():
    return hz.AcceleratedHazard(distribution="weibull", draws=20).fit(X, Y)


@pytest.fixture(scope="module")
def coarse_model():
    """Fitted to times in whole steps, so it has no intervals of its own."""
    return hz.CoxHazard(draws=0).fit(X, hz.events(np.ceil(Y["time"] * 10) / 10, Y["event"]))


@pytest.mark.parametrize("fitted", ["model", "coarse_model"])
def test_scores_are_right_or_refuse(fitted, request):
    model = request.getfixturevalue(fitted)
    earlier = Y["event"][:, None] & (Y["time"][:, None] <= Y["lower"])
    x = ROWS.x.to_numpy()
    expected = (x[:, None] > x)[earlier].mean()
    assert hz.concordance_score(model, X, Y) == pytest.approx(expected, abs=1e-3)
    for scorer in (hz.neg_brier_score, hz.neg_contrast_score):
        with pytest.raises(hz.InputError, match=r"between bounds. Use hz\.likelihood_score"):
            scorer(model, X, Y)
    line = score_table(model, X, Y).iloc[0]
    assert line[["contrast", "brier"]].isna().all()
    assert line.log_likelihood == pytest.approx(hz.likelihood_score(model, X, Y))


@pytest.mark.parametrize("given", [None, 0.5])
def test_calibration_observes_turnbulls_risk(model, given):
    table = hz.calibration(model, X, Y, 1.2, groups=1, given=given)
    assert table.observed[0] == pytest.approx(1 - hz.kaplan_meier(Y, 1.2, given=given).estimate[0])
    table = hz.calibration(model, X, Y, groups=3, given=given, level=0.999)
    assert ((table.lower < table.predicted) & (table.predicted < table.upper)).all()


def test_the_plot_follows_the_true_curve(model):
    ax = hz.plots.survival(model, X, Y, ax=Figure().subplots())
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["Model", "Turnbull"]
    for line, error in zip(ax.lines, (0.03, 0.08), strict=True):
        times, survival = line.get_xydata()[line.get_xydata()[:, 0] > 0.25].T  # once some have been seen
        truth = np.exp(-np.outer(times**1.5, np.exp(0.7 * ROWS.x))).mean(axis=1)
        assert_allclose(survival, truth, atol=error)


def test_the_report_names_turnbull(model, tmp_path):
    text = hz.write_report(model, X, Y, tmp_path / "report.html").read_text("utf-8")
    assert "As observed (Turnbull)" in text
    assert "Kaplan" not in text


def test_the_default_reference_takes_intervals():
    table = hz.compare(None, Y[:150])
    assert table.model.tolist() == ["Hazard", "Weibull"]
    assert table.log_likelihood.notna().all()
    assert table[["contrast", "brier"]].isna().all(axis=None)
