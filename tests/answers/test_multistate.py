"""Aalen-Johansen against R, and MultiState against it and against matrix exponentials."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from support import REFERENCE, reference_cases, reference_data

import hazardry as hz
from hazardry.data.chunks import as_partitions

STEP = hz.CoxHazard(ties="breslow", baseline="step")


def case_outcome(case):
    if case == "mgus2_illness_death":
        d = reference_data(case)
        return hz.transitions(d.exit, d.to, "censored", d["from"], d.entry, d.id), "mgus"
    d = reference_data("mgus2")
    d["exit"], d["entry"] = np.where(d.pstat == 1, d.ptime, d.futime), 0
    d["to"] = np.where(d.pstat == 1, "pcm", np.where(d.death == 1, "death", "censored"))
    if case[-1] in "FM":
        d = d[d.sex == case[-1]]
    if case.endswith("age_scale"):
        d = d.assign(exit=12 * d.age + d.exit, entry=np.maximum(12 * d.age, 720)).query("exit > entry")
    return hz.transitions(d.exit, d.to, "censored", start=d.entry), "event-free"


def wide(table, column, states):
    return table.pivot(index="time", columns="state", values=column)[list(states)]


@pytest.mark.parametrize("case", reference_cases("aalen_johansen"))
def test_step_fits_and_aalen_johansen_match_r(case):
    r, (y, first) = reference_cases()[case], case_outcome(case)
    states = [first, *r["states"][1:]]
    table = hz.aalen_johansen(y, r["times"])
    assert_allclose(wide(table, "probability", states), r["probability"], atol=1e-10)
    assert_allclose(wide(table, "se", states), r["probability_se"], atol=1e-10)
    fitted = hz.MultiState(STEP).fit(None, y).state_probabilities(None, r["times"])
    assert_allclose(wide(fitted, "probability", states), r["probability"], atol=1e-10)


def test_numbers_at_risk_are_by_state():
    d, y = reference_data("mgus2_illness_death"), case_outcome("mgus2_illness_death")[0]
    present = d.query("entry < 60 <= exit")["from"].value_counts()
    assert hz.aalen_johansen(y, 60).at_risk.tolist() == [present["mgus"], present["pcm"], 0]


def test_the_default_lies_within_sampling_error_of_r():
    r, (y, first) = reference_cases()["mgus2_competing"], case_outcome("mgus2_competing")
    table = hz.MultiState().fit(None, y).state_probabilities(None, r["times"])
    gaps = wide(table, "probability", [first, *r["states"][1:]]) - np.array(r["probability"])
    assert (np.abs(gaps.to_numpy()) < 2 * np.array(r["probability_se"])).all()


def generator(x):
    rates = np.array([[0, 0.8 * np.exp(x), 0.2], [1.0, 0, 0.6], [0, 0, 0]])
    return rates - np.diag(rates.sum(axis=1))


@pytest.fixture(scope="module")
def chain():
    """A reversible illness-death process, in which a third start ill."""
    rng, names, rows = np.random.default_rng(0), ["well", "ill", "dead"], []
    for subject in range(900):
        x, state, now = subject % 2, int(subject % 3 == 0), 0.0
        while state < 2 and now < 2:
            rates = np.maximum(generator(x)[state], 0)
            stop = min(now + rng.exponential(1 / rates.sum()), 2.0)
            target = rng.choice(3, p=rates / rates.sum())
            rows.append((subject, x, now, stop, names[state], names[target] if stop < 2 else "end"))
            state, now = target, stop
    d = pd.DataFrame(rows, columns=["id", "x", "start", "stop", "origin", "target"])
    return d, hz.MultiState(hz.CoxHazard(), draws=40).fit(d[["x"]], moves(d))


def moves(d):
    return hz.transitions(d.stop, d.target, "end", d.origin, d.start, d.id)


def test_transition_probabilities_are_the_matrix_exponential(chain):
    table = chain[1].transition_probabilities({"x": 1}, 1.5, given=0.5, level=0.999)
    found = table.set_index(["from_state", "state"]).loc[["well", "ill"], ["well", "ill", "dead"], :]
    truth = expm(generator(1))[:2].ravel()
    assert_allclose(found.probability, truth, atol=0.04)
    assert ((found.lower < truth) & (truth < found.upper) & (found.upper - found.lower < 0.25)).all()


def test_the_product_integral_matches_fine_steps(chain):
    model, grid = chain[1], np.linspace(0, 1.7, 1001)
    steps = np.zeros((1000, 3, 3))
    for pair, each in model.estimators_.items():
        a, b = map(model.states_.index, pair)
        mass = np.diff(each.predict_cumulative_hazard({"x": 1}, grid)[0])
        steps[:, a, b] += mass
        steps[:, a, a] -= mass
    expected = np.array(list(model.initial_.values())) @ reduce(np.matmul, expm(steps))
    assert model.initial_["ill"] == pytest.approx(1 / 3)
    assert_allclose(model.state_probabilities({"x": 1}, 1.7).probability, expected, atol=2e-5)


def test_probabilities_sum_to_one_whatever_else_is_asked(chain):
    model, X = chain[1], pd.DataFrame({"x": [0, 1, 9]})
    many = model.state_probabilities(X, [9, 0.3, 0, 1.234], "ill", given=[0, 0.2, 0.1], extrapolate=True)
    assert many.probability.isna().equals((many.time == 0) & (many.row > 0))
    many = many.dropna()
    assert_allclose(many.groupby(["row", "time"]).probability.sum(), 1, atol=1e-12)
    assert many.probability.between(0, 1).all()
    one = model.state_probabilities(X[1:2], 1.234, "ill", given=0.2)
    assert_allclose(many.query("row == 1 and time == 1.234").probability, one.probability, rtol=1e-12)
    each = model.state_probabilities(X, 1.0, extrapolate=True).groupby("state", sort=False).probability.mean()
    assert_allclose(model.state_probabilities(X, 1.0, standardise=True, extrapolate=True).probability, each)


def test_incidence_counts_those_who_have_left_again(chain):
    table = chain[1].cumulative_incidence({"x": 0}, 1.5, "well").set_index("state").probability
    assert table["ill"] == pytest.approx(0.8 * (1 - np.exp(-1.5)), abs=0.04)
    assert table["dead"] == pytest.approx(expm(1.5 * generator(0))[0, 2], abs=0.04)


def test_saving_and_partitions_change_nothing(chain, tmp_path):
    d, model = chain
    model.save(tmp_path / "m.hz")
    again = hz.MultiState(hz.CoxHazard(draws=40)).fit(as_partitions(d[["x"]], moves(d)))
    expected = model.state_probabilities({"x": 1}, [1, 2], level=0.9, simultaneous=True)
    for other in (hz.load(tmp_path / "m.hz"), again):
        found = other.state_probabilities({"x": 1}, [1, 2], level=0.9, simultaneous=True)
        pd.testing.assert_frame_equal(found, expected)
        assert "From 'ill' to 'well'" in other.summary() and "recurrent" not in str(other.audit_)


def test_a_scan_gives_the_same_model():
    path, spline = REFERENCE / "mgus2_illness_death.csv", hz.SplineHazard()
    roles = {"to_state": "to", "from_state": "from", "censored": "censored", "start": "entry", "id": "id"}
    scanned = hz.MultiState(spline).fit(hz.scan(path, time="exit", covariates=["sex"], **roles))
    d = reference_data("mgus2_illness_death")
    whole = hz.MultiState(spline).fit(d[["sex"]], case_outcome("mgus2_illness_death")[0])
    tables = [model.state_probabilities({"sex": "F"}, 120).probability for model in (scanned, whole)]
    assert_allclose(*tables, atol=1e-6)


def test_interval_widths_match_aalen_johansen():
    y = case_outcome("mgus2_competing")[0]
    drawn = hz.MultiState(STEP, draws=300).fit(None, y).state_probabilities(None, 120, level=0.95)
    exact = hz.aalen_johansen(y, 120)
    assert_allclose(drawn.upper - drawn.lower, exact.upper - exact.lower, rtol=0.2)


def test_a_transition_with_two_events():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "g": list("abc") * 20})
    y = hz.transitions(rng.exponential(size=60), ["rare"] * 2 + ["common"] * 40 + ["no"] * 18, "no")
    with pytest.warns(hz.HazardryWarning, match="event-free to rare"):
        model = hz.MultiState().fit(X, y)
    assert 0.005 < model.cumulative_incidence(X, 2.0, standardise=True).probability.iloc[-1] < 0.1


def test_a_same_day_move_leaves_the_initial_states_alone():
    y = hz.transitions([0, 2, 3, 4], ["c", "c", "c", "no"], "no", from_state=["b", "a", "a", "a"])
    assert hz.MultiState(STEP).fit(None, y).initial_ == {"a": 0.75, "b": 0.25, "c": 0.0}


def test_bad_input_is_named(chain):
    d, model = chain
    broken = d.copy()
    row = np.flatnonzero(d.start > 0)[0]
    broken.loc[row, "origin"] = "elsewhere"
    with pytest.raises(hz.InputError, match=rf"Subject {d.id[row]} .* 'elsewhere'.* row {row + 1} "):
        hz.MultiState(STEP).fit(None, moves(broken))
    with pytest.raises(hz.InputError, match=r"hz\.transitions"):
        hz.MultiState(STEP).fit(None, hz.events([1, 2], [1, 1]))
    with pytest.raises(hz.InputError, match="no events"):
        hz.MultiState(STEP).fit(None, hz.transitions([1, 2], ["no", "no"], "no"))
    for message, options in {"no state": {"initial": "x"}, "which state": {"given": 1}}.items():
        with pytest.raises(hz.InputError, match=message):
            model.state_probabilities({"x": 1}, 1.5, **options)
    with pytest.raises(hz.InputError, match="past the last follow-up"):
        model.state_probabilities({"x": 1}, 3)
