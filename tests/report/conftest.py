import pytest

from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render.report.writing import write_report
from tests.support.commands import command  # noqa: F401
from tests.support.ledgers import finished_experiment, sums


@pytest.fixture(scope="session")
def events(tmp_path_factory):
    """One ledger, on which lean takes 45 tokens for base's 105, and misses question 2. Do not change it."""
    folder = tmp_path_factory.mktemp("reported") / "events"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path_factory.mktemp("home")))
        finished_experiment(folder / "mine", questions=sums(40), wrong={("lean", 2)})
    return folder


@pytest.fixture(scope="session")
def report(events):
    file = events.parent / "report.html"
    view = LedgerSet(events).refresh().find("trial")
    file.write_bytes(write_report(view, [("mine", events / "mine")]).html)
    return file


@pytest.fixture
def forged(tmp_path):
    return tmp_path / "forged.html"
