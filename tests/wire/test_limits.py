from copy import deepcopy

import pytest

from ledger_core.schema.events import MOST_TOKENS_IN_A_CALL
from ledger_core.wire.registry import FORMATS, PROVIDERS, token_limit_in
from tests.wire.samples import ANTHROPIC, CHAT, GEMINI, INTERACTIONS, LLAMA_CPP, OLLAMA, RESPONSES, SGLANG

TURNS = [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}]
ASKED = {"model": "m", "messages": TURNS}
UNTRIMMED = {"truncate": False, "shift": False}


@pytest.mark.parametrize(
    ("wire", "body", "limit"),
    [
        (CHAT, ASKED | {"max_tokens": 10, "max_completion_tokens": None, "n": None}, 10),
        (CHAT, ASKED | {"max_tokens": 10, "max_completion_tokens": 20, "n": 3}, 60),
        (CHAT, ASKED | {"max_tokens": "10", "n": 2.0}, 20),
        (CHAT, ASKED | {"max_tokens": 10**9, "n": 128}, MOST_TOKENS_IN_A_CALL),
        (CHAT, {"messages": [TURNS] * 3, "max_tokens": 10}, 30),
        (CHAT, {"prompt": ["a", "b"], "max_tokens": 10, "n": 2, "best_of": 5}, 100),
        (CHAT, {"prompt": [1, 2, 3], "max_tokens": 10}, 10),
        (CHAT, {"prompt": [[1], [2]], "max_tokens": 10}, 20),
        (CHAT, {"token_ids": [1, 2], "sampling_params": {"max_tokens": 10, "n": 2}}, 20),
        (RESPONSES, {"input": ["a", "b"], "max_output_tokens": 20}, 20),
        (ANTHROPIC, ASKED | {"max_tokens": 10}, 10),
        (GEMINI, {"generationConfig": {"maxOutputTokens": 10, "candidateCount": 2}}, 20),
        (GEMINI, {"generation_config": {"max_output_tokens": 10, "candidate_count": 2}}, 20),
        (INTERACTIONS, {"input": "a", "generation_config": {"max_output_tokens": 10}}, 10),
        (OLLAMA, ASKED | {"options": {"num_predict": 10}}, 10),
        (LLAMA_CPP, {"prompt": ["a", "b"], "n_predict": 10, "n_cmpl": 2}, 40),
        (LLAMA_CPP, {"prompt": [1, "a", 2], "n_predict": 10}, 10),
        (SGLANG, {"text": ["a", "b"], "sampling_params": {"max_new_tokens": 10, "n": 2}}, 40),
        (SGLANG, {"text": ["a", "b"], "sampling_params": [{"max_new_tokens": n} for n in (3, 4)]}, 7),
    ],
)
def test_a_limit_covers_every_sequence_and_is_left_alone(wire, body, limit):
    assert wire.token_limit(body) == token_limit_in(body) == limit
    assert wire.limited(body, 50) is None


@pytest.mark.parametrize(
    ("wire", "body", "path"),
    [
        (CHAT, {"input": "a"}, ""),
        (CHAT, ASKED, "/v1/embeddings"),
        (CHAT, {"prompt": "a", "max_tokens": 0, "echo": True}, ""),
        (ANTHROPIC, ASKED | {"max_tokens": 0}, ""),
        (OLLAMA, {"model": "m"}, ""),
        (LLAMA_CPP, {"prompt": "a", "n_predict": 0}, ""),
        (SGLANG, {"text": "a", "sampling_params": {"max_new_tokens": 0}}, ""),
    ],
)
def test_a_request_that_generates_nothing(wire, body, path):
    assert (wire.token_limit(body, path), wire.limited(body, 50, path)) == (0, None)


def test_with_no_format_only_an_embeddings_own_keys_show_that_it_is_one():
    assert token_limit_in({"model": "m", "input": "a", "encoding_format": "base64"}) == 0


