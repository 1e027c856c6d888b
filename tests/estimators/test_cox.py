"""CoxHazard against R's values, closed forms and known truths."""

import numpy as np
import pandas as pd
import pytest
from support import reference_cases, reference_data

import hazardry as hz

CASES = reference_cases("cox")


def reference_problem(case):
    """The covariates and outcome that R was given."""
    name = case.split("_")[0]
    d, more = reference_data(name), {}
    if name == "lung":
        d = d.dropna(subset="inst" if "cluster" in case else "ph.ecog").assign(status=lambda d: d.status == 2)
        more = {"cluster": d.inst} if "cluster" in case else {}
    elif name == "gbsg":
        d = d.assign(time=d.rfstime)
    elif name == "gehan":
        d = d.assign(status=d.cens, treated=(d.treat == "6-MP") * 1)
    elif name == "channing":
        d, more = d.assign(time=d.age, status=d.death).query("age > ageentry"), {}
        more = {"start": d.ageentry}
    elif name == "heart":
        d, more = d.assign(time=d.stop, status=d.event), {"start": d.start, "id": d.id}
    elif name == "cgd":
        d, more = d.assign(time=d.tstop, treated=(d.treat == "rIFN-g") * 1), {"start": d.tstart, "id": d.id}
    elif "weights" in case:
        more = {"weight": np.resize([1, 2, 3] if "integer" in case else [0.5, 1, 1.75], len(d))}
    elif "factor" in case:
        d["celltype"] = pd.Categorical(d.celltype, ["squamous", "smallcell", "adeno", "large"])
        return d[["karno", "celltype"]], hz.events(d.time, d.status)
    elif "step_effect" in case:
        periods = [
            d.assign(start=a, time=d.time.clip(upper=b), status=d.status * (d.time <= b), id=d.index)
            .assign(**{f"karno{k}": d.karno * (k == period) for k in (1, 2, 3)})
            .query("time > start")
            for period, (a, b) in enumerate([(0, 90), (90, 180), (180, 9999)], 1)
        ]
        d = pd.concat(periods, ignore_index=True)
        more = {"start": d.start, "id": d.id}
    return d[CASES[case]["terms"]], hz.events(d.time, d.status, **more)


@pytest.mark.parametrize("case", CASES)
def test_reference_values(case):
    expected = CASES[case]
    model = hz.CoxHazard(ties=expected["ties"], baseline="step").fit(*reference_problem(case))
    kind = "robust" if "se_robust" in expected else "model"
    np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-7)
    np.testing.assert_allclose(model.se_, expected[f"se_{kind}"], rtol=3e-7)
    np.testing.assert_allclose(model.covariance_, expected[f"vcov_{kind}"], rtol=1e-5)
    assert model.log_likelihood_ == pytest.approx(expected["loglik"], rel=1e-10)
    if prediction := expected.get("prediction"):
        total = model.predict_cumulative_hazard(pd.DataFrame(prediction["newdata"]), prediction["times"])
        np.testing.assert_allclose(total, prediction["cumhaz"], rtol=3e-7)
