import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import tomli_w

from tests.support.commands import command  # noqa: F401
from tests.support.git import commit, git
from tests.support.providers import SimulatedProviders

AGENT = """
import json, os, sys, urllib.request
from secret_sauce import SYSTEM
turns = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": sys.stdin.read()}]
body = json.dumps({"model": "m", "messages": turns}).encode()
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
request = urllib.request.Request(url, body, {"content-type": "application/json"})
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


def adder(system, user):
    return "0" if "Always answer 0" in system else str(sum(map(int, re.findall(r"\d+", user))))


@pytest.fixture
def provider():
    with SimulatedProviders(adder) as server:
        yield server


class Project:
    """A git repository with a plan, which is the current folder, and the machine that it is on."""

    def __init__(self, command, provider, monkeypatch, tmp_path):  # noqa: F811
        self.command, self.provider = command, provider
        self._monkeypatch, self._scratch = monkeypatch, tmp_path
        self.folder = tmp_path / "project"
        self.folder.mkdir()
        monkeypatch.chdir(self.folder)
        monkeypatch.delenv("CI", raising=False)
        git(".", "init")
        self.plan()
        self.ask()
        self.prompt("Be brief.")

    def plan(self, new=None, margin=0.3, **changes):
        values = {
            "name": "sums",
            "question": "Is the new prompt as good?",
            "series": True,
            "grader": "numbers",
            "model": {"name": "m"},
            "server": {"kind": "other"},
            "data": {"questions_file": "questions.csv"},
            "arms": [
                {"name": "old", "kind": "prompt", "system": "Work with care."},
                {"name": "new", **(new or {"kind": "prompt", "system_file": "prompt.txt"})},
            ],
            "rule": {"baseline": "old", "quality": {"margin": margin}, "floor": {"at_least": 0.5}},
        }
        Path("plan.toml").write_text(tomli_w.dumps(values | changes))

    def with_an_agent(self, **changes):
        Path("agent.py").write_text(AGENT)
        Path("secret_sauce.py").write_text("SYSTEM = 'Be brief.'\n")
        self.plan({"kind": "command", "command": [sys.executable, "-S", "agent.py"]}, **changes)

    def ask(self, count=20, start=0):
        rows = (f"What is {n} + 100?,{n + 100}" for n in range(start, start + count))
        Path("questions.csv").write_text("\n".join(["question,answer", *rows]))

    def prompt(self, text):
        Path("prompt.txt").write_text(text)

    def run(self, *flags, verb="run"):
        """Sets `calls` to how many it made."""
        before = len(self.provider.requests)
        done = self.command(verb, "plan.toml", "--server", self.provider.url, "--allow-commands", *flags)
        self.calls = len(self.provider.requests) - before
        return done

    def gate(self, *flags):
        return self.run("--require", "SUPPORTED", *flags)

    def next_run(self, prompt=None, *flags, status=0):
        """The name of the one run that the gate then makes."""
        if prompt:
            self.prompt(prompt)
        before = self.ledgers()
        done = self.gate(*flags)
        assert done.status == status, done.out + done.err
        (name,) = self.ledgers() - before
        return name

    def ledgers(self):
        return {each.name for each in Path("events").glob("*")}

    def shown(self, name):
        return self.command("show", name, "--json").json()

    def secret(self):
        done = self.command("key", "export")
        assert done.status == 0, done.err
        return done.out.strip()

    def new_machine(self, secret=None):
        self._monkeypatch.setenv("SCIENCE_ENGINE_HOME", tempfile.mkdtemp(dir=self._scratch))
        self._monkeypatch.setenv("SCIENCE_ENGINE_KEY", secret or "")

    def clone(self, secret=None):
        """Goes on in a fresh clone, on a fresh machine."""
        commit(".")
        git(".", "clone", ".", folder := tempfile.mkdtemp(dir=self._scratch))
        self._monkeypatch.chdir(folder)
        self.new_machine(secret)

    def set_aside(self, name):
        return Path(shutil.move(Path("events", name), tempfile.mkdtemp(dir=self._scratch)))


@pytest.fixture
def project(command, provider, monkeypatch, tmp_path):  # noqa: F811
    return Project(command, provider, monkeypatch, tmp_path)
