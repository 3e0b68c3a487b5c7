"""The `data` of every experiment event. docs/formats/events.md states what each one means."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ledger_core.schema.fields import Cited, Count, Name, Number, Positive, Private, Prose, Record, Text
from ledger_core.schema.v1 import events as v1
from ledger_core.schema.v2.findings import Findings, RuleVersion
from ledger_core.schema.v2.plan import Plan

MOST_TOKENS_IN_A_CALL = v1.MOST_TOKENS_IN_A_CALL
EventData = v1.EventData
IdentityItem = v1.IdentityItem
Counters = v1.Counters
RecordedFile = v1.RecordedFile
RecordedQuestion = v1.RecordedQuestion
NoteAdded = v1.NoteAdded
Withdrawn = v1.Withdrawn
TextRecorded = v1.TextRecorded
TextDisclosed = v1.TextDisclosed
Queued = v1.Queued
Claimed = v1.Claimed
Released = v1.Released
PreflightRecorded = v1.PreflightRecorded
Timestamped = v1.Timestamped
RehearsalEnded = v1.RehearsalEnded
CountersRead = v1.CountersRead
CallFailed = v1.CallFailed
RunEnded = v1.RunEnded
Audited = v1.Audited

MOST_CHARACTERS_IN_A_CALL = 64_000_000
"""In its request, and again in its reply."""
ANSWERS_BEFORE_A_MEND = 12
"""Once an arm that is not yet done has given more, the code can no longer be mended after a failed set-up."""
ON_FROZEN_WEIGHTS = "on weights hashed as frozen"
"""How a replay's `backend` ends, if that is so."""
Purpose = Literal[v1.Purpose, "warm", "judge"]
Score = Annotated[str, Field(pattern=r"^(0|1|0\.[0-9]{0,3}[1-9])$")]


class Copied(Record):
    """A stretch of an earlier request of this experiment, in code points."""

    call: Count
    start: Count
    length: Annotated[int, Field(ge=1, le=MOST_CHARACTERS_IN_A_CALL)]


RequestText = list[Annotated[str | Private | Cited | Copied, Field(union_mode="left_to_right")]]


class Overlap(Record):
    """The recorder's word that another experiment asked these questions, which may be private."""

    experiment: Name
    asked_in: Literal["run", "rehearsal"]
    shared: Count | None
    """None if its questions were lost, and may have been the same."""


class Preregistered(v1.Preregistered):
    TYPE = "experiment.preregistered/2"
    plan: Plan


class Amended(v1.Amended):
    TYPE = "experiment.amended/2"
    plan: Plan


class RehearsalStarted(v1.RehearsalStarted):
    TYPE = "rehearsal.started/2"
    plan: Plan


class DataRecorded(v1.DataRecorded):
    TYPE = "data.recorded/2"
    clusters: list[Positive] | None
    """For each question, the first of its cluster. Empty if each stands alone; None if nobody looked."""
    tags: list[list[Prose]]
    """For each question. Empty if none has any."""
    names: Text | None
    """The JSON of each question's id and the name of its cluster, if any has one."""

    @model_validator(mode="after")
    def _one_for_each_question(self) -> Self:
        clusters = self.clusters or []
        if not {len(clusters), len(self.tags)} <= {0, len(self.questions)}:
            raise ValueError("clusters and tags have an entry for each question, or none")
        if any(first > number or clusters[first - 1] != first for number, first in enumerate(clusters, 1)):
            raise ValueError("a cluster is named by its first question")
        return self


class Frozen(v1.Frozen):
    TYPE = "experiment.frozen/2"
    release: Prose
    """Of this project. It is told, and not frozen, so that an upgrade strands no experiment."""


class RunStarted(v1.RunStarted):
    TYPE = "run.started/2"
    release: Prose
    rule_version: RuleVersion
    overlaps: list[Overlap]


class RunPaused(v1.EventData):
    """The calls that are still open are lost."""

    TYPE = "run.paused/2"
    cause: Prose
    arm: Name | None
    """The one whose set-up failed, if that was the cause."""


class RunResumed(v1.EventData):
    TYPE = "run.resumed/2"
    identity: list[IdentityItem]
    release: Prose
    overlaps: list[Overlap]


class CallStarted(v1.CallStarted):
    TYPE = "call.started/2"
    purpose: Purpose
    request: RequestText
    sample: Positive
    wire: Prose
    repeats: Count | None
    """For a `warm` call, the seq of the call whose prompt it sends again."""


class CallFinished(v1.CallFinished):
    TYPE = "call.finished/2"
    wire: Prose
    cache_write_tokens: v1.Tokens
    cache_write_1h_tokens: v1.Tokens
    is_cut: bool
    sequences: Positive

    @model_validator(mode="after")
    def _writes_are_prompt_tokens(self) -> Self:
        if (
            not self.cache_write_1h_tokens
            <= self.cache_write_tokens
            <= self.prompt_tokens - (self.cached_tokens or 0)
        ):
            raise ValueError("more tokens written to the cache than the prompt has")
        return self


class AnswerRecorded(v1.EventData):
    TYPE = "answer.recorded/2"
    arm: Name
    question: Positive
    sample: Positive
    answer: Text
    """With `raised`, the exception's text."""
    raised: bool
    score: Score | None
    """None where the judge is to give it."""
    calls: list[Count]


class AnswerJudged(v1.EventData):
    TYPE = "answer.judged/2"
    arm: Name
    question: Positive
    sample: Positive
    score: Score | None
    """None if there was no verdict that could be read."""


class TrafficNoticed(v1.EventData):
    """The arm opened a connection that did not pass through the recorder."""

    TYPE = "traffic.noticed/2"
    arm: Name
    question: Positive | None


class Analysed(v1.Analysed):
    TYPE = "experiment.analysed/2"
    findings: Findings


class Replayed(v1.EventData):
    TYPE = "experiment.replayed/2"
    ROLE = "auditor"
    consistent: bool
    """Nothing was flagged. It speaks for the whole run only if `replayable` equals `calls`."""
    checked: Count
    replayable: Count
    calls: Count
    flagged: list[Count]
    """The seqs of their `call.started` lines."""
    backend: Prose
    threshold: Number
