"""One experiment as a reader sees it. A part's `seq` is its event's, and its `time` is the signer's word."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from functools import cached_property
from typing import Generic, Literal, NamedTuple, Self, TypeVar

from ledger_core.audit.experiment import Report
from ledger_core.audit.freeze import Freeze
from ledger_core.audit.private import tag_digests
from ledger_core.audit.run import RunAudit
from ledger_core.audit.texts import Fetch, Texts
from ledger_core.chain.event import Event
from ledger_core.reading.asked import Asked
from ledger_core.reading.bill import Bill
from ledger_core.reading.figures import ArmView
from ledger_core.rules.comparison import places_by_tag
from ledger_core.rules.costs import ChargedCall, crossing
from ledger_core.rules.progress import Stage
from ledger_core.rules.versions import TODAY
from ledger_core.schema import events
from ledger_core.schema.codec import parse
from ledger_core.schema.fields import Label, Text
from ledger_core.schema.findings import CheckResult, Findings, PredictionResult, RuleVersion
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Check, Measure, Prediction
from ledger_core.wording import caveats
from ledger_core.wording.rule import Candidate, RuleWording

D = TypeVar("D", bound=events.EventData)
Strength = Literal["weak", "partial", "strong"]
Gap = Literal["broken", "cut short", "missing", "not in this file"]
_A_DAY = 86_400
_LATEST_RUNS = 5
_LATEST_ROWS = 15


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
    start: events.RehearsalStarted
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
    """Another run on the same questions, or whatever a freeze counted as an attempt."""

    id: str
    outcome: str
    """Its label as recorded, or else its stage."""
    is_earlier: bool
    is_certain: bool
    shares_questions: bool = True
    counts: bool = False
    """Whether the rule halves α for it."""


@dataclass(frozen=True)
class Unseen:
    """What a report withholds that might count against its experiment."""

    runs: tuple[str, ...] = ()
    """The ids of those that ran or rehearsed, and that it did not sign as attempts."""
    ledgers: tuple[str, ...] = ()
    """Those besides its own and the forks. A report carries one only if it holds an attempt."""
    older: int = 0
    """How many lines are mere hashes."""
    may_be_its_own: bool = False
    """Whether it has older lines itself, so that some of those may be."""


@dataclass(frozen=True)
class Caution:
    kind: str
    text: str


@dataclass(frozen=True)
class EvidenceLine:
    question: str
    answer: str
    strength: Strength


class SeriesEntry(NamedTuple):
    ledger: str
    name: str
    view: "ExperimentView | None" = None
    """Without what only all the ledgers can tell, such as its cautions."""
    gap: Gap | None = None
    """Why there is no view. The run then goes by its ledger's name, unless its own is known."""
    is_beside_the_last: bool = False
    """Whether it was run without the one before it in sight, as on another branch."""

    @property
    def id(self) -> str:
        return f"{self.ledger}/{self.name}"

    @property
    def label(self) -> Label | None:
        return self.view.label if self.view else None


