"""Reads the ledgers apart from any visitor's session, so that one who leaves or reloads loses no work."""

import threading
from concurrent.futures import Future

from ledger_core.reading.shipped import ShownLedgers


class Watch:
    def __init__(self, path: str) -> None:
        self.has_loaded = False
        self.progress = (0, 0)
        """The events checked so far in the ledger being read, and how many it has."""
        self._shown = ShownLedgers(path)
        self._lock = threading.Lock()
        self._reading: Future[ShownLedgers] | None = None

    def look(self) -> Future[ShownLedgers]:
        """Starts to read what is new, or joins the reading in progress."""
        with self._lock:
            if self._reading is None or self._reading.done():
                self._reading = Future()
                # Not an executor's thread, which would hold up Ctrl-C until a long ledger was read.
                threading.Thread(target=self._read, args=[self._reading], daemon=True).start()
            return self._reading

    def _read(self, reading: Future[ShownLedgers]) -> None:
        try:
            self._shown.refresh(self._advance)
        except Exception as error:
            reading.set_exception(error)
        else:
            self.has_loaded = True
            reading.set_result(self._shown)

    def _advance(self, done: int, total: int) -> None:
        self.progress = done, total
