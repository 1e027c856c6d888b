import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import AWKWARD, cohort, outcome, recurrent_cohort, reference_data

import hazardry as hz
from hazardry.data import chunks
from hazardry.data.prepare import prepare

DATA = cohort(200)


def prepared(X, y, missing="indicator"):
    return prepare(chunks.as_partitions(X, y), missing)


def awkward(name, missing="indicator"):
    frame = pd.read_csv(AWKWARD / f"{name}.csv")
    return prepared(frame[["x", "g"]], hz.events(frame.time, frame.status, frame.entry, frame.id), missing)


def with_covariate(values, name="v"):
    return prepared(pd.DataFrame({name: values}), outcome(DATA))


def test_audit_of_late_entry():
    frame = reference_data("channing")
    audit = prepared(None, hz.events(frame.age, frame.death, start=frame.ageentry)).audit
    assert (audit.rows, audit.events, audit.dropped_empty) == (462, 176, 4)
    assert audit.exposure == (frame.age - frame.ageentry).sum()
    assert (audit.origin, audit.end, audit.late_entries) == (733, 1207, 457)
    assert audit.thin_after == np.sort(frame.age)[-10]
    assert "each row counts as one subject" in str(audit)


def test_zero_length_rows():
    source = prepared(None, hz.events([0, 0, 4, 6, 10], [1, 0, 1, 0, 1]))
    assert (source.audit.same_day_events, source.audit.dropped_empty) == (1, 1)
    assert source.rows().stop.tolist() == [1, 4, 6, 10]
    last = prepared(None, hz.events([5, 5, 3], [0, 1, 1], start=[0, 5, 0], id=[1, 1, 2]))
    assert (last.facts.end, last.facts.exposure) == (6, 9)
    midway = prepared(None, hz.events([5, 5, 9], [0, 1, 0], start=[0, 5, 5], id=[1, 1, 1])).rows()
    assert midway.stop[midway.event] == 5 and (midway.stop - midway.start).sum() == pytest.approx(9)
    first = prepared(None, hz.events([0, 0, 4, 2], [1, 1, 0, 0], start=[0, 0, 0, 0], id=[1, 1, 1, 2])).rows()
    assert (first.stop > first.start).all() and (first.stop - first.start).sum() == pytest.approx(6)


def test_overlap_names_the_subject_and_gaps_are_fine():
    with pytest.raises(ValueError, match=r"Subject 1, 2, .* overlaps .* rows: 81, 82"):
        awkward("overlap")
    assert prepared(None, hz.events([1, 5], [0, 1], start=[0, 3], id=[1, 1])).facts.exposure == 3


def test_no_events():
    with pytest.raises(ValueError, match="no events"):
        awkward("all_censored")


def test_missing_rules():
    gaps = pd.read_csv(AWKWARD / "missing_x.csv").x.isna().sum()
    kept = awkward("missing_x")
    assert kept.audit.missing == {"x": gaps} and kept.facts.rows == 80
    design = kept.encoding.design
    assert design.names == ("x", "x missing", "g=b")
    assert design.matrix(kept.rows().x)[:, 1].sum() == gaps
    dropped = awkward("missing_x", "drop")
    assert dropped.audit.dropped_incomplete == gaps and len(dropped.rows()) == 80 - gaps
    with pytest.raises(ValueError, match=r"'x' is missing in .* rows: 1, 2"):
        awkward("missing_x", "error")


def test_constant_and_duplicate_covariates_are_ignored():
    X = DATA[["x", "g", "b"]].assign(
        one=1, fahrenheit=DATA.x * 1.8 + 32, g2=DATA.g, not_b=~DATA.b, near=DATA.x.round(4)
    )
    source = prepared(X, outcome(DATA))
    assert source.encoding.names == ("x", "g", "b", "near")
    assert source.audit.ignored["one"] == "constant" and "'x'" in source.audit.ignored["fahrenheit"]


def test_stray_text_names_its_cells():
    with pytest.raises(ValueError, match=r"'v' should hold numbers, but has the text '<0.1' in row 8 "):
        with_covariate(DATA.x.round(2).astype(str).mask(DATA.id == 7, "<0.1"))
    with pytest.raises(ValueError, match="numbers stored as text"):
        with_covariate(DATA.x.round(2).astype(str))


@pytest.mark.parametrize(
    ("name", "values"),
    [("v", "P" + DATA.id.astype(str)), ("v", DATA.id + 1), ("patient_id", DATA.id * 37 + 1000)],
)
def test_identifiers_are_refused(name, values):
    with pytest.raises(ValueError, match=f"'{name}' looks like an identifier"):
        with_covariate(values, name)


