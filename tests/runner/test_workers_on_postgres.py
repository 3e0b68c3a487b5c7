"""Three boxes, each with its own keys, folder and server, share one queue and are killed as they work."""

import json
import os
import random
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from ledger_core import Ledger
from tests.support.simulated_vllm import SimulatedVllm
from tests.support.specialists import (
    events,
    ledger_command,
    perfect_reader,
    start_runner,
    submit,
    write_files,
)

REQUESTS = [f"request-{number:02}" for number in range(10)]


class Box:
    def __init__(self, root, team_ledger, stack):
        root.mkdir()
        self.folder, self.log = root / team_ledger.name, stack.enter_context((root / "log").open("w"))
        self.environment = {**os.environ, "SCIENCE_ENGINE_HOME": str(root / "home")}
        self.keys = {
            role: ledger_command("key", "new", root.name, env=self.environment)
            for role in ("writer", "auditor")
        }
        for role, key in self.keys.items():
            ledger_command("key", "add", key, team_ledger, "--role", role)
        self.vllm = stack.enter_context(SimulatedVllm(answer=self._answer))
        self.dies_in, self.worker = ["preflight", "run"], None
        stack.callback(self.kill)

    def _answer(self, messages):
        step = "preflight" if messages[0]["content"] == "Preflight." else "run"
        if self.dies_in[:1] == [step]:
            self.dies_in.pop(0)
            self.kill()
        return perfect_reader(messages)

    def kill(self):
        if self.worker:
            self.worker.kill()
            self.worker.wait()

    def keep_working(self):
        if self.worker is None or self.worker.poll() is not None:
            assert self.worker is None or self.worker.returncode == -9, "a worker stopped by itself"
            words = ("work", "--ledger", self.folder, "--server", self.vllm.url)
            self.worker = start_runner(*words, env=self.environment, stdout=self.log)


@pytest.mark.real
def test_each_request_runs_once_and_is_resumed_if_its_worker_dies(postgres_url, tmp_path, ledger):
    files = write_files(tmp_path / "files.txt", "zqmarker")
    for name in REQUESTS:
        submit(files, name, "--questions", 6)

    chance, deadline = random.Random(7), time.monotonic() + 900
    with ExitStack() as stack, Ledger(ledger) as team:
        boxes = [Box(tmp_path / f"box-{number}", ledger, stack) for number in range(3)]
        random_kills_at = list(range(2, 9, 2))
        while (done := sum(each.stage == "audited" for each in team.experiments())) < len(REQUESTS):
            assert time.monotonic() < deadline, [(each.name, each.stage) for each in team.experiments()]
            for box in boxes:
                box.keep_working()
            time.sleep(chance.uniform(0.1, 0.6))
            if random_kills_at and done >= random_kills_at[0]:
                random_kills_at.pop(0)
                chance.choice(boxes).kill()

    reader = {**os.environ, "SCIENCE_ENGINE_HOME": str(tmp_path / "no-keys")}
    published = tmp_path / "elsewhere" / ledger.name
    ledger_command("publish", published, env=reader)
    ledger_command("verify", published, env=reader)
    labels = {
        row["experiment"]: row["label"]
        for row in json.loads(ledger_command("list", published, "--json", env=reader))
    }

    def count(kind):
        return Counter(event["experiment"] for event in events(published, kind))

    assert count("run.started") == count("run.ended") == Counter(REQUESTS)
    assert count("request.claimed") == count("request.released") + Counter(REQUESTS)
    assert count("request.released").total() >= len(boxes)
    signers = {event["signer"] for event in events(published, "run.started")}
    assert signers == {box.keys["writer"] for box in boxes}

    assert count("run.resumed") == count("run.paused") and count("run.paused").total() >= len(boxes)
    assert {None, "NOT EVALUABLE"}.isdisjoint(labels.values())

    # Every call that reached a model was journalled first, and no question reached one twice.
    received = [request for box in boxes for request in box.vllm.requests]
    assert count("call.finished").total() <= len(received) <= count("call.started").total()
    asked = [str(request) for request in received if request["max_tokens"] > 1]
    assert len(set(asked)) == len(asked)
    assert "zqmarker" not in str(events(published))