@pytest.mark.parametrize(
    ("wire", "body", "change"),
    [
        *((CHAT, ASKED | {"max_tokens": none}, {"max_tokens": 50}) for none in (None, -1, 0, True)),
        *((CHAT, ASKED | {"model": each}, {"max_tokens": 50}) for each in ("gpt-4o", "gpt-oss:20b", "olmo")),
        *((CHAT, ASKED | {"model": each}, {"max_completion_tokens": 50}) for each in ("o3", "gpt-5.4-mini")),
        (CHAT, {"model": "gpt-5", "prompt": "a"}, {"max_tokens": 50}),
        (CHAT, {"token_ids": [1]}, {"sampling_params": {"max_tokens": 50}}),
        (RESPONSES, {"model": "m", "input": "a"}, {"max_output_tokens": 50}),
        (ANTHROPIC, ASKED, {"max_tokens": 50}),
        (GEMINI, {}, {"generationConfig": {"maxOutputTokens": 50}}),
        (
            GEMINI,
            {"generation_config": {"seed": 1}},
            {"generation_config": {"seed": 1, "maxOutputTokens": 50}},
        ),
        (INTERACTIONS, {"model": "m"}, {"generation_config": {"max_output_tokens": 50}}),
        *(
            (OLLAMA, ASKED | {"options": {"num_predict": n}}, {"options": {"num_predict": 50}})
            for n in (0, -2)
        ),
        (LLAMA_CPP, {"prompt": "a", "n_predict": -1}, {"n_predict": 50}),
        (SGLANG, {"text": "a"}, {"sampling_params": {"max_new_tokens": 50}}),
        (
            SGLANG,
            {"sampling_params": [{"max_new_tokens": 0}, {}]},
            {"sampling_params": [{"max_new_tokens": 0}, {"max_new_tokens": 50}]},
        ),
    ],
)
def test_a_request_with_no_limit_is_given_one(wire, body, change):
    before = deepcopy(body)
    assert wire.token_limit(body) is token_limit_in(body) is None
    assert wire.limited(body, 50) == body | change
    assert (wire.token_limit(body | change), body) == (50, before)


def test_a_request_that_cannot_take_a_limit_is_given_none():
    assert RESPONSES.limited({"input": "a"}, 50, "/v1/responses/compact") is None
    assert INTERACTIONS.limited({"agent": "a", "input": "a"}, 50) is None


@pytest.mark.parametrize(
    "odd", [None, True, -1, 1.5, float("inf"), 10**30, "²", "9" * 5000, [], [[]], [{}], {}]
)
def test_nothing_raises_whatever_stands_in_a_request(odd):
    keys = (
        *("model", "messages", "prompt", "text", "max_tokens", "n", "options", "sampling_params"),
        *("generationConfig", "generation_config", "service_tier", "speed", "plugins", "truncate"),
    )
    for body in (*({"max_tokens": 5, key: odd} for key in keys), dict.fromkeys(keys, odd)):
        for wire in FORMATS.values():
            changed = wire.untrimmed(body) or wire.limited(body, 50) or body
            assert 0 <= (wire.token_limit(changed) or 0) <= MOST_TOKENS_IN_A_CALL
            assert set(wire.surcharges_asked(body)) <= {"other tier", "fast mode"}


@pytest.mark.parametrize(
    ("name", "params", "has_limit"),
    [
        *((name, {"max_tokens": 7}, True) for name in PROVIDERS),
        *((name, params, False) for name in PROVIDERS for params in ({"seed": 1}, {"max_tokens": -1})),
        ("openai", {"max_completion_tokens": 7}, True),
        ("gemini", {"max_output_tokens": 7}, True),
        ("gemini", {"generation_config": {"maxOutputTokens": 7}}, True),
        ("ollama", {"num_predict": 7}, True),
        ("ollama", {"options": {"num_predict": 7}}, True),
        ("ollama", {"options": {"num_predict": -1}}, False),
    ],
)
def test_a_prompt_arm_keeps_its_own_limit_or_takes_the_plans(name, params, has_limit):
    provider = PROVIDERS[name]
    body = provider.chat("m", None, "a", provider.limited_params("m", params, 50))[2]
    assert provider.has_limit(params) is has_limit
    assert provider.format.token_limit(body) == (7 if has_limit else 50)


def test_a_prompt_arm_on_a_reasoning_model_of_openais_is_not_sent_max_tokens():
    assert PROVIDERS["openai"].limited_params("gpt-5", {}, 50) == {"max_completion_tokens": 50}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({}, UNTRIMMED),
        ({"truncate": None, "options": None}, UNTRIMMED | {"options": None}),
        ({"truncate": True}, {"truncate": True, "shift": False}),
        ({"options": UNTRIMMED | {"seed": 1}}, UNTRIMMED | {"options": {"seed": 1}}),
        ({"options": {"shift": True}}, {"truncate": False, "shift": True, "options": {}}),
        ({"shift": False, "options": {"shift": True}}, UNTRIMMED | {"options": {}}),
    ],
)
def test_ollama_is_asked_not_to_trim_unless_the_request_chooses(given, sent):
    body = deepcopy(ASKED | given)
    assert OLLAMA.untrimmed(body) == ASKED | sent
    assert (OLLAMA.untrimmed(ASKED | sent), body) == (None, ASKED | given)
    assert [wire for wire in FORMATS.values() if wire.untrimmed(body)] == [OLLAMA]


@pytest.mark.parametrize("params", [{}, UNTRIMMED])
def test_an_ollama_request_is_as_planned_with_or_without_that(params):
    provider = PROVIDERS["ollama"]
    released = provider.chat("m", "s", "u", params)[2]
    assert released == ASKED | {"options": params, "stream": False}
    sent = OLLAMA.untrimmed(released)
    bodies = (released, sent, sent | {"truncate": True})
    assert [provider.is_chat(body, "m", "s", "u", params) for body in bodies] == [True, True, False]
