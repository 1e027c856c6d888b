"""What a few subjects or days show: bursts in one level, rare levels, and terms that nobody outlasts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hazardry as hz
from hazardry.methods.aggregate.adjusted import AdjustedFit

pytestmark = pytest.mark.filterwarnings("ignore::hazardry.HazardryWarning")
DAYS = np.arange(1001.0)


def is_adjusted(model):
    return isinstance(model.model_.fit.fits[0], AdjustedFit)


def burst_cohort(n):
    """Plan b alone loses a third of its subjects in ten days."""
    rng = np.random.default_rng(0)
    plan = rng.integers(3, size=n)
    totals = DAYS / 1000 + np.outer([0, 0.4, 0], np.clip((DAYS - 400) / 10, 0, 1))
    target = rng.exponential(size=n)
    life = np.choose(plan, [np.interp(target, total, DAYS, right=np.inf) for total in totals])
    return pd.DataFrame({"plan": np.array(list("abc"))[plan]}), life, np.exp(-totals)


@pytest.mark.parametrize("inspected", [False, True])
def test_a_burst_in_one_level_stays_there_and_stays_sharp(inspected):
    X, life, truth = burst_cohort(9000)
    y = hz.events(np.minimum(life, 1000), life < 1000)
    if inspected:
        every = np.random.default_rng(1).uniform(100, 200, len(X))
        lower = np.floor(np.minimum(life, 1000) / every) * every
        seen = lower + every < 1000
        y = hz.between(lower, np.where(seen, lower + every, np.inf))
    times = [380, 430] if inspected else [380, 395, 415, 430]  # inspections blur its ends by some days
    found = hz.SplineHazard().fit(X, y).predict_survival(pd.DataFrame({"plan": list("abc")}), times)
    assert_allclose(found, truth[:, times], atol=0.03)


@pytest.fixture(scope="module")
def rare_site():
    """One site of 60 has five times the hazard, but its subjects are young, so its crude rate is ordinary."""
    rng = np.random.default_rng(0)
    site = np.r_[np.full(25, 60), rng.integers(60, size=1500)]
    age = np.where(site == 60, rng.normal(-1.2, 0.2, len(site)), rng.normal(size=len(site)))
    life = rng.exponential(size=len(site)) / np.exp(age + np.log(5) * (site == 60))
    X = pd.DataFrame({"site": np.char.add("s", site.astype(str)), "age": age})
    return X, hz.Hazard(draws=40).fit(X, hz.events(np.minimum(life, 2), life < 2))


def test_a_rare_level_keeps_an_effect_that_other_covariates_hide(rare_site):
    X, model = rare_site
    rows = pd.DataFrame({"site": ["s60", "s1", "s2"], "age": -1.2})
    totals = model.predict_cumulative_hazard(rows, [1.0])[:, 0]
    assert totals == pytest.approx(np.exp(-1.2) * np.array([5, 1, 1]), rel=0.35)
    drawn = [
        each.cumulative(model.model_.encoding.encode(X[:1]), np.ones(1)) for each in model.model_.replicates()
    ]
    assert 0.15 < np.std(np.log(drawn)) < 0.45  # about 23 events alone give 0.21


def test_an_adjusted_hazard_integrates_and_is_saved(rare_site, tmp_path):
    X, model = rare_site
    assert is_adjusted(model)
    edges = np.linspace(0, 2, 20_001)
    area = np.cumsum(model.predict_hazard(X[20:30], edges[1:] - 5e-5), axis=1) * 1e-4
    assert_allclose(
        area[:, 999::1000], model.predict_cumulative_hazard(X[20:30], edges[1000::1000]), rtol=2e-3
    )
    model.save(tmp_path / "model.hz")
    assert_allclose(hz.load(tmp_path / "model.hz").predict_survival(X, [1]), model.predict_survival(X, [1]))


@pytest.mark.parametrize(("step", "left"), [(1e-9, 3), (1.0, 3), (30.0, 4)])
def test_a_term_that_nobody_outlasts_is_certain_though_few_reach_it(step, left):
    rng = np.random.default_rng(0)
    plan = np.repeat(["loan", "open"], [12, 30])
    life = np.r_[rng.uniform(0, 600, 12 - left), np.full(left, 720), rng.exponential(900, 30)]
    stop = np.minimum(np.ceil(life / step) * step, 990)
    model = hz.Hazard().fit(pd.DataFrame({"plan": plan}), hz.events(stop, life < 990))
    loan, other = model.predict_survival(pd.DataFrame({"plan": ["loan", "open"]}), [690, 721])
    assert loan[0] > left / 12 - 0.1
    assert loan[1] < 0.02
    assert other[1] > 0.3


def test_a_spike_is_found_when_its_neighbours_are_other_spikes():
    times = np.r_[58.77, np.repeat([90.0, 180, 360, 510], [19, 33, 20, 20]), 137.441, 737.8171, 984.43, 999.6]
    y = hz.events(np.r_[times, np.linspace(50.123, 1080, 60)], np.arange(len(times) + 60) < len(times))
    assert_allclose(hz.SplineHazard().fit(None, y).model_.spike_times, [90, 180, 360, 510])


def test_groups_that_do_not_differ_are_seldom_adjusted():
    def adjusted(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {"site": rng.choice(list("abcdefghijklmnopqrst"), 150), "flag": rng.random(150) < 0.3}
        )
        life = rng.exponential(size=150)
        return is_adjusted(hz.Hazard().fit(X, hz.events(np.minimum(life, 1), life < 1)))

    assert sum(map(adjusted, range(10))) <= 2


def test_a_small_group_with_no_part_in_a_spike_is_spared_it():
    risks = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        plan = np.resize(list("abcd"), 100)
        life = np.ceil(rng.exponential(40, 100))
        life = np.where((plan != "a") & (rng.random(100) < 0.3), np.minimum(life, 3), life)
        model = hz.Hazard().fit({"plan": plan}, hz.events(np.minimum(life, 30), life <= 30))
        risks.append(1 - model.predict_survival({"plan": ["a"]}, 3, given=2).item())
    assert np.median(risks) < 0.07  # it is 0.025, and 0.32 in the other plans


def test_ties_that_hold_most_events_are_spikes_where_other_times_are_exact():
    rng, ties = np.random.default_rng(0), np.repeat([180.0, 360, 540, 720, 900], [9, 5, 5, 4, 4])
    times = np.r_[ties, rng.uniform(910, 1000, 2), rng.uniform(100, 1000, 12)]
    model = hz.Hazard().fit(None, hz.events(times, np.arange(41) < 29))
    assert model.model_.spike_times.tolist() == pytest.approx([180, 360, 540, 720, 900])


def test_early_failures_and_renewals_are_no_schedule_of_visits():
    rng = np.random.default_rng(0)
    times = np.r_[rng.uniform(5, 60, 24), np.repeat([360.0, 720, 1080], 4)]
    model = hz.SplineHazard().fit(None, hz.events(times, np.ones(36)))
    assert model.predict_survival(None, 15).item() == pytest.approx(np.mean(times > 15), abs=0.12)
