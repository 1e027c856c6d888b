"""The bases against their definitions, the exposure sums against R, and the clipped integral."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import pywt
from numpy.polynomial import Polynomial as Power
from scipy.special import eval_laguerre
from support import reference_cases, reference_data

from hazardry.methods.projection import bases
from hazardry.methods.projection.clipped import positive_integral
from hazardry.methods.projection.contrast import nested_models
from hazardry.methods.projection.moments import MomentGrid, contract
from hazardry.methods.projection.piecewise import Piecewise

U = (np.arange(500) + 0.37) / 500


def assert_spans(space, functions, points=U, tolerance=1e-8):
    values = space(points)
    assert np.linalg.matrix_rank(values) == len(space)
    fitted = values @ np.linalg.lstsq(values, functions)[0]
    np.testing.assert_allclose(fitted, functions, atol=tolerance)


def test_bases_span_what_their_definitions_say():
    powers = U[:, None] ** np.arange(8)
    assert_spans(bases.Histogram().space(5), np.eye(5)[(U * 5).astype(int)])
    assert_spans(bases.Polynomial().space(8), powers)
    assert_spans(bases.Polynomial().space(10), np.c_[powers[:, :5], powers[:, :5] * (U[:, None] > 0.5)])
    assert_spans(bases.Trigonometric().space(16), np.cos(np.pi * np.outer(U, np.arange(16))))
    knots = np.array([0.25, 0.5, 0.75])
    assert_spans(bases.Spline().space(7), np.c_[powers[:, :4], np.maximum(U[:, None] - knots, 0) ** 3])
    s = U[:, None] / 0.3
    assert_spans(bases.Laguerre(0.3).space(9), eval_laguerre(np.arange(9), 2 * s) * np.exp(-s))


def test_wavelets_are_nested_and_match_pywavelets():
    basis, points = bases.Wavelet(), np.arange(65) / 64
    assert_spans(basis.space(10), np.c_[basis.space(6)(U), U, U**0])
    _, wavelet, places = pywt.Wavelet("db2").wavefun(level=16)
    assert_spans(basis.space(10), np.interp(4 * points, places, wavelet), points, tolerance=0.01)


@pytest.mark.parametrize("centre", [0.1, 0.5])
@pytest.mark.parametrize("name", bases.BASES)
def test_a_family_is_nested_function_by_function(name, centre):
    basis = bases.BASES[name](centre)
    for small, large in pairwise(basis.ladder):
        assert len(basis.space(large)) == large
        if basis.family(small) == basis.family(large):
            np.testing.assert_allclose(basis.space(large)(U)[:, :small], basis.space(small)(U), atol=1e-7)


RATE_CASES = {  # start, stop, event, group
    "veteran": lambda d: (0 * d.time, d.time, d.status, pd.cut(d.karno, [0, 40, 70, 100], labels=False)),
    "gbsg": lambda d: (0 * d.rfstime, d.rfstime, d.status, pd.cut(d.nodes, [0, 3, 9, 60], labels=False)),
    "channing": lambda d: (d.ageentry, d.age, d.death * (d.age > d.ageentry), d.gender - 1),
    "heart": lambda d: (d.start, d.stop, d.event, d.transplant),
    "cgd": lambda d: (d.tstart, d.tstop, d.status, d.treat != "placebo"),
}


@pytest.mark.parametrize("case", reference_cases("occurrence_exposure"))
def test_exposure_and_events_match_r(case):
    values, name = reference_cases()[case], case.removesuffix("_rates")
    start, stop, event, group = (np.array(c, float) for c in RATE_CASES[name](reference_data(name)))
    edges = np.array(values["time_breaks"], float), np.arange(len(values["groups"]) + 1) - 0.5
    cells = [Piecewise(axis, np.eye(len(axis) - 1)[:, None, :]) for axis in edges]
    grid = MomentGrid.refining([[space] for space in cells])
    net, events = grid.moments(start, np.array([stop, group]), event == 1, np.ones(len(stop)))
    indicators = [space(nodes) for space, nodes in zip(cells, grid.nodes, strict=True)]
    np.testing.assert_allclose(contract(grid.exposure_weights(net), indicators), values["exposure"], 1e-10)
    np.testing.assert_allclose(contract(grid.event_weights(events), indicators), values["events"], atol=1e-9)


@pytest.mark.parametrize("degree", range(12))
def test_clipped_integral_of_polynomials_with_known_roots(degree):
    rng = np.random.default_rng(degree)
    for _ in range(20):
        roots = rng.uniform(-0.2, 1.2, degree).round(rng.choice([1, 8]))  # rounding makes repeated roots
        f = rng.choice([-1, 1]) * 3.0**degree * (Power.fromroots(roots) if degree else Power([1]))
        space = Piecewise.through(lambda u, f=f: f(u)[:, None], np.array([0, 0.3, 1]), degree + 1)
        points = np.r_[0, np.sort(rng.random(5)), 1]
        cuts = np.union1d(points, roots.clip(0, 1))
        areas = np.r_[0, np.cumsum(np.maximum(np.diff(f.integ()(cuts)), 0))]
        result = positive_integral(space, np.ones((1, 1)), points)[0]
        np.testing.assert_allclose(result, areas[np.isin(cuts, points)], rtol=1e-8, atol=1e-8)


def test_nested_models_stop_at_a_redundant_function():
    rng = np.random.default_rng(0)
    design, events = rng.normal(size=(30, 6)), rng.normal(size=(9, 6))
    design[:, 4] = design[:, 0] - design[:, 2]
    G, u, V = design.T @ design, events.sum(axis=0), events.T @ events
    nested = nested_models(G, u, V)
    inverse = np.linalg.inv(G[:4, :4])
    assert len(nested.gain) == 4
    assert nested.gain[3] == pytest.approx(u[:4] @ inverse @ u[:4])
    assert nested.trace[3] == pytest.approx(np.trace(inverse @ V[:4, :4]))
    assert nested.spread[3] == pytest.approx(np.trace(inverse @ V[:4, :4] @ inverse))
