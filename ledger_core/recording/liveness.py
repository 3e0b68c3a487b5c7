"""The lock that a live run, rehearsal or claim holds. Whoever gains it knows that its last holder is gone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ledger_core.errors import Refused
from ledger_core.experiment.models import events as e
from ledger_core.experiment.progress import BEFORE_THE_RUN
from ledger_core.recording.log import Log

_DIED = "its process died (killed, crashed or cut off), so the journal was interrupted"


class Liveness:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._held = False

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        """True with the lock, once whatever a dead holder left open has been closed."""
        if self._held:
            yield True
            return
        lock = self._log.writer.try_lock(f"experiment/{self._log.name}")
        if lock is None:
            yield False
            return
        try:
            self._held = True
            self._close_leftovers()
            yield True
        finally:
            self._held = False
            lock.release()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self.attempt() as gained:
            if not gained:
                raise Refused(f"another process is at work on {self._log.name}")
            yield

    def close_if_dead(self) -> None:
        with self.attempt():
            pass

    @contextmanager
    def claim(self) -> Iterator[bool]:
        with self.attempt() as gained:
            if not (gained and self._log.progress.is_waiting and self._append_unless_cancelled(e.Claimed())):
                yield False
                return
            try:
                yield True
            finally:
                # If the store is out of reach, the next holder of the lock releases it.
                with suppress(Refused):
                    self._release("its worker gave it back before the run started")

    def _close_leftovers(self) -> None:
        state = self._log.writer.state().experiments.get(self._log.name)
        if state is None:
            return
        if state.stage == "running":
            self._log.append(e.RunEnded(fault=_DIED, identity=None))
        if state.rehearsing:
            self._log.append(e.RehearsalEnded(fault=_DIED))
        self._release("its worker died before the run started")

    def _release(self, reason: str) -> None:
        state = self._log.progress
        if state.claimed_by is not None and state.stage in BEFORE_THE_RUN:
            self._append_unless_cancelled(e.Released(reason=reason))

    def _append_unless_cancelled(self, data: e.EventData) -> bool:
        try:
            self._log.append(data)
        except Refused:
            if self._log.progress.stage != "withdrawn":
                raise
            return False
        return True
