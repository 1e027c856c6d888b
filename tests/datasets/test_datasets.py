import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import reference_data

import hazardry as hz


def test_veteran_is_the_reference_table():
    pd.testing.assert_frame_equal(hz.datasets.veteran(), reference_data("veteran"))
    assert hz.datasets.veteran_path().with_name("NOTICE.md").exists()


def test_simulators_have_their_stated_hazards():
    gamma = hz.datasets.gamma_lifetimes(200_000, censor_rate=0.1)
    weibull = hz.datasets.weibull_lifetimes(400_000, censor_rate=0.3).query("x > 0.7")
    for frame, low, high, truth in [
        (gamma, 3.8, 4.2, hz.datasets.gamma_hazard(4)),
        (weibull, 0.75, 0.85, hz.datasets.weibull_hazard([0.85], [0.8])[0, 0]),
    ]:
        events = (frame.event & frame.time.between(low, high)).sum()
        assert events / (frame.time.clip(low, high) - low).sum() == pytest.approx(truth, rel=0.03)
        assert not frame.event.all()
    assert np.all(hz.datasets.gamma_lifetimes().event)


@pytest.mark.parametrize("settings", [{"n": 0}, {"n": 2.5}, {"censor_rate": -1}])
def test_simulators_refuse_bad_settings(settings):
    with pytest.raises(hz.InputError, match=next(iter(settings))):
        hz.datasets.weibull_lifetimes(**settings)


def test_example_draws_the_figures(tmp_path):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "authors_figures.py")["main"](tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["histograms.png", "surfaces.png"]
