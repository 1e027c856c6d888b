"""`treatment_effect` against model-free estimates, R and known truths."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from inference_cases import R
from scipy.special import expit
from support import cohort, outcome, recurrent_cohort, reference_data

import hazardry as hz

TIMES = np.array([0.3, 0.8])


@cache
def confounded(n=2500):
    """Three arms. The sick are treated more and leave sooner, and both go by a curve."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=n), "sex": rng.choice(["f", "m"], n)})
    sick = np.abs(X.age.to_numpy()) - 0.8
    arm = (rng.random(n) < expit(1.5 * sick + 0.7)) * rng.integers(1, 3, n)
    rates = np.exp(
        1.2 * sick[:, None] + np.outer(np.ones(n), [0, -0.5, 0]) - 0.8 * np.outer(X.sex == "m", [0, 0, 1])
    )
    life, censor = rng.exponential(1 / rates[np.arange(n), arm]), rng.exponential(2 * np.exp(-sick))
    survival = np.exp(-rates[:, :, None] * TIMES)
    X["arm"] = pd.Categorical.from_codes(arm, ["placebo", "low", "high"])
    return X, hz.events(np.minimum(life, censor), life <= censor), survival


def test_the_first_arm_is_the_reference_however_few_its_events():
    rng, arm = np.random.default_rng(0), np.repeat(["a", "b"], 40)
    event = np.r_[np.arange(40) < 3, np.ones(40, bool)]
    y = hz.events(rng.uniform(0.5, 2, 80), event)
    assert hz.treatment_effect(None, y, arm, 1.0).arm.tolist() == ["b"]


@pytest.mark.parametrize("columns", [["copy", "arm"], ["arm", "copy"]])
@pytest.mark.parametrize("values", [["a", "b"], [0, 1]])
def test_a_copy_of_the_treatment_is_refused(columns, values):
    X = pd.DataFrame(dict.fromkeys(columns, np.repeat(values, 40)))
    with pytest.raises(hz.InputError, match=r"arms cannot be compared.*'copy'"):
        hz.treatment_effect(X, hz.events(np.arange(80) % 9 + 1, np.ones(80)), "arm", 2)


def test_confounded_arms_get_their_true_differences():
    X, y, survival = confounded()
    table = hz.treatment_effect(X, y, "arm", TIMES, reference="placebo", by="sex")
    assert list(table) == ["group", "arm", "time", "estimate", "se", "lower", "upper", "p", "p_interaction"]
    means = np.array([survival[X.sex == sex].mean(axis=0) for sex in "fm"])
    assert (np.abs(table.estimate - (means[:, 1:] - means[:, :1]).ravel()) < 3 * table.se).all()
    assert table.se.max() < 0.05
    late = table.query("time == 0.8").groupby("arm").p_interaction.first()
    assert late["high"] < 0.01 < late["low"]
    crude = hz.kaplan_meier(y, TIMES, by=X.arm).set_index("group").estimate
    assert (
        crude["low"].to_numpy() - crude["placebo"].to_numpy()
        < means.mean(axis=0)[1] - means.mean(axis=0)[0] - 0.08
    ).all()


@pytest.mark.parametrize(
    ("what", "curve"), [("survival", hz.kaplan_meier), ("restricted_mean", hz.kaplan_meier_mean)]
)
def test_without_covariates_it_is_kaplan_meier(what, curve):
    d = reference_data("veteran")
    y = hz.events(d.time, d.status, weight=np.resize([1, 2, 3], len(d)), weight_kind="frequency")
    found = hz.treatment_effect(None, y, d.trt, [30, 200.5], what, "value")
    expected = curve(y, [30, 200.5], by=d.trt)
    assert found.arm.tolist() == [1, 1, 2, 2]
    assert (np.abs(found.estimate - expected.estimate) < expected.se / 5).all()  # the folds add a little
    assert found.se.tolist() == pytest.approx(expected.se.tolist(), rel=0.05)


