"""Every answer for a multi-state model, against closed forms, Aalen-Johansen and known truths."""

import numpy as np
import pandas as pd
import pytest
from make_models import MODELS, NEW
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.optimize import brentq
from support import reference_data

import hazardry as hz

STEP = hz.CoxHazard(ties="breslow", baseline="step")
CONSTANT = hz.ProjectionHazard("histogram", dimensions=(1, 2))  # one rate for each value of x
STATES = ["well", "ill", "dead"]


def illness_death(subjects, seed):
    """Constant hazards, of which x doubles that of falling ill. Censoring is uniform."""
    rng = np.random.default_rng(seed)
    x, end = np.arange(subjects) % 2, rng.uniform(1, 4, subjects)
    ill, dead = rng.exponential(1 / (0.4 * (1 + x))), rng.exponential(1 / 0.2, subjects)
    stop = np.min([ill, dead, end], axis=0)
    to = np.select([stop == ill, stop == dead], ["ill", "dead"], "end")
    first = pd.DataFrame({"x": x, "start": 0.0, "stop": stop, "origin": "well", "to": to, "end": end})
    later = first[to == "ill"].assign(start=lambda d: d.stop, origin="ill")
    later["stop"] = np.minimum(later.start + rng.exponential(1 / 0.7, len(later)), later.end)
    later["to"] = np.where(later.stop < later.end, "dead", "end")
    d = pd.concat([first, later]).reset_index(names="id")
    return d, hz.transitions(d.stop, d.to, "end", d.origin, d.start, d.id)


@pytest.fixture(scope="module")
def data():
    return illness_death(3000, 0)


@pytest.fixture(scope="module")
def constant(data):
    return hz.MultiState(CONSTANT).fit(data[0][["x"]], data[1])


@pytest.fixture(scope="module")
def cox(data):
    return hz.MultiState(hz.CoxHazard(), draws=60).fit(data[0][["x"]], data[1])


def generator(rates):
    matrix = np.zeros((3, 3))
    matrix[[0, 0, 1], [1, 2, 2]] = rates
    return matrix - np.diag(matrix.sum(axis=1))


def crude(d, x):
    """Events over exposure: the constant fit, worked by hand."""
    d = d[d.x == x]
    exposure = (d.stop - d.start).groupby(d.origin).sum()
    pairs = [("well", "ill"), ("well", "dead"), ("ill", "dead")]
    return np.array([((d.origin == a) & (d.to == b)).sum() / exposure[a] for a, b in pairs])


def time_spent(matrix, time):
    """The integral of the matrix exponential, as a corner of a larger one."""
    return expm(time * np.block([[matrix, np.eye(3)], [np.zeros((3, 6))]]))[:3, 3:]


def test_each_quantity_has_its_closed_form(data, constant):
    rates = crude(data[0], 1)
    chances, leaving = expm(2 * generator(rates))[0], rates[:2].sum()
    expected = {
        None: (STATES, chances),
        "survival": (STATES[:2], chances[:2]),
        "risk": (STATES[1:], [rates[0] / leaving * -np.expm1(-2 * leaving), chances[2]]),
        "restricted_mean": (STATES, time_spent(generator(rates), 2)[0]),
        "hazard": (["ill", "dead", "dead"], rates),
        "cumulative_hazard": (["ill", "dead", "dead"], 2 * rates),
    }
    for what, (states, values) in expected.items():
        table = hz.predict(constant, {"x": 1}, 2, what)
        assert table.state.tolist() == states
        assert_allclose(table.estimate, values, rtol=1e-7, err_msg=what)
    assert table.from_state.tolist() == ["well", "well", "ill"]


def test_time_in_a_state_counts_from_each_rows_own_time(data, constant):
    table = hz.predict(constant, {"x": [0, 1]}, [2, 0.6], "restricted_mean", given=[0.3, 1], initial="ill")
    spans = [(0, 1.7), (0, 0.3), (1, 1)]
    expected = [time_spent(generator(crude(data[0], x)), span)[1] for x, span in spans]
    assert_allclose(table.estimate, np.r_[np.ravel(expected), [np.nan] * 3], atol=1e-8)


