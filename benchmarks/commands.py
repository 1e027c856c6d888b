"""The CPU time of short commands, of intervals for many rows, and of a multi-state panel.

Run `python -m benchmarks.commands [RELEASED]`, where RELEASED is the `src` folder of release 0.1.0.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import hazardry as hz

from .common import heading, in_fresh_process, show
from .features import TIMES, cohort

INTERVAL_ROWS, FITTED_ROWS = 300_000, 10_000
PANEL_SUBJECTS, PANEL_MONTHS = 7000, 48  # about 140,000 rows


@contextmanager
def importing_from(source):
    """New processes take hazardry from this folder."""
    with patch.dict(os.environ, PYTHONPATH=str(Path(source).absolute())):
        yield


def beside_release(name, measure, released, most):
    """Show some seconds, and if the release is at hand, their ratio to its own."""
    show(name, seconds := measure())
    if released:
        with importing_from(released):
            ratio = seconds / measure()
        show("  over release 0.1.0", ratio, f"at most {most}", ratio <= most)


def cpu_seconds(*arguments):
    """Of one run of Python with these arguments."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def short_commands(folder):
    heading("Commands on 1,000 rows, over importing pandas and numba")
    (frame, covariates), data, out = cohort(1000), folder / "short.csv", folder / "short"
    frame.to_csv(data, index=False)
    columns = "--time", "stop", "--event", "event", "--covariates", ",".join(covariates)
    lines = (
        ("-c", "import pandas, numba"),
        ("-m", "hazardry", "fit", data, *columns, "--out", out),
        ("-m", "hazardry", "predict", out, data, "--times", ",".join(map(str, TIMES))),
    )
    # The first round compiles, and is left out. Taking turns spreads any disturbance over all three.
    imports, fit, predict = np.median([[cpu_seconds(*line) for line in lines] for _ in range(6)][1:], axis=0)
    show("python -c 'import pandas, numba': CPU seconds", imports)
    show("hazardry predict", predict / imports, "at most 2", predict <= 2 * imports)
    show("hazardry fit, with draws and report", fit / imports, "at most 5", fit <= 5 * imports)


def interval_seconds():
    frame, covariates = cohort(FITTED_ROWS)
    model = hz.Hazard(draws=200).fit(frame[covariates], hz.events(frame.stop, frame.event))
    rows = cohort(INTERVAL_ROWS)[0][covariates]
    for part in (rows[:100], rows):  # the first loads the compiled loops
        began = time.process_time()
        hz.predict(model, part, TIMES, level=0.95)
    return time.process_time() - began


def panel(subjects):
    """A row for each subject and month, with three causes of leaving and a covariate that drifts."""
    rng = np.random.default_rng(0)
    shape, month = (subjects, PANEL_MONTHS), np.arange(PANEL_MONTHS)
    a, b, plan = (
        rng.normal(size=(subjects, 1)),
        rng.random((subjects, 1)),
        rng.integers(4, size=(subjects, 1)),
    )
    usage = np.cumsum(rng.normal(0, 0.2, shape), axis=1) + rng.normal(size=(subjects, 1))
    chances = np.broadcast_arrays(
        0.015 * np.exp(0.4 * a + 0.3 * usage),
        0.012 * np.exp(np.sin(4 * b) - month / 40),
        0.006 * np.exp((plan == 0) + 0.2 * usage * a),
        0.005,  # of being lost
    )
    outcome = (rng.random(shape) > np.cumsum(chances, axis=0)).sum(axis=0)
    followed = np.cumsum(outcome < 4, axis=1) == (outcome < 4)
    columns = {
        "id": np.arange(subjects)[:, None],
        "start": month,
        "stop": month + 1,
        "a": a.round(3),
        "b": b.round(3),
        "plan": np.array(list("pqrs"))[plan],
        "usage": usage.round(3),
        "noise": rng.random(shape).round(2),
        "cause": np.array(["x", "y", "z", "none", "none"])[outcome],
    }
    return pd.DataFrame({name: np.broadcast_to(values, shape)[followed] for name, values in columns.items()})


def panel_seconds(folder):
    options = "--start start --time stop --id id --to-state cause --censored none"
    options += " --covariates a,b,plan,usage,noise"
    for subjects in (PANEL_SUBJECTS // 20, PANEL_SUBJECTS):  # the first compiles
        panel(subjects).to_csv(data := folder / "panel.csv", index=False)
        out = tempfile.mkdtemp(dir=folder)
        seconds = cpu_seconds("-m", "hazardry", "fit", data, *options.split(), "--out", out)
    return seconds


def main(released=None):
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, PYTHONPYCACHEPREFIX=folder):
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        short_commands(Path(folder))
        heading("Long work, in CPU seconds")
        name = f"Intervals for {INTERVAL_ROWS:,} rows at three times, from 200 draws"
        beside_release(name, lambda: in_fresh_process(interval_seconds)[0], released, 0.25)
        name = f"hazardry fit, three causes, {len(panel(PANEL_SUBJECTS)):,} monthly rows"
        beside_release(name, lambda: panel_seconds(Path(folder)), released, 0.25)


if __name__ == "__main__":
    main(*sys.argv[1:])
