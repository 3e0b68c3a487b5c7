"""The smaller model is sometimes cut off at the token limit, and the larger is more often wrong."""

from zlib import crc32

from tests.guides.starter import ANSWERS, right_answer


def answer(model, system, user):
    lot = crc32(user.encode()) % 10 if user in ANSWERS else 9
    if model.endswith("135m"):
        return "Well, " * 50 if lot == 0 else right_answer(user)
    return "Mouse" if lot < 3 else right_answer(user)
