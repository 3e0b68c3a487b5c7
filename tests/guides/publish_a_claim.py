"""Right in a sentence unless it is cut off at the token limit, and often wrong in one word."""

from zlib import crc32

from tests.guides.starter import ANSWERS, right_answer


def answer(model, system, user):
    lot = crc32(user.encode()) % 20 if user in ANSWERS else 19
    if "one word" in system:
        return "Mouse" if lot < 10 else right_answer(user)
    return "Well, " * 50 if lot == 0 else f"The answer to that question is {right_answer(user)}."
