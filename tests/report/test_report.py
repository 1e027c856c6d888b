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
from support import cohort, outcome, recurrent_cohort, reference_data

import hazardry as hz
from hazardry.answers.excerpt import Excerpt
from hazardry.report.parts import percent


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


def test_findings_claim_the_real_effect_and_no_other(report):
    frame = cohort(500)
    text = report(hz.CoxHazard(draws=50), frame[["x", "b"]], outcome(frame), unit="years")
    curve = hz.kaplan_meier(outcome(frame))
    assert f"had the event by {curve.time[curve.estimate <= 0.5].min():.3g} years" in text
    assert "The hazard is higher where x is 1." in text and "higher later than at first" in text
    assert "No clear association with the hazard was found for b." in text
    assert "changes with time" not in text
    assert text.index("higher where x") < text.index("Number at risk")


def test_without_draws_nothing_is_claimed(report):
    frame = cohort()
    text = report(hz.ProjectionHazard(), frame[["g"]], outcome(frame))
    assert "could be chance" in text and "higher" not in text and "Contrast + penalty" in text


def test_recurrent_events_are_counts(report):
    frame = recurrent_cohort(80)
    text = report(hz.CoxHazard(draws=20), frame[["x"]], outcome(frame))
    assert "expected number of events" in text and "Nelson-Aalen" in text
    assert not re.search("survival|kaplan", text, re.IGNORECASE)


def test_late_entry_starts_where_enough_are_at_risk(report):
    frame = reference_data("channing")
    y = hz.events(frame.age, frame.death, start=frame.ageentry)
    start = re.search(r"those who reached (\d+) months", report(hz.CoxHazard(), None, y, unit="months"))
    assert hz.at_risk(y, float(start[1]) + 0.5).at_risk[0] > 30


def test_changing_covariates_get_no_absolute_risks(report):
    frame = cohort(300)
    halves = [
        frame.assign(stop=frame.stop / 2, event=False),
        frame.assign(start=frame.stop / 2, x=frame.x + 0.1),
    ]
    frame = pd.concat(halves, ignore_index=True)
    text = report(hz.CoxHazard(draws=20), frame[["x"]], outcome(frame))
    assert "higher where x" in text and "otherwise like subjects" not in text


def test_multi_state(report):
    frame = reference_data("mgus2_illness_death")
    y = hz.transitions(frame.exit, frame.to, "censored", frame["from"], frame.entry, frame.id)
    text = report(hz.MultiState(hz.CoxHazard(), draws=10), frame[["age"]], y)
    assert "from 'mgus' to 'death' is higher where age is" in text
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
    assert f"where {name} is" in report(hz.CoxHazard(draws=20), X, outcome(frame), title=name)
    page = tmp_path / "probed.html"
    page.write_bytes((tmp_path / "report.html").read_bytes() + PROBE.encode())
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "dump-dom", "window-size=500,900"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=90, check=True).stdout
    seen = json.loads(re.search("<title>(.*?)</title>", dom)[1])
    assert len(seen["pictures"]) >= 7 and all(seen["pictures"])
    assert (seen["sideways"], seen["markup"], seen["first"]) == (False, 0, "Findings")


def test_spikes_are_told_and_are_no_trend(report):
    rng = np.random.default_rng(0)
    life = np.where(rng.random(3000) < 0.3, 0, np.ceil(rng.exponential(900, 3000)))
    life = np.where(rng.random(3000) < 0.4, np.minimum(life, 365), life)
    model = hz.Hazard(draws=30)
    words = report(model, None, hz.events(np.minimum(life, 1000), life <= 1000), unit="days")
    assert "has a spike at 0 days, 365 days." in words and "later than at first" not in words
    assert "spike at time 0, 365." in model.summary()
