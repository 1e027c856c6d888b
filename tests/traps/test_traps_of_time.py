"""Spikes, certain events and inspections, against values known from how the data were made."""

import numpy as np
import pandas as pd
import pytest
from support import DATA

import hazardry as hz
from benchmarks.renewals import accounts, monthly_risk

TRAPS = DATA / "traps"


def ended(life, end):
    return hz.events(np.minimum(life, end), life <= end)


def test_failures_in_the_first_hour():
    data = pd.read_csv(TRAPS / "early_inspections.csv")
    model = hz.Hazard().fit(None, hz.events(data.hours, data.failed, weight=data.units))
    assert 1 - model.predict_survival(None, 1).item() == pytest.approx(0.006, abs=0.0006)


def test_a_table_of_bounds():
    data = pd.read_csv(TRAPS / "inspection_bounds.csv")
    y = hz.between(data.lower, data.upper.where(data.state == "F"), weight=data.units)
    assert 1 - hz.Hazard().fit(None, y).predict_survival(None, 400).item() == pytest.approx(0.02, abs=0.002)


def test_two_repairs_on_one_day_both_count():
    data = pd.read_csv(TRAPS / "same_day.csv")
    y = hz.events(data.stop, data.repair, start=data.start, id=data.unit)
    assert hz.nelson_aalen(y, 100).estimate.item() == pytest.approx(1.25)
    assert hz.predict(hz.Hazard().fit(None, y), None, 100).estimate.item() == pytest.approx(1.25, abs=0.05)


