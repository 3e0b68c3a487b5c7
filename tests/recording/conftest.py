import pytest

from ledger_core import Ledger


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "events" / "mine") as opened:
        yield opened