def test_distinct_whole_measurements_are_not_identifiers():
    assert with_covariate(DATA.id * 37 + 1000, "paid").encoding.names == ("paid",)


def test_declared_levels_are_known():
    for column in (
        pd.Categorical(DATA.g, list("cbaz")),
        pl.Series(list(DATA.g), dtype=pl.Enum(list("cbaz"))),
    ):
        frame = pl.DataFrame({"g": column}) if isinstance(column, pl.Series) else pd.DataFrame({"g": column})
        encoding = prepared(frame, outcome(DATA)).encoding
        assert encoding.encode({"g": ["z", "c"]}).tolist() == [[3], [0]]
        assert encoding.design.names == ("g=b", "g=a", "g=z") and encoding.design.rare.tolist() == [0, 0, 1]


def test_misaligned_frames_are_refused():
    with pytest.raises(ValueError, match="different indexes"):
        prepared(DATA[["x"]].sort_values("x"), outcome(DATA))
    order = np.argsort(DATA.x.to_numpy())
    assert prepared(DATA[["x"]].iloc[order], outcome(DATA)[order]).facts.rows == 200


@pytest.mark.parametrize(
    ("values", "step", "visits"),
    [
        ([1, 2, 3, 4], 1, None),
        (np.arange(1, 30) / 12, 1 / 12, None),
        ([1, 3, 6, 12, 24], 1, [1, 3, 6, 12, 24]),
    ],
)
def test_recording(values, step, visits):
    stop = np.random.default_rng(0).choice(values, 400)
    recording = prepared(None, hz.events(stop, np.ones(400))).facts.recording
    assert recording.grouped and recording.step == pytest.approx(step)
    assert visits == (None if recording.visits is None else recording.visits.tolist())
    np.testing.assert_allclose(recording.previous(np.array(values[1:], float)), values[:-1])


def test_exact_times_are_not_grouped():
    assert not prepared(None, outcome(DATA)).facts.recording.grouped


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 1000), chunk=st.integers(20, 200), rows=st.sampled_from([None, 80]))
def test_sample_ignores_order_partitioning_and_units(seed, chunk, rows):
    frame = recurrent_cohort(60, seed)
    other = frame.sample(frac=1, random_state=seed)
    other = other.assign(start=other.start * 7, stop=other.stop * 7, x=other.x * 3 + 1, id=-other.id)
    first = prepared(frame[["x"]], outcome(frame))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "_CHUNK_ROWS", chunk)
        second = prepared(other[["x"]], outcome(other))
    assert second.facts.exposure == pytest.approx(7 * 120) and second.facts.subjects == 60
    a, b = first.sample(rows), second.sample(rows)
    np.testing.assert_allclose(a.block.stop * 7, b.block.stop)
    np.testing.assert_allclose(a.block.weight, b.block.weight)
    np.testing.assert_array_equal(a.fold, b.fold)
    assert (np.diff(a.fold)[~a.block.opens[1:]] == 0).all()


def test_sample_stands_for_data_with_many_identical_rows():
    rng = np.random.default_rng(0)
    life, censor = rng.exponential(8, 60_000), np.minimum(rng.exponential(5, 60_000), 1)
    source = prepared(rng.integers(0, 2, 60_000), hz.events(np.minimum(life, censor), life < censor))
    sample = source.sample(4000)
    block = sample.block.scaled(sample.growth)
    assert len(block) < 4500
    assert block.weight @ block.event == pytest.approx(source.facts.events, rel=0.06)
    assert block.weight @ block.stop == pytest.approx(source.facts.exposure, rel=0.03)


def test_folds_keep_clusters_whole_and_share_identical_subjects():
    sample = prepared(DATA[["x"]], outcome(DATA, cluster=DATA.id % 23)).sample()
    assert len(set(zip(sample.block.cluster, sample.fold, strict=True))) == 23
    coarse = prepared(None, hz.events(np.repeat([1, 2, 3], 300), np.ones(900))).sample()
    assert len(coarse.block) == 15 and coarse.block.weight.sum() == pytest.approx(900)


@pytest.mark.parametrize("chunk", [3000, 100_000])
def test_the_step_of_very_many_times_ignores_partitioning(chunk, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_ROWS", chunk)
    stop = np.random.default_rng(0).integers(1, 30_000, 150_000) / 4
    source = prepared(None, hz.events(stop, np.ones(len(stop))))
    assert source.distinct_times is None and source.facts.recording.step == pytest.approx(0.25)
    assert source.facts.supported_end == np.sort(stop)[-10]
