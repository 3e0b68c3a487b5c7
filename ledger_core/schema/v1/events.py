"""The `data` of every experiment event. docs/formats/events.md states what each one means."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ledger_core.chain.event import Role
from ledger_core.schema.fields import (
    Count,
    Digest,
    Label,
    Name,
    Positive,
    Private,
    Prose,
    Record,
    Text,
)
from ledger_core.schema.v1.findings import Findings
from ledger_core.schema.v1.plan import MOST_QUESTIONS, Plan

MOST_TOKENS_IN_A_CALL = 10**10

Purpose = Literal["preflight", "load", "question", "record"]
Tokens = Annotated[int, Field(ge=0, le=MOST_TOKENS_IN_A_CALL)]


class IdentityItem(Record):
    subject: Literal["model", "server", "data", "code"]
    name: Prose
    value: str
    basis: Literal["hashed", "claimed"]


class RecordedFile(Record):
    name: Text
    content: Text
    rows: Count
    bytes: Count


class RecordedQuestion(Record):
    text: Text
    expected: Text
    files: list[Count]
    """Positions in the list of files, from 0, in the order that the question quotes them."""


class EventData(Record):
    TYPE: ClassVar[str]
    ROLE: ClassVar[Role] = "writer"


class Preregistered(EventData):
    TYPE = "experiment.preregistered/1"
    plan: Plan


class Amended(EventData):
    TYPE = "experiment.amended/1"
    plan: Plan
    reason: Prose


class NoteAdded(EventData):
    TYPE = "experiment.annotated/1"
    note: Prose


class Withdrawn(EventData):
    TYPE = "experiment.withdrawn/1"
    reason: Prose


class TextRecorded(EventData):
    TYPE = "text.recorded/1"
    text: str


class TextDisclosed(EventData):
    TYPE = "text.disclosed/1"
    ROLE = "owner"
    key: Digest
    text: str


class DataRecorded(EventData):
    TYPE = "data.recorded/1"
    files: list[RecordedFile]
    questions: Annotated[list[RecordedQuestion], Field(min_length=1, max_length=MOST_QUESTIONS)]
    seed: Text | None

    @model_validator(mode="after")
    def _questions_name_real_files(self) -> Self:
        for number, question in enumerate(self.questions, 1):
            if any(position >= len(self.files) for position in question.files):
                raise ValueError(f"question {number} names a file that is not in the data")
        return self


class Queued(EventData):
    TYPE = "request.queued/1"


class Claimed(EventData):
    TYPE = "request.claimed/1"


class Released(EventData):
    TYPE = "request.released/1"
    reason: Prose


class PreflightRecorded(EventData):
    TYPE = "preflight.recorded/1"
    proved: list[str]
    failure: Prose | None


class Frozen(EventData):
    TYPE = "experiment.frozen/1"
    plan_sha256: Digest
    data: Count
    """The seq of the `data.recorded` line."""
    design: Text
    """A digest of the arms and data, which a repeat shares. Private when the data is."""
    identity: list[IdentityItem]
    notes: list[str]

    @model_validator(mode="after")
    def _design_has_one_spelling(self) -> Self:
        match self.design:
            case [Private()]:
                return self
            case [str(digest)] if re.fullmatch("[0-9a-f]{64}", digest):
                return self
        raise ValueError("design must be one part: a digest, or a private text")


class Timestamped(EventData):
    TYPE = "freeze.timestamped/1"
    token: Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]+={0,2}$")]


class RehearsalStarted(EventData):
    TYPE = "rehearsal.started/1"
    plan: Plan
    questions: Positive
    asked: Text
    """A short digest of each question with its expected answer, one to a line."""


class RehearsalEnded(EventData):
    TYPE = "rehearsal.ended/1"
    fault: Prose | None


class RunStarted(EventData):
    TYPE = "run.started/1"
    identity: list[IdentityItem]


class Counters(Record):
    """A server's running totals."""

    prompt_tokens: Count
    cached_tokens: Count
    completion_tokens: Count
    requests: Count
    preemptions: Count
    process_start: str | None


class CountersRead(EventData):
    TYPE = "counters.read/1"
    arm: Name | None
    """The arm that made every call since the last reading, if only one did."""
    counters: Counters


class CallStarted(EventData):
    TYPE = "call.started/1"
    arm: Name | None
    slot: Count
    question: Positive | None
    purpose: Purpose
    model: str
    salt_sha256: Digest | None
    request: Text


class CallFinished(EventData):
    TYPE = "call.finished/1"
    call: Count
    """The seq of the `call.started` line."""
    reply: Text
    model: str | None
    prompt_tokens: Tokens
    cached_tokens: Tokens | None
    completion_tokens: Tokens
    counted_by: Literal["reply", "caller"]
    expected_cached_tokens: Tokens | None
    microseconds: Count

    @model_validator(mode="after")
    def _cached_tokens_are_prompt_tokens(self) -> Self:
        if (self.cached_tokens or 0) > self.prompt_tokens:
            raise ValueError("more cached tokens than prompt tokens")
        return self


class CallFailed(EventData):
    TYPE = "call.failed/1"
    call: Count
    outcome: Literal["refused", "lost"]
    """Refused: the model did no work. Lost: it may have, and we have no count."""
    cause: Prose
    status: Count | None
    reply: Text | None
    microseconds: Count


class AnswerRecorded(EventData):
    TYPE = "answer.recorded/1"
    arm: Name
    question: Positive
    answer: Text
    """With `raised`, the exception's text."""
    raised: bool
    correct: bool
    calls: list[Count]


class RunEnded(EventData):
    TYPE = "run.ended/1"
    fault: Prose | None
    identity: list[IdentityItem] | None


class Analysed(EventData):
    TYPE = "experiment.analysed/1"
    findings: Findings


class Audited(EventData):
    TYPE = "experiment.audited/1"
    ROLE = "auditor"
    label: Label
    disagreements: list[str]
    checked: list[str]
    not_checked: list[str]
