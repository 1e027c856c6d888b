"""AcceleratedHazard on its own: against R's survreg, SciPy's laws and known truths."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import DATA, REFERENCE, cohort, outcome, reference_data

import hazardry as hz

SURVREG = json.loads((REFERENCE / "lifetimes.json").read_text())  # from make_lifetimes.R
LAWS = {"weibull": stats.weibull_min, "lognormal": stats.lognorm, "loglogistic": stats.fisk}


def case(name):
    if name == "wearout":
        frame = pd.read_csv(DATA / "traps" / "wearout.csv")
        return None, hz.events(frame.hours, frame.state == "F", weight=frame.units)
    lung = reference_data("lung").dropna(subset="inst")
    dead, visit = lung.status == 2, 90 * np.ceil(lung.time / 90)
    if name == "intervals":
        return lung[["age", "sex"]], hz.between((visit - 90).where(dead, lung.time), visit.where(dead))
    more = {"clusters": {"cluster": lung.inst}, "sampling": {"weight": 0.5 + np.arange(1, len(lung) + 1) % 4}}
    return lung[["age", "sex"]], hz.events(lung.time, dead, **more.get(name, {}))


def wearout(**settings):
    with pytest.warns(hz.HazardryWarning, match="only 6 events"):
        return hz.AcceleratedHazard(**settings).fit(*case("wearout"))


@pytest.mark.parametrize("name", SURVREG)
def test_it_equals_survreg(name):
    (data, law), expected = name.split(), SURVREG[name]
    X, y = case(data)
    model = wearout(distribution=law) if X is None else hz.AcceleratedHazard(law).fit(X, y)
    table, log_scale = model.coefficient_table(), np.log(model.shape_) * (1 if law == "lognormal" else -1)
    np.testing.assert_allclose([*table.coef[2:], log_scale], expected["coef"], rtol=1e-4)
    np.testing.assert_allclose([*table.se[2:], table.se[0] / model.shape_], expected["se"], rtol=1e-4)
    tenth = hz.quantiles(model, None if X is None else X[:1], 0.1)["estimate"][0]
    assert tenth == pytest.approx(expected["tenth"], rel=2e-4)


@pytest.mark.parametrize("law", LAWS)
def test_it_follows_its_law_within_and_past_the_data(law, tmp_path):
    wearout(distribution=law, draws=2).save(tmp_path / "model.hz")
    model, times = hz.load(tmp_path / "model.hz"), np.array([3.0, 500, 1900, 20_000])
    truth = LAWS[law](model.shape_, scale=model.scale_)
    np.testing.assert_allclose(
        model.predict_cumulative_hazard(None, times)[0], -truth.logsf(times), 1e-6, 1e-15
    )
    np.testing.assert_allclose(model.predict_hazard(None, times)[0], truth.pdf(times) / truth.sf(times), 1e-6)


def test_the_summary_gives_shape_and_scale():
    model = wearout(distribution="weibull")
    assert "The shape is 2.665 (95% interval 1.549 to 4.584)" in model.summary()
    assert round(hz.quantiles(model, None, 0.1)["estimate"][0]) == 3804


@pytest.mark.parametrize("name", ["plain", "clusters"])
def test_draws_spread_as_the_table_says(name):
    model = hz.AcceleratedHazard("weibull", draws=1000).fit(*case(name))
    row = model.coefficient_table().set_index("term").loc["sex"]
    X = model.model_.encoding.encode(pd.DataFrame({"age": 60, "sex": [1, 2]}))
    logs = np.log([draw.cumulative(X, np.array([100.0, 300.0])) for draw in model.model_.replicates()])
    coefs = (logs[:, 0, 0] - logs[:, 1, 0]) * np.log(3) / (logs[:, 0, 1] - logs[:, 0, 0])
    assert coefs.std() == pytest.approx(row.se, rel=0.1)


def test_draws_keep_to_the_risk_that_a_few_failures_show():
    """Six failures fix the risk among them to a factor of 2.2 either way: exp(1.96 / sqrt(6))."""
    line = hz.predict(wearout(distribution="weibull", draws=1000), None, 1000, "risk", level=0.95).iloc[0]
    assert [line.upper / line.estimate, line.estimate / line.lower] == pytest.approx([2.2, 2.2], rel=0.2)


def test_coarse_times_count_as_intervals():
    life = 4 * np.random.default_rng(0).weibull(2, 5000)
    model = hz.AcceleratedHazard("weibull").fit(None, hz.events(np.ceil(life), np.ones(5000)))
    assert (model.shape_, model.scale_) == pytest.approx((2, 4), rel=0.03)
    assert "recording step" in model.summary()


def test_clear_curves_and_effects_on_the_shape_are_kept():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"bent": rng.uniform(-1, 1, 1500), "wide": rng.integers(0, 2, 1500)})
    life = np.exp(2 * X.bent**2 + (0.3 + 0.6 * X.wide) * rng.normal(size=1500))
    model = hz.AcceleratedHazard().fit(X, hz.events(life, np.ones(1500)))
    assert "curved effect of 'bent'" in model.summary() and "'wide' on the shape" in model.summary()
    found = hz.quantiles(model, {"bent": [0, 0.8], "wide": [0, 1]}, stats.norm.cdf(1))["estimate"]
    np.testing.assert_allclose(found, np.exp([0.3, 1.28 + 0.9]), rtol=0.15)


def test_a_level_without_events_gets_a_warning_and_a_finite_effect():
    frame = cohort().assign(event=lambda d: d.event & (d.g != "c"))
    with pytest.warns(hz.HazardryWarning, match="weak prior sets their size: g=c"):
        model = hz.AcceleratedHazard("weibull").fit(frame[["x", "g"]], outcome(frame))
    assert 1 < model.coefficient_table().coef.iloc[-1] < 10


def test_a_model_of_format_1_has_no_table():
    with pytest.raises(hz.InputError, match="Fit it again"):
        hz.load(DATA / "models" / "accelerated.hz").coefficient_table()


def test_the_probability_plot_is_straight_with_the_shape_as_slope():
    model = wearout(distribution="weibull", draws=20)
    points, line = hz.plots.probability(model, *case("wearout"), until=5000, ax=Figure().subplots()).lines
    expected = model.shape_ * np.log(line.get_xdata() / model.scale_)
    np.testing.assert_allclose(line.get_ydata(), expected, atol=1e-6)
    assert line.get_xdata()[-1] == pytest.approx(5000)
    # 3,221 units were at risk of the first failure, and its point lies halfway up the jump.
    assert points.get_xydata()[0] == pytest.approx([300, np.log(-np.log1p(-0.5 / 3221))])


@pytest.mark.parametrize("name", ["plain", "intervals"])
def test_the_probability_plot_has_points_near_the_line_of_each_group(name):
    model = hz.AcceleratedHazard("weibull").fit(*case(name))
    lines = hz.plots.probability(model, *case(name), by="sex", ax=Figure().subplots()).lines
    assert len(lines) == 4
    for points, line in (lines[:2], lines[2:]):
        gaps = points.get_ydata() - np.interp(points.get_xdata(), *line.get_data())
        assert np.median(np.abs(gaps)) < 0.2
