"""Holds a judge's scores to its raw replies, and its requests to the frozen rubric around each answer."""

import json
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import Cell, ChargedCall
from ledger_core.audit.freeze import Freeze
from ledger_core.audit.texts import Texts
from ledger_core.experiment.grading import judge
from ledger_core.schema.events import AnswerJudged, AnswerRecorded, CallStarted
from ledger_core.schema.fields import Text
from ledger_core.wire import PROVIDERS
from ledger_core.wire.base import Reply
from ledger_core.wire.documents import json_object


class Judging:
    def __init__(self, freeze: Freeze, texts: Texts, faults: Complaints, disagreements: Complaints) -> None:
        self._freeze, self._judge, self._texts = freeze, freeze.plan.judge, texts
        self._faults, self._disagreements = faults, disagreements
        self._answers: dict[Cell, Text] = {}
        self._asked: set[Cell] = set()
        self._unseen: set[Cell] = set()
        """Those whose request to the judge could not be held to the rubric here."""
        self._unscored: dict[Cell, int] = {}
        """The seq of each answer that awaits its score."""
        self._verdicts: dict[Cell, tuple[bool, str | None]] = {}
        """Whether the judge's reply could be read here, and the score that it gives."""
        self.tally: Counter[str] = Counter()

    def answered(self, seq: int, data: AnswerRecorded) -> None:
        if self._judge:
            self._answers[cell := (data.arm, data.question, data.sample)] = data.answer
            if not data.raised:
                self._unscored[cell] = seq

    def call_started(self, call: ChargedCall, data: CallStarted) -> None:
        plan, cell = self._freeze.plan, call.cell
        if (
            not self._judge
            or call.model != self._judge.model
            or cell not in self._answers
            or cell in self._asked
        ):
            self._faults.add(
                "judge", f"The call at event {call.seq} is not the plan's judge, asked once about an answer."
            )
            return
        self._asked.add(cell)
        asked = self._freeze.data.questions[(call.question or 0) - 1]
        raw = self._texts.request(call.seq, data.request)
        question, expected, answer = map(self._texts.read, (asked.text, asked.expected, self._answers[cell]))
        if raw is None or question is None or expected is None or answer is None:
            self._unseen.add(cell)
            return
        system, user = judge.prompt(self._judge, question, expected, answer)
        provider = PROVIDERS[self._judge.wire or plan.server.wire]
        if not provider.is_chat(
            json_object(raw) or {}, self._judge.model, system, user, json.loads(self._judge.params or "{}")
        ):
            self._disagreements.add(
                "rubric",
                f"The judge's request at event {call.seq} is not the frozen rubric around that answer.",
            )

    def call_closed(self, call: ChargedCall) -> None:
        if call.outcome == "refused":
            self._asked.discard(call.cell)

    def replied(self, call: ChargedCall, reply: Reply | None) -> None:
        if self._judge and reply:
            self._verdicts[call.cell] = (True, judge.score_in(self._judge, reply.text, is_cut=reply.is_cut))
        else:
            self._verdicts[call.cell] = (False, None)

    def score(self, seq: int, data: AnswerJudged) -> Fraction | None:
        cell = (data.arm, data.question, data.sample)
        self._asked.add(cell)
        self._unscored.pop(cell, None)
        if cell not in self._verdicts:
            if data.score is not None:
                self._faults.add("verdict", f"The score at event {seq} comes from no call of the judge.")
            return None
        is_read, score = self._verdicts.pop(cell)
        self.tally["read" if is_read and cell not in self._unseen else "private"] += 1
        if not is_read:
            score = data.score
        elif score != data.score:
            self._disagreements.add(
                "score", f"Event {seq} records the score {data.score}, and the judge's reply gives {score}."
            )
        return None if score is None else Fraction(score)

    def run_paused(self) -> None:
        """A crash may come between an answer and its score."""
        self._unscored.clear()

    def run_completed(self, calls: Iterable[ChargedCall]) -> None:
        """A missing score cannot refute a claim, so to leave out the bad ones would hide a failure."""
        met_an_outage = {call.cell for call in calls if call.is_the_arms and call.outcome != "finished"}
        for cell, seq in self._unscored.items():
            if cell in self._verdicts or cell not in met_an_outage:
                self._disagreements.add(
                    "unjudged", f"The judge's score is left out for the answer at event {seq}."
                )
