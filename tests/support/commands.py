"""`science-engine` in this process, which is many times faster than starting one."""

import json
import sys
from typing import NamedTuple

import pytest

from runner.cli.app import build_app, run_app

app = build_app(plain=True)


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
            run_app(app, "science-engine")
        return Done(ended.value.code, *capsys.readouterr())

    return run
