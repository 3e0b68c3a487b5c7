"""Tasks that fail, call other models, or could not give a sound label."""

import base64
import socket
import time
from collections import Counter

import pytest

from ledger_core import BadInput, Ledger, Paused, Refused, questions_of, read_plan
from tests.inspecting.tasks import PNG, Server, our_logs, our_scores, viewed, write_plan, write_task
from tests.support.git import git

pytestmark = pytest.mark.slow

WAYWARD = """
import asyncio, socket
from openai import AsyncOpenAI

SAMPLES += [Sample("What is 5 + 5?", target="10", id=name) for name in
    ("raises", "hangs", "silent", "mock", "unscored", "scorer raises", "seven", "sdk", "connects", "sandbox")]
SAMPLES[-1].files = {"note.txt": "note.txt"}
SHOWN = [ContentText(text="What is 6 + 6?"), ContentImage(image="dot.png")]
SAMPLES += [Sample([ChatMessageUser(content=SHOWN)], target="12", id="image")]

@solver
def wayward():
    async def solve(state, generate):
        is_small, name = state.model.name.endswith("small"), state.sample_id
        if not (is_small and name == "silent"):
            state = await generate(state)
        if is_small and name == "raises":
            raise ValueError("the password is swordfish")
        if is_small and name == "hangs":
            await asyncio.sleep(1000)
        if is_small and name == "mock":
            await get_model("mockllm/model").generate("Help me.")
        if is_small and name == "connects":
            socket.create_connection(("127.0.0.1", int(os.environ["TOOLS_PORT"]))).close()
        if name == "sdk":
            messages = [{"role": "user", "content": "What is 7 + 7?"}]
            await AsyncOpenAI().chat.completions.create(model="big", messages=messages)
        if name == "sandbox":
            assert (await sandbox().exec(["cat", "note.txt"])).stdout == "Noted."
        assert "SCIENCE_ENGINE_KEY" not in os.environ and "real" not in os.environ["OPENAI_API_KEY"]
        return state
    return solve

@scorer(metrics=[mean()])
def moody():
    async def score(state, target):
        name = state.sample_id if state.model.name.endswith("small") else None
        if name == "scorer raises":
            raise ValueError("no")
        values = {"unscored": float("nan"), "seven": 7}
        return Score(value=values.get(name, "P" if state.sample_id == "s1" else "C"))
    return score
"""


def test_a_samples_error_is_a_missing_answer_and_no_call_is_hidden(
    project, server, run, monkeypatch, own_home
):
    (project / ".env").write_text("OPENAI_API_KEY=the-real-key-of-the-author\n")
    monkeypatch.setenv("OPENAI_API_KEY", "")  # So that what the file sets is undone afterwards.
    monkeypatch.delenv("OPENAI_API_KEY")
    (project / "note.txt").write_text("Noted.")
    (project / "dot.png").write_bytes(PNG)
    write_task(
        project, WAYWARD, solver="wayward()", scorer="moody()", sandbox='"local"', score_on_error="True"
    )
    write_plan(project, run={"timeout": 15})
    with socket.create_server(("127.0.0.1", 0)) as tool:
        monkeypatch.setenv("TOOLS_PORT", str(tool.getsockname()[1]))
        done = run()

    assert done.status == 0, done.err
    scores, view = our_scores(), viewed()
    missing = ("raises", "hangs", "silent", "mock", "unscored", "scorer raises", "seven")
    assert {key for key, score in scores.items() if score is None} == {("small", each, 1) for each in missing}
    assert scores["big", "s1", 1] == 0.5 and scores["small", "sandbox", 1] == scores["small", "image", 1] == 1
    assert [arm.totals.unanswered for arm in view.arms.values()] == [0, 7]
    assert "In 3 of them, the grader gave no grade." in " ".join(each.text for each in view.cautions)
    assert [arm.totals.calls for arm in view.arms.values()] == [16, 15]
    assert len(server.requests) == 16 + 15 + 2
    assert dict(view.run.fold.went_round) == {"small": 1}
    assert {headers["authorization"] for _, headers, _ in server.requests} == {
        "Bearer the-real-key-of-the-author"
    }
    assert sum(base64.b64encode(PNG).decode() in str(body) for _, _, body in server.requests) >= 2
    assert "swordfish" not in (project / "events" / "mine" / "000000.jsonl").read_text()
    assert view.report.disagreements == [] and len(our_logs(own_home)) == 2


def test_retries_are_recorded_and_a_sample_that_was_turned_away_is_asked_again(project, server, run):
    write_task(project)
    write_plan(project, run={"concurrency": 1, "wait": 1})
    statuses = {5: 429, 6: 429, 8: 404}
    server.intercept = lambda *_: (status := statuses.get(len(server.requests))) and (status, {}, b"{}")
    done = run()
    assert done.status == 0, done.err
    view = viewed()
    assert len(view.calls) == len(server.requests) - 2
    assert sum(call.outcome == "refused" for call in view.calls) == 3
    assert server.requests[-1][2]["messages"] == server.requests[7][2]["messages"]
    assert len(our_scores()) == 8 and None not in our_scores().values()


