"""Arms that a plan describes: prompts, and commands in any language."""

import json
from pathlib import Path

import pytest

from ledger_core import BadInput, Paused, Refused, answers_frame, calls_frame, read_experiment
from ledger_core.wire.registry import PROVIDERS
from tests.support.doubling import KEY, audited
from tests.support.ledgers import MODEL, published, recorded, small_plan, sums

PROMPT = {"name": "base", "kind": "prompt", "system": "Work with very great care. " * 4}
ASK = f"""
import http.client, json, os, sys
question = sys.stdin.read()

def ask():
    host, _, root = os.environ["OPENAI_BASE_URL"].removeprefix("http://").partition("/")
    body = json.dumps({{"model": "{MODEL}", "messages": [{{"role": "user", "content": question}}]}})
    connection = http.client.HTTPConnection(host)
    headers = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
    connection.request("POST", f"/{{root}}/chat/completions", body, headers)
    return json.load(connection.getresponse())["choices"][0]["message"]["content"]
"""


def check_identity(experiment):
    """What `run` does first. It uses nothing up."""
    with experiment.preflight(server="http://model.test"):
        pass


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def with_command(script, *arguments, **changes):
    Path("agent.py").write_text(f"{ASK}\n{script}\n")
    # By a bare name, since an interpreter that is named by its path is hashed too.
    command = ["env", "python3", "-S", "agent.py", *arguments]
    return small_plan(arms=[PROMPT, {"name": "lean", "kind": "command", "command": command}], **changes)


def run_whole(ledger, server, plan, count=2, **options):
    experiment = ledger.preregister(plan)
    experiment.freeze(sums(count))
    with experiment.run(server=f"{server.url}/v1", allow_commands=True) as run:
        run.compare(**options)
    return audited(ledger, experiment)


@pytest.mark.parametrize("wire", PROVIDERS)
def test_prompt_arms_on_each_provider(ledger, server, monkeypatch, wire):
    provider = PROVIDERS[wire]
    monkeypatch.setenv(provider.key_variables[-1], KEY)
    monkeypatch.setenv(provider.base_url_variables[0], server.url)
    Path("terse.txt").write_bytes("\ufeff Be brief.\r\n\r\n".encode())
    lean = {"name": "lean", "kind": "prompt", "system_file": "terse.txt", "model": "small"}
    plan = small_plan(
        server={"kind": "other", "wire": wire},
        arms=[PROMPT, lean | {"params": {"temperature": 0.5, "max_tokens": 9}}],
    )
    ledger.trial(plan, sums(10))
    experiment = ledger.preregister(plan, sums(10))
    experiment.freeze()
    with experiment.run() as run:
        run.compare(threads=3)
    findings = audited(ledger, experiment)
    assert [(arm.correct, arm.prompt_tokens) for arm in findings.arms] == [(10, 250), (10, 70)]
    assert (findings.label, len(server.requests)) == ("SUPPORTED", 2 + 20)
    assert all(provider.auth_headers(KEY).items() <= headers.items() for _, headers, _ in server.requests)
    assert sum("0.5" in json.dumps(body) for _, _, body in server.requests) == 1 + 10
    assert [each.kind for each in read_experiment("trial", ledger.folder).cautions] == ["weak-rule"]
    assert KEY not in published(ledger.folder)


