"""Work that shows nothing in a test, and is left out. Real tests keep all that touches a disk or a server."""

import os
import re
import sqlite3
from functools import lru_cache, partial

import pytest
import typer

from ledger_core.chain import excerpt, line, signatures
from ledger_core.recording import retry
from ledger_core.rules import dirichlet
from ledger_core.rules.graders import GRADERS
from ledger_core.store import two_cores

SYNCING_CONNECT = sqlite3.connect


class _HastyCursor(sqlite3.Cursor):
    def executescript(self, script):
        return super().executescript(re.sub(r"synchronous = \w+", "synchronous = OFF", script))


class _HastyConnection(sqlite3.Connection):
    def cursor(self):
        return super().cursor(_HastyCursor)

    def executescript(self, script):
        return self.cursor().executescript(script)


def _remembering(verifies):
    verdicts = {}

    def remembered(key, message, signature):
        asked = key.public_bytes_raw(), bytes(message), bytes(signature)
        if asked not in verdicts:
            verdicts[asked] = verifies(key, message, signature)
        return verdicts[asked]

    return remembered


@pytest.fixture(autouse=True, scope="session")
def shortcuts(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Typer would build every verb again for each command that a test runs.
        patch.setattr(typer.main, "get_command", lru_cache(typer.main.get_command))
        # Each reading of a ledger would grade the same few replies again.
        for name, grader in GRADERS.items():
            patch.setitem(GRADERS, name, lru_cache(4096)(grader))
        # And it would verify the same signatures again.
        patch.setattr(signatures, "_verifies", _remembering(signatures._verifies))
        # And it would parse the same lines. One that fails raises, and so is never kept.
        check_line = lru_cache(20_000)(line.check_line)
        patch.setattr(two_cores, "check_line", check_line)
        patch.setattr(excerpt, "check_line", check_line)
        # And it would search for the same ends of its intervals.
        lower = lru_cache(256)(dirichlet._lower)
        patch.setattr(dirichlet, "_lower", lambda units, *bounds: lower(tuple(units), *bounds))
        if not any(item.get_closest_marker("real") for item in request.session.items):
            # A sync matters only when the power fails. What a killed process wrote is kept without it.
            patch.setattr(os, "fsync", lambda file: None)
            patch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=_HastyConnection))
            # Each HTTP client would parse every root certificate, and no server here speaks TLS.
            patch.delenv("SSL_CERT_FILE", raising=False)
            patch.setenv("SSL_CERT_DIR", str(tmp_path_factory.mktemp("no-certificates")))
            patch.setattr(retry, "FIRST_DELAY", 0.005)
        yield
