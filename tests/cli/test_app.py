import logging
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT

import hazardry as hz
from hazardry.cli import app, fitting
from hazardry.cli.parser import build_parser


def commands():
    return build_parser()._subparsers._group_actions[0].choices


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hazardry", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "predict" in done.stdout
    assert "argparse" in done.stderr
    assert not re.search(r"\| +(numpy|pandas|sklearn|matplotlib|numba)\b", done.stderr)


@pytest.mark.parametrize("name", commands())
def test_each_command_has_help_and_a_place_in_the_manual(cli, name):
    assert f"hazardry {name}" in cli(name, "--help").out
    manual = (ROOT / "docs/command-line.md").read_text("utf-8")
    assert f"hazardry {name}" in manual
    assert [option for option in commands()[name]._option_string_actions if option not in manual] == []


def test_messages_name_only_options_that_exist():
    known = {option for command in commands().values() for option in command._option_string_actions}
    text = "".join(path.read_text() for path in Path(hz.__file__).parent.rglob("*.py"))
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text))
    named |= {"--" + name.replace("_", "-") for name in re.findall(r"\b(?:option|_named)\([\"'](\w+)", text)}
    assert "--skip-rows" in named
    assert named - known == {"--version"}


def test_version_and_bad_usage(cli):
    assert re.fullmatch(r"hazardry \d\S+\n", cli("--version").out)
    cli("predict model.hz --times 1,soon").refused("'soon' is not a number")
    cli("predict model.hz --times 1 --level 95").refused("0.95")
    cli("fit absent.csv --time t --event e --out out").refused("no file absent.csv")
    cli("check data.csv --time t").refused("columns: --time and --event,")


def test_long_work_shows_progress_and_quick_work_does_not(monkeypatch, capsys):
    def work(_):
        logging.getLogger("hazardry.any").info("A step")
        time.sleep(0.2)

    monkeypatch.setattr(fitting, "demo", work)
    assert app.run(["demo"]) == 0 and capsys.readouterr().err == ""
    monkeypatch.setattr(app, "PATIENCE", 0.01)
    assert app.run(["demo"]) == 0 and capsys.readouterr().err.endswith("s] A step\n")
