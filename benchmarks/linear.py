"""CoxHazard beside R's coxph on a million rows, and the Lasso on 10,000 covariates.

Run with `python -m benchmarks.linear`. The comparison needs Rscript with the survival package.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import hazardry as hz

from .common import heading, in_fresh_process, machine, show, timed

COXPH = """
library(survival)
d <- as.data.frame(matrix(readBin(commandArgs(TRUE)[1], "double", 12e6), ncol = 12, byrow = TRUE))
seconds <- replicate(3, system.time(fit <<- coxph(Surv(V1, V2) ~ ., d))[["elapsed"]])
cat(sprintf("%.17g", c(median(seconds), coef(fit))))
"""
REAL = 10


def observed(rate, rng):
    """Times and event flags under these constant hazards, about a third of them censored."""
    life = rng.exponential(1 / rate)
    censor = rng.exponential(2 / np.median(rate), len(rate))
    return np.minimum(life, censor), life <= censor


def cox_beside_r():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 10))
    time, event = observed(np.exp(X @ np.linspace(-0.5, 0.5, 10)), rng)
    hz.CoxHazard().fit(X[:1000], hz.events(time[:1000], event[:1000]))  # loads the compiled loops
    model, seconds = timed(lambda: hz.CoxHazard().fit(X, hz.events(time, event)), 3)
    show("CoxHazard, 1,000,000 by 10 (s)", seconds)
    if not shutil.which("Rscript"):
        return show("R coxph", "not run", "Rscript is not installed")
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder) / "data.bin", Path(folder) / "coxph.R"
        np.ascontiguousarray(np.c_[time, event, X]).tofile(data)
        script.write_text(COXPH)
        output = subprocess.run(["Rscript", script, data], check=True, stdout=subprocess.PIPE, text=True)
    peer, *coef = map(float, output.stdout.split())
    show("R coxph on the same rows (s)", peer)
    show("  times faster", peer / seconds, "at least 10", peer >= 10 * seconds)
    show("  largest difference in a coefficient", float(np.abs(model.coef_ - coef).max()))


def cox_with_many_levels():
    rng = np.random.default_rng(0)
    site, x = rng.integers(1000, size=50_000), rng.normal(size=50_000)
    y = hz.events(*observed(np.exp(0.5 * x + rng.normal(0, 0.3, 1000)[site]), rng))
    X = pd.DataFrame({"x": x, "site": pd.Categorical(site)})
    show("CoxHazard, 50,000 rows, a category of 1,000 levels (s)", timed(lambda: hz.CoxHazard().fit(X, y))[1])


def wide_lasso(seed):
    """2,000 subjects with 10,000 flags, each set in a tenth of them. Ten of the flags add to the hazard."""
    rng = np.random.default_rng(seed)
    X = rng.random((2000, 10_000))
    np.less(X, 0.1, out=X)
    real = rng.choice(10_000, REAL, replace=False)
    y = hz.events(*observed(0.5 + X[:, real].sum(axis=1), rng))
    model, seconds = timed(lambda: hz.AdditiveHazard().fit(X, y))
    found = int(np.count_nonzero(model.coef_[real]))
    return seconds, found, int(np.count_nonzero(model.coef_)) - found


def main():
    heading(f"Linear models ({machine()})")
    cox_beside_r()
    cox_with_many_levels()
    results, memory = zip(*(in_fresh_process(wide_lasso, seed) for seed in range(5)), strict=True)
    seconds, found, false = np.transpose(results)
    show("Lasso, 2,000 by 10,000, slowest of 5 data sets (s)", seconds.max(), "under 10", seconds.max() < 10)
    show("  peak memory, with the data (MB)", round(max(memory)), "under 1,000", max(memory) < 1000)
    show("  real covariates found, on average", found.mean(), f"{REAL}", found.mean() == REAL)
    show("  others let in, on average", false.mean())


if __name__ == "__main__":
    main()
