import numpy as np
from numpy.testing import assert_allclose
from support import cohort, outcome, recurrent_cohort, reference_data

import hazardry as hz
from hazardry.answers.excerpt import Excerpt
from hazardry.answers.headlines import hazard_trend, observed_median
from hazardry.answers.overlays import expected_curve
from hazardry.answers.risk_sets import count_at_risk


def test_an_excerpt_is_bounded_keeps_rare_events_and_stands_for_all():
    frame = cohort(40_000)
    frame["event"] &= frame.id % 50 == 0
    model = hz.CoxHazard().fit(None, outcome(frame))
    data = Excerpt.of(model, None, outcome(frame), rows=2000)
    assert not data.complete and 1800 < len(data.block) < 2200
    assert data.block.event.sum() == frame.event.sum()
    assert_allclose(
        count_at_risk(data.block, np.arange(2.0)), hz.at_risk(outcome(frame), [0, 1]).at_risk, rtol=0.12
    )


def test_an_excerpt_keeps_subjects_whole():
    frame = recurrent_cohort(400)
    data = Excerpt.of(hz.CoxHazard().fit(None, outcome(frame)), None, outcome(frame), rows=300)
    assert len(data.block) < 400
    assert_allclose(data.block.by_subject(data.block.stop - data.block.start), 2)


def test_the_expected_curve_follows_kaplan_meier_when_censoring_depends_on_covariates():
    frame = cohort(6000, late=True)
    end = np.where(frame.x > 0, frame.start + 0.2, np.inf)
    frame = frame.assign(event=frame.event & (frame.stop <= end), stop=np.minimum(frame.stop, end))
    model, times = hz.CoxHazard().fit(frame[["x", "g"]], outcome(frame)), np.linspace(0.3, 2, 60)
    observed = hz.kaplan_meier(outcome(frame), times, given=0.3).estimate
    expected = expected_curve(model.model_, Excerpt.of(model, frame, outcome(frame)).block, times).estimate
    assert_allclose(expected, observed, atol=0.02)
    assert not np.allclose(hz.standardise(model, frame, times, given=0.3).estimate, observed, atol=0.05)


def test_headline_figures():
    frame = reference_data("veteran")
    y = hz.events(frame.time, frame.status)
    median = observed_median(Excerpt.of(hz.CoxHazard().fit(None, y), None, y).block, 0.95)
    assert median["estimate"] == 80 and median["lower"] < 80 < median["upper"]
    frame = cohort(4000)  # its cumulative hazard grows as t^1.5
    model = hz.CoxHazard(draws=50).fit(frame[["x", "g"]], outcome(frame)).model_
    trend = hazard_trend(model, np.array([0, 0.5, 1, 1.5]), 0.99)
    assert trend["lower"] < (1.5**1.5 - 1) / 0.5**1.5 < trend["upper"] < 1.5 * trend["lower"]
