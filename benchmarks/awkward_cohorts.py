"""A generator of awkward cohorts with known truth: spikes, coarse times, repeats, odd covariates and more."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import hazardry as hz

END, MONTH = 1080.0, 30.0  # in days
GRID = np.r_[0, np.geomspace(1e-6, 1, 200)[:-1], np.arange(1, END + 1)]
SIZEABLE = 15  # subjects in a group that is checked
RECORDINGS = ("exact", "days", "months", "visits", "inspections")


@dataclass
class Cohort:
    X: pd.DataFrame  # as given to the fit, with any repeats
    y: np.ndarray
    features: list
    subjects: pd.DataFrame  # one row each, with the columns start, stop and event too
    survival: object  # the truth, from rows of `subjects` and times, with shape (rows, times)
    groups: dict  # the rows of each main group
    times: np.ndarray  # the deciles, and either side of each spike
    unit: float


def baseline(rng):
    """A cumulative hazard on the grid that ends at 1."""
    u, (a, b) = GRID / END, rng.random(2)
    shapes = [
        u,
        u ** (0.25 + 0.6 * a),
        u ** (1.3 + 2 * a),
        np.expm1((1 + 3 * a) * u),
        -np.expm1(-(3 + 20 * a) * u) + 0.3 * b * u,
        u ** (0.3 + 0.3 * a) + (1 + 2 * b) * u**5,
        0.4 * u
        + expit((u - 0.2 - 0.5 * a) / (0.01 + 0.05 * b))
        - expit(-(0.2 + 0.5 * a) / (0.01 + 0.05 * b)),
    ]
    shape = shapes[rng.integers(len(shapes))]
    return shape / shape[-1]


def covariates(rng, n, has):
    """The frame, each row's log hazard ratio, its plan, and the main groups."""
    levels = rng.integers(2, 6)
    plan = rng.choice(levels, n, p=rng.dirichlet(np.full(levels, 4.0)))
    X = pd.DataFrame({"plan": np.array(list("ABCDE"))[plan], "age": rng.normal(60, 10, n)})
    effect = rng.normal(0, 0.4, levels)[plan] + rng.normal(0, 0.4) * (X.age.to_numpy() - 60) / 10
    groups = {f"plan {k}": plan == k for k in range(levels)} | {"old": X.age.to_numpy() > 65}
    if has("flag", 0.5):
        X["flag"] = groups["flag"] = rng.random(n) < rng.uniform(0.03, 0.5)
        effect += rng.normal(0, 0.9) * groups["flag"]
    if has("far group", 0.3):
        dose, far = rng.integers(0, 30, n), rng.random(n) < rng.uniform(0.02, 0.3)
        X["dose"] = np.where(far, rng.choice([500, 999, 99999, -999]), dose)
        effect += np.where(far, rng.normal(0, 1.3), rng.normal(0, 0.8) * (dose - 15) / 15)
        groups |= {"far": far, "low dose": ~far & (dose < 10), "high dose": ~far & (dose >= 20)}
    if has("skewed", 0.3):
        z = rng.normal(size=n)
        X["income"], groups["rich"] = np.exp(rng.uniform(1, 2.5) * z), z > 0.5
        effect += rng.normal(0, 0.4) * z
    if n >= 500 and has("rare level", 0.25):
        count = rng.integers(8, 100)
        site = np.where(np.arange(n) < 15 + n // 500, count, rng.integers(count, size=n))
        X["site"], groups["rare site"] = np.char.add("s", site.astype(str)), site == count
        effect += np.r_[rng.normal(0, 0.15, count), rng.uniform(2, 4)][site]
    if has("missing", 0.25):
        groups["no age"] = rng.random(n) < rng.uniform(0.03, 0.3)
        X["age"] = X.age.mask(groups["no age"])
        groups["old"] &= ~groups["no age"]
        effect += rng.normal(0, 0.5) * groups["no age"]
    if has("noise", 0.4):
        X = X.join(pd.DataFrame(rng.normal(size=(n, rng.integers(1, 9)))).add_prefix("noise"))
    if has("typo", 0.15):
        X.loc[n - 1, "age"] = 6e6
    return X, effect, plan, groups


def spikes(rng, plan, effect, has):
    """Each spike's time, and every row's chance of leaving then."""
    found, some = {}, rng.random(5) < 0.5
    some[plan[0]] = True

    def chance(level):
        return expit(logit(level) + rng.choice([0.0, 0.5, 1.0]) * (effect - effect.mean()))

    if has("day 0", 0.25):
        found[0.0] = chance(rng.uniform(0.03, 0.35))
    if has("renewals", 0.3):
        leaving = chance(rng.uniform(0.08, 0.5)) * some[plan]
        found |= dict.fromkeys(np.arange(period := rng.choice([180.0, 360.0]), END + 1, period), leaving)
    if has("warranty", 0.2):
        found[MONTH * rng.integers(2, 30)] = chance(rng.uniform(0.05, 0.7))
    if has("certain", 0.15):
        found[MONTH * rng.integers(12, 36)] = 1.0 * some[plan]
    return dict(sorted(found.items()))


def awkward_cohort(seed, n=None):
    rng, features = np.random.default_rng(seed), []

    def has(feature, chance):
        features.extend([feature] * (found := bool(rng.random() < chance)))
        return found

    size = round(20 * 5000 ** rng.random())
    n, recording = n or size, rng.choice(RECORDINGS, p=[0.3, 0.3, 0.2, 0.08, 0.12])
    features.append(str(recording))
    X, effect, plan, groups = covariates(rng, n, has)
    shapes = np.array([baseline(rng) for _ in range(5)] if has("crossing", 0.3) else [baseline(rng)] * 5)
    if has("burst", 0.15):  # a recall or a price rise: a spike that is spread over some days
        start, days = rng.uniform(60, 900), rng.uniform(2, 20)
        shapes[:: rng.integers(1, 3)] += rng.uniform(0.1, 0.5) * np.clip((GRID - start) / days, 0, 1)
    rate = np.exp(effect + rng.uniform(-1.8, 1.0))
    atoms = {} if recording == "inspections" else spikes(rng, plan, effect, has)
    cluster = rng.integers(max(n // rng.integers(2, 30), 10), size=n) if has("clusters", 0.15) else None

    life, target = np.empty(n), rng.exponential(size=n) / rate
    for k in np.unique(plan):
        life[plan == k] = np.interp(target[plan == k], shapes[k], GRID, right=np.inf)
    for time, chance in atoms.items():
        life = np.where(rng.random(n) < chance, np.minimum(life, time), life)
    reach = rng.uniform(0.7, 4) * END * (np.exp(-0.4 * (plan == 0)) if has("uneven censoring", 0.3) else 1)
    censor, start = np.minimum(reach * rng.random(n), END), np.zeros(n)

    marks = {
        "days": np.arange(END + 1),
        "months": np.arange(0, END + 1, MONTH),
        "visits": np.union1d([0, 1, 7, 30, 90, 180, 360, 720, END], list(atoms)),
    }.get(recording)
    late = recording != "inspections" and n >= 200 and has("late entry", 0.2)
    if late:
        start = censor * rng.random(n) * (rng.random(n) < 0.5)
    if marks is not None:
        start, censor = (marks[np.searchsorted(marks, t, side="right") - 1] for t in (start, censor))
        life = np.r_[marks, np.inf][np.searchsorted(marks, life)]
    stop, event, lower = np.minimum(life, censor), life <= censor, None
    if recording == "inspections":
        every = rng.uniform(30, 200) * rng.uniform(0.7, 1.3, n)
        last = np.floor(censor / every) * every
        event, stop = (
            life <= last,
            np.where(life <= last, np.ceil(np.minimum(life, END) / every) * every, last),
        )
        lower = np.where(event, np.maximum(stop - every, 0.0), stop)
    seen = np.flatnonzero((stop > start) | (event & (start == 0) & (censor > 0)))

    rows, unit, more = seen, float(rng.choice([1, 1, 1 / MONTH, 1 / 365.25, 86400])), {}
    if has("repeats", 0.15):
        rows = np.repeat(seen, rng.integers(1, 5, len(seen)) if rng.random() < 0.5 else 2)
    elif has("survey weights", 0.1):
        more = {"weight": np.rint(200 * rng.lognormal(0, 0.25, len(rows))), "weight_kind": "sampling"}
    rows = rng.permutation(rows)
    more |= {} if cluster is None else {"cluster": cluster[rows]}
    if lower is None:
        y = hz.events(stop[rows] * unit, event[rows], start=start[rows] * unit if late else None, **more)
    else:
        y = hz.between(lower[rows] * unit, np.where(event, stop, np.inf)[rows] * unit, **more)

    def survival(which, times):
        which = seen[which]
        by_plan = np.array([np.interp(times, GRID, shape) for shape in shapes])
        result = np.exp(-rate[which, None] * by_plan[plan[which]])
        for time, chance in atoms.items():
            result *= 1 - chance[which, None] * ((times >= time) & (times > 0))
        return result

    times = np.r_[np.quantile(stop[seen], np.arange(1, 10) / 10), [t + d for t in atoms for d in (-1, 0, 1)]]
    if marks is not None:
        times = np.r_[times, [t + d for t in atoms for d in (-MONTH, MONTH)]]
        times = marks[np.searchsorted(marks, times.clip(0), side="right") - 1]
    times = np.unique(times[(times > 0) & (times <= stop[seen].max())])
    subjects = X.assign(start=start, event=event, stop=stop if lower is None else (lower + stop) / 2).iloc[
        seen
    ]
    groups = {"all": np.ones(len(seen), bool)} | {name: member[seen] for name, member in groups.items()}
    return Cohort(X.iloc[rows].reset_index(drop=True), y, features, subjects, survival, groups, times, unit)


def worst_miss(cohort, model):
    """The largest error in a group's mean survival, over 0.02 or four standard errors; and where it lies.

    The standard error is Greenwood's for that group, from the true curve and the numbers really at risk.
    Plans have spikes of their own, so it is infinite once the last subject of one in the group is censored.
    """
    worst, fine = (0.0, ""), np.union1d(np.linspace(0, cohort.times.max(), 300), cohort.times)
    last = cohort.subjects.sort_values(["stop", "event"], ascending=[True, False]).groupby("plan").last()
    unseen_after = last.stop.mask(last.event, np.inf)
    for name, member in cohort.groups.items():
        rows, group = np.flatnonzero(member)[:3000], cohort.subjects[member]
        if len(rows) < SIZEABLE:
            continue
        truth = cohort.survival(rows, fine).mean(axis=0)
        entered, left = np.sort(group.start), np.sort(group.stop)
        at_risk = np.searchsorted(entered, fine[1:]) - np.searchsorted(left, fine[1:] * (1 - 1e-9))
        with np.errstate(all="ignore"):
            odds = np.nan_to_num(truth[:-1] / truth[1:] - 1, posinf=0.0)
            se = truth[1:] * np.sqrt(np.cumsum(np.where(odds > 0, odds / at_risk, 0.0)))
        at = np.searchsorted(fine, cohort.times)
        found = model.predict_survival(group[: len(rows)], cohort.times * cohort.unit).mean(axis=0)
        misses = np.abs(found - truth[at]) / np.fmax(4 * se[at - 1], 0.02)
        misses[cohort.times > unseen_after[group.plan.unique()].min()] = 0.0
        if misses.max() > worst[0]:
            k = misses.argmax()
            worst = misses[k], f"{name}, day {cohort.times[k]:.4g}: {found[k]:.3f} for {truth[at[k]]:.3f}"
    return worst
