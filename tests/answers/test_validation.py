"""`validate` against R, against derivatives taken numerically, and where the truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, ndtri
from support import cohort, inspected, outcome, recurrent_cohort, reference_data

import hazardry as hz
from hazardry.answers.censoring import Censoring
from hazardry.answers.measures import MEASURES, Outcomes
from hazardry.data.block import Block

NUMBERS = ["estimate", "lower", "upper"]


def breslow():
    return hz.CoxHazard(ties="breslow", baseline="step")


@cache
def fitted():
    d = cohort(400)
    return hz.CoxHazard().fit(d[["x", "g"]], outcome(d))


def gbsg():
    d = reference_data("gbsg")
    return breslow(), d[["age", "size", "nodes", "pgr"]], hz.events(d.rfstime, d.status)


def mgus2():
    d = reference_data("mgus2").dropna(subset="hgb")
    state = np.select([d.pstat == 1, d.death == 1], ["progressed", "dead"], "censored")
    y = hz.transitions(d.ptime.where(d.pstat == 1, d.futime), state, "censored")
    return hz.MultiState(breslow()), d[["age", "hgb"]], y


@pytest.mark.parametrize("case", [gbsg, mgus2])
def test_measures_are_those_of_r(case):
    (model, X, y), expected = case(), reference_data("validation").query(f"data == '{case.__name__}'")
    table = hz.validate(model.fit(X[::2], y[::2]), X[1::2], y[1::2], expected.time.unique())
    keys = ["measure", "time", *["state"] * (case is mgus2)]
    assert list(table) == [*keys, *NUMBERS]
    both = table.merge(expected.astype({"time": float}), on=keys, suffixes=("", "_r"))
    assert len(both) == len(table) == len(expected)
    assert_allclose(both.estimate, both.estimate_r, atol=1e-6)
    both = both.dropna(subset="se")
    se = (logit(both.upper) - logit(both.lower)) * both.estimate * (1 - both.estimate) / (2 * ndtri(0.975))
    assert_allclose(se, both.se, rtol=0.01)


@pytest.mark.parametrize("name", MEASURES)
def test_influence_is_the_derivative_in_a_subjects_weight(name):
    rng, n, step = np.random.default_rng(0), 40, 1e-4
    cause, risk = rng.integers(0, 3, n), rng.integers(1, 9, n) / 10
    stop, weight = rng.integers(1, 9, n).astype(float), rng.uniform(0.5, 2, n)
    spells = Block(np.zeros(n), stop, cause > 0, weight, np.empty((n, 0)), np.ones(n, dtype=bool))

    def measured(change):
        censoring = Censoring(replace(spells, weight=weight * np.exp(change)))
        return MEASURES[name].of(Outcomes(censoring, cause == 1, risk, 6.0))

    slopes = [(measured(each).estimate - measured(-each).estimate) / (2 * step) for each in step * np.eye(n)]
    assert_allclose(measured(0.0).influence, slopes, atol=1e-4)


def test_intervals_cover_the_values_without_censoring():
    def study(n, seed, censored=True):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=n)
        life = (rng.exponential(size=n) / np.exp(0.7 * x)) ** (1 / 1.5)
        end = rng.uniform(0, 2.5, n) if censored else np.inf
        return pd.DataFrame({"x": x}), hz.events(np.minimum(life, end), life <= end)

    model = hz.CoxHazard().fit(*study(300, 0))
    truth = hz.validate(model, *study(100_000, 1, censored=False), 1, level=None).estimate
    tables = [hz.validate(model, *study(400, seed), 1, level=0.9) for seed in range(2, 102)]
    covered = np.mean([truth.between(each.lower, each.upper) for each in tables], axis=0)
    assert ((covered >= 0.81) & (covered <= 0.99)).all()  # within three standard errors of 0.9


def test_weights_clusters_order_and_cuts():
    d = cohort(200, 1).assign(count=lambda d: 1 + d.id % 3)

    def table(rows, **more):
        return hz.validate(fitted(), rows, outcome(rows, **more), [0.5, 1])[NUMBERS]

    plain, copies = table(d), d.loc[d.index.repeat(d["count"])].reset_index(drop=True)
    copies = copies.assign(source=copies.id, id=copies.index)
    assert_allclose(table(d, weight=d["count"], weight_kind="frequency"), table(copies), atol=1e-6)
    sampled = table(d, weight=d["count"], weight_kind="sampling")
    assert_allclose(sampled, table(d, weight=d["count"] / 7), atol=1e-6)
    clustered = table(copies, cluster=copies.source)
    assert_allclose(clustered.upper - clustered.lower, 1.009 * (sampled.upper - sampled.lower), rtol=0.002)
    halves = pd.concat([d.assign(stop=d.stop / 2, event=False), d.assign(start=d.stop / 2)])
    assert_allclose(table(halves.sample(frac=1, random_state=0).reset_index(drop=True)), plain, atol=1e-6)


def test_late_entry_is_judged_on_those_followed_at_one_time():
    d = cohort(600, 1, late=True)
    with pytest.raises(hz.InputError, match=r"late entry.*599 of 600.*given="):
        hz.validate(fitted(), d, outcome(d), 1)
    present = d[(d.start <= 0.4) & (d.stop > 0.4)].assign(start=0.4)
    table = hz.validate(fitted(), d, outcome(d), 1, given=0.4).set_index("measure")
    assert_allclose(table[NUMBERS], hz.validate(fitted(), present, outcome(present), 1)[NUMBERS])
    observed = 1 - hz.kaplan_meier(outcome(present), 1).estimate[0]
    expected = 1 - fitted().predict_survival(present, 1, given=0.4).mean()
    assert table.estimate["observed_over_expected"] == pytest.approx(observed / expected)
    assert table.estimate["brier"] == pytest.approx(
        -hz.neg_brier_score(fitted(), present, outcome(present), 1)
    )


def test_a_state_that_can_be_left_is_judged_on_entering_it():
    d = reference_data("mgus2_illness_death")
    y = hz.transitions(d.exit, d.to, "censored", from_state=d["from"], start=d.entry, id=d.id)
    model = hz.MultiState(breslow()).fit(None, y)
    table = hz.validate(model, None, y, 120).set_index("measure")
    assert_allclose(table.estimate["observed_over_expected"], 1, atol=0.01)
    assert_allclose(table.loc[["auc", "concordance"], NUMBERS], 0.5)
    assert table.estimate["calibration_slope"].isna().all()
    with pytest.raises(hz.InputError, match=r"several states.*initial="):
        hz.validate(model, None, y, 120, given=60)
    healthy = d["from"][0]
    assert hz.validate(model, None, y, 120, given=60, initial=healthy).state.nunique() == 2


def test_a_study_that_closes_on_one_day_is_scored_on_that_day():
    d = cohort(300, 1)
    d = d.assign(event=d.event & (d.stop <= 0.3), stop=d.stop.clip(upper=0.3))
    model = hz.CoxHazard().fit(d[["x"]], outcome(d))
    expected = np.mean((model.predict_survival(d, 0.3)[:, 0] - ~d.event) ** 2)
    assert -hz.neg_brier_score(model, d, outcome(d), times=0.3) == pytest.approx(expected)
    table = hz.validate(model, d, outcome(d), 0.3).set_index("measure")
    assert table.estimate["brier"] == pytest.approx(expected) and table.notna().all(axis=None)
    with pytest.raises(hz.InputError, match=r"follow-up ends at 0\.3"):
        hz.validate(fitted(), d, outcome(d), 0.31)


def test_before_any_event_only_some_measures_are_defined():
    d = cohort(100, 1)
    with pytest.warns(hz.HazardryWarning, match="0 subjects had the event"):
        table = hz.validate(fitted(), d, outcome(d), d.stop.min() / 2)
    assert table.dropna(subset="estimate").measure.tolist() == ["brier", "observed_over_expected"]


def test_what_has_no_meaning_is_refused():
    d, again, seen = cohort(100), recurrent_cohort(50).assign(g="a"), inspected(50).assign(g="a")
    for times in (0, 99, []):
        with pytest.raises(hz.InputError, match="Choose times="):
            hz.validate(fitted(), d, outcome(d), times)
    with pytest.raises(hz.InputError, match="level must"):
        hz.validate(fitted(), d, outcome(d), 1, level=95)
    with pytest.raises(hz.InputError, match="between bounds"):
        hz.validate(fitted(), seen, hz.between(seen.lower, seen.upper), 1)
    for model in (fitted(), hz.CoxHazard().fit(again[["x"]], outcome(again))):
        with pytest.raises(hz.InputError, match="events recur"):
            hz.validate(model, again, outcome(again), 1)
