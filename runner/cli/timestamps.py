"""Checks each freeze's RFC 3161 token as `verify` meets it."""

from datetime import datetime
from pathlib import Path

from ledger_core.chain.event import Event
from ledger_core.chain.folder import Place, failure_at
from ledger_core.chain.keys import from_base64
from ledger_core.chain.timestamp import check_token, load_roots
from ledger_core.errors import BadInput, LedgerError
from ledger_core.schema.codec import parse
from ledger_core.schema.events import Frozen, Timestamped
from runner.cli.ledgers import read_small_file

_MAX_ROOT_BYTES = 1 << 22


def read_root(file: Path) -> bytes:
    root = read_small_file(file, _MAX_ROOT_BYTES)
    try:
        load_roots(root)
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    return root


class FreezeTimes:
    def __init__(self, folder: Path, root: bytes | None) -> None:
        self._folder, self._root = folder, root
        self._freezes: dict[str, str] = {}
        self._stamped: dict[str, datetime | None] = {}
        """For each experiment whose last freeze has a token, its time, if it was checked."""

    def note(self, event: Event, place: Place) -> None:
        data = event.experiment and parse(event)
        if isinstance(data, Frozen):
            self._freezes[str(event.experiment)] = event.hash
            self._stamped.pop(str(event.experiment), None)
        elif isinstance(data, Timestamped):
            name = str(event.experiment)
            self._stamped[name] = None
            if self._root is not None:
                try:
                    token = from_base64(data.token, "the token")
                    self._stamped[name] = check_token(token, bytes.fromhex(self._freezes[name]), self._root)
                except LedgerError as error:
                    raise failure_at(self._folder, place.file, place.line, error) from None

    def proved(self) -> list[str]:
        return [
            f"{name} was frozen by {time:%Y-%m-%d %H:%M:%S} UTC, says an authority under your root."
            for name, time in self._stamped.items()
            if time
        ]

    def not_proved(self) -> list[str]:
        gaps = []
        if unchecked := [name for name, time in self._stamped.items() if time is None]:
            gaps.append(f"The timestamps of {', '.join(unchecked)}: give the authority's root to --tsa-root.")
        if self._root is not None and (bare := [name for name in self._freezes if name not in self._stamped]):
            gaps.append(f"When these were frozen, since they have no timestamp: {', '.join(bare)}.")
        return gaps
