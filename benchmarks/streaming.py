"""Fits from files larger than memory: time, peak memory, passes over the data and bytes sent.

Run `python -m benchmarks.streaming [PART ...] [--size SIZE] [--released SRC]`. SIZE scales the rows: 1 is 100
million for projection and 10 million for the default, and needs 3 GB of temporary disk. SRC is the `src`
folder of release 0.1.0.
"""

import argparse
import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import hazardry as hz
from hazardry.data.chunks import Partitions
from hazardry.parallel import thread_map

from .commands import importing_from
from .common import heading, in_fresh_process, show, timed
from .scenarios import Scenario

FILE_ROWS = 1_000_000
MEMORY_MB = 1000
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
    """The seconds that opening and fitting take once the code is compiled, the error, and the traffic."""
    scenario = Scenario(_hazard, covariates, 1.0, CENSOR_RATE)
    X, times, events = scenario.sample(2000, 0)
    getattr(hz, estimator)().fit(X, hz.events(times, events))
    data, opening = timed(lambda: Metered(_scan(folder, covariates, id)))
    model, fitting = timed(lambda: getattr(hz, estimator)().fit(data))
    error = scenario.error(model.predict_hazard(*scenario.test_grid()))
    traffic = {"passes": data.passes, "sums": data.sums, "sampled": data.sampled}
    return {"seconds": opening + fitting, "error": error, **traffic}


class Metered(Partitions):
    """Counts passes, and the pickled bytes of what a cluster's workers would send back."""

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


def _show_costs(name, found, peak, rows):
    _show_memory(name, peak)
    show(f"{name}: passes over the data", found["passes"])
    show(f"{name}: sums sent for each partition, all passes, MB", found["sums"] / 1e6)
    show(f"{name}: sampled rows sent, all partitions, MB", found["sampled"] / 1e6)
    show(f"{name}: a billion rows, minutes (estimate, in proportion)", found["seconds"] * 1e9 / rows / 60)


def projection(root, rows):
    heading(f"Projection on {rows:,} rows by 1 covariate, from Parquet")
    folder = write_cohort(root / "projection", rows, 1)
    reading, _ = in_fresh_process(read_seconds, folder, 1)
    found, peak = in_fresh_process(fit, "ProjectionHazard", folder, 1)
    show("reading the columns, s", reading)
    show("fitting, s", found["seconds"])
    show("fitting over reading", found["seconds"] / reading, "at most 5", found["seconds"] <= 5 * reading)
    _show_costs("projection", found, peak, rows)


def other_inputs(root, rows):
    heading(f"Projection on {rows:,} rows that must be parsed or regrouped first")
    parquet, text = (write_cohort(root / form, rows, 1, form) for form in ("parquet", "csv"))
    inputs = {"Parquet": (parquet, None), "Parquet with id": (parquet, "id"), "CSV": (text, None)}
    for name, (folder, id) in inputs.items():
        found, peak = in_fresh_process(fit, "ProjectionHazard", folder, 1, id)
        show(f"{name}: seconds", found["seconds"])
        _show_memory(name, peak)


def default(root, rows, released=None):
    heading(f"The default on {rows:,} rows by 5 covariates, from Parquet")
    folder = write_cohort(root / "whole", rows, 5)
    found, peak = in_fresh_process(fit, "Hazard", folder, 5)
    show("default: seconds", found["seconds"], "at most 120", found["seconds"] <= 120)
    if released:
        with importing_from(released):
            ratio = found["seconds"] / in_fresh_process(fit, "Hazard", folder, 5)[0]["seconds"]
        show("default: over release 0.1.0", ratio, "at most 0.5", ratio <= 0.5)
    smaller, _ = in_fresh_process(fit, "Hazard", write_cohort(root / "tenth", rows // 10, 5), 5)
    show(f"default: error at {rows // 10:,} rows", smaller["error"])
    show(f"default: error at {rows:,} rows", found["error"], "lower", found["error"] < smaller["error"])
    _show_costs("default", found, peak, rows)


def splines(root, rows):
    heading(f"Splines on {rows:,} rows by 5 covariates, from Parquet")
    found, peak = in_fresh_process(fit, "SplineHazard", write_cohort(root / "whole", rows, 5), 5)
    show("splines: seconds", found["seconds"])
    _show_costs("splines", found, peak, rows)


def main(parts=(), size=1.0, released=None):
    known = {
        "projection": (projection, 1e8),
        "inputs": (other_inputs, 1e7),
        "default": (partial(default, released=released), 1e7),
        "splines": (splines, 1e7),
    }
    for part, rows in [known[name] for name in parts or known]:
        with tempfile.TemporaryDirectory() as root:
            part(Path(root), int(rows * size))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.streaming")
    parser.add_argument("parts", nargs="*", metavar="PART", help="projection, inputs, default or splines")
    parser.add_argument("--size", type=float, default=1.0)
    parser.add_argument("--released", metavar="SRC")
    main(**vars(parser.parse_args()))
