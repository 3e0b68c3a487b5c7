import pytest

from tests.support.commands import command  # noqa: F401
from tests.support.simulated_vllm import SimulatedVllm


@pytest.fixture
def vllm(monkeypatch):
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    with SimulatedVllm() as simulated:
        yield simulated
