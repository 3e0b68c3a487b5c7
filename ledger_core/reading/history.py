"""The fold from one experiment's events to its view."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ledger_core import designs
from ledger_core.audit.experiment import ExperimentAudit
from ledger_core.audit.texts import AtHand, Fetch
from ledger_core.chain.event import Event
from ledger_core.reading.asked import Asked
from ledger_core.reading.bill import Spending
from ledger_core.reading.experiment import D, ExperimentView, PlanVersion, Rehearsal, Request, Step
from ledger_core.reading.figures import arm_view
from ledger_core.rules.progress import ExperimentState
from ledger_core.schema import events
from ledger_core.schema.privacy import unveiled

_STEPS = (
    *(events.NoteAdded, events.Withdrawn, events.Queued, events.PreflightRecorded),
    *(events.RunStarted, events.RunResumed, events.RunEnded),
    *(events.Analysed, events.Audited, events.Replayed),
)


class History:
    def __init__(self, ledger: str, name: str, fetch: Fetch, at_hand: AtHand | None, is_shown: bool) -> None:
        """One that is not shown is not audited. Its view serves only to link others to it."""
        self._ledger, self._name, self._fetch, self._is_shown = ledger, name, fetch, is_shown
        self._audit = ExperimentAudit(fetch, designs.of, at_hand, is_eager=is_shown)
        self._seqs = array("q")
        self._plans: list[PlanVersion] = []
        self._rehearsals: list[Rehearsal] = []
        self._steps: dict[type, list[Step[Any]]] = defaultdict(list)
        self._spending = Spending()
        self._readings = 0
        self._asked, self._asked_of = Asked(None, self._audit.texts), (0, 0)
        self._last_time = ""
        self._view: ExperimentView | None = None
        self._viewed_as: object = None

    @property
    def backlog(self) -> int:
        """How many of its events must be read again before it is shown."""
        return self._audit.backlog

    def show(self) -> Iterator[int]:
        """It is audited from now on. Yields the seq of each event of the backlog."""
        self._is_shown = True
        return self._audit.catch_up()

    def apply(self, event: Event, data: events.EventData) -> None:
        self._seqs.append(event.seq)
        self._last_time = event.time
        self._audit.apply(event, data)
        self._spending.apply(event.seq, data)
        match data:
            case events.Preregistered():
                self._plans.append(PlanVersion(event.seq, event.time, data.plan, None))
            case events.Amended():
                self._plans.append(PlanVersion(event.seq, event.time, data.plan, data.reason))
            case events.RehearsalStarted():
                self._rehearsals.append(Rehearsal(event.seq, event.time, data))
            case events.RehearsalEnded():
                self._rehearsals[-1] = replace(self._rehearsals[-1], fault=data.fault)
            case events.CountersRead():
                self._readings += 1
            case _ if type(data) in _STEPS:
                self._steps[type(data)].append(Step(event.seq, event.time, event.signer, event.hash, data))

    def view(self, progress: ExperimentState, place: int | None, covered: int, owner: str) -> ExperimentView:
        """`covered` is how many of the ledger's events its checkpoint covers."""
        analysed = self._is_shown and any(each.seq < covered for each in self._all(events.Analysed))
        audited = any(each.seq < covered for each in self._all(events.Audited))
        state = (len(self._seqs), place, analysed, audited, self._is_shown)
        if self._view is None or state != self._viewed_as:
            self._view, self._viewed_as = self._build(progress, place, analysed, audited, owner), state
        return self._view

    def _build(
        self, progress: ExperimentState, place: int | None, analysed: bool, audited: bool, owner: str
    ) -> ExperimentView:
        audit = self._audit
        run = audit.run() if self._is_shown else None
        plan = audit.plan or unveiled(self._rehearsals[-1].start.plan, audit.texts.read)
        report = audit.report() if analysed else None
        calls, accounts = run.fold.books() if run else ([], {})
        if self._asked_of != (asked_of := (progress.data_seq or 0, audit.texts.disclosures)):
            self._asked, self._asked_of = Asked(audit.data, audit.texts), asked_of
        audits = self._all(events.Audited)
        last_word = audits[-1].data if audits else audit.analysis
        beginnings = self._steps[events.RunStarted] + self._steps[events.RunResumed]
        return ExperimentView(
            ledger=self._ledger,
            owner=owner,
            name=self._name,
            hash=progress.hash or None,
            stage="analysed" if progress.stage == "audited" and not audited else progress.stage,
            plan=plan,
            history=tuple(replace(each, plan=unveiled(each.plan, audit.texts.read)) for each in self._plans),
            notes=self._all(events.NoteAdded),
            withdrawal=self._last(events.Withdrawn),
            rehearsals=tuple(self._rehearsals),
            preflights=self._all(events.PreflightRecorded),
            request=self._request(progress, place),
            data=audit.data,
            freeze=audit.freeze,
            timestamp=audit.timestamp,
            start=self._last(events.RunStarted),
            end=self._last(events.RunEnded),
            last_time=self._last_time,
            readings=self._readings,
            arms={arm.name: arm_view(run, arm, accounts[arm.name]) for arm in plan.arms} if run else {},
            calls=tuple(calls),
            bill=self._spending.bill(plan, run.fold.calls if run else ()),
            findings=run.findings if run and report else None,
            report=report,
            label=report.label if report and audited else None,
            analysed_label=audit.analysis.label if audit.analysis and audited else None,
            audits=audits if audited else (),
            replays=self._all(events.Replayed),
            seqs=tuple(self._seqs),
            fetch=self._fetch,
            texts=audit.texts,
            run=run,
            pauses=tuple(pause.cause for pause in run.fold.pauses) if run else (),
            asked=self._asked,
            overlaps=tuple(overlap for each in beginnings for overlap in each.data.overlaps),
            recorded_outcome=last_word.label if last_word else progress.stage,
        )

    def _request(self, progress: ExperimentState, place: int | None) -> Request | None:
        if (queued := self._last(events.Queued)) is None:
            return None
        if place is not None:
            return Request("waiting", place, queued.time, None)
        if progress.stage == "withdrawn":
            return Request("cancelled", None, queued.time, None)
        time, worker = queued.time, progress.claimed_by
        if progress.stage in ("preregistered", "frozen"):
            return Request("claimed", None, time, worker)
        return Request("done" if progress.stage == "audited" else "running", None, time, worker)

    def _all(self, kind: type[D]) -> tuple[Step[D], ...]:
        return tuple(self._steps[kind])

    def _last(self, kind: type[D]) -> Step[D] | None:
        return self._steps[kind][-1] if self._steps[kind] else None
