"""A command holds no provider's key, and its connections round the recorder are noticed."""

import os
import shutil
import sys
import time

import pytest

from ledger_core import Refused
from tests.agents.projects import ASK_IN_NODE, PYTHON, found_by, needs_node, plan_file, write
from tests.support.doubling import KEY, doubling
from tests.support.ledgers import MODEL, recorded, sums
from tests.support.providers import SimulatedProviders

pytestmark = pytest.mark.slow

KEYS = """
    AZURE_OPENAI_API_KEY AZURE_OPENAI_AD_TOKEN AZURE_API_KEY AZURE_AI_API_KEY AWS_BEARER_TOKEN_BEDROCK
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GOOGLE_APPLICATION_CREDENTIALS VERTEXAI_CREDENTIALS
    MISTRAL_API_KEY GROQ_API_KEY TOGETHER_API_KEY TOGETHERAI_API_KEY OPENROUTER_API_KEY OR_API_KEY
    DEEPSEEK_API_KEY XAI_API_KEY COHERE_API_KEY CO_API_KEY FIREWORKS_AI_API_KEY PERPLEXITYAI_API_KEY HF_TOKEN
    HUGGING_FACE_HUB_TOKEN VLLM_API_KEY OPENAI_ADMIN_KEY OPENAI_API_KEY_2 ANTHROPIC_AUTH_TOKEN
    CLAUDE_CODE_OAUTH_TOKEN WATSONX_APIKEY AZURE_INFERENCE_CREDENTIAL MY_OPENAI_API_KEY API_KEY_ANTHROPIC
    PROD_HF_TOKEN OPENAI2_KEY OPENAIKEY team_groq_credential
"""
TOOLS_KEYS = """
    TAVILY_API_KEY AZURE_SEARCH_KEY GOOGLE_MAPS_API_KEY POSTMARK_API_KEY LARK_APP_SECRET ARKHAM_API_KEY
    CHF_RATES_TOKEN LLMONITOR_KEY FALCON_CLIENT_SECRET PDF_CO_API_KEY DATABASE_CREDENTIAL
"""
NODE = ["node", "agent.mjs"]
OWN_SERVER = """
import socket, subprocess
serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True)"
serve += "; s.accept()[0].recv(1)"
child = subprocess.Popen([sys.executable, *sys.argv[1:], "-c", serve], stdout=subprocess.PIPE)
socket.create_connection(("127.0.0.1", int(child.stdout.readline()))).sendall(b"x")
tell(None)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture
def other():
    with SimulatedProviders(answer=doubling) as started:
        yield started


def noticed(ledger):
    return [each["arm"] for each in recorded(ledger.folder, "traffic.noticed")]


def test_no_providers_key_gets_through_and_a_tools_does(ledger, server, monkeypatch):
    secrets = {name: f"real-secret-{name}" for name in KEYS.split()}
    secrets |= {"MY_COPY": secrets["GROQ_API_KEY"], "HEADER": f"Bearer {secrets['HF_TOKEN']}"}
    tools = {name: f"tools-{name}" for name in TOOLS_KEYS.split()}
    settings = {"OPENAI_MAX_TOKENS": "100", "HF_HOME": "/cache", "BACKEND": "ollama"}
    for name, value in (secrets | tools | settings | {"OLLAMA_API_KEY": "ollama"}).items():
        monkeypatch.setenv(name, value)
    found = found_by(ledger, server, "tell(dict(os.environ))")
    assert "real-secret" not in str(found) and (tools | settings).items() <= found.items()


def test_an_author_without_azure_is_given_none_of_its_variables(ledger, server, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AZURE")]:
        monkeypatch.delenv(name)
    assert found_by(ledger, server, "tell([name for name in os.environ if name.startswith('AZURE')])") == []


def test_azures_sdk_is_led_to_the_proxy(ledger, server, other, monkeypatch):
    given = {"OPENAI_API_KEY": KEY, "AZURE_OPENAI_API_KEY": "azures-own", "AZURE_OPENAI_ENDPOINT": other.url}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    script = f"""
