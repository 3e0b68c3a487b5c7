"""From `init` to a decision, with no file edited."""

import re
import shlex
from pathlib import Path

import pytest

from ledger_core import read_experiment, read_plan, read_questions
from ledger_core.inspect_worker.messages import TaskOutline
from ledger_core.wire.registry import PROVIDERS
from runner.starter.plans import QUESTIONS
from tests.support.commands import command  # noqa: F401
from tests.support.git import git
from tests.support.providers import SimulatedProviders

ANSWERS = {each.text: each.expected for each in read_questions(QUESTIONS)}
GATEWAY = {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
OUTLINE = TaskOutline(
    name="sums",
    samples=9,
    model="openai/the-tasks-own",
    epochs=1,
    reducer=None,
    seconds=None,
    scorers=["match"],
    grader=None,
    grades_itself=False,
    other_models=[],
    metadata=[],
)


@pytest.fixture(autouse=True)
def no_provider_is_set(monkeypatch):
    for provider in PROVIDERS.values():
        for name in (*provider.key_variables, *provider.base_url_variables):
            monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT", raising=False)


@pytest.fixture
def init(command, monkeypatch):  # noqa: F811
    def run(*models, options=(), variables=None):
        for name, value in (variables or {}).items():
            monkeypatch.setenv(name, value)
        return command("init", *options, *(f"--model={each}" for each in models))

    return run


@pytest.mark.parametrize(
    "models",
    [(), ("gpt-5",), ("gpt-5", "gpt-5-mini"), ("gpt-5", "gpt-5-mini", "gpt-5-nano"), ("big", "small")],
)
def test_check_asks_for_no_more_questions_than_the_starter_has(init, command, models):  # noqa: F811
    init(*models)
    checked = command("check", "plan.toml").out
    assert int(re.search(r"The rule needs (\d+) questions", checked)[1]) <= len(ANSWERS)
    assert "Warning" not in checked


def as_a_reasoning_model(path, body):
    if body.keys() & {"temperature", "max_tokens"} or body["max_completion_tokens"] < 2000:
        return 400, {"content-type": "application/json"}, b'{"error": {"message": "Unsupported."}}'
    return None


@pytest.mark.slow
def test_two_reasoning_models_come_to_a_decision_on_list_prices(init, command):  # noqa: F811
    with SimulatedProviders(lambda _, user: ANSWERS.get(user, "ok"), as_a_reasoning_model) as server:
        init("gpt-5", "gpt-5-mini", variables={"OPENAI_BASE_URL": f"{server.url}/v1"})
        done = command("run", "plan.toml")
    assert "gpt-5-mini can replace gpt-5" in done.out, done.err
    assert "times gpt-5's price" in done.out and not read_experiment("switch").cautions


@pytest.mark.parametrize(
    ("model", "variable"),
    [("claude-haiku-4-5", "ANTHROPIC_BASE_URL"), ("gemini-2.5-flash", "GOOGLE_GEMINI_BASE_URL")],
)
@pytest.mark.slow
def test_one_model_is_asked_with_both_prompts_in_its_makers_format(init, command, model, variable):  # noqa: F811
    Path("questions.csv").write_text("question,answer\nWhat is the capital of Chad?,N'Djamena\n")
    with SimulatedProviders(lambda system, _: "N'Djamena" if "word" in system else "Lagos") as server:
        init(model, variables={variable: server.url})
        done = command("run", "plan.toml")
    assert done.status == 0, done.err
    arms = command("show", "terse", "--json").json()["arms"]
    assert (arms["sentence"]["correct"], arms["terse"]["correct"]) == (0, 1)


@pytest.mark.parametrize(
    ("models", "variables", "wire", "said"),
    [
        (["gpt-5"], {}, "openai", "OPENAI_API_KEY is not set"),
        (["gpt-5"], {"OPENAI_API_KEY": " "}, "openai", "OPENAI_API_KEY is not set"),
        (["gpt-5"], {"OPENAI_API_KEY": "unused"}, "openai", None),
        (
            ["gpt-5"],
            {"AZURE_OPENAI_ENDPOINT": "http://127.0.0.1:9", "AZURE_OPENAI_API_KEY": "x"},
            "openai",
            None,
        ),
        (["claude-haiku-4-5"], {"OPENAI_API_KEY": "unused"}, "anthropic", "ANTHROPIC_API_KEY is not set"),
        (["claude-haiku-4-5"], GATEWAY, "openai", "if your server needs a key"),
        (["claude-haiku-4-5"], GATEWAY | {"ANTHROPIC_API_KEY": "unused"}, "anthropic", None),
        (["anthropic/claude-haiku-4.5"], {"ANTHROPIC_API_KEY": "unused"}, "openai", "OPENAI_BASE_URL too"),
        (["models/gemini-2.5-pro", "gemini-2.5-flash"], {"GEMINI_API_KEY": "unused"}, "gemini", None),
        (
            ["gpt-5", "claude-haiku-4-5"],
            GATEWAY | {"ANTHROPIC_API_KEY": "x"},
            "openai",
            "OPENAI_API_KEY is not",
        ),
    ],
)
def test_the_wire_and_the_key_follow_the_names_and_the_environment(init, models, variables, wire, said):
    done = init(*models, variables=variables)
    assert read_plan("plan.toml").server.wire == wire
    assert said in done.out if said else "is not set" not in done.out


def test_a_models_name_stays_text(init):
    names = [
        'a"] # \\n',
        "007",
        "1.10",
        "true",
        "x/m",
        "y/m",
        "模型",
        "--",
        "{question} $HOME",
        "m" * 70,
        "m" * 71,
    ]
    assert init(*names).status == 0
    plan = read_plan("plan.toml")
    assert [arm.model for arm in plan.arms] == names
    assert [arm.name for arm in plan.arms][:8] == [
        "a-n",
        "007",
        "1.10",
        "true",
        "m",
        "m-6",
        "model",
        "model-8",
    ]
    assert {check.baseline for check in plan.rule.quality} == {"a-n"}


@pytest.mark.parametrize(
    ("models", "said"),
    [
        ([" "], "is no model's name"),
        (['a\nname = "b"'], "is no model's name"),
        (["a,b"], "a --model of its own"),
        (["a", "b", "a"], "a is given twice"),
        (["gpt-5", "claude-haiku-4-5"], "set OPENAI_BASE_URL to a gateway"),
        ([f"m{n}" for n in range(33)], "the limit is 32"),
    ],
)
def test_names_that_make_no_plan_are_refused_and_nothing_is_written(init, models, said):
    done = init(*models)
    assert (done.status, [*Path().iterdir()]) == (2, []) and said in done.err


def test_the_comment_on_prices_is_a_cost_check_once_it_is_filled_in(init):
    init("gpt-5", "mine")
    file = Path("plan.toml")
    assert not read_plan(file).rule.cost
    rest, _, lines = file.read_text().partition("for a million tokens.\n")
    file.write_text(rest + "\n" + re.sub("(?m)^# ", "", lines).replace("RATE", "2"))
    plan = read_plan(file)
    assert [(check.arm, check.measure) for check in plan.rule.cost] == [("mine", "price")]
    assert {price.model: bool(price.source) for price in plan.prices} == {"gpt-5": True, "mine": False}


def test_a_question_file_that_is_there_is_kept_and_read(init):
    (file := Path("questions.csv")).write_bytes(mine := b"Input;Target\r\n2 + 2?;4\r\n3 + 3?;6\r\n")
    assert "the 2 questions in your questions.csv" in init("big", "small").out
    assert file.read_bytes() == mine
    assert "plan.toml exists" in init("big").err


def test_a_question_file_that_needs_a_line_in_the_plan_gets_the_plan(init, command):  # noqa: F811
    Path("questions.csv").write_text("question,answer,notes\n2 + 2?,4,easy\n")
    done = init("big", "small")
    assert done.status == 2 and 'ignore = ["notes"]' in done.err
    (file := Path("plan.toml")).write_text(
        file.read_text().replace("[data]\n", '[data]\nignore = ["notes"]\n')
    )
    assert command("check", "plan.toml").status == 0


def test_without_torch_it_gives_both_ways_on_and_the_first_works(init, command, monkeypatch):  # noqa: F811
    monkeypatch.setattr("runner.cli.init.lacks_for_the_embedded_model", lambda: ["torch"])
    done = init(options=["my evals"])
    assert done.status == 0 and "pip install '.[embedded]'" in done.out
    _, plan, _, _, *words = shlex.split(next(line for line in done.out.splitlines() if "--model" in line))
    Path(plan).unlink()
    assert "torch" not in command(*words).out
    assert read_plan(plan).model.name == "NAME"


def test_a_gate_on_named_models_needs_no_torch(init):
    git(".", "init")
    done = init("claude-opus-4-5", "claude-haiku-4-5", options=["--ci"])
    workflow = Path(".github/workflows/science-engine-switch.yml").read_text()
    assert "secrets.ANTHROPIC_API_KEY" in workflow and "[embedded]" not in workflow
    assert read_plan("plan.toml").series == "switch" and "ANTHROPIC_API_KEY" in done.out


@pytest.mark.parametrize(
    ("models", "options", "wire", "arms", "has_a_cost"),
    [
        (["org/big", "small"], [], "openai", {"big": "org/big", "small": "small"}, False),
        (["openai/gpt-5", "gpt-5-mini"], [], "openai", {"gpt-5": "gpt-5", "gpt-5-mini": "gpt-5-mini"}, True),
        (["ollama/a:7b", "ollama/a:1b"], ["--ci"], "ollama", {"a-7b": "a:7b", "a-1b": "a:1b"}, False),
        (["google/g"], ["--ci"], "gemini", {"baseline": "g", "candidate": "g"}, False),
        (["big"], [], "openai", {"baseline": "big", "candidate": "ANOTHER-MODEL"}, False),
    ],
)
def test_the_names_fill_an_inspect_plans_arms(init, monkeypatch, models, options, wire, arms, has_a_cost):
    """The slow tests load a real task."""
    monkeypatch.setattr("runner.starter.inspect_plan.outline_of_a_task", lambda *_: OUTLINE)
    git(".", "init")
    Path("task.py").touch()
    done = init(*models, options=["--inspect", "task.py", *options])
    plan = read_plan("plan.toml")
    assert (plan.server.wire, {arm.name: arm.model for arm in plan.arms}) == (wire, arms)
    assert bool(plan.rule.cost) == has_a_cost and bool(plan.arms[0].git_ref) == bool(options)
    assert ("Name your models" in done.out) == ("ANOTHER-MODEL" in arms.values())
