"""Questions at and past the edges of the data, in the covariates and in time."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import DATA, cohort, outcome, reference_data

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.data.support import SupportSums

FLEXIBLE = [
    "Hazard",
    "SplineHazard",
    "SingleIndexHazard",
    "BoostedHazard",
    "NeuralHazard",
    "ProjectionHazard",
]


def censored(life, limit, **more):
    return hz.events(np.minimum(life, limit), life <= limit, **more)


@cache
def ages():
    """The hazard is 0.2 at 70, and its log rises by 0.08 a year: S(5) is 0.007 at 90."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(40, 70, 3000)})
    return X, censored(rng.exponential(5 / np.exp(0.08 * (X.age - 70))), 10)


@cache
def of_ages(name):
    return getattr(hz, name)(draws=60 * (name in ("Hazard", "SplineHazard"))).fit(*ages())


@pytest.mark.parametrize("name", FLEXIBLE)
def test_effects_go_on_along_their_trend(name):
    model = of_ages(name)
    total = model.predict_cumulative_hazard({"age": [30, 70, 80, 90]}, [5])[:, 0]
    np.testing.assert_allclose(np.log(total), 0.08 * (np.array([30, 70, 80, 90]) - 70), atol=0.6)
    with pytest.raises(
        hz.InputError, match=r"'age' is 900, .* 40\.\d+ to 69\.\d+, in row 2 .*extrapolate=True"
    ):
        model.predict_survival({"age": [60, 900]}, [5])
    far = {"age": [-1e300, 900, 1e300]}
    for what in ("hazard", "restricted_mean"):
        assert np.isfinite(
            hz.predict(model, far, [1, 50], what, given=0.5, extrapolate=True)["estimate"]
        ).all()


def test_intervals_widen_past_the_edge_and_hold_the_truth():
    table = hz.predict(of_ages("Hazard"), {"age": [69, 75, 90]}, 5, "cumulative_hazard", level=0.95)
    widths = np.log(table.upper / table.lower)
    assert widths[2] > 2 * widths[1] > 3 * widths[0]
    assert table.lower[2] < np.exp(1.6) < table.upper[2] and np.exp(-table.estimate[2]) < 0.04


def test_a_path_goes_on_along_the_trend_too():
    model = of_ages("SplineHazard")
    path = hz.predict_path(model, {"age": [80, 90]}, 4, "cumulative_hazard", start=[0, 2])["estimate"][0]
    rows = model.predict_cumulative_hazard({"age": [80, 90]}, [2, 4])
    assert path == pytest.approx(rows[0, 0] + rows[1, 1] - rows[1, 0])


@pytest.mark.parametrize("name", ["SplineHazard", "CoxHazard", "AcceleratedHazard"])
def test_every_answer_refuses_an_implausible_value(name):
    model, far, near = of_ages(name), pd.DataFrame({"age": [900.0]}), pd.DataFrame({"age": [60.0]})
    for answer in (
        lambda **k: model.predict_hazard(far, 1, **k),
        lambda **k: model.predict_cumulative_hazard_function(far, **k),
        lambda **k: hz.predict(model, far, 1, **k),
        lambda **k: hz.quantiles(model, far, **k),
        lambda **k: hz.predict_path(model, far, 1, start=0, **k),
        lambda **k: hz.standardise(model, far, 1, **k),
        lambda **k: hz.standardise(model, near, 1, setting={"age": 900}, **k),
        lambda **k: hz.contrast(model, {"age": 60}, {"age": 900}, 1, **k),
        lambda **k: hz.effects(model, far, level=None, **k),
    ):
        with pytest.raises(hz.InputError, match="'age' is 900"):
            answer()
        answer(extrapolate=True)
    hz.standardise(model, far, 1, setting={"age": 60})  # the setting takes its place


def test_scores_and_the_report_take_any_value(tmp_path):
    (X, y), model = ages(), of_ages("CoxHazard")
    assert np.isfinite([model.score(12 * X, y), *model.predict(12 * X)]).all()
    assert "far outside" in hz.write_report(model, 12 * X[:300], y[:300], tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("size", "spread"), [(12, 0.5), (300, 1.0), (300, 2.0)])
