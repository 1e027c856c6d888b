"""Fits from files larger than memory: time, peak memory, passes over the data and bytes sent.

Run `python -m benchmarks.streaming [SIZE]`. SIZE scales the rows: 1 is 100 million for projection and
10 million for the default, and needs 3 GB of temporary disk.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import hazardry as hz
from hazardry.data.chunks import Partitions
from hazardry.parallel import thread_map

from .common import heading, in_fresh_process, show, timed
from .scenarios import Scenario

FILE_ROWS = 1_000_000
MEMORY_MB = 2000
CENSOR_RATE = 0.3


def _shape_and_rate(x):
    shape = 1.5 + 0.5 * x[0]
    log_rate = np.sin(3 * x[0]) - 0.5
    if len(x) > 1:
        log_rate = log_rate + 3 * (x[1] - 0.5) ** 2 + 0.5 * x[2] * x[3] - 0.5 * x[4]
    return shape, np.exp(log_rate)


def _hazard(times, x):
    shape, rate = _shape_and_rate(x)
    return shape * times ** (shape - 1) * rate


def _names(covariates):
    return [f"x{j}" for j in range(covariates)]


def write_cohort(folder, rows, covariates, form="parquet"):
    """Files of a Weibull cohort, whose times can be drawn in closed form and so quickly."""
    folder.mkdir()
    for part, first in enumerate(range(0, rows, FILE_ROWS)):
        rng, count = np.random.default_rng(part), min(FILE_ROWS, rows - first)
        x = rng.random((covariates, count))
        shape, rate = _shape_and_rate(x)
        life = (rng.exponential(size=count) / rate) ** (1 / shape)
        censor = np.minimum(rng.exponential(1 / CENSOR_RATE, count), 1.0)
        outcome = {
            "time": np.minimum(life, censor),
            "event": life <= censor,
            "id": rng.integers(2**62, size=count),
        }
        table = pa.table(outcome | dict(zip(_names(covariates), x, strict=True)))
        (pq.write_table if form == "parquet" else pyarrow.csv.write_csv)(table, folder / f"{part}.{form}")
    return str(folder)


def _scan(source, covariates, id=None):
    return hz.scan(source, time="time", event="event", covariates=_names(covariates), id=id)


def read_seconds(folder, covariates):
    """The time that Arrow takes to read the same columns with a file on each core, and discard them."""
    columns = ["time", "event", *_names(covariates)]

    def read(file):
        return len(pq.ParquetFile(file).read(columns, use_threads=False))

    return timed(lambda: sum(thread_map(read, Path(folder).iterdir())), 3)[1]


def fit(estimator, folder, covariates, id=None):
    """The seconds that opening and fitting take once the code is compiled, and the fit's error."""
    scenario = Scenario(_hazard, covariates, 1.0, CENSOR_RATE)
    X, times, events = scenario.sample(2000, 0)
    getattr(hz, estimator)().fit(X, hz.events(times, events))
    model, seconds = timed(lambda: getattr(hz, estimator)().fit(_scan(folder, covariates, id)))
    return seconds, scenario.error(model.predict_hazard(*scenario.test_grid()))


class Metered(Partitions):
    """Counts passes, and the pickled bytes that a worker would send back from the data as one partition."""

    def __init__(self, inner):
        self.inner, self.passes, self.sums, self.sampled = inner, 0, 0, 0

    def map(self, function):
        self.passes += 1
        for result in self.inner.map(function):
            self.sampled += len(pickle.dumps(result))
            yield result

    def reduce(self, function, combine):
        self.passes += 1
        total = self.inner.reduce(function, combine)
        self.sums += len(pickle.dumps(total))
        return total


def _show_memory(name, peak):
    show(f"{name}: peak memory, MB", round(peak), f"under {MEMORY_MB}", peak < MEMORY_MB)


def projection(root, rows):
    heading(f"Projection on {rows:,} rows by 1 covariate, from Parquet")
    folder = write_cohort(root / "projection", rows, 1)
    reading, _ = in_fresh_process(read_seconds, folder, 1)
    (seconds, _), peak = in_fresh_process(fit, "ProjectionHazard", folder, 1)
    show("reading the columns, s", reading)
    show("fitting, s", seconds)
    show("fitting over reading", seconds / reading, "at most 2", seconds <= 2 * reading)
    _show_memory("projection", peak)


def other_inputs(root, rows):
    heading(f"Projection on {rows:,} rows that must be parsed or regrouped first")
    parquet, text = (write_cohort(root / form, rows, 1, form) for form in ("parquet", "csv"))
    for name, folder, id in (
        ("Parquet", parquet, None),
        ("Parquet with id", parquet, "id"),
        ("CSV", text, None),
    ):
        (seconds, _), peak = in_fresh_process(fit, "ProjectionHazard", folder, 1, id)
        show(f"{name}: seconds", seconds)
        _show_memory(name, peak)


def default(root, rows):
    heading(f"The default on {rows:,} rows by 5 covariates, from Parquet")
    tenth, whole = write_cohort(root / "tenth", rows // 10, 5), write_cohort(root / "whole", rows, 5)
    (_, smaller), _ = in_fresh_process(fit, "Hazard", tenth, 5)
    (seconds, error), peak = in_fresh_process(fit, "Hazard", whole, 5)
    show("fitting, s", seconds, "at most 120", seconds <= 120)
    show(f"error at {rows // 10:,} rows", smaller)
    show(f"error at {rows:,} rows", error, "lower", error < smaller)
    _show_memory("the default", peak)


def traffic(root, rows):
    heading(f"Passes, and what workers send back, on {rows:,} rows")
    folder = write_cohort(root / "traffic", rows, 5)
    for estimator, covariates in (("ProjectionHazard", 1), ("SplineHazard", 5), ("Hazard", 5)):
        data = Metered(_scan(folder, covariates))
        getattr(hz, estimator)().fit(data)
        show(f"{estimator}: passes", data.passes)
        show(f"{estimator}: sums from each partition, all passes, MB", data.sums / 1e6)
        show(f"{estimator}: sampled rows from all partitions together, MB", data.sampled / 1e6)


def main(size=1.0):
    for part, rows in ((projection, 1e8), (other_inputs, 1e7), (default, 1e7), (traffic, 3e6)):
        with tempfile.TemporaryDirectory() as root:
            part(Path(root), int(rows * size))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
