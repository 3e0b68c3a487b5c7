"""A plan file and a question file, through `run`, on a provider."""

import re
import sys

import httpx
import pytest
import tomli_w

from ledger_core import BadInput, Paused, Refused, read_experiment, read_plan, read_questions
from runner.servers.in_process import in_process
from tests.support.providers import SimulatedProviders
from tests.support.specialists import events, runner

AGENT = """
import json, os, sys, urllib.request
body = {"model": "m", "messages": [{"role": "user", "content": sys.stdin.read()}]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""
DETAILED = {"name": "detailed", "kind": "prompt", "system": "Work with care, and check it. " * 4}
COMMAND = {"name": "terse", "kind": "command", "command": [sys.executable, "-S", "agent.py"]}


@pytest.fixture
def provider():
    with SimulatedProviders(lambda _, user: str(sum(map(int, re.findall(r"\d+", user))))) as server:
        yield server


@pytest.fixture
def plan(tmp_path):
    """In a folder that is not the current one."""
    (folder := tmp_path / "study").mkdir()
    (folder / "agent.py").write_text(AGENT)

    def plan(questions=20, terse=None, **changes):
        rows = (f"What is {n} + 100?;{n + 100};{'odd' if n % 2 else 'even'}" for n in range(questions))
        (folder / "questions.csv").write_text("\n".join(["Input;Target;Tags", *rows]))
        values = {
            "name": "terse",
            "question": "Is the terse prompt cheaper?",
            "grader": "numbers",
            "model": {"name": "m"},
            "server": {"kind": "other"},
            "data": {"questions_file": "questions.csv"},
            "arms": [DETAILED, terse or {"name": "terse", "kind": "prompt"}],
            "rule": {
                "cost": {"arm": "terse", "baseline": "detailed", "pass_at_most": 0.8, "fail_above": 1},
                "quality": {"arm": "terse", "baseline": "detailed", "margin": 0.15},
                "floor": {"arm": "detailed", "at_least": 0.5},
            },
        }
        (folder / "plan.toml").write_text(tomli_w.dumps(values | changes))
        return folder / "plan.toml"

    return plan


@pytest.mark.parametrize(
    ("wire", "path"), [("openai", "/v1"), ("anthropic", ""), ("gemini", ""), ("ollama", "")]
)
@pytest.mark.slow
def test_one_command_reaches_a_clean_label(plan, provider, capsys, wire, path):
    runner("run", plan(server={"kind": "other", "wire": wire}), "--server", provider.url + path)
    result, output = read_experiment("terse"), capsys.readouterr().out
    assert (result.label, result.cautions) == ("SUPPORTED", ())
    assert len(provider.requests) == 2 + 40
    order = ["make 40 calls", "for 80%", "trial question", "Preregistered", "Frozen", "SUPPORTED", "--html"]
    assert sorted(order, key=output.index) == order
    assert "No isolation check" not in output and "Was this the only attempt?" in output


@pytest.mark.slow
def test_a_command_runs_only_when_allowed_and_its_file_is_frozen(plan, provider, ledger):
    words = [plan(3, COMMAND), "--server", f"{provider.url}/v1"]
    with pytest.raises(Refused, match="--allow-commands"):
        runner("run", *words)
    assert not ledger.exists() and not provider.requests
    runner("freeze", *words, "--allow-commands")
    (agent := words[0].with_name("agent.py")).write_text(AGENT + "# changed")
    with pytest.raises(Refused, match="not as it was frozen"):
        runner("run", *words, "--allow-commands")
    agent.write_text(AGENT)
    runner("run", *words, "--allow-commands")
    totals = events(ledger, "experiment.analysed")[0]["data"]["findings"]["arms"]
    assert [(arm["calls"], arm["correct"]) for arm in totals] == [(3, 3), (3, 3)]


@pytest.mark.slow
def test_a_wrong_model_name_is_met_at_the_trial_and_spends_nothing(plan, provider, ledger):
    provider.intercept = lambda *_: (404, {"content-type": "application/json"}, b'{"error": "no model m"}')
    with pytest.raises(Refused, match=r"(?s)trial call failed.*no model m"):
        runner("run", plan(), "--server", f"{provider.url}/v1")
    assert events(ledger, "experiment.preregistered") == []
    provider.intercept = None
    runner("run", plan(), "--server", f"{provider.url}/v1")
    assert read_experiment("terse").label == "SUPPORTED"


@pytest.mark.slow
def test_resume_finds_the_plans_files_and_takes_a_new_budget(plan, provider):
    file, url = (
        plan(
            terse={"name": "terse", "kind": "prompt", "system_file": "s.txt"},
            run={"budget": 300, "max_tokens": 20},
        ),
        f"{provider.url}/v1",
    )
    file.with_name("s.txt").write_text("Be brief.")
    with pytest.raises(Paused, match="--budget AMOUNT"):
        runner("run", file, "--server", url)
    runner("resume", "terse", "--server", url, "--budget", 5000)
    result = read_experiment("terse")
    assert (result.label, [each.kind for each in result.cautions]) == ("SUPPORTED", ["resumed"])
    assert len(provider.requests) == 2 + 40


@pytest.mark.parametrize("name", ["../secret.txt", ".env", "link.txt"])
def test_a_strangers_plan_cannot_send_any_file_out(plan, provider, tmp_path, name):
    file = plan(terse={"name": "terse", "kind": "prompt", "system_file": name})
    for secret in (tmp_path / "secret.txt", file.with_name(".env")):
        secret.write_text("sesame")
    file.with_name("link.txt").symlink_to(tmp_path / "secret.txt")
    with pytest.raises(Refused, match="hidden or outside the plan's folder"):
        runner("run", file, "--server", f"{provider.url}/v1")
    assert provider.requests == []


def test_questions_cannot_change_after_the_freeze(plan, provider):
    runner("freeze", plan(), "--server", f"{provider.url}/v1")
    with pytest.raises(Refused, match="frozen with other data"):
        runner("run", plan(19), "--server", f"{provider.url}/v1")


def test_a_rehearsal_asks_other_questions_only(plan, provider, tmp_path):
    words = ["run", plan(), "--server", f"{provider.url}/v1", "--rehearse"]
    with pytest.raises(BadInput, match="--questions FILE"):
        runner(*words)
    with pytest.raises(Refused, match="20 of these questions are the plan's own"):
        runner(*words, "--questions", "study/questions.csv")
    (tmp_path / "others.csv").write_text("question,answer\nWhat is 5 + 6?,11\n")
    runner(*words, "--questions", "others.csv")
    assert (read_experiment("terse").stage, len(provider.requests)) == ("rehearsed", 2)


@pytest.mark.slow
def test_a_repeat_runs_as_written_and_is_a_second_attempt(plan, provider):
    runner("run", plan(), "--server", f"{provider.url}/v1")
    runner("repeat", "mine/terse")
    runner("run", "terse-repeat.toml", "--server", f"{provider.url}/v1")
    (caution,) = read_experiment("terse-repeat").cautions
    assert "attempt 2 of 2" in caution.text and "mine/terse (SUPPORTED)" in caution.text


def test_init_writes_a_sound_plan_and_overwrites_nothing(tmp_path):
    runner("init", "new/study")
    plan = read_plan(file := tmp_path / "new/study/plan.toml")
    assert len(read_questions(file.with_name(plan.data.questions_file))) == 120
    file.with_name("questions.csv").unlink()
    with pytest.raises(Refused, match=r"plan\.toml exists"):
        runner("init", "new/study")
    assert [each.name for each in file.parent.iterdir()] == ["plan.toml"]


def test_the_embedded_endpoint_refuses_what_it_would_ignore_and_streams():
    choice = {"index": 0, "message": {"role": "assistant", "content": "4"}, "finish_reason": "stop"}
    reply, sent = (
        {"model": "m", "choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 1}},
        [],
    )
    endpoint = in_process("m", lambda request: sent.append(request) or reply)
    chat = {"model": "m", "messages": [{"role": "user", "content": [{"type": "text", "text": "2+2"}]}]}
    with httpx.Client(transport=endpoint.transport, base_url=endpoint.url) as client:
        refusal = client.post("chat/completions", json=chat | {"top_k": 3, "n": 2})
        assert refusal.status_code == 400 and "top_k" in refusal.text and not sent
        stream = client.post("chat/completions", json=chat | {"stream": True}).text
    assert [each.as_text() for each in sent[0].messages] == [{"role": "user", "content": "2+2"}]
    assert '"delta"' in stream and '"prompt_tokens": 3' in stream and stream.endswith("[DONE]\n\n")
