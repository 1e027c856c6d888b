"""Files that invite a wrong answer, from the command line."""

import pytest
from support import DATA

TRAPS = DATA / "traps"


def test_failures_in_the_first_hour(cli):
    roles = "--time hours --event failed --weight units"
    assert cli("fit", TRAPS / "early_inspections.csv", roles, "--out m --draws 0 --no-report").status == 0
    assert cli("predict m --times 1 --what risk").table.risk[0] == pytest.approx(0.006, abs=0.0006)


def test_two_repairs_on_one_day_both_count(cli):
    roles = "--id unit --start start --time stop --event repair"
    assert cli("fit", TRAPS / "same_day.csv", roles, "--out m --draws 0 --no-report").status == 0
    assert cli("predict m --times 100").table.expected_count[0] == pytest.approx(1.25, abs=0.05)


def test_survey_weights_show_no_effect_of_noise(cli):
    data = TRAPS / "survey_weights.csv"
    roles = "--time years --event died --weight survey_weight --out m --draws 100 --no-report"
    cli("fit", data, roles).refused("--weight-kind sampling")
    assert cli("fit", data, roles, "--weight-kind sampling").status == 0
    assert not cli("effects m", data).table.matters.any()
