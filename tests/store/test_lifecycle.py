"""The real lifecycle behind the writer: against a small model of it, and under a race."""

import itertools
import shutil

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ledger_core.errors import Refused
from ledger_core.rules.lifecycle import Lifecycle, digest
from ledger_core.schema.v1.plan import Plan as FirstPlan
from ledger_core.store.reader import LedgerReader
from ledger_core.store.writer import Writer
from tests.support import store_jobs
from tests.support.ledgers import plan_values
from tests.support.processes import all_reports, barrier, start

pytestmark = pytest.mark.slow
PLAN = FirstPlan.model_validate(plan_values(name="race")).model_dump()
DATA = {"files": [], "questions": [{"text": ["1 + 1?"], "expected": ["2"], "files": []}], "seed": None}
CALL = {"arm": "base", "slot": 0, "question": 1, "purpose": "question", "model": "m", "salt_sha256": None}
FAILURE = {"outcome": "lost", "cause": "cut", "status": None, "reply": None, "microseconds": 1}
REGISTERED = {"preregistered", "frozen", "running", "ended", "withdrawn"}

# A step's type, the stages that allow it, and the stage that it leads to.
STEPS = {
    "preregister": ("experiment.preregistered/1", {None}, "preregistered"),
    "record data": ("data.recorded/1", {"preregistered"}, None),
    "amend": ("experiment.amended/1", {"preregistered"}, None),
    "freeze": ("experiment.frozen/1", {"preregistered"}, "frozen"),
    "start": ("run.started/1", {"frozen"}, "running"),
    "call": ("call.started/1", {"running"}, None),
    "fail call": ("call.failed/1", {"running"}, None),
    "end": ("run.ended/1", {"running"}, "ended"),
    "audit unanalysed": ("experiment.audited/1", set(), None),
    "annotate": ("experiment.annotated/1", REGISTERED, None),
    "withdraw": ("experiment.withdrawn/1", {"preregistered", "frozen"}, "withdrawn"),
}


def freeze_of(data_seq):
    return {"plan_sha256": digest(PLAN), "data": data_seq, "design": ["d" * 64], "identity": [], "notes": []}


class Experimenter(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.writer = folder, Writer(folder, Lifecycle, create=True)
        self.stage, self.data_seq, self.calls, self.size, self.sealed = None, 0, [], 1, False

    def allows(self, step):
        needs = {"freeze": self.data_seq, "fail call": self.calls, "end": not self.calls}
        return not self.sealed and self.stage in STEPS[step][1] and bool(needs.get(step, True))

    @rule(step=st.sampled_from(list(STEPS)), checkpoint=st.booleans())
    def attempt(self, step, checkpoint):
        type, _, stage = STEPS[step]
        data = {
            "preregister": {"plan": PLAN},
            "record data": DATA,
            "amend": {"plan": PLAN, "reason": "why"},
            "freeze": freeze_of(self.data_seq),
            "start": {"identity": []},
            "call": {**CALL, "request": ["{}"]},
            "fail call": {**FAILURE, "call": self.calls[-1] if self.calls else 0},
            "end": {"fault": None, "identity": None},
            "audit unanalysed": {"label": "SUPPORTED", "disagreements": [], "checked": [], "not_checked": []},
            "annotate": {"note": "note"},
            "withdraw": {"reason": "why"},
        }[step]
        if not self.allows(step):
            with pytest.raises(Refused) as caught:
                self.writer.append(type, "race", data, checkpoint=checkpoint)
            assert "malformed" not in str(caught.value)
            return
        assert self.writer.append(type, "race", data, checkpoint=checkpoint).seq == self.size
        if step == "record data":
            self.data_seq = self.size
        elif step == "call":
            self.calls.append(self.size)
        elif step == "fail call":
            self.calls.pop()
        self.stage, self.size = stage or self.stage, self.size + 1

    @rule(steps=st.integers(1, 4))
    def go_on(self, steps):
        for _ in range(steps):
            onward = ["preregister", "freeze", "record data", "start", "fail call", "call"]
            self.attempt(next(filter(self.allows, onward), "annotate"), checkpoint=False)

    @rule(lose_folder=st.booleans())
    def reopen(self, lose_folder):
        self.writer.close()
        if lose_folder:
            shutil.rmtree(self.folder)
        self.writer = Writer(self.folder, Lifecycle)

    @precondition(lambda self: not self.sealed and self.stage in ("ended", "withdrawn"))
    @rule()
    def seal(self):
        self.writer.seal()
        self.sealed, self.size = True, self.size + 1

    @invariant()
    def the_writer_agrees_with_the_model(self):
        assert [each.stage for each in self.writer.state().experiments.values()] == [self.stage] * bool(
            self.stage
        )

    def teardown(self):
        expected = self.writer.state().experiments
        self.writer.close()
        replayed = Lifecycle()
        assert LedgerReader(self.folder, replayed).advance().covered == self.size
        assert replayed.experiments == expected


def test_the_writer_allows_just_what_the_model_allows_and_the_verifier_agrees(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    run_state_machine_as_test(
        lambda: Experimenter(next(folders)),
        settings=settings(max_examples=10, stateful_step_count=25, phases=[Phase.generate]),
    )


def test_a_racing_freeze_has_one_winner(folder):
    with Writer(folder, Lifecycle, create=True) as writer:
        writer.append("experiment.preregistered/1", "race", {"plan": PLAN})
        freeze = freeze_of(writer.append("data.recorded/1", "race", DATA).seq)
    together = barrier(8)
    jobs = [start(store_jobs.freeze_with_others, folder, together, freeze) for _ in range(8)]
    outcomes = [report for job in jobs for report in all_reports(*job)]
    assert outcomes.count("won") == 1 and sum("it is frozen" in outcome for outcome in outcomes) == 7
    assert LedgerReader(folder, Lifecycle()).advance().covered == 4
