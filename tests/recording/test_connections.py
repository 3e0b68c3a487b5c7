"""Calls that are open at once must not close each other's connections."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpcore
import httpcore._backends.sync as sockets
import httpx
import pytest

from ledger_core.recording.endpoint import Connections
from tests.support.providers import SimulatedProviders

pytestmark = pytest.mark.slow


def delayed(function, seconds):
    return lambda *arguments, **named: time.sleep(seconds) or function(*arguments, **named)


def test_a_reply_is_not_taken_for_a_server_that_hung_up(monkeypatch):
    """httpcore sees that a connection is idle, and then that it is readable. A busy machine parts the two."""
    for owner, name, seconds in [
        (httpcore.HTTP11Connection, "handle_request", 0.002),
        (sockets, "is_socket_readable", 0.01),
        (sockets.SyncStream, "read", 0.03),
    ]:
        monkeypatch.setattr(owner, name, delayed(getattr(owner, name), seconds))

    def call(_):
        body = {"model": "m", "messages": []}
        request = httpx.Request("POST", f"{server.url}/v1/chat/completions", json=body)
        with closing(connections.handle_request(request)) as response:
            return b"ok" in response.read()

    with SimulatedProviders() as server, closing(Connections(timeout=5)) as connections:
        with ThreadPoolExecutor(8) as threads:
            assert all(threads.map(call, range(80)))
        assert len(server._connections) <= 8
