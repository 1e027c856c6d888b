"""Dynamic prediction from a drifting, noisy sensor, against a landmark Cox model and LightGBM."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import hazardry as hz

from .common import heading, show

VISITS, HORIZON, DRIFT, WANDER, NOISE = 20, 3, 0.3, 0.35, 0.5
COLUMNS = ["sensor", "load"]


def histories(rng, n):
    """Wear is a random walk whose drift depends on the load. The hazard rises with it, and levels off."""
    load = rng.uniform(-1, 1, n)
    steps = rng.normal(DRIFT * (1 + 0.5 * load[:, None]), WANDER, (n, VISITS))
    wear = rng.normal(0, 0.7, (n, 1)) + steps.cumsum(axis=1)
    waits = rng.exponential(1 / (0.01 + 0.5 * expit(2 * (wear - 4))))
    life = np.where(waits < 1, np.arange(VISITS) + waits, np.inf).min(axis=1)
    who, visit = np.nonzero(np.arange(VISITS) < life[:, None])
    sensor = wear[who, visit] + rng.normal(0, NOISE, len(who))
    columns = {"id": who, "start": visit, "stop": np.minimum(visit + 1, life[who]), "life": life[who]}
    rows = pd.DataFrame(columns | {"sensor": sensor, "load": load[who]})
    return rows.assign(event=rows.life == rows.stop, soon=rows.life <= rows.start + HORIZON)


def true_risk(rows):
    """The chance of failing within the horizon given the latest reading alone, by a filter on a grid."""
    wear, result = np.linspace(-5, 15, 401), np.empty(len(rows))
    lasts = np.exp(-(0.01 + 0.5 * expit(2 * (wear - 4))))
    loads = rows.load.round(2).to_numpy()
    for load in np.unique(loads):
        move = np.exp(-0.5 * ((wear - wear[:, None] - DRIFT * (1 + 0.5 * load)) / WANDER) ** 2)
        move /= move.sum(axis=1, keepdims=True)
        survives, law, laws = np.ones(len(wear)), np.exp(-0.5 * (wear / 0.7) ** 2) @ move, []
        for _ in range(HORIZON):
            survives = lasts * (move @ survives)
        for _ in range(VISITS):
            laws.append(law)
            law = (law * lasts) @ move
        own = rows[loads == load]
        belief = np.array(laws)[own.start] * np.exp(
            -0.5 * ((own.sensor.to_numpy()[:, None] - wear) / NOISE) ** 2
        )
        result[loads == load] = 1 - belief @ survives / belief.sum(axis=1)
    return result


def judged(rows):
    return rows[rows.start <= VISITS - HORIZON]


def risks(train, test):
    from lightgbm import LGBMClassifier, early_stopping

    y = hz.events(train.stop, train.event, train.start, train.id)
    models = {"Landmark": hz.Landmark(), "Landmark, window": hz.Landmark(window=HORIZON)}
    models["landmark Cox"] = hz.Landmark(hz.CoxHazard(), window=HORIZON)
    found = {
        name: 1 - model.fit(train[COLUMNS], y).predict_survival(test, given=test.start, horizon=HORIZON)[:, 0]
        for name, model in models.items()
    }
    known, inputs = judged(train), [*COLUMNS, "start"]
    fit, stop = known[known.id % 5 > 0], known[known.id % 5 == 0]
    trees = LGBMClassifier(n_estimators=1000, learning_rate=0.05, num_leaves=8, n_jobs=1, verbose=-1)
    trees.fit(
        fit[inputs],
        fit.soon,
        eval_X=stop[inputs],
        eval_y=stop.soon,
        callbacks=[early_stopping(30, verbose=False)],
    )
    return found | {"LightGBM": trees.predict_proba(test[inputs])[:, 1]}


def slope(risk, truth):
    """Of the logistic recalibration, with the true chances in place of outcomes."""
    z = logit(np.clip(np.r_[risk, risk], 1e-6, 1 - 1e-6))[:, None]
    return LogisticRegression(C=1e9).fit(z, np.repeat([1, 0], len(risk)), np.r_[truth, 1 - truth]).coef_[0, 0]


def main(studies=10, seed=8000, subjects=1000):
    heading(
        f"Risk within {HORIZON} visits from a drifting, noisy sensor: {studies} studies of {subjects:,} units"
    )
    test = judged(histories(np.random.default_rng(seed), 2000))
    truth, results = true_risk(test), []
    for study in range(studies):
        found = risks(histories(np.random.default_rng([seed, study + 1]), subjects), test)
        results += [(name, np.mean((risk - truth) ** 2), slope(risk, truth)) for name, risk in found.items()]
    means = pd.DataFrame(results, columns=["model", "excess", "slope"]).groupby("model").mean()
    for name, excess in means.excess.items():
        show(f"{name}: excess Brier score", excess)
    for name in ("Landmark", "Landmark, window"):
        show(f"{name}: calibration slope", means.slope[name], "0.9 to 1.1", 0.9 <= means.slope[name] <= 1.1)
        for peer in ("landmark Cox", "LightGBM"):
            ratio = means.excess[name] / means.excess[peer]
            show(f"{name}: excess over that of {peer}", ratio, "at most 0.5", ratio <= 0.5)
