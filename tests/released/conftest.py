import pytest

from tests.released.fixtures import restored
from tests.support.commands import command  # noqa: F401


@pytest.fixture
def lab(tmp_path, own_home):
    return restored(tmp_path, own_home)
