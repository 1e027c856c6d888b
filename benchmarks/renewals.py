"""The error in monthly risk where annual plans renew, against LightGBM on account-months."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import hazardry as hz

from .common import heading, show

MONTHS = np.arange(1, 49)
TEST_ACCOUNTS = 2000
LEAVES = (4, 16)  # the peer is given the better of these in hindsight


def true_risk(X):
    """Annual plans lose 25% every twelfth month, and monthly ones 3% a month. Covariates move the odds."""
    usual = np.where((X.plan == "annual").to_numpy()[:, None], 0.25 * (MONTHS % 12 == 0), 0.03)
    if "usage" not in X:
        return usual
    shift = -0.4 * X.usage + 0.3 * np.log(X.fee / 30) + 0.3 * (X.channel == "advert")
    return expit(logit(usual) + shift.to_numpy()[:, None])


def accounts(n, seed, covariates=False):
    """Covariates (`age` has no effect), the months followed, and whether each account left."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"plan": pd.Categorical(rng.choice(["annual", "monthly"], n))})
    if covariates:
        X = X.assign(
            usage=rng.normal(size=n),
            fee=30 * rng.lognormal(0, 0.5, n),
            channel=pd.Categorical(rng.choice(["advert", "referral", "search"], n)),
            age=rng.uniform(18, 80, n),
        )
    leaves = rng.random((n, len(MONTHS))) < true_risk(X)
    life = np.where(leaves.any(axis=1), leaves.argmax(axis=1) + 1, np.inf)
    end = np.minimum(rng.integers(6, 73, n), MONTHS[-1])
    return X, np.minimum(life, end).astype(int), life <= end


def monthly_risk(model, X):
    return -np.expm1(-np.diff(model.predict_cumulative_hazard(X, MONTHS, extrapolate=True), prepend=0))


def boosted_risk(X, months, left, X_test, leaves):
    """A classifier of whether an account leaves in a month, stopped early on a fifth of the accounts."""
    import lightgbm

    def panel(frame, rows, month):
        return frame.iloc[rows].assign(month=MONTHS[month])

    rows, month = np.nonzero(months[:, None] >= MONTHS)
    features, label = panel(X, rows, month), left[rows] & (MONTHS[month] == months[rows])
    fit, check = (lightgbm.Dataset(features[part], label[part]) for part in (rows % 5 > 0, rows % 5 == 0))
    settings = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 200, "verbose": -1}
    model = lightgbm.train(
        settings, fit, 2000, valid_sets=[check], callbacks=[lightgbm.early_stopping(30, verbose=False)]
    )
    grid = np.indices((len(X_test), len(MONTHS))).reshape(2, -1)
    return model.predict(panel(X_test, *grid)).reshape(len(X_test), -1)


def error(estimate, truth):
    """Squared error weighted by the chance of still being open, over the truth's squared norm."""
    still_open = np.cumprod(1 - truth, axis=1) / (1 - truth)
    return float((still_open * (estimate - truth) ** 2).sum() / (still_open * truth**2).sum())


def errors(n, seed, covariates):
    X, months, left = accounts(n, seed, covariates)
    X_test = accounts(TEST_ACCOUNTS, 987, covariates)[0]
    truth, model = true_risk(X_test), hz.Hazard().fit(X, hz.events(months, left))
    peer = min(error(boosted_risk(X, months, left, X_test, leaves), truth) for leaves in LEAVES)
    return error(monthly_risk(model, X_test), truth), peer


def main(n=20_000, seeds=range(1, 4)):
    heading(f"Error in monthly risk: {n:,} accounts, the mean of {len(seeds)} cohorts")
    for name, covariates in {"The plan alone": False, "With four more covariates": True}.items():
        ours, peer = np.mean([errors(n, seed, covariates) for seed in seeds], axis=0)
        show(f"{name}: Hazard", ours)
        show(f"{name}: LightGBM", peer)
        show(f"{name}: their ratio", ours / peer, "at most 0.5", bool(ours <= peer / 2))
