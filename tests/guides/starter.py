"""For the guides' simulated models: the answers to the questions that `science-engine init` writes."""

import csv
from importlib.resources import files

_ROWS = csv.DictReader((files("runner") / "starter/questions.csv").read_text(encoding="utf-8").splitlines())
ANSWERS = {row["question"]: row["answer"] for row in _ROWS}


def right_answer(user: str) -> str:
    """The trial's made-up question is none of them."""
    return next((answer for question, answer in ANSWERS.items() if question in user), "ok")
