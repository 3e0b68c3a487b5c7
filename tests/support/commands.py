"""`science-engine` in this process, which is many times faster than starting one."""

import json
import sys
from typing import NamedTuple

import pytest

from ledger_core.cli.app import app
from ledger_core.terminal import run_app


class Done(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["ledger_core", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            run_app(app)
        return Done(ended.value.code, *capsys.readouterr())

    return run
