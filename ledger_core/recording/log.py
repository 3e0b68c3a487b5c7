"""One experiment's events: writes them, hiding or citing their texts, and reads them back."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from ledger_core.chain.event import Event
from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.errors import Refused
from ledger_core.experiment.lifecycle import Lifecycle
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.fields import Cited, Private, Text
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.parsing import parse
from ledger_core.experiment.progress import Progress
from ledger_core.store.writer import Writer

D = TypeVar("D", bound=e.EventData)

Parts = list[str | dict[str, str]]
"""A text as a line holds it."""

# Short enough that a text of control characters, six bytes each in JSON, still fits a line.
_LONGEST_PART = 500_000
_PUBLISHED_LATER = frozenset(
    {e.CallStarted, e.CallFinished, e.CallFailed, e.AnswerRecorded, e.TextRecorded, e.TextDisclosed}
)


class Log:
    def __init__(self, writer: Writer[Lifecycle], name: str) -> None:
        self.writer, self.name = writer, name
        self._digests: dict[str, str] = {}
        self._recorded: dict[str, str] = {}

    @property
    def progress(self) -> Progress:
        return self.writer.state().experiments[self.name]

    @property
    def plan(self) -> Plan:
        seq = self.progress.plan_seq
        if seq is None:
            raise Refused(f"{self.name} has not been preregistered")
        return Plan.model_validate(self.writer.event(seq).data["plan"])

    def append(self, data: e.EventData, private: Sequence[PrivateText] = ()) -> Event:
        return self.writer.append(
            data.TYPE,
            self.name,
            data.model_dump(),
            private=private,
            checkpoint=type(data) not in _PUBLISHED_LATER,
        )

    def journal(
        self, model: type[D], fields: dict[str, Any], private: Sequence[PrivateText]
    ) -> tuple[int, D]:
        """`append` for a run's events: validated once and never dumped. Gives the seq and the model."""
        data: D = model.__pydantic_validator__.validate_python(fields)
        checkpoint = model not in _PUBLISHED_LATER
        event = self.writer.append(
            model.TYPE, self.name, fields, private=private, checkpoint=checkpoint, parsed=data
        )
        return event.seq, data

    def events(self, start: int | None = None) -> Iterator[Event]:
        events = self.writer.events(self.progress.first_seq if start is None else start)
        return (event for event in events if event.experiment == self.name)

    def read(self, seq: int | None, model: type[D]) -> D:
        data = None if seq is None else parse(self.writer.event(seq))
        if not isinstance(data, model):
            raise Refused(f"{self.name} has no {model.TYPE} event yet")
        return data

    def text(self, text: str, hidden: list[PrivateText] | None, quotes: Sequence[str] = ()) -> Text:
        return [_as_model(part) for part in self.parts(text, hidden, quotes)]

    def parts(self, text: str, hidden: list[PrivateText] | None, quotes: Sequence[str] = ()) -> Parts:
        """Private when `hidden` is a list, which gains what `append` must store. Cites each of `quotes`."""
        text = recordable(text)
        if len(text) > _LONGEST_PART:
            pieces = [text[start : start + _LONGEST_PART] for start in range(0, len(text), _LONGEST_PART)]
            return [self._cite(piece) if hidden is None else _hide(piece, hidden) for piece in pieces]
        if hidden is not None:
            return [_hide(text, hidden)]
        return self._citing(text, quotes) if quotes else [text]

    def resolve(self, text: Text) -> str:
        return "".join(map(self._resolve_part, text))

    def _citing(self, text: str, quotes: Sequence[str]) -> Parts:
        quoted = sorted((quote for quote in quotes if quote and quote in text), key=len, reverse=True)
        if not quoted:
            return [text]
        parts = re.split(f"({'|'.join(map(re.escape, quoted))})", text)
        return [self._cite(part) if place % 2 else part for place, part in enumerate(parts) if part]

    def _cite(self, text: str) -> dict[str, str]:
        if text not in self._digests:
            self.append(e.TextRecorded(text=text))
            self._digests[text] = sha256_hex(text)
        return {"sha256": self._digests[text]}

    def _resolve_part(self, part: str | Cited | Private) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, Private):
            if private := self.writer.private_text(part.hmac):
                return private.text
            raise Refused(f"{self.name}'s private texts are not in this store; restore it from a backup")
        if part.sha256 not in self._recorded:
            texts = (event.data["text"] for event in self.events() if event.type == e.TextRecorded.TYPE)
            self._recorded = {sha256_hex(text): text for text in texts}
        if part.sha256 not in self._recorded:
            raise Refused(f"{self.name} cites the text {part.sha256}, which it never recorded")
        return self._recorded[part.sha256]


def recordable(text: str) -> str:
    """A lone surrogate from a model or an agent is kept as its escape: refusing it would lose the call."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _hide(text: str, hidden: list[PrivateText]) -> dict[str, str]:
    private = PrivateText.hide(text)
    hidden.append(private)
    return {"hmac": private.digest}


def _as_model(part: str | dict[str, str]) -> str | Cited | Private:
    if isinstance(part, str):
        return part
    return Private(**part) if "hmac" in part else Cited(**part)
