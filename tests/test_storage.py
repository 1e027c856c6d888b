"""Files that are damaged, foreign, too large or too new are refused, and saving is all or nothing."""

import hashlib
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from make_models import MODELS, NEW, TIMES
from sklearn.exceptions import NotFittedError

import hazardry as hz
from hazardry import limits
from hazardry.model import file as storage

GOOD = MODELS / "cox.hz"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.hz"


def rewrite(path, edit, fresh_checksum=False, compression=zipfile.ZIP_DEFLATED):
    """Write the good model as a valid zip, with its description edited."""
    with zipfile.ZipFile(GOOD) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    description = json.loads(entries["model.json"])
    edit(description)
    entries["model.json"] = json.dumps(description).encode()
    if fresh_checksum:
        entries["sha256"] = hashlib.sha256(entries["model.json"] + entries["arrays.bin"]).hexdigest()
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def fit_fields(description):
    return next(entry["fields"] for entry in description["objects"] if entry.get("class") == "cox-smooth-fit")


def baseline(description):
    return description["objects"][fit_fields(description)["baseline"]["object"]]


def assert_refused(path, message="damaged, or is not a hazardry model"):
    with pytest.raises(hz.InputError, match=message):
        hz.load(path)


def test_a_file_made_by_the_documented_rules_opens(path):
    rewrite(path, lambda description: description.update(comment="new"), fresh_checksum=True)
    assert hz.load(path).summary() == hz.load(GOOD).summary()


def test_a_truncated_file_is_refused(path):
    content = GOOD.read_bytes()
    for length in [*range(0, len(content), 97), len(content) - 1]:
        path.write_bytes(content[:length])
        assert_refused(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    content, refused = GOOD.read_bytes(), 0
    expected = hz.load(GOOD).predict_hazard(NEW, TIMES[:3])
    places = [*range(60), *range(60, len(content), 23), *range(len(content) - 200, len(content))]
    for place in places:
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :])
        try:
            model = hz.load(path)
        except hz.InputError:
            refused += 1
        else:  # such as a bit of a zip entry's date
            np.testing.assert_array_equal(model.predict_hazard(NEW, TIMES[:3]), expected)
    assert refused > len(places) / 2


def test_a_pickle_is_refused_and_not_run(path, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path.write_bytes(pickle.dumps(MakesFolder()))
    assert_refused(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text", [None, "", "[]", '{"format": "other", "version": 9}', "[" * 100_000], ids=range(5)
)
def test_another_zip_is_refused(path, text):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("arrays.bin", "")
        archive.writestr("notes.txt" if text is None else "model.json", text or "")
    assert_refused(path)


def test_another_compression_is_refused(path):
    rewrite(path, lambda description: None, compression=zipfile.ZIP_BZIP2)
    assert_refused(path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda d: baseline(d).update(shape=[2]),
        lambda d: baseline(d).update(shape=[1, 2]),
        lambda d: baseline(d).update(array="<i8"),
        lambda d: fit_fields(d).update(edges=None),
        lambda d: fit_fields(d).pop("coef"),
    ],
)
def test_an_edited_field_never_reaches_prediction(path, edit):
    rewrite(path, edit)
    assert_refused(path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda d: fit_fields(d).pop("coef"),
        lambda d: fit_fields(d).update(unknown=1),
        lambda d: baseline(d).update(array="|O"),
        lambda d: baseline(d).update(shape=[10**12]),
        lambda d: baseline(d).update(offset=-8),
        lambda d: d["objects"].append({"class": "os.getcwd", "fields": {}}),
        lambda d: d["objects"].append({"class": "base-distribution", "fields": {"family": "describe"}}),
        lambda d: d.update(root={"object": 10**6}),
        lambda d: d.update(version="one"),
    ],
)
def test_a_right_checksum_admits_only_known_classes_and_numeric_arrays(path, edit):
    rewrite(path, edit, fresh_checksum=True)
    assert_refused(path)


@pytest.mark.parametrize("value", [[1, 2], hz.CoxHazard()])
def test_a_file_without_a_fitted_model_is_refused(path, value):
    storage.write(value, path)
    assert_refused(path, "does not hold a fitted")


def test_a_newer_file_says_to_upgrade(path):
    rewrite(path, lambda description: description.update(version=storage.VERSION + 1))
    assert_refused(path, "Upgrade hazardry")


@pytest.mark.parametrize("limit", ["MODEL_FILE_BYTES", "MODEL_DESCRIPTION_BYTES"])
def test_a_large_model_is_refused_before_it_is_unpacked_or_written(path, monkeypatch, limit):
    model = hz.load(GOOD)
    monkeypatch.setattr(limits, limit, 1000)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    assert_refused(GOOD, r"limit of .*1,000")
    with pytest.raises(hz.InputError, match="fewer draws"):
        model.save(path)
    assert not list(path.parent.iterdir())


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        hz.load(GOOD).save(path)
    with pytest.raises(NotFittedError):
        hz.CoxHazard().save(path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


def test_equal_models_give_equal_files(path, tmp_path):
    hz.load(GOOD).save(path)
    hz.load(path).save(tmp_path / "again.hz")
    assert path.read_bytes() == (tmp_path / "again.hz").read_bytes()
