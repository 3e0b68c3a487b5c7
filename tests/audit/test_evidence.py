"""Lies that only the raw texts give away, and what a receipt admits to."""

import json

import pytest

from ledger_core.audit.run import RunAudit
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from tests.audit.memory import MemoryLedger
from tests.support.author import PLAIN_ENDING
from tests.support.forgery import LIES, MARKER, MODEL, Author, run_three_arms, three_arms


def audited(edit=None, wrong=(), **plan_changes):
    ledger = MemoryLedger()
    author = Author(ledger.append, three_arms(**plan_changes), edit)
    run_three_arms(author, wrong=wrong)
    author.conclude()
    return ledger.audit, author


def disclose(author, texts):
    for hidden in texts:
        author.sign(e.TextDisclosed, key=hidden.key.hex(), text=hidden.text)


def rewriting(key, old, new):
    return lambda data: data.update({key: data[key].replace(old, new)})


def setting(**changes):
    return lambda data: data.update(changes)


def _skip_second_file(data):
    if data["purpose"] == "record":
        rewriting("request", MARKER, "other")(data)


def _hide_a_token_limit(data):
    rewriting("request", '"messages"', '"max_tokens": 9000, "messages"')(data)
    data["characters"] = len(data["request"])


def _drop_data_item(data):
    data["identity"] = [item for item in data["identity"] if item["name"] != "file 2"]


def _second_model_name(data):
    data["identity"] = [*data["identity"], {**data["identity"][0], "value": "other"}]


@pytest.mark.parametrize(
    ("model", "change", "complaint"),
    [
        (e.CallStarted, rewriting("request", MODEL, "bigger/model"), "does not name the recorded model"),
        (e.CallStarted, rewriting("request", '"S 0"', '"G 0"'), "does not carry the recorded salt"),
        (e.CallStarted, rewriting("request", "What is", "Say"), "does not quote the frozen question"),
        (e.CallStarted, rewriting("request", f"{MARKER}1r9, 109", ""), "loading 1 of the 3 files"),
        (e.CallStarted, _skip_second_file, "not charged for reading each"),
        (e.CallStarted, setting(request=[{"sha256": "0" * 64}]), "no earlier event recorded"),
        (e.CallFinished, setting(reply=[{"hmac": "0" * 64}]), "publishes its texts"),
        (e.CallStarted, setting(token_limit=1), "another size or token limit"),
        (e.CallStarted, setting(characters=1), "another size or token limit"),
        (e.CallStarted, _hide_a_token_limit, "another size or token limit"),
        (e.CallFinished, setting(hindrance="blocked"), "another hindrance or surcharge"),
        (e.CallFinished, setting(surcharges=["web search"]), "another hindrance or surcharge"),
        (
            e.CallFinished,
            rewriting("reply", '"message"', '"finish_reason": "content_filter", "message"'),
            "another hindrance or surcharge",
        ),
        (
            e.CallFinished,
            rewriting("reply", '"usage"', '"service_tier": "priority", "usage"'),
            "another hindrance or surcharge",
        ),
        (e.Analysed, lambda data: data["findings"].update(attempt=2), "attempt"),
        (e.CallFinished, setting(counted_by="caller"), "not taken from the reply"),
        (e.CallFinished, rewriting("reply", "usage", "u"), "has no usage"),
        (e.CallFinished, rewriting("reply", "prompt_token_ids", "ids"), "lacks its prompt's token ids"),
        (e.CallFinished, rewriting("reply", MODEL, "bigger/model"), "names another model"),
        (e.AnswerRecorded, lambda data: data.update(calls=data["calls"][:1]), "its own last call"),
        (
            e.DataRecorded,
            lambda data: data["questions"][0].update(expected=["1"]),
            "digest of expected answers",
        ),
        (e.DataRecorded, lambda data: data["files"][0].update(content=["a, 1"]), "digest of file 1"),
        (e.DataRecorded, lambda data: data["files"][0].update(bytes=1), "recorded size"),
        (e.Frozen, setting(design=["0" * 64]), "a repeat would not show"),
        (e.Frozen, _drop_data_item, "digest of file 2"),
        (e.Frozen, _second_model_name, "two values"),
        (e.Analysed, lambda data: data["findings"]["predictions"][0].update(met=False), "prediction 1"),
        (e.Analysed, lambda data: data["findings"].update(checks=[]), "each frozen check"),
        (e.Analysed, lambda data: data["findings"]["arms"].clear(), "the frozen arms"),
        (e.Analysed, lambda data: data["findings"].update(faults=["Bad luck."]), "the journal does not show"),
        (e.Audited, setting(label="NOT SUPPORTED"), "recorded NOT SUPPORTED"),
        (e.Audited, setting(disagreements=["A grade."]), "this one cannot see"),
    ],
)
def test_a_lie_is_a_disagreement(model, change, complaint):
    audit, _ = audited(lambda kind, data: change(data) if kind is model else None)
    report = audit.report()
    assert report.label == "NOT EVALUABLE"
    assert complaint in " ".join(report.disagreements)


