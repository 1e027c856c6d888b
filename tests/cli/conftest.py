import io
from dataclasses import dataclass

import pandas as pd
import pytest

from hazardry.cli.app import run


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))

    def refused(self, *phrases):
        assert (self.status, self.out) == (2, "")
        assert self.err.startswith("Error: ")
        for phrase in phrases:
            assert phrase in self.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder. Text is split at spaces; paths and tuples' items are left whole."""
    monkeypatch.chdir(tmp_path)

    def call(*parts):
        arguments = []
        for part in parts:
            arguments += (
                part.split() if isinstance(part, str) else part if isinstance(part, tuple) else [str(part)]
            )
        return Result(
            run([*arguments, "--quiet"] if arguments[0][0] != "-" else arguments), *capsys.readouterr()
        )

    return call
