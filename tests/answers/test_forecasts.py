"""Horizons, totals, reasons, landmarks, episodes and serving."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import DATA

import hazardry as hz
from hazardry.answers.totals import limits_of_total

LOANS = hz.datasets.loans(500).assign(kind=list("aabc") * 125)
X, Y = LOANS[["score", "rate", "kind"]], hz.events(LOANS.months, LOANS.status != "open")
STATES = hz.transitions(LOANS.months, LOANS.status, "open")
FEW, AGES = X.head(4), np.array([0.0, 3.3, 17.0, 44.0])
ESTIMATORS = {
    "cox": (hz.CoxHazard(draws=20), Y),
    "step": (hz.CoxHazard(baseline="step"), Y),
    "law": (hz.AcceleratedHazard(), Y),
    "mixture": (hz.Hazard([hz.SplineHazard(), hz.CoxHazard()]), Y),
    "states": (hz.MultiState(hz.CoxHazard(), draws=5), STATES),
    "step states": (hz.MultiState(hz.CoxHazard(baseline="step")), STATES),
}


@cache
def fitted(name):
    estimator, y = ESTIMATORS[name]
    return estimator.fit(X, y)


@cache
def engines():
    rows = hz.episodes(*hz.datasets.fleet(150), stop="cycles", event="failed")
    return rows, rows[["vibration", "depot"]], hz.events(rows.stop, rows.event, rows.start, rows.id)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("what", ["risk", "hazard", "restricted_mean"])
def test_a_horizon_is_each_rows_own_time(name, what):
    model, horizons = fitted(name), np.array([9.0, 0.0, 0.01])
    together = hz.predict(model, FEW, what=what, given=AGES, horizon=horizons, extrapolate=True)
    alone = pd.concat(
        hz.predict(model, FEW[k : k + 1], age + horizons, what, given=age, extrapolate=True)
        for k, age in enumerate(AGES)
    )
    assert_allclose(together[["time", "estimate"]], alone[["time", "estimate"]], rtol=1e-8, atol=1e-12)


def test_discounted_life_is_the_integral():
    model, waits = fitted("cox"), np.linspace(0, 20, 2001)
    survival = model.predict_survival(FEW[:3], given=AGES[:3], horizon=waits)
    table = hz.predict(model, FEW[:3], what="restricted_mean", given=AGES[:3], horizon=20, discount=0.05)
    assert_allclose(table.estimate, integrate.simpson(survival * np.exp(-0.05 * waits), x=waits), rtol=1e-5)


def test_a_time_that_has_passed_has_no_risk_of_zero():
    model = fitted("cox")
    assert list(hz.predict(model, FEW, 10, "risk", given=AGES).estimate.isna()) == [False, False, True, True]
    for call in (
        lambda: hz.predict(model, FEW, 3, given=5),
        lambda: hz.standardise(model, FEW, 10, given=AGES),
        lambda: model.predict_survival(FEW, 3, given=5),
    ):
        with pytest.raises(hz.InputError, match="horizon"):
            call()
    with pytest.raises(hz.InputError, match=r"row 4 .*extrapolate"):
        hz.predict(model, FEW, given=AGES, horizon=9)


def test_a_forecast_adds_up_the_rows():
    ages = LOANS.months / 2
    table = hz.forecast(fitted("cox"), LOANS, ages, [2, 6], value="balance", by="kind")
    risk = 1 - fitted("cox").predict_survival(X, given=ages, horizon=[2, 6])
    expected = pd.DataFrame(risk).mul(LOANS.balance, axis=0).groupby(LOANS.kind).sum().to_numpy()
    assert list(table) == ["group", "horizon", "estimate", "lower", "upper", "new"]
    assert_allclose(table.estimate, expected.ravel())
    assert_allclose(table.new, np.diff(expected, prepend=0).ravel())
    assert ((table.lower < table.estimate) & (table.estimate < table.upper)).all()


@pytest.mark.parametrize(("rows", "chance"), [(200, 0.3), (5000, 0.001), (100_000, 0.05), (1000, 0.9)])
def test_limits_of_a_known_chance_are_binomial(rows, chance):
    law = stats.binom(rows, chance)
    found = limits_of_total(np.full(rows, chance), np.ones(rows), np.array([law.mean()]), 0.9, False)
    assert_allclose(found, law.interval(0.9), atol=1 + 0.06 * law.std())


def test_limits_take_in_the_doubt_of_the_model():
    draws = stats.gamma(50, scale=20).ppf((np.arange(400) + 0.5) / 400)
    found = limits_of_total(np.full(10_000, 0.1), np.ones(10_000), draws, 0.9, True)
    assert_allclose(found, stats.nbinom(50, 1 / 21).interval(0.9), rtol=0.01)


@pytest.mark.parametrize("name", ["cox", "states", "step states"])
def test_a_scenario_is_a_path(name):
    model, rates = fitted(name), [4.0, 11.0]
    table = hz.forecast(model, FEW[:3], AGES[:3], [3, 8], level=None, scenario={"rate": rates})
    paths = (
        hz.predict_path(
            model, FEW.iloc[[k, k]].assign(rate=rates), age + np.array([3, 8]), "risk", start=[age, age + 3]
        )
        for k, age in enumerate(AGES[:3])
    )
    assert_allclose(table.estimate, sum(path.estimate for path in paths), rtol=1e-7)


def test_a_backtest_sees_only_the_past():
    table = hz.backtest(hz.CoxHazard(), X, Y, LOANS.issued, 30, [6], level=None)
    age, ended = 30 - LOANS.issued, LOANS.status != "open"
    old, active = age > 0, (age >= 0) & (LOANS.months > age)
    past = hz.events(np.minimum(LOANS.months, age)[old], (ended & (LOANS.months <= age))[old])
    expected = hz.forecast(hz.CoxHazard().fit(X[old], past), X[active], age[active], 6, level=None)
    assert_allclose(table.estimate, expected.estimate)
    assert (table.observed[0], table.lost[0]) == ((active & ended & (LOANS.months <= age + 6)).sum(), 0)


def test_a_backtest_counts_a_weighted_row_as_its_subjects():
    count = np.arange(len(X)) % 3 + 1
    each, ended = np.repeat(np.arange(len(X)), count), LOANS.status != "open"

    def backtest(rows, **weights):
        y = hz.events(LOANS.months[rows], ended[rows], **weights)
        return hz.backtest(hz.CoxHazard("breslow"), X.iloc[rows], y, LOANS.issued[rows], 30, [6], level=None)

    repeated = backtest(each)
    for kind in ("frequency", "sampling"):
        weighted = backtest(np.arange(len(X)), weight=count, weight_kind=kind)
        assert weighted.observed[0] == repeated.observed[0]
        assert weighted.estimate[0] == pytest.approx(repeated.estimate[0], rel=0.02)


def test_contrasts_and_averages_take_a_horizon():
    _, X, y = engines()
    model = hz.Landmark(hz.CoxHazard(), window=20, landmarks=[0, 20, 40], draws=20).fit(X, y)
    ahead, sides = {"what": "risk", "given": 20, "horizon": 10}, [{"vibration": v} for v in (2.0, 1.0)]
    high, low = (hz.predict(model, X[:9].assign(**side), **ahead).estimate.mean() for side in sides)
    assert hz.standardise(model, X[:9], setting=sides[0], **ahead).estimate[0] == pytest.approx(high)
    (found,) = hz.contrast(model, *sides, measure="difference", X=X[:9], level=0.9, **ahead).itertuples()
    assert found.lower < found.estimate == pytest.approx(high - low)


def test_episodes_from_dates():
    people = {"id": [1, 2], "from": ["13/01/2023", "01/02/2023"], "to": ["23/01/2023", None]}
    visits = {"id": [1, 1, 2], "time": ["01/01/2023", "15/01/2023", "25/02/2023"], "bp": [90, 100, 120]}
    rows = hz.episodes(people, visits, start="from", stop="to", as_of="2023-03-01", unit="days")
    expected = [[1, 0, 2, 0, 90], [1, 2, 10, 1, 100], [2, 0, 24, 0, np.nan], [2, 24, 28, 0, 120]]
    assert_allclose(rows, expected)


def test_explanations_are_shapley_values():
    model, rows = fitted("cox"), X.head(8)
    found = hz.explain(model, rows, 20).contribution.to_numpy().reshape(8, 3)
    risk, exact = 1 - model.predict_survival(rows, 20)[:, 0], pd.Series(0.0, list(X))
    assert_allclose(found.sum(axis=1), risk - risk.mean(), atol=1e-12)
    for order in permutations(X):
        means = [
            model.predict_survival(rows.assign(**rows.loc[0, list(order[:k])]), 20).mean() for k in range(4)
        ]
        exact[list(order)] -= np.diff(means) / 6
    assert_allclose(found[0], exact, atol=1e-3)
    assert_allclose(hz.explain(model, rows[:1], 20, background=rows).contribution, exact, atol=1e-3)


def test_explanations_add_up_by_state_from_each_rows_age():
    ask = {"given": AGES, "horizon": 2}
    risk = hz.predict(fitted("states"), FEW, what="risk", **ask)
    sums = hz.explain(fitted("states"), FEW, **ask).groupby(["row", "state"]).contribution.sum()
    assert_allclose(sums, risk.estimate - risk.groupby("state").estimate.transform("mean"), atol=1e-12)


def test_changing_covariates_are_not_frozen_unasked():
    _, X, y = engines()
    model = hz.CoxHazard().fit(X, y)
    for call in (
        lambda: hz.predict(model, X[:2], given=5, horizon=5),
        lambda: hz.forecast(model, X, 5, 5, level=None),
    ):
        with pytest.raises(hz.InputError, match=r"'vibration' changed.*predict_path.*Landmark.*held"):
            call()
    held = hz.predict(model, X[:1], given=5, horizon=5, held=True)
    assert_allclose(held.estimate, hz.predict_path(model, X[:1], 10, start=[5]).estimate)


def test_start_stop_rows_count_each_active_subject_once_or_are_refused():
    rows, covariates, y = engines()
    model, asked = hz.CoxHazard(draws=10).fit(covariates, y), {"horizon": 10, "held": True}
    today = rows.groupby("id").tail(1).query("event == 0")
    wanted = hz.forecast(model, today, "stop", by="depot", value="stop", **asked)
    mixed = np.random.default_rng(0).permutation(len(rows))
    found = hz.forecast(model, rows.iloc[mixed], y[mixed], by="depot", value="stop", **asked)
    pd.testing.assert_frame_equal(found, wanted)
    some = rows.query("event == 0 and id < 20")
    for X_, given in (
        (covariates, rows.stop),
        (covariates[rows.event == 0], rows.stop[rows.event == 0]),
        (some.sample(frac=1, random_state=0), "stop"),
        (some.rename(columns={"id": "engine"}), "stop"),
        (rows, hz.events(rows.stop, rows.event, rows.start)),
    ):
        with pytest.raises(hz.InputError, match="would be counted"):
            hz.forecast(model, X_, given, **asked)
    check = hz.backtest(
        hz.CoxHazard(), covariates, y, np.zeros(len(rows)), 95, 5, level=None, held=True, extrapolate=True
    )
    assert 0 < check.estimate.item() < 3 * check.observed.item() + 3


def test_an_outcome_gives_each_subjects_present_state():
    model, open_ = fitted("states"), LOANS.status == "open"
    pd.testing.assert_frame_equal(
        hz.forecast(model, X, STATES, 3), hz.forecast(model, X[open_], LOANS.months[open_], 3)
    )


def test_a_landmark_is_the_fit_to_those_then_at_risk_and_is_saved(tmp_path):
    rows, X, y = engines()
    hz.Landmark(hz.CoxHazard(), landmarks=[50], draws=5).fit(X, y).save(tmp_path / "model.hz")
    model, then = hz.load(tmp_path / "model.hz"), rows[rows.start == 50]
    last = rows.groupby("id").last().loc[then.id]
    direct = hz.CoxHazard().fit(then[list(X)], hz.events(last.stop.to_numpy() - 50, last.event.to_numpy()))
    assert_allclose(model.predict_survival(then, 90, given=50), direct.predict_survival(then, 40), rtol=1e-6)
    table = hz.predict(model, then[:2], 70, given=[50, 60], level=0.9)
    assert_allclose(table.estimate, direct.predict_survival(then[:2], [20, 10]).diagonal(), rtol=1e-6)
    assert_allclose(
        hz.quantiles(model, then[:2], 0.1, given=50).estimate - 50,
        hz.quantiles(direct, then[:2], 0.1).estimate,
        rtol=1e-5,
    )


def test_the_default_landmark_joins_its_two_fits(tmp_path):
    _, X, y = engines()
    model = hz.Landmark(draws=3).fit(X, y)
    model.save(tmp_path / "model.hz")
    loaded, waits = hz.load(tmp_path / "model.hz"), np.linspace(0, 80, 4001)
    assert waits[0] < loaded.model_.near.facts.end < waits[-1]
    hazard = hz.predict(loaded, X[:1], what="hazard", given=20, horizon=waits).estimate
    total = hz.predict(model, X[:1], what="cumulative_hazard", given=20, horizon=80, level=0.5).estimate
    assert_allclose(total, np.trapezoid(hazard, waits), rtol=2e-3)


def test_landmarks_of_states_and_of_recurrent_events():
    model = hz.Landmark(hz.CoxHazard(), landmarks=[0]).fit(X, STATES)
    assert_allclose(
        hz.predict(model, FEW, horizon=9).estimate, hz.predict(fitted("states"), FEW, 9).estimate, rtol=1e-4
    )
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"id": rng.integers(0, 100, 1000), "time": rng.uniform(0, 20, 1000)})
    rows = hz.episodes({"id": range(100), "stop": 20}, events=log, count="earlier")
    model = hz.Landmark(hz.CoxHazard(), window=4, landmarks=[0, 4, 8, 12, 16], draws=20)
    model.fit(rows[["earlier"]], hz.events(rows.stop, rows.event, rows.start, rows.id))
    (total,) = hz.forecast(model, pd.DataFrame({"earlier": [4] * 100}), 8, 4).itertuples()
    assert total.lower < 200 < total.upper < 260


def test_episodes_agree_with_tmerge():
    subjects, visits, events, expected = (
        pd.read_csv(DATA / "reference" / f"tmerge_{name}.csv")
        for name in ("subjects", "visits", "events", "rows")
    )
    rows = hz.episodes(subjects, visits, events, start="entry", stop="exit", count="earlier")
    expected = expected.rename(columns={"tstart": "start", "tstop": "stop"})
    pd.testing.assert_frame_equal(rows, expected[list(rows)], check_dtype=False)


def test_pipelines_and_searches_answer_in_the_users_columns():
    numbers = X[["score", "rate"]]
    plain = hz.CoxHazard().fit(numbers, Y)
    piped = GridSearchCV(make_pipeline(StandardScaler(), hz.CoxHazard()), {}, cv=2).fit(numbers, Y)
    for answer in (
        lambda m: hz.predict(m, numbers[:3], horizon=5, given=2),
        lambda m: hz.standardise(m, numbers, horizon=5, given=2, setting={"rate": 4}),
        lambda m: hz.contrast(m, {"rate": 9}, {"rate": 4}, 5, "risk", X=numbers),
        lambda m: hz.forecast(m, numbers, 2, 5, level=None, scenario={"rate": 4}),
        lambda m: hz.validate(m, numbers, Y, [10]),
    ):
        assert_allclose(answer(piped).estimate, answer(plain).estimate, rtol=1e-5)


def test_an_unseen_level_is_an_error_or_the_average():
    model, rows = fitted("cox"), X.iloc[[0] * 4].assign(kind=[*"abc", "new"])
    with pytest.raises(hz.InputError, match="unseen"):
        hz.predict(model, rows, 5)
    for given in (1, [1] * 4):
        hazards = hz.predict(
            model, rows, what="cumulative_hazard", given=given, horizon=5, unseen="average"
        ).estimate
        assert hazards[3] == pytest.approx(hazards[:3] @ np.array([0.5, 0.25, 0.25]))


def test_plots_show_their_tables():
    from matplotlib.figure import Figure

    totals, reasons = hz.forecast(fitted("cox"), X, 2, [3, 6]), hz.explain(fitted("cox"), FEW, 5)
    assert_allclose(hz.plots.forecast(totals, ax=Figure().subplots()).lines[0].get_ydata(), totals.estimate)
    bars = hz.plots.explanation(reasons, 1, ax=Figure().subplots()).patches
    assert sorted(bar.get_width() for bar in bars) == sorted(reasons.contribution[reasons.row == 1])
