"""The commands that look ahead from today."""

import os

import pandas as pd
from numpy.testing import assert_allclose

import hazardry as hz

DATES = "--start-date joined --end-date left --as-of 2024-12-31 --unit months"
COX = "--covariates plan,price --model cox --draws 10"


def test_the_fitted_file_is_scored_from_its_dates(cli):
    customers = hz.datasets.churn(300)
    customers.assign(gone=customers.left.notna()).to_csv("c.csv", index=False)
    assert cli(f"fit c.csv {DATES} {COX} --no-report --out m").status == 0
    y = hz.durations(customers.joined, customers.left, "2024-12-31", "months")
    model, active, ages = hz.load("m/model.hz"), customers[~y["event"]], y["time"][~y["event"]]
    risk = 1 - model.predict_survival(active, given=ages, horizon=3, extrapolate=True)[:, 0]
    for rows in (DATES, DATES.replace("--end-date left", "--active gone=false")):
        table = cli(f"predict m c.csv {rows} --horizon 3 --what risk --extrapolate").table
        assert list(table.row) == list(active.index)
        assert_allclose(table.risk, risk)
    cli(f"predict m c.csv {DATES} --horizon 30").refused("--extrapolate")
    cli("predict m c.csv --given price --times 3 --extrapolate").refused("--horizon")
    assert_allclose(
        cli(f"forecast m c.csv {DATES} --horizon 3 --value price").table.estimate, risk @ active.price
    )
    expected = hz.forecast(model, active, ages, [1, 3], by="plan", scenario={"price": [30, 60]})
    assert_allclose(
        cli(f"forecast m c.csv {DATES} --horizon 1,3 --by plan --scenario price=30,60").table.upper,
        expected.upper,
    )
    reasons = cli(f"explain m c.csv {DATES} --horizon 3 --extrapolate").table
    assert_allclose(reasons.groupby("row").contribution.sum(), risk - risk.mean(), atol=1e-9)
    check = cli(f"backtest c.csv {DATES} {COX} --back-to 2023-12-31 --horizon 12.03").table
    assert check.observed[0] == ((customers.joined <= "2023-12-31") & (customers.left > "2023-12-31")).sum()
    active.assign(plan="new").to_csv("new.csv")
    cli("predict m new.csv --times 3").refused("--unseen average")
    assert len(cli("predict m new.csv --times 3 --unseen average").table) == len(active)


def test_from_logs_to_a_landmark_forecast(cli):
    for name, frame in zip("ev", hz.datasets.fleet(100), strict=True):
        frame.to_csv(f"{name}.csv", index=False)
    episodes = "episodes e.csv --visits v.csv --stop cycles --event failed --out rows.csv"
    assert cli(episodes).status == 0
    os.utime("rows.csv", (0, 0))
    pd.read_csv("v.csv")[:-1].to_csv("v.csv", index=False)
    assert cli(episodes).status == 0 and os.path.getmtime("rows.csv") > 0
    outcome = "--id id --start start --time stop --event event --covariates vibration,depot"
    assert (
        cli(f"landmark rows.csv {outcome} --model cox --draws 5 --window 30 --unit days --out m").status == 0
    )
    risk = hz.predict(
        hz.load("m/model.hz"), pd.read_csv("rows.csv"), what="risk", given=50, horizon=10
    ).estimate
    assert_allclose(cli("predict m rows.csv --given 50 --horizon 10 --what risk").table.risk, risk)
    model, today = hz.load("m/model.hz"), pd.read_csv("rows.csv").groupby("id").tail(1).query("event == 0")
    assert model.model_.facts.unit == "days"
    today.assign(seen="01/02/2024").to_csv("today.csv", index=False)
    total, asked = hz.forecast(model, today, "stop", 10).estimate, "--given stop --horizon 10"
    assert_allclose(cli(f"forecast m today.csv {asked}").table.estimate, total)
    assert_allclose(cli(f"forecast m rows.csv {asked} --id id --active event=0").table.estimate, total)
    cli(f"forecast m rows.csv {asked} --active event=0").refused("--id")
    cli(f"forecast m rows.csv {asked} --id id").refused("--active")


def test_codes_in_a_role_are_text_however_many(cli):
    codes = [f"{a}.{b}" for a in range(1, 31) for b in ("1", "10", "25")]
    frame = pd.DataFrame({"code": codes, "t": range(1, 91), "e": 1, "x": [0, 1] * 45})
    frame.to_csv("c.csv", index=False)
    fit = "fit c.csv --time t --event e --model cox --draws 0 --no-report"
    assert cli(f"{fit} --covariates x --id code --out m").status == 0
    assert hz.load("m/model.hz").audit_.subjects == 90
    kept = cli("predict m c.csv --times 5 --what risk --keep code").out.splitlines()[1:]
    assert [line.split(",")[-1] for line in kept] == codes
    pd.concat(frame.assign(t=frame.t * k % 91) for k in range(1, 6)).to_csv("more.csv", index=False)
    assert (
        cli(f"{fit.replace('c.csv', 'more.csv')} --covariates code --categorical code --out levels").status
        == 0
    )
    assert set(hz.load("levels/model.hz").model_.encoding.covariates[0].levels) == set(codes)
    assert cli(f"{fit} --covariates x --cluster code --out clusters").status == 0
    alone = hz.CoxHazard().fit(frame[["x"]], hz.events(frame.t, frame.e, cluster=range(90)))
    assert_allclose(hz.load("clusters/model.hz").coefficient_table().p, alone.coefficient_table().p)
