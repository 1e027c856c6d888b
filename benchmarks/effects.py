"""Bias, coverage, false findings and power of the effects, over studies drawn at random.

python -m benchmarks.effects [--studies 400] [--jobs 1]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import hazardry as hz

from .common import heading, show, timed
from .studies import CHANGING, DESIGNS, PROPORTIONAL, study

FIRST_SEED = 10_000  # development used the seeds below 1,000
DRAWS = 40  # the spread of an effect's draws is matched to its variance, so their number hardly matters
WEAK = 2.0  # an effect under this many of Cox's standard errors
ALPHA = 0.05


def held(table, truth):
    return ((table.lower <= truth) & (truth <= table.upper)).mean()


def one(design, seed):
    """What each method makes of one study."""
    warnings.simplefilter("ignore", hz.HazardryWarning)
    s = study(design, seed)
    model, cox = hz.Hazard(draws=DRAWS).fit(s.X, s.y), hz.CoxHazard(baseline="step").fit(s.X, s.y)
    table, own = hz.effects(model, s.X).set_index("covariate"), cox.coefficient_table().iloc[-1]
    line, ratio, away = table.loc["treated"], np.exp(s.log_ratio), np.sign(s.log_ratio) or 1
    found = {
        "design": design,
        "subjects": len(s.X),
        "real": s.log_ratio != 0,
        "change": line.plain_p_changes < ALPHA,
    }
    if design == CHANGING:
        return found | {"zph": hz.proportional_hazards_test(cox, s.X, s.y).p.iloc[-2] < ALPHA}
    contrast = hz.contrast(model, {"treated": 1}, {"treated": 0}, s.times, level=0.95)
    found |= {
        "weak": 0 < abs(s.log_ratio) < WEAK * own.se,
        "effects error": away * np.log(line.hazard_ratio / ratio),
        "contrast error": away * np.log(contrast.estimate / ratio).mean(),
        "Cox error": away * (own.coef - s.log_ratio),
        "effects held": held(line, ratio),
        "contrast held": held(contrast, ratio),
        "Cox held": held(own, s.log_ratio),
        "effects found": line.plain_p_matters < ALPHA,
        "contrast found": (contrast.p < ALPHA).mean(),
        "Cox found": own.p < ALPHA,
        "noise found": table.plain_p_matters["noise"] < ALPHA,
        "interaction": line.plain_p_interacts < ALPHA,
        "any change": table.changes.any(),
        "any interaction": table.interacts.any(),
    }
    try:
        robust = hz.treatment_effect(s.X, s.y, "treated", s.times)
    except hz.InputError:
        return found | {"refused": True}
    curves = hz.kaplan_meier(s.y, s.times, by=s.X.treated, level=None).estimate.to_numpy().reshape(2, -1)
    plain = curves[1] - curves[0]
    return found | {
        "refused": False,
        "robust held": held(robust, s.difference),
        "robust square": len(s.X) * np.mean((robust.estimate - s.difference) ** 2),
        "plain square": len(s.X) * np.mean((plain - s.difference) ** 2),
    }


def share(values):
    return values.astype(float).mean()


def show_mean(name, values, target="", met=None, form=".1%"):
    values = values.dropna().astype(float)
    text = f"{values.mean():{form}} ± {values.sem():{form}}"
    show(name, text, target, None if met is None else bool(met(values.mean())))


def report(found):
    changing, found = found[found.design == CHANGING], found[found.design != CHANGING]
    parts = [*found.groupby("design", sort=False), ("weak effects", found[found.weak.astype(bool)])]
    heading("Bias in the log hazard ratio, away from no effect")
    for name, part in [*parts[:-1], ("all", found)]:
        for method in ("effects", "contrast"):
            show_mean(
                f"{name}: {method}", part[f"{method} error"], "under 0.02", lambda v: abs(v) < 0.02, ".3f"
            )
        show_mean(f"{name}: Cox", part["Cox error"], form=".3f")
    heading("Coverage of 95% intervals")
    for name, part in parts:
        for method in ("effects", "contrast", "robust"):
            show_mean(f"{name}: {method}", part[f"{method} held"], "93% to 97%", lambda v: 0.93 <= v <= 0.97)
        show_mean(f"{name}: Cox", part["Cox held"])
    show("Studies that treatment_effect refused", int(found.refused.sum()))

    heading("False findings")
    true = found[found.design.isin(PROPORTIONAL)]
    real = true[true.real]
    false = {
        "An effect of a treatment that has none": found["effects found"][~found.real],
        "An effect of noise": found["noise found"],
        "A change in the treatment's effect": found.change,
        "An interaction of the treatment": found.interaction,
        "A change in any effect, adjusted": found["any change"],
        "Any interaction, adjusted, where Cox's model is true": true["any interaction"],
    }
    for name, values in false.items():
        show_mean(name, values, "at most 6%", lambda v: v <= 0.06)

    heading("Power")
    real = real[real.design != "clusters"]  # where Cox's robust test errs too often to be a standard
    powers = {
        f"{method}, over Cox's": (share(real[f"{method} found"]), share(real["Cox found"]))
        for method in ("effects", "contrast")
    } | {"A change with time, over cox.zph's": (share(changing.change), share(changing.zph))}
    for name, (ours, theirs) in powers.items():
        show(
            f"{name} ({ours:.1%} and {theirs:.1%})",
            float(ours / theirs),
            "at least 0.95",
            ours >= 0.95 * theirs,
        )
    trials = found[found.design == "trial"]
    ratio = trials["robust square"].mean() / trials["plain square"].mean()
    show(
        "Squared error of the robust difference in trials, over Kaplan-Meier's",
        ratio,
        "at most 0.8",
        ratio <= 0.8,
    )


def speed():
    s = study("indication", FIRST_SEED, 1000)
    X = s.X.join(
        pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 10 - s.X.shape[1]))).add_prefix("z")
    )
    fit = timed(lambda: hz.Hazard().fit(X, s.y), 5)[1]
    for what in ("survival", "hazard_ratio"):
        took = timed(lambda what=what: hz.treatment_effect(X, s.y, "treated", s.times, what), 3)[1]
        show(
            f"treatment_effect of {what} at 1,000 by 10, in default fits",
            took / fit,
            "at most 8",
            took <= 8 * fit,
        )


def main(studies=400, jobs=1):
    seeds = range(FIRST_SEED, FIRST_SEED + studies)
    tasks = (delayed(one)(design, seed) for seed in seeds for design in (*DESIGNS, CHANGING))
    report(pd.DataFrame(Parallel(jobs)(tasks)))
    speed()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for option, default in {"studies": 400, "jobs": 1}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    main(**vars(parser.parse_args()))
