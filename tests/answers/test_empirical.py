"""The model-free estimates against R, and against numerical derivatives in the weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import cohort, outcome, recurrent_cohort, reference_cases, reference_data

import hazardry as hz


def channing(gender):
    return reference_data("channing").query(f"age > ageentry and gender == {gender}")


def plain(name, time, event, query="index >= 0", **more):
    d = reference_data(name).query(query)
    return hz.events(d[time], d[event], **{k: d[v] if isinstance(v, str) else v for k, v in more.items()})


def ages(d):
    return hz.events(d.age, d.death, start=d.ageentry)


CURVES = {
    "lung_km": lambda: plain("lung", "time", "status", event_value=2),
    "veteran_km": lambda: plain("veteran", "time", "status"),
    "gbsg_km": lambda: plain("gbsg", "rfstime", "status"),
    "gehan_km_treated": lambda: plain("gehan", "time", "cens", "treat == '6-MP'", event_value=1),
    "gehan_km_control": lambda: plain("gehan", "time", "cens", "treat == 'control'", event_value=1),
    "channing_km_women": lambda: ages(channing(2)),
    "channing_km_men": lambda: ages(channing(1)),
    "channing_km_men_from_816": lambda: ages(channing(1)),
    "heart_km": lambda: plain("heart", "stop", "event", start="start", id="id"),
}


@pytest.mark.parametrize("case", reference_cases("kaplan_meier_nelson_aalen"))
@pytest.mark.parametrize("name", ["kaplan_meier", "nelson_aalen"])
def test_curves_match_r(case, name):
    r = reference_cases()[case]
    table = getattr(hz, name)(CURVES[case](), r["times"], given=816 if case.endswith("816") else None)
    assert_allclose(table.estimate, r[name], rtol=1e-9)
    assert_allclose(table.se, np.array(r[f"{name}_se"], dtype=float), rtol=1e-9)


@pytest.mark.parametrize("name", ["veteran", "gbsg"])
def test_restricted_mean_matches_r(name):
    r = reference_cases()[f"{name}_rmst"]
    line = hz.kaplan_meier_mean(CURVES[f"{name}_km"](), r["tau"]).iloc[0]
    assert_allclose([line.estimate, line.se], [r["rmst"], r["se"]], rtol=1e-9)
    assert 0 < line.lower < line.estimate < line.upper < r["tau"]


def test_mean_count_by_group_matches_r():
    d = reference_data("cgd")
    table = hz.nelson_aalen(hz.events(d.tstop, d.status, d.tstart, d.id), [100, 200, 300], by=d.treat)
    for group, case in (("placebo", "placebo"), ("rIFN-g", "treated")):
        r, part = reference_cases()[f"cgd_mean_count_{case}"], table[table.group == group]
        assert_allclose([part.estimate, part.se], [r["mean_count"], r["se_robust"]], rtol=1e-9)


@pytest.mark.parametrize("function", [hz.kaplan_meier, hz.nelson_aalen, hz.kaplan_meier_mean])
def test_cluster_errors_are_the_derivatives_in_the_cluster_weights(function):
    d, times = cohort(80, late=True), [0.7, 1.1]
    d = d.assign(start=d.start * (d.id % 3 > 0))  # so that the first risk sets do not empty
    cluster, weight = d.id % 7, np.random.default_rng(1).uniform(0.5, 2, len(d))

    def estimate(k, step):
        return function(outcome(d, weight=weight * (1 + step * (cluster == k))), times, level=None).estimate

    slopes = np.array([(estimate(k, 1e-5) - estimate(k, -1e-5)) / 2e-5 for k in range(7)])
    table = function(outcome(d, weight=weight, cluster=cluster), times)
    assert_allclose(table.se, np.sqrt((slopes**2).sum(axis=0)), rtol=1e-6)


@pytest.mark.parametrize("function, make", [(hz.kaplan_meier, cohort), (hz.nelson_aalen, recurrent_cohort)])
def test_whole_weights_are_repeated_subjects(function, make):
    d = make(40)
    repeated = pd.concat([d, d[d.id % 2 == 1].assign(id=lambda f: f.id + 1000)], ignore_index=True)
    pd.testing.assert_frame_equal(function(outcome(d, weight=1 + d.id % 2)), function(outcome(repeated)))


def test_numbers_at_risk_and_the_edges_of_follow_up():
    y = hz.events([2, 3, 5, 6], [1, 0, 1, 0], start=[0, 0, 2, 4])
    assert hz.at_risk(y, [7, 0, 2, 2.5, 4, 5]).at_risk.tolist() == [0, 2, 2, 2, 1, 2]
    assert_allclose(hz.kaplan_meier(y, [0, 2, 6, 7]).estimate, [1, 0.5, 0.25, np.nan])
    assert hz.kaplan_meier(hz.events([1, 2], [0, 0])).estimate.eq(1).all()
    assert_allclose(hz.kaplan_meier(hz.events([0, 1, 2], [1, 0, 1]), [0, 1]).estimate, [1, 2 / 3])


def test_recurrent_events_have_no_kaplan_meier():
    with pytest.raises(hz.InputError, match="nelson_aalen"):
        hz.kaplan_meier(outcome(recurrent_cohort(20)))