def test_to_record_the_baselines_answer_as_an_exception_gains_nothing():
    def spoil(model, data):
        if model is e.AnswerRecorded and (data["arm"], data["question"]) == ("G", 2):
            data.update(raised=True, score="0")

    assert audited(spoil, wrong=[("S", 2)])[0].report().label == "UNINFORMATIVE"


@pytest.mark.parametrize("public", [True, False])
def test_a_second_specialists_call_cannot_go_uncharged(public):
    audit, _ = audited(
        lambda model, data: False if data.get("purpose") == "record" else None, publish_texts=public
    )
    assert "not charged for reading each" in audit.report().disagreements[0]


def test_a_corpus_must_have_the_planned_number_of_questions():
    corpus = {"seed": 3, "files": 3, "rows": 16, "questions": 13, "two_file_share": 0.25}
    audit, _ = audited(data=None, corpus=corpus)
    assert "13 questions, and the frozen data 3 and 12" in audit.report().disagreements[0]


def test_a_baseline_that_is_denied_its_reuse_is_caught_by_token_ids():
    def evict(model, data):
        if model is e.CallFinished and data["cached_tokens"]:
            reply = json.loads(data["reply"])
            reply["usage"]["prompt_tokens_details"]["cached_tokens"] = 0
            data.update(cached_tokens=0, expected_cached_tokens=0, reply=json.dumps(reply))

    assert "expecting 0 cached tokens" in audited(evict)[0].report().disagreements[0]


def test_a_token_that_is_no_timestamp_of_the_freeze():
    ledger = MemoryLedger()

    def stamp(model, data):
        if model is e.RunStarted:
            ledger.append(e.Timestamped.TYPE, "pilot", {"token": "AAAA"})

    author = Author(ledger.append, three_arms(), stamp)
    run_three_arms(author)
    author.conclude()
    assert ledger.audit.timestamp is None
    assert "is not of the freeze" in ledger.audit.report().disagreements[0]


def test_an_uncharged_load_shows_even_in_private():
    lie = LIES["load left out of the journal"]
    disagreements = " ".join(audited(lie.edit, publish_texts=False)[0].report().disagreements)
    assert "account for at most 0" in disagreements
    assert lie.caught_by in disagreements


@pytest.mark.parametrize("name", ["wrong grade", "wrong count", "rewritten answer"])
def test_disclosure_lets_everyone_catch_what_privacy_hid(name):
    lie = LIES[name]
    audit, author = audited(lie.edit, lie.wrong, publish_texts=False)
    assert audit.report().label == "SUPPORTED"
    assert "could not regrade" in audit.report().not_checked[0]
    disclose(author, author.hidden)
    report = audit.report()
    assert report.label == "NOT EVALUABLE"
    assert lie.caught_by in report.disagreements[0]
    assert MARKER not in repr(report)