def test_arms_that_would_each_grade_themselves_are_refused_before_the_freeze(project, run):
    write_task(project, scorer="model_graded_qa()")
    write_plan(project)
    refused = run()
    assert "so their scores cannot be compared" in refused.err and 'role="grader"' in refused.err
    assert (refused.status, viewed().stage) == (1, "rehearsed")


def test_arms_that_grade_themselves_only_on_some_samples_get_no_label(project, run):
    above = """
@scorer(metrics=[accuracy()])
def mixed():
    async def score(state, target):
        return await (model_graded_qa() if state.sample_id == "s2" else match())(state, target)
    return score
"""
    write_task(project, above, scorer="mixed()")
    write_plan(project)
    assert run().status == 0
    assert viewed().label == "NOT EVALUABLE" and "question 2 was graded by" in str(viewed().findings.faults)


def test_a_judge_that_the_task_would_never_call_is_refused(project, run):
    write_task(project, scorer='model_graded_qa(model="openai-api/recorder/theirs")')
    write_plan(project, grader={"model": "ours"})
    assert "says that ours grades, but the task's scorers name theirs" in run().err


def test_a_tasks_own_settings_roles_threads_and_limits_hold(project, server, run):
    above = """
import asyncio
from openai import OpenAI

SAMPLES[0].metadata = {"colours": {"red", "green", "blue", "grey"}}

@solver
def busy():
    async def solve(state, generate):
        messages = [{"role": "user", "content": "1"}]
        ask = lambda: OpenAI().chat.completions.create(model="user", messages=messages)
        await asyncio.get_running_loop().run_in_executor(None, ask)
        state = await generate(state)
        await score(state)
        return state
    return solve
"""
    model = 'get_model("openai/theirs", config=GenerateConfig(temperature=0.3, max_tokens=17))'
    write_task(project, above, solver="busy()", scorer="model_graded_qa()", model=model, working_limit="6")
    write_plan(project, grader={"model": "judge"}, model={"others": ["user"]}, run={"concurrency": 1})
    busy_until = []

    def be_busy_for_a_while(path, body):
        if len(server.requests) > 8 + 8 and body["model"] in ("big", "small"):
            busy_until[:] = busy_until or [time.monotonic() + 8]
            return time.monotonic() < busy_until[0] and (429, {"retry-after": "1"}, b"{}")

    server.intercept = be_busy_for_a_while
    done = run()
    assert done.status == 0, done.err
    assert len(our_scores()) == 8 and None not in our_scores().values() and busy_until
    of_arms = [body for _, _, body in server.requests if body["model"] in ("big", "small")]
    assert {(body["temperature"], body["max_tokens"]) for body in of_arms} == {(0.3, 17)}
    finished = Counter((call.purpose, call.model) for call in viewed().calls if call.outcome == "finished")
    assert [finished[each] for each in (("question", "user"), ("question", "judge"), ("judge", "judge"))] == [
        8
    ] * 3
    assert "judge" not in {each.kind for each in viewed().cautions}


def test_code_that_blocks_pauses_the_run(project, run):
    above = """
import time

@solver
def blocking():
    async def solve(state, generate):
        if state.sample_id == "s2":
            time.sleep(18)
        return await generate(state)
    return solve
"""
    write_task(project, above, solver="blocking()")
    write_plan(project, run={"timeout": 10, "concurrency": 1})
    paused = run()
    assert "Some code of the task's blocks" in paused.err and "Every answer so far stands" in paused.err


@pytest.mark.parametrize(
    ("file", "task"),
    [
        ("../system.txt", {"solver": '[system_message("../system.txt"), generate()]'}),
        ("app.log", {"dataset": '[Sample("Why?", target="1", files={"a": "app.log"})]'}),
        (".data.jsonl", {"dataset": 'json_dataset(".data.jsonl")'}),
    ],
)
def test_a_file_that_the_frozen_copy_lacks_never_becomes_its_own_name(project, file, task):
    (project / file).write_text('{"input": "Why?", "target": "1"}')
    write_task(project, **task)
    with pytest.raises(
        BadInput, match=f"it reads {(project / file).resolve()}, which is not in its frozen copy"
    ):
        questions_of(read_plan(write_plan(project)), project, allow_commands=True)


def test_a_package_of_the_repository_that_is_not_frozen_is_refused(project, run, monkeypatch):
    git(project.parent, "init")
    (source := project.parent / "src").mkdir()
    (source / "bot.py").write_text("SYSTEM = 'Be brief.'")
    monkeypatch.setenv("PYTHONPATH", str(source))
    write_task(project, "import bot")
    write_plan(project)
    assert f"{source / 'bot.py'} is not frozen" in run().err


