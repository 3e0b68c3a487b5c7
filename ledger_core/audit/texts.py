"""Puts an experiment's texts together from their parts. It remembers where they are, not what they say."""

import threading
from collections.abc import Callable
from functools import lru_cache

from ledger_core.chain.event import Event
from ledger_core.chain.texts import hmac_hex, sha256_hex
from ledger_core.schema.codec import parse
from ledger_core.schema.events import (
    MOST_CHARACTERS_IN_A_CALL,
    CallStarted,
    Copied,
    RequestText,
    TextDisclosed,
    TextRecorded,
)
from ledger_core.schema.fields import Cited, Private, Text

_WORTH_KEEPING = 1000
_MOST_HELD = 32_000_000

Fetch = Callable[[int], Event]
"""Reads a verified event again, by its seq."""
AtHand = Callable[[str], str | None]
"""The private text with this digest, if the auditor holds it."""
_Kept = tuple[Fetch, dict[str, int], dict[str, int]]


class OutOfReach(Exception):
    pass


class Texts:
    def __init__(self, fetch: Fetch, at_hand: AtHand | None = None) -> None:
        self._fetch, self._at_hand = fetch, at_hand
        self._recorded: dict[str, int] = {}
        self._disclosed: dict[str, int] = {}
        self._hold_no_text()

    def _hold_no_text(self) -> None:
        fetch = self._fetch
        self._text_of = lru_cache(maxsize=128)(lambda seq: str(fetch(seq).data["text"]))
        self._requests: dict[int, str | None] = {}
        """The latest that were put together, since the next is likely to copy from them."""
        self._held, self._lock = 0, threading.Lock()

    def __getstate__(self) -> _Kept:
        if self._at_hand:
            raise TypeError("an audit that has read private texts must not be written down")
        return self._fetch, self._recorded, self._disclosed

    def __setstate__(self, state: _Kept) -> None:
        (self._fetch, self._recorded, self._disclosed), self._at_hand = state, None
        self._hold_no_text()

    @property
    def disclosures(self) -> int:
        return len(self._disclosed)

    def add(self, seq: int, data: TextRecorded | TextDisclosed) -> None:
        if isinstance(data, TextRecorded):
            self._recorded.setdefault(sha256_hex(data.text), seq)
        else:
            self._disclosed.setdefault(hmac_hex(bytes.fromhex(data.key), data.text), seq)
        if None in self._requests.values():  # They may now be within reach.
            with self._lock:
                self._requests, self._held = {}, 0

    def dangles(self, text: Text | RequestText, seq: int) -> bool:
        """Whether the event at `seq` cites a text that no earlier event recorded."""
        return any(type(part) is Cited and self._recorded.get(part.sha256, seq) >= seq for part in text)

    def part(self, part: str | Cited | Private) -> str | None:
        if isinstance(part, str):
            return part
        seq = self._recorded.get(part.sha256) if isinstance(part, Cited) else self._disclosed.get(part.hmac)
        if seq is not None:
            return self._text_of(seq)
        return self._at_hand(part.hmac) if isinstance(part, Private) and self._at_hand else None

    def read(self, text: Text) -> str | None:
        """None if any part is out of reach."""
        pieces = []
        for part in text:
            if (piece := self.part(part)) is None:
                return None
            pieces.append(piece)
        return "".join(pieces)

    def required(self, text: Text) -> str:
        if (found := self.read(text)) is None:
            raise OutOfReach
        return found

    def request_at(self, seq: int) -> str | None:
        return self.request(seq, self._parts_at(seq))

    def _parts_at(self, seq: int) -> RequestText | None:
        event = self._fetch(seq)
        return data.request if event.experiment and isinstance(data := parse(event), CallStarted) else None

    def request(self, seq: int, parts: RequestText | None) -> str | None:
        """Of the call at `seq`. It may copy from earlier ones, and they from others, however far back."""
        with self._lock:
            known, unbuilt, last_use = self._sources(seq, parts)
            for user in sorted(unbuilt):
                known[user] = self._joined(user, unbuilt[user], known)
                for part in unbuilt[user] or ():
                    if isinstance(part, Copied) and last_use.get(part.call) == user:
                        known.pop(part.call, None)
            self._keep(seq, known[seq], is_derived=bool(last_use))
            return known[seq]

    def _sources(
        self, seq: int, parts: RequestText | None
    ) -> tuple[dict[int, str | None], dict[int, RequestText | None], dict[int, int]]:
        """The requests at hand, the parts of those that are not, and the last one to copy from each."""
        known: dict[int, str | None] = {}
        unbuilt: dict[int, RequestText | None] = {seq: parts}
        last_use: dict[int, int] = {}
        waiting = [seq]
        while waiting:
            user = waiting.pop()
            for source in (
                part.call for part in unbuilt[user] or () if isinstance(part, Copied) and part.call < user
            ):
                last_use[source] = max(user, last_use.get(source, 0))
                if source in self._requests:
                    known[source] = self._requests[source]
                elif source not in unbuilt:
                    unbuilt[source] = self._parts_at(source)
                    waiting.append(source)
        return known, unbuilt, last_use

    def _joined(self, seq: int, parts: RequestText | None, known: dict[int, str | None]) -> str | None:
        pieces, length = [], 0
        for part in parts or ():
            if isinstance(part, Copied):
                source = known.get(part.call) if part.call < seq else None
                piece = source and source[part.start : part.start + part.length]
                if (length := length + part.length) > MOST_CHARACTERS_IN_A_CALL:
                    return None
            else:
                piece = self.part(part)
            if piece is None:
                return None
            pieces.append(piece)
        return None if parts is None else "".join(pieces)

    def _keep(self, seq: int, text: str | None, *, is_derived: bool) -> None:
        if seq not in self._requests and (is_derived or len(text or "") >= _WORTH_KEEPING):
            self._requests[seq] = text
            self._held += len(text or "") + _WORTH_KEEPING
        while self._held > _MOST_HELD and len(self._requests) > 1:
            self._held -= len(self._requests.pop(next(iter(self._requests))) or "") + _WORTH_KEEPING
