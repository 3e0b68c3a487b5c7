"""Pull one fact out of a customer's message. Each message also holds a decoy of the same kind."""

import csv
import re
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, GenerateConfig
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import generate, solver, system_message

INSTRUCTION = "Read the customer's message. Answer the question with one word or number from it."
EXAMPLES = [
    ("The blue pen leaks, and the red one is fine.", "Which pen leaks?", "blue"),
    ("I asked for 6 towels and was given 4.", "How many towels were given?", "4"),
    ("I spoke to Maria, who passed me on to Tom.", "Who did the customer speak to first?", "Maria"),
    ("You sent tea, but I ordered coffee.", "What was ordered?", "coffee"),
]


def asking(message, question):
    return f"Message: {message}\nQuestion: {question}"


def is_right(reply, answer, decoy):
    """A reply that repeats the message names both, and so is wrong."""
    words = re.findall(r"\w+", reply.lower())
    return answer.lower() in words and decoy.lower() not in words


@solver
def worked_examples():
    async def solve(state, generate):
        for message, question, answer in EXAMPLES:
            turns = [ChatMessageUser(content=asking(message, question)), ChatMessageAssistant(content=answer)]
            state.messages[-1:-1] = turns
        return state

    return solve


@scorer(metrics=[accuracy()])
def answer_without_decoy():
    async def score(state, target):
        right = is_right(state.output.completion, target.text, state.metadata["decoy"])
        return Score(value=CORRECT if right else INCORRECT)

    return score


def from_file(name, examples):
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        samples = [
            Sample(
                input=asking(row["message"], row["question"]),
                target=row["answer"],
                metadata={"topic": row["topic"], "decoy": row["decoy"]},
            )
            for row in csv.DictReader(file)
        ]
    return Task(
        dataset=samples,
        solver=[system_message(INSTRUCTION), *([worked_examples()] if examples else []), generate()],
        scorer=answer_without_decoy(),
        # The token ids let a reader replay each reply exactly.
        config=GenerateConfig(temperature=0, max_tokens=64, extra_body={"return_token_ids": True}),
    )


@task
def facts(examples=False):
    return from_file("questions.csv", examples)


@task
def practice(examples=False):
    return from_file("practice.csv", examples)
