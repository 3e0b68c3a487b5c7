"""The `data` of every experiment event. docs/formats/events.md states what each one means."""

from typing import Annotated, Literal

from pydantic import Field

from ledger_core.schema.fields import Count, Digest, Name, Positive, Prose, Record, Text, unless_empty
from ledger_core.schema.findings import Findings, RuleVersion
from ledger_core.schema.plan import MOST_QUESTIONS, SignedPlan
from ledger_core.schema.v2 import events as v2

MOST_TOKENS_IN_A_CALL = v2.MOST_TOKENS_IN_A_CALL
MOST_CHARACTERS_IN_A_CALL = v2.MOST_CHARACTERS_IN_A_CALL
ANSWERS_BEFORE_A_MEND = v2.ANSWERS_BEFORE_A_MEND
ON_FROZEN_WEIGHTS = v2.ON_FROZEN_WEIGHTS

EventData = v2.EventData
Purpose = v2.Purpose
RequestText = v2.RequestText
Copied = v2.Copied
Counters = v2.Counters
IdentityItem = v2.IdentityItem
Overlap = v2.Overlap
RecordedFile = v2.RecordedFile

NoteAdded = v2.NoteAdded
Withdrawn = v2.Withdrawn
TextRecorded = v2.TextRecorded
TextDisclosed = v2.TextDisclosed
Queued = v2.Queued
Claimed = v2.Claimed
Released = v2.Released
PreflightRecorded = v2.PreflightRecorded
Timestamped = v2.Timestamped
RehearsalEnded = v2.RehearsalEnded
RunPaused = v2.RunPaused
RunResumed = v2.RunResumed
CountersRead = v2.CountersRead
CallFailed = v2.CallFailed
AnswerRecorded = v2.AnswerRecorded
AnswerJudged = v2.AnswerJudged
TrafficNoticed = v2.TrafficNoticed
RunEnded = v2.RunEnded
Audited = v2.Audited
Replayed = v2.Replayed

Hindrance = Literal["cut", "blocked", "refused", "trimmed"]


class EarlierAttempt(Record):
    ledger: Prose
    experiment: Name
    hash: Digest
    """Of the line that started it. If it is known only from a citation, of its preregistration."""
    outcome: Prose
    """Its label or stage as recorded, "rehearsal", or "not seen"."""


class ServedModel(Record):
    asked: str
    served: str


class Commit(Record):
    """Where git said that frozen files came from. It is told, and not frozen: only their contents count."""

    arm: Name | None
    """One with a `git_ref`. None for the checkout itself."""
    id: Annotated[str, Field(pattern="^[0-9a-f]{40}([0-9a-f]{24})?$")]
    has_edits: bool = unless_empty(False)
    """Whether the checkout held changes that were not committed."""


class Uses(Record):
    """How many times a call pays the fee of a provider's tool, if its surcharges name that tool."""

    web_search: Positive
    file_search: Positive


class Preregistered(v2.Preregistered):
    TYPE = "experiment.preregistered/3"
    plan: SignedPlan


class Amended(v2.Amended):
    TYPE = "experiment.amended/3"
    plan: SignedPlan


class RehearsalStarted(v2.RehearsalStarted):
    TYPE = "rehearsal.started/3"
    plan: SignedPlan

    @property
    def is_a_trial(self) -> bool:
        """The one question that each arm is asked before a freeze."""
        return self.questions == 1


class RecordedQuestion(Record):
    text: Text
    expected: Text
    files: list[Count]
    """Positions in the list of files, from 0, in the order that the question quotes them."""
    is_composed: bool = unless_empty(False)
    """Whether its text is the JSON of a `Composed`."""
    also_right: list[Text] = unless_empty([])

    @property
    def targets(self) -> tuple[Text, ...]:
        return self.expected, *self.also_right


class DataRecorded(v2.DataRecorded):
    TYPE = "data.recorded/3"
    questions: Annotated[list[RecordedQuestion], Field(min_length=1, max_length=MOST_QUESTIONS)]
    blobs: list[Text] = unless_empty([])
    """Each image or file that its questions bring, once, in base64."""
    tag_names: Text | None
    """If the tags are private they are numbered, and this is the JSON of their names."""


class Frozen(v2.Frozen):
    TYPE = "experiment.frozen/3"
    earlier: list[EarlierAttempt]
    served: list[ServedModel]
    """As the replies of the trial named them."""
    commits: list[Commit] = unless_empty([])
    listings: str | None = unless_empty(None)
    """Which files its code items are of, encrypted, so that a holder of its key can name one that changed."""


class RunStarted(v2.RunStarted):
    TYPE = "run.started/3"
    rule_version: RuleVersion
    since: list[EarlierAttempt]
    """Attempts made after the freeze, so that to freeze several copies at once gains nothing."""


class CallStarted(v2.CallStarted):
    TYPE = "call.started/3"
    characters: Count
    """Of the request."""
    token_limit: Annotated[int, Field(ge=0, le=MOST_TOKENS_IN_A_CALL)] | None
    """The most that it can generate, over all its sequences."""


class CallFinished(v2.CallFinished):
    TYPE = "call.finished/3"
    hindrance: Hindrance | None
    surcharges: list[Prose]
    """What is billed otherwise than plain tokens, such as a tier or a search."""
    uses: Uses | None = unless_empty(None)
    """Only if it used one of those tools more than once."""


class Analysed(v2.Analysed):
    TYPE = "experiment.analysed/3"
    findings: Findings