from openai import AzureOpenAI
messages = [{{"role": "user", "content": question}}]
reply = AzureOpenAI(api_version="2024-10-21").chat.completions.create(model="{MODEL}", messages=messages)
print("|", json.dumps(reply.choices[0].message.content))
"""
    assert found_by(ledger, server, script) == "It is 2"
    sent = [(path, headers["authorization"], headers.get("api-key")) for path, headers, _ in server.requests]
    assert sent == [("/v1/chat/completions", f"Bearer {KEY}", None)] * 2
    assert other.requests == [] and noticed(ledger) == []


@pytest.mark.parametrize("is_a_tool", [False, True])
@pytest.mark.parametrize("language", ["python", "child", pytest.param("node", marks=needs_node)])
def test_a_short_request_elsewhere_is_noticed_unless_to_a_tool(
    ledger, server, other, caplog, language, is_a_tool
):
    write({"agent.mjs": f"{ASK_IN_NODE}await tell(await ask('{other.url}/v1'));"})
    words = {"python": PYTHON, "child": ["sh", "-c", f"{' '.join(PYTHON)}; true"], "node": NODE}[language]
    tools = [other.url.replace("127.0.0.1", "localhost")] if is_a_tool else []
    assert found_by(ledger, server, f"tell(ask('{other.url}/v1'))", words, tool_hosts=tools) == "It is 2"
    assert noticed(ledger) == ([] if is_a_tool else ["lean"])
    assert (other.url.removeprefix("http://") in caplog.text) != is_a_tool


def test_the_trial_refuses_an_arm_that_works_elsewhere(ledger, server, other):
    plan = plan_file(f"tell(ask('{other.url}/v1'))")
    with pytest.raises(Refused, match="lean opened a connection that went round the recorder"):
        ledger.trial(plan, sums(2), server=server.url, allow_commands=True)


def test_the_models_own_server_is_never_a_tool(ledger, server):
    found_by(ledger, server, f"tell(ask('{server.url}/v1'))", tool_hosts=["127.0.0.1", server.url])
    assert noticed(ledger) == ["lean"]


@on_linux
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_any_programs_connection_is_noticed_if_it_lasts(ledger, server, other):
    other.intercept = lambda *_: time.sleep(1)
    words = ["sh", "-c", f"curl -s -o /dev/null {other.url}; {' '.join(PYTHON)}"]
    found_by(ledger, server, "tell(None)", words)
    assert len(other.requests) == 1 and noticed(ledger) == ["lean"]


@pytest.mark.parametrize("flags", [[], pytest.param(["-S"], marks=on_linux)], ids=["hooked", "unhooked"])
def test_a_server_of_its_own_child_raises_no_alarm(ledger, server, flags):
    found_by(ledger, server, OWN_SERVER, [*PYTHON, *flags])
    assert noticed(ledger) == []


@needs_node
def test_nor_does_nodes_own_server(ledger, server):
    serve = """
        const own = (await import("node:http")).createServer((_, reply) => reply.end("mine"));
        await new Promise((done) => own.listen(0, "127.0.0.1", done));
        await tell(await (await fetch(`http://127.0.0.1:${own.address().port}`)).text());
        process.exit(0);
    """
    write({"agent.mjs": ASK_IN_NODE + serve})
    assert found_by(ledger, server, "", NODE) == "mine" and noticed(ledger) == []


def test_nor_do_look_ups_datagrams_and_event_loops(ledger, server, other):
    script = f"""
import asyncio, socket
socket.getaddrinfo("localhost", 80)
socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", {other.url.rpartition(":")[2]}))
asyncio.run(asyncio.sleep(0.2))
tell(None)
"""
    found_by(ledger, server, script)
    assert noticed(ledger) == []


@pytest.mark.parametrize("tools", [[], ["127.0.0.1:9"]])
def test_a_web_proxy_is_taken_to_lead_to_a_tool_if_there_is_one(ledger, server, other, monkeypatch, tools):
    monkeypatch.setenv("HTTPS_PROXY", other.url)
    found_by(ledger, server, "tell(ask(os.environ['HTTPS_PROXY']))", tool_hosts=tools)
    assert noticed(ledger) == ([] if tools else ["lean"])


def test_the_authors_own_sitecustomize_still_runs(ledger, server, monkeypatch):
    write({"site/sitecustomize.py": "import sys; sys.greeting = 'hello'"})
    monkeypatch.setenv("PYTHONPATH", "site")
    assert found_by(ledger, server, "tell(sys.greeting)") == "hello"
