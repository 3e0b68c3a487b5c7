"""A header's secret reaches its own server, and neither a command nor the ledger."""

from pathlib import Path

import pytest

from ledger_core import Ledger, Refused
from tests.support.ledgers import MODEL, published, sums
from tests.wire.test_as_the_sdks import PASS, last_request_of_a_run, plan_on

AGENT = f"""
import json, os, sys, urllib.request
assert not any("own-pass" in value for value in os.environ.values())
body = {{"model": "{MODEL}", "messages": [{{"role": "user", "content": sys.stdin.read()}}]}}
headers = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "x-team": "the agent's"}}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
reply = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
print(json.load(reply)["choices"][0]["message"]["content"])
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Pass: {PASS}\nX-Team: the run's")


@pytest.mark.slow
def test_the_proxy_adds_the_headers_and_azures_key(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Other: anthropics-own-pass")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azures-own-pass")
    Path("agent.py").write_text(AGENT)
    plan = plan_on("openai", command=["env", "python3", "-S", "agent.py"])
    path, headers, _ = last_request_of_a_run(server, plan, f"{server.url}/openai/deployments/d?api-version=1")
    assert path == "/openai/deployments/d/chat/completions?api-version=1"
    sent = [headers.get(name) for name in ("api-key", "authorization", "x-pass", "x-team", "x-other")]
    assert sent == ["azures-own-pass", None, PASS, "the agent's", None]


def test_an_error_that_quotes_a_header_is_shown_and_kept_without_it(server, own_home):
    server.intercept = lambda *_: (400, {}, f"No such pass: {PASS}".encode())
    with Ledger("events/mine") as ledger, pytest.raises(Refused, match="No such pass") as refused:
        ledger.trial(plan_on("openai"), sums(2), server=server.url)
    assert PASS not in str(refused.value) + published(Path("events"))
    assert not any(PASS.encode() in file.read_bytes() for file in own_home.rglob("*") if file.is_file())
