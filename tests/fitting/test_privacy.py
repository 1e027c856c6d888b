"""What a model keeps of a label that one or two subjects hold, and what it shows in a notebook."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import cohort, outcome

import hazardry as hz


def labelled(frame, rows):
    """The covariates, with a label of its own for each of these rows."""
    site = frame.g.astype(str).to_numpy(object, copy=True)
    site[rows] = [f"Dr {k}" for k in range(len(rows))]
    return pd.DataFrame({"x": frame.x, "site": site})


def saved(model, X, y, path):
    model.fit(X, y).save(path)
    return path.read_bytes()


@pytest.mark.parametrize("count", [1, 12])
def test_the_file_is_the_same_whoever_holds_a_scarce_label(count, tmp_path):
    frame = cohort(150)
    frame = frame.assign(g=np.where(np.arange(150) < 100, "a", frame.g))
    early, late = frame[:100].query("event").stop.idxmin(), frame[:100].query("~event").stop.idxmax()
    others = frame.index.difference([early, late])[: max(count - 2, 0)].tolist()
    one, other = (labelled(frame, [*pair, *others][:count]) for pair in ((early, late), (late, early)))
    files = [saved(hz.Hazard(draws=5), X, outcome(frame), tmp_path / "model.hz") for X in (one, other)]
    assert files[0] == files[1]
    model = hz.load(tmp_path / "model.hz")
    assert "Dr " not in model.summary() + str(model.audit_)
    rows = pd.DataFrame({"x": 0.0, "site": ["Dr 0", "a" if count == 1 else "Dr 7"]})
    assert_array_equal(*model.predict_survival(rows, [0.5, 1]))
    with pytest.raises(hz.InputError, match="never saw"):
        model.predict_survival(rows.assign(site="Dr Nobody"), [1])


@pytest.mark.parametrize("kind", [hz.MultiState, hz.Landmark])
def test_so_is_that_of_a_model_made_of_defaults(kind, tmp_path):
    frame = cohort(80)
    y = hz.transitions(frame.stop, np.where(frame.event, np.where(frame.b, "sold", "lost"), "open"), "open")
    early, late = frame.query("event").stop.idxmin(), frame.query("~event").stop.idxmax()
    others = frame.index.difference([early, late])[:10].tolist()
    model, y = (kind(), y) if kind is hz.MultiState else (kind(landmarks=[0.0, 0.3]), outcome(frame))
    sides = (labelled(frame, [*pair, *others]) for pair in ((early, late), (late, early)))
    one, other = (saved(model, X, y, tmp_path / "model.hz") for X in sides)
    assert one == other


def test_it_is_subjects_that_count_and_not_rows_or_survey_weights():
    frame = cohort(60)
    X, pieces = labelled(frame, [0]), np.linspace(0, 1, 5)
    split = pd.concat(
        frame.assign(
            start=a * frame.stop, stop=b * frame.stop, event=frame.event & (b == 1), x=a, site=X.site
        )
        for a, b in itertools.pairwise(pieces)
    ).reset_index()
    weight = np.where(frame.index == 0, 40, 1)
    cases = {
        "rows": (split[["x", "site"]], hz.events(split.stop, split.event, split.start, split["index"])),
        **{
            kind: (X, hz.events(frame.stop, frame.event, weight=weight, weight_kind=kind))
            for kind in ("sampling", "frequency")
        },
    }
    told = {name: "one or two subjects" in str(hz.Hazard().fit(*data).audit_) for name, data in cases.items()}
    assert told == {"rows": True, "sampling": True, "frequency": False}


def test_a_pooled_label_borrows_neither_limits_nor_an_effect():
    frame = cohort(150)
    model = hz.Hazard(draws=10).fit(labelled(frame, [0]), outcome(frame))
    rows = pd.DataFrame({"x": 0.0, "site": ["Dr 0", "a"]})
    scarce, common = hz.predict(model, rows, 0.5, level=0.9)[["lower", "upper"]].to_numpy()
    assert list(scarce) == [0, 1] and 0 < common[0] < common[1] < 1
    assert list(hz.quantiles(model, rows, 0.2, level=0.9).upper == np.inf) == [True, False]
    assert hz.predict_path(model, rows, 0.5, start=[0, 0.2], level=0.9).lower.item() == 0
    for setting in ({"site": "Dr 0"}, rows[:1]):
        with pytest.raises(hz.InputError, match="no effect of its own"):
            hz.contrast(model, setting, {"site": "b"}, 0.5, level=0.9)


def test_a_column_of_nothing_but_scarce_labels_has_no_effect():
    X, y = pd.DataFrame({"pair": list("aabbccdd")}), hz.events(np.arange(1, 9), [1, 1, 1, 0, 1, 1, 0, 1])
    model = hz.Hazard(draws=5).fit(X, y)
    assert np.ptp(model.predict_survival(X, [4])) == 0 and not model.failures_
    assert len(hz.CoxHazard().fit(X, y).coef_) == 3


def test_a_notebook_shows_the_summary_as_text():
    frame = cohort()
    model = hz.CoxHazard()
    assert "Not fitted" in model._repr_html_()
    page = model.fit(pd.DataFrame({"<b>x": frame.x}), outcome(frame))._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;x: " in page and "<b>" not in page and f"{frame.event.sum()} events" in page
