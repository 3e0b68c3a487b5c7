import sys
from contextlib import nullcontext

import pytest

from ledger_core.terminal import run_app
from runner.cli.app import every_verb
from runner.replay.model import Model
from tests.replay.runs import END, TOY, toy_score
from tests.support.commands import Done, command  # noqa: F401


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "lab"


@pytest.fixture
def replay(monkeypatch, capsys, folder):
    def run(*flags, experiment="trial", path=folder):
        monkeypatch.setattr(
            sys, "argv", ["science-engine", "replay", experiment, str(path), *map(str, flags)]
        )
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            run_app(every_verb())
        return Done(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def scoring(monkeypatch):
    def use(score):
        model = Model(TOY, {END}, score, "a toy", [])
        monkeypatch.setattr("runner.replay.sample.open_model", lambda record, url: nullcontext(model))

    use(toy_score)
    return use
