"""Simulated customers, loans and engines, as a firm's records would hold them."""

import numpy as np
import pandas as pd

from ..arrays import Floats


def churn(n: int = 3000, seed: int = 0) -> pd.DataFrame:
    """Customers who joined in 2021 to 2024. `left` is blank for those active on 2024-12-31."""
    rng = np.random.default_rng(seed)
    plan, price = rng.choice(["monthly", "annual"], n), rng.uniform(20, 80, n).round()
    tickets, joined = rng.poisson(1.0, n), rng.integers(0, 1460, n)
    rate = np.exp(0.02 * (price - 50) + 0.25 * tickets - 0.9 * (plan == "annual")) / 1200
    days = np.ceil(rng.weibull(0.9, n) / rate)
    first = pd.Timestamp("2021-01-01")
    ended = joined + days
    left = (first + pd.to_timedelta(np.minimum(ended, 1461), unit="D")).where(ended <= 1460)
    columns = {"plan": plan, "price": price, "tickets": tickets}
    return pd.DataFrame({"joined": first + pd.to_timedelta(joined, unit="D"), "left": left, **columns})


def loans(n: int = 3000, seed: int = 0) -> pd.DataFrame:
    """Loans issued in months 0 to 47, and seen at month 48: "default", "prepaid" or still "open"."""
    rng = np.random.default_rng(seed)
    score, rate, issued = (
        rng.normal(680, 50, n).round(),
        rng.uniform(3, 12, n).round(1),
        rng.integers(0, 48, n),
    )
    default = 110 * np.exp(0.008 * (score - 680)) * rng.weibull(1.4, n)
    prepaid = 70 * np.exp(-0.12 * (rate - 7)) * rng.weibull(1.2, n)
    months = np.minimum(np.minimum(default, prepaid), 48 - issued)
    status = np.select([months == default, months == prepaid], ["default", "prepaid"], "open")
    columns = {"score": score, "rate": rate, "balance": rng.lognormal(9.3, 0.5, n).round(-1)}
    return pd.DataFrame({"issued": issued, "months": months, "status": status, **columns})


def fleet(n: int = 400, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Engines, and their inspections every 10 cycles, at which a noisy sensor reads the wear."""
    rng = np.random.default_rng(seed)
    depot = rng.choice(["north", "south"], n)
    wear: Floats = rng.normal(np.where(depot == "south", 0.4, 0.3)[:, None], 0.3, (n, 20)).cumsum(axis=1)
    waits = rng.exponential(np.exp(7.5 - wear))
    times = 10.0 * np.arange(20)
    life, seen = np.where(waits < 10, times + waits, np.inf).min(axis=1), rng.uniform(20, 200, n)
    cycles = np.minimum(life, seen)
    engines = pd.DataFrame({"id": np.arange(n), "depot": depot, "cycles": cycles, "failed": life <= seen})
    who, visit = np.nonzero(times < cycles[:, None])
    reading = (wear[who, visit] + rng.normal(0, 0.3, len(who))).round(2)
    return engines, pd.DataFrame({"id": who, "time": times[visit], "vibration": reading})
