import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction

import pytest

from ledger_core import BadInput, Ledger, LedgerError
from ledger_core.reading.figures import Score
from ledger_core.reading.history import History
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.summary import full
from ledger_core.render import facts
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from ledger_core.store.writer import Writer
from tests.support.author import Author
from tests.support.forgery import LIES, MARKER, forge
from tests.support.ledgers import (
    answer_everything,
    answer_with_one_call,
    finished_experiment,
    plan_values,
    rule_values,
    small_plan,
    sums,
)


def tamper(folder):
    file = folder / "000000.jsonl"
    sound = file.read_bytes()
    file.write_bytes(sound.replace(b"Do specialists", b"No specialists"))
    return lambda: file.write_bytes(sound)


def test_the_figures_of_a_finished_experiment(tmp_path):
    forge(tmp_path / "lab", wrong=[("S0", 4)])
    view = LedgerSet(tmp_path).refresh().find("pilot")
    generalist, specialists, control = view.arms.values()
    assert (view.label, view.recorded_label, view.answers, view.answers_due) == ("SUPPORTED", None, 36, 36)
    # A file is 32 words, a question 3 or 5, and every reply 2 tokens.
    assert specialists.curves["processed_tokens"][:3] == (102, 107, 112)
    assert generalist.curves["processed_tokens"][:5] == (0, 37, 74, 111, 182)
    assert (specialists.totals.loading_tokens, specialists.reading_tokens, specialists.generated_tokens) == (
        102,
        45,
        30,
    )
    assert (view.crossing("S", "G"), view.crossing("G", "S")) == (4, None)
    assert view.ratio("S", "G") == Fraction(
        specialists.curves["processed_tokens"][-1], generalist.curves["processed_tokens"][-1]
    )
    assert (control.one_file, control.two_file) == (Score(9, 9), Score(2, 3))
    assert [arm.held_tokens for arm in view.arms.values()] == [69, 3 * 37, 0]
    assert [result.outcome for _, result in view.checks] == ["pass"] * 5
    assert full(view)["predictions"][0]["sentence"].endswith("Met.")

    question, calls = facts.question(view, 4), [call for call in view.calls if call.question == 4]
    assert (question["expected"], [arm["mean"] for arm in question["arms"]]) == ("104 204", ["1", "1", "0"])
    assert [call.purpose for call in calls if call.arm == "S"] == ["record", "question"]
    assert f"{MARKER}2r15, 215" in view.text(calls[0].seq, "request")
    assert question["arms"][2]["answers"][0]["text"] == f"{MARKER} 9999"


def test_private_texts_stay_out_until_disclosed(tmp_path):
    author = forge(tmp_path / "lab", LIES["wrong grade"], publish_texts=False)
    library = LedgerSet(tmp_path).refresh()
    before = library.find("pilot")
    assert (facts.question(before, 1)["text"], before.text(before.calls[0].seq, "request")) == (None, None)
    with Writer(tmp_path / "lab", Lifecycle) as writer:
        for hidden in author.hidden:
            data = {"key": hidden.key.hex(), "text": hidden.text}
            writer.append(e.TextDisclosed.TYPE, "pilot", data, checkpoint=False)
    after = library.refresh().find("pilot")
    assert (before.label, before.arms["S"].totals.correct) == ("SUPPORTED", 12)
    assert (after.label, after.arms["S"].totals.correct) == ("NOT EVALUABLE", 11)
    assert MARKER in facts.question(after, 1)["text"]


@pytest.mark.slow
def test_a_run_grows_and_no_event_is_taken_twice(tmp_path, monkeypatch):
    taken, apply = [], History.apply
    monkeypatch.setattr(
        History, "apply", lambda self, event, data: (taken.append(event.seq), apply(self, event, data))
    )
    library = LedgerSet(tmp_path)

    def seen():
        with Writer(tmp_path / "lab", Lifecycle) as writer:
            writer.publish()
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda _: library.refresh().find("trial"), range(4)))[-1]

    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.preregister(small_plan())
        experiment.freeze(sums())
        assert (seen().stage, seen().arms, seen().silent_for()) == ("frozen", {}, None)
        with experiment.run() as run:
            answer_with_one_call(run, "base", 1)
            view = seen()
            assert (
                view.stage,
                (view.answers, view.answers_due),
                view.arms["base"].curves["processed_tokens"],
            ) == ("running", (1, 8), (0, 105))
            assert view.silent_for(datetime.now(UTC) + timedelta(hours=1)) >= timedelta(hours=1)
        experiment.analyse()
    assert (seen().stage, seen().label, seen().reason, seen().checks) == ("analysed", None, None, [])
    assert taken == list(seen().seqs)


@pytest.mark.slow
def test_lines_past_the_checkpoint_give_no_label(command, tmp_path):
    folder = tmp_path / "lab"
    forge(folder, audit=False)
    checkpoint = (folder / "checkpoint").read_bytes()
    command("audit", "pilot", folder, "--sign")
    covering = (folder / "checkpoint").read_bytes()
    (folder / "checkpoint").write_bytes(checkpoint)
    library = LedgerSet(tmp_path)
    view = library.refresh().find("pilot")
    assert (view.stage, view.label, view.audits, view.checks) == ("analysed", None, (), [])
    (folder / "checkpoint").write_bytes(covering)
    assert library.refresh().find("pilot").label == "SUPPORTED"


