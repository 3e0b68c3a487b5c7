"""The plan for a request on the user's files: the standard one, with the estimate as its prediction."""

import heapq
import re
from collections.abc import Sequence
from typing import Any

from ledger_core import BadInput, Dataset, Estimate, Plan, Prices, Question, Refused, read_plan
from ledger_core.designs.specialists.estimator.plans import standard_plan, window_to_run
from ledger_core.designs.specialists.questions import asking_for
from ledger_core.inputs.formats import listed
from ledger_core.rules.graders.reasoning import after_reasoning
from ledger_core.rules.graders.scripts import visible
from runner.queue.windows import calls_of, likely_tokens, require_window
from runner.specialists.own_data import OwnFiles

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct@31b70e2e869a7173562077fd711b654946d38674"
FEWEST_REPLY_TOKENS = 32
_WORDING_TOKENS = 6


def plan_for_files(
    settings: dict[str, Any],
    own: OwnFiles,
    data: Dataset,
    estimate: Estimate | None,
    *,
    kind: str,
    window: int,
    prices: Prices | None,
) -> Plan:
    """`settings` are the plan's name, its model, and any other key that the user chose."""
    two_file = sum(len(question.files) == 2 for question in data.questions)
    return read_plan(
        {
            **settings,
            **standard_plan(estimate, kind, prices, window, _reply_tokens(own, data)),
            "grader": "numbers" if _suits_numbers(own, data) else "contains",
            "data": {
                "questions": len(data.questions),
                "two_file_share": round(two_file / len(data.questions), 4),
            },
        }
    )


def model_setting(text: str) -> dict[str, str]:
    name, at, revision = text.rpartition("@")
    if not (name and at and revision):
        raise BadInput(
            f"--model {text}: write NAME@REVISION, such as HuggingFaceTB/SmolLM2-360M-Instruct@main"
        )
    return {"name": name, "revision": revision}


def require_fit(plan: Plan, own: OwnFiles, data: Dataset, estimate: Estimate | None) -> None:
    calls = calls_of(plan, data, likely_tokens, estimate)
    require_window(plan, calls, own.place_of, "about", "Split the rows over more files, or raise --window.")


def window_for_any_draw(own: OwnFiles, estimate: Estimate, prices: Prices | None) -> int:
    """One that `submit` takes, whichever questions it draws. Raises a LedgerError if none would do."""
    data = _hardest_draw(own, estimate)
    settings = {"name": "request", "model": model_setting(DEFAULT_MODEL)}
    plan = plan_for_files(settings, own, data, estimate, kind="vllm", window=estimate.window, prices=prices)
    _require_gradable(own)
    reply = _reply_tokens(own, data)
    # Another draw's names may be longer, but they too fit in a reply.
    longest = max(call.tokens for call in calls_of(plan, data, likely_tokens, estimate)) + reply
    return max(window_to_run(estimate, reply), longest)


def what_is_asked(plan: Plan, data: Dataset, source: str) -> list[str]:
    """`source` is how many questions were drawn, or the file that they were read from."""
    origin = "drawn from those rows" if source.isdecimal() else f"read from {source}"
    sample = (
        f"  {listed([each.text], 120)} expects {listed([each.expected])}" for each in data.questions[:3]
    )
    why = (
        "every answer is a number"
        if plan.grader.startswith("numbers")
        else "an answer is not a plain number, or a name holds a digit"
    )
    return [f"Questions: {len(data.questions):,}, {origin}.", *sample, f"Grader: {plan.grader}, since {why}."]


def _hardest_draw(own: OwnFiles, estimate: Estimate) -> Dataset:
    """One question that asks for the longest rows, and reads the largest files."""
    count = 2 if estimate.two_file_questions else 1
    rows = heapq.nlargest(count, (row for file in own.rows for row in file), key=_most_tokens)
    files = heapq.nlargest(count, range(len(own.rows)), key=lambda each: estimate.files[each].tokens or 0)
    names, values = zip(*rows, strict=True)
    return own.with_questions([Question(asking_for(names), "\n".join(values), tuple(files))])


def _require_gradable(own: OwnFiles) -> None:
    for file in own.files:
        for _, value, line in file.rows:
            if not visible(after_reasoning(value) or "").strip():
                raise Refused(f"{file.source}, line {line}: a grader would see nothing of this value")


def _suits_numbers(own: OwnFiles, data: Dataset) -> bool:
    """A reply repeats the row, so a digit in a name would count as a wrong number."""
    answers = (line for question in data.questions for line in question.expected.split("\n"))
    return all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", answer) for answer in answers) and not any(
        re.search("[0-9]", row.name) for file in own.files for row in file.rows
    )


def _reply_tokens(own: OwnFiles, data: Dataset) -> int:
    """Room for the longest answer with its names, in steps coarse enough to give no private length away."""
    longest = max(
        _most_tokens([question.expected, *(entry.name for entry in own.catalogue.quoted_in(question.text))])
        for question in data.questions
    )
    return -(-longest // FEWEST_REPLY_TOKENS) * FEWEST_REPLY_TOKENS


def _most_tokens(texts: Sequence[str]) -> int:
    return _WORDING_TOKENS + sum(2 + len(re.findall(rb"[A-Za-z]{1,4}|\S", text.encode())) for text in texts)
