import pytest

from ledger_core import Ledger
from tests.support.commands import command  # noqa: F401
from tests.support.doubling import server  # noqa: F401
from tests.support.node import node_modules  # noqa: F401


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "events" / "mine") as opened:
        yield opened
