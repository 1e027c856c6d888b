"""A later file is read as the files of the fit were."""

import pandas as pd
import pytest

import hazardry as hz
from hazardry.data.conventions import Conventions
from hazardry.files.dataset import open_dataset
from hazardry.files.options import Reading
from hazardry.model.records import from_record, to_record

FITTED = """a;b;dose;mass;share;code;age
13/01/2023;01/02/2023;1,5;70 kg;45%;1.1;50
02/01/2023;;1.250;81 kg;7%;1.10;refused
"""


@pytest.fixture
def fitted(tmp_path):
    (tmp_path / "fit.csv").write_text(FITTED)
    dates = {"start_date": "a", "end_date": "b", "as_of": "2023-12-31", "unit": "days"}
    covariates = {"covariates": ["dose", "mass", "share", "age"], "categorical": ["code"]}
    with hz.scan(tmp_path / "fit.csv", **dates, **covariates, na_values="refused") as scan:
        return scan.conventions


@pytest.fixture
def later(tmp_path, fitted):
    def read(text, **options):
        (tmp_path / "new.csv").write_text(text)
        frame = open_dataset([tmp_path / "new.csv"], None, Reading(**options, fitted=fitted)).whole().frame
        return frame.iloc[0].tolist()

    return read


def test_the_record_is_plain_data(fitted):
    units = {"dose": "", "mass": "kg", "share": "%", "age": ""}
    assert fitted == Conventions(",", "dmy", units, ("code",), {"": ("refused",)})
    assert Conventions(**from_record(dict(to_record(fitted)))) == fitted


def test_it_settles_only_what_is_open(later):
    assert later("dose\ta\tcode\n1.250\t01/02/2024\t1.10\n") == [1250, pd.Timestamp(2024, 2, 1), "1.10"]
    assert later("dose,a\n1.25,01/13/2024\n") == [1.25, pd.Timestamp(2024, 1, 13)]
    assert later("dose,mass\n1.250,70\n", decimal=".") == [1.25, 70]
    assert pd.isna(later("dose,age\n1,refused\n")[1])


@pytest.mark.parametrize("cell", ["mass\n150 lb", "age\n45%", "share\n45"])
def test_another_unit_is_refused(later, cell):
    with pytest.raises(hz.InputError, match="but the model was fitted to it in"):
        later(cell, separator=",")
