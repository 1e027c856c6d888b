from numpy.testing import assert_allclose
from support import REFERENCE, reference_data

import hazardry as hz

GBSG = (str(REFERENCE / "gbsg.csv"), "--time", "rfstime", "--event", "status")


def test_the_command_prints_the_table_of_the_call(cli):
    assert cli("fit", GBSG, "--covariates age,nodes --model cox --draws 0 --no-report --out m").status == 0
    table, d = (
        cli("validate m", GBSG, "--times 730,1826 --level 0.9 --given 100").table,
        reference_data("gbsg"),
    )
    expected = hz.validate(
        hz.load("m/model.hz"), d, hz.events(d.rfstime, d.status), [730, 1826], 0.9, given=100
    )
    assert list(table) == list(expected) and table.measure.tolist() == expected.measure.tolist()
    assert_allclose(table.iloc[:, 1:], expected.iloc[:, 1:], rtol=1e-5)
    cli("validate m", GBSG, "--times 9000").refused("--times", "9000")
