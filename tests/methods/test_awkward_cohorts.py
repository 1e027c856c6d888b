"""The default against the known truth of cohorts that mix spikes, coarse times, repeats and odd values."""

import numpy as np
import pytest

import hazardry as hz
from benchmarks.awkward_cohorts import awkward_cohort, worst_miss


@pytest.mark.filterwarnings("ignore::hazardry.HazardryWarning")
@pytest.mark.parametrize("seed", range(16))
def test_each_main_group_is_near_its_true_survival(seed):
    cohort = awkward_cohort(seed, n=1500)
    miss, where = worst_miss(cohort, hz.Hazard().fit(cohort.X, cohort.y))
    assert miss <= 1, (cohort.features, where)


@pytest.mark.filterwarnings("ignore::hazardry.HazardryWarning")
def test_the_yardstick_catches_a_model_that_ignores_the_covariates():
    cohort = awkward_cohort(0, n=1500)
    shuffled = cohort.X.sample(frac=1, random_state=0).reset_index(drop=True)
    assert worst_miss(cohort, hz.SplineHazard().fit(shuffled, cohort.y))[0] > 1


def test_events_before_the_first_inspection_are_not_capped_by_the_later_hazard():
    rng = np.random.default_rng(0)
    life = np.where(rng.random(600) < 0.5, rng.exponential(5, 600), rng.exponential(20_000, 600))
    every = rng.uniform(70, 130, 600)
    upper = np.ceil(life / every) * every
    y = hz.between(np.minimum(upper - every, 1000), np.where(upper - every < 1000, upper, np.inf))
    survival = hz.SplineHazard().fit(None, y).predict_survival(None, [130, 500])
    assert survival[0] == pytest.approx(0.5 * np.exp(-np.array([130, 500]) / 20_000), abs=0.05)


def test_spikes_among_a_few_lone_events_are_not_taken_for_visits():
    times = np.r_[np.zeros(7), 272.83, np.full(16, 420.0), 834.2, 1080.0]
    survival = hz.Hazard().fit(None, hz.events(times, times < 1080)).predict_survival(None, [419, 420])
    assert survival[0] == pytest.approx([18 / 26, 2 / 26], abs=0.08)


@pytest.mark.parametrize("first", [0.0, 1e-7])
@pytest.mark.parametrize("estimator", [hz.SplineHazard(), hz.CoxHazard()], ids=repr)
def test_a_spike_at_the_start_keeps_its_size_however_close_the_other_times_lie(estimator, first):
    rng = np.random.default_rng(0)
    life = np.where(rng.random(8000) < 0.4, first, 1000 * rng.weibull(0.5, 8000))
    model = estimator.fit(None, hz.events(np.minimum(life, 1000), life < 1000))
    assert model.predict_survival(None, [1]).item() == pytest.approx(np.mean(life > 1), abs=0.01)


def test_same_day_events_leave_the_first_month_its_own_rate():
    rng = np.random.default_rng(0)
    life = np.where(rng.random(20_000) < 0.1, 0, np.ceil(30 * rng.weibull(0.4, 20_000)))
    model = hz.SplineHazard().fit(None, hz.events(np.minimum(life, 36), life <= 36))
    assert model.predict_survival(None, [1]).item() == pytest.approx(np.mean(life > 1), abs=0.005)