def test_quantiles_are_those_of_the_incidence(data, constant):
    rates = crude(data[0], 0)
    leaving = rates[:2].sum()
    table = hz.quantiles(constant, {"x": 0}, [0.3, 0.9], extrapolate=True).set_index(["share", "state"])
    assert table.estimate[0.3, "ill"] == pytest.approx(-np.log1p(-0.3 * leaving / rates[0]) / leaving, 1e-4)
    death = brentq(lambda t: expm(t * generator(rates))[0, 2] - 0.9, 0, 50)
    assert table.estimate[0.9, "dead"] == pytest.approx(death, 1e-4)
    assert table.reached.tolist() == [True, True, False, True]  # a third never fall ill


def test_a_path_multiplies_the_matrices_of_its_pieces(data, constant):
    before, after = (generator(crude(data[0], x)) for x in (0, 1))
    table = hz.predict_path(constant, {"x": [0, 1]}, 2, start=[0, 0.777])
    assert_allclose(table.estimate, (expm(0.777 * before) @ expm(1.223 * after))[0], rtol=1e-7)


def test_weighted_averages_and_contrasts(data, constant):
    X, (low, high) = {"x": [0, 1]}, (expm(2 * generator(crude(data[0], x)))[0] for x in (0, 1))
    assert_allclose(hz.standardise(constant, X, 2, weight=[1, 3]).estimate, (low + 3 * high) / 4, rtol=1e-7)
    assert_allclose(hz.standardise(constant, X, 2, setting={"x": 1}).estimate, high, rtol=1e-7)
    found = hz.contrast(constant, {"x": 1}, {"x": 0}, 2, "state", "difference", X=X)
    assert_allclose(found.estimate, high - low, rtol=1e-6)


def test_intervals_hold_the_truth(cox):
    truths = [time_spent(generator([0.4 * (1 + x), 0.2, 0.7]), 2)[0] for x in (0, 1)]
    question = (cox, {"x": 1}, {"x": 0}, [1, 2], "restricted_mean", "difference")
    points, bands = (hz.contrast(*question, level=0.99, simultaneous=band) for band in (False, True))
    late, gain = points[points.time == 2], truths[1] - truths[0]
    assert ((late.lower < gain) & (gain < late.upper) & (late.upper - late.lower < 0.2)).all()
    assert (bands.lower <= points.lower).all() and (bands.upper >= points.upper).all()
    median = hz.quantiles(cox, {"x": 1}, level=0.99).iloc[0]
    assert median.lower < -np.log1p(-0.5 / 0.8) < median.upper < 1.4 * median.lower


def test_effects_are_by_transition(data, cox):
    table = hz.effects(cox, data[0])
    assert table[["from_state", "state"]].to_numpy().tolist() == list(map(list, cox.estimators_))
    assert table.matters.tolist() == [True, False, False] and table.lower[0] < 2 < table.upper[0]


def test_time_in_a_state_is_the_area_under_aalen_johansen():
    y = illness_death(150, 1)[1]
    steps = hz.aalen_johansen(y, level=None).pivot(index="time", columns="state", values="probability")
    widths = np.diff(np.minimum(np.r_[steps.index, np.inf], 2.5))
    found = hz.predict(hz.MultiState(STEP).fit(None, y), None, 2.5, "restricted_mean")
    assert_allclose(found.estimate, widths @ steps[STATES], atol=1e-7)


def test_the_likelihood_and_contrast_add_up_over_transitions(data, constant):
    d, y = data
    rates = np.array([crude(d, x) for x in (0, 1)])
    events = pd.crosstab(d.x, [d.origin, d.to])[[("well", "ill"), ("well", "dead"), ("ill", "dead")]]
    expected = (events.to_numpy() * (np.log(rates) - 1)).sum() / 3000
    assert constant.score(d, y) == hz.likelihood_score(constant, d, y) == pytest.approx(expected)
    assert hz.neg_contrast_score(constant, d, y) == pytest.approx((events.to_numpy() * rates).sum() / 3000)
    own = (events.to_numpy() * (np.log(rates) - 1))[:, 2].sum() / (d.origin == "ill").sum()
    assert constant.estimators_["ill", "dead"].score(d, y) == pytest.approx(own)


