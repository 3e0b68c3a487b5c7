"""The smallest real model: replies from each back end, scored on the other."""

import json
from contextlib import closing
from copy import deepcopy
from functools import cache

import pytest

from runner.replay import weights
from runner.replay.model import load_tokenizer
from runner.servers.embedded import EmbeddedServer
from runner.servers.vllm import VllmServer
from tests.replay.runs import Call, write_run
from tests.support.real_vllm import MODEL, REVISION
from tests.support.servers import unrecorded

pytestmark = pytest.mark.real


@pytest.mark.parametrize("made_on", ["embedded", "vllm"])
def test_honest_replies_pass_and_forged_ones_fail(made_on, folder, replay, real_vllm):
    is_embedded = made_on == "embedded"
    server = EmbeddedServer(MODEL, REVISION) if is_embedded else VllmServer(real_vllm.url, MODEL, REVISION)
    tokenizer, _ = load_tokenizer(weights.fetch(MODEL, REVISION, weights=False))

    @cache
    def ask(question):
        messages = [{"role": "user", "content": question}]
        response = unrecorded(server, MODEL, messages, salt="replay", max_tokens=16)
        return Call(request=json.loads(response.request.content), reply=response.json())

    def change_a_digit(call):
        ids = call.choice["token_ids"]
        last = max(place for place, token in enumerate(ids) if tokenizer.decode([token]).isdigit())
        call.say([*ids[:last], *tokenizer.encode("9"), *ids[last + 1 :]], tokenizer)

    def end_early_with_no_ids(call):
        call.say([*call.choice["token_ids"][:2], tokenizer.eos_token_id], tokenizer)
        call.drop_ids()

    with closing(server):
        run = {"make": lambda question: deepcopy(ask(question)), "questions": 3}
        identity = [item for item in server.identity() if item.name != "kind"]
        run |= {"identity": identity, "model": {"name": MODEL, "revision": REVISION}}
        write_run(folder / "honest", {3: Call.drop_ids}, **run)
        forged = write_run(folder / "forged", {1: change_a_digit, 2: end_early_with_no_ids}, **run)
    flags = ["--json", *(["--server", real_vllm.url] if is_embedded else [])]

    done = replay(*flags, experiment="honest/trial")
    assert (done.status, done.json()["checked"]) == (0, 6)
    assert done.json()["backend"].startswith("vLLM" if is_embedded else "embedded")
    assert done.json()["backend"].endswith("on weights hashed as frozen")

    done = replay(*flags, experiment="forged/trial")
    assert (done.status, done.json()["flagged"]) == (1, forged)
    assert all("behind the model's own choice" in reason for reason in done.json()["reasons"].values())
