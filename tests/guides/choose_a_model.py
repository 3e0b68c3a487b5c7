"""The smaller the model, the more it gets wrong."""

from zlib import crc32

from tests.guides.starter import right_answer

REAL_ONLY = [r"\(n=30\)"]  # The categories come in the order of their scores.
RIGHT_ONCE_IN = {"smollm2:1.7b": 1, "smollm2:360m": 2, "smollm2:135m": 4}


def answer(model, system, user):
    return "Mouse" if crc32(user.encode()) % RIGHT_ONCE_IN[model] else right_answer(user)