def test_the_brier_score_is_that_without_censoring(constant):
    d, y = illness_death(20_000, 2)
    truth = np.array([expm(2 * generator([0.4 * (1 + x), 0.2, 0.7]))[0] for x in (0, 1)])
    predicted = hz.predict(constant, {"x": [0, 1]}, 2).estimate.to_numpy().reshape(2, 3)
    expected = (truth * (1 - predicted) ** 2 + (1 - truth) * predicted**2).mean(axis=0).sum() / 2
    assert -hz.neg_brier_score(constant, d, y, times=2) == pytest.approx(expected, rel=0.01)


def test_two_states_score_as_one_event_does(data):
    d = data[0].query("origin == 'well'")
    outcomes = hz.events(d.stop, d.to != "end"), hz.transitions(d.stop, d.to != "end", False)
    models = (
        hz.CoxHazard().fit(d[["x"]], outcomes[0]),
        hz.MultiState(hz.CoxHazard()).fit(d[["x"]], outcomes[1]),
    )
    for score in (hz.likelihood_score, hz.neg_contrast_score, hz.neg_brier_score, hz.concordance_score):
        assert score(models[1], d, outcomes[1]) == pytest.approx(score(models[0], d, outcomes[0]))
        for model, y in zip(models, outcomes[::-1], strict=True):
            with pytest.raises(hz.InputError, match="as it was named for the fit"):
                score(model, d, y)


def test_a_right_model_is_calibrated_and_a_wrong_one_is_not(cox):
    d, y = illness_death(3000, 3)
    table = hz.calibration(cox, d, y, 2, level=0.999)
    assert table.state.tolist() == ["ill", "ill", "dead", "dead"]
    assert table.predicted.between(table.lower, table.upper).all()
    assert table.observed[1] == pytest.approx(0.8 * -np.expm1(-2), abs=0.04)
    wrong = hz.calibration(cox, d.assign(x=1 - d.x), y, 2)
    assert wrong.observed[0] > wrong.observed[1] + 0.1


def test_compare_goes_by_transition():
    d, y = illness_death(300, 4)
    table = hz.compare(d[["x"]], y, {"flat": hz.MultiState(CONSTANT), "Cox": hz.CoxHazard()})
    well = d[d.origin == "well"]
    alone = hz.compare(
        well[["x"]], hz.events(well.stop, well.to == "ill"), {"flat": CONSTANT, "Cox": hz.CoxHazard()}
    )
    assert table.state.tolist() == ["ill", "ill", "dead", "dead", "dead", "dead"] and "brier" not in table
    assert_allclose(table.log_likelihood[:2], alone.log_likelihood, rtol=0.01)


def test_batches_give_the_states(data, constant, tmp_path):
    data[0][:5].to_csv(tmp_path / "rows.csv", index=False)
    for what, column in ((None, "probability"), ("risk", "risk")):
        (table,) = hz.predict_batches(constant, tmp_path / "rows.csv", [1, 2], what=what)
        expected = hz.predict(constant, data[0][:5], [1, 2], what).rename(columns={"estimate": column})
        pd.testing.assert_frame_equal(table, expected)


def test_plots_show_each_state_or_transition(data, cox):
    def drawn(plot, **options):
        ax = plot(cox, *data, **options, ax=Figure().subplots())
        return ax, [text.get_text().strip() for text in ax.get_legend().texts]

    ax, names = drawn(hz.plots.states)
    times, steps = ax.lines[3].get_data()
    assert names == STATES
    assert_allclose(steps, hz.aalen_johansen(data[1], times, level=None).query("state == 'ill'").probability)
    times, expected = ax.lines[2].get_data()
    assert_allclose(
        expected, hz.standardise(cox, {"x": [0, 1]}, times).query("state == 'ill'").estimate, atol=2e-3
    )
    assert drawn(hz.plots.survival, by="x")[1] == ["0, well", "0, ill", "1, well", "1, ill"]
    ax, names = drawn(hz.plots.hazard_ratio, setting={"x": 1}, reference={"x": 0})
    assert names == ["well → ill", "well → dead", "ill → dead"]
    assert_allclose(ax.lines[1].get_ydata(), np.exp(cox.estimators_["well", "ill"].coef_[0]))
    assert drawn(hz.plots.hazard_over_time)[1][-1] == "1, ill → dead"
    assert drawn(hz.plots.hazard_over_covariate, times=1)[1][0] == "at time 1, well → ill"
    assert drawn(hz.plots.calibration, times=1)[1] == ["by time 1, ill", "by time 1, dead"]
    assert (
        hz.plots.effects(cox, *data, ax=Figure().subplots())
        .get_yticklabels()[0]
        .get_text()
        .startswith("well → ill, x")
    )
    with pytest.raises(hz.InputError, match=r"estimators_\[a, b\]"):
        hz.plots.surface(cox, *data)
    ax = hz.plots.surface(cox.estimators_["ill", "dead"], *data, ax=Figure().subplots())
    assert np.median(np.asarray(ax.collections[0].get_array())) == pytest.approx(0.7, rel=0.15)


