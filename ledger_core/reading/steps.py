"""The parts of an experiment's view. `seq` is the event's; `time` is its signer's word."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from ledger_core.schema.events import EventData, RehearsalStarted
from ledger_core.schema.plan import Plan

D = TypeVar("D", bound=EventData)
Strength = Literal["weak", "partial", "strong"]


@dataclass(frozen=True)
class Step(Generic[D]):
    seq: int
    time: str
    signer: str
    hash: str
    data: D

    @property
    def by(self) -> str:
        return f"the key {'+'.join(self.signer.split('+')[:2])}"


@dataclass(frozen=True)
class PlanVersion:
    seq: int
    time: str
    plan: Plan
    reason: str | None
    """None for the first."""


@dataclass(frozen=True)
class Rehearsal:
    seq: int
    time: str
    start: RehearsalStarted
    fault: str | None = None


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
    """Its id, if it is in these ledgers."""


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
