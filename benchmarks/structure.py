"""Whether the aggregate adapts to the structure of the truth, and copes with time-varying covariates."""

import numpy as np

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.fitting.workspace import Workspace
from hazardry.methods.aggregate.weighting import held_out

from .common import heading, show, timed
from .scenarios import SCENARIOS

TRUTHS = {"Cox": "cox_10", "additive": "additive_20", "single index": "single_index_6"}


def lone_members():
    # As members, which are shrunk: on its own, a law is the plain maximum likelihood fit.
    lifetimes = [hz.Hazard([hz.AcceleratedHazard(name)]) for name in ("lognormal", "loglogistic", "weibull")]
    indexes = [hz.SingleIndexHazard(name) for name in (None, "lognormal", "weibull")]
    splines = [hz.SplineHazard(), hz.SplineHazard("identity"), hz.BoostedHazard()]
    return [*lifetimes, *indexes, *splines, hz.CoxHazard(), hz.AdditiveHazard()]


def training_subjects(X, y):
    """The four folds on which exponential weighting fits its members."""
    sample = Workspace(prepare(as_partitions(X, y), "indicator")).examined().sample
    block = sample.block.take(~held_out(sample))
    return block.x, hz.events(block.stop, block.event)


def adaptation(n=2000, seeds=9):
    heading(f"Adaptation: the aggregate's median error over that of the best single estimator, n = {n:,}")
    for truth, name in TRUTHS.items():
        scenario, errors = SCENARIOS[name], []
        for seed in range(seeds):
            X, stop, event = scenario.sample(n, 100 + seed)
            y = hz.events(stop, event)
            exponential = hz.Hazard(weighting="exponential").fit(X, y)
            fewer = training_subjects(X, y)
            errors.append(
                [
                    [scenario.error_of(hz.Hazard().fit(X, y))]
                    + [scenario.error_of(member.fit(X, y)) for member in lone_members()],
                    [scenario.error_of(exponential)]
                    + [scenario.error_of(member.fit(*fewer)) for member in lone_members()],
                ]
            )
        for weighting, medians in zip(("stacking", "exponential"), np.median(errors, axis=0), strict=True):
            ratio = medians[0] / medians[1:].min()
            show(f"{truth} truth, {weighting}", ratio, "at most 1.5", ratio <= 1.5)


def _hazard(t, x):
    return 0.6 * (0.5 + t) * np.exp(1.2 * np.sin(np.pi * x) + x - 1)


def redrawn_cohort(subjects, seed, noise=40, rate=28.0):
    """All covariates are drawn again at Poisson times; only the first matters. Follow-up ends at time 1."""
    rng = np.random.default_rng(seed)
    edges = np.minimum(np.cumsum(rng.exponential(1 / rate, (subjects, 80)), axis=1), 1.0)
    start, stop = np.c_[np.zeros(subjects), edges[:, :-1]], edges
    x = rng.random(start.shape)
    # The hazard is linear in time, so each row's event time solves a quadratic.
    wait = np.sqrt((0.5 + start) ** 2 + 2 * rng.exponential(size=x.shape) / _hazard(0.5, x)) - 0.5
    event = wait < stop
    kept = (stop > start) & (np.cumsum(event, axis=1) - event == 0)
    X = np.c_[x[kept], rng.random((kept.sum(), noise))]
    return X, start[kept], np.minimum(stop, wait)[kept], event[kept], np.nonzero(kept)[0]


def poisson_boosting(X, start, stop, event, subject):
    """LightGBM on the same rows, with the settings of `peers.boosted`."""
    import lightgbm

    level, held = np.log(event.sum() / (stop - start).sum()), subject % 5 == 0
    features, offset = np.c_[(start + stop) / 2, X], np.log(stop - start) + level
    fit, check = (lightgbm.Dataset(features[p], event[p], init_score=offset[p]) for p in (~held, held))
    settings = {"objective": "poisson", "num_leaves": 4, "min_data_in_leaf": 200, "verbose": -1}
    stopping = lightgbm.early_stopping(30, verbose=False)
    model = lightgbm.train(settings, fit, 2000, valid_sets=[check], callbacks=[stopping])
    return lambda t, X: np.exp(model.predict(np.c_[np.full(len(X), t), X], raw_score=True) + level)


def time_varying(seeds=3):
    heading("Time-varying covariates: 5,000 subjects, one real covariate and 40 of noise")
    test, times = np.random.default_rng(9).random((1000, 41)), np.linspace(0.02, 0.98, 25)
    truth, results = _hazard(times, test[:, :1]), []
    for seed in range(seeds):
        X, start, stop, event, subject = data = redrawn_cohort(5000, seed)
        y = hz.events(stop, event, start, subject)
        ours, seconds = timed(lambda X=X, y=y: hz.Hazard().fit(X, y))
        theirs = poisson_boosting(*data)
        estimates = ours.predict_hazard(test, times), np.column_stack([theirs(t, test) for t in times])
        results.append(
            [*(((h - truth) ** 2).sum() / (truth**2).sum() for h in estimates), seconds, len(X) / 5000]
        )
    error, peer, seconds, rows = np.median(results, axis=0)
    show("Rows a subject", rows)
    show("Our error", error)
    show("Our error over that of Poisson boosting", error / peer, "at most 0.5", error / peer <= 0.5)
    show("Our fit, seconds", seconds)


def main():
    adaptation()
    time_varying()


if __name__ == "__main__":
    main()
