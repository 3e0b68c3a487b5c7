"""An arm that is any program: a question on standard input, and the answer on standard output."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO

from ledger_core.designs.base import Agent, ArmContext, Design
from ledger_core.schema.plan import Arm, Plan

MOST_BYTES = 20_000_000
_LAST_BYTES_OF_ERROR = 2000
_SECONDS_BETWEEN_LOOKS = 0.05


class CommandFailed(Exception):
    """Its text may quote anything, so it stays private."""

    def __init__(self, how: str, errors: str = "") -> None:
        super().__init__(f"{how}. Its last lines of error:\n{errors}" if errors else how)


class Command(Design):
    kinds = ("command",)
    keys = ("command",)
    runs_commands = True

    def describe(self, arm: Arm) -> str:
        return f"The author’s own program: {' '.join(arm.command or ())}"

    def mistakes(self, plan: Plan, arm: Arm) -> Iterator[str]:
        yield from super().mistakes(plan, arm)
        if not arm.command or any("\0" in word for word in arm.command):
            yield f'arms: {arm.name}: needs a command, as a list of words such as ["node", "agent.js"]'

    def agent(self, arm: Arm, context: ArmContext) -> Agent:
        return partial(_answer, arm.command or [], context)


def _answer(command: list[str], context: ArmContext, question: str) -> str:
    # Files and not pipes: a program that leaves a child behind, or never reads, then blocks nothing.
    with (
        context.launch(command) as launch,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as answer,
        tempfile.TemporaryFile() as errors,
    ):
        given.write(question.encode())
        given.seek(0)
        try:
            # In a session of its own, so that Ctrl-C lets it finish its question.
            process = subprocess.Popen(
                launch.command,
                stdin=given,
                stdout=answer,
                stderr=errors,
                cwd=launch.folder,
                env=launch.environment,
                start_new_session=True,
            )
        except OSError as error:
            raise CommandFailed(f"{command[0]} could not be started: {error.strerror}") from None
        try:
            while (
                process.poll() is None
                and not context.is_out_of_time()
                and _size(answer) + _size(errors) <= MOST_BYTES
            ):
                launch.look(process.pid)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_BETWEEN_LOOKS)
            status = process.returncode
        finally:
            _stop(process)
        errors.seek(max(0, _size(errors) - _LAST_BYTES_OF_ERROR))
        last_errors = errors.read(_LAST_BYTES_OF_ERROR).decode(errors="replace").strip()
        if _size(answer) + _size(errors) > MOST_BYTES:
            raise CommandFailed(f"it wrote more than the limit of {MOST_BYTES // 10**6} MB", last_errors)
        if status != 0:
            raise CommandFailed(
                "it ran past [run] timeout" if status is None else f"it exited with status {status}",
                last_errors,
            )
        answer.seek(0)
        return answer.read().decode(errors="replace").strip()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


DESIGN = Command()