def test_leaving_on_day_0(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    life = np.where(rng.random(n) < 0.3, 0, np.ceil(rng.exponential(500, n)))
    model = hz.Hazard(draws=50).fit(None, ended(life, rng.integers(200, 1200, n)))
    table, truth = hz.predict(model, None, [1, 100], level=0.95), 0.7 * np.exp(-np.array([1, 100]) / 500)
    assert table.estimate.to_numpy() == pytest.approx(truth, abs=0.025)
    assert (table.upper - table.lower).between(0.02, 0.05).all()  # a binomial's is 0.033


@pytest.mark.parametrize("estimator", [hz.Hazard, hz.CoxHazard, hz.AdditiveHazard])
@pytest.mark.parametrize("kind", ["days", "exact", "covariate"])
def test_a_spike_on_day_365(estimator, kind, n=5000, seed=0):
    rng = np.random.default_rng(seed)
    life = rng.exponential(900, n) if kind == "exact" else np.ceil(rng.exponential(900, n))
    life[(life > 365) & (rng.random(n) < 0.7)] = 365
    X = pd.DataFrame({"x": rng.normal(size=n)}) if kind == "covariate" else None
    model = estimator().fit(X, ended(life, rng.integers(400, 1500, n)))
    times = np.array([300, 364, 365, 500])
    truth = np.exp(-times / 900) * np.where(times < 365, 1, 0.3)
    found = model.predict_survival(None if X is None else {"x": [0.0]}, times)[0]
    assert found == pytest.approx(truth, abs=0.02)


def test_monthly_plans_have_no_renewal_spike(n=20_000, seed=0):
    X, months, left = accounts(n, seed)
    model = hz.Hazard().fit(X, hz.events(months, left))
    assert "bunch" not in model.summary()
    annual, monthly = monthly_risk(model, pd.DataFrame({"plan": ["annual", "monthly"]}))
    assert monthly[:36] == pytest.approx(0.03, abs=0.005)
    assert annual[[11, 23, 35]] == pytest.approx(0.25, abs=0.03)
    assert annual[[10, 12, 34, 36]].max() < 0.005


def test_loans_mature_at_their_term(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    term, seen = rng.choice([36, 60], n), rng.integers(24, 90, n)
    ends = np.array([rng.geometric(0.004, n), rng.geometric(0.012, n), term - 0.5, seen + 0.25])
    months, cause = np.ceil(ends[:3].min(axis=0)).clip(max=seen).astype(int), ends.argmin(axis=0)
    loan = np.repeat(np.arange(n), months)
    month = np.concatenate([np.arange(1, last + 1) for last in months])
    state = np.where(
        month == months[loan], np.array(["default", "prepaid", "matured", "open"])[cause[loan]], "open"
    )
    y = hz.transitions(month, state, "open", start=month - 1, id=loan)
    model = hz.MultiState(draws=40).fit(pd.DataFrame({"term": term[loan]}), y)
    table = hz.predict(model, {"term": [36, 60]}, [12, 35, 36, 59, 60], level=0.95)
    table = table.set_index(["row", "time", "state"])
    staying = 0.996 * 0.988
    for row, last in enumerate((36, 60)):
        assert table.estimate[row, last - 1, "matured"] < 0.005
        assert table.estimate[row, last, "event-free"] < 0.005
        assert table.estimate[row, last, "matured"] == pytest.approx(staying ** (last - 1), abs=0.05)
        assert table.estimate[row, 12, "event-free"] == pytest.approx(staying**12, abs=0.025)
        assert table.upper[row, 12, "matured"] < 0.01
    early = table.xs(12, level="time")
    assert (early.upper - early.lower).max() < 0.07


def test_b10_of_units_inspected_on_their_own_schedules(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    life, gap = 40 * rng.weibull(2.5, n), rng.uniform(9, 15, n)
    lower, last = gap * (life // gap), gap * (60 // gap)
    y = hz.between(np.minimum(lower, last), np.where(life < last, lower + gap, np.nan))
    b10 = hz.quantiles(hz.Hazard(draws=50).fit(None, y), None, 0.1, level=0.95).iloc[0]
    assert b10.estimate == pytest.approx(16.3, abs=1)
    assert b10.lower < 16.3 < b10.upper < b10.lower + 3


def found_at_visits(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    visit, last = np.ceil(rng.exponential(20, n) / 6), rng.integers(4, 9, n)
    return hz.events(6 * np.minimum(visit, last) + rng.uniform(-0.25, 0.25, n), visit <= last)


def test_visits_every_six_months(n=2000, seed=0):
    model = hz.Hazard().fit(None, found_at_visits(n, seed))
    assert model.predict_hazard(None, np.arange(1, 40, 0.5))[0] == pytest.approx(0.05, abs=0.01)


def test_visits_lead_the_user_to_bounds(tmp_path):
    y = found_at_visits(400)
    with pytest.warns(hz.HazardryWarning, match=r"visits about 6 apart.*hz\.between.*--lower") as caught:
        model = hz.Hazard().fit(None, y)
    caution = str(caught[0].message)
    model.save(tmp_path / "model.hz")
    loaded = hz.load(tmp_path / "model.hz")
    assert "visits about 6 apart" in str(loaded.audit_) and caution in loaded.summary()
    page = hz.write_report(loaded, None, y, tmp_path / "report.html").read_text()
    assert page.index("hz.between") < page.index("<li>")


def test_visits_are_named_once_for_competing_risks():
    y = found_at_visits(400)
    state = np.where(y["event"], np.random.default_rng(1).choice(["a", "b"], 400), "none")
    with pytest.warns(hz.HazardryWarning, match="hz.between") as caught:
        model = hz.MultiState(hz.SplineHazard()).fit(None, hz.transitions(y["time"], state, "none"))
    assert len(caught) == 1 and "visits about 6 apart" in str(model.audit_)


@pytest.mark.parametrize("estimator", [hz.SplineHazard(), hz.CoxHazard(), hz.CoxHazard(baseline="step")])
def test_bunched_events_that_are_fitted_as_given_lead_to_bounds_too(estimator):
    rng = np.random.default_rng(0)
    life = 6 * np.ceil(rng.exponential(20, 400) / 6) + rng.uniform(-0.25, 0.25, 400)
    with pytest.warns(
        hz.HazardryWarning, match=r"about 6 apart, and were taken to have happened.*hz\.between"
    ):
        estimator.fit(None, ended(life, rng.uniform(12, 60, 400)))


def test_ordinary_times_get_no_word_of_visits():
    life = np.random.default_rng(0).exponential(20, 400)
    model = hz.SplineHazard().fit(None, ended(life, 48))
    assert "visits" not in f"{model.audit_} {model.summary()}"


@pytest.mark.parametrize(("rate", "spikes"), [(0.05, []), (0.1, []), (0.05, [12]), (0.05, [13])])
def test_the_first_month_after_a_jump_is_no_spike_unless_it_is_one(rate, spikes, n=3000):
    rng = np.random.default_rng(0)
    life = rng.exponential(1 / rate, n)
    life = np.ceil(np.where(life < 12, life, 12 + (life - 12) / 3))
    for month in spikes:
        life[(life > month) & (rng.random(n) < 0.25)] = month
    model = hz.SplineHazard().fit(pd.DataFrame({"g": rng.integers(2, size=n)}), ended(life, 36))
    assert model.model_.spike_times.tolist() == pytest.approx(spikes)
