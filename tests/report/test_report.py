import base64
import html
import json
import os
import re
import shutil
import subprocess
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import cohort, outcome, recurrent_cohort, reference_data

import hazardry as hz
from hazardry.answers.excerpt import Excerpt
from hazardry.report.wording import percent


@pytest.fixture
def report(tmp_path):
    """Fit, write the report, and give all its words: those of the pictures too."""

    def words(model, X, y, **options):
        page = hz.write_report(model.fit(X, y), X, y, tmp_path / "report.html", **options).read_text("utf-8")
        assert not re.search(r'(src|href)="(?!data:|#)', page)
        pictures = [
            ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall('base64,([^"]+)', page)
        ]
        assert pictures
        text = html.unescape(re.sub("<[^>]*>", " ", page.partition("<body>")[2]))
        text = " ".join([*text.split(), *(word for picture in pictures for word in picture.itertext())])
        assert not re.search(r"\b(nan|inf)\b", text)
        return text

    return words


def figures(text, pattern):
    """The numbers that stand at each # of a pattern."""
    found = re.search(re.escape(pattern).replace(r"\#", r"(-?[\d,]*\.?\d+)"), text)
    assert found, pattern
    return [float(number.replace(",", "")) for number in found.groups()]


def test_findings_claim_the_real_effect_and_no_other(report):
    frame = cohort(500)
    X, y, model = frame[["x", "b"]], outcome(frame), hz.CoxHazard(draws=50)
    text = report(
        model, X, y, unit="years", subjects="customers", event_name="churn", times=[0.5, 1, 99], by="b"
    )
    curve = hz.kaplan_meier(y)
    assert f"median time to churn was {curve.time[curve.estimate <= 0.5].min():.3g} years" in text
    assert "The rate of churn rises with x." in text and "higher later on than at first" in text
    assert "The rate of churn shows no clear link with b." in text
    assert "Nothing is stated for 99 years" in text
    assert not re.search("changes with time|jumps|spikes|subjects", text)
    assert text.index("rises with x") < text.index("Number at risk")

    own = frame.b == 1
    counts = f"1 {own.sum()} {frame.event[own].sum()}"
    rate, risk = figures(text, f"{counts} # #% (")
    assert "Per year" in text
    assert rate == pytest.approx(frame.event[own].sum() / frame.stop[own].sum(), rel=0.01)
    assert risk == pytest.approx(100 * (1 - hz.kaplan_meier(y[own], 0.5).estimate[0]), abs=0.06)
    wald = model.coefficient_table().iloc[1]
    assert figures(text, f"{counts} # (# to #) #") == pytest.approx(
        [*np.exp([wald.coef, wald.coef - 1.96 * wald.se, wald.coef + 1.96 * wald.se]), wald.p], abs=0.006
    )

    horizon, *told = figures(text, "Within the next # years, expect about # (# to #) more churn events")
    wanted = hz.forecast(model, X[~frame.event], frame.stop[~frame.event], [horizon], extrapolate=True)
    assert told == pytest.approx(wanted[["estimate", "lower", "upper"]].iloc[0].tolist(), abs=1.01)


@pytest.mark.parametrize("named", [True, False])
def test_the_forecast_counts_no_subject_for_each_of_its_rows(report, named):
    frame = cohort(200)
    halves = frame.assign(start=0.0, stop=frame.stop / 2, event=False), frame.assign(start=frame.stop / 2)
    rows = pd.concat(halves).reset_index()
    y = hz.events(rows.stop, rows.event, rows.start, rows["index"] if named else None)
    text = report(hz.CoxHazard(), rows[["x"]], y)
    assert (f"the {(~frame.event).sum()} subjects still at risk" in text) == named
    assert ("still at risk when last seen" in text) == named


def test_shapes_jumps_and_a_win_over_cox_are_told(report):
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame({"dose": rng.uniform(0, 10, n), "size": rng.uniform(0, 100, n)})
    life = 60 * rng.exponential(size=n) / np.exp(0.06 * (X.dose - 5) ** 2 + 0.9 * (X["size"] > 60))
    life = np.where(life < 12, life, 12 + (life - 12) / 3)
    text = report(hz.SplineHazard(draws=20), X, hz.events(np.minimum(life, 36), life <= 36), unit="months")
    assert figures(text, "is lowest with dose near #,") == pytest.approx([5], abs=1)
    assert figures(text, "rises with size, mostly in one step at about #.") == pytest.approx([60], abs=5)
    assert figures(text, "jumps at about # months") == pytest.approx([12], abs=0.6)
    own, cox = figures(text, "concordance is #, against # for Cox")
    assert own > cox + 0.03 and "predicts better" in text
    assert "By 12 months By 24 months" in text


