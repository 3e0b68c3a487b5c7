import sys

import pytest

from ledger_core import BadInput, Ledger, LedgerError, Refused
from runner.servers.opening import open_server
from runner.specialists.dry_run import Needs
from runner.specialists.preflight import preflight
from tests.servers.plans import COMMIT, DATA, by_name, plan_for
from tests.support.servers import unrecorded

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_time_out_is_named(vllm, monkeypatch, value):
    monkeypatch.setenv("SCIENCE_ENGINE_TIMEOUT", value)
    with pytest.raises(BadInput, match="SCIENCE_ENGINE_TIMEOUT"), open_server(plan_for(), vllm.url):
        pass


def test_a_reply_comes_whole(vllm):
    vllm.answer = lambda messages: "a\u2028b\u0085c"
    with open_server(plan_for(), f"{vllm.url}/v1/") as server:
        assert "a\u2028b\u0085c" in unrecorded(server, server.model, HELLO, salt="salt", max_tokens=9).text


def test_a_missing_key_is_named(vllm):
    vllm.api_key = "open-sesame"
    with pytest.raises(LedgerError, match="VLLM_API_KEY"), open_server(plan_for(), vllm.url):
        pass


def test_no_secret_reaches_the_ledger_or_a_message(vllm, monkeypatch, tmp_path):
    vllm.api_key = "open-sesame"
    monkeypatch.setenv("VLLM_API_KEY", vllm.api_key)
    with Ledger(tmp_path / "ledger") as ledger, open_server(plan_for(), vllm.url) as server:
        vllm.before_call(2, lambda: vllm.fail_next("key echoed"))
        with pytest.raises(Refused) as refusal:
            preflight(ledger.preregister(plan_for(), DATA), server, Needs(99, 0, 99, []))
    assert "sesame" not in str(refusal.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]


def test_a_urls_credentials_and_query_reach_no_message(vllm):
    url = vllm.url.replace("//", "//user:sesame@") + "/?token=sesame"
    vllm.stop()
    with pytest.raises(LedgerError) as failure, open_server(plan_for(), url):
        pass
    assert "sesame" not in str(failure.value)


def test_another_model_is_never_used_instead(vllm):
    with pytest.raises(Refused, match="wanted/model"), open_server(plan_for("wanted/model"), vllm.url):
        pass


def test_a_revision_that_nobody_hashed_is_claimed_and_one_known_to_differ_is_refused(vllm):
    for vllm.root in (None, f"/home/someone/hub/snapshots/{COMMIT}"):
        with open_server(plan_for(), vllm.url) as server:
            revision = by_name(server.identity())["revision"]
            assert (revision.value, revision.basis) == (COMMIT, "claimed")
            assert "someone" not in str(server.identity())
    with (
        pytest.raises(Refused, match=f"--revision {'f' * 40}"),
        open_server(plan_for(revision="f" * 40), vllm.url),
    ):
        pass


def test_a_window_past_the_servers_is_refused(vllm):
    with (
        pytest.raises(Refused, match=r"4097.*4096.*--max-model-len"),
        open_server(plan_for(window=4097), vllm.url),
    ):
        pass


def test_an_embedded_plan_takes_no_url(vllm):
    with (
        pytest.raises(BadInput, match="leave out --server"),
        open_server(plan_for(kind="embedded"), vllm.url),
    ):
        pass


def test_the_embedded_server_refuses_a_generalist_with_the_whole_cache():
    plan = plan_for(kind="embedded", generalist="everything")
    with pytest.raises(Refused, match="arm G is a generalist with the whole cache"), open_server(plan, None):
        pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with (
        pytest.raises(BadInput, match=r"install .\.\[embedded\]"),
        open_server(plan_for(kind="embedded"), None),
    ):
        pass


def test_with_no_vllm_installed_nothing_else_is_used(monkeypatch, tmp_path):
    monkeypatch.delenv("SCIENCE_ENGINE_VLLM", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refused, match="SCIENCE_ENGINE_VLLM"), open_server(plan_for(), None):
        pass
