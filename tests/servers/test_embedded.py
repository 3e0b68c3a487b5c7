import pytest

from ledger_core import Refused
from runner.servers.opening import open_server
from tests.servers.plans import plan_for
from tests.support.real_vllm import MODEL, REVISION
from tests.support.servers import unrecorded

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_CACHE_GIB", "0.005")
        with open_server(plan_for(MODEL, REVISION, "embedded"), None) as server:
            yield server


def call(server, salt, country="France", max_tokens=1):
    messages = [{"role": "user", "content": f"What is the capital of {country}?"}]
    reply = unrecorded(server, MODEL, messages, salt=salt, max_tokens=max_tokens).json()
    return reply["choices"][0], reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_a_cache_that_was_cut_back_answers_as_a_cold_one(server):
    assert "Paris" in call(server, "warm", "France", 8)[0]["message"]["content"]
    warm, cached = call(server, "warm", "Italy", 8)
    assert cached > 20
    assert "Rome" in warm["message"]["content"]
    assert call(server, "cold", "Italy", 8) == (warm, 0)


def test_the_least_recently_used_salt_gives_way(server):
    assert server.limits().cache_tokens == 116  # three of these prompts
    hits = [bool(call(server, salt)[1]) for salt in "abcadab"]
    assert hits == [False, False, False, True, False, True, False]


def test_no_other_revision_is_used_instead():
    with (
        pytest.raises(Refused, match=r"revision f{40}"),
        open_server(plan_for(MODEL, "f" * 40, "embedded"), None),
    ):
        pass