def test_accuracy_is_not_that_on_the_data_fitted(report):
    frame = cohort(200)
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 40))).add_prefix("noise")
    model = hz.CoxHazard()
    (held_out,) = figures(report(model, X, outcome(frame)), "concordance is #.")
    assert held_out < 0.58 and hz.concordance_score(model, X, outcome(frame)) > 0.65


@pytest.mark.parametrize("model", [hz.CoxHazard(), hz.Hazard(draws=5)], ids=lambda m: type(m).__name__)
def test_scarce_labels_are_nowhere_and_the_others_are_in_order(report, model):
    frame = cohort(200)
    band = np.resize(np.array(["10-19", "<5", ">19", "5-9"], dtype=object), 200)
    band[frame.query("event").stop.nsmallest(2).index], band[frame.query("~event").stop.idxmax()] = (
        "Ames",
        "Zorn",
    )
    notes = ["Separated: band=Zorn, band=<5."]
    text = report(model, pd.DataFrame({"band": band}), outcome(frame), notes=notes, accuracy=False)
    assert "Ames" not in text and "Zorn" not in text and "2 labels that only one or two" in text
    assert re.search(r"Hazard ratio .* <5 \d.* 5-9 \d.* 10-19 \d.* >19 \d.*Beside a covariate", text)


def test_competing_risks_have_incidence_by_group_and_no_scarce_cause(report):
    loans = hz.datasets.loans(400)
    loans.loc[5, "status"] = "fraud"
    X, y = pd.DataFrame({"prime": loans.score > 680}), hz.transitions(loans.months, loans.status, "open")
    notes = ["The hazard from event-free to fraud is very uncertain."]
    text = report(hz.MultiState(hz.CoxHazard()), X, y, unit="months", times=[24], notes=notes)
    assert "fraud" not in text and "Incidence of 'default', by prime" in text
    seen = hz.aalen_johansen(y[~X.prime], 24).set_index("state").probability["default"]
    counts = f"0 {(~X.prime).sum()} {(loans.status[~X.prime] == 'default').sum()}"
    assert figures(text, f"{counts} # #% (")[1] == pytest.approx(100 * seen, abs=0.06)


def test_a_pipeline_is_reported_on_what_reaches_the_model(report):
    frame = cohort(100)
    steps = make_pipeline(StandardScaler().set_output(transform="pandas"), hz.CoxHazard())
    text = report(steps, frame[["x"]] * 50 + 900, outcome(frame))
    high, low = figures(text, "at # as at #:")
    assert 1 < high < 2 and -2 < low < -1 and "saw them all" in text


def test_without_draws_nothing_is_claimed(report):
    frame = cohort()
    text = report(hz.ProjectionHazard(), frame[["g"]], outcome(frame))
    assert "could be chance" in text and "times as high" not in text and "Contrast + penalty" in text


def test_recurrent_events_are_counts(report):
    frame = recurrent_cohort(80)
    text = report(hz.CoxHazard(draws=20), frame[["x"]], outcome(frame))
    assert "mean number of events" in text and "Nelson-Aalen" in text
    assert not re.search("survival|kaplan", text, re.IGNORECASE)


def test_late_entry_starts_where_enough_are_at_risk(report):
    frame = reference_data("channing")
    y = hz.events(frame.age, frame.death, start=frame.ageentry)
    start = re.search(r"subjects who reached (\d+) months", report(hz.CoxHazard(), None, y, unit="months"))
    assert hz.at_risk(y, float(start[1]) + 0.5).at_risk[0] > 30


def test_changing_covariates_get_no_absolute_risks(report):
    frame = cohort(300)
    halves = [
        frame.assign(stop=frame.stop / 2, event=False),
        frame.assign(start=frame.stop / 2, x=frame.x + 0.1),
    ]
    frame = pd.concat(halves, ignore_index=True)
    text = report(hz.CoxHazard(draws=20), frame[["x"]], outcome(frame))
    assert "rises with x" in text and "All else equal" not in text and "Forecast" not in text


