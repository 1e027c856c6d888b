"""Seconds for every public feature, through Python and the command line, by size and on hard shapes.

`python -m benchmarks.features analyses [ROWS ...]` times the further analyses alone.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import hazardry as hz

from .common import heading, show, timed

SIZES = (100, 10_000, 100_000, 1_000_000)
ANALYSIS_SIZES = (100, 10_000, 1_000_000)
SHAPE_ROWS = 100_000
SHAPES = ("200 covariates", "1,000 levels", "100 rows a subject", "0.1% events", "five distinct times")
TIMES = [0.25, 0.5, 1.0]
INTERVAL_ROWS = 1000  # intervals cost a prediction for each draw, so they are timed on this many rows


def cohort(rows, shape=None):
    """A frame of follow-up with two causes, and the names of its covariates."""
    rng = np.random.default_rng(rows)
    width = 200 if shape == "200 covariates" else 4
    frame = pd.DataFrame(rng.normal(size=(rows, width)).round(4), columns=[f"x{j}" for j in range(width)])
    levels = 1000 if shape == "1,000 levels" else 3
    group = rng.integers(0, levels, rows)
    frame["group"] = np.array([f"g{k}" for k in range(levels)])[group]
    covariates = list(frame.columns)
    rate = np.exp(0.5 * frame.x0 + 0.4 * np.sin(2 * frame.x1) + rng.normal(0, 0.3, levels)[group])
    life = rng.exponential(size=rows) / rate / (0.0005 if shape == "0.1% events" else 1)
    end = rng.uniform(1, 2.5, rows)
    frame = frame.assign(id=np.arange(rows), start=0.0, stop=np.minimum(life, end), event=life < end)
    if shape == "five distinct times":
        frame["stop"] = np.ceil(frame.stop * 2) / 2
    if shape == "100 rows a subject":  # covariates change 100 times, and events recur
        visit = frame.id % 100
        frame = frame.assign(id=frame.id // 100, start=visit / 50, stop=(visit + 1) / 50, event=life < 0.02)
    causes = np.where(frame.event, np.where(rng.random(rows) < 0.4, "a", "b"), "none")
    return frame.assign(cause=causes), covariates


def through_python(frame, covariates, folder):
    X, seconds = frame[covariates], {}

    def measure(name, work):
        result, seconds[name] = timed(work)
        return result

    y = hz.events(frame.stop, frame.event, frame.start, frame.id)
    measure("fit", lambda: hz.Hazard().fit(X, y))
    model = measure("fit with 200 draws", lambda: hz.Hazard(draws=200).fit(X, y))
    measure("predict", lambda: model.predict_cumulative_hazard(X, TIMES))
    measure("intervals", lambda: hz.predict(model, X[:INTERVAL_ROWS], TIMES, level=0.95))
    measure("effects", lambda: hz.effects(model, X))
    measure("save and load", lambda: (model.save(folder / "saved.hz"), hz.load(folder / "saved.hz")))
    measure("report", lambda: hz.write_report(model, X, y, folder / "saved.html"))
    if frame.id.is_unique:
        causes = hz.transitions(frame.stop, frame.cause, "none")
        measure(
            "multi-state",
            lambda: hz.MultiState().fit(X, causes).state_probabilities(X[:INTERVAL_ROWS], TIMES),
        )
    return seconds


def command(*arguments, **options):
    line = [sys.executable, "-m", "hazardry", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return timed(lambda: subprocess.run(line, check=True, **quiet, **options))[1]


def through_command_line(frame, covariates, folder):
    data, few, out = folder / "data.csv", folder / "few.csv", folder / "out"
    frame.to_csv(data, index=False)
    frame[:INTERVAL_ROWS].to_csv(few, index=False)
    columns = ["--time", "stop", "--covariates", ",".join(covariates)]
    columns += [] if frame.id.is_unique else ["--start", "start", "--id", "id"]
    times = ["--times", ",".join(map(str, TIMES))]
    seconds = {
        "check": command("check", data, *columns, "--event", "event"),
        "fit, draws and report": command("fit", data, *columns, "--event", "event", "--out", out),
        "predict": command("predict", out, data, *times),
        "intervals": command("predict", out, few, *times, "--level", 0.95),
        "effects": command("effects", out, data),
    }
    if frame.id.is_unique:
        states = ["--to-state", "cause", "--censored", "none", "--draws", 0, "--no-report"]
        seconds["multi-state"] = command("fit", data, *columns, *states, "--out", folder / "states")
    return seconds


def measure_all(cases):
    table = {}
    for label, (rows, shape) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            data = *cohort(rows, shape), Path(folder)
            table[label] = {f"Python: {name}": value for name, value in through_python(*data).items()}
            table[label] |= {f"Command: {name}": value for name, value in through_command_line(*data).items()}
    table = pd.DataFrame(table)
    print(table.to_string(float_format="%.2f"), flush=True)
    return table


def analyses(rows, model):
    """Each further analysis on this many rows, by name. Those that need a fitted model are given this one."""
    frame, covariates = cohort(rows)
    rng, X, y = np.random.default_rng(0), frame[covariates], hz.events(frame.stop, frame.event)
    gap = rng.uniform(0.1, 0.4, rows)  # between inspections
    lower = np.where(frame.event, np.floor(frame.stop / gap) * gap, frame.stop)
    bounds = hz.between(lower, np.where(frame.event, lower + gap, np.inf))
    treated = X.assign(arm=rng.random(rows) < 1 / (1 + np.exp(-0.5 * X.x0)))
    reached, began = rng.uniform(0, 0.5, rows), rng.uniform(0, 3, rows)
    # A log of visits, with about as many rows as the cohort.
    subjects = frame[["id", "stop", "event", "x1", "group"]][: max(rows // 3, 50)]
    visits = pd.DataFrame({"id": np.repeat(subjects.id, 5), "time": np.tile(np.arange(5) / 4, len(subjects))})
    visits["level"] = np.repeat(X.x0[: len(subjects)], 5) + rng.normal(0, 0.3, len(visits))
    spells = hz.episodes(subjects, visits, event="event")
    spell_outcome = hz.events(spells.stop, spells.event, spells.start, spells.id)
    cox = hz.CoxHazard().fit(X, y)
    return {
        "between: the default": lambda: hz.Hazard().fit(X, bounds),
        "between: Turnbull": lambda: hz.kaplan_meier(bounds, TIMES),
        "treatment_effect": lambda: hz.treatment_effect(treated, y, "arm", TIMES),
        "log_rank": lambda: hz.log_rank(y, X.group, strata=X.x0 > 0),
        "Cox with strata": lambda: hz.CoxHazard(strata="group").fit(X, y),
        "proportional_hazards_test": lambda: hz.proportional_hazards_test(cox, X, y),
        "residuals": lambda: hz.residuals(cox, X, y, "scaled_schoenfeld"),
        "validate": lambda: hz.validate(model, X, y, TIMES),
        "predict with horizon": lambda: hz.predict(model, X, given=reached, horizon=TIMES),
        "forecast": lambda: hz.forecast(model, X, reached, TIMES),
        "backtest": lambda: hz.backtest(hz.Hazard(draws=200), X, y, began, 3.0, TIMES),
        # It makes over a thousand predictions for each row.
        "explain, a hundredth of the rows": lambda: hz.explain(model, X[: max(rows // 100, 2)], 0.5),
        "episodes": lambda: hz.episodes(subjects, visits, event="event"),
        "Landmark": lambda: hz.Landmark().fit(spells[["level", "x1", "group"]], spell_outcome),
    }


def cpu_seconds_of(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def further_analyses(sizes=ANALYSIS_SIZES):
    heading("CPU seconds for further analyses, by rows")
    frame, covariates = cohort(5000)
    model = hz.Hazard(draws=200).fit(frame[covariates], hz.events(frame.stop, frame.event))
    for work in analyses(300, model).values():  # loads the compiled kernels
        work()
    table = pd.DataFrame(
        {rows: {name: cpu_seconds_of(work) for name, work in analyses(rows, model).items()} for rows in sizes}
    )
    print(table.to_string(float_format="%.3f"), flush=True)
    growth = ((table.iloc[:, 1:] / table.iloc[:, :-1].to_numpy()) ** (1 / np.diff(np.log10(sizes)))).max(
        axis=1
    )
    show(f"Worst growth for tenfold rows ({growth.idxmax()})", growth.max(), "at most 12", growth.max() <= 12)


def start_up():
    heading("Starting up")
    seconds = np.median([command("--help") for _ in range(5)])
    show("hazardry --help: seconds", seconds, "at most 0.3", seconds <= 0.3)
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/empty"}
        seconds = command("demo", cwd=folder, env=cold)
        show("The first hazardry demo, compiling included: seconds", seconds, "at most 30", seconds <= 30)
        seconds = through_command_line(*cohort(1000), Path(folder))["fit, draws and report"]
        show("hazardry fit, 1,000 by 5, with bands and report: seconds", seconds, "at most 10", seconds <= 10)


def main():
    with tempfile.TemporaryDirectory() as folder:
        through_python(*cohort(300), Path(folder))  # loads the compiled kernels
    start_up()
    heading("Seconds by rows, with five covariates")
    table = measure_all({f"{rows:,}": (rows, None) for rows in SIZES})
    growth = (table.iloc[:, 2:] / table.iloc[:, 1:-1].to_numpy()).max(axis=1)
    show(f"Worst growth for tenfold rows ({growth.idxmax()})", growth.max(), "at most 12", growth.max() <= 12)
    heading(f"Seconds on hard shapes, with {SHAPE_ROWS:,} rows")
    measure_all({shape: (SHAPE_ROWS, shape) for shape in SHAPES})
    further_analyses()


if __name__ == "__main__":
    warnings.simplefilter("ignore", hz.HazardryWarning)
    if sys.argv[1:2] == ["analyses"]:
        further_analyses(tuple(map(int, sys.argv[2:])) or ANALYSIS_SIZES)
    else:
        main()