@pytest.mark.slow
def test_ledgers_appear_fail_mend_and_vanish(command, tmp_path):
    library = LedgerSet(tmp_path).refresh()
    assert "no ledger" in str(library.absence)
    assert command("list", tmp_path).status == 2
    for name in "ab":
        forge(tmp_path / name)
    before = library.refresh().find("a/pilot")

    mend = tamper(tmp_path / "a")
    broken, sound = library.refresh().ledgers
    assert (broken.experiments, broken.failure.line, sound.experiments[0].label) == ((), 2, "SUPPORTED")
    assert library.refresh().ledgers[0].failure is broken.failure
    with pytest.raises(LedgerError, match="changed since"):
        before.fetch(1)
    listed = command("list", tmp_path, "--json")
    assert (listed.status, [row["ledger"] for row in listed.json()]) == (1, ["b"])
    for words in (
        ["list"],
        ["show", "a/pilot"],
        ["audit", "a/pilot"],
        ["audit", "--all"],
        ["export", "calls"],
    ):
        done = command(*words, tmp_path)
        assert (done.status, "000000.jsonl line 2" in done.err) == (1, True)
    assert command("audit", "b/pilot", tmp_path).status == 0

    mend()
    shutil.rmtree(tmp_path / "b")
    assert [(view.id, view.label) for view in library.refresh().experiments] == [("a/pilot", "SUPPORTED")]


def test_history_queue_and_deadline(tmp_path):
    with Ledger(tmp_path / "lab") as ledger:
        with ledger.rehearse(small_plan(name="tried"), sums(start=50)) as rehearsal:
            answer_everything(rehearsal)
        requests = [
            ledger.preregister(small_plan(name=f"r{number}", report_by="2030-01-31"), sums(start=number))
            for number in range(4)
        ]
        requests[3].amend(small_plan(name="r3", question="Is it?"), "Shorter")
        requests[3].annotate("Soon")
        for position in (3, 0, 1, 2):
            requests[position].enqueue()
        requests[0].withdraw("Not needed")
        with requests[1].claim():
            tried, *views = LedgerSet(tmp_path).refresh().experiments
    assert (tried.stage, len(tried.rehearsals), tried.arms, tried.history) == ("rehearsed", 1, {}, ())
    assert [(view.request.state, view.request.place) for view in views] == [
        ("cancelled", None),
        ("claimed", None),
        ("waiting", 2),
        ("waiting", 1),
    ]
    assert [view.is_overdue(date(2030, 2, 1)) for view in views] == [False, True, True, False]
    assert not views[1].is_overdue(date(2030, 1, 31))
    assert [version.reason for version in views[3].history] == [None, "Shorter"]
    assert (views[3].plan.question, views[3].notes[0].data.note, views[0].withdrawal.data.reason) == (
        "Is it?",
        "Soon",
        "Not needed",
    )


@pytest.mark.slow
def test_links_go_both_ways_and_only_by_hash(tmp_path):
    forge(tmp_path / "first")
    cited = {
        "experiment": "pilot",
        "ledger": "first",
        "hash": LedgerSet(tmp_path).refresh().find("pilot").hash,
    }
    forge(tmp_path / "second", repeats=cited, extends={**cited, "hash": "0" * 64})
    (tmp_path / "first").rename(tmp_path / "renamed")
    original, repeat = LedgerSet(tmp_path).refresh().experiments
    assert [(link.relation, link.target) for link in original.links] == [("repeated by", "second/pilot")]
    assert [(link.relation, link.target) for link in repeat.links] == [
        ("repeats", "renamed/pilot"),
        ("extends", None),
    ]


def test_sums_past_any_events_limit_do_not_crash_a_reader(command, tmp_path):
    faults = {"timeouts": 9, "worst_case": {"prompt_tokens": 2**53 - 1, "completion_tokens": 2**53 - 1}}
    rule = rule_values(cost=[])
    plan = Plan.model_validate(plan_values(faults=faults, rule=rule, grader="numbers/2"))
    Ledger(tmp_path / "lab").close()
    with Writer(tmp_path / "lab", Lifecycle) as writer:
        author = Author(writer.append, plan, rule_version=2)
        author.freeze([], [(text, expected, []) for text, expected in sums()])
        author.start()
        author.fail(author.start_call("base", 1, {}, model=plan.model.name), "lost")
    assert f"{2**54 - 2:,}" in command("show", "trial", tmp_path, "--details").out


def begin_and_leave(folder, questions, **changes):
    with Ledger(folder) as ledger:
        experiment = ledger.preregister(small_plan(**changes))
        experiment.freeze(questions)
        with suppress(KeyboardInterrupt), experiment.run() as run:
            answer_with_one_call(run, "base", 1)
            raise KeyboardInterrupt


@pytest.mark.slow
def test_a_shared_name_is_read_as_the_labelled_run_only_if_the_rest_are_its_lost_starts(tmp_path, command):
    begin_and_leave(tmp_path / "lost", sums())
    finished_experiment(tmp_path / "lab", questions=sums())
    view = LedgerSet(tmp_path).refresh().find("trial")
    assert (view.id, [each.id for each in view.other_attempts]) == ("lab/trial", ["lost/trial"])
    refusal = command("disclose", "trial", tmp_path)
    assert refusal.status == 2 and "lab/trial or lost/trial" in refusal.err

    begin_and_leave(tmp_path / "unrelated", sums(start=50), rule=rule_values(cost=[]))
    with pytest.raises(BadInput, match="lab/trial or unrelated/trial"):
        LedgerSet(tmp_path).refresh().find("trial")
    shutil.rmtree(tmp_path / "unrelated")
    finished_experiment(tmp_path / "unaudited", questions=sums(), audit=False)
    with pytest.raises(BadInput, match="lab/trial or unaudited/trial"):
        LedgerSet(tmp_path).refresh().find("trial")
