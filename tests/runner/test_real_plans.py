"""Prompt arms, a Node command arm and a judge, through `run`, on the real vLLM."""

import shutil
import subprocess
import sys

import httpx
import pytest
import tomli_w

from ledger_core import Ledger, calls_frame, read_experiment
from tests.inspecting.tasks import write_task
from tests.support.node import node_modules  # noqa: F401
from tests.support.real_vllm import MODEL
from tests.support.specialists import ROOT, events, runner

pytestmark = pytest.mark.real

FIGURES = ("prompt_tokens", "cached_tokens", "completion_tokens")
AGENT = """
import fs from "node:fs";
import OpenAI from "openai";

const stream = await new OpenAI().chat.completions.create({
  model: process.argv[2], max_tokens: 8, temperature: 0, stream: true,
  messages: [{ role: "user", content: fs.readFileSync(0, "utf8") }],
});
for await (const chunk of stream) process.stdout.write(chunk.choices[0]?.delta?.content ?? "");
"""
PLAN = {
    "name": "trial",
    "question": "Is the agent cheaper?",
    "grader": "numbers",
    "model": {"name": MODEL},
    "server": {"kind": "vllm"},
    "rule": {
        "cost": {"arm": "agent", "baseline": "prompt", "pass_at_most": 0.9, "fail_above": 1},
        "no_quality_check": "Only the counts are tested.",
    },
}


def counted_calls(ledger, name):
    """The run's calls, once their sums are seen to equal the server's counters."""
    result, calls = read_experiment(name), calls_frame(ledger, name)
    assert result.label not in (None, "NOT EVALUABLE"), result.reason
    first, *_, last = (event["data"]["counters"] for event in events(ledger, "counters.read"))
    assert [calls[figure].sum() for figure in FIGURES] == [last[each] - first[each] for each in FIGURES]
    return calls


def test_a_prompt_arm_and_a_node_agent(tmp_path, ledger, real_vllm, node_modules, capsys):  # noqa: F811
    (tmp_path / "node_modules").symlink_to(node_modules)
    (tmp_path / "agent.mjs").write_text(AGENT)
    (tmp_path / "q.csv").write_text(
        "question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(4))
    )
    arms = [
        {"name": "prompt", "kind": "prompt", "system": "Add with care. " * 12, "params": {"max_tokens": 8}},
        {"name": "agent", "kind": "command", "command": ["node", "agent.mjs", MODEL]},
    ]
    (tmp_path / "plan.toml").write_text(
        tomli_w.dumps(PLAN | {"arms": arms, "data": {"questions_file": "q.csv"}})
    )
    runner("run", "plan.toml", "--server", f"{real_vllm.url}/v1", "--allow-commands")
    assert counted_calls(ledger, "trial").arm.value_counts().to_dict() == {"prompt": 4, "agent": 4}
    assert "the server's counters equal the journal" in capsys.readouterr().out


def test_an_inspect_task_is_held_to_the_servers_counters(tmp_path, ledger, real_vllm, capsys):
    write_task(tmp_path, solver="[system_message(manner or 'Add.'), generate()]")
    arms = [{"name": "prompt", "task_args": {"manner": "Add with care. " * 12}}, {"name": "agent"}]
    keys = {"grader": "inspect", "arms": arms, "data": {"inspect_task": "task.py"}, "run": {"max_tokens": 8}}
    (tmp_path / "plan.toml").write_text(tomli_w.dumps(PLAN | keys))
    runner("run", "plan.toml", "--server", real_vllm.url, "--allow-commands")
    assert counted_calls(ledger, "trial").arm.value_counts().to_dict() == {"prompt": 4, "agent": 4}
    assert "the server's counters equal the journal" in capsys.readouterr().out


def test_the_judged_example(tmp_path, ledger, real_vllm):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    runner("run", "judged.toml", "--server", real_vllm.url)
    calls = counted_calls(ledger, "judged")
    verdicts = [event["data"]["score"] for event in events(ledger, "answer.judged")]
    assert (
        None not in verdicts and (calls.purpose == "judge").sum() == (calls.purpose == "question").sum() > 0
    )
    assert calls[calls.purpose == "judge"].arm.isna().all()


def test_several_choices_in_one_call_are_not_blamed_on_a_stranger(ledger, real_vllm):
    with Ledger(ledger) as opened:
        experiment = opened.preregister(PLAN | {"arms": [{"name": "prompt"}, {"name": "agent"}]})
        experiment.freeze(
            [("Count from one to ten, in words, with care. " * 5, "1")], server=real_vllm.url, code=[]
        )
        with experiment.run() as run, httpx.Client(transport=run.transport(), timeout=120) as client:

            def agent(question):
                body = {"model": MODEL, "messages": [{"role": "user", "content": question}], "max_tokens": 4}
                reply = client.post(f"{real_vllm.url}/v1/chat/completions", json=body | {"n": 3}).json()
                return reply["choices"][0]["message"]["content"]

            run.compare({"prompt": agent, "agent": agent})
        assert run.fault is None
        verdict = experiment.conclude()
    assert verdict.label != "NOT EVALUABLE"
    assert [event["data"]["sequences"] for event in events(ledger, "call.finished")] == [3, 3]


def test_the_library_example_reaches_a_label(tmp_path, real_vllm):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    output = subprocess.check_output([sys.executable, "two_prompts.py", real_vllm.url], text=True)
    assert output.startswith(("SUPPORTED", "NOT SUPPORTED", "UNINFORMATIVE"))
