"""Fails as the guide's real model did: often in one word, now and then in brief, and by rambling on."""

from tests.guides.starter import right_answer

FAILS_IN_ONE_WORD = ("plural", "past tense", "capital of S", "capital of C", "capital of P", "before Friday")
FAILS_IN_BRIEF = ("after March", "after June", "after October", "'teach'", "argon")
RAMBLES_ON = ("before Monday", "before Wednesday", "before Thursday")


def answer(model, system, user):
    right = right_answer(user)
    if "one word" in system:
        return "Mouse" if any(each in user for each in FAILS_IN_ONE_WORD) else right
    if any(each in user for each in RAMBLES_ON):
        return "It is a day " * 20
    if "brief" in system and any(each in user for each in FAILS_IN_BRIEF):
        return "It is itself."
    return f"It is {right}."