def test_honest_texts_may_be_disclosed_in_any_part():
    audit, author = audited(publish_texts=False)
    for start in range(4):
        disclose(author, author.hidden[start::4])
        assert audit.report().disagreements == []
    assert audit.report().checked == audited()[0].report().checked
    assert "private" not in " ".join(audit.report().not_checked)


def test_a_crash_on_signed_nonsense_is_a_disagreement(monkeypatch):
    def crash(self, seq, data):
        raise OverflowError(MARKER)

    monkeypatch.setattr(RunAudit, "apply", crash)
    report = audited()[0].report()
    assert (report.label, MARKER in repr(report)) == ("NOT EVALUABLE", False)


def own_run(attempt, **plan_changes):
    plan = Plan.model_validate(
        {
            "name": "own",
            "question": "Is A cheaper?",
            "publish_texts": True,
            "grader": "exact",
            "model": {"name": MODEL},
            "server": {"kind": "other", "cache_report": False},
            "arms": [{"name": "A", "cache": "everything"}, {"name": "B", "cache": "everything"}],
            "faults": {"timeouts": 2},
            "rule": {
                # Equal costs on one question bound the ratio by 20.
                "cost": {"arm": "A", "baseline": "B", "pass_at_most": 21, "fail_above": 21},
                "no_quality_check": "One question.",
                "no_isolation_check": "No control.",
            },
            **plan_changes,
        }
    )
    ledger = MemoryLedger()
    author = Author(ledger.append, plan)
    author.freeze([], [("Well?", "yes", [])])
    author.start()
    for arm in "AB":
        first, second = (author.start_call(arm, 1, {}) for _ in range(2))
        attempt(author, first)
        author.finish(second, 10, None, 1)
        author.answer(arm, 1, "yes", True, [first, second])
    author.conclude()
    return ledger.audit.report()


_COSTLY = json.dumps({"usage": {"prompt_tokens": 900, "completion_tokens": 1}})


@pytest.mark.parametrize(
    ("failure", "complaint"),
    [
        (("refused", 200, "{}"), "not a refusal's"),
        (("refused", 500, "{}"), "not a refusal's"),
        (("refused", None, "{}"), "not a refusal's"),
        (("refused", 429, _COSTLY), "has usage"),
        (("lost", 200, _COSTLY), "lost, but its reply has its counts"),
    ],
)
def test_a_costly_call_cannot_pass_as_a_failure(failure, complaint):
    assert complaint in own_run(lambda author, call: author.fail(call, *failure)).disagreements[0]


def _counted_by_caller(reply):
    counts = {"prompt_tokens": 5, "cached_tokens": None, "completion_tokens": 1, "counted_by": "caller"}
    return lambda author, call: author.sign(
        e.CallFinished,
        call=call,
        reply=reply,
        model=None,
        expected_cached_tokens=None,
        microseconds=1,
        **counts,
        **PLAIN_ENDING,
    )


def test_the_callers_counts_cannot_override_the_replys():
    assert "records 5 prompt tokens" in own_run(_counted_by_caller(_COSTLY)).disagreements[0]


def test_weak_evidence_reaches_a_label_and_is_listed():
    report = own_run(_counted_by_caller("A reply in some other shape"), grader="own")
    assert report.label == "SUPPORTED"
    gaps = " ".join(report.not_checked)
    for gap in (
        "own grader",
        "caller supplied",
        "no salts",
        "it has none",
        "no cache report",
        "claimed",
        "no timestamp",
    ):
        assert gap in gaps
    assert "Grades" not in " ".join(report.checked)
    shared = own_run(
        lambda author, call: author.fail(call, "refused", 429, "{}"),
        server={"kind": "vllm", "shared": True, "cache_report": False},
    )
    assert (shared.label, "the server is shared" in " ".join(shared.not_checked)) == ("SUPPORTED", True)
