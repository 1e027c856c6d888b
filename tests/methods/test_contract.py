"""The rules that hold for every estimator. A new public estimator is picked up by itself."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import AWKWARD, ESTIMATORS, cohort, outcome, recurrent_cohort

import hazardry as hz

# Its law is for one lifetime a subject, without weights, and it follows its prior past the data.
BAYESIAN = "CoxDirichlet"
COVARIATES = ["x", "g"]
TIMES = np.array([0.2, 0.5, 0.9, 1.4])
DATA = cohort()
NEW = DATA[COVARIATES].iloc[:12]

pytestmark = pytest.mark.parametrize("name", ESTIMATORS)


def fit(name, frame, settings=None, **more):
    return getattr(hz, name)(**settings or {}).fit(frame[COVARIATES], outcome(frame, **more))


@cache
def fitted(name):
    return fit(name, DATA)


def assert_same(first, second, new=NEW, times=TIMES):
    expected = first.predict_cumulative_hazard(NEW, TIMES)
    np.testing.assert_allclose(second.predict_cumulative_hazard(new, times), expected, rtol=1e-5, atol=1e-8)


def assert_valid(model, new, times, **options):
    hazard, survival = (f(new, times, **options) for f in (model.predict_hazard, model.predict_survival))
    assert hazard.shape == survival.shape == (1 if new is None else len(new), len(times))
    assert np.isfinite(hazard).all() and (hazard >= 0).all()
    assert (survival >= 0).all() and (survival <= 1).all()
    assert (np.diff(survival, axis=1) <= 1e-12).all()


def test_results_are_in_range_even_far_from_the_data(name):
    new = pd.DataFrame({"x": [-1e6, -3, 0, 3, 1e6], "g": list("abcab")})
    times = np.linspace(0, DATA.stop.max(), 200)
    assert_valid(fitted(name), new, times, extrapolate=True)
    assert (fitted(name).predict_survival(new, [0], extrapolate=True) == 1).all()
    with pytest.raises(ValueError, match=r"'x' is .* far outside"):
        fitted(name).predict_survival(new, times)


def test_cumulative_hazard_integrates_the_hazard(name):
    model, edges = fitted(name), np.linspace(0, 1.5, 6001)
    area = model.predict_hazard(NEW, (edges[1:] + edges[:-1]) / 2).sum(axis=1) * edges[1]
    total = model.predict_cumulative_hazard(NEW, [1.5])[:, 0]
    np.testing.assert_allclose(area, total, rtol=0.1 if name == BAYESIAN else 3e-3)
    np.testing.assert_allclose(model.predict_survival(NEW, [1.5])[:, 0], np.exp(-total))


def test_estimate_is_near_the_truth(name):
    truth = np.exp(-np.outer(np.exp(0.7 * DATA.x + 0.5 * (DATA.g == "b")), TIMES**1.5))
    assert np.abs(fitted(name).predict_survival(DATA, TIMES) - truth).mean() < 0.08


def test_prediction_ignores_the_rest_of_the_request(name):
    model = fitted(name)
    for method in (model.predict_hazard, model.predict_survival):
        whole = method(NEW, TIMES)
        np.testing.assert_allclose(method(NEW.iloc[::-1], TIMES[::-1]), whole[::-1, ::-1], rtol=1e-9)
        np.testing.assert_allclose(method(NEW.iloc[[3]], TIMES[[2, 2]]), whole[[3]][:, [2, 2]], rtol=1e-9)


def test_fit_ignores_row_order_and_ids(name):
    shuffled = DATA.sample(frac=1, random_state=1).assign(id=lambda d: "s" + (d.id * 7 % 1009).astype(str))
    assert_same(fitted(name), fit(name, shuffled))


def test_fit_ignores_cuts_in_follow_up(name):
    cut = DATA.stop * np.random.default_rng(2).uniform(0.1, 0.9, len(DATA))
    pieces = pd.concat([DATA.assign(start=cut), DATA.assign(stop=cut, event=False)], ignore_index=True)
    assert_same(fitted(name), fit(name, pieces))


def test_fit_ignores_units(name):
    other = DATA.assign(stop=DATA.stop * 86400, x=DATA.x * 1.8e-3 + 0.032)
    assert_same(fitted(name), fit(name, other), other.iloc[:12], TIMES * 86400)


def test_whole_weights_are_frequencies(name):
    weight = 1 + DATA.id % 3
    if name == BAYESIAN:
        with pytest.raises(ValueError, match="weight"):
            fit(name, DATA, weight=weight, weight_kind="frequency")
        return
    settings = {"ties": "breslow"} if name == "CoxHazard" else None  # Efron's rule counts rows, as in R
    repeated = DATA.loc[DATA.index.repeat(weight)].reset_index(drop=True).assign(id=lambda d: d.index)
    assert_same(
        fit(name, repeated, settings), fit(name, DATA, settings, weight=weight, weight_kind="frequency")
    )


def test_past_the_range_is_an_error_unless_asked(name):
    model, end = fitted(name), DATA.stop.max()
    later = [end, end + 1, end + 2]
    assert_valid(model, NEW, [0.5, end])
    if name in (BAYESIAN, "AcceleratedHazard"):  # which follows its law
        return assert_valid(model, NEW, later)
    with pytest.raises(ValueError, match="range"):
        model.predict_survival(NEW, later)
    held = model.predict_hazard(NEW, later[1:], extrapolate=True)
    np.testing.assert_allclose(np.diff(model.predict_cumulative_hazard(NEW, later, extrapolate=True)), held)


def test_late_entry_is_conditional(name):
    frame = cohort(600, late=True)
    model = fit(name, frame)
    assert (model.predict_survival(NEW, [frame.start.min()]) == 1).all()
    survival = model.predict_survival(frame, [0.5, 1.2])
    conditional = model.predict_survival(frame, [1.2], given=0.5)[:, 0]
    np.testing.assert_allclose(conditional, survival[:, 1] / survival[:, 0])
    truth = np.exp(-np.exp(0.7 * frame.x + 0.5 * (frame.g == "b")) * (1.2**1.5 - 0.5**1.5))
    assert np.abs(conditional - truth).mean() < 0.08


def test_recurrent_events_have_counts_and_no_survival(name):
    frame = recurrent_cohort()
    if name == BAYESIAN:
        with pytest.raises(ValueError, match="recur"):
            hz.CoxDirichlet().fit(frame[["x"]], outcome(frame))
        return
    model = getattr(hz, name)().fit(frame[["x"]], outcome(frame))
    counts = model.predict_cumulative_hazard(frame.drop_duplicates("id"), [2])
    assert counts.mean() == pytest.approx(frame.event.sum() / 150, rel=0.08)
    with pytest.raises(ValueError, match="expected number"):
        model.predict_survival(frame, [1])


def test_no_covariates(name):
    model = getattr(hz, name)().fit(None, hz.events(DATA.stop, DATA.event))
    assert_valid(model, None, TIMES)
    truth = np.exp(-np.outer(np.exp(0.7 * DATA.x + 0.5 * (DATA.g == "b")), TIMES**1.5)).mean(axis=0)
    np.testing.assert_allclose(model.predict_survival(None, TIMES)[0], truth, atol=0.07)


def test_frames_of_any_kind_and_column_order_agree(name):
    model = fitted(name)
    assert_same(model, model, DATA.iloc[:12, ::-1])
    assert_same(model, model, pl.DataFrame({"g": list(NEW.g), "x": NEW.x.to_numpy()}))
    assert_same(model, model, NEW.to_numpy())
    with pytest.raises(ValueError, match=r"'z'.*a, b, c"):
        model.predict_survival(NEW.assign(g="z"), TIMES)


@pytest.mark.parametrize(
    "file",
    [
        "constant_column",
        "heavy_ties",
        "missing_x",
        "no_events_in_level",
        "one_event",
        "outlier",
        "zero_duration",
    ],
)
def test_awkward_files_give_valid_results(name, file):
    frame = pd.read_csv(AWKWARD / f"{file}.csv")
    model = getattr(hz, name)().fit(frame[COVARIATES], hz.events(frame.time, frame.status))
    assert_valid(model, frame, np.linspace(0, frame.time.max(), 30))
    assert model.predict_survival(frame, [frame.time.median()]).mean() > 0.2


def test_a_handful_of_events_warns(name):
    frame = DATA.iloc[:20].assign(event=lambda d: d.id < 3)
    with pytest.warns(hz.HazardryWarning, match="only 3 events"):
        fit(name, frame)


def test_saving_keeps_predictions_and_draws(name, tmp_path):
    model = fit(name, DATA, {"draws": 12})
    assert_same(fitted(name), model)
    model.save(tmp_path / "model.hz")
    for copy in (hz.load(tmp_path / "model.hz"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model) and copy.summary() == model.summary()
        np.testing.assert_array_equal(copy.predict_hazard(NEW, TIMES), model.predict_hazard(NEW, TIMES))
        x = copy.model_.encoding.encode(NEW)
        before, after = ([m.survival(x, TIMES) for m in e.model_.replicates()] for e in (model, copy))
        np.testing.assert_array_equal(before, after)
    assert len(after) == 12 and 0.005 < np.std(after, axis=0).mean() < 0.15


def test_scikit_learn_tools(name):
    estimator, y = getattr(hz, name)(), hz.events(DATA.stop, DATA.event)
    with pytest.raises(NotFittedError):
        clone(fitted(name)).predict(NEW)
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["x"])), estimator)
    scores = cross_val_score(pipeline, DATA, y, cv=2, error_score="raise")
    noise = DATA[["x"]].sample(frac=1, random_state=0).to_numpy()
    search = GridSearchCV(estimator, {"missing": ["drop"]}, cv=2, refit=False).fit(noise, y)
    assert np.isfinite(scores).all() and scores.mean() > search.best_score_


def test_scikit_survival_conventions(name):
    model = fitted(name)
    assert np.corrcoef(model.predict(DATA), DATA.x)[0, 1] > 0.5
    curves = model.predict_survival_function(NEW)
    np.testing.assert_allclose([curve(TIMES) for curve in curves], model.predict_survival(NEW, TIMES))
    np.testing.assert_array_equal(model.unique_times_, np.unique(DATA.stop))
    assert model.predict_cumulative_hazard_function(NEW, return_array=True).shape == (12, len(DATA))
    theirs = np.array(list(zip(DATA.event, DATA.stop, strict=True)), dtype=[("dead", "?"), ("days", "<f8")])
    assert model.score(DATA, theirs) == pytest.approx(model.score(DATA, outcome(DATA)))
