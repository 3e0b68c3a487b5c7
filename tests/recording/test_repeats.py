"""What requests repeat is stored once, and each comes back exactly."""

import json
import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger_core import BadInput, calls_frame
from ledger_core.recording.repeats import without_repeats
from tests.support.doubling import audited, chat_request, frozen
from tests.support.ledgers import answer_everything, published, recorded, reply, start_call


def noise(size, seed):
    return "".join(random.Random(seed).choices('abcdefgh "\\\né😀\u2028', k=size))


def conversation(window=99):
    turns = [noise(700, seed) for seed in range(30)]
    return [["The system prompt.", *turns[max(0, end - window) : end], f"Step {end}"] for end in range(1, 31)]


WORKLOADS = {
    "a conversation": conversation(),
    "a sliding window": conversation(12),
    "documents in turn": [[f"Question {n}", noise(6000, n % 6)] for n in range(36)],
    "a prompt longer than a line": [
        [f"Question {n}", noise(1000, 0).join(map(str, range(520)))] for n in range(3)
    ],
}


def send(ledger, requests, *, public):
    experiment = frozen(ledger, 1, publish_texts=public)
    with experiment.run() as run:
        for text in requests:
            start_call(run, "base", text, question=1).finish(reply("2"))
        assert [call.request for call in run._context.sent_calls("base")] == requests
        answer_everything(run)
    assert audited(ledger, experiment).faults == []
    return experiment


@pytest.mark.parametrize("public", [True, False])
@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.slow
def test_each_request_comes_back_and_little_is_stored_twice(ledger, own_home, workload, public):
    turns = WORKLOADS[workload]
    requests = [
        json.dumps({"messages": [{"content": text} for text in each]}, ensure_ascii=False) for each in turns
    ]
    experiment = send(ledger, requests, public=public)
    assert list(calls_frame(ledger.folder, texts=True, private=True).request)[:-2] == requests
    parts = [part for call in recorded(ledger.folder, "call.started") for part in call["request"]]
    copied = sum(part.get("length", 0) for part in parts if isinstance(part, dict))
    distinct = sum(
        len(json.dumps(text, ensure_ascii=False)) for text in {text for each in turns for text in each}
    )
    assert sum(map(len, requests)) - copied < 1.3 * distinct
    if not public:
        assert "😀" not in published(ledger.folder)
        assert calls_frame(ledger.folder, texts=True).request.isna().all()
        experiment.disclose()
    ledger.close()
    shutil.rmtree(own_home)
    assert list(calls_frame(ledger.folder, texts=True).request)[:-2] == requests


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 900)), max_size=6), min_size=2, max_size=4)
)
def test_any_text_is_rebuilt_from_its_parts(recipes):
    stock = ["a" * 900, "ab" * 450, noise(900, 1), noise(900, 2)]
    *earlier, text = ["".join(stock[which][start:] for which, start in recipe) for recipe in recipes]
    parts = without_repeats(text, list(enumerate(earlier)))
    rebuilt = (
        each if isinstance(each, str) else earlier[each.call][each.start :][: each.length] for each in parts
    )
    assert "".join(rebuilt) == text


def test_a_reply_with_no_end_is_dropped_at_the_limit_and_its_call_is_lost(ledger, server):
    server.intercept = lambda path, body: (200, {}, iter(lambda: b" " * 10**6, None))
    with frozen(ledger).run() as run, run.loading("base"), pytest.raises(BadInput, match="limit of 64 MB"):
        run.client(verify=False).post(f"{server.url}/chat/completions", json=chat_request("Go on."))
    (failed,) = recorded(ledger.folder, "call.failed")
    assert (failed["outcome"], failed["cause"]) == ("lost", "its reply was over the limit of 64 MB")
