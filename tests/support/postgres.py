"""A real PostgreSQL server on 127.0.0.1. Import both fixtures into a test module or conftest."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

PASSWORD = "only-for-this-test-7f3a"


class PostgresServer:
    def __init__(self):
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
        initdb = next((path for path in found if path), None)
        if initdb is None:
            pytest.fail("PostgreSQL is not installed: apt-get install postgresql")
        self._bin = Path(initdb).resolve().parent
        # The server refuses to run as root, and its user could not enter pytest's own folders.
        self._user = pwd.getpwnam("postgres") if os.geteuid() == 0 else None
        self._root = Path(tempfile.mkdtemp(prefix="science-engine-pg-", dir="/tmp"))
        (self._root / "password").write_text(PASSWORD)
        if self._user:
            for path in (self._root, self._root / "password"):
                os.chown(path, self._user.pw_uid, self._user.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "-U", "tester", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "-N")

    def start(self):
        # Only the server crashes here, never the machine, and a restart would sync every test's database.
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        """As a crash would: no shutdown checkpoint."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def remove(self):
        shutil.rmtree(self._root)

    def new_database(self):
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        user = {"user": self._user.pw_uid, "group": self._user.pw_gid} if self._user else {}
        command = [self._bin / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._root, capture_output=True, text=True, **user)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def postgres_server():
    server = PostgresServer()
    server.start()
    yield server
    server.stop()
    server.remove()


@pytest.fixture
def postgres_url(postgres_server, monkeypatch):
    """An empty database, set as SCIENCE_ENGINE_STORE."""
    url = postgres_server.new_database()
    monkeypatch.setenv("SCIENCE_ENGINE_STORE", url)
    return url
