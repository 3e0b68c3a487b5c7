"""The plans that `init` writes for a question file: two prompts on one model, or one prompt on several."""

from collections.abc import Iterator
from pathlib import Path

from runner.starter import parts
from runner.starter.models import Models
from runner.starter.parts import quoted

QUESTIONS = Path(__file__).with_name("questions.csv")
_EMBEDDED = """\
# A small model that runs in this process, on any CPU. For a provider's: science-engine init --model NAME
model = { name = "HuggingFaceTB/SmolLM2-360M-Instruct", revision = "a10cc1512eabd3dde888204e902eca88bddb4951" }
server = { kind = "embedded" }
run = { max_tokens = 32 }    # for each reply"""  # noqa: E501
_HOSTED_RUN = "run = { max_tokens = 4096 }    # for each reply, with room for a reasoning model to think"
_COLD = "params = { temperature = 0 }"
_COLD_IF_ALLOWED = f"# {_COLD}    # steadier, but reasoning models refuse it"
_PROMPTS = {"sentence": "Answer in one full sentence.", "terse": "Answer with one word only."}
_MARGIN = "quality = { margin = 0.1 }    # at most 10 points less accurate"


def plan_for(models: Models | None) -> str:
    """With no models, it runs on the embedded one."""
    lines = _of_models(models) if models and len(models.names) > 1 else _of_prompts(models)
    return "\n".join(lines) + "\n"


def _of_prompts(models: Models | None) -> Iterator[str]:
    yield from _opening("terse", "Does asking for one word save tokens, at about the same accuracy?")
    if models:
        yield f"model = {{ name = {quoted(models.names[0])} }}"
        yield from (*parts.server(models.wire), _HOSTED_RUN)
    else:
        yield _EMBEDDED
    yield from _data()
    for name, system in _PROMPTS.items():
        yield from ("", "[[arms]]", f'name = "{name}"', 'kind = "prompt"', f'system = "{system}"')
        yield _COLD_IF_ALLOWED if models else _COLD
    yield from _rule("sentence")
    yield 'floor = { arm = "sentence", at_least = 0.5 }    # or two arms that are always wrong would pass'
    yield 'cost = { measure = "tokens", pass_at_most = 0.9, fail_above = 1 }    # at least 10% fewer'


def _of_models(models: Models) -> Iterator[str]:
    first, *others = models.names
    yield from _opening("switch", f"Can we leave {first} for {' or '.join(others)}?")
    yield from (*parts.server(models.wire), _HOSTED_RUN, *_data())
    yield from (
        "",
        "[grid]    # one arm for each model",
        'system = "Give only the answer, with no explanation."',
    )
    yield from (_COLD_IF_ALLOWED, "", "[grid.model]    # an arm's name, and its model")
    yield from (f"{quoted(arm)} = {quoted(model)}" for arm, model in models.arms.items())
    yield from _rule(next(iter(models.arms)))
    yield "floor = { at_least = 0.5 }    # or two models that are always wrong would pass"
    yield from parts.cost_check(models.unpriced)


def _opening(name: str, question: str) -> Iterator[str]:
    yield "# An experiment, written down before it runs. To run it: science-engine run plan.toml"
    yield f'name = "{name}"'
    yield f"question = {quoted(question)}"
    yield 'grader = "answer"    # one final answer; or numbers, choice, contains, exact, judge'
    yield "# Prompts, questions and replies stay off the ledger. To publish them for good, which lets a"
    yield "# stranger grade them again, write: publish_texts = true"
    yield ""


def _data() -> tuple[str, ...]:
    return "", "[data]", f'questions_file = "{QUESTIONS.name}"'


def _rule(baseline: str) -> tuple[str, ...]:
    return "", "# An arm must pass every check.", "[rule]", f"baseline = {quoted(baseline)}", _MARGIN
