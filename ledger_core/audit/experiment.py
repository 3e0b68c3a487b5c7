"""The audit of one experiment: a fold over its verified events."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from ledger_core.audit import receipt
from ledger_core.audit.analysis import differences
from ledger_core.audit.freeze import Freeze
from ledger_core.audit.inquiry import Disagreements
from ledger_core.audit.run import RunAudit
from ledger_core.audit.texts import AtHand, Fetch, Texts
from ledger_core.chain.event import Event
from ledger_core.errors import LedgerError
from ledger_core.schema import events
from ledger_core.schema.codec import parse, version_of
from ledger_core.schema.contract import ContractsOf
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import Findings
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import unveiled, with_named_tags

_CALLS = (events.CallStarted, events.CallFinished, events.CallFailed)
_ANSWERS = (events.AnswerRecorded, events.AnswerJudged, events.TrafficNoticed, events.CountersRead)
_JOURNAL = (*_CALLS, *_ANSWERS, events.RunStarted, events.RunPaused, events.RunResumed, events.RunEnded)


@dataclass(frozen=True)
class Report:
    label: Label
    disagreements: list[str]
    checked: list[str]
    not_checked: list[str]


class ExperimentAudit:
    def __init__(
        self, fetch: Fetch, contracts_of: ContractsOf, at_hand: AtHand | None = None, *, is_eager: bool = True
    ) -> None:
        """Unless it `is_eager`, it goes over the run only if asked for it, by reading its events again."""
        self.texts = Texts(fetch, at_hand)
        self.plan: Plan | None = None
        self.data: events.DataRecorded | None = None
        self.freeze: Freeze | None = None
        self.timestamp: datetime | None = None
        """The time that the freeze's token states, if the token is of that freeze."""
        self.analysis: Findings | None = None
        self.audits: list[tuple[Event, events.Audited]] = []
        self._fetch, self._contracts_of = fetch, contracts_of
        self._preflight_passed = self._running = False
        self._run: RunAudit | None = None
        self._journal = array("q")
        self._disclosures_seen: int | None = 0 if is_eager else None
        self._disagreements = Disagreements()

    def apply(self, event: Event, data: events.EventData) -> None:
        if type(data) is events.RunStarted:
            self._running = True
        if type(data) not in _JOURNAL:
            self._take_step(event, data)
        elif self._running:
            self._journal.append(event.seq)
            self._running = type(data) is not events.RunEnded
            if self._disclosures_seen is not None:
                self._feed(event.seq, data)

    @property
    def backlog(self) -> int:
        """How many events are to be read again: the run's, if it was put off or texts were disclosed."""
        return len(self._journal) if self._disclosures_seen != self.texts.disclosures else 0

    def catch_up(self) -> Iterator[int]:
        """Yields the seq of each event of the backlog, once it is audited. Take them all."""
        for seq in self._journal if self.backlog else ():
            self._feed(seq, parse(self._fetch(seq)))
            yield seq

    def run(self) -> RunAudit | None:
        """The run so far."""
        for _ in self.catch_up():
            pass
        return self._run

    def report(self) -> Report | None:
        """None until the analysis is recorded."""
        if self.analysis is None:
            return None
        run = self.run()
        disagreements = self._disagreements.sentences()
        if run is None or run.findings is None:
            return Report("NOT EVALUABLE", disagreements or ["The analysis is of no finished run."], [], [])
        disagreements += [*run.inquiry.disagreements.sentences(), *differences(self.analysis, run.findings)]
        label = "NOT EVALUABLE" if disagreements else run.findings.label
        others = Disagreements()
        for event, audit in self.audits:
            if audit.label != label:
                others.add(
                    audit.label,
                    f"The audit at event {event.seq} recorded {audit.label}, and this one reaches {label}.",
                )
            elif audit.disagreements and not disagreements:
                others.add(
                    "found",
                    f"The audit at event {event.seq} recorded a disagreement that this one cannot see.",
                )
        disagreements += others.sentences()
        timestamped = self.timestamp is not None
        return Report(
            "NOT EVALUABLE" if disagreements else label,
            disagreements,
            list(receipt.checked(run, timestamped=timestamped)),
            list(receipt.not_checked(run, timestamped=timestamped)),
        )

    def _feed(self, seq: int, data: events.EventData) -> None:
        try:
            if type(data) is events.RunStarted and self.freeze:
                self._disclosures_seen = self.texts.disclosures
                self._run = RunAudit(self.freeze, self.texts, data, preflight_passed=self._preflight_passed)
            if self._run:
                self._run.apply(seq, data)
        except LedgerError:
            raise
        except Exception as error:
            # A key's holder can sign anything. Only the error's kind is told, since it may quote a text.
            self._run = None
            self._disagreements.add(
                "nonsense", f"The run cannot be followed past event {seq} ({type(error).__name__})."
            )

    def _unveil(self) -> None:
        """Neither can change after the freeze, but a disclosure may open them."""
        self.plan = self.plan and unveiled(self.plan, self.texts.read)
        self.data = self.data and with_named_tags(self.data, self.texts.read)
        if self.freeze and self.plan and self.data:
            self.freeze = replace(self.freeze, plan=self.plan, data=self.data)

    def _take_step(self, event: Event, data: events.EventData) -> None:
        match data:
            case events.TextRecorded() | events.TextDisclosed():
                self.texts.add(event.seq, data)
                self._unveil()
            case events.Preregistered() | events.Amended():
                self.plan = data.plan
                self._unveil()
            case events.DataRecorded():
                self.data = data
                self._unveil()
            case events.PreflightRecorded():
                self._preflight_passed = self._preflight_passed or data.failure is None
            case events.Frozen() if self.plan and self.data:
                contracts = self._contracts_of(self.plan)
                signed = (event.seq, event.hash, event.time, event.signer)
                self.freeze = Freeze(*signed, data, self.plan, self.data, contracts, version_of(event))
            case events.Timestamped() if self.freeze:
                self.timestamp = self.freeze.stamped_at(data.token)
                if self.timestamp is None:
                    self._disagreements.add(
                        "timestamp", f"The timestamp at event {event.seq} is not of the freeze."
                    )
            case events.Released():
                self.freeze = self.timestamp = None
            case events.Analysed():
                self.analysis = data.findings
            case events.Audited():
                self.audits.append((event, data))
