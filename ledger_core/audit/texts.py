"""Puts an experiment's texts together from their parts. It remembers where they are, not what they say."""

from collections.abc import Callable
from functools import lru_cache

from ledger_core.chain.event import Event
from ledger_core.chain.texts import hmac_hex, sha256_hex
from ledger_core.experiment.models.events import TextDisclosed, TextRecorded
from ledger_core.experiment.models.fields import Cited, Private, Text

Fetch = Callable[[int], Event]
"""Reads a verified event again, by its seq."""
AtHand = Callable[[str], str | None]
"""The private text with this digest, if the auditor holds it."""


class Texts:
    def __init__(self, fetch: Fetch, at_hand: AtHand | None = None) -> None:
        self._text_of = lru_cache(maxsize=128)(lambda seq: str(fetch(seq).data["text"]))
        self._at_hand = at_hand
        self._recorded: dict[str, int] = {}
        self._disclosed: dict[str, int] = {}

    @property
    def disclosures(self) -> int:
        return len(self._disclosed)

    def add(self, seq: int, data: TextRecorded | TextDisclosed) -> None:
        if isinstance(data, TextRecorded):
            self._recorded.setdefault(sha256_hex(data.text), seq)
        else:
            self._disclosed.setdefault(hmac_hex(bytes.fromhex(data.key), data.text), seq)

    def dangles(self, text: Text, seq: int) -> bool:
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
