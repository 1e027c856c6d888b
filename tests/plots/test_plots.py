import io
from functools import cache

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support import cohort, outcome, recurrent_cohort

import hazardry as hz
from hazardry.plots.ordering import natural_order


@cache
def fitted():
    frame = cohort(400)
    X, y = frame[["x", "g"]], outcome(frame)
    return hz.CoxHazard(draws=20).fit(X, y), X, y


def drawn(plot, *arguments, **options):
    ax = Figure().subplots()
    assert plot(*arguments, **options, ax=ax) is ax
    return ax


def test_survival_shows_kaplan_meier_bands_and_numbers_at_risk():
    model, X, y = fitted()
    ax = drawn(hz.plots.survival, model, X, y, by="g", until=2)
    assert len(ax.lines) == 6 and len(ax.collections) == 3
    times, steps = ax.lines[1].get_data()
    assert_allclose(steps, hz.kaplan_meier(y[X.g == "a"], times).estimate)
    counts = [str(((y["time"] >= tick) & (X.g == "a")).sum()) for tick in ax.get_xticks()]
    assert [text.get_text() for text in ax.texts[2 : 2 + len(counts)]] == counts


def test_slices_and_ratios_are_the_models():
    model, X, y = fitted()
    times, hazard = drawn(hz.plots.hazard_over_time, model, X, y, covariate="g").lines[1].get_data()
    assert_allclose(hazard, model.predict_hazard({"x": X.x.mean(), "g": "b"}, times)[0])
    values, hazard = drawn(hz.plots.hazard_over_covariate, model, X, y, times=1).lines[0].get_data()
    assert_allclose(np.diff(np.log(hazard)) / np.diff(values), model.coef_[0])
    ax = drawn(hz.plots.hazard_ratio, model, X, y, setting={"x": 1}, reference={"x": 0})
    assert_allclose(ax.lines[1].get_ydata(), np.exp(model.coef_[0]))
    assert drawn(hz.plots.effects, model, X, y).get_yticklabels()[0].get_text().startswith("x: ")
    assert len(drawn(hz.plots.curves, hz.predict(model, X[:3], [1, 2], level=0.9)).lines) == 3


def test_a_shape_is_the_ratio_to_the_reference():
    model, X, y = fitted()
    values, ratios = drawn(hz.plots.shape, model, X, y, covariate="x").lines[1].get_data()
    reference = hz.effects(model, X).set_index("covariate").reference["x"]
    assert_allclose(ratios, np.exp(model.coef_[0] * (values - reference)))


@pytest.mark.parametrize(
    "wanted",
    [
        ["<5", "5-9", "10-19", ">19", "Unknown"],
        ["site 2", "site 10", "site 11"],
        ["-10", "-2", "0.5", "3"],
        ["Low", "Medium", "High"],
        ["Jan", "Feb", "Dec"],
        ["I", "IV", "V", "IX"],
        ["apple", "Banana", "other"],
    ],
)
def test_levels_come_in_their_natural_order(wanted):
    levels = tuple(sorted(wanted))
    assert [levels[k] for k in natural_order(levels)] == wanted
    assert natural_order(levels[::-1]) == list(range(len(levels)))  # as a categorical type declared them


def test_the_surface_is_dimmed_where_few_are_at_risk():
    dimmed = ~drawn(hz.plots.surface, *fitted(), covariate="x").collections[1].get_array().mask
    # High values of x die early, so their late corner is empty.
    assert dimmed[-1, -1] and not dimmed[1:-1, 0].any()


def test_plots_of_particular_models():
    _, X, y = fitted()
    projection = hz.ProjectionHazard().fit(X[["x"]], y)
    assert drawn(hz.plots.selection, projection).lines[2].get_ydata() == projection.selection_.criterion.min()
    bayes = hz.CoxDirichlet().fit(None, y)
    ax = drawn(hz.plots.prior_posterior, bayes, None, y)
    assert [text.get_text().strip() for text in ax.get_legend().texts] == [
        "Prior",
        "Posterior",
        "Kaplan-Meier",
    ]
    assert_allclose(ax.lines[2].get_ydata(), bayes.base_.sf(ax.lines[2].get_xdata()))
    assert_allclose(ax.lines[0].get_ydata(), bayes.predict_survival(None, ax.lines[0].get_xdata())[0])
    for plot in (hz.plots.prior_posterior, hz.plots.states, hz.plots.expected_count):
        with pytest.raises(hz.InputError):
            plot(projection, X, y)


def test_recurrent_events_have_no_survival_plot():
    frame = recurrent_cohort(50)
    model = hz.CoxHazard().fit(frame[["x"]], outcome(frame))
    with pytest.raises(hz.InputError, match="recur"):
        hz.plots.survival(model, frame, outcome(frame))
    ax = drawn(hz.plots.expected_count, model, frame, outcome(frame))
    assert_allclose(ax.lines[0].get_ydata()[-1], frame.event.sum() / 50, rtol=0.05)


def test_names_and_labels_stay_text():
    _, X, y = fitted()
    X = X.assign(g=X.g.map({"a": "$5 to $^", "b": "_low", "c": "x\\$"})).rename(columns={"g": "in $ or $"})
    ax = drawn(hz.plots.survival, hz.CoxHazard().fit(X, y), X, y, by="in $ or $")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    for text in (" $5 to $^<", " _low<", " x\\$<", ">in $ or $<"):
        assert text in svg.getvalue()
