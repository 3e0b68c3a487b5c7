"""The parts of an experiment's view. `seq` is the event's; `time` is its signer's word."""

from dataclasses import dataclass
from typing import Literal

from ledger_core.schema.fields import Label, Text
from ledger_core.schema.plan import Plan

Strength = Literal["weak", "partial", "strong"]


@dataclass(frozen=True)
class Mark:
    seq: int
    time: str
    hash: str


@dataclass(frozen=True)
class PlanVersion:
    seq: int
    time: str
    plan: Plan
    reason: str | None
    """None for the first."""


@dataclass(frozen=True)
class Note:
    seq: int
    time: str
    text: str


@dataclass(frozen=True)
class Rehearsal:
    seq: int
    time: str
    questions: int
    asked: Text
    ended: bool = False
    fault: str | None = None


@dataclass(frozen=True)
class Preflight:
    seq: int
    time: str
    proved: list[str]
    failure: str | None


@dataclass(frozen=True)
class RecordedAudit:
    seq: int
    time: str
    signer: str
    label: Label
    disagreements: list[str]
    checked: list[str]
    not_checked: list[str]


@dataclass(frozen=True)
class RecordedReplay:
    """Its signer's word: no reader of the ledger runs the model again."""

    seq: int
    time: str
    signer: str
    consistent: bool
    checked: int
    replayable: int
    calls: int
    flagged: list[int]
    backend: str
    threshold: str

    @property
    def by(self) -> str:
        return f"the key {'+'.join(self.signer.split('+')[:2])}"


@dataclass(frozen=True)
class Request:
    state: Literal["waiting", "claimed", "running", "done", "cancelled"]
    place: int | None
    """From 1, among the ledger's waiting requests."""
    time: str
    worker: str | None


@dataclass(frozen=True)
class Link:
    relation: Literal["repeats", "extends", "repeated by", "extended by"]
    name: str
    """The other experiment, as the citing plan names it."""
    target: str | None
    """Its id, if it is in this library."""


@dataclass(frozen=True)
class Attempt:
    """Another run on the same questions."""

    id: str
    outcome: str
    """Its label as recorded, or else its stage."""
    is_earlier: bool
    is_certain: bool


@dataclass(frozen=True)
class Caution:
    kind: str
    text: str


@dataclass(frozen=True)
class EvidenceLine:
    question: str
    answer: str
    strength: Strength