def test_a_new_extreme_of_a_skewed_covariate_is_no_error(size, spread):
    rng = np.random.default_rng(size)
    model = hz.CoxHazard().fit(rng.lognormal(0, spread, size), censored(rng.exponential(size=size), 9))
    model.predict_survival(rng.lognormal(0, spread, 5000), [0.1])


def test_a_percentage_for_a_share_is_an_error_and_a_wild_value_that_was_seen_is_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"share": rng.beta(2, 5, 300), "wild": np.r_[1e6, rng.normal(size=299)]})
    with pytest.warns(hz.HazardryWarning, match="Wild"):
        model = hz.SplineHazard().fit(X, censored(rng.exponential(np.exp(-X.wild.clip(upper=3))), 2))
    assert np.ptp(model.predict_survival(X[:2].assign(share=0.3, wild=[1e6, X.wild[1:].max()]), [1])) == 0
    with pytest.raises(hz.InputError, match="'share' is 50"):
        model.predict_survival(X.assign(share=50), [1])


def test_past_the_data_intervals_allow_for_a_trend_and_for_none():
    life = 10 * np.random.default_rng(0).weibull(3, 2000)
    model = hz.Hazard(draws=100).fit(None, censored(life, 8))
    table = hz.predict(model, None, [8, 16, 1e200], "hazard", level=0.95, extrapolate=True)
    assert table.estimate[1] == pytest.approx(table.estimate[0]) and np.isfinite(table.upper).all()
    assert table.lower[1] < 0.3 * 0.8**2 and 0.3 * 1.6**2 < table.upper[1] < 3
    draw, times = model.model_.replicates()[3], np.linspace(8.001, 30, 2000)
    area = np.trapezoid(draw.hazard(np.empty((1, 0)), times, True), times)
    assert np.ptp(draw.cumulative(np.empty((1, 0)), times, True)) == pytest.approx(area[0], rel=1e-4)


@cache
def plans():
    """A new plan, followed for 6 months of 36, has twice the hazard. The old one's soars after a year."""
    rng = np.random.default_rng(0)
    plan = rng.choice(["old", "new", "other"], 3000, p=[0.5, 0.3, 0.2])
    life = rng.exponential(np.where(plan == "new", 15, 30))
    life = np.where(life > 12, 12 + (life - 12) / 4, life)
    X = pd.DataFrame({"plan": np.r_[["one person"], plan[1:]], "x": rng.normal(size=3000)})
    return X, life, np.where(plan == "new", 6, 36)


@cache
def of_plans():
    X, life, limit = plans()
    return hz.SplineHazard(draws=40).fit(X, censored(life, limit))


def test_groups_are_compared_while_both_were_observed():
    (X, life, limit), model = plans(), of_plans()
    line = hz.effects(model, X, each_level=True).set_index("value").loc["old"]
    assert line.reference == "new" and line.late_from < 6 and not line.changes
    assert line.lower < 1 / 2 < line.upper
    sides = {"setting": {"plan": "new"}, "reference": {"plan": "old"}}
    ax = hz.plots.hazard_ratio(model, X, censored(life, limit), **sides, ax=Figure().subplots())
    assert ax.lines[-1].get_xdata().max() == 6


def test_a_measurement_is_compared_while_both_values_were_observed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.uniform(2010, 2020, 1000)})
    model = hz.CoxHazard().fit(X, censored(rng.exponential(10, 1000), 2020.5 - X.year))
    assert hz.effects(model, X, level=None).late_from[0] < 2


def test_groups_that_were_never_observed_together_have_no_ratio(tmp_path):
    rng, late = np.random.default_rng(0), np.arange(300) % 2
    X, y = {"late": late}, censored(5 * late + rng.exponential(3, 300), 5 * late + 4.9, start=5.0 * late)
    model = hz.SplineHazard(draws=20).fit(X, y)
    line = hz.effects(model, X).iloc[0]
    assert np.isnan(line.hazard_ratio) and not line.matters
    hz.write_report(model, X, y, tmp_path / "report.html")


