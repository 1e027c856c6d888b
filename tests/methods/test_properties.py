"""Every estimator's result rules, on random small and awkward data sets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import ESTIMATORS, outcome

import hazardry as hz

TROUBLES = ["ties", "late entry", "weights", "missing values", "rare level", "heavy censoring", "skew"]
VARIANTS = [
    *((name, {}) for name in ESTIMATORS),
    ("CoxHazard", {"baseline": "step"}),
    ("AdditiveHazard", {"penalty": None}),
]


def awkward_cohort(rows, troubles, seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 2, rows) if "skew" in troubles else rng.normal(size=rows)
    start = rng.uniform(0, 1.5, rows) if "late entry" in troubles else np.zeros(rows)
    stop = start + rng.exponential(size=rows) * np.exp(-np.tanh(x))
    if "ties" in troubles:
        start, stop = np.floor(2 * start) / 2, np.ceil(2 * stop) / 2
    event = rng.random(rows) < (0.15 if "heavy censoring" in troubles else 0.75)
    event[0] = True
    g = rng.choice(["a", "b"], rows).astype(object)
    if "rare level" in troubles:
        g[-1] = "rare"
    if "missing values" in troubles:
        x[rng.random(rows) < 0.25], g[rng.random(rows) < 0.1] = np.nan, None
    weight = np.ones(rows)
    if "weights" in troubles:
        weight = rng.integers(1, 5, rows) if seed % 2 else rng.lognormal(size=rows)
    columns = {"x": x, "g": g, "start": start, "stop": stop, "event": event, "weight": weight}
    return pd.DataFrame(columns).assign(id=np.arange(rows))


def check_rules(name, options, frame, time_unit, x_unit):
    def fit(data):
        weight = None if name == "CoxDirichlet" else data.weight
        kind = "frequency" if weight is not None and (weight % 1 == 0).all() else None
        return getattr(hz, name)(**options).fit(
            data[["x", "g"]], outcome(data, weight=weight, weight_kind=kind)
        )

    model, first, last = fit(frame), frame.start.min(), frame.stop.max()
    times = first + (last - first) * np.r_[0, np.sqrt(np.linspace(0.0007, 0.993, 23)), 1]
    later = np.r_[times, 2 * last]
    hazard = model.predict_hazard(frame, later, extrapolate=True)
    total = model.predict_cumulative_hazard(frame, later, extrapolate=True)
    assert np.isfinite(hazard).all() and (hazard >= 0).all()
    assert np.isfinite(total).all() and (np.abs(total[:, 0]) < 1e-12).all() and total[:, -2].max() > 0
    assert (np.diff(total) >= -1e-9 * total[:, 1:]).all()
    assert np.isfinite(model.score(frame, outcome(frame)))

    survival = model.predict_survival(frame, times)
    np.testing.assert_allclose(survival, np.exp(-total[:, :-1]), atol=1e-9)
    np.testing.assert_allclose(
        model.predict_survival(frame[2:3], times[::-5]), survival[2:3, ::-5], atol=1e-9
    )

    other = frame.assign(start=frame.start * time_unit, stop=frame.stop * time_unit, x=frame.x * x_unit)
    again = fit(other[::-1]).predict_survival(other, times * time_unit)
    np.testing.assert_allclose(again, survival, atol=1e-4, err_msg="row order and units")


@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
@settings(max_examples=10, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(
    rows=st.integers(5, 80),
    troubles=st.sets(st.sampled_from(TROUBLES), min_size=2),
    seed=st.integers(0, 10**6),
    time_unit=st.sampled_from([1e-9, 365.25, 1e9]),
    x_unit=st.sampled_from([1e-12, 2.54, 1e12]),
)
def test_result_rules(name, options, rows, troubles, seed, time_unit, x_unit):
    check_rules(name, options, awkward_cohort(rows, troubles, seed), time_unit, x_unit)


def test_a_newton_step_that_overshoots_before_a_screen():
    check_rules(
        "SingleIndexHazard", {}, awkward_cohort(71, ["weights", "rare level", "skew"], 119), 365.25, 2.54
    )