def test_multi_state(report):
    frame = reference_data("mgus2_illness_death")
    y = hz.transitions(frame.exit, frame.to, "censored", frame["from"], frame.entry, frame.id)
    text = report(hz.MultiState(hz.CoxHazard(), draws=10), frame[["age"]], y)
    assert "from 'mgus' to 'death' rises with age" in text
    assert "pcm → death" in text and "Aalen-Johansen" in text


def test_many_covariates_and_a_sample(report, monkeypatch):
    frame = cohort(700)
    X = pd.DataFrame(np.random.default_rng(5).normal(size=(700, 200))).add_prefix("noise").assign(x=frame.x)
    monkeypatch.setattr(Excerpt, "of", partial(Excerpt.of, rows=300))
    text = report(hz.AdditiveHazard(), X, outcome(frame))
    assert "varies most with x." in text and "the first 30 of 201" in text
    assert "weighted sample" in text and "Number at risk (estimated)" in text


def test_weights_and_failed_members(report):
    frame = cohort(100)
    model = hz.Hazard({"good": hz.CoxHazard(), "bad": hz.CoxHazard(ties="?")})
    text = report(model, None, outcome(frame))
    assert "(proportional hazards) (good) 100%" in text and "member 'bad' failed" in text


def test_only_a_report_is_replaced(tmp_path):
    y, path = hz.events([1, 2, 3], [1, 0, 1]), tmp_path / "index.html"
    model = hz.CoxHazard().fit(None, y)
    first = hz.write_report(model, None, y, path).read_bytes()
    assert hz.write_report(model, None, y, path).read_bytes() == first and b"very uncertain" in first
    path.write_text("<html>mine</html>")
    with pytest.raises(hz.InputError, match="not a hazardry report"):
        hz.write_report(model, None, y, path)
    assert path.read_text() == "<html>mine</html>"


def test_a_share_is_never_rounded_to_none_or_all():
    assert list(map(percent, (0, 0.00004, 0.4567, 0.99996, 1))) == [
        "0%",
        "0.004%",
        "45.7%",
        "99.996%",
        "100%",
    ]


PROBE = """<script>onload = () => document.title = JSON.stringify({
  pictures: [...document.images].map(image => image.naturalWidth > 0 && image.width > 200),
  sideways: document.documentElement.scrollWidth > innerWidth,
  markup: document.querySelectorAll("main i, main b").length,
  first: document.querySelector("h2").textContent,
})</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser(report, tmp_path):
    frame, name = cohort(), "<i>cost</i> in $ & $"
    X = pd.DataFrame({name: np.where(frame.x > 0, '"<b>高い\x01', "$1 to $2"), "b": frame.b})
    assert f"for {name} '" in report(hz.CoxHazard(draws=20), X, outcome(frame), title=name)
    page = tmp_path / "probed.html"
    page.write_bytes((tmp_path / "report.html").read_bytes() + PROBE.encode())
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "dump-dom", "window-size=500,900"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=90, check=True).stdout
    seen = json.loads(re.search("<title>(.*?)</title>", dom)[1])
    assert len(seen["pictures"]) >= 4 and all(seen["pictures"])
    assert (seen["sideways"], seen["markup"], seen["first"]) == (False, 0, "Findings")


def test_spikes_are_told_and_are_no_trend(report):
    rng = np.random.default_rng(0)
    life = np.where(rng.random(3000) < 0.3, 0, np.ceil(rng.exponential(900, 3000)))
    life = np.where(rng.random(3000) < 0.4, np.minimum(life, 365), life)
    model = hz.Hazard(draws=30)
    words = report(model, None, hz.events(np.minimum(life, 1000), life <= 1000), unit="days")
    assert "spikes at 0 days and 365 days." in words and "later on than at first" not in words
    shares = [100 * np.mean(life == 0), 100 * np.mean(life[life >= 365] == 365)]
    assert figures(words, "the chance is #% at 0 days and #% at 365 days") == pytest.approx(shares, abs=0.06)
    assert "spike at time 0, 365." in model.summary()