def test_with_competing_risks_it_is_aalen_johansen():
    d = reference_data("mgus2")[:600]
    to = np.where(d.pstat == 1, "pcm", np.where(d.death == 1, "death", "censored"))
    y = hz.transitions(d.ptime.where(d.pstat == 1, d.futime), to, censored="censored")
    found = hz.treatment_effect(None, y, d.sex, [60, 180], "risk", "value")
    both = found.merge(
        hz.aalen_johansen(y, [60, 180], by=d.sex).rename(columns={"group": "arm"}),
        on=["arm", "time", "state"],
    )
    assert len(both) == 8
    assert both.estimate.tolist() == pytest.approx(both.probability.tolist(), abs=0.003)
    assert both.se_x.tolist() == pytest.approx(both.se_y.tolist(), rel=0.05)
    assert hz.treatment_effect(None, y, d.sex, None, "hazard_ratio").state.tolist() == ["death", "pcm"]


def test_the_hazard_ratios_of_retinopathy_are_those_of_r():
    d, r = reference_data("retinopathy"), R["retinopathy"]
    X, y = d[["trt", "type"]], hz.events(d.futime, d.status, cluster=d.id)
    table = hz.treatment_effect(X, y, "trt", 24, "hazard", "ratio", by="type")
    assert table.estimate.tolist() == pytest.approx(r["by_type"], abs=0.015)
    assert table.p_interaction[0] == pytest.approx(r["p_interaction"][0], abs=0.003)


def test_the_order_of_rows_and_the_form_of_the_treatment_do_not_matter():
    d = cohort(200)
    first = hz.treatment_effect(d[["x", "b"]], outcome(d), "b", TIMES, "risk", "ratio")
    d = d.sample(frac=1, random_state=0)
    second = hz.treatment_effect(d[["b", "x"]], outcome(d), d.b.to_numpy(), TIMES, "risk", "ratio")
    pd.testing.assert_frame_equal(first, second, rtol=1e-5)
    assert np.log(first.upper / first.estimate).tolist() == pytest.approx(
        (1.96 * first.se).tolist(), rel=1e-3
    )


@pytest.mark.parametrize("rule", ["x", "g"])
def test_arms_that_a_rule_keeps_apart_are_refused(rule):
    d = cohort(400)
    treated = d.x > 0 if rule == "x" else d.b & (d.g != "c")
    with pytest.raises(hz.InputError, match=f"cannot be compared.*'{rule}'"):
        hz.treatment_effect(d[["x", "g"]].assign(treated=treated), outcome(d), "treated", 1)


def test_questions_without_an_answer_are_refused():
    d, late, again = cohort(120), cohort(120, late=True), recurrent_cohort(40)
    X, y = d[["x", "g", "b"]], outcome(d)
    cut = hz.events(np.minimum(d.stop, np.where(d.b, 0.5, 9)), d.event & ((d.stop < 0.5) | ~d.b))
    cases = {
        "follow-up of the arm True ends at 0.5": (X, cut, "b", 1),
        "enter late": (late[["x", "b"]], outcome(late), "b", 1),
        "events recur": (None, outcome(again), again.x > 0, 1),
        "2 to 10 values": (X, y, "x", 1),
        "no column 'arm'": (X, y, "arm", 1),
        "'g' is missing in row": (X.assign(g=X.g.mask(X.index == 3)), y, "g", 1),
        "has 2 subjects": (X.assign(b=X.index < 2), y, "b", 1),
        "Give times": (X, y, "b", None),
        "one of the arms 'a', 'b', 'c'|one of the arms 'a', 'b' and 'c'": (
            X,
            y,
            "g",
            1,
            "risk",
            "ratio",
            "z",
        ),
    }
    for message, arguments in cases.items():
        with pytest.raises(hz.InputError, match=message):
            hz.treatment_effect(*arguments)
