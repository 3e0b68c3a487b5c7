"""The real litewitness and Sigsum log, on 127.0.0.1."""

import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx


def _free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


class RealServers:
    """In a `with` block: a witness at `url`, whose key is `key`. `start_log` adds a log that it cosigns."""

    def __enter__(self):
        self._bin = subprocess.check_output([Path(__file__).with_name("witness-servers")], text=True).strip()
        self._temporary = tempfile.TemporaryDirectory()  # pytest's paths are too long for a socket.
        self.folder, self._processes = Path(self._temporary.name), []
        self._environment = os.environ | {
            "PATH": f"{self._bin}:{os.environ['PATH']}",
            "SSH_AUTH_SOCK": str(self.folder / "agent"),
            "GODEBUG": "httpmuxgo121=0",  # Debian's build of the log routes no request without it.
        }
        try:
            self._start_witness()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()
        self._temporary.cleanup()

    def run(self, *command, input=None):
        done = subprocess.run(
            command, cwd=self.folder, env=self._environment, input=input, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def register(self, origin, key):
        self.run("witnessctl", "add-log", "-db", "db", "-origin", origin)
        self.run("witnessctl", "add-key", "-db", "db", "-origin", origin, "-key", key)

    def start_log(self):
        """Returns the path of its policy."""
        self.run("sigsum-key", "generate", "-o", "log")
        log, witness = (self.run("sigsum-key", "to-hex", "-k", f"{name}.pub") for name in ("log", "witness"))
        self.run("witnessctl", "add-sigsum-log", "-db", "db", "-key", log)
        address, policy = _free_address(), self.folder / "policy"
        policy.write_text(f"log {log} http://{address}\nwitness w {witness} {self.url}\nquorum w\n")
        self.run("sigsum-mktree", "--sth-file", "sth")
        self._start(
            "sigsum-log-primary --backend ephemeral --key-file log --sth-file sth --policy-file policy "
            f"--interval 300ms --max-range 2 --external-endpoint {address} "
            f"--internal-endpoint {_free_address()}",
            lambda: httpx.get(f"http://{address}/get-tree-head"),
        )
        return policy

    def _start_witness(self):
        self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "witness")
        self._start(f"ssh-agent -D -a {self.folder}/agent", lambda: self.run("ssh-add", "witness"))
        fingerprint, address = self.run("ssh-keygen", "-lf", "witness.pub").split()[1], _free_address()
        self.url = f"http://{address}"
        page = self._start(
            f"litewitness -db db -name witness.test -ssh-agent agent -key {fingerprint} -listen {address}",
            lambda: httpx.get(self.url).text,
        )
        self.key = re.search(r"witness\.test\+[0-9a-f]{8}\+[\w+/]{44}", page.replace("&#43;", "+"))[0]

    def _start(self, command, ask):
        self._processes.append(subprocess.Popen(command.split(), cwd=self.folder, env=self._environment))
        for _ in range(300):
            try:
                return ask()
            except (httpx.TransportError, AssertionError):
                time.sleep(0.1)
        raise AssertionError(f"it did not start: {command}")
