"""Far and rare groups keep the effects that the data show."""

import numpy as np
import pandas as pd
import pytest

import hazardry as hz


def fitted(X, rate, rng):
    life, end = rng.exponential(1 / rate), rng.uniform(1, 6, len(X))
    return hz.Hazard().fit(X, hz.events(np.minimum(life, end), life <= end))


@pytest.mark.parametrize("far", [500, 99_999])
def test_a_far_dose_that_many_share_is_a_group(far, n=3000, seed=0):
    rng = np.random.default_rng(seed)
    dose = np.where(rng.random(n) < 0.1, far, rng.integers(30, size=n))
    model = fitted(pd.DataFrame({"dose": dose}), np.where(dose == far, 2, 0.2), rng)
    found = model.predict_survival({"dose": [0, 29, far]}, 1)[:, 0]
    assert found == pytest.approx([0.82, 0.82, 0.14], abs=0.04)


def test_a_rare_level_keeps_a_large_effect(n=5000, seed=0):
    rng = np.random.default_rng(seed)
    site = np.r_[np.full(15, 60), rng.integers(60, size=n - 15)]
    model = fitted(pd.DataFrame({"site": [f"s{k}" for k in site]}), np.where(site == 60, 5, 0.1), rng)
    survival = model.predict_survival({"site": [f"s{k}" for k in range(61)]}, 1)[:, 0]
    # Fifteen events tell a rate to within a factor of 1.7, which takes the true 0.007 to 0.05.
    assert survival[60] < 0.05
    assert survival[:60] == pytest.approx(np.exp(-0.1), abs=0.04)
