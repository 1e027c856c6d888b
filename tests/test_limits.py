"""Each limit refuses before the work that it guards. Model files are in test_storage."""

import sys

import numpy as np
import pandas as pd
import pytest
from make_models import MODELS, NEW

import hazardry as hz
from hazardry import limits

RNG = np.random.default_rng(0)
Y = hz.events(RNG.exponential(size=1200), np.ones(1200))


def numbers(columns, rows=1200):
    return np.random.default_rng(1).random((rows, columns))


def levels(count):
    return pd.DataFrame({"g": [f"level {k % count}" for k in range(len(Y))]})


def saved(name):
    return hz.load(MODELS / f"{name}.hz")


def grid(count):
    return np.linspace(0, 1, count)


def projection(X=None, **settings):
    return hz.ProjectionHazard(**settings).fit(X, Y)


MANY = NEW.iloc[np.zeros(10_000, dtype=int)]
# From each limit to calls that take a size just past it.
PAST = {
    "COVARIATES": [lambda n: hz.Hazard().fit(numbers(n, 3), Y[:3])],
    "CATEGORY_LEVELS": [
        lambda n: hz.Hazard().fit({"g": [f"a{k}" for k in range(n)] * 2}, np.resize(Y, 2 * n))
    ],
    "STATES": [
        lambda n: hz.MultiState().fit(None, hz.transitions(Y["time"], levels(n - 1).g, [])),
        lambda n: hz.aalen_johansen(hz.transitions(Y["time"], levels(n - 1).g, [])),
    ],
    "FORECAST_GROUPS": [
        lambda n: hz.forecast(saved("cox"), MANY[:n], 0, 1, by=np.arange(n), extrapolate=True)
    ],
    "DRAWS": [lambda n: hz.Hazard(draws=n).fit(None, Y)],
    "PREDICTION_CELLS": [
        lambda n: saved("cox").predict_survival(MANY, grid(n // len(MANY) + 1)),
        lambda n: saved("cox-dirichlet").predict_prior_survival(MANY, grid(n // len(MANY) + 1)),
        lambda n: saved("cox-dirichlet").sample_survival(MANY, grid(n // len(MANY) // 3 + 1)),
    ],
    "ANSWER_CELLS": [
        lambda n: hz.predict(saved("cox"), MANY, grid(n // len(MANY) + 1)),
        lambda n: saved("multi-state").state_probabilities(MANY, grid(n // len(MANY) // 3 + 1)),
    ],
    "LINEAR_COLUMNS": [
        lambda n: hz.CoxHazard().fit(numbers(n, 20), Y[:20]),
        lambda n: hz.AdditiveHazard(penalty=None).fit(numbers(n, 20), Y[:20]),
    ],
    "DIRICHLET_COLUMNS": [lambda n: hz.CoxDirichlet().fit(numbers(n, 20), Y[:20])],
    "PROJECTION_COVARIATES": [lambda n: projection(numbers(n))],
    "PROJECTION_LEVELS": [lambda n: projection(levels(n))],
    "PROJECTION_DIMENSION": [lambda n: projection(numbers(1), dimensions=(n // 32 + 1, 32))],
    "PROJECTION_AXIS_DIMENSION": [lambda n: projection(basis="histogram", dimensions=[n])],
    "PROJECTION_COSINE_DIMENSION": [lambda n: projection(basis="trigonometric", dimensions=[n])],
    "PROJECTION_LAGUERRE_DIMENSION": [lambda n: projection(basis="laguerre", dimensions=[n])],
    "FACE_EVENTS": [lambda n: hz.face_density(None, np.ones(n))],
    "FACE_SUBJECTS": [lambda n: hz.face_density(None, np.ones(n), np.arange(n) == 0)],
}


@pytest.mark.parametrize(("name", "call"), [(name, call) for name, calls in PAST.items() for call in calls])
def test_past_a_limit_is_an_error_that_states_it(name, call):
    limit = getattr(limits, name)
    with pytest.raises(hz.InputError, match=rf"\b{limit:,}\b"):
        call(limit + 1)


def test_the_lasso_stops_at_its_limit(monkeypatch):
    X = numbers(8)
    y = hz.events(Y["time"] / (0.05 + (X**4).sum(axis=1)), Y["event"])
    assert np.count_nonzero(hz.AdditiveHazard().fit(X, y).coef_) > 5
    monkeypatch.setattr(limits, "LASSO_COLUMNS", 3)
    assert np.count_nonzero(hz.AdditiveHazard().fit(X, y).coef_) <= 3


def test_a_projection_with_too_many_sums_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "PROJECTION_MOMENTS", 100_000)  # the other limits usually come first
    with pytest.raises(hz.InputError, match="limit of 100,000"):
        projection(numbers(3), basis="spline", dimensions=(6, 6, 6, 6))


def test_every_limit_is_tested():
    elsewhere = {"LASSO_COLUMNS", "PROJECTION_MOMENTS", "MODEL_FILE_BYTES", "MODEL_DESCRIPTION_BYTES"}
    assert {name for name in vars(limits) if name.isupper()} == PAST.keys() | elsewhere


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("sympy", "sympy", lambda: hz.face_density(None, [1.0])),
        (
            "distributed",
            "dask",
            lambda: hz.scan(
                hz.datasets.veteran_path(), time="time", event="status", scheduler="no-such-protocol://"
            ),
        ),
    ],
)
def test_a_missing_extra_names_its_install_command(monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install .*\[{extra}\]"):
        call()
