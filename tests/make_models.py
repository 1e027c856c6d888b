"""Make the saved models in data/models, which every later release must open with the same predictions.

    python tests/make_models.py [NAME...]

A name ends in the format's version, except in version 1. With no names it makes those that are absent.
Never remake a model that has been released: add another.
"""

import json
import sys

import numpy as np
import pandas as pd
from scipy import stats
from support import DATA, cohort

import hazardry as hz
from hazardry.model.file import VERSION

MODELS = DATA / "models"
NEW = pd.DataFrame({"x": [-1.0, 0.25, np.nan, 4.0], "g": list("abca")})
TIMES = [0.1, 0.6, 1.3, 5.0]


def fixtures():
    """Each estimator with its X and y, by name."""
    frame = cohort(200)
    X = frame[["x", "g"]].assign(x=frame.x.mask(frame.id % 25 == 0))
    y, coarse = hz.events(frame.stop, frame.event), hz.events(np.ceil(frame.stop * 5) / 5, frame.event)
    causes = hz.transitions(frame.stop, np.where(frame.event, np.where(frame.b, "one", "two"), "no"), "no")
    term = np.where(frame.g == "a", 0.5, np.inf)  # that nobody in one group outlasts
    ending = hz.events(np.minimum(frame.stop, term), frame.event | (frame.stop > term))
    kinds = {
        "accelerated": (hz.AcceleratedHazard(), y),
        "additive": (hz.AdditiveHazard(), y),
        "boosted": (hz.BoostedHazard(), y),
        "boosted-baseline": (hz.BoostedHazard(start="baseline"), y),
        "cox": (hz.CoxHazard(), y),
        "cox-step": (hz.CoxHazard(baseline="step"), y),
        "cox-strata": (hz.CoxHazard(strata="g"), y),
        "cox-strata-step": (hz.CoxHazard(baseline="step", strata=["g"]), y),
        "cox-dirichlet": (hz.CoxDirichlet(base=stats.weibull_min(1.5)), coarse),
        "hazard": (hz.Hazard(), y),
        "hazard-adjusted": (hz.Hazard(), ending),
        "hazard-coarse": (hz.Hazard([hz.CoxHazard(baseline="step")]), coarse),
        "multi-state": (hz.MultiState(hz.CoxHazard()), causes),
        "landmark": (hz.Landmark(hz.CoxHazard(), landmarks=[0, 0.5]), y),
        "neural": (hz.NeuralHazard(), y),
        "projection": (hz.ProjectionHazard(), y),
        "single-index": (hz.SingleIndexHazard(), y),
        "spline": (hz.SplineHazard(), y),
    }
    return {name: (estimator.set_params(draws=3), X, outcome) for name, (estimator, outcome) in kinds.items()}


def predictions(model):
    """What a model and its draws give for the rows NEW, within the fitted range and past it."""
    if isinstance(model, hz.MultiState):
        tables = {"states": model.state_probabilities(NEW, TIMES, extrapolate=True)["probability"]}
        return tables | {
            f"{a} to {b}: {k}": v
            for (a, b), e in model.estimators_.items()
            for k, v in predictions(e).items()
        }
    if isinstance(model, hz.Landmark):
        table = hz.predict(model, NEW, given=0.25, horizon=TIMES, level=0.5, extrapolate=True)
        return {name: table[name] for name in ("estimate", "lower", "upper")}
    x, times = model.model_.encoding.encode(NEW), np.array(TIMES)
    effects = model.model_.for_effects()
    return ({"effects": effects.hazard(x, times, extrapolate=True)} if model.model_.unshrunk else {}) | {
        "hazard": model.predict_hazard(NEW, TIMES, extrapolate=True),
        # One transition has no survival of its own, but its record is still exp(-cumulative hazard).
        "survival": np.exp(-model.predict_cumulative_hazard(NEW, TIMES, extrapolate=True))
        if model.model_.transition
        else model.predict_survival(NEW, TIMES, extrapolate=True),
        "draws": [np.exp(-draw.cumulative(x, times, extrapolate=True)) for draw in model.model_.replicates()],
    }


def main(names):
    MODELS.mkdir(exist_ok=True)
    cases = {f"{name}-{VERSION}": case for name, case in fixtures().items()}
    for name in names or [name for name in cases if not (MODELS / f"{name}.hz").exists()]:
        estimator, X, y = cases[name]
        estimator.fit(X, y).save(MODELS / f"{name}.hz")
        recorded = {key: np.asarray(values).tolist() for key, values in predictions(estimator).items()}
        (MODELS / f"{name}.json").write_text(json.dumps(recorded) + "\n")
        print("Made", name)


if __name__ == "__main__":
    main(sys.argv[1:])
