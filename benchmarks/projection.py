"""ProjectionHazard: its rate of convergence, the quality of its choice, its intervals and its speed."""

import numpy as np

import hazardry as hz

from .common import heading, in_fresh_process, peak_memory, show, timed
from .scenarios import SCENARIOS, Scenario

SMOOTH = ("weibull_ph", "lognormal_aft", "hill")
TIME_ONLY = Scenario(lambda t, x: 0.5 + 2 * t**2 + 0 * x[0], 1, 1.5, 0.2)
LARGE = 10_000_000


def cohort(scenario, n, seed):
    X, time, event = scenario.sample(n, seed)
    return X, hz.events(time, event)


def convergence():
    seeds = {2_000: 20, 20_000: 10, 200_000: 4}
    for name in SMOOTH:
        scenario = SCENARIOS[name]
        errors = [
            np.mean([scenario.error_of(hz.ProjectionHazard().fit(*cohort(scenario, n, s))) for s in range(k)])
            for n, k in seeds.items()
        ]
        slope = float(np.polyfit(np.log(list(seeds)), np.log(errors), 1)[0])
        show(f"{name}: mean error at n = 2,000", float(errors[0]))
        show(f"{name}: power of n in the error, up to n = 200,000", slope, "-0.6 or less", slope <= -0.6)


def hindsight(n=2_000, seeds=45):
    """The best model is found anew for each sample, by refitting the 30 best rows of `selection_`."""
    for name in SMOOTH:
        scenario, chosen, best = SCENARIOS[name], [], []
        for seed in range(seeds):
            X, y = cohort(scenario, n, seed)
            model = hz.ProjectionHazard().fit(X, y)
            best_rows = model.selection_.nsmallest(30, "criterion")
            rivals = (hz.ProjectionHazard(dimensions=d).fit(X, y) for d in best_rows.dimensions)
            chosen.append(scenario.error_of(model))
            best.append(min(map(scenario.error_of, rivals)))
        ratio = float(np.median(chosen) / np.median(best))
        show(
            f"{name}: median error over the best in hindsight, n = {n:,}", ratio, "1.5 or less", ratio <= 1.5
        )


def idle_covariate(seeds=40):
    for n in 2_000, 20_000:
        fits = (hz.ProjectionHazard().fit(*cohort(TIME_ONLY, n, seed)) for seed in range(seeds))
        flat = sum(model.dimensions_[1] == 1 for model in fits)
        name = f"hazard in time alone, n = {n:,}: dimension 1 in x"
        show(name, f"{flat} of {seeds}", "nine times in ten", flat >= 0.9 * seeds)


def coverage(n=1_000, seeds=60):
    x = np.linspace(0.1, 0.9, 5)[:, None]
    for name in SMOOTH:
        scenario, covered = SCENARIOS[name], []
        width, steps = scenario.horizon / 1000, np.array([200, 400, 600])
        truth = np.cumsum(scenario.truth(x, (np.arange(1000) + 0.5) * width), axis=1)[:, steps - 1] * width
        for seed in range(seeds):
            model = hz.ProjectionHazard(draws=200).fit(*cohort(scenario, n, seed)).model_
            draws = [draw.cumulative(x, steps * width) for draw in model.replicates()]
            lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
            covered.append((lower <= truth) & (truth <= upper))
        show(f"{name}: the middle 95% of draws hold the true survival", float(np.mean(covered)))


def large_rows():
    """Made in pieces, so that making them does not raise the peak memory."""
    x, time, event = np.empty((LARGE, 1)), np.empty(LARGE), np.empty(LARGE, dtype=bool)
    for first in range(0, LARGE, 100_000):
        part, rows = hz.datasets.weibull_lifetimes(100_000, first, 0.2), slice(first, first + 100_000)
        x[rows, 0], time[rows], event[rows] = part.x, part.time, part.event
    return x, time, event


def large_fit():
    x, time, event = large_rows()
    hz.ProjectionHazard().fit(x[:1000], hz.events(time[:1000], event[:1000]))  # imports and compiled code
    before = peak_memory()
    model, seconds = timed(lambda: hz.ProjectionHazard().fit(x, hz.events(time, event)), repeats=3)
    memory = peak_memory() - before
    _, histogram = timed(lambda: np.histogram2d(time, x[:, 0], bins=32), repeats=3)
    _, prediction = timed(lambda: model.predict_survival(x[:100_000], np.linspace(0, 1.5, 50)), repeats=3)
    return seconds, memory, histogram, prediction


def speed():
    (seconds, memory, histogram, prediction), _ = in_fresh_process(large_fit)
    show("numpy.histogram2d of 10 million rows (s)", histogram)
    show("hz.events and the default fit of the same rows (s)", seconds, "no longer", seconds <= histogram)
    show("  memory beyond the data, the outcome array included (MB)", memory, "under 200", memory < 200)
    show("survival of 100,000 rows at 50 times (s)", prediction)
    for name in "weibull_ph", "wear_out_2":
        for n in 1_000, 10_000:
            data = cohort(SCENARIOS[name], n, 0)
            show(f"{name}: fit at n = {n:,} (s)", timed(lambda d=data: hz.ProjectionHazard().fit(*d), 5)[1])


def main():
    heading("Penalised projection")
    for part in convergence, hindsight, idle_covariate, coverage, speed:
        part()


if __name__ == "__main__":
    main()