@pytest.mark.slow
def test_a_commands_calls_are_charged_to_their_questions_and_it_never_holds_the_key(
    ledger, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GEMINI_API_KEY", "another-providers-key")
    script = "ask(); print(ask(), *(value for name, value in os.environ.items() if name.endswith(keys)))"
    keys = "keys = ('OPENAI_API_KEY', 'GEMINI_API_KEY', 'ANTHROPIC_API_KEY')\n"
    findings = run_whole(ledger, server, with_command(keys + script), 4, threads=8)
    assert [(arm.calls, arm.correct) for arm in findings.arms] == [(4, 4), (8, 4)]
    assert all(
        f"What is {row.question} " in row.request
        for row in calls_frame(ledger.folder, texts=True).itertuples()
    )
    assert {headers["authorization"] for _, headers, _ in server.requests} == {f"Bearer {KEY}"}
    assert not any(key in published(ledger.folder) for key in (KEY, "another-providers-key"))


@pytest.mark.slow
def test_commands_run_only_when_allowed_and_never_by_a_shell_or_a_worker(ledger, server):
    plan = with_command("print(ask(), sys.argv[1])", "$HOME; touch made")
    experiment = ledger.preregister(plan, sums(1))
    with pytest.raises(Refused, match="workers never run commands"):
        experiment.enqueue()
    experiment.freeze()
    for attempt in (
        lambda: ledger.trial(plan, sums(1), server=server.url),
        ledger.rehearse(plan, sums(1, start=9), server=server.url).__enter__,
        experiment.run(server=server.url).__enter__,
        experiment.resume(server=server.url).__enter__,
    ):
        with pytest.raises(Refused, match="--allow-commands"):
            attempt()
    assert server.requests == []
    with experiment.run(server=server.url, allow_commands=True) as run:
        run.compare()
    assert list(answers_frame(ledger.folder).answer) == ["It is 2", "It is 2 $HOME; touch made"]


@pytest.mark.parametrize(
    ("failure", "said"),
    [("sys.exit(3)", "exited with status 3"), ("time.sleep(60)", "ran past [run] timeout")],
)
@pytest.mark.slow
def test_a_command_that_fails_leaves_its_question_unanswered_and_its_errors_private(
    ledger, server, failure, said
):
    script = f"import time\nprint(ask())\nif '2' in question:\n print('a secret', file=sys.stderr); {failure}"
    findings = run_whole(ledger, server, with_command(script, run={"timeout": 2}), threads=4)
    assert [(arm.correct, arm.unanswered) for arm in findings.arms] == [(2, 0), (1, 1)]
    assert "a secret" not in published(ledger.folder)
    answers = "".join(answers_frame(ledger.folder, private=True).answer)
    assert said in answers and "a secret" in answers


@pytest.mark.slow
def test_an_outage_is_no_part_of_a_commands_time(ledger, server):
    refusals = [(429, {"retry-after": "2.5"}, b"{}")]
    server.intercept = lambda path, body: len(body["messages"]) == 1 and refusals and refusals.pop()
    findings = run_whole(ledger, server, with_command("print(ask())", run={"timeout": 2}), 1)
    assert [(arm.correct, arm.refused_calls) for arm in findings.arms] == [(1, 0), (1, 1)]


def test_the_plans_token_limit_is_put_into_a_commands_requests(ledger, server):
    run_whole(ledger, server, with_command("print(ask())", run={"max_tokens": 7}), 1)
    (sent,) = (body for _, _, body in server.requests if len(body["messages"]) == 1)
    assert sent["max_tokens"] == 7
    assert [call["token_limit"] for call in recorded(ledger.folder, "call.started")] == [7, 7]


@pytest.mark.parametrize(
    ("script", "arguments", "said"),
    [
        ("raise TypeError('a slip')", [], "(?s)status 1.*TypeError: a slip"),
        ("print(3434)", [], "lean made no call through the recorder"),
        ("open(sys.argv[1], 'a').write(ask())", ["../.out.txt"], r"out\.txt was written to"),
    ],
)
@pytest.mark.slow
def test_the_trial_names_a_commands_mistake(ledger, server, script, arguments, said):
    Path("../.out.txt").touch()  # Hidden, so that no copy holds it.
    with pytest.raises(Refused, match=said):
        ledger.trial(with_command(script, *arguments), sums(), server=server.url, allow_commands=True)


@pytest.mark.parametrize(("status", "said"), [(401, "refused the key"), (404, "No such model")])
@pytest.mark.slow
def test_the_trial_names_the_servers_refusal(ledger, server, monkeypatch, status, said):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.intercept = lambda path, body: (status, {}, f"No such model for {KEY}".encode())
    with pytest.raises(Refused, match=said) as refusal:
        ledger.trial(with_command("print(ask())"), sums(), server=server.url, allow_commands=True)
    assert KEY not in f"{refusal.value}{published(ledger.folder)}"


def test_a_missing_program_pauses_the_run(ledger, server):
    plan = small_plan(arms=[PROMPT, {"name": "lean", "kind": "command", "command": ["./no-such-agent"]}])
    with pytest.raises(Paused, match="no-such-agent could not be started"):
        run_whole(ledger, server, plan, 5)


@pytest.mark.parametrize("changed", ["agent.py", "style.txt", "prompts/one.md", "unnamed.txt", "tools/a.py"])
def test_a_commands_folder_is_frozen(ledger, server, changed):
    for name in ("style.txt", "prompts/one.md", "tools/a.py", "unnamed.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("one")
    Path("empty").mkdir()
    words = ["--style=style.txt", "prompts", "-m", "tools.a", "empty", ".", "..", "x" * 5000]
    experiment = ledger.preregister(with_command("print(ask())", *words), sums())
    experiment.freeze()
    Path("prompts/new.md").write_text("two")
    check_identity(experiment)
    Path(changed).write_text("two")
    with pytest.raises(Refused, match="not as it was frozen"):
        check_identity(experiment)


@pytest.mark.slow
def test_an_output_that_a_command_makes_does_not_spend_the_run(ledger, server):
    plan = with_command("open(sys.argv[1], 'a').write(question); print(ask())", "out.txt")
    assert run_whole(ledger, server, plan).label != "NOT EVALUABLE"
    assert recorded(ledger.folder, "run.ended")[0]["fault"] is None


@pytest.mark.parametrize("change", ["edit", "rename", "add"])
def test_a_folder_of_code_is_frozen_with_its_prompts(ledger, change):
    for name in ("agent.py", "prompts/system.txt", "__pycache__/agent.pyc", "run.log"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(b"one\n")
    experiment = ledger.preregister(small_plan())
    experiment.freeze(sums(), code=Path.cwd())
    for name, content in (("__pycache__/agent.pyc", b"2"), ("run.log", b"2"), ("agent.py", b"one\r\n")):
        Path(name).write_bytes(content)
    check_identity(experiment)
    if change == "rename":
        Path("prompts/system.txt").rename("prompts/other.txt")
    else:
        Path("prompts/system.txt" if change == "edit" else "more.txt").write_text("two")
    with pytest.raises(Refused, match=r"\.txt (has changed|is new)"):
        check_identity(experiment)


def test_a_missing_system_file_is_named_before_the_freeze(ledger):
    plan = small_plan(arms=[PROMPT, {"name": "lean", "kind": "prompt", "system_file": "terse.txt"}])
    with pytest.raises(BadInput, match=r"terse\.txt"):
        ledger.preregister(plan).freeze(sums())


@pytest.mark.real
@pytest.mark.parametrize("streamed", [False, True])
def test_nodes_openai_is_a_command_arm(ledger, server, node_modules, monkeypatch, streamed):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("node_modules").symlink_to(node_modules)
    Path("agent.mjs").write_text(f"""
        import {{ readFileSync }} from "node:fs";
        import OpenAI from "openai";
        const messages = [{{ role: "user", content: readFileSync(0, "utf8") }}];
        const stream = {json.dumps(streamed)};
        const reply = await new OpenAI().chat.completions.create({{ model: "{MODEL}", messages, stream }});
        if (!stream) console.log(reply.choices[0].message.content);
        else for await (const chunk of reply) process.stdout.write(chunk.choices[0].delta.content ?? "");
    """)
    plan = small_plan(arms=[PROMPT, {"name": "lean", "kind": "command", "command": ["node", "agent.mjs"]}])
    ledger.trial(plan, sums(), server=f"{server.url}/v1", allow_commands=True)
    findings = run_whole(ledger, server, plan, 8, threads=4)
    assert findings.label == "SUPPORTED"
    assert [(arm.correct, arm.processed_tokens) for arm in findings.arms] == [(8, 224), (8, 64)]
    assert {headers["authorization"] for _, headers, _ in server.requests} == {f"Bearer {KEY}"}