def test_tables_mark_times_beyond_the_follow_up_of_a_category(tmp_path):
    of_plans().save(tmp_path / "model.hz")
    model, new = hz.load(tmp_path / "model.hz"), pd.DataFrame({"plan": ["old", "new"], "x": 0.0})

    def marks(table):
        assert table.columns[-1] == "beyond_follow_up"
        return table["beyond_follow_up"].tolist()

    assert marks(hz.predict(model, new, [6, 7], level=0.9)) == [False, False, False, True]
    assert marks(hz.predict(model, new[:1], 7)) == [False]
    assert marks(hz.contrast(model, {"plan": "old"}, {"plan": "new"}, [6, 7])) == [False, True]
    assert marks(hz.contrast(model, {"x": 1}, {"x": 0}, [7])) == [False]
    assert marks(hz.standardise(model, new, [6, 7], setting={"plan": "new"})) == [False, True]
    assert marks(hz.predict_path(model, new, [7, 9], start=[0, 8])) == [False, True]
    assert marks(hz.predict_path(model, new[::-1], [7, 9], start=[0, 5])) == [False, False]
    assert "beyond_follow_up" not in hz.predict(of_ages("CoxHazard"), {"age": [50]}, 1)
    assert np.isnan(model.model_.support.windows[0].times[:, 2]).all()  # the level of one person


def test_a_multi_state_table_marks_them_for_a_flag():
    X, life, limit = plans()
    ends = np.where(life > limit, "no", np.where(X.x > 0, "a", "b"))
    y = hz.transitions(np.minimum(life, limit), ends, "no")
    model = hz.MultiState(hz.CoxHazard()).fit({"new": limit == 6}, y)
    table = model.cumulative_incidence({"new": [False, True]}, [7])
    assert table["beyond_follow_up"].tolist() == [False, False, True, True]


@pytest.mark.parametrize("stop", [30.5, 70], ids=["dies at once", "stays alone"])
def test_an_early_entrant_brings_a_request_for_given(stop, tmp_path):
    rng = np.random.default_rng(0)
    start = np.r_[30, rng.uniform(60, 85, 1500)]
    life = np.r_[stop, start[1:] + rng.exponential(40, 1500)]
    y = censored(life, np.r_[99, start[1:] + 10], start=start)
    model = hz.SplineHazard().fit(None, y)
    for answer in (
        lambda: model.predict_survival(None, [65]),
        lambda: hz.predict(model, None, 65, "restricted_mean"),
        lambda: hz.standardise(model, None, 65, "risk"),
        lambda: hz.predict_path(model, None, 65, start=0),
        lambda: hz.quantiles(model, None),
    ):
        with pytest.raises(hz.InputError, match=r"given=6[01]"):
            answer()
    assert model.predict_survival(None, [65], given=60)[0, 0] == pytest.approx(np.exp(-5 / 40), abs=0.04)
    assert np.isfinite(
        [model.score(None, y), *model.predict(None), *model.predict_hazard(None, [65])[0]]
    ).all()
    hz.write_report(model, None, y, tmp_path / "report.html")


@pytest.mark.parametrize("sexes", [[1], [2], [1, 2]])
def test_ordinary_late_entry_needs_no_given(sexes):
    frame = reference_data("channing").query("gender in @sexes")
    hz.CoxHazard().fit(None, hz.events(frame.age, frame.death, start=frame.ageentry)).predict_survival(
        None, 900
    )


def giveaways(X, y):
    source = prepare(as_partitions(X, y), "indicator")
    return SupportSums.watch(source).total().support(source.encoding, source.facts).giveaways


def test_total_paid_is_named_in_a_warning_the_summary_and_the_report(tmp_path):
    frame = pd.read_csv(DATA / "traps" / "total_paid.csv")
    X, y = frame[["fee", "total_paid"]], hz.events(frame.months, frame.left)
    with pytest.warns(hz.HazardryWarning, match="given away by 'total_paid'"):
        model = hz.CoxHazard().fit(X, y)
    assert "given away by 'total_paid'" in model.summary()
    page = hz.write_report(model, X, y, tmp_path / "report.html").read_text()
    assert page.index("given away") < page.index("The median time")


@pytest.mark.parametrize("size", [200, 20_000])
@pytest.mark.parametrize("censoring", ["random", "at the end", "late entry"])
def test_what_gives_away_the_time_is_found(size, censoring):
    rng = np.random.default_rng(size)
    life, fee = rng.exponential(30, size), rng.lognormal(0, 3, size)
    limit = 40 if censoring == "at the end" else rng.uniform(0, 60, size)
    start = rng.uniform(0, 50, size) * (censoring == "late entry")
    y, time = censored(start + life, start + limit, start=start), np.minimum(life, limit)
    leaks = {"copy": time, "log": -np.log(time)}
    if censoring == "random":
        leaks |= {"count": rng.poisson(time / 2), "band": np.array(list("bca"))[np.digitize(time, [10, 25])]}
    for name, values in leaks.items():
        assert giveaways({"noise": rng.normal(size=size), name: values}, y) == ((name,),)
    for values in (fee * time, time / fee, 1000 * fee + time):
        assert giveaways({"fee": 1000 * fee, "noise": rng.normal(size=size), "v": values}, y) == (
            ("fee", "v"),
        )


