"""The plan for a submitted request: four arms, the standard rule, and the estimate as its prediction."""

import re
from collections.abc import Sequence
from typing import Any

from ledger_core import BadInput, Dataset, Estimate, Plan, Refused, read_plan
from ledger_core.designs.specialists.estimator.plans import (
    ARMS,
    FEWER_TOKENS,
    QUESTION,
    predictions,
    standard_rule,
)
from ledger_core.designs.specialists.prompts import agents_of, contract_of
from ledger_core.inputs.formats import listed
from runner.specialists.own_data import OwnFiles

FEWEST_REPLY_TOKENS = 32
_TEMPLATE_TOKENS_IN_A_TURN = 5
_WORDING_TOKENS = 6


def standard_plan(
    settings: dict[str, Any], window: int, own: OwnFiles, data: Dataset, estimate: Estimate | None
) -> Plan:
    """`settings` are the plan's keys that the user chose."""
    two_file = sum(len(question.files) == 2 for question in data.questions)
    return read_plan(
        {
            **settings,
            "question": QUESTION.format(FEWER_TOKENS),
            "grader": "numbers" if _suits_numbers(own, data) else "contains",
            "agents": {"window": window, "reply_tokens": _reply_tokens(own, data)},
            "data": {
                "questions": len(data.questions),
                "two_file_share": round(two_file / len(data.questions), 4),
            },
            "arms": ARMS,
            "rule": standard_rule(),
            "predictions": [] if estimate is None else predictions(estimate),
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
    """By estimate, since the model may be on another machine. The worker then counts exactly."""
    agents, turns = agents_of(plan), contract_of(plan).turns
    sizes = [_rough_tokens(file.content) for file in data.files]
    if estimate is not None:
        sizes = [file.tokens or size for file, size in zip(estimate.files, sizes, strict=True)]
    frame = (
        sum(_rough_tokens(turn["content"]) + _TEMPLATE_TOKENS_IN_A_TURN for turn in turns)
        + agents.reply_tokens
    )

    def require(tokens: int, what: str) -> None:
        if frame + tokens > agents.window:
            raise Refused(
                f"{what} about {frame + tokens:,} tokens with the contract and a reply, and the window is "
                f"{agents.window:,}. Split the rows over more files, or raise --window."
            )

    for position, size in enumerate(sizes):
        require(size, f"{own.place_of(position)} needs")
    for number, question in enumerate(data.questions, 1):
        places = " and ".join(map(own.place_of, question.files))
        tokens = _rough_tokens(question.text) + sum(sizes[position] for position in question.files)
        require(tokens, f"question {number} reads {places}, which needs")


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


def _rough_tokens(text: str) -> int:
    return len(re.findall(r"[A-Za-z]{1,8}|\S|\n", text))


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
