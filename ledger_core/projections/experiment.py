"""One experiment as a reader sees it."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from typing import Literal

from ledger_core.audit.costs import Call, crossing
from ledger_core.audit.experiment import Report
from ledger_core.audit.freeze import Freeze
from ledger_core.audit.texts import Fetch, Texts
from ledger_core.errors import BadInput
from ledger_core.experiment import wording
from ledger_core.experiment.models.events import EVENT_TYPES, DataRecorded
from ledger_core.experiment.models.fields import Label, Text
from ledger_core.experiment.models.findings import CheckResult, Findings, PredictionResult
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.models.rule import Check, Prediction
from ledger_core.experiment.progress import Stage
from ledger_core.projections.figures import ArmView, QuestionView
from ledger_core.projections.steps import (
    Link,
    Note,
    PlanVersion,
    Preflight,
    RecordedAudit,
    Rehearsal,
    Request,
)


@dataclass(frozen=True)
class ScoredCheck:
    check: Check
    result: CheckResult
    sentence: str


@dataclass(frozen=True)
class ScoredPrediction:
    prediction: Prediction
    result: PredictionResult | None
    sentence: str


@dataclass(frozen=True, eq=False)
class ExperimentView:
    """A snapshot, which no later refresh of the library changes."""

    ledger: str
    name: str
    hash: str | None
    """Of the line that preregistered it."""
    stage: Stage
    plan: Plan
    """The current plan; before any preregistration, the one last rehearsed."""
    history: tuple[PlanVersion, ...]
    notes: tuple[Note, ...]
    withdrawal: Note | None
    rehearsals: tuple[Rehearsal, ...]
    preflights: tuple[Preflight, ...]
    request: Request | None
    data: DataRecorded | None = field(repr=False)
    freeze: Freeze | None = field(repr=False)
    timestamp: datetime | None
    """The time that the freeze's token states. Its imprint is checked; its issuer is not."""
    started: str | None
    ended: str | None
    last_time: str
    readings: tuple[int, ...]
    """The seqs of the run's `counters.read` events."""
    arms: dict[str, ArmView] = field(repr=False)
    """Empty before the run."""
    calls: tuple[Call, ...] = field(repr=False)
    findings: Findings | None
    """The audit's own, once there is a `report`. Show `label` and `checks`, not its own."""
    report: Report | None
    """What an audit says now, once a checkpoint covers the analysis. Show `label`, not its label."""
    label: Label | None
    """None until a checkpoint covers an audit."""
    analysed_label: Label | None
    audits: tuple[RecordedAudit, ...]
    seqs: tuple[int, ...] = field(repr=False)
    """Of all its events."""
    fetch: Fetch = field(repr=False)
    texts: Texts = field(repr=False)
    links: tuple[Link, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.ledger}/{self.name}"

    @property
    def recorded_label(self) -> Label | None:
        """A label on the ledger that is not the one shown. Show both."""
        recorded = [*(audit.label for audit in reversed(self.audits)), self.analysed_label]
        return next((label for label in recorded if self.label and label != self.label), None)

    @property
    def disagreements(self) -> list[str]:
        return self.report.disagreements if self.report and self.label else []

    @property
    def reason(self) -> str | None:
        return self.audit_reason if self.label else None

    @property
    def audit_reason(self) -> str | None:
        """The reason for the label in `report`."""
        if self.report and self.report.disagreements:
            return f"The audit disagrees with the record. {self.report.disagreements[0]}"
        return wording.reason(self.findings) if self.findings else None

    @property
    def caveats(self) -> list[str]:
        return wording.caveats(self.plan)

    @property
    def checks(self) -> list[ScoredCheck]:
        """Empty unless the run carries its claim."""
        results = self._scored.checks if self._scored else []
        pairs = zip(self.plan.rule.checks, results, strict=False)
        return [ScoredCheck(check, result, wording.check_sentence(check, result)) for check, result in pairs]

    @property
    def predictions(self) -> list[ScoredPrediction]:
        results = self._scored.predictions if self._scored else [None] * len(self.plan.predictions)
        pairs = zip(self.plan.predictions, results, strict=True)
        return [
            ScoredPrediction(each, result, wording.prediction_sentence(each, result))
            for each, result in pairs
        ]

    @property
    def _scored(self) -> Findings | None:
        return None if self.label in (None, "NOT EVALUABLE") else self.findings

    @property
    def questions(self) -> int:
        return len(self.data.questions) if self.data else 0

    @property
    def progress(self) -> tuple[int, int]:
        """The answers given so far, and the answers due."""
        return sum(len(arm.answers) for arm in self.arms.values()), self.questions * len(self.plan.arms)

    def is_overdue(self, today: date | None = None) -> bool:
        due = self.plan.report_by
        if due is None or self.label or self.stage in ("rehearsed", "withdrawn"):
            return False
        return (today or datetime.now(UTC).date()) > date.fromisoformat(due)

    def silent_for(self, now: datetime | None = None) -> timedelta | None:
        """How long a run in progress has recorded nothing."""
        if self.stage != "running":
            return None
        return max(timedelta(0), (now or datetime.now(UTC)) - datetime.fromisoformat(self.last_time))

    def crossing(self, arm: str, baseline: str) -> int | None:
        """The question from which `arm` stays under `baseline`, over the questions that both have reached."""
        if not self.arms:
            return None
        ours, theirs = self.arms[arm].curve, self.arms[baseline].curve
        return crossing(ours[: len(theirs)], theirs)

    def ratio(self, arm: str, baseline: str) -> Fraction | None:
        """Of processed tokens, so far."""
        divisor = self.arms[baseline].totals.processed_tokens if self.arms else 0
        return Fraction(self.arms[arm].totals.processed_tokens, divisor) if divisor else None

    def question(self, number: int) -> QuestionView:
        if self.data is None or not 1 <= number <= self.questions:
            raise BadInput(f"{self.id} has no question {number}")
        question = self.data.questions[number - 1]
        return QuestionView(
            number,
            self.texts.read(question.text),
            self.texts.read(question.expected),
            question.files,
            [answer for arm in self.arms.values() for answer in arm.answers if answer.question == number],
            [call for call in self.calls if call.question == number],
        )

    def text(self, seq: int | None, which: Literal["request", "reply", "answer"]) -> str | None:
        """Read from the folder now. None if it is private, or if there is none."""
        if seq is None:
            return None
        event = self.fetch(seq)
        text: Text | None = getattr(EVENT_TYPES[event.type].model_validate(event.data), which)
        return None if text is None else self.texts.read(text)
