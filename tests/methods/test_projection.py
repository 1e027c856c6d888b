"""The projection estimator against the formulas, evaluated row by row, and against known hazards."""

from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.legendre import leggauss
from support import cohort, outcome, recurrent_cohort

import hazardry as hz
from hazardry.data import chunks
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.fitting.workspace import Workspace
from hazardry.methods.projection.axes import axes_of
from hazardry.methods.projection.bases import BASES
from hazardry.methods.projection.sums import TensorPlan, TensorSums

POINTS, WEIGHTS = leggauss(16)


def histories(n=60, seed=0):
    """Late entry, gaps, recurrent events, a covariate that changes, weights and clusters."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in range(n):
        z, weight = rng.random(), rng.integers(1, 4)
        for start, stop in pairwise(np.sort(rng.uniform(3, 9, rng.integers(2, 7)))):
            event = rng.random() < 0.7
            rows.append((subject, start, stop - 0.01 * (stop - start), event, rng.random(), z, weight))
    frame = pd.DataFrame(rows, columns=["id", "start", "stop", "event", "x", "z", "weight"])
    return frame.assign(cluster=frame.id % 17)


def source_of(X, y):
    return prepare(as_partitions(X, y), "indicator")


def row_terms(fit, frame, columns):
    """For each row, b at its event, and the integral of b b' over its time at risk, in the user's units."""
    time, x = fit.spaces[0], frame[columns].to_numpy()
    factors = [space(scale(x)) for space, scale in zip(fit.spaces[1:], fit.scales, strict=True)]
    edges = fit.origin + fit.span * time.edges
    events, grams = [], []
    for i, row in enumerate(frame.itertuples()):
        phi = reduce(np.kron, [factor[i] for factor in factors], np.ones(1))
        cuts = np.unique(np.clip(edges, row.start, row.stop))
        half = np.diff(cuts)[:, None] / 2
        psi = time(((cuts[:-1, None] + half * (POINTS + 1)).ravel() - fit.origin) / fit.span)
        grams.append(np.kron((psi.T * (half * WEIGHTS).ravel()) @ psi, np.outer(phi, phi)))
        events.append(row.event * np.kron(time(np.array([(row.stop - fit.origin) / fit.span]))[0], phi))
    return np.array(events), np.array(grams)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("dimensions", [(10,), (5, 9), (3, 2, 5)])
def test_sums_estimate_and_penalty_equal_the_formulas(basis, dimensions):
    frame, columns = histories(), ["x", "z"][: len(dimensions) - 1]
    X, y = frame[columns] if columns else None, outcome(frame, weight=frame.weight, weight_kind="frequency")
    model = hz.ProjectionHazard(basis, dimensions=dimensions, k0=2).fit(X, y)
    fit, weight = model.model_.fit, frame.weight.to_numpy()
    events, grams = row_terms(fit, frame, columns)
    G, u = np.tensordot(weight, grams, 1), weight @ events
    a = np.linalg.solve(G, u)

    # The sums come from a grid that serves larger models too.
    source = source_of(X, y)
    models = [dimensions, tuple(d + 1 for d in dimensions)]
    sums = TensorSums.of(
        source, TensorPlan.serving(models, *axes_of(source, fit.columns, basis), source.facts)
    )
    np.testing.assert_allclose(sums.gram(dimensions) * fit.span, G, atol=1e-8)
    np.testing.assert_allclose(sums.event_sums(dimensions), u, atol=1e-8)
    V = (events.T * weight) @ events
    np.testing.assert_allclose(sums.event_products(dimensions, dimensions), V, atol=1e-8)

    hazards = model.predict_hazard(X, frame.stop)
    at_stops = (hazards.diagonal() if columns else hazards[0]) * frame.event
    np.testing.assert_allclose(at_stops, np.maximum(events @ a, 0), rtol=1e-8, atol=1e-8)
    scores = pd.DataFrame(events - grams @ a).groupby(frame.id).sum().to_numpy()
    frequency = frame.groupby("id").weight.first().to_numpy()
    trace = np.trace(np.linalg.solve(G, (scores.T * frequency) @ scores))
    expected = np.array([-u @ a, 2 * trace]) / frequency.sum()
    np.testing.assert_allclose(model.selection_[["contrast", "penalty"]].iloc[0], expected, rtol=1e-8)


@pytest.mark.parametrize("basis", BASES)
def test_each_row_of_the_table_is_that_model_fitted_alone(basis):
    frame = cohort(400, late=True)
    X, y = frame[["x"]], outcome(frame, weight=1 + frame.id % 2, weight_kind="frequency")
    model = hz.ProjectionHazard(basis).fit(X, y)
    table = model.selection_
    assert table.dimensions[table.criterion.idxmin()] == model.dimensions_
    assert table.chosen.sum() == 1 and len(table) > 8
    for row in table.iloc[:: len(table) // 4].itertuples():
        alone = hz.ProjectionHazard(basis, dimensions=row.dimensions).fit(X, y).selection_.iloc[0]
        assert (alone.contrast, alone.penalty) == pytest.approx((row.contrast, row.penalty), rel=1e-8)


def test_three_covariates_match_plain_powers():
    frame = histories().assign(v=lambda d: np.cos(d.id))
    X = frame[["x", "z", "v"]]
    model = hz.ProjectionHazard(dimensions=(2, 3, 2, 2)).fit(X, outcome(frame))
    phi = np.array([reduce(np.kron, [[1, x, x * x], [1, z], [1, v]]) for x, z, v in X.to_numpy()])
    powers = np.array([[1, 2], [2, 3]])
    G = sum(
        np.kron((row.stop**powers - row.start**powers) / powers, np.outer(f, f))
        for row, f in zip(frame.itertuples(), phi, strict=True)
    )
    u = np.r_[frame.event.to_numpy() @ phi, (frame.event * frame.stop).to_numpy() @ phi]
    expected = np.maximum(np.c_[phi, 5 * phi] @ np.linalg.solve(G, u), 0)
    np.testing.assert_allclose(model.predict_hazard(X, [5])[:, 0], expected, atol=1e-8)


def test_histogram_cells_are_events_over_exposure():
    frame = histories().assign(x=lambda d: np.floor(d.x * 7))  # 0 to 6, so values lie on the edges
    model = hz.ProjectionHazard("histogram", dimensions=(5, 3))
    model.fit(frame[["x"]], outcome(frame, weight=frame.weight, weight_kind="frequency"))
    for left, right in pairwise(np.linspace(frame.start.min(), frame.stop.max(), 6)):
        for values in ([0, 1], [2, 3], [4, 5, 6]):
            rows = frame[frame.x.isin(values)]
            exposure = rows.weight @ (rows.stop.clip(left, right) - rows.start.clip(left, right))
            events = rows.weight @ (rows.event & (rows.stop > left) & (rows.stop <= right))
            hazard = model.predict_hazard(pd.DataFrame({"x": values}), [(left + right) / 2, right])
            np.testing.assert_allclose(hazard, events / exposure, rtol=1e-8)


def test_histogram_penalties_have_their_closed_forms():
    frame = cohort()
    y, edges = hz.events(frame.stop, frame.event), np.linspace(0, frame.stop.max(), 4)
    exposure = np.diff(np.minimum(frame.stop.to_numpy()[:, None], edges).sum(axis=0))
    rates = np.histogram(frame.stop[frame.event], edges)[0] / exposure
    trace = hz.ProjectionHazard("histogram", "trace", 2.5, (3,)).fit(None, y).selection_
    assert trace.penalty[0] == pytest.approx(2.5 * rates.sum() / 300, rel=1e-8)
    sup = hz.ProjectionHazard("histogram", "sup", dimensions=(2,)).fit(None, y)
    highest = sup.predict_hazard(None, np.linspace(0, sup.audit_.thin_after, 50)).max()
    assert sup.selection_.penalty[0] == pytest.approx(2 * highest * 2 / 300, rel=1e-8)


@pytest.mark.parametrize("fractional", [False, True])
def test_clusters_sum_scores_before_squaring(fractional, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_ROWS", 25)  # so that clusters straddle blocks
    frame = histories()
    weight = frame.weight.to_numpy() * (0.37 if fractional else 1)
    y = outcome(frame, weight=weight, weight_kind=None if fractional else "frequency", cluster=frame.cluster)
    model = hz.ProjectionHazard(dimensions=(3, 2), k0=1).fit(frame[["x"]], y)
    events, grams = row_terms(model.model_.fit, frame, ["x"])
    G = np.tensordot(weight, grams, 1)
    residuals = (events - grams @ np.linalg.solve(G, weight @ events)) * weight[:, None]
    scores = pd.DataFrame(residuals).groupby(frame.cluster).sum().to_numpy()
    subjects = weight[~frame.id.duplicated()].sum()
    expected = np.trace(np.linalg.solve(G, scores.T @ scores)) / subjects
    assert model.selection_.penalty[0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("basis", BASES)
def test_cumulative_hazard_is_the_integral_of_the_clipped_hazard(basis):
    frame = hz.datasets.weibull_lifetimes(80, seed=1)
    model = hz.ProjectionHazard(basis, dimensions=(8, 3)).fit(
        frame[["x"]], hz.events(frame.time, frame.event)
    )
    fit, x, end = model.model_.fit, np.array([[0.9]]), frame.time.max()
    assert (fit.hazard(x, np.linspace(0, end, 400)) == 0).any()
    edges = np.union1d(np.linspace(0, end, 50_001), fit.spaces[0].edges * end)
    areas = np.cumsum(fit.hazard(x, (edges[1:] + edges[:-1]) / 2)[0] * np.diff(edges))
    np.testing.assert_allclose(fit.cumulative(x, edges[1:])[0], areas, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("recurrent", [False, True])
def test_partitioning_does_not_matter(recurrent, monkeypatch):
    frame = recurrent_cohort(400, frailty=0.5) if recurrent else cohort(1500, late=True)
    whole = hz.ProjectionHazard(draws=3).fit(frame[["x"]], outcome(frame))
    monkeypatch.setattr(chunks, "_CHUNK_ROWS", 211)
    parts = hz.ProjectionHazard(draws=3).fit(frame[["x"]], outcome(frame))
    pd.testing.assert_frame_equal(whole.selection_, parts.selection_, rtol=1e-8, atol=0)
    expected = whole.predict_hazard(frame, [0.5, 1.5])
    np.testing.assert_allclose(parts.predict_hazard(frame, [0.5, 1.5]), expected, rtol=1e-8, atol=1e-10)


def test_a_covariate_without_effect_gets_dimension_one():
    frame = hz.datasets.gamma_lifetimes(3000, censor_rate=0.05)
    noise = pd.DataFrame({"x": np.random.default_rng(1).random(3000)})
    model = hz.ProjectionHazard().fit(noise, hz.events(frame.time, frame.event))
    assert model.dimensions_[1] == 1 and "no effect of 'x'" in model.summary()
    times = [2, 4, 6, 8]
    np.testing.assert_allclose(model.predict_hazard([[0.5]], times)[0], hz.datasets.gamma_hazard(times), 0.12)


def test_differences_between_subjects_are_not_taken_for_structure():
    sizes = []
    for seed in range(4):
        frame = recurrent_cohort(200, seed, frailty=3.0)
        noise = pd.DataFrame({"z": np.random.default_rng(seed).random(200)[frame.id]})
        ys = outcome(frame), hz.events(frame.stop, frame.event, start=frame.start)
        sizes.append([hz.ProjectionHazard().fit(noise, y).dimensions_[1] for y in ys])
    by_subject, by_row = np.mean(sizes, axis=0)
    assert by_subject <= 1.5 and by_row > 4


@pytest.mark.parametrize("basis", BASES)
def test_flags_levels_and_missing_values_get_their_own_rates(basis):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=4000)
    y = hz.events(np.minimum(life := rng.exponential(1 / np.array([1, 2, 4])[group]), 0.5), life < 0.5)
    cases = [
        (np.array(["a", "b", None])[group], ["a", "b", None], [1, 2, 4]),
        (np.array([0, 1, np.nan])[group], [0, 1, np.nan], [1, 2, 4]),
        (np.array([7, 7, np.nan])[group], [7, np.nan], [1.5, 4]),
    ]
    for values, new, rates in cases:
        model = hz.ProjectionHazard(basis).fit(pd.DataFrame({"v": values}), y)
        total = model.predict_cumulative_hazard(pd.DataFrame({"v": new}), [0.4])[:, 0]
        np.testing.assert_allclose(total / 0.4, rates, rtol=0.15)


def test_rare_and_empty_levels_take_the_average():
    frame = cohort(900)
    g = pd.Categorical(np.where(frame.id < 2, "rare", frame.g), ["a", "b", "c", "rare", "empty"])
    model = hz.ProjectionHazard(k0=1).fit(pd.DataFrame({"g": g}), outcome(frame))
    a, b, c, rare, empty = model.predict_cumulative_hazard(pd.DataFrame({"g": g.categories}), [1])[:, 0]
    assert max(a, c) < rare == empty < b


def test_cells_that_nobody_visits_get_the_crude_rate():
    frame = cohort().assign(x=lambda d: d.b * 1.0)
    model = hz.ProjectionHazard("histogram", dimensions=(2, 3)).fit(frame[["x"]], outcome(frame))
    crude = frame.event.sum() / frame.stop.sum()
    np.testing.assert_allclose(model.predict_hazard([[0.5]], [0.1, 2]), crude, rtol=1e-8)


def test_empty_corners_do_not_give_wild_hazards():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.random((1000, 1))
        life, censor = np.expm1(rng.exponential(np.exp(-x[:, 0]))), rng.exponential(20, 1000)
        model = hz.ProjectionHazard().fit(x, hz.events(np.minimum(life, censor), life < censor))
        assert model.predict_hazard(x[:50], np.linspace(0, model.audit_.end, 50)).max() < 20


@pytest.mark.parametrize("basis", BASES)
def test_never_finer_than_times_were_recorded(basis):
    life = np.random.default_rng(0).exponential(4, 20_000)
    y = hz.events(np.minimum(np.ceil(life), 5), life < 5)
    model = hz.ProjectionHazard(basis).fit(None, y)
    assert max(model.selection_["size"]) <= 5
    assert model.predict_hazard(None, np.linspace(0, 5, 200)).max() < 1
    with pytest.raises(ValueError, match=r"at most 5.*recorded"):
        hz.ProjectionHazard(basis, dimensions=(6,)).fit(None, y)


def test_draws_have_the_spread_of_a_poisson_rate():
    frame = cohort()
    model = hz.ProjectionHazard(dimensions=(1,), draws=2000).fit(None, outcome(frame))
    rates = [draw.hazard(np.empty((1, 0)), np.ones(1))[0, 0] for draw in model.model_.draws]
    assert np.std(rates) == pytest.approx(np.sqrt(frame.event.sum()) / frame.stop.sum(), rel=0.05)


def test_draws_count_subjects_and_choose_again():
    frame = recurrent_cohort(300, frailty=2.0)
    model = hz.ProjectionHazard(dimensions=(1,), draws=2000).fit(None, outcome(frame))
    rates = [draw.hazard(np.empty((1, 0)), np.ones(1))[0, 0] for draw in model.model_.draws]
    counts = frame.groupby("id").event.sum()
    assert np.std(rates) == pytest.approx(counts.std() / np.sqrt(300) / 2, rel=0.05)
    chosen = hz.ProjectionHazard(draws=50).fit(cohort()[["x"]], outcome(cohort()))
    assert len({draw.dimensions for draw in chosen.model_.draws}) > 2


def test_fold_fits_on_some_columns_equal_fits_without_the_fold():
    frame = cohort()
    source = source_of(frame[["g", "b", "x"]], outcome(frame))
    estimator = hz.ProjectionHazard(columns=(2,))
    sample, times = source.sample(), np.array([0.3, 1.0])
    fits = estimator._train(Workspace(source)).fold_fits()
    assert len(fits) == 5
    for fold, fit in enumerate(fits):
        rest = source.holding(sample.block.take(sample.fold != fold))
        alone = hz.ProjectionHazard(dimensions=fit.dimensions, columns=(2,))._train(Workspace(rest)).fit
        x = sample.block.x
        np.testing.assert_allclose(fit.hazard(x, times), alone.hazard(x, times), atol=1e-8)


def test_dimensions_may_list_an_ignored_column():
    frame = cohort().assign(same=1.0)
    model = hz.ProjectionHazard(dimensions=(3, 5, 2)).fit(frame[["same", "x"]], outcome(frame))
    assert model.dimensions_ == (3, 2)


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({}, ["x", "g", "b", "z"], "at most 3 covariates.*Hazard"),
        ({}, ["many"], "'many' has 30 levels"),
        ({"basis": "fourier"}, ["x"], "histogram"),
        ({"penalty": "aic"}, ["x"], "trace"),
        ({"k0": -1}, ["x"], "k0"),
        ({"k0": np.nan}, ["x"], "k0"),
        ({"dimensions": (3,)}, ["x"], r"2 axes \(time, x\)"),
        ({"dimensions": (3, 0)}, ["x"], "at least 1"),
        ({"dimensions": (3, 1.5)}, ["x"], "whole number"),
        ({"dimensions": (3, 4)}, ["g"], "at most 3"),
        ({"dimensions": (10**9, 1)}, ["x"], "at most 512"),
        ({"dimensions": (100, 100)}, ["x"], "limit of 2,048"),
        ({"dimensions": (3, 3, 3, 70), "basis": "wavelet"}, ["x", "z", "b"], "at most 2"),
        ({"columns": (1,)}, ["x"], "columns"),
    ],
)
def test_bad_settings_are_refused(settings, columns, message):
    frame = cohort().assign(z=lambda d: np.cos(d.id), many=lambda d: "v" + (d.id % 30).astype(str))
    frame["b"] = np.where(frame.b, "yes", "no")
    with pytest.raises(hz.InputError, match=message):
        hz.ProjectionHazard(**settings).fit(frame[columns], outcome(frame))
