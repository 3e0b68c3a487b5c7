"""The fold from one experiment's events to its view."""

from array import array
from dataclasses import replace

from ledger_core import designs
from ledger_core.audit.experiment import ExperimentAudit
from ledger_core.audit.texts import AtHand, Fetch
from ledger_core.chain.event import Event
from ledger_core.experiment.progress import Progress
from ledger_core.reading.asked import Asked
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.figures import arm_view, conduct
from ledger_core.reading.steps import (
    Mark,
    Note,
    PlanVersion,
    Preflight,
    RecordedAudit,
    RecordedReplay,
    Rehearsal,
    Request,
)
from ledger_core.schema import events
from ledger_core.schema.plan import Plan


class History:
    def __init__(
        self, ledger: str, name: str, fetch: Fetch, at_hand: AtHand | None, *, is_shown: bool
    ) -> None:
        """One that is not shown is not audited. Its view serves only to link others to it."""
        self._ledger, self._name, self._fetch, self._is_shown = ledger, name, fetch, is_shown
        self._audit = ExperimentAudit(fetch, designs.of, at_hand, is_eager=is_shown)
        self._seqs = array("q")
        self._plans: list[PlanVersion] = []
        self._notes: list[Note] = []
        self._rehearsals: list[Rehearsal] = []
        self._preflights: list[Preflight] = []
        self._replays: list[RecordedReplay] = []
        self._readings: list[int] = []
        self._rehearsed: Plan | None = None
        self._withdrawal: Note | None = None
        self._marks: dict[type, Mark] = {}
        self._overlaps: list[events.Overlap] = []
        self._asked, self._asked_of = Asked(None, self._audit.texts), (0, 0)
        self._last_time = ""
        self._analysed_seq = 0
        self._view: ExperimentView | None = None
        self._viewed_as: object = None

    def apply(self, event: Event, data: events.EventData) -> None:
        self._seqs.append(event.seq)
        self._last_time = event.time
        self._audit.apply(event, data)
        self._take_step(event, data)

    def view(self, progress: Progress, place: int | None, covered: int) -> ExperimentView:
        """`covered` is how many of the ledger's events its checkpoint covers."""
        audits = self._audit.audits
        analysed = self._is_shown and self._audit.analysis is not None and self._analysed_seq < covered
        audited = bool(audits) and audits[0][0].seq < covered
        state = (len(self._seqs), place, analysed, audited)
        if self._view is None or state != self._viewed_as:
            self._view, self._viewed_as = self._build(progress, place, analysed, audited), state
        return self._view

    def _build(self, progress: Progress, place: int | None, analysed: bool, audited: bool) -> ExperimentView:
        audit = self._audit
        run, plan = audit.run() if self._is_shown else None, audit.plan or self._rehearsed
        assert plan is not None  # the lifecycle admits no other first event
        report = audit.report() if analysed else None
        calls, accounts = run.books() if run else ([], {})
        if self._asked_of != (asked_of := (progress.data_seq or 0, audit.texts.disclosures)):
            self._asked, self._asked_of = Asked(audit.data, audit.texts), asked_of
        last_word = audit.audits[-1][1] if audit.audits else audit.analysis
        return ExperimentView(
            ledger=self._ledger,
            name=self._name,
            hash=progress.hash or None,
            stage="analysed" if progress.stage == "audited" and not audited else progress.stage,
            plan=plan,
            history=tuple(self._plans),
            notes=tuple(self._notes),
            withdrawal=self._withdrawal,
            rehearsals=tuple(self._rehearsals),
            preflights=tuple(self._preflights),
            request=self._request(progress, place),
            data=audit.data,
            freeze=audit.freeze,
            timestamp=audit.timestamp,
            start=self._marks.get(events.RunStarted),
            end=self._marks.get(events.RunEnded),
            last_time=self._last_time,
            readings=tuple(self._readings),
            arms={arm.name: arm_view(run, arm, accounts[arm.name]) for arm in plan.arms} if run else {},
            calls=tuple(calls),
            findings=run.findings if run and report else None,
            report=report,
            label=report.label if report and audited else None,
            analysed_label=audit.analysis.label if audit.analysis and audited else None,
            audits=tuple(
                RecordedAudit(event.seq, event.time, event.signer, **dict(data))
                for event, data in (audit.audits if audited else [])
            ),
            replays=tuple(self._replays),
            seqs=tuple(self._seqs),
            fetch=self._fetch,
            texts=audit.texts,
            designs=designs.of(plan),
            conduct=conduct(run, calls) if run else None,
            asked=self._asked,
            overlaps=tuple(self._overlaps),
            recorded_outcome=last_word.label if last_word else progress.stage,
        )

    def _request(self, progress: Progress, place: int | None) -> Request | None:
        if events.Queued not in self._marks:
            return None
        time = self._marks[events.Queued].time
        if place is not None:
            return Request("waiting", place, time, None)
        match progress.stage:
            case "withdrawn":
                return Request("cancelled", None, time, None)
            case "preregistered" | "frozen":
                return Request("claimed", None, time, progress.claimed_by)
        return Request("done" if progress.stage == "audited" else "running", None, time, progress.claimed_by)

    def _take_step(self, event: Event, data: events.EventData) -> None:
        seq, time = event.seq, event.time
        if isinstance(data, events.RunStarted | events.RunResumed):
            self._overlaps += data.overlaps
        match data:
            case events.Preregistered():
                self._plans.append(PlanVersion(seq, time, data.plan, None))
            case events.Amended():
                self._plans.append(PlanVersion(seq, time, data.plan, data.reason))
            case events.NoteAdded():
                self._notes.append(Note(seq, time, data.note))
            case events.Withdrawn():
                self._withdrawal = Note(seq, time, data.reason)
            case events.RehearsalStarted():
                self._rehearsed = data.plan
                self._rehearsals.append(Rehearsal(seq, time, data.questions, data.asked))
            case events.RehearsalEnded():
                self._rehearsals[-1] = replace(self._rehearsals[-1], ended=True, fault=data.fault)
            case events.PreflightRecorded():
                self._preflights.append(Preflight(seq, time, data.proved, data.failure))
            case events.Replayed():
                self._replays.append(RecordedReplay(seq, time, event.signer, **dict(data)))
            case events.CountersRead():
                self._readings.append(seq)
            case events.Queued() | events.RunStarted() | events.RunEnded():
                self._marks[type(data)] = Mark(seq, time, event.hash)
            case events.Analysed():
                self._analysed_seq = seq
