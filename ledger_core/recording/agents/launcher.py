"""Gives a command its folder and its environment for one question, and notes where it connects."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ledger_core.designs.base import Launch
from ledger_core.designs.commands import CommandFailed
from ledger_core.errors import BadInput
from ledger_core.inputs.project import File
from ledger_core.recording.agents.code import Code
from ledger_core.recording.agents.connections import CommandsConnections
from ledger_core.recording.agents.copies import Copies, Copy
from ledger_core.recording.agents.provider_keys import without_keys
from ledger_core.recording.agents.strays import Strays
from ledger_core.recording.disks import has_room, lack_of_room
from ledger_core.recording.policy import Pause, interrupted
from ledger_core.recording.session import Session
from ledger_core.recording.turn import Turn
from ledger_core.rules.question import Question
from ledger_core.subprocess import environment_for_others

if TYPE_CHECKING:  # Its web framework is slow to import.
    from ledger_core.recording.agents.replies import Replies

_BY_SIGTERM = (-signal.SIGTERM, 128 + signal.SIGTERM)
"""The second is how a shell or a launcher tells of its child."""
_SECONDS_FOR_OUR_SIGNAL = 1
_TOOK_ANOTHER_WAY = Pause("a command that was started again made other calls")
_SPARE_DISKS = ("/var/tmp", "/dev/shm")


class Launcher:
    """Thread-safe."""

    def __init__(self, session: Session, code: Code, questions: Sequence[Question]) -> None:
        self._session, self._code, self._questions = session, code, questions
        folders = {arm.name: code.folder_of(arm.name) for arm in session.plan.arms}
        copies = {folder: Copies(folder.project) for folder in folders.values()}
        self._copies = {arm: copies[folder] for arm, folder in folders.items()}
        self._strays = Strays(session, code)
        self._lent: dict[Turn, Copy] = {}
        """Each answer keeps its copy until it is graded."""

    def folder_of(self, turn: Turn) -> Path:
        with self._pausing_for_the_machine(turn):
            return self._copy_of(turn).start

    @contextmanager
    def launch(
        self, turn: Turn, command: list[str], variables: dict[str, str], replies: "Replies"
    ) -> Iterator[Launch]:
        def ready(copy: Copy | None) -> Launch:
            launch = self._in(copy, turn, command, variables)
            environment = connections.environment(launch.environment)
            return launch._replace(environment=environment, look=connections.family.look, again=again)

        def again(status: int, failure: Exception) -> Launch | None:
            """It is given the replies that it has had, so nothing is paid for twice."""
            replies.rewind(lambda: self._session.want_pause(_TOOK_ANOTHER_WAY, turn))
            if self.was_ended_with_the_run(status):
                return ready(lent and self._made_fresh(lent, turn))
            if turn.calls and (pause := lack_of_room(failure)):
                self._session.want_pause(pause)
                if lent and (disk := next(filter(has_room, _SPARE_DISKS), None)):
                    return ready(self._made_fresh(self._copies[turn.arm].on(disk), turn))
            return None

        with self._pausing_for_the_machine(turn), ExitStack() as stack:
            lent = None if self._code.runs_in_place else self._copy_of(turn)
            connections = CommandsConnections(
                self._session.traffic,
                notes_code=bool(lent and self._strays.repository),
                notes_reads_in=self._strays.gated if lent else None,
            )
            stack.callback(connections.close)
            stack.callback(self._note_connections, turn, connections)
            yield ready(lent)

    def for_the_grader(self, turn: Turn, command: list[str]) -> tuple[Launch, list[str]]:
        """With the names of the answer's own files. It gets no key, since it may run what the arm wrote."""
        copy, folder = self._copy_of(turn), self._code.folder_of(turn.arm)
        copy.drop_bytecode()
        written = {self._in_the_project(turn, name): name for name in copy.unfrozen()}
        for name in sorted(written.keys() & folder.graders.contested):
            raise CommandFailed(
                f"the arm wrote {written[name]}, and the grader has a file of that name in the plan's "
                "folder. If that is the work to be graded, move the other away, or let the questions bring it"
            )
        graders = folder.to_grade_with(written)
        answers = [name for place, name in written.items() if place not in graders]
        copy.put(self._brought(turn, folder.graders.puts_back) | graders)
        return self._in(copy, turn, command, without_keys(environment_for_others())), answers

    def close(self) -> None:
        for copies in set(self._copies.values()):
            copies.close()

    def was_ended_with_the_run(self, status: int) -> bool:
        """By a SIGTERM to each process, which may reach the command first."""
        if status in _BY_SIGTERM and not self._session.pause:
            time.sleep(_SECONDS_FOR_OUR_SIGNAL)
        pause = self._session.pause
        return pause is not None and (status in _BY_SIGTERM or pause == interrupted("SIGTERM"))

    def _in(self, copy: Copy | None, turn: Turn, command: list[str], variables: dict[str, str]) -> Launch:
        words, folder = self._code.moves.command(command), self._code.moves.folder
        if copy:
            words, folder, variables = copy.command(words), copy.start, copy.environment(variables)
        of_the_answer = {
            "SCIENCE_ENGINE_QUESTION_ID": self._question(turn).id or str(turn.question),
            "SCIENCE_ENGINE_SAMPLE": str(turn.sample),
        }
        return Launch(words, folder, variables | of_the_answer)

    def _copy_of(self, turn: Turn) -> Copy:
        if turn not in self._lent:
            turn.after_grading.callback(self._lent.pop, turn, None)
            self._made_fresh(turn.after_grading.enter_context(self._copies[turn.arm].lent()), turn)
        return self._lent[turn]

    def _made_fresh(self, copy: Copy, turn: Turn) -> Copy:
        copy.restore()
        copy.put(self._brought(turn, lambda _: True))
        self._lent[turn] = copy
        return copy

    def _brought(self, turn: Turn, is_wanted: Callable[[str], bool]) -> dict[str, File]:
        return {
            self._in_the_project(turn, name): File(content, 0o755 if is_executable else 0o644)
            for name, content, is_executable in self._question(turn).folder
            if is_wanted(name)
        }

    def _in_the_project(self, turn: Turn, name: str) -> str:
        return Path(self._code.folder_of(turn.arm).project.start, name).as_posix()

    def _question(self, turn: Turn) -> Question:
        if turn.question is None:
            raise BadInput("only an answer has a folder, and this arm is loading")
        return self._questions[turn.question - 1]

    @contextmanager
    def _pausing_for_the_machine(self, turn: Turn) -> Iterator[None]:
        """An OSError inside is the machine's and not the arm's."""
        try:
            yield
        except OSError as error:
            pause = Pause(f"the system could not run a command ({_words_of(error)})", detail=str(error))
            raise self._session.want_pause(pause, turn) from None

    def _note_connections(self, turn: Turn, connections: CommandsConnections) -> None:
        for address in connections.unexpected():
            self._session.note_a_connection(turn, address)
        self._strays.look_among(turn, connections.files("ran"), connections.files("read"))


def _words_of(error: OSError) -> str:
    """Its own text may hold a path, and a pause's cause is public."""
    return os.strerror(error.errno) if error.errno else type(error).__name__
