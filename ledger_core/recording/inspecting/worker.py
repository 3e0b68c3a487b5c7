"""Starts a worker in a frozen copy of the plan's folder, and talks to it."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path

from pydantic import TypeAdapter

from ledger_core.errors import BadInput
from ledger_core.inspect_worker.messages import (
    NOWHERE,
    SECONDS_TO_CLEAN_UP,
    Ask,
    Done,
    Failed,
    Loaded,
    Orders,
)
from ledger_core.recording.agents.copies import Copy
from ledger_core.recording.agents.provider_keys import STAND_IN, led_to
from ledger_core.recording.endpoint import Endpoint
from ledger_core.schema.fields import Record
from ledger_core.subprocess import command_for

ANY_SERVER = "openai-api/recorder"
"""Inspect's provider for any server that speaks OpenAI's format."""
_LAST_BYTES_OF_OUTPUT = 2000
_SAID = TypeAdapter[Loaded | Done | Failed](Loaded | Done | Failed)


class WorkerStopped(Exception):
    """Its text may quote anything, so it stays private."""


class Worker:
    """Thread-safe. Close it."""

    def __init__(
        self, orders: Orders, copy: Copy, folder: Path, endpoints: Collection[Endpoint] = ()
    ) -> None:
        self._task, self._output = orders.questions, tempfile.TemporaryFile()  # noqa: SIM115
        self._loaded, self._open = Future[Loaded](), dict[int, Future[Done]]()
        self._numbers, self._lock, self._telling = count(1), threading.Lock(), threading.Lock()
        self._failure: str | None = None
        # In a session of its own, so that Ctrl-C lets the open samples finish.
        self._process = subprocess.Popen(
            command_for("ledger_core.inspect_worker"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            cwd=copy.start,
            env=copy.environment(_environment(endpoints)),
            start_new_session=True,
        )
        threading.Thread(target=self._listen, daemon=True).start()
        if orders.checkout is None:  # Otherwise each is a path from the plan's folder, in either copy.
            task, questions = copy.command([orders.task, orders.questions])
            orders = orders.model_copy(update={"task": task, "questions": questions})
        starts = (copy.start, *([orders.checkout.start] if orders.checkout else ()))
        self.tell(orders.model_copy(update={"originals": dict.fromkeys(map(str, starts), str(folder))}))

    def loaded(self) -> Loaded:
        try:
            return self._loaded.result()
        except WorkerStopped as failure:
            raise BadInput(f"the Inspect task {self._task} cannot be used: {failure}") from None

    def ask(self, **fields: object) -> tuple[int, "Future[Done]"]:
        """With its number. The future raises WorkerStopped if the worker ends first."""
        with self._lock:
            if self._failure is not None:
                raise WorkerStopped(self._failure)
            done = self._open[number := next(self._numbers)] = Future()
        self.tell(Ask.model_validate({"number": number, **fields}))
        return number, done

    def close(self) -> None:
        """Inspect then removes its sandboxes, and finishes its logs."""
        assert self._process.stdin is not None
        try:
            with self._telling, suppress(OSError):
                self._process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(SECONDS_TO_CLEAN_UP if self._loaded.done() else 0)
        finally:
            self._process.kill()
            if hasattr(os, "killpg"):
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)  # Whatever its tools left running.
            self._process.wait()

    def tell(self, message: Record) -> None:
        assert self._process.stdin is not None
        with self._telling, suppress(OSError, ValueError):  # It has ended, and `_listen` says why.
            self._process.stdin.write(message.model_dump_json().encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout, self._output:
            for line in self._process.stdout:
                match _SAID.validate_json(line) if line.endswith(b"\n") else None:
                    case Loaded() as loaded:
                        self._loaded.set_result(loaded)
                    case Done() as done if waiting := self._open.pop(done.number, None):
                        waiting.set_result(done)
                    case Failed(failure=failure):
                        self._fail(failure)
            status = self._process.wait()
            self._output.seek(max(0, os.fstat(self._output.fileno()).st_size - _LAST_BYTES_OF_OUTPUT))
            last_lines = self._output.read().decode(errors="replace").strip()
        self._fail(f"its process ended with status {status}. {last_lines}".strip())

    def _fail(self, failure: str) -> None:
        with self._lock:
            self._failure = self._failure or failure
            if not self._loaded.done():
                self._loaded.set_exception(WorkerStopped(self._failure))
            while self._open:
                self._open.popitem()[1].set_exception(WorkerStopped(self._failure))


def _environment(endpoints: Collection[Endpoint]) -> dict[str, str]:
    """Every provider of Inspect's is led to an address that only the worker's routing can complete."""
    variables = led_to(lambda wire: f"{NOWHERE}/{wire}", *(each.key for each in endpoints))
    as_openai = f"{NOWHERE}/openai"
    # A scorer may know the server by a name of its own, as in openai-api/mine/MODEL.
    servers = tuple(str(each.url.copy_with(path="/", query=None)) for each in endpoints)
    variables |= {
        name: as_openai
        for name, value in variables.items()
        if name.endswith("_BASE_URL") and f"{value}/".startswith(servers)
    }
    return {name: value for name, value in variables.items() if not name.startswith("INSPECT_EVAL_")} | {
        "INSPECT_EVAL_MODEL_BASE_URL": as_openai,
        "GOOGLE_BASE_URL": f"{NOWHERE}/gemini",
        "RECORDER_API_KEY": STAND_IN,
        "PYTHONHASHSEED": "0",  # A dataset that holds a set must come out the same at every load.
        "INSPECT_DISPLAY": "none",
        "INSPECT_CACHE_DIR": os.devnull,  # No reply can be kept under it, so every call is made.
    }
