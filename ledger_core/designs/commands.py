"""An arm that is any program: a question on standard input, and the answer on standard output."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, NamedTuple

from ledger_core.designs.base import Agent, ArmContext, Design, Launch, at_its_ref
from ledger_core.designs.kept import NotStarted, kept
from ledger_core.schema.plan import Arm, Plan

MOST_BYTES = 20_000_000
_LAST_BYTES_OF_ERROR = 4000
_SECONDS_BETWEEN_LOOKS = 0.05
_SHARED_MEMORY = "/dev/shm"


class CommandFailed(Exception):
    """Its text may quote anything, so it stays private."""

    def __init__(self, how: str, errors: str = "", status: int | None = None) -> None:
        super().__init__(f"{how}. Its last lines of error:\n{errors}" if errors else how)
        self.status = status


class Ended(NamedTuple):
    status: int
    output: str
    errors: str
    """Its last lines."""


class Command(Design):
    kinds = ("command",)
    keys = ("command", "template", "git_ref")

    def describe(self, arm: Arm) -> str:
        return f"The author’s own program{at_its_ref(arm)}: {' '.join(arm.command or ())}"

    def mistakes(self, plan: Plan, arm: Arm) -> Iterator[str]:
        yield from super().mistakes(plan, arm)
        if not arm.command or any("\0" in word for word in arm.command):
            yield f'arms: {arm.name}: needs a command, as a list of words such as ["node", "agent.js"]'

    def command(self, plan: Plan, arm: Arm) -> list[str]:
        return arm.command or []

    def agent(self, arm: Arm, context: ArmContext) -> Agent:
        return partial(_answer, arm.command or [], context)


def _answer(command: list[str], context: ArmContext, question: str) -> str:
    with context.launch(command) as launch:
        try:
            return _run(launch, context, question)
        except CommandFailed as failure:
            if failure.status is None or not (again := launch.again(failure.status, failure)):
                raise
        return _run(again, context, question)


def _run(launch: Launch, context: ArmContext, question: str) -> str:
    ended = run_once(launch, question, context.is_out_of_time)
    if ended.status:
        raise CommandFailed(f"it exited with status {ended.status}", ended.errors, ended.status)
    return ended.output


def run_once(launch: Launch, text: str, is_out_of_time: Callable[[], bool]) -> Ended:
    """With `text` on its standard input. Raises CommandFailed unless it ends by itself."""
    # Files and not pipes: a program that leaves a child behind, or never reads, then blocks nothing.
    with _scratch_file() as given, _scratch_file() as answer, _scratch_file() as errors:
        given.write(text.encode())
        given.seek(0)
        try:
            with kept(launch, given, answer, errors) as running:
                while (
                    not (has_ended := running.process.poll() is not None)
                    and not is_out_of_time()
                    and _size(answer) + _size(errors) <= MOST_BYTES
                ):
                    launch.look(running.process.pid)
                    with suppress(subprocess.TimeoutExpired):
                        running.process.wait(_SECONDS_BETWEEN_LOOKS)
        except NotStarted as error:
            raise CommandFailed(f"{launch.command[0]} could not be started: {error.strerror}") from None
        errors.seek(max(0, _size(errors) - _LAST_BYTES_OF_ERROR))
        last_errors = errors.read(_LAST_BYTES_OF_ERROR).decode(errors="replace").strip()
        if _size(answer) + _size(errors) > MOST_BYTES:
            raise CommandFailed(f"it wrote more than the limit of {MOST_BYTES // 10**6} MB", last_errors)
        if not has_ended:
            raise CommandFailed("it ran past [run] timeout", last_errors)
        answer.seek(0)
        return Ended(running.status or 0, answer.read().decode(errors="replace").strip(), last_errors)


def _scratch_file() -> IO[bytes]:
    """In memory where the system allows, so that a full disk cannot cost an answer that is paid for."""
    if hasattr(os, "memfd_create"):  # conda's Python lacks it, even on Linux.
        return os.fdopen(os.memfd_create("science-engine"), "w+b")
    return tempfile.TemporaryFile(dir=_SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


DESIGN = Command()