def test_progression_in_mgus2_is_the_incidence_and_one_transition_refuses_it(tmp_path):
    d = reference_data("mgus2")
    cause = np.where(d.pstat == 1, "pcm", np.where(d.death == 1, "death", "censored"))
    X, y = d[["age", "sex"]], hz.transitions(np.where(d.pstat == 1, d.ptime, d.futime), cause, "censored")
    model = hz.MultiState(hz.CoxHazard()).fit(X, y)
    risk = hz.standardise(model, X, 240, "risk").set_index("state").estimate
    assert risk["pcm"] == pytest.approx(0.097, abs=0.005)
    own = model.estimators_["event-free", "pcm"]
    own.save(tmp_path / "one.hz")
    for one in (own, hz.load(tmp_path / "one.hz")):
        assert_allclose(hz.contrast(one, {"age": 71}, {"age": 70}, 60).estimate, np.exp(one.coef_[0]))
        refused = [
            *((hz.predict, one, X, 240, what) for what in (None, "survival", "risk", "restricted_mean")),
            *(
                (call, one, X, y)
                for call in (hz.neg_brier_score, hz.calibration, hz.plots.survival, hz.write_report)
            ),
            (one.predict_survival, X, 240),
            (one.predict_survival_function, X),
            (hz.quantiles, one, X),
        ]
        for call, *arguments in refused:
            with pytest.raises(hz.InputError, match="whole MultiState"):
                call(*arguments)


def test_a_transition_from_an_older_file_refuses_survival():
    for one in hz.load(MODELS / "multi-state.hz").estimators_.values():
        with pytest.raises(hz.InputError, match="whole MultiState"):
            one.predict_survival(NEW, 1)


def test_questions_without_meaning_name_the_call_that_has_one(data, constant):
    with pytest.raises(hz.InputError, match="what='risk'"):
        hz.predict(constant, {"x": 0}, 1, "expected_count")
    with pytest.raises(hz.InputError, match="not a multi-state model"):
        hz.predict(constant.estimators_["ill", "dead"], {"x": 0}, 1, "hazard", initial="ill")
    for curve in (hz.kaplan_meier, hz.nelson_aalen, hz.kaplan_meier_mean):
        with pytest.raises(hz.InputError, match="aalen_johansen"):
            curve(data[1], 1)


@pytest.mark.parametrize("estimator", [STEP, hz.SplineHazard()], ids=["cox", "spline"])
def test_draws_share_a_clusters_frailty_between_causes(estimator):
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(60), 40)
    lives = rng.exponential(size=(2, len(cluster))) / rng.gamma(1.0, 0.5, 60)[cluster]
    stop = np.minimum(lives.min(axis=0), 1.0)
    cause = np.select([stop == lives[0], stop == lives[1]], ["a", "b"], "no")
    y = hz.transitions(stop, cause, "no", cluster=cluster)
    drawn = hz.predict(hz.MultiState(estimator, draws=300).fit(None, y), None, 0.8, level=0.95)
    exact = hz.aalen_johansen(y, 0.8)  # independent causes would make the first a quarter narrower
    assert_allclose(drawn.upper - drawn.lower, exact.upper - exact.lower, rtol=0.15)
