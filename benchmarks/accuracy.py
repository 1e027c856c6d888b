"""The default's error against the peers', on simulated hazards and on real cohorts."""

from pathlib import Path

import numpy as np
import pandas as pd

import hazardry as hz

from .brier import cohort_score
from .common import heading, show
from .peers import PEERS
from .random_hazards import random_scenario
from .scenarios import SCENARIOS

FIXED_ERRORS = Path(__file__).with_name("peer_errors.csv")
RANDOM_ERRORS = Path(__file__).with_name("peer_errors_random.csv")
PENALTIES = 0.003, 0.03, 0.3, 3.0
# No setting was chosen on these seeds. Development uses seeds below 1000.
UNSEEN = [(seed, 1000) for seed in range(1000, 1048)] + [(seed, 10_000) for seed in range(1048, 1072)]


def default_error(scenario, n, seed):
    X, stop, event = scenario.sample(n, seed)
    return scenario.error_of(hz.Hazard().fit(X, hz.events(stop, event)))


def default_survival(X, stop, event, X_test, times):
    model = hz.Hazard().fit(X, hz.events(stop, event))
    table = hz.predict(model, X_test, times, extrapolate=True, unseen="average")
    return table.estimate.to_numpy().reshape(len(X_test), -1)


def show_ratios(cases, each, best):
    peers = cases.drop(columns="ours")
    ratios = np.exp(np.log(peers.assign(best=peers.min(axis=1)).rdiv(cases.ours, axis=0)).mean())
    for peer, ratio in ratios.items():
        target = best if peer == "best" else each
        show(f"Our error over that of {peer}, geometric mean", ratio, f"at most {target}", ratio <= target)
    show("Cases in which some peer is better", f"{(cases.ours > peers.min(axis=1)).sum()} of {len(cases)}")


def fixed_hazards():
    heading("Eleven fixed hazards, median over seeds")
    runs = pd.read_csv(FIXED_ERRORS, index_col=["scenario", "n", "seed"])
    runs["ours"] = [default_error(SCENARIOS[name], n, seed) for name, n, seed in runs.index]
    cases = runs.groupby(["scenario", "n"]).median()
    print(cases.to_string(float_format="%.4f"))
    show_ratios(cases, 0.25, 0.35)


def random_hazards():
    heading("Random hazards that were not used in development")
    cases = pd.read_csv(RANDOM_ERRORS, index_col=["seed", "n"])
    cases["ours"] = [default_error(random_scenario(seed)[0], n, seed) for seed, n in cases.index]
    show_ratios(cases, 0.5, 0.38)
    ratios = np.log(cases.ours / cases.drop(columns="ours").min(axis=1))
    by_structure = ratios.groupby([random_scenario(seed)[1] for seed, _ in cases.index]).mean()
    for structure, value in by_structure.items():
        show(f"  over the best peer: {structure}", float(np.exp(value)))


def record_random_peers():
    """Fit the peers to the random hazards again. It needs R, and about half an hour."""
    rows = []
    for seed, n in UNSEEN:
        scenario = random_scenario(seed)[0]
        data = *scenario.sample(n, seed), *scenario.test_grid()
        rows.append(
            {"seed": seed, "n": n} | {name: scenario.error(peer(*data)[0]) for name, peer in PEERS.items()}
        )
    pd.DataFrame(rows).to_csv(RANDOM_ERRORS, index=False, float_format="%.5g")


def real_cohorts(folder):
    """`folder` holds cohorts/NAME.csv and cohorts_published.csv, from the benchmark of Burk et al."""
    heading("Real cohorts: integrated Brier score")
    scores = pd.read_csv(folder / "cohorts_published.csv", index_col=0)
    best = scores.min(axis=1)
    scores["ours"] = [
        cohort_score(pd.read_csv(folder / "cohorts" / f"{name}.csv"), default_survival)
        for name in scores.index
    ]
    ratios, ranks = scores.ours / best, scores.rank(axis=1, na_option="bottom").mean()
    print(scores[["CPH", "ORSF", "ours"]].assign(best=best, ratio=ratios).to_string(float_format="%.4f"))
    runner_up = ranks.drop("ours").min()
    share = ranks.ours / runner_up
    show(f"Mean rank, {ranks.ours:.2f}, over the next, {runner_up:.2f}", share, "at most 0.55", share <= 0.55)
    mean = float(np.exp(np.log(ratios).mean()))
    show("Score over the best learner's, geometric mean", f"{mean:.3f}", "at most 1.0", mean <= 1)
    show(
        "The same without the most favourable cohort",
        f"{np.exp(np.log(ratios.nlargest(len(ratios) - 1)).mean()):.3f}",
    )


def ridge_survival(X, stop, event, X_test, times):
    """lifelines' Cox model, with the ridge that does best in three inner folds."""
    from lifelines import CoxPHFitter

    both = pd.get_dummies(pd.concat([X, X_test]), drop_first=True, dtype=float)
    both = both.fillna(both[: len(X)].mean()).loc[:, both[: len(X)].std() > 0]
    rows, inner = both[: len(X)].assign(stop_=stop, event_=event), np.arange(len(X)) % 3

    def fit(penalty, part):
        return CoxPHFitter(penalizer=penalty).fit(part.loc[:, part.std() > 0], "stop_", "event_")

    def held_out(penalty):
        return sum(fit(penalty, rows[inner != k]).score(rows[inner == k]) for k in range(3))

    return (
        fit(max(PENALTIES, key=held_out), rows).predict_survival_function(both[len(X) :], times).T.to_numpy()
    )


def beside_ridge(folder):
    heading("Real cohorts: integrated Brier score over that of a ridge Cox model")
    for path in sorted((folder / "cohorts").glob("*.csv")):
        ours, ridge = (cohort_score(pd.read_csv(path), f) for f in (default_survival, ridge_survival))
        show(path.stem, f"{ours / ridge:.3f}", "at most 1.01", ours <= 1.01 * ridge)


def main(cohorts=None):
    fixed_hazards()
    random_hazards()
    if cohorts is not None:
        real_cohorts(Path(cohorts))
        beside_ridge(Path(cohorts))


if __name__ == "__main__":
    main()
