"""AdditiveHazard against R's values, a plain sum over times, and known truths."""

import numpy as np
import pytest
from support import reference_cases, reference_data

import hazardry as hz

CASES = reference_cases("lin_ying_timereg") | reference_cases("lin_ying_closed_form")


@pytest.mark.parametrize("case", CASES)
def test_reference_values(case):
    name, expected = case.split("_")[0], CASES[case]
    d = reference_data(name).rename(columns={"rfstime": "time", "stop": "time", "event": "status"})
    time = d.time + 0.5 * (d.index + 1) / len(d) * case.endswith("untied")
    y = hz.events(time, d.status == d.status.max(), start=d.get("start"))
    model = hz.AdditiveHazard(penalty=None).fit(d[expected["terms"]], y)
    np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-9)
    np.testing.assert_allclose(model.se_, expected["se"], rtol=1e-9)
