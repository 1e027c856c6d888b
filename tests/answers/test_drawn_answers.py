"""Draws that are read together, on shared rows, give what each gives alone."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import hazardry as hz
from hazardry.methods.aggregate.adjusted import AdjustedFit, Adjustment, Group
from hazardry.model.process import ask

ESTIMATORS = (
    "Hazard",
    "BoostedHazard",
    "NeuralHazard",
    "SingleIndexHazard",
    "AcceleratedHazard",
    "CoxHazard",
)
GIVEN = np.linspace(0.0, 1.2, 7)
QUESTIONS = (
    ("survival", {"times": [0.9, 0.0, 0.2, 9.0]}),
    ("hazard", {"times": [0.9, 0.2, 9.0]}),
    ("risk", {"times": [1.3, 9.0], "given": GIVEN}),
    ("cumulative_hazard", {"horizon": [0.1, 1.0], "given": GIVEN}),
    ("hazard", {"horizon": [0.1, 1.0], "given": GIVEN}),
)


@cache
def fitted(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(400), "b": rng.random(400), "c": rng.choice(["u", "v", "w"], 400)})
    life = rng.exponential(size=400) / np.exp(X.a + 2 * (X.a > 0.5) * (X.b > 0.5) - (X.c == "u"))
    return getattr(hz, name)(draws=6).fit(X, hz.events(np.minimum(life, 1.5), life < 1.5)).model_


def awkward_rows(model):
    """Inside the ranges, past one or both, missing, and of an unseen level."""
    X = pd.DataFrame({"a": [0.1, 0.7, 1.4, -0.3, 0.6, 1.2, 0.9], "b": [0.8, 0.9, 0.2, 1.5, 0.4, 0.6, 0.1]})
    return model.encoding.with_unseen("average").encode(X.assign(c=list("uvwuzzv")))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_draws_read_together_are_the_draws_read_in_turn(name):
    model = fitted(name)
    x = awkward_rows(model)
    for what, options in QUESTIONS:
        question = ask(model, len(x), what, **{"times": None} | options, extrapolate=True)
        in_turn = np.array([each.answer(question, x) for each in model.replicates()])
        assert np.ptp(in_turn, axis=0).max() > 0
        np.testing.assert_allclose(model.drawn_answers(question, x), in_turn, rtol=1e-9)


def test_an_adjusted_fit_integrates_its_hazard_at_each_rows_own_times():
    model = fitted("SingleIndexHazard")
    edges, x = np.linspace(0, 1.5, 7), awkward_rows(model)[[0, 1, 6]]
    changes = [
        Adjustment(Group(0, 0.5), np.arange(6) < 2, log_factor=0.7),
        Adjustment(Group(1, 0.5), np.arange(6) % 3 == 1, log_factor=-0.4, mass=0.3),
    ]
    fit, own = AdjustedFit.of(model.fit, edges, changes), np.array([[1.4, 0.3], [0.45, 1.1], [0.1, 0.6]])
    grid = (np.arange(30_000) + 0.5) / 20_000
    early, marked = grid < 0.5, (grid // 0.25) % 3 == 1
    first, second = x[:, :1] > 0.5, x[:, 1:2] > 0.5
    factors = np.exp(0.7 * first * early - 0.4 * second * marked)
    hazard = model.fit.hazard(x, grid) * factors + 0.3 / 0.25 * second * marked
    np.testing.assert_allclose(fit.hazard(x, grid), hazard)
    expected = (hazard[:, None] * (grid < own[:, :, None])).sum(axis=2) / 20_000
    np.testing.assert_allclose(fit.at_own_times(x, own, cumulative=True), expected, rtol=1e-3)
    np.testing.assert_allclose(fit.cumulative(x, own[1])[1], expected[1], rtol=1e-3)