@pytest.mark.parametrize("size", [40, 300, 20_000])
def test_honest_covariates_are_not_accused(size):
    rng = np.random.default_rng(size)
    X = pd.DataFrame({"strong": rng.normal(size=size), "date": rng.uniform(0, 3, size)})
    life = np.exp(X.strong + 0.1 * rng.normal(size=size))
    for limit in (3.01 - X.date, rng.exponential(2, size), 1.5, np.inf):
        assert giveaways(X, censored(life, limit)) == ()
    entry = rng.uniform(20, 80, size)
    death = np.maximum(rng.normal(82, 3, size), entry + rng.random(size))
    for limit in (entry + 25, 83):
        assert giveaways({"entry": entry}, censored(death, limit, start=entry)) == ()
    stress = rng.integers(1, 4, size)  # harder tests fail sooner, and are stopped sooner
    assert giveaways({"stress": stress}, censored(rng.weibull(2, size) / 5**stress, 1 / 5**stress)) == ()


@pytest.mark.parametrize("with_id", [True, False])
def test_a_covariate_that_changes_with_time_is_not_accused(with_id):
    frame = cohort(400)
    rows = frame.loc[frame.index.repeat(np.ceil(frame.stop * 10))]
    start = rows.groupby("id").cumcount() / 10
    stop = np.minimum(np.round(start + 0.1, 9), rows.stop)
    y = hz.events(stop, rows.event & (stop == rows.stop), start=start, id=rows.id if with_id else None)
    assert giveaways({"so far": start * np.exp(rows.x / 9), "month": start}, y) == ()


def test_the_summary_rides_on_a_pass_of_the_fit():
    frame = cohort()
    watch = SupportSums.watch(prepare(as_partitions(frame[["x"]], outcome(frame)), "indicator"))
    assert watch.source.total(lambda block: (len(block),)) == (len(frame),) and watch.found is not None


@cache
def renewals():
    """Lives with a mean of 900 days. Half of those who reach day 365 leave then, and all at day 730."""
    rng = np.random.default_rng(0)
    life = np.minimum(rng.exponential(900, 4000), np.where(rng.random(4000) < 0.5, 365.0, 730.0))
    return life, hz.events(life, np.ones(4000))


@pytest.mark.parametrize("estimator", [hz.SplineHazard(), hz.CoxHazard(baseline="step")], ids=repr)
def test_answers_beside_a_spike(estimator):
    life, y = renewals()
    model = estimator.fit(None, y)
    mean = hz.predict(model, None, [366, 730], "restricted_mean")["estimate"]
    np.testing.assert_allclose(mean, [life.clip(max=366).mean(), life.mean()], rtol=0.02)
    assert hz.quantiles(model, None, 0.5)["estimate"][0] == pytest.approx(365, abs=0.01)
    assert model.predict_hazard(None, [800], extrapolate=True)[0, 0] == pytest.approx(1 / 900, rel=0.25)
    assert not len(model.model_.reader.facts.atoms)


def test_a_chain_gives_a_spike_to_its_own_cause():
    life, _ = renewals()
    ends = np.where(life == 365, "renewal", "other")
    model = hz.MultiState(hz.SplineHazard()).fit(None, hz.transitions(life, ends, []))
    found = model.cumulative_incidence(None, [364.9, 400]).query("state == 'renewal'")["probability"]
    np.testing.assert_allclose(found, [0, (life == 365).mean()], atol=0.005)


def test_a_hazard_plot_shows_a_spike_and_is_scaled_to_the_rest():
    model = hz.SplineHazard().fit(None, renewals()[1])
    ax = hz.plots.hazard_over_time(model, None, renewals()[1], ax=Figure().subplots())
    assert ax.get_ylim()[1] < 3 / 900 < 1 < ax.lines[0].get_ydata().max()
