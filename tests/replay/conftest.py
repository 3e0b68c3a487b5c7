from contextlib import nullcontext

import pytest

from runner.replay.model import FrozenModel
from tests.replay.runs import END, TOY, toy_score
from tests.support.commands import command  # noqa: F401


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "lab"


@pytest.fixture
def replay(command, capsys, folder):  # noqa: F811
    def run(*flags, experiment="trial", path=folder):
        capsys.readouterr()
        return command("replay", experiment, path, *flags)

    return run


@pytest.fixture
def scoring(monkeypatch):
    def use(score):
        model = FrozenModel(TOY, {END}, score, "a toy", [])
        monkeypatch.setattr("runner.replay.sample.open_model", lambda record, url: nullcontext(model))

    use(toy_score)
    return use