@pytest.mark.parametrize(("wire", "judges_wire"), [("anthropic", "gemini"), ("gemini", "anthropic")])
def test_other_providers_serve_the_arms_and_the_scorers(project, command, wire, judges_wire, no_anthropic):
    no_anthropic.unlink()
    write_task(project, scorer="model_graded_qa()", config="GenerateConfig(max_tokens=50)")
    write_plan(
        project, server={"kind": "other", "wire": wire}, grader={"model": "judge", "wire": judges_wire}
    )
    with Server() as arms, Server() as judge:
        done = command(
            "run", "plan.toml", "--server", arms.url, "--judge-server", judge.url, "--allow-commands"
        )
    assert done.status == 0, done.err
    assert (len(arms.requests), len(judge.requests)) == (10, 10)
    assert [*our_scores().values()] == [1] * 8
    assert {(call.purpose, call.wire.partition("/")[0]) for call in viewed().calls} == {
        ("question", wire),
        ("judge", judges_wire),
    }


def test_a_worker_that_dies_pauses_the_run_and_a_dataset_that_moved_stops_its_resumption(project, tmp_path):
    (outside := tmp_path / "data.txt").write_text("one")
    above = f"""
SAMPLES[0].metadata = {{"hint": open({str(outside)!r}).read()}}

@solver
def dying():
    async def solve(state, generate):
        if state.sample_id == "s2" and os.path.exists({str(tmp_path / "die")!r}):
            os._exit(9)
        return await generate(state)
    return solve
"""
    write_task(project, above, solver="dying()")
    plan = write_plan(project)
    (tmp_path / "die").touch()
    with Server() as server, Ledger(project / "events" / "mine") as ledger:
        experiment = ledger.preregister(plan, questions_of(read_plan(plan), project, allow_commands=True))
        experiment.freeze(server=f"{server.url}/v1")
        with pytest.raises(Paused, match=r"Inspect stopped\.\nits process ended with status 9"):
            compare(experiment.run)
        (tmp_path / "die").unlink()
        outside.write_text("two")
        with pytest.raises(Refused, match=r"the sample s1 of task\.py is not as it was"):
            compare(experiment.resume)
        outside.write_text("one")
        compare(experiment.resume)
        assert experiment.conclude().label == "SUPPORTED"
    assert len(server.requests) == len(our_scores()) == 8


def compare(session):
    with session(allow_commands=True) as run:
        run.compare()


def arms(**keys):
    return [{"name": "big", "model": "big"}, {"name": "small", "model": "small", **keys}]


@pytest.mark.parametrize(
    ("task", "plan", "said"),
    [
        ({"scorer": "[match(), includes()]"}, {}, 'has 2 scorers. Name the one .* "match" or "includes"'),
        ({}, {"arms": arms(task_args={"maner": "x"})}, "takes no argument maner"),
        ({}, {"arms": arms(params={"temperture": 0})}, "params hold temperture"),
        ({}, {"data": {"inspect_task": "task.py", "columns": {"tags": "kind"}}}, "no sample has kind"),
        (
            {"dataset": "SAMPLES[: 4 - len(manner)]"},
            {"arms": arms(task_args={"manner": "x"})},
            "sample s4 is missing or has another target for small",
        ),
        ({}, {"data": {"inspect_task": "task.py@nope"}}, "name one of its tasks: task.py@mine"),
        ({"dataset": "1 / 0"}, {}, r"(?s)task\.py cannot be used: .*line \d+.*ZeroDivisionError"),
    ],
)
def test_a_task_that_does_not_fit_its_plan_is_refused_as_it_loads(project, task, plan, said):
    write_task(project, **task)
    with pytest.raises(BadInput, match=said):
        questions_of(read_plan(write_plan(project, **plan)), project, allow_commands=True)


def test_a_dataset_that_shuffles_gives_the_same_questions_at_every_load(project):
    above = """
DATA = MemoryDataset([
    Sample("Which?", choices=[f"{n}{letter}" for letter in "abcdef"], target="A", metadata={"doc": n // 2})
    for n in range(8)
])
DATA.shuffle()
DATA.shuffle_choices()
"""
    write_task(project, above, dataset="DATA", solver="multiple_choice()", scorer="choice()")
    plan = read_plan(write_plan(project, data={"inspect_task": "task.py", "columns": {"cluster": "doc"}}))
    first, second = (questions_of(plan, project, allow_commands=True) for _ in range(2))
    assert first == second
    assert len({each.identity for each in first}) == 8 and len({each.expected for each in first}) > 1
    assert sorted(each.cluster for each in first) == [*"00112233"]
    for each in first:
        assert each.text.split("\n- ")[1 + "ABCDEF".index(each.expected)].endswith("a")
