"""Fails where the guide's real model did: in one word, in brief chemistry, and by rambling on."""

from tests.guides.starter import right_answer

FAILS_IN_ONE_WORD = ("plural", "past tense", "capital of S", "capital of C", "capital of P", "before Friday")
RAMBLES_ON = ("before Monday", "before Wednesday", "before Thursday")


def answer(model, system, user):
    right = right_answer(user)
    if "one word" in system:
        return "Mouse" if any(each in user for each in FAILS_IN_ONE_WORD) else right
    if any(each in user for each in RAMBLES_ON):
        return "It is a day " * 20
    if "brief" in system and "symbol" in user and right < "Cu":
        return f"That element has the chemical symbol {right}."
    return f"It is {right}."