@dataclass(frozen=True, eq=False)
class SeriesView:
    name: str
    owner: str
    runs: tuple[SeriesEntry, ...]
    """Oldest first."""
    latest: str
    """The id of the run that its name stands for: the last in the path that was read."""
    earlier: int = 0
    later: int = 0
    """These two count the runs that `runs` leaves out."""

    def place_of(self, view: "ExperimentView") -> int:
        """A copy's is that of the run which stands for it."""
        ranks = [
            (run.id == view.id, run.view is not None and run.view.hash == view.hash, run.name == view.name)
            for run in self.runs
        ]
        return ranks.index(max(ranks))

    def between(self, start: int, stop: int) -> Self:
        earlier, later = self.earlier + start, self.later + len(self.runs) - stop
        return replace(self, runs=self.runs[start:stop], earlier=earlier, later=later)

    def briefly(self, view: "ExperimentView") -> Self:
        """As many as fit a short table: the latest, or those that end with this one if it is older."""
        count = max(2, min(_LATEST_RUNS, _LATEST_ROWS // len(view.plan.arms)))
        stop = self.place_of(view) + 1
        stop = len(self.runs) if stop > len(self.runs) - count else stop
        return self.between(max(0, stop - count), stop)

    def up_to(self, view: "ExperimentView") -> Self:
        """As if there were no later run."""
        return replace(self, runs=self.runs[: self.place_of(view) + 1], later=0)


@dataclass(frozen=True, eq=False, repr=False)
class ExperimentView:
    """A snapshot, which no later refresh changes."""

    ledger: str
    owner: str
    """The key that opened its ledger."""
    name: str
    hash: str | None
    """Of the line that preregistered it."""
    stage: Stage
    plan: Plan
    """The current plan; before any preregistration, the one last rehearsed."""
    history: tuple[PlanVersion, ...]
    notes: tuple[Step[events.NoteAdded], ...]
    withdrawal: Step[events.Withdrawn] | None
    rehearsals: tuple[Rehearsal, ...]
    preflights: tuple[Step[events.PreflightRecorded], ...]
    request: Request | None
    data: events.DataRecorded | None
    freeze: Freeze | None
    timestamp: datetime | None
    """The time that the freeze's token states. Its imprint is checked; its issuer is not."""
    start: Step[events.RunStarted] | None
    end: Step[events.RunEnded] | None
    last_time: str
    readings: int
    """Of the server's counters."""
    arms: dict[str, ArmView]
    """Empty before the run."""
    calls: tuple[ChargedCall, ...]
    bill: Bill
    findings: Findings | None
    """The audit's own, once there is a `report`. Show `label` and `checks`, not its own."""
    report: Report | None
    """What an audit says now, once a checkpoint covers the analysis. Show `label`, not its label."""
    label: Label | None
    """None until a checkpoint covers an audit."""
    analysed_label: Label | None
    audits: tuple[Step[events.Audited], ...]
    replays: tuple[Step[events.Replayed], ...]
    """Their signers' word: no reader of the ledger runs the model again."""
    seqs: tuple[int, ...]
    """Of all its events."""
    fetch: Fetch
    texts: Texts
    run: RunAudit | None
    """The audit itself, which later refreshes feed until the run ends. Until then, only they may read it."""
    pauses: tuple[str, ...]
    """Their causes."""
    asked: Asked
    overlaps: tuple[events.Overlap, ...]
    """As its recorder declared them."""
    recorded_outcome: str
    """The ledger's last word on it, unchecked: a label, or else its stage."""
    # The rest needs all the ledgers, so their set fills it in.
    links: tuple[Link, ...] = ()
    other_attempts: tuple[Attempt, ...] = ()
    rehearsed_in: dict[str, int] = field(default_factory=dict)
    series: SeriesView | None = None
    """Only those of its runs that were audited with it."""
    unseen: Unseen | None = None
    """None unless it was read from a report."""
    cautions: tuple[Caution, ...] = ()
    evidence: tuple[EvidenceLine, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.ledger}/{self.name}"

    @property
    def names(self) -> tuple[str, ...]:
        """All that a reader may call it. A series' name stands for its latest run."""
        of_a_series = [self.series.name] if self.series and self.series.latest == self.id else []
        return self.name, self.id, *of_a_series

    @property
    def started(self) -> str | None:
        return self.start.time if self.start else None

    @property
    def ended(self) -> str | None:
        return self.end.time if self.end else None

    @property
    def span_of_run(self) -> range:
        """The seqs from its start to its end, whoever's they are."""
        return range(self.start.seq, self.end.seq) if self.start and self.end else range(0)

    @property
    def resumptions(self) -> int:
        return len(self.pauses) - self.run.fold.is_paused if self.run else 0

    @property
    def attempt(self) -> str:
        earlier = sum(other.is_earlier for other in self.other_attempts)
        at_least = "at least " * self.may_have_unseen_attempts
        return f"{at_least}attempt {earlier + 1:,} of {len(self.other_attempts) + 1:,}"

    @property
    def may_have_unseen_attempts(self) -> bool:
        return self.unseen is not None and bool(self.unseen.runs or self.unseen.older)

    @property
    def has_public_texts(self) -> bool:
        return self.plan.publish_texts or self.texts.disclosures > 0

    @property
    def signed_attempts(self) -> list[events.EarlierAttempt]:
        return [
            *(self.freeze.frozen.earlier if self.freeze else ()),
            *(self.start.data.since if self.start else ()),
        ]

    @property
    def rule_version(self) -> RuleVersion:
        return self.start.data.rule_version if self.start else TODAY

    @property
    def wording(self) -> RuleWording:
        tags = [*places_by_tag(self.data.tags)] if self.data and self.plan.rule.tags else []
        return RuleWording(self.plan, self.rule_version, 1 + len(self.signed_attempts), tags)

    @property
    def claim(self) -> str:
        return self.wording.claim(len(set(self.data.clusters or ())) or self.questions if self.data else 0)

    @property
    def label_today(self) -> Label | None:
        """By today's rule and every attempt in sight, if that is not the recorded label."""
        if not (self.run and self.findings):
            return None
        signed = {f"{each.ledger}/{each.experiment}" for each in self.signed_attempts}
        rehearsals = [where for where, count in self.rehearsed_in.items() if 2 * count >= self.questions]
        seen = sum(each.counts for each in self.other_attempts) + len(set(rehearsals) - signed)
        today = self.run.label_by(TODAY, 1 + max(seen, len(self.signed_attempts)))
        return None if today == self.findings.label else today

    @property
    def recorded_label(self) -> Label | None:
        """A label on the ledger that is not the one shown. Show both."""
        recorded = [*(audit.data.label for audit in reversed(self.audits)), self.analysed_label]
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
        return self.wording.reason(self.findings, self.questions) if self.findings else None

    @property
    def candidates(self) -> list[Candidate]:
        return self.candidates_under(self.label)

    def candidates_under(self, label: Label | None) -> list[Candidate]:
        """`label` is the whole run's: the one that is shown, or that of an audit not yet signed."""
        if self.findings and label not in (None, "NOT EVALUABLE"):
            return self.wording.candidates(self.findings)
        return [Candidate(arm, label, label and self.audit_reason) for arm in self.plan.rule.candidates]

    @property
    def caveats(self) -> list[str]:
        return caveats(self.plan)

    @property
    def checks(self) -> list[tuple[Check, CheckResult]]:
        """Empty unless the run carries its claim."""
        return list(zip(self.plan.rule.checks, self._scored.checks, strict=False)) if self._scored else []

    @property
    def method(self) -> list[str]:
        """Each check in a sentence, with what it found once it is scored; then what widens the intervals."""
        told = self.wording
        scored = [told.of(check).sentence(result) for check, result in self.checks]
        return [*(scored or told.sentences()), *told.corrections()]

    @property
    def predictions(self) -> list[tuple[Prediction, PredictionResult | None]]:
        results = self._scored.predictions if self._scored else [None] * len(self.plan.predictions)
        return list(zip(self.plan.predictions, results, strict=True))

    @property
    def _scored(self) -> Findings | None:
        return None if self.label in (None, "NOT EVALUABLE") else self.findings

    @property
    def questions(self) -> int:
        return len(self.data.questions) if self.data else 0

    @property
    def answers(self) -> int:
        return sum(len(arm.answers) for arm in self.arms.values())

    @cached_property
    def calls_by_question(self) -> dict[int | None, list[ChargedCall]]:
        """The loading is under None."""
        found: dict[int | None, list[ChargedCall]] = {}
        for call in self.calls:
            found.setdefault(call.question, []).append(call)
        return found

    @property
    def answers_due(self) -> int:
        return self.questions * self.plan.samples * len(self.plan.arms)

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

    def state(self, now: datetime | None) -> str:
        """Its stage as a reader would put it. Without `now`, no run is silent."""
        if self.request and self.request.state in ("waiting", "claimed"):
            return self.request.state
        if self.stage == "running" and now and (self.silent_for(now) or timedelta()) > self._longest_wait:
            return "silent"
        is_only_tried = self.stage == "rehearsed" and all(each.start.is_a_trial for each in self.rehearsals)
        return "tried" if is_only_tried else self.stage

    @property
    def _longest_wait(self) -> timedelta:
        """A live run records something once a call times out, or once it has waited out an outage."""
        return timedelta(seconds=min(float(self.plan.run.timeout) + float(self.plan.run.wait), _A_DAY))

    def crossing(self, arm: str, baseline: str, measure: Measure = "processed_tokens") -> int | None:
        """The question from which `arm` stays under `baseline`, over the questions that both have reached."""
        ours, theirs = self.arms[arm].curves[measure], self.arms[baseline].curves[measure]
        return crossing(ours[: len(theirs)], theirs)

    def ratio(self, arm: str, baseline: str, measure: str = "processed_tokens") -> Fraction | None:
        """Of either count of tokens, so far."""
        ours, theirs = (getattr(self.arms[name].totals, measure) for name in (arm, baseline))
        return Fraction(ours, theirs) if theirs else None

    def tag_digests(self) -> list[str]:
        """Of the names of its frozen data's tags, if those are private."""
        return tag_digests(self.fetch(self.freeze.frozen.data)) if self.freeze else []

    def read_events(self) -> Iterator[Event]:
        """Read from the folder now."""
        return map(self.fetch, self.seqs)

    def text(self, seq: int | None, which: Literal["request", "reply", "answer"]) -> str | None:
        """Read from the folder now. None if it is private, or if there is none."""
        if seq is None:
            return None
        if which == "request":
            return self.texts.request_at(seq)
        text: Text | None = getattr(parse(self.fetch(seq)), which, None)  # A pause ends a call with no reply.
        return None if text is None else self.texts.read(text)
